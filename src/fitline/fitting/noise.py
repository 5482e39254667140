"""What a fit knows of the size of its errors, as plain data. `selection.calibration` measures it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import erf, ndtri, stdtrit

from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, spaced
from fitline.core.types import Array

_SAMPLED_WEIGHTS = 4096
FEWEST_RANKED = 40  # independent errors; with fewer, a 95% quantile would rest on one value
LEVELS = 1 - np.r_[np.linspace(0.98, 0.2, 14), np.geomspace(0.18, 1e-4, 60)]


class RobustNoise(NamedTuple):
    """Both are for a row of weight 1."""

    scale: float  # the standard deviation of ordinary errors, as their median size tells it
    variance: float  # times a row's leverage, the variance of its prediction


def left_out_pulls(pulls: Array, rest: Array, usual_squares: Array | float) -> Array:
    """Each row's weighted error over the `rest` of its leverage, as HC3 has it.

    A row of leverage 1 fits itself, and has no error to go by. The usual one stands in.
    """
    return np.where(rest > 1e-10, pulls / np.maximum(rest, 1e-10), np.sqrt(usual_squares))


class Factor(NamedTuple):
    """Errors are `sizes` times the usual where a column has the values in `knots`, and in proportion between."""

    column: int | None  # None for the prediction itself
    knots: Array
    sizes: Array


def product_of(factors: Iterable[Factor], rows: Rows, predicted: Array) -> Array:
    """For each row, how many times the usual size the factors make its error."""
    product = np.ones(len(rows))
    for column, knots, sizes in factors:
        product *= np.interp(predicted if column is None else rows.column(column), knots, sizes)
    return product


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """An error's size is the product of the `factors`, times a draw that has these `quantiles` at these `levels`.

    The product's mean square over the training rows is 1.
    """

    factors: tuple[Factor, ...]
    levels: Array
    quantiles: Array

    def relative_size(self, rows: Rows, predicted: Array) -> Array:
        return product_of(self.factors, rows, predicted)

    def quantile(self, level: float) -> float:
        quantile = float(np.interp(level, np.r_[0, self.levels], np.r_[0, self.quantiles]))
        if level > self.levels[-1]:  # past the largest error seen, assume a fairly heavy tail
            quantile *= stdtrit(10, (1 + level) / 2) / stdtrit(10, (1 + self.levels[-1]) / 2)
        return quantile

    def moved(self, places: Array) -> ErrorModel:
        """For columns that now stand at these places."""
        factors = (f if f.column is None else f._replace(column=int(places[f.column])) for f in self.factors)
        return replace(self, factors=tuple(factors))


def quantiles_of(sizes: Array, independent: float) -> tuple[Array, Array]:
    """Levels, and the size that a fresh error stays within at each."""
    n = len(sizes)
    if independent < FEWEST_RANKED:
        return LEVELS, np.sqrt(np.mean(sizes**2)) * stdtrit(max(independent - 1, 1), (1 + LEVELS) / 2)
    # Rank r of n is exceeded by a fresh error with chance 1 - r / (n + 1), whatever the distribution.
    ranks = np.unique(np.clip(np.round(LEVELS * (n + 1)), 1, n)).astype(int)
    levels = ranks / (n + 1)
    if independent < n:  # twins exceed a size together, so the ranks say less
        levels = np.minimum(levels, ranks / n * independent / (independent + 1))
    return levels, np.sort(sizes)[ranks - 1]


class Horizon(NamedTuple):
    """In a series, the variance of errors grows by `rate` times itself for each unit of time beyond the range."""

    column: int
    rate: float

    def growth(self, times: Array, ranges: Ranges) -> Array:
        low, high = ranges.low[self.column], ranges.high[self.column]
        ahead = np.maximum(np.maximum(times - high, low - times), 0)
        # As in a random walk whose drift is estimated from the training range.
        return np.asarray(1 + self.rate * ahead * (1 + ahead / (high - low or 1)))


@dataclass(frozen=True, eq=False)
class Calibration:
    """What held-out predictions say of one target's errors."""

    error_model: ErrorModel | None  # over sqrt(1 / weight + leverage); None if the classical formula fits them
    unweighted: ErrorModel | None = None  # as they are, for a weighted model's rows of unknown weight
    ignores_weights: bool = False  # they say nothing of the noise, as a survey's do not
    leverage: float = 0.0  # of a usual row
    horizon: Horizon | None = None
    bias: float = 0.0  # the mean square of what the degree misses, over the residual variance
    dependence: float = 1.0  # the rows that it takes to say as much as one independent row

    def moved(self, places: Array) -> Calibration:
        """For columns that now stand at these places."""
        return replace(
            self,
            error_model=self.error_model and self.error_model.moved(places),
            unweighted=self.unweighted and self.unweighted.moved(places),
            horizon=self.horizon and self.horizon._replace(column=int(places[self.horizon.column])),
        )


@dataclass(frozen=True, eq=False)
class WeightMix:
    """A histogram of the training weights by octave. A new row of unknown weight is taken to be like those rows."""

    weights: Array  # each octave's harmonic mean
    counts: Array

    @classmethod
    def of(cls, rows: Rows, count: int) -> WeightMix:
        """From a sample of the `count` rows that have weight."""
        if rows.weights is None:
            return cls(np.ones(1), np.array([float(count)]))
        weights = rows.selected_weights()
        if count < len(weights):
            weights = weights[weights > 0]
        if count > _SAMPLED_WEIGHTS:
            weights = weights[spaced(count, _SAMPLED_WEIGHTS)]
        weights = weights.astype(np.float64, copy=False)
        return cls._binned(weights, np.full(len(weights), count / len(weights)))

    def merge(self, other: WeightMix) -> WeightMix:
        if len(self.weights) == len(other.weights) == 1 and self.weights[0] == other.weights[0]:
            return WeightMix(self.weights, self.counts + other.counts)
        return self._binned(np.concatenate([self.weights, other.weights]), np.concatenate([self.counts, other.counts]))

    @classmethod
    def _binned(cls, weights: Array, counts: Array) -> WeightMix:
        fractions, exponents = np.frexp(weights)
        octaves = exponents - exponents.min()
        totals, inverses = np.bincount(octaves, counts), np.bincount(octaves, counts / fractions)
        filled = np.flatnonzero(totals)
        return cls(np.ldexp(totals[filled] / inverses[filled], filled + exponents.min()), totals[filled])

    @property
    def mean_noise(self) -> float:
        """The mean of 1 / weight."""
        return float(np.average(1 / self.weights, weights=self.counts))

    def noise(self, level: float) -> float:
        """The 1 / weight whose interval covers this share of all rows, if errors are normal."""
        if len(self.weights) == 1:
            return float(1 / self.weights[0])
        noises = np.geomspace(1 / self.weights.max(), 1 / self.weights.min(), 400)
        reaches = ndtri((1 + level) / 2) * np.sqrt(noises[:, None] * self.weights / 2)
        return float(np.interp(level, np.average(erf(reaches), axis=1, weights=self.counts), noises))
