"""What a table's model may hold beside its fit: the effects of absorbed levels, or a model for each group."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.features.encoding import UNSEEN, Doubt
from fitline.features.level_index import LevelIndex
from fitline.fitting.by_group import GroupFits


class LevelEffects(NamedTuple):
    """Those of one category, whose weighted mean is 0."""

    category: LevelIndex
    effects: Array
    weights: Array  # of the rows at each level


@dataclass(frozen=True, eq=False)
class Absorbed:
    categories: list[LevelEffects]
    singletons: int  # rows

    def at(self, frame: pl.DataFrame, noise: float = 0.0) -> tuple[Array, Array, list[Doubt]]:
        """For each row, the sum of its effects and the variance of that. An unseen level is like any of the others."""
        total, variance, doubts = np.zeros(frame.height), np.zeros(frame.height), []
        for index, effects, weights in self.categories:
            codes = index.codes(frame)
            is_unseen = codes == UNSEEN
            total += np.where(is_unseen, 0, effects[codes])
            variance += np.where(is_unseen, np.mean(effects**2) if is_unseen.any() else 0, noise / weights[codes])
            doubts.append(Doubt(f"unseen category: {index.column}", is_unseen))
        return total, variance, [doubt for doubt in doubts if doubt.rows.any()]


@dataclass(frozen=True, eq=False)
class Groups:
    """The table's own fit, which is that of all rows together, predicts for a group that has none."""

    index: LevelIndex
    fits: GroupFits

    @property
    def labels(self) -> list[str]:
        assert self.index.labels is not None
        return self.index.labels.to_list()

    def at(self, frame: pl.DataFrame, rows: Rows, level: float = 0.95) -> tuple[Array, Array, list[Doubt]]:
        """Each row's prediction and the half-width of its interval, which are NaN where its group has no model."""
        fits, codes = self.fits, self.index.codes(frame)
        has_model = (codes != UNSEEN) & fits.is_fitted[codes]
        predicted, directions = fits.at(rows, codes)
        noise = (fits.rows / fits.weights)[codes]
        if rows.weights is not None:
            noise = np.where(np.isnan(rows.weights), noise, 1 / rows.weights)
        reach = stdtrit(fits.freedom, (1 + level) / 2) * np.sqrt(fits.noise)
        half = reach[codes] * np.sqrt(noise + np.vecdot(directions, directions))
        x = rows.matrix()
        doubts = [
            Doubt(f"no model for its group: {self.index.column}", ~has_model),
            Doubt("out of its group's range", has_model & ((x < fits.low[codes]) | (x > fits.high[codes])).any(axis=1)),
        ]
        return np.where(has_model, predicted, np.nan), half, [doubt for doubt in doubts if doubt.rows.any()]

    @cached_property
    def coefficients(self) -> dict[str, Array]:
        """Each is groups × terms, and NaN where a group has no model, or cannot tell that term."""
        fits = self.fits
        errors = fits.robust_errors
        if errors is None:
            errors = np.linalg.norm(fits.to_raw @ fits.roots, axis=2) * np.sqrt(fits.noise)[:, None]
        estimates = np.where(fits.is_identified & fits.is_fitted[:, None], fits.theta @ fits.to_raw.T, np.nan)
        errors = np.where(np.isnan(estimates), np.nan, errors)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = estimates / errors
        return {"estimate": estimates, "std_error": errors, "t": t, "p": 2 * stdtr(fits.freedom[:, None], -abs(t))}

    @cached_property
    def scores(self) -> dict[str, Array]:
        """Each group's on its own rows, on the scale that was fitted."""
        fits = self.fits
        squares = np.where(fits.is_fitted, fits.squares, np.nan)
        r2 = 1 - squares / np.where(fits.total_squares > 0, fits.total_squares, np.nan)
        return {"rows": fits.rows, "r2": r2, "rmse": np.sqrt(squares / fits.weights)}
