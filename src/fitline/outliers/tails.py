"""Breaks in the tail of some sizes: stretches that are far emptier than the tail before them leads one to expect.

The yardstick is a power law, the heaviest of the usual tails. Under it, the steps between the logarithms of the largest
sizes, each times the count beyond it, are alike and independent. So a break is a run of steps that are too long.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from fitline.core.types import Array

MOST_OUTLYING = 0.2  # of the sizes
FEWEST_SIZES = 8
LEAST_RATIO = 3.0  # of a break's two ends
_SHIFT = 48  # bits of a float64 that are dropped, which leaves 16 bins in each octave
_STRAGGLERS = 0.2  # of the sizes beyond a break's start, which may lie within it
_COMPARED = 30  # steps before a break
_LEAST_STEP = 0.05


class Break(NamedTuple):
    limit: float  # in the middle of the break
    ratio: float  # of its two ends
    emptiness: float  # the ratio of the two sizes next to the limit
    rows: int  # beyond the limit
    chance: float  # that a smooth tail has such a break there


@dataclass(frozen=True, eq=False)
class Tail:
    """A histogram of the sizes above 0, on a logarithmic scale."""

    bins: Array  # in rising order, and none empty
    counts: Array

    @classmethod
    def of(cls, sizes: Array) -> Tail:
        counts = np.bincount(np.asarray(sizes, np.float64).view(np.int64) >> _SHIFT, minlength=1)
        bins = 1 + np.flatnonzero(counts[1:] > 0)
        return cls(bins, counts[bins])

    def merge(self, other: Tail) -> Tail:
        bins, places = np.unique(np.r_[self.bins, other.bins], return_inverse=True)
        return Tail(bins, np.bincount(places, np.r_[self.counts, other.counts]).astype(np.int64))

    @property
    def sizes(self) -> Array:
        """The middle of each bin."""
        return ((self.bins << _SHIFT) + (1 << _SHIFT - 1)).view(np.float64)

    def below(self, limit: float) -> Tail:
        return Tail(self.bins[self.sizes < limit], self.counts[self.sizes < limit])

    def breaks(self, chance: float, least_ratio: float = LEAST_RATIO) -> list[Break]:
        """Those that a smooth tail has with less than this chance, the clearest first."""
        n = int(self.counts.sum())
        if n < FEWEST_SIZES:
            return []
        logs, within = np.log(self.sizes), np.cumsum(self.counts)
        beyond = n - within
        starts = np.flatnonzero((beyond > 0) & (beyond <= MOST_OUTLYING * n))
        ends = np.searchsorted(within, within[starts] + (_STRAGGLERS * beyond[starts]).astype(int), "right")
        is_wide = logs[ends] - logs[starts] >= np.log(least_ratio)
        starts, ends = starts[is_wide], ends[is_wide]

        steps = np.r_[0, np.cumsum(beyond[:-1] * np.diff(logs))]
        wanted = np.minimum(np.maximum(beyond[starts], _COMPARED), np.maximum(within[starts] // 3, 4))
        firsts = np.maximum(np.searchsorted(within, within[starts] - wanted, "right") - 1, 0)
        compared = np.maximum(within[starts] - within[firsts], wanted)
        usual = (steps[starts] - steps[firsts]) / compared
        # Steps of normal errors, at this depth, are about so long. They shrink further out, and so does that part.
        normal = 1 / (1 + 2 * np.log(n / (compared + beyond[starts])))
        usual = np.maximum(np.maximum(usual - normal, usual / 2), _LEAST_STEP)
        stragglers, stretch = within[ends - 1] - within[starts], steps[ends] - steps[starts]
        chances = bdtr(stragglers, stragglers + compared, stretch / (stretch + usual * compared))

        found: dict[int, Break] = {}  # by the sizes beyond each
        for i in np.lexsort((-starts, chances))[: np.count_nonzero(chances < chance)]:
            middle = (logs[starts[i]] + logs[ends[i]]) / 2
            after = int(np.searchsorted(logs, middle))
            ratio, emptiness = np.exp(np.minimum([logs[ends[i]] - logs[starts[i]], logs[after] - logs[after - 1]], 99))
            rows = int(beyond[after - 1])
            found.setdefault(rows, Break(float(np.exp(middle)), ratio, emptiness, rows, chances[i]))
        return list(found.values())
