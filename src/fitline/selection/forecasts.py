"""What folds in time say of forecasts: how their errors grow, and whether they beat the last value."""

import numpy as np

from fitline.core.keys import means_by_key
from fitline.core.types import Array
from fitline.fitting.noise import Horizon
from fitline.selection.held_out import HeldOut
from fitline.selection.search import Selection


def beats_last_value(selection: Selection) -> bool:
    """Whether the winner's forecasts are clearly better than repeating the last value before each block."""
    held_out, time = selection.held_out, selection.folds.time
    assert time
    times = time.key(held_out.rows)
    own = naive = np.zeros(held_out.actual.shape[1])
    for split in np.unique(held_out.splits)[1:]:  # the rows before the first block are not at hand
        block = held_out.splits == split
        last_value = held_out.actual[times == times[held_out.splits < split].max()].mean(axis=0)
        own = own + held_out.weights[block] @ held_out.residuals[block] ** 2
        naive = naive + held_out.weights[block] @ (held_out.actual[block] - last_value) ** 2
    return bool((own <= 0.7 * naive).any())


def growth_of(selection: Selection, horizon: Horizon | None) -> Array:
    """The variance of each held-out row's error, over what it would be with no horizon."""
    held_out = selection.held_out
    growth = np.ones(len(held_out.rows))
    if horizon:
        times = held_out.rows.column(horizon.column)
        for split, ranges in enumerate(selection.train_ranges):
            growth[held_out.splits == split] = horizon.growth(times[held_out.splits == split], ranges)
    return growth


def horizon_of(selection: Selection, errors: Array) -> Horizon | None:
    """How fast the variance of errors grows beyond the range."""
    time = selection.folds.time
    if not time or time.column is None or not errors.any():
        return None
    ahead = growth_of(selection, Horizon(time.column, 1.0)) - 1
    if not ahead.any():
        return None
    held_out, variance = selection.held_out, float(np.mean(errors**2))
    times = time.key(held_out.rows)
    gain = _wandering(held_out, times, errors)
    if len(errors) > 4 * len(np.unique(times)) and np.ptp(ahead):  # in a panel, each unit wanders by itself
        gain = max(gain, np.cov(ahead, errors**2)[0, 1] / ahead.var())
    # Some growth is always allowed for, since few blocks cannot rule it out.
    grown = np.clip(gain * ahead.mean(), 0.05 * variance, 0.7 * variance)
    return Horizon(time.column, float(grown / ahead.mean() / (variance - grown)))


def _wandering(held_out: HeldOut, times: Array, errors: Array) -> float:
    """The variance that errors gain in each unit of time: from a quarter of a block apart to three quarters."""
    sums = np.zeros((2, 3))
    for split in np.unique(held_out.splits):
        block = held_out.splits == split
        own_times = np.unique(times[block])
        means = means_by_key(times[block], errors[block])
        if len(means) < 3:
            continue
        for row, lag in enumerate((max(1, len(means) // 4), max(2, 3 * len(means) // 4))):
            changes = means[lag:] - means[:-lag]
            sums[row] += len(changes), changes @ changes, (own_times[lag:] - own_times[:-lag]).sum()
    if not sums[:, 0].all():
        return 0.0
    (near_squares, near_lag), (far_squares, far_lag) = sums[:, 1:] / sums[:, :1]
    return float((far_squares - near_squares) / (far_lag - near_lag)) if far_lag > near_lag else 0.0


def recent_excess(selection: Selection, errors: Array) -> float:
    """How many times as large as usual the errors of the last two blocks are, if they have clearly grown."""
    splits = selection.held_out.splits
    is_recent = splits >= splits.max() - 1
    if not selection.folds.time or is_recent.all():
        return 1.0
    recent, before = np.mean(errors[is_recent] ** 2), np.mean(errors[~is_recent] ** 2)
    return float(np.sqrt(recent / np.mean(errors**2))) if recent > 4 * before else 1.0
