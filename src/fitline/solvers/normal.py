"""The exact solver: one triangular solve, then refinement against the rows where that adds digits."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.core.basis import Basis
from fitline.core.double_double import add, add_pairs, exact_gradient
from fitline.core.factor import RESIDUAL_LIMIT
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Source
from fitline.core.types import EPS, Array
from fitline.solvers.interface import Problem, Solution, Solver
from fitline.solvers.system import System

_ALWAYS_REFINED = 250_000  # rows × terms × targets, up to which the extra pass costs under a millisecond
_INFLATION_LIMIT = 1e4  # of a coefficient's variance, above which fewer than 12 digits may be right
_CLEAR = 5  # standard errors from zero
_MOST_STEPS = 6


@dataclass
class NormalEquation(Solver):
    def solve(self, problem: Problem) -> Solution:
        system = problem.system
        assert system
        digest, theta = system.digest, system.theta(system.optimum)
        low, squares = np.zeros(theta.shape), None
        inflation = system.inflation
        if not problem.previous and (
            digest.rows * theta.size <= _ALWAYS_REFINED or _short_of_digits(system, inflation)
        ):
            theta, low, squares = _refine(system, problem.source, theta, inflation)
        scaled, center = system.in_user_units(theta)
        high, low = add(scaled, low * system.target.scale, center, 0.0)
        polynomial = Polynomial(digest.basis, high, low, through_origin=not system.objective.fit_intercept)
        cost = system.cost(polynomial.theta) if squares is None else squares.sum() / digest.weight / 2
        return Solution(polynomial, np.array([cost]), squared_errors=squares)


def _short_of_digits(system: System, inflation: float) -> bool:
    """Whether rounding may have left the residual, or a coefficient that is clearly not zero, with under 12 digits."""
    digest, theta = system.digest, system.best_theta()
    squares, total = digest.squared_errors(digest.basis, theta), digest.total_squares
    if inflation > _INFLATION_LIMIT or (squares < RESIDUAL_LIMIT * total).any():
        return True
    # Both are in units of a coefficient's sensitivity to the target.
    rounding, noise = EPS * np.sqrt(inflation * total), _CLEAR * np.sqrt(squares / digest.rows)
    if (rounding <= 1e-12 * noise).all():
        return False
    sizes = abs(digest.basis.convert(theta, Basis.powers(digest.terms)))
    sensitivity = system.raw_norms(system.root)[:, None]
    return bool(((noise * sensitivity < sizes) & (sizes < 1e12 * rounding * sensitivity)).any())


def _refine(system: System, source: Source, start: Array, inflation: float) -> tuple[Array, Array, Array | None]:
    """θ as high and low parts, and if there is no penalty, each target's sum of squared errors."""
    digest, theta, low, falls = system.digest, start, np.zeros(start.shape), [np.inf]
    scale = digest.weight * (1 + (theta**2).sum())
    aim = 1e-26 if digest.rows * theta.size <= _ALWAYS_REFINED else 1e-19  # with digits to spare for raw powers
    contraction = min(EPS * inflation * len(theta), 1e-3)
    for _ in range(_MOST_STEPS):
        work = partial(exact_gradient, basis=digest.basis, target=system.target, high=theta, low=low)
        sums = source.reduce(work, add_pairs).sum(axis=2).T
        step, fall = system.newton_step(sums[:-1], theta)
        squares = sums[-1]
        if not fall.sum() < falls[-1]:
            break
        theta, low = add(theta, 0.0, step + low, 0.0)
        falls, squares = [*falls, fall.sum()], np.maximum(squares - fall, 0)
        # A penalty's gradient is known only to float64, so there a second step gains nothing.
        if system.objective.alpha or falls[-1] * contraction**2 <= aim**2 * scale:
            break
    if len(falls) == 1 or (
        falls[1] > 1e-22 * (digest.factor[1:, len(theta) :] ** 2).sum() and _predicts_worse(system, theta, start)
    ):
        return start, 0 * low, None
    return theta, low, None if system.objective.alpha else squares * system.target.scale**2


def _predicts_worse(system: System, refined: Array, start: Array) -> bool:
    """At a row far beyond the rest, float64 cannot evaluate high powers, and only the unrefined θ allows for that."""
    after, before = (system.cost(np.add(*system.in_user_units(theta))) for theta in (refined, start))
    return not after <= (1 + 1e-6) * before + 1e-18 * system.digest.total_squares.sum() / system.digest.weight
