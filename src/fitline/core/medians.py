"""The median of sizes that come in chunks, in memory that does not grow with them."""

from dataclasses import dataclass

import numpy as np

from fitline.core.types import Array

MOST_KEPT = 2**15


@dataclass(frozen=True, eq=False)
class NearMedian:
    """Sizes, clipped to a window around a guess of their median.

    The median is exact if it lies in the window with at most MOST_KEPT sizes. Otherwise it is a better guess.
    """

    sizes: Array  # in rising order
    counts: Array

    @classmethod
    def of(cls, sizes: Array, low: float, high: float) -> NearMedian:
        is_above_low = sizes > low
        inside = np.sort(sizes[is_above_low & (sizes < high)])
        below = len(sizes) - np.count_nonzero(is_above_low)
        counts = np.concatenate([[below], np.ones(len(inside), np.int64), [len(sizes) - below - len(inside)]])
        return cls(np.concatenate([[low], inside, [high]]), counts)._thinned()

    def merge(self, other: NearMedian) -> NearMedian:
        sizes, counts = np.concatenate([self.sizes, other.sizes]), np.concatenate([self.counts, other.counts])
        order = np.argsort(sizes, kind="stable")
        return NearMedian(sizes[order], counts[order])._thinned()

    def _thinned(self) -> NearMedian:
        if len(self.sizes) <= MOST_KEPT:
            return self
        # The window's two ends stay as they are, since they stand for all that lies beyond them.
        last = len(self.sizes) - 1
        starts = np.r_[0, 1 : last : 1 + last // MOST_KEPT, last]
        middles = (starts + np.r_[starts[1:] - 1, last]) // 2
        return NearMedian(self.sizes[middles], np.add.reduceat(self.counts, starts))

    def median(self, skipped: int = 0) -> float:
        """Of all but the `skipped` smallest."""
        ranks = np.cumsum(self.counts)
        twice = min(skipped, ranks[-1] - 1) + ranks[-1] - 1
        return float(self.sizes[np.searchsorted(ranks, [twice // 2, (twice + 1) // 2], "right")].mean())
