"""The model of a table: a preparation, a fit of the prepared rows, and what was found on the way."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.analysis.inference import Statistics, summarise
from fitline.analysis.model import Model
from fitline.analysis.verdict import Verdict
from fitline.core.basis import Basis
from fitline.core.caching import cached_property
from fitline.tables.preparation import Preparation
from fitline.tables.reading import Conventions


class DegreeScore(NamedTuple):
    degree: int
    ridge: float
    train_r2: float
    cv_r2: float
    cv_r2_std: float


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    validation: str  # how the folds were made
    train_r2: float
    train_rmse: float
    train_mae: float
    cv_rmse: float
    cv_mae: float
    by_degree: list[DegreeScore]
    rows_dropped: int
    notes: list[str]


@dataclass(frozen=True, eq=False)
class TableModel:
    model: Model
    preparation: Preparation
    findings: Findings
    layout: list[str]  # all columns of the training table, for later files that have no header
    conventions: Conventions

    @cached_property
    def term_names(self) -> list[str]:
        return self.model.recipe.terms.names(self.preparation.names, "*")

    @cached_property
    def statistics(self) -> Statistics:
        return summarise(self.model, self.term_names)

    @cached_property
    def line_statistics(self) -> Statistics:
        """Those of the unpenalised degree-1 fit of the same rows."""
        return (
            self.statistics
            if self.model.straight is self.model
            else summarise(self.model.straight, self.preparation.names)
        )

    @property
    def equation_digits(self) -> int:
        """The digits that coefficients need for the equation to give the model's predictions, since powers cancel."""
        model, ranges = self.model, self.model.known.ranges
        largest = Basis.powers(model.recipe.terms).terms_at(np.maximum(abs(ranges.low), abs(ranges.high)))
        spread = np.sqrt(model.system.digest.total_squares[0] / model.known.weight) or 1
        return int(
            np.clip(4 + np.log10(1 + largest @ abs(model.solution.polynomial.coefficients[:, 0]) / spread), 6, 17)
        )
