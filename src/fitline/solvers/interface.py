"""What a solver is given, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, Self

from fitline.core.polynomial import Polynomial
from fitline.core.ranges import Ranges
from fitline.core.rows import Source
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.solvers.objective import Objective
from fitline.solvers.system import System


@dataclass(frozen=True, eq=False)
class Solution:
    polynomial: Polynomial
    cost_history: Array  # before the first step, then after each
    n_iter: int = 1
    path: Array | None = None  # the coefficients at those times, for small models
    squared_errors: Array | None = None  # where the rows gave them more exactly than the digest can
    shortfall: str = ""  # how far from the optimum descent stopped, if that matters
    stream: dict[str, Array] = field(default_factory=dict)  # what stochastic descent needs to go on


@dataclass(frozen=True, eq=False)
class Problem:
    """`source` holds the new rows, while the other fields also count any that came before."""

    source: Source
    terms: Terms
    objective: Objective
    ranges: Ranges
    rows: int
    weight: float
    system: System | None  # None if the solver asked for no digest
    previous: Solution | None = None
    streaming: bool = False


@dataclass
class Solver(ABC):
    """A solver's fields are its options, which scikit-learn's `clone` and grid search can reach."""

    @abstractmethod
    def solve(self, problem: Problem) -> Solution: ...

    def wants_digest(self, terms: Terms) -> bool:
        return True

    def check(self) -> None:  # noqa: B027  # a solver may have no options
        """Refuse options that make no sense."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **options: Any) -> Self:
        for name, value in options.items():
            if name not in self.get_params():
                raise InputError(
                    f"{type(self).__name__} has no option {name!r}; it has {', '.join(self.get_params())}."
                )
            setattr(self, name, value)
        return self
