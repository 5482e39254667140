"""A fitted model, as the estimators, the tables and the model file all see it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.analysis.curve import Curve, straight_line
from fitline.analysis.dependence import describe_dependence
from fitline.core.caching import cached_property
from fitline.core.digest import Digest, digest_rows, merge, refuse_oversize, require_rows
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows, Source
from fitline.core.survey import Survey, survey_rows
from fitline.core.terms import Terms
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import ConvergenceWarning, InputError, RankWarning
from fitline.solvers.interface import Problem, Solution, Solver
from fitline.solvers.normal import NormalEquation
from fitline.solvers.objective import Objective
from fitline.solvers.stochastic import MOST_DIGESTED
from fitline.solvers.system import System

if TYPE_CHECKING:
    from fitline.analysis.calibration import Calibration


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a fit, but the rows."""

    terms: Terms
    objective: Objective = field(default_factory=Objective)
    solver: Solver = field(default_factory=NormalEquation)
    straight_beyond: bool = False  # past the training range, go on along the straight-line fit

    def fit(self, source: Source, previous: Model | None = None, streaming: bool = False) -> Model:
        """Fit the rows of `source`, together with those that a `previous` model has seen."""
        before = previous.known if previous else None
        if isinstance(before, Survey) and self.solver.wants_digest(self.terms):
            raise InputError("This model keeps no digest, so only solver='sgd' can go on with it. Or call fit.")
        read: Callable[[Rows], Any] = partial(survey_rows, terms=self.terms)
        if isinstance(before, Digest) or self.solver.wants_digest(self.terms):
            refuse_oversize(self.terms)
            read = partial(digest_rows, terms=self.terms, with_region=True)
        with blas_for(self.terms.size):
            new: Any = source.reduce(read, merge)
            if previous and new is None:
                return previous
            known = require_rows(before.merge(new) if before else new)
            system = System(known, self.objective) if isinstance(known, Digest) else None
            earlier = previous.solution if previous else None
            problem = Problem(
                source, self.terms, self.objective, known.ranges, known.rows, known.weight, system, earlier, streaming
            )
            model = Model(self, known, self.solver.solve(problem))
        if system:
            model.__dict__["system"] = system  # spare the cached property its work
        return model.recalibrated(previous) if previous and previous.calibration else model


@dataclass(frozen=True, eq=False)
class Model:
    recipe: Recipe
    known: Digest | Survey
    solution: Solution
    calibration: tuple[Calibration, ...] = ()  # one for each target, if there were held-out errors

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def digest(self) -> Digest | None:
        return self.known if isinstance(self.known, Digest) else None

    @cached_property
    def system(self) -> System:
        if not self.digest:
            raise InputError(
                f"Stochastic descent keeps no digest above {MOST_DIGESTED:,} terms, so this model has no rank, "
                "statistics or intervals. Fit it with solver='normal' to get them."
            )
        return System(self.digest, self.recipe.objective)

    @property
    def squared_errors(self) -> Array:
        """Each target's weighted sum of squared errors on the training rows."""
        if self.solution.squared_errors is not None:
            return self.solution.squared_errors
        polynomial = self.solution.polynomial
        return self.system.digest.squared_errors(polynomial.basis, polynomial.theta)

    @cached_property
    def residual_freedom(self) -> float:
        """Rows less coefficients, where a penalty makes each coefficient count for less than one."""
        system = self.system
        digest = system.digest
        if not system.objective.alpha:
            return digest.rows - system.rank - system.objective.fit_intercept
        return digest.rows - float(((digest.factor[:, : digest.terms.size] @ system.root) ** 2).sum())

    @cached_property
    def straight(self) -> Model:
        """The unpenalised degree-1 fit of the same rows."""
        if self.recipe.terms.degree == 1 and not self.recipe.objective.alpha:
            return self
        return self.solved(straight_line(self.system.digest, replace(self.recipe.objective, alpha=0.0)))

    @staticmethod
    def solved(system: System) -> Model:
        """The optimum of a system, from its digest alone."""
        digest, objective = system.digest, system.objective
        polynomial = Polynomial(digest.basis, system.best_theta(), None, not objective.fit_intercept)
        return Model(
            Recipe(digest.terms, objective), digest, Solution(polynomial, np.array([system.cost(polynomial.theta)]))
        )

    def recalibrated(self, earlier: Model) -> Model:
        """With an earlier model's calibration, scaled as generalised cross-validation says that errors have changed."""
        now, then = (m.squared_errors * m.known.rows / max(m.residual_freedom, 1e-9) ** 2 for m in (self, earlier))
        pairs = zip(earlier.calibration, now, then, strict=True)
        # Errors that were all zero say nothing of the new ones' shape, so the formula takes over.
        scaled = (
            tuple(replace(each, spreads=each.spreads * (a / b) ** 0.5) for each, a, b in pairs) if then.all() else ()
        )
        return replace(self, calibration=scaled)

    def warnings(self, names: Sequence[str] | None) -> list[Warning]:
        found: list[Warning] = [ConvergenceWarning(self.solution.shortfall)] if self.solution.shortfall else []
        if self.digest and not self.recipe.objective.alpha and len(self.system.independent.repeats):
            found.append(RankWarning(describe_dependence(self.system, names)))
        return found

    @cached_property
    def curve(self) -> Curve:
        polynomial = self.solution.polynomial
        straight = self.recipe.straight_beyond and self.recipe.terms.degree > 1
        line = straight_line(self.system.digest, self.recipe.objective) if straight else None
        return Curve(polynomial.basis, polynomial.theta, line)

    def unseen_combination(self, rows: Rows) -> Array:
        region = self.digest.region if self.digest else None
        return region.excludes(rows) if region else np.zeros(len(rows), bool)

    def extrapolates(self, rows: Rows) -> Array:
        def work(chunk: Rows) -> Array:
            if not np.isfinite(x := chunk.matrix()).all():
                rows.refuse_bad_values()
            return np.asarray(self.known.ranges.excludes(x).any(axis=1) | self.unseen_combination(chunk))

        return rows.map(work, rows.n_columns**2)
