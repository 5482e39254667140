"""A trained model: its predictor, and what inference and further training need."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.core.digest import Digest
from fitline.core.evaluation import Evaluator
from fitline.core.extent import Extent
from fitline.core.margins import Margins
from fitline.core.pickling import Picklable
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.noise import Calibration, RobustNoise, WeightMix
from fitline.fitting.predictor import Predictor
from fitline.fitting.spec import Spec
from fitline.solvers.interface import Solution
from fitline.solvers.leverage import Leverage
from fitline.solvers.stochastic import MOST_DIGESTED
from fitline.solvers.system import System


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseFit(Picklable, ABC):
    """What the fits of polynomials and of the adaptive model share."""

    seen: Digest | Extent  # all that is kept of the training rows
    weights: WeightMix
    calibration: tuple[Calibration, ...] = ()  # one for each target, if rows were held out

    @property
    def has_digest(self) -> bool:
        return isinstance(self.seen, Digest)

    @property
    def digest(self) -> Digest:
        if isinstance(self.seen, Margins):
            raise InputError(
                "This model has more terms than rows, or very many levels, and keeps too little of the rows for that. "
                "Fit all the rows again."
            )
        if not isinstance(self.seen, Digest):
            raise InputError(
                f"Stochastic descent keeps no digest above {MOST_DIGESTED:,} terms, so this model has no rank, "
                "statistics or intervals. Fit it with solver='normal' to get them."
            )
        return self.seen

    @property
    def margins(self) -> Digest | Margins:
        """What is known of each column and target by itself."""
        return self.seen if isinstance(self.seen, Margins) else self.digest

    @property
    @abstractmethod
    def is_trusted_anywhere(self) -> Array:
        """True for each column whose range says nothing of a prediction."""

    @cached_property
    def trusted_ranges(self) -> Ranges:
        ranges, is_free = self.seen.ranges, self.is_trusted_anywhere
        return replace(ranges, low=np.where(is_free, -np.inf, ranges.low), high=np.where(is_free, np.inf, ranges.high))

    def unseen_combination(self, rows: Rows) -> Array:
        region = self.digest.region if self.has_digest else None
        return region.excludes(rows) if region else np.zeros(len(rows), bool)

    def extrapolates(self, rows: Rows) -> Array:
        def work(chunk: Rows) -> Array:
            x = chunk.matrix()
            if not np.isfinite(x).all():
                rows.refuse_bad_values()
            return np.asarray(self.trusted_ranges.excludes(x).any(axis=1) | self.unseen_combination(chunk))

        return rows.map(work, rows.n_columns**2)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit(BaseFit):
    spec: Spec
    predictor: Predictor
    solution: Solution  # how the solver got there
    robust: RobustNoise | None = None  # under a robust loss
    absorbed: int = 0  # the degrees of freedom of any effects that were taken out of its rows

    @property
    def degree(self) -> int:
        return self.spec.degree

    @property
    def is_least_squares(self) -> bool:
        """Whether the classical formulas for errors, tests and influence are valid."""
        return not (self.spec.penalty or self.spec.loss)

    @cached_property
    def leverage(self) -> Leverage:
        polynomial = self.predictor.polynomial
        if isinstance(self.seen, Margins):  # among so many terms, all fresh rows are about equally far from the rest
            return Leverage(polynomial.basis, np.zeros((len(polynomial.theta), 1)), self.seen.freedom)
        return self.spec.penalty.leverage(self.system, polynomial) if self.spec.penalty else Leverage.of(self.system)

    @property
    def freedom(self) -> float:
        """Rows less coefficients, where a penalty makes each coefficient count for less than one."""
        return self.leverage.freedom if self.spec.penalty else self.system.freedom - self.absorbed

    @property
    def noise_variance(self) -> Array:
        """For each target, what a row's leverage is multiplied by for the variance of its prediction."""
        if self.robust:
            return np.array([self.robust.variance])
        return self.squared_errors / (self.freedom if self.freedom > 0 else np.nan)

    @cached_property
    def system(self) -> System:
        return System(self.digest, self.spec.objective)

    def with_system(self, system: System) -> Fit:
        """This fit, given a system that is solved already."""
        self.__dict__["system"] = system
        return self

    def calibrated(self, calibration: tuple[Calibration, ...]) -> Fit:
        fit = replace(self, calibration=calibration)
        return fit.with_system(self.system) if self.has_digest else fit

    @property
    def squared_errors(self) -> Array:
        """Each target's weighted sum of squared errors on the training rows."""
        if self.solution.squared_errors is not None:
            return self.solution.squared_errors
        return self.squared_errors_of(self)

    def squared_errors_of(self, earlier: BaseFit) -> Array:
        """The same, on just the rows of an earlier fit that this one has taken further."""
        return earlier.digest.squared_errors(self.predictor.polynomial.basis, self.predictor.polynomial.theta)

    def leverages(self, rows: Rows) -> Array:
        """As a column."""
        return self._leverages(rows)

    @cached_property
    def _leverages(self) -> Evaluator:
        return self.leverage.evaluator

    @property
    def is_trusted_anywhere(self) -> Array:
        """Every row exceeds some range among so many, so a wide lasso's unused columns have none."""
        columns = np.arange(self.spec.terms.n_columns)
        if self.has_digest or not self.spec.is_sparse:
            return np.zeros(len(columns), bool)
        table, used = self.spec.terms.table, self.predictor.polynomial.theta.any(axis=1)
        return ~np.isin(columns, table.columns[used][table.powers[used] > 0])
