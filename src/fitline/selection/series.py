"""Rows in time: whether neighbours' errors go together, and how errors grow with the horizon."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fitline.core.types import Array
from fitline.features.names import names_a_date, names_a_time
from fitline.fitting.noise import Horizon
from fitline.selection.folds import Time
from fitline.selection.held_out import HeldOut
from fitline.selection.search import Selection

_FEWEST_TIMES = 16
_LEAST_SHARED = 0.2  # of the errors' variance, between neighbours
_ROUNDING = 1e-20  # of the target's variance


def series_time(selection: Selection, names: Sequence[object] | None) -> Time | None:
    """The column of times along which the winner's held-out errors go together most, if there is one.

    `names` are those of the features, where no preparation says which are dates.
    """
    if selection.winner.error < _ROUNDING:
        return None
    held_out = selection.held_out
    errors = held_out.errors[:, 0] * np.sqrt(held_out.weights)
    errors -= errors.mean()
    shared = {time: _shared_by_neighbours(selection, time, errors) for time in _time_columns(selection, names)}
    clear = [time for time, share in shared.items() if share > _LEAST_SHARED]
    return max(clear, key=shared.__getitem__, default=None)


def _shared_by_neighbours(selection: Selection, time: Time, errors: Array) -> float:
    """The share of the errors' variance that neighbours in time have in common, or 0 if chance could give as much."""
    times = time.key(selection.held_out.rows)
    counts, means = _by_time(times, errors)
    if len(means) < _FEWEST_TIMES or not means.any():
        return 0.0
    # A curve in time follows part of any wandering, and leaves errors that are less alike than the rows are.
    followed = selection.spec.degree if _is_only_number(selection, time) else 1
    least = 1.25 if followed > 3 else 2.5  # standard errors

    def clear_correlation(values: Array) -> float:
        correlation = _neighbour_correlation(values) + (followed + 1) / len(values)
        return correlation if correlation * np.sqrt(len(values)) > least else 0.0

    from_time_to_time = clear_correlation(means) * np.average(means**2, weights=counts) / errors.var()
    from_row_to_row = clear_correlation(errors[np.argsort(times, kind="stable")])
    return float(max(from_time_to_time, from_row_to_row))


def _time_columns(selection: Selection, names: Sequence[object] | None) -> list[Time]:
    """Dates, and numbers under the name of a time. One that may come round again, as an hour does, must be in order."""
    places = {str(name): place for place, name in enumerate(names or ())}
    dates: list[str] = []
    if preparation := selection.spec.preparation:
        places = preparation.number_places
        dates = [name for name, kind in preparation.columns if kind == "date"]
    return [
        Time(name, place)
        for name, place in places.items()
        if name in dates
        or names_a_date(name)
        or (names_a_time(name) and _never_comes_round(selection.held_out.rows.column(place)))
    ]


def _never_comes_round(times: Array) -> bool:
    steps = np.diff(times)
    return bool((steps >= 0).all() or (steps <= 0).all() or len(np.unique(times)) == len(times))


def _is_only_number(selection: Selection, time: Time) -> bool:
    return np.flatnonzero(selection.train_ranges[0].varied).tolist() == [time.column]


def _by_time(times: Array, values: Array) -> tuple[Array, Array]:
    """The number and the mean of the values at each time, in order."""
    _, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    return counts, np.bincount(places, values) / counts


def _neighbour_correlation(values: Array) -> float:
    return float(values[1:] @ values[:-1] / (values @ values or 1))


def serial_dependence(times: Array, errors: Array) -> float:
    """How many times it takes to say as much as one independent time would."""
    correlation = np.clip(_neighbour_correlation(_by_time(times, errors)[1]), 0, 0.999)
    return float((1 + correlation) / (1 - correlation))


def beats_last_value(selection: Selection) -> bool:
    """Whether the winner's forecasts are clearly better than repeating the last value before each block."""
    held_out, time = selection.held_out, selection.folds.time
    assert time
    times, actual = time.key(held_out.rows), held_out.actual[:, 0]
    own = naive = 0.0
    for split in np.unique(held_out.splits)[1:]:  # the rows before the first block are not at hand
        block = held_out.splits == split
        last_value = actual[times == times[held_out.splits < split].max()].mean()
        own += held_out.weights[block] @ held_out.errors[block, 0] ** 2
        naive += held_out.weights[block] @ (actual[block] - last_value) ** 2
    return own <= 0.7 * naive


def horizon_of(selection: Selection, errors: Array) -> Horizon | None:
    """How fast the variance of errors grows beyond the range, from how they wander within each held-out block."""
    time = selection.folds.time
    if not time or time.column is None or not errors.any():
        return None
    held_out = selection.held_out
    times = time.key(held_out.rows)
    wandering = _wandering(held_out, times, errors)
    variance = float(np.mean(errors**2))
    unit = Horizon(time.column, 1.0)
    ahead = sum(
        (unit.growth(times[held_out.splits == split], ranges) - 1).sum()
        for split, ranges in enumerate(selection.train_ranges)
    ) / len(times)
    if not ahead:
        return None
    # Some growth is always allowed for, since few blocks cannot rule it out.
    grown = np.clip(wandering * ahead, 0.02 * variance, 0.6 * variance)
    return Horizon(time.column, float(grown / ahead / (variance - grown)))


def _wandering(held_out: HeldOut, times: Array, errors: Array) -> float:
    """The variance that errors gain in each unit of time: from a quarter of a block apart to three quarters."""
    sums = np.zeros((2, 3))
    for split in np.unique(held_out.splits):
        block = held_out.splits == split
        own_times = np.unique(times[block])
        means = _by_time(times[block], errors[block])[1]
        if len(means) < 3:
            continue
        for row, lag in enumerate((max(1, len(means) // 4), max(2, 3 * len(means) // 4))):
            changes = means[lag:] - means[:-lag]
            sums[row] += len(changes), changes @ changes, (own_times[lag:] - own_times[:-lag]).sum()
    if not sums[:, 0].all():
        return 0.0
    (near_squares, near_lag), (far_squares, far_lag) = sums[:, 1:] / sums[:, :1]
    return float((far_squares - near_squares) / (far_lag - near_lag)) if far_lag > near_lag else 0.0
