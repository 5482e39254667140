"""The model of a table: a fit, what was found on the way, and what later tables need to know of the first."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.core.basis import Basis
from fitline.core.caching import Picklable, cached_property
from fitline.diagnostics.verdict import Verdict
from fitline.features.growth import Constant
from fitline.features.markers import Markers
from fitline.features.preparation import Preparation
from fitline.fitting.fit import Fit
from fitline.fitting.train import least_squares
from fitline.inference.statistics import Statistics, summarise
from fitline.notes import Note
from fitline.reading import Conventions
from fitline.selection.folds import Validation
from fitline.selection.scores import ErrorSums


class DegreeScore(NamedTuple):
    degree: int
    ridge: float
    train_r2: float
    cv_r2: float
    cv_r2_std: float


class TrainingScores(NamedTuple):
    r2: float  # on the scale that was fitted
    rmse: float  # in the target's units
    mae: float


class HeldOutSums(NamedTuple):
    fitted: ErrorSums  # on the scale that was fitted
    in_units: ErrorSums  # in the target's own, which differ under a log target


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    validation: Validation
    training: TrainingScores
    held_out: HeldOutSums
    by_degree: list[DegreeScore]
    rows_searched: int  # that the model had when other degrees were last tried
    rows_dropped: int
    notes: list[Note]
    update_notes: list[Note]  # on the last update

    @property
    def all_notes(self) -> list[Note]:
        return self.notes + self.update_notes


@dataclass(frozen=True)
class Origin:
    """The tables that a model was fitted on."""

    layout: list[str]  # all columns of the first, for later files that have no header
    conventions: Conventions
    shuffle: bool  # the user said not to score on later rows
    constants: list[Constant]
    markers: Markers


@dataclass(frozen=True, eq=False)
class TableModel(Picklable):
    fit: Fit
    findings: Findings
    origin: Origin

    @property
    def preparation(self) -> Preparation:
        assert self.fit.spec.preparation
        return self.fit.spec.preparation

    @cached_property
    def term_names(self) -> list[str]:
        return self.fit.spec.terms.names(self.preparation.names, "*")

    @cached_property
    def statistics(self) -> Statistics:
        return summarise(self.fit, self.term_names)

    @cached_property
    def line_statistics(self) -> Statistics:
        """The statistics of the unpenalised degree-1 fit of the same rows."""
        if self.fit.spec.degree == 1 and self.fit.is_least_squares:
            return self.statistics
        return summarise(least_squares(self.fit, 1), self.preparation.names)

    @cached_property
    def equation_digits(self) -> int:
        """The digits that coefficients need for the equation to give the model's predictions, since powers cancel."""
        digest = self.fit.digest
        largest = Basis.powers(digest.terms).terms_at(np.maximum(abs(digest.ranges.low), abs(digest.ranges.high)))
        spread = np.sqrt(digest.total_squares[0] / digest.weight) or 1
        digits = 4 + np.log10(1 + largest @ abs(self.fit.predictor.coefficients[:, 0]) / spread)
        return int(np.fmax(6, np.fmin(digits, 17)))  # all 17 if the terms overflow
