"""What the two descent solvers share: their options, and what they say when they fail."""

import math
from typing import Any

import numpy as np

from fitline.core.basis import Basis
from fitline.core.checks import amount
from fitline.core.types import Array
from fitline.errors import DivergenceError
from fitline.solvers.system import System

MOST_TRACED = 32  # coefficients, up to which the path is kept


def fixed_rate(learning_rate: Any) -> float | None:
    """The user's learning rate, or None if it is for the solver to choose."""
    if isinstance(learning_rate, str) and learning_rate == "auto":
        return None
    return amount("learning_rate, unless 'auto',", learning_rate, positive=True)


def diverged(rate: float, safe: float, history: list[float]) -> DivergenceError:
    magnitude = 10.0 ** math.floor(math.log10(safe))
    error = DivergenceError(
        f"A learning rate of {rate:g} diverges on this data: the cost rises instead of falling. "
        f"A rate of {math.floor(safe / magnitude) * magnitude:g} would work; or leave it out, and the solver chooses."
    )
    error.cost_history = [cost for cost in history if math.isfinite(cost)]
    return error


def variance_cost(system: System) -> float:
    """The cost of predicting the mean or, for a constant target, of predicting zero."""
    digest = system.digest
    return float(digest.total_squares.sum() / digest.weight or (digest.target_mean**2).sum()) / 2


def shortfall(cost: float, optimum: float, variance: float, limit: float, remedy: str, estimated: bool = False) -> str:
    """A warning if descent ended more than `limit` above the optimum, or else nothing."""
    exact = optimum <= 1e-12 * variance
    scale = variance if exact else optimum
    if cost - optimum <= limit * scale or not scale:
        return ""
    gap = f"{100 * (cost - optimum) / scale:.3g}%" + (" of the target's variance" if exact else "")
    return (
        f"Descent stopped short of the optimum: the cost is {cost:.6g}, which is "
        f"{'an estimated ' if estimated else ''}{gap} above the optimal {optimum:.6g}. {remedy}"
    )


def user_path(basis: Basis, thetas: list[Array]) -> Array | None:
    """Iterates as steps × coefficients × targets, in the user's units."""
    if not thetas:
        return None
    raw = basis.convert(np.hstack(thetas), Basis.powers(basis.terms))
    return raw.reshape(len(raw), len(thetas), -1).transpose(1, 0, 2)
