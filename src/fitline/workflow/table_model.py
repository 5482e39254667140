"""The model of a table: a fit, what was found on the way, and what later tables need to know of the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.core.basis import Basis
from fitline.core.pickling import Picklable
from fitline.diagnostics.components import Component, components_of, term_names
from fitline.diagnostics.verdict import Verdict
from fitline.features.growth import Constant
from fitline.features.markers import Markers
from fitline.features.preparation import Preparation
from fitline.fitting.adaptive import AdaptiveFit, AnyFit
from fitline.fitting.fit import Fit
from fitline.fitting.penalties import Penalty
from fitline.fitting.train import least_squares
from fitline.inference.covariance import Errors
from fitline.inference.statistics import Statistics, summarise, summarise_adaptive
from fitline.notes import Note
from fitline.reading import Conventions
from fitline.selection.folds import Validation
from fitline.selection.scores import ErrorSums
from fitline.workflow.by_level import Absorbed, Groups
from fitline.workflow.options import ADAPTIVE, POLYNOMIAL

_CLASSICAL = Errors()
REASONS = FAR_TARGET, FAR_FEATURE, CODE = "far target", "far feature", "code"


class DegreeScore(NamedTuple):
    degree: int
    ridge: float
    lasso: float
    train_r2: float
    cv_r2: float
    cv_r2_std: float


def strengths_of(penalty: Penalty | None) -> tuple[float, float]:
    """Of a ridge, and of a lasso."""
    if not penalty:
        return 0.0, 0.0
    return (0.0, penalty.strength) if penalty.is_sparse else (penalty.strength, 0.0)


class Outlier(NamedTuple):
    """A cell that cannot be right."""

    row: int  # among its file's rows of data, from 1
    file: str  # empty if there is only one
    column: str
    value: float | str  # a date is text
    reason: str  # one of the REASONS


class Outliers(NamedTuple):
    rows: int = 0  # that are far out, which a code does not make them
    worst: Sequence[Outlier] = ()  # of those, and then some cells with codes
    are_set_aside: bool = False

    def set_aside(self, coded: list[Outlier]) -> Outliers:
        return Outliers(self.rows, [*self.worst, *coded], are_set_aside=True)

    @property
    def left_out(self) -> int:
        return self.rows if self.are_set_aside else 0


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
    by_degree: list[DegreeScore]  # of polynomials
    adaptive: DegreeScore | None  # if that model was tried
    rows_searched: int  # that the model had when other degrees were last tried
    rows_dropped: int  # for any reason
    outliers: Outliers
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
    fit: AnyFit
    findings: Findings
    origin: Origin
    errors: Errors = _CLASSICAL
    line_errors: Errors = _CLASSICAL  # of the plain degree-1 fit
    absorbed: Absorbed | None = None  # the fit is then of what these effects leave
    groups: Groups | None = None

    @property
    def degree(self) -> int:
        return self.fit.degree * self.preparation.degree

    @property
    def has_intercept(self) -> bool:
        return isinstance(self.fit, AdaptiveFit) or bool(self.fit.spec.fit_intercept)

    @property
    def within_r2(self) -> float | None:
        return self.statistics.r2 if self.absorbed else None

    @property
    def preparation(self) -> Preparation:
        assert self.fit.spec.preparation
        return self.fit.spec.preparation

    @property
    def method(self) -> str:
        return ADAPTIVE if isinstance(self.fit, AdaptiveFit) else POLYNOMIAL

    @cached_property
    def term_names(self) -> list[str]:
        if isinstance(self.fit, AdaptiveFit):
            return term_names(self.fit, self.preparation.names)
        return self.fit.spec.terms.names(self.preparation.names, "*")

    @cached_property
    def components(self) -> list[Component]:
        """Of an adaptive model. A polynomial has none."""
        return components_of(self.fit, self.preparation.names) if isinstance(self.fit, AdaptiveFit) else []

    @property
    def strengths(self) -> tuple[float, float]:
        """Of the ridge and the lasso. Each term of an adaptive model has its own ridge, and their median stands in."""
        if isinstance(self.fit, Fit):
            return strengths_of(self.fit.spec.penalty)
        variances = self.fit.uncertainty.variances
        return float(np.median(1 / variances)) if len(variances) else 0.0, 0.0

    @cached_property
    def used_terms(self) -> list[int]:
        """The terms whose coefficient is not 0, by falling effect over the usual spread of their columns."""
        assert isinstance(self.fit, Fit)
        margins, table = self.fit.margins, self.fit.spec.terms.table
        spreads, means = np.sqrt(margins.column_squares / margins.weight), abs(margins.column_means)
        with np.errstate(over="ignore", invalid="ignore"):
            high, low = ((ends[table.columns] ** table.powers).prod(axis=1) for ends in (means + spreads, means))
            coefficients = self.fit.predictor.coefficients[:, 0]
            order = np.argsort(-abs(coefficients) * (high - low), kind="stable")
        return [term for term in order.tolist() if term and coefficients[term]]

    @cached_property
    def statistics(self) -> Statistics:
        if isinstance(self.fit, AdaptiveFit):
            return summarise_adaptive(self.fit, self.term_names)
        return summarise(self.fit, self.term_names, errors=self.errors, sources=self.preparation.sources)

    @cached_property
    def line_statistics(self) -> Statistics | None:
        """The statistics of the unpenalised degree-1 fit of the same rows, unless they were too few to keep."""
        if not self.fit.has_digest:
            return None
        if isinstance(self.fit, Fit) and self.fit.degree == 1 and not self.fit.spec.penalty:
            return self.statistics
        names, sources = self.preparation.names, self.preparation.sources
        return summarise(least_squares(self.fit, 1), names, errors=self.line_errors, sources=sources)

    @cached_property
    def equation_digits(self) -> int:
        """The digits that coefficients need for the equation to give the model's predictions, since powers cancel."""
        assert isinstance(self.fit, Fit)
        margins, terms = self.fit.margins, self.fit.spec.terms
        largest = Basis.powers(terms).terms_at(np.maximum(abs(margins.ranges.low), abs(margins.ranges.high)))
        spread = np.sqrt(margins.total_squares[0] / margins.weight) or 1
        digits = 4 + np.log10(1 + largest @ abs(self.fit.predictor.coefficients[:, 0]) / spread)
        return int(np.fmax(6, np.fmin(digits, 17)))  # all 17 if the terms overflow
