"""Penalties on the coefficients. A model with none is plain least squares, the only kind that gets p-values.

To add one, subclass `Penalty` here. Training, the search, the views and the model file find it by its name.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from fitline.core.checks import amount
from fitline.core.digest import Digest
from fitline.core.types import Array
from fitline.solvers.interface import Problem, Solution, Solver
from fitline.solvers.objective import Objective
from fitline.solvers.ridge_path import ridge_path

_BY_NAME: dict[str, type[Penalty]] = {}


@dataclass(frozen=True)
class Penalty(ABC):
    name: ClassVar[str]
    grid: ClassVar[Array]  # the strengths that a search tries, as multiples of the weight sum, in rising order

    strength: float

    def __init_subclass__(cls) -> None:
        _BY_NAME[cls.name] = cls

    @classmethod
    def of(cls, strength: float) -> Self | None:
        """The penalty of this strength, which for 0 is none."""
        strength = amount("alpha", strength)
        return cls(strength) if strength else None

    @property
    def quadratic(self) -> float:
        """The factor on |θ|², which the solvers build into their objective."""
        return 0.0

    @abstractmethod
    def solve(self, problem: Problem, solver: Solver) -> Solution:
        """The fit at this strength."""

    @classmethod
    @abstractmethod
    def path(cls, digest: Digest, objective: Objective, strengths: Array) -> Array:
        """What `solve` gives at each strength, which may be 0, as terms × strengths × targets."""


class Ridge(Penalty):
    """`strength * |θ|²`."""

    name = "ridge"
    grid = 10.0 ** np.arange(-8, 2, 0.5)

    @property
    def quadratic(self) -> float:
        return self.strength

    def solve(self, problem: Problem, solver: Solver) -> Solution:
        return solver.solve(problem)

    @classmethod
    def path(cls, digest: Digest, objective: Objective, strengths: Array) -> Array:
        return ridge_path(digest, objective, strengths)


def penalty_named(name: str) -> type[Penalty]:
    return _BY_NAME[name]
