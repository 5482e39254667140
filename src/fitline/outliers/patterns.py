"""Whether suspect rows have something in common. Mistakes fall anywhere, but a real effect has its place."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from fitline.core.rows import spaced
from fitline.core.types import Array

_MOST_OF = 0.8  # of the suspects
_MOST_SHARED = 0.4  # of the other rows, in a place that is special
_BY_CHANCE = {2: 0.03, 3: 0.005}  # so few suspects can never show a pattern as clearly as more
_BY_CHANCE_OF_MORE = 1e-3
_MOST_SUSPECTS = 200


class Pattern(NamedTuple):
    is_level: bool  # the suspects share one value, and not just a stretch of a column


def pattern_of(suspects: Array, others: Array) -> Pattern | None:
    """Whether most suspects lie where few others do: in a stretch of a column, at both its ends, or at any's.

    Both are rows × columns.
    """
    suspects = suspects[spaced(len(suspects), _MOST_SUSPECTS)]
    count, k = suspects.shape
    if count < 2 or not k:
        return None
    middles = np.median(others, axis=0)
    spreads = np.median(abs(others - middles), axis=0)
    spreads[spreads == 0] = np.inf

    def measures(x: Array) -> Array:
        distances = abs(x - middles)
        return np.sort(np.column_stack([x, distances, (distances / spreads).max(axis=1)]), axis=0).T

    own, rest = measures(suspects), measures(others)
    if any(_fill_levels(*values) for values in zip(own[:k], rest[:k], strict=True)):
        return Pattern(is_level=True)
    runs = {math.ceil(_MOST_OF * count), count}
    places = [_place(*values, run) for values in zip(own, rest, strict=True) for run in runs]
    special = [place for place in places if place.chance * k < _BY_CHANCE.get(count, _BY_CHANCE_OF_MORE)]
    return Pattern(any(place.is_level for place in special)) if special else None


def _fill_levels(own: Array, rest: Array) -> bool:
    """Whether most suspects are replicates that agree: they share a level, and no other row has it."""
    values, counts = np.unique(own, return_counts=True)
    if counts.max() < 2 or 2 * np.count_nonzero(np.diff(rest)) >= len(rest):
        return False
    return bool(counts[(counts > 1) & ~np.isin(values, rest)].sum() >= _MOST_OF * len(own))


class _Place(NamedTuple):
    chance: float
    is_level: bool


def _place(own: Array, rest: Array, run: int) -> _Place:
    """The stretch that holds a `run` of the suspects' values with the fewest of the rest. Both come in rising order."""
    count = len(own)
    lows, highs = own[: count - run + 1], own[run - 1 :]
    shares = (rest.searchsorted(highs, "right") - rest.searchsorted(lows) + 1) / (len(rest) + 1)
    best = shares.argmin()
    is_level = bool(lows[best] == highs[best])
    if shares[best] > _MOST_SHARED:
        return _Place(1.0, is_level)
    # A stretch is drawn around the suspects, which gives luck more ways than a level or an end of the column does.
    anywhere = bdtrc(run - 2, count - 1, shares[best]) * (1 if is_level else count)
    to_end = min(rest.searchsorted(highs[0], "right"), len(rest) - rest.searchsorted(lows[-1]))
    at_end = 2 * bdtrc(run - 1, count, (to_end + count) / (len(rest) + count))
    return _Place(min(anywhere, at_end), is_level)
