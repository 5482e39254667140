"""Blocks of features, each from one input: a line, a curve's polynomials, or an indicator for each level.

Every feature is centred, so that a product of them says what its inputs do together and not alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitline.adaptive.inputs import INDICATORS, NUMBER, Input
from fitline.core.ranges import Ranges
from fitline.core.types import Array

HIGHEST_DEGREE = 32
_KNOTS = 17
_MARGIN = 3.0  # standard deviations: how far beyond its range a line goes on
_RANKS = 0.6  # how far a curve's input is warped toward its ranks
_FEWEST_AS_LEVELS, _MOST_AS_LEVELS, _ROWS_PER_LEVEL = 13, 60, 4


class Line(NamedTuple):
    """`(x - center) / scale`, with x held between `low` and `high`."""

    input: int
    center: float
    scale: float
    low: float
    high: float

    @property
    def size(self) -> int:
        return 1

    def covering(self, low: float, high: float) -> Line:
        """With bounds that lie a margin beyond this range."""
        margin = _MARGIN * self.scale
        return self._replace(low=low - margin, high=high + margin)


class Curve(NamedTuple):
    """Legendre polynomials from degree 1, less their `means`, in x warped to [-1, 1].

    The warp is straight between the `knots`, takes each to its image, and is flat beyond the last.
    """

    input: int
    knots: Array
    images: Array
    means: Array

    @property
    def size(self) -> int:
        return len(self.means)


class Levels(NamedTuple):
    """For each of the `values`, its indicator less its share. At any other value, all are 0."""

    input: int
    values: Array
    shares: Array

    @property
    def size(self) -> int:
        return len(self.values)


Block = Line | Curve | Levels


def blocks_of(inputs: Sequence[Input], values: Array, ranges: Ranges, degree: int) -> list[Block]:
    """The blocks of each input that varies in these `values`. Curves, up to this degree, are not centred yet."""
    ordered = np.sort(values, axis=1)
    counts = 1 + np.count_nonzero(np.diff(ordered, axis=1), axis=1)
    with np.errstate(over="ignore"):
        widths = np.maximum(ordered[:, -1] - ordered[:, 0], 1e-300)
    scaled = (ordered - ordered[:, :1]) / widths[:, None]
    centers, scales = ordered[:, 0] + scaled.mean(axis=1) * widths, scaled.std(axis=1) * widths
    blocks: list[Block] = []
    for place in np.flatnonzero(counts > 1).tolist():
        kind, columns, _, is_trend = inputs[place]
        if kind == NUMBER:
            line = Line(place, float(centers[place]), float(scales[place]), 0, 0)
            blocks.append(line.covering(float(ranges.low[columns.start]), float(ranges.high[columns.start])))
            if is_trend:
                continue
            blocks.append(_curve(place, ordered[place], min(degree, counts[place] - 1)))
        if kind == INDICATORS or (kind == NUMBER and _may_number_levels(ordered[place], counts[place])):
            levels, rows = np.unique(ordered[place], return_counts=True)
            blocks.append(Levels(place, levels, rows / rows.sum()))
    return blocks


def _curve(place: int, ordered: Array, degree: int) -> Curve:
    """Warped toward its ranks, so that skew and far values cost no degree."""
    knots = ordered[np.arange(_KNOTS) * (len(ordered) - 1) // (_KNOTS - 1)]
    knots = knots[np.append(True, knots[1:] > knots[:-1])]
    ranks = ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")
    by_rank, by_value = (ranks - ranks[0]) / (ranks[-1] - ranks[0]), (knots - knots[0]) / (knots[-1] - knots[0])
    return Curve(place, knots, 2 * (_RANKS * by_rank + (1 - _RANKS) * by_value) - 1, np.zeros(degree))


def _may_number_levels(ordered: Array, count: int) -> bool:
    """Whole numbers such as hours or plots may each have an effect of their own."""
    most = min(_MOST_AS_LEVELS, len(ordered) / _ROWS_PER_LEVEL)
    return bool(_FEWEST_AS_LEVELS <= count <= most and not (ordered % 1).any())
