"""Whether rows are a series: they have times, and the errors of neighbours in time go together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitline.core.keys import means_by_key
from fitline.core.rows import Source
from fitline.core.types import Array
from fitline.features.names import names_a_date, names_a_period, names_a_time
from fitline.selection.folds import Time
from fitline.selection.held_out import HeldOut, hold_out
from fitline.selection.search import Selection
from fitline.selection.trials import best_of

_FEWEST_TIMES, _FEWEST_YEARS = 16, 8
_SEASONS = 4, 7, 12, 24, 52  # quarters, weekdays, months, hours and weeks
_LEAST_SHARED = 0.2  # of the errors' variance, between neighbours
_ROUNDING = 1e-20  # of the target's variance


class Timeline(NamedTuple):
    """The held-out rows along one column of times."""

    time: Time
    steps: Array  # each row's place among the different times
    orders: list[Array]  # where several rows share a time, those in which each row follows its neighbour
    is_stopwatch: bool  # it is not of the calendar, so it may as well be an experiment's curve as a series


def series_time(selection: Selection, source: Source, names: Sequence[object] | None) -> Time | None:
    """The column of times along which held-out errors go together most, if there is one.

    `names` are those of the features, where no preparation says which are dates.
    """
    places, dates = _number_places(selection, names)
    # A named degree that is too low leaves errors that go together, which is no sign of a series.
    best = best_of([selection.winner, *selection.trials]) if selection.is_named else selection.winner
    if best.error < _ROUNDING or not (dates or any(map(names_a_time, places))):
        return None
    held_out = selection.held_out
    if best is not selection.winner:
        held_out = hold_out(source, best.models, selection.baseline.rows)
    varied = np.flatnonzero(selection.train_ranges[0].varied).tolist()
    categories = selection.spec.preparation.category_spans if selection.spec.preparation else []
    shared = {
        line.time: _shared_by_neighbours(held_out, line, best.degree if varied == [line.time.column] else 1)
        for line in _timelines(held_out, places, dates, categories)
    }
    return max((time for time in shared if shared[time] > _LEAST_SHARED), key=shared.__getitem__, default=None)


def _number_places(selection: Selection, names: Sequence[object] | None) -> tuple[dict[str, int], list[str]]:
    """Where each named column of numbers or dates stands among the features, and which are dates."""
    if preparation := selection.spec.preparation:
        return preparation.number_places, [name for name, kind in preparation.columns if kind == "date"]
    return {str(name): place for place, name in enumerate(names or ())}, []


def _timelines(held_out: HeldOut, places: dict[str, int], dates: list[str], categories: list[range]) -> list[Timeline]:
    """Dates, and numbers under the name of a time. One that may come round again, as an hour does, must not."""
    lines = []
    periods = [held_out.rows.column(place) for name, place in places.items() if names_a_period(name)]
    for name, place in places.items():
        is_dated = name in dates or names_a_date(name)
        if not (is_dated or names_a_time(name)):
            continue
        steps = np.unique(held_out.rows.column(place), return_inverse=True)[1]
        count = steps.max() + 1
        is_unique = count == len(steps)
        if count < (_FEWEST_YEARS if is_dated else _FEWEST_TIMES) or not (is_dated or is_unique or _is_ordered(steps)):
            continue
        orders = []
        if is_dated and not is_unique:
            orders += _panel_orders(held_out, steps, categories)
            orders += [np.lexsort((period, steps)) for period in periods if _subdivides(period, steps)]
        is_stopwatch = not (is_dated or names_a_period(name))
        if count >= _FEWEST_TIMES and _is_ordered(steps) and not (is_unique or is_stopwatch):
            orders.append(np.arange(len(steps)))
        lines.append(Timeline(Time(name, place), steps, orders, is_stopwatch))
    return lines


def _is_ordered(steps: Array) -> bool:
    changes = np.diff(steps)
    return bool((changes >= 0).all() or (changes <= 0).all())


def _panel_orders(held_out: HeldOut, steps: Array, categories: list[range]) -> list[Array]:
    """The orders in which rows run through the times once for each unit: the table's own, or that by a category."""
    orders = [np.arange(len(steps)), *(np.lexsort((steps, held_out.rows.level_codes(span))) for span in categories)]
    return [order for order in orders if np.mean(abs(np.diff(steps[order])) == 1) > 0.5]


def _subdivides(period: Array, steps: Array) -> bool:
    """Whether each row has its own pair of a time and a period, as with years and months."""
    return len(np.unique(np.c_[steps, period], axis=0)) == len(steps)


def _shared_by_neighbours(held_out: HeldOut, line: Timeline, degree_in_time: int) -> float:
    """The largest share of a target's errors that neighbours have in common, beyond what chance could give."""
    shares = [0.0]
    for residuals in held_out.residuals.T * np.sqrt(held_out.weights):
        if not (errors := residuals - residuals.mean()).any():
            continue
        shares += [_clear_correlation(errors[order], 1, degree_in_time) for order in line.orders]
        means = means_by_key(line.steps, errors)
        if len(means) < _FEWEST_TIMES:
            continue
        of_times = np.mean(means[line.steps] ** 2) / errors.var()
        if not line.is_stopwatch or (len(means) == len(errors) and _wanders(means)):
            shares.append(of_times * _clear_correlation(means, 1, degree_in_time))
        seasons = (lag for lag in _SEASONS if 4 * lag <= len(means))
        peaks = (lag for lag in seasons if lagged_correlation(means, lag) > lagged_correlation(means, 1))
        shares += [of_times * _clear_correlation(means, lag, 1) for lag in peaks]
    return float(max(shares))


def _wanders(errors: Array) -> bool:
    """Whether errors move by unrelated steps. A misfit's steps go on smoothly, and those of noise turn back."""
    return -0.33 < lagged_correlation(np.diff(errors), 1) < 0.55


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
