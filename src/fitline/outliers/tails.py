"""Breaks in the tail of some sizes: stretches that are far emptier than the tail before them leads one to expect.

The yardstick is a power law, the heaviest of the usual tails. Under it, the steps between the logarithms of the largest
sizes, each times the count beyond it, are alike and independent. So a break is a run of steps that are too long.
"""

import math
from dataclasses import dataclass
from functools import cached_property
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
    start: float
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
        """Those that a smooth tail has with less than this chance, the widest first."""
        if self.counts.sum() < FEWEST_SIZES:
            return []
        starts, ends = self._stretches(least_ratio)
        chances = self._chances(starts, ends)
        found: dict[int, Break] = {}  # by the sizes beyond each
        for i in np.lexsort((-starts, chances))[: np.count_nonzero(chances < chance)]:
            each = self._break(starts[i], ends[i], chances[i])
            found.setdefault(each.rows, each)
        return sorted(found.values(), key=lambda each: -each.ratio)

    @cached_property
    def _logs(self) -> Array:
        return np.log(self.sizes)

    @cached_property
    def _within(self) -> Array:
        """For each bin, the sizes in it or below it."""
        return np.cumsum(self.counts)

    @cached_property
    def _beyond(self) -> Array:
        return np.asarray(self._within[-1] - self._within)

    def _stretches(self, least_ratio: float) -> tuple[Array, Array]:
        """The first and last bins of each wide stretch that holds few of the sizes beyond its start."""
        within, beyond = self._within, self._beyond
        starts = np.flatnonzero((beyond > 0) & (beyond <= MOST_OUTLYING * within[-1]))
        ends = np.searchsorted(within, within[starts] + (_STRAGGLERS * beyond[starts]).astype(int), "right")
        is_wide = self._logs[ends] - self._logs[starts] >= np.log(least_ratio)
        return starts[is_wide], ends[is_wide]

    def _chances(self, starts: Array, ends: Array) -> Array:
        """That so few of the steps in each stretch and just before it would fall in the stretch, if all were alike."""
        within, beyond = self._within, self._beyond
        distances = np.append(0, np.cumsum(beyond[:-1] * np.diff(self._logs)))  # the sum of the steps up to each bin

        wanted = np.minimum(np.maximum(beyond[starts], _COMPARED), np.maximum(within[starts] // 3, 4))
        earlier = np.maximum(np.searchsorted(within, within[starts] - wanted, "right") - 1, 0)
        steps_before = np.maximum(within[starts] - within[earlier], wanted)
        usual_step = (distances[starts] - distances[earlier]) / steps_before
        # Steps of normal errors, at this depth, are about so long. They shrink further out, and so does that part.
        normal_step = 1 / (1 + 2 * np.log(within[-1] / (steps_before + beyond[starts])))
        usual_step = np.maximum(np.maximum(usual_step - normal_step, usual_step / 2), _LEAST_STEP)

        steps_inside, length = within[ends - 1] - within[starts], distances[ends] - distances[starts]
        return np.asarray(
            bdtr(steps_inside, steps_inside + steps_before, length / (length + usual_step * steps_before))
        )

    def _break(self, start: int, end: int, chance: float) -> Break:
        logs = self._logs
        middle = (logs[start] + logs[end]) / 2
        above = int(np.searchsorted(logs, middle))
        return Break(
            start=math.exp(logs[start]),
            limit=math.exp(middle),
            ratio=math.exp(min(logs[end] - logs[start], 99)),
            emptiness=math.exp(min(logs[above] - logs[above - 1], 99)),
            rows=int(self._beyond[above - 1]),
            chance=chance,
        )
