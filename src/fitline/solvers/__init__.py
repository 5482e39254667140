"""Ways to minimise the cost, one a file, behind the `Solver` interface in `interface`."""

from fitline.errors import InputError
from fitline.solvers.gradient import GradientDescent
from fitline.solvers.interface import Solver
from fitline.solvers.normal import NormalEquation
from fitline.solvers.stochastic import StochasticGradientDescent

__all__ = ["SOLVERS", "GradientDescent", "StochasticGradientDescent", "solver_from"]

SOLVERS: dict[str, type[Solver]] = {"normal": NormalEquation, "gd": GradientDescent, "sgd": StochasticGradientDescent}


def solver_from(choice: object) -> Solver:
    """The solver that a user named, or a checked copy of the one they configured."""
    if isinstance(choice, Solver):
        solver = type(choice)(**choice.get_params())
        solver.check()
        return solver
    if isinstance(choice, str) and choice in SOLVERS:
        return SOLVERS[choice]()
    raise InputError(
        f"solver must be 'normal', 'gd', 'sgd', GradientDescent(...) or StochasticGradientDescent(...), not {choice!r}."
    )
