"""Held-out errors, and the interval widths that they imply."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fitline.analysis.curve import Curve
from fitline.analysis.search import Search, Trial
from fitline.core.rows import Rows
from fitline.core.selection import Selection
from fitline.core.types import Array

_FEWEST_RANKED = 40  # errors; with fewer, a 95% quantile would rest on one value
_MOST_ROWS = 50_000
_ROWS_PER_BIN, _MOST_BINS, _MOST_QUANTILES = 200, 12, 200


class HeldOut(NamedTuple):
    """Rows, each predicted by a fit that did not see it."""

    actual: Array  # rows × targets
    predicted: Array
    weights: Array


def held_out(search: Search, trial: Trial) -> HeldOut:
    """Out-of-fold predictions, for at most about 50,000 rows."""
    step = 1 + sum(test.rows for _, _, test in search.splits) // _MOST_ROWS
    folds = [
        (search.folds.pieces[i], curve) for (i, _, _), curve in zip(search.splits, search.curves(trial), strict=True)
    ]
    parts = search.source.reduce(partial(_predict, folds, step), add)
    return HeldOut(*(np.concatenate(column).astype(np.float64) for column in zip(*parts, strict=True)))


def _predict(folds: list[tuple[Selection, Curve]], step: int, rows: Rows) -> list[HeldOut]:
    found = []
    for part, (piece, curve) in ((part, fold) for part in rows.parts() for fold in folds):
        if len(chunk := part.take(piece(part)[::step]).chunk(slice(None)).without_zero_weights()):
            found.append(HeldOut(chunk.targets, curve(chunk), chunk.selected_weights()))
    return found


@dataclass(frozen=True, eq=False)
class Calibration:
    """For one target: `spreads` is the size of errors around each of the predictions in `knots`, and
    `quantiles` are those of an error over its spread, at the `levels`.
    """

    knots: Array
    spreads: Array
    levels: Array
    quantiles: Array

    @classmethod
    def each_target(cls, found: HeldOut) -> tuple[Calibration, ...]:
        errors = abs(found.actual - found.predicted) * np.sqrt(found.weights)[:, None]
        return tuple(map(cls._of, found.predicted.T, errors.T))

    @classmethod
    def _of(cls, predicted: Array, errors: Array) -> Calibration:
        n = len(errors)
        if n < _FEWEST_RANKED:
            levels = 1 - np.geomspace(0.99, 1e-4, 60)
            spread = np.sqrt(np.mean(errors**2, keepdims=True))
            return cls(np.zeros(1), spread, levels, stdtrit(max(n - 1, 1), (1 + levels) / 2))
        bins = np.array_split(np.argsort(predicted, kind="stable"), min(max(n // _ROWS_PER_BIN, 1), _MOST_BINS))
        knots = np.array([np.median(predicted[rows]) for rows in bins])
        spreads = np.array([np.quantile(errors[rows], 0.9) for rows in bins])
        spreads = np.maximum(spreads, 1e-3 * errors.mean() or 1.0)
        ranks = np.unique(np.r_[np.linspace(1, n, _MOST_QUANTILES), n + 1 - np.geomspace(1, n, 50)].round().astype(int))
        # Rank r of n is exceeded by a fresh error with chance 1 - r / (n + 1), whatever the distribution.
        return cls(knots, spreads, ranks / (n + 1), np.sort(errors / np.interp(predicted, knots, spreads))[ranks - 1])

    @property
    def uneven(self) -> bool:
        """Whether errors are clearly larger for some predictions than for others."""
        return bool(self.spreads.max() > 1.6 * self.spreads.min())

    def half_width(self, predicted: Array, level: float) -> Array:
        quantile = np.interp(level, np.r_[0, self.levels], np.r_[0, self.quantiles])
        if level > self.levels[-1]:  # past the largest error seen, assume a fairly heavy tail
            quantile *= stdtrit(10, (1 + level) / 2) / stdtrit(10, (1 + self.levels[-1]) / 2)
        return np.asarray(quantile * np.interp(predicted, self.knots, self.spreads))
