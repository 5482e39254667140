"""Penalties on the coefficients. A model with none has p-values, and one with any does not.

To add one, subclass `Penalty` here. Training, the search, the views and the model file find it by its name.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar, Self

import numpy as np

from fitline.core.checks import amount, share, switch
from fitline.core.digest import Digest
from fitline.core.polynomial import Polynomial
from fitline.core.types import Array
from fitline.solvers.interface import Problem, Solution, Solver
from fitline.solvers.lasso_path import LassoProblem
from fitline.solvers.leverage import Leverage
from fitline.solvers.objective import Objective
from fitline.solvers.ridge_path import ridge_freedom, ridge_path
from fitline.solvers.system import System

_BY_NAME: dict[str, type[Penalty]] = {}
_LASSO_STEPS = 100


@dataclass(frozen=True)
class Penalty(ABC):
    """A search varies the `strength`, and keeps any other field."""

    name: ClassVar[str]
    is_sparse: ClassVar[bool] = False  # it sets coefficients to 0, and needs no square matrix of all the terms

    strength: float = 0.0

    def __init_subclass__(cls) -> None:
        _BY_NAME[cls.name] = cls

    def at(self, strength: float) -> Self | None:
        """This penalty at another strength, or None if it then does nothing."""
        penalty = replace(self, strength=amount("alpha", strength))
        return penalty if penalty.strength or penalty.is_constraint else None

    @property
    def is_constraint(self) -> bool:
        """Whether it binds even at a strength of 0."""
        return False

    @property
    def quadratic(self) -> float:
        """The factor on |θ|², which the solvers build into their objective."""
        return 0.0

    def scaling(self, share: float) -> float:
        """The factor on a strength with which it shrinks the fit of a share of the rows as it does that of all."""
        return share

    def solve(self, problem: Problem, solver: Solver) -> Solution:
        """The fit at this strength."""
        assert problem.system
        return self.solve_digest(problem.system.digest, problem.objective)

    def solve_digest(self, digest: Digest, objective: Objective) -> Solution:
        polynomial = self.path(digest, objective, np.array([self.strength]))
        squares = digest.squared_errors(polynomial.basis, polynomial.theta)
        return Solution(polynomial, np.array([squares.sum() / digest.weight / 2]), squared_errors=squares)

    def leverage(self, system: System, fitted: Polynomial) -> Leverage:
        return Leverage.of(system)

    def freedom(self, digest: Digest, objective: Objective, fitted: Polynomial) -> float:
        """The rows less the coefficients that the fit spends."""
        return self.leverage(System(digest, objective), fitted).freedom

    @abstractmethod
    def grid(self, digests: list[Digest], objective: Objective) -> Array:
        """The strengths that a search tries, in rising order, for the rows of these digests together."""

    @abstractmethod
    def path(self, digest: Digest, objective: Objective, strengths: Array) -> Polynomial:
        """What `solve` gives at each of these rising strengths, which may be 0. The outputs go round the targets."""


class Ridge(Penalty):
    """`strength * |θ|²`, beside the sum of squared errors."""

    name = "ridge"

    @property
    def quadratic(self) -> float:
        return self.strength

    def solve(self, problem: Problem, solver: Solver) -> Solution:
        return solver.solve(problem)

    def freedom(self, digest: Digest, objective: Objective, fitted: Polynomial) -> float:
        return ridge_freedom(digest, objective)

    def grid(self, digests: list[Digest], objective: Objective) -> Array:
        return np.append(0, 10.0 ** np.arange(-8, 2, 0.5) * sum(digest.weight for digest in digests))

    def path(self, digest: Digest, objective: Objective, strengths: Array) -> Polynomial:
        thetas = ridge_path(digest, objective, strengths)
        return Polynomial(digest.basis, thetas.reshape(len(thetas), -1), through_origin=not objective.fit_intercept)


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """The lasso, mixed with a ridge below an `l1_ratio` of 1. It stands beside the mean squared error, not the sum."""

    name = "lasso"
    is_sparse = True

    l1_ratio: float = 1.0
    positive: bool = False

    def __post_init__(self) -> None:
        share("l1_ratio", self.l1_ratio)
        switch("positive", self.positive)

    @property
    def is_constraint(self) -> bool:
        return bool(self.positive)

    def scaling(self, share: float) -> float:
        return 1.0

    def leverage(self, system: System, fitted: Polynomial) -> Leverage:
        problem = LassoProblem(system.digest, system.objective)
        root, spent = problem.leverage_root(fitted, self.strength * (1 - self.l1_ratio))
        return Leverage(fitted.basis, root, system.digest.rows - spent)

    def grid(self, digests: list[Digest], objective: Objective) -> Array:
        """Down from the strength that leaves no term. More rows than terms, and curves, can bear less of it."""
        whole = reduce(Digest.merge, digests)
        problem = LassoProblem(whole, objective)
        highest = problem.largest_pull(bool(self.positive)) / max(self.l1_ratio, 1e-3) or 1.0
        decades = 3 if whole.rows <= whole.terms.size else 4 if whole.terms.degree == 1 else 6
        lowest = highest * 10.0**-decades
        if self.l1_ratio < 1:  # the ridge in it does not grow with the target's units, as that strength does
            lowest = min(lowest, 1e-3 * problem.usual_variance / (1 - self.l1_ratio))
        return np.geomspace(lowest, highest, _LASSO_STEPS)

    def path(self, digest: Digest, objective: Objective, strengths: Array) -> Polynomial:
        l1 = strengths * self.l1_ratio
        return LassoProblem(digest, objective).solve(l1, strengths - l1, bool(self.positive))


def penalty_named(name: str) -> type[Penalty]:
    return _BY_NAME[name]
