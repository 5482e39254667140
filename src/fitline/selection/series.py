"""Whether rows are a series: they have times, and the errors of neighbours in time go together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fitline.core.keys import means_by_key
from fitline.core.rows import Source
from fitline.core.types import Array
from fitline.features.names import names_a_date, names_a_time
from fitline.selection.folds import Time
from fitline.selection.held_out import HeldOut, hold_out
from fitline.selection.search import Selection
from fitline.selection.trials import best_of

_FEWEST_TIMES = 16
_SEASONS = 4, 7, 12, 24, 52  # quarters, weekdays, months, hours and weeks
_LEAST_SHARED = 0.2  # of the errors' variance, between neighbours
_ROUNDING = 1e-20  # of the target's variance


def series_time(selection: Selection, source: Source, names: Sequence[object] | None) -> Time | None:
    """The column of times along which held-out errors go together most, if there is one.

    `names` are those of the features, where no preparation says which are dates.
    """
    times = _time_columns(selection, names)
    # A named degree that is too low leaves errors that go together, which is no sign of a series.
    best = best_of([selection.winner, *selection.trials]) if selection.is_named else selection.winner
    if not times or best.error < _ROUNDING:
        return None
    held_out = selection.held_out
    if best is not selection.winner:
        held_out = hold_out(source, best.models, selection.baseline.rows)
    varied = np.flatnonzero(selection.train_ranges[0].varied).tolist()
    categories = selection.spec.preparation.category_spans if selection.spec.preparation else []
    shared = {
        time: _shared_by_neighbours(held_out, time, best.degree if varied == [time.column] else 1, categories)
        for time in times
    }
    return max((time for time in times if shared[time] > _LEAST_SHARED), key=shared.__getitem__, default=None)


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
    return _is_ordered(times) or len(np.unique(times)) == len(times)


def _is_ordered(times: Array) -> bool:
    steps = np.diff(times)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _shared_by_neighbours(held_out: HeldOut, time: Time, degree_in_time: int, categories: list[range]) -> float:
    """The largest share of a target's errors that neighbours have in common, beyond what chance could give."""
    distinct, steps = np.unique(time.key(held_out.rows), return_inverse=True)
    if len(distinct) < _FEWEST_TIMES:
        return 0.0
    orders = list(_orders_of_neighbours(held_out, steps, categories))
    shares = [0.0]
    for errors in held_out.residuals.T * np.sqrt(held_out.weights):
        if not (errors := errors - errors.mean()).any():
            continue
        means = means_by_key(steps, errors)
        of_times = np.mean(means[steps] ** 2) / errors.var()
        shares.append(of_times * _clear_correlation(means, 1, degree_in_time))
        shares += [of_times * _clear_correlation(means, lag, 1) for lag in _SEASONS if 4 * lag <= len(means)]
        shares += [_clear_correlation(errors[order], 1, degree_in_time) for order in orders]
    return float(max(shares))


def _orders_of_neighbours(held_out: HeldOut, steps: Array, categories: list[range]) -> Iterator[Array]:
    """Where several rows share a time, the orders in which each row follows its neighbour in time.

    That is the table's own if it runs through time, once or for each unit of a panel, or else that by a category.
    """
    if steps.max() + 1 == len(steps):
        return
    orders = [np.arange(len(steps))]
    orders += [np.lexsort((steps, held_out.rows.level_codes(span))) for span in categories]
    for order in orders:
        if np.mean(abs(np.diff(steps[order])) == 1) > 0.5 or (order is orders[0] and _is_ordered(steps)):
            yield order


def _clear_correlation(values: Array, lag: int, degree_in_time: int) -> float:
    """The correlation of values that lie `lag` apart, or 0 if chance could give as much."""
    # A curve in time follows part of any wandering, and leaves errors that are less alike than the rows are.
    correlation = lagged_correlation(values, lag) + (degree_in_time + 1) / len(values)
    standard_errors = 1.25 if degree_in_time > 3 else 2.5
    if lag > 1:  # several seasons are tried
        standard_errors = 3.3
    return correlation if correlation * np.sqrt(len(values)) > standard_errors else 0.0


def lagged_correlation(values: Array, lag: int) -> float:
    return float(values[lag:] @ values[:-lag] / (values @ values or 1))
