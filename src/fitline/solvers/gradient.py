"""Batch gradient descent. It runs on the digest, so a step costs terms² however many rows there are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np

from fitline.core.basis import Basis
from fitline.core.checks import amount, whole_number
from fitline.core.factor import solve_triangle
from fitline.core.matrices import dense
from fitline.core.polynomial import Polynomial
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.solvers.descent import MOST_TRACED, diverged, fixed_rate, shortfall, user_path, variance_cost
from fitline.solvers.interface import Problem, Solution, Solver
from fitline.solvers.system import System

_PLAIN_STEPS = 100  # of momentum alone, before the steps are preconditioned
Steps = Iterator[tuple[Array, float]]  # θ in the digest's basis and its cost, from the start on


@dataclass
class GradientDescent(Solver):
    """Batch descent: θ ← θ - (α/m) Xᵀ(Xθ - y).

    learning_rate: α, or "auto" for the best step and momentum at each iteration.
    initial: the starting θ in the user's units, intercept first.
    tol: stop once a step lowers the cost by less than this share of it. With 0, take every step.
    max_iter: the most steps to take.
    """

    learning_rate: float | str = "auto"
    initial: Any = None
    tol: float = 1e-18
    max_iter: int = 10_000

    def check(self) -> None:
        fixed_rate(self.learning_rate)
        amount("tol", self.tol)
        whole_number("max_iter", self.max_iter, 0)

    def solve(self, problem: Problem) -> Solution:
        system, rate = problem.system, fixed_rate(self.learning_rate)
        assert system
        basis, start = system.digest.basis, self._start(problem, system)
        optimum, variance = system.cost(system.best_theta()), variance_cost(system)
        if rate is None:
            steps = self._conjugate_steps(system, start, optimum, variance)
        else:
            steps = self._fixed_steps(system, start, rate)
        history, path = [], []
        for theta, cost in islice(steps, self.max_iter + 1):
            history.append(cost)
            if theta.size <= MOST_TRACED:
                path.append(theta)
        remedy = "Raise max_iter or lower tol" + (", or leave out the learning rate." if rate else ".")
        return Solution(
            Polynomial(basis, theta, through_origin=not problem.objective.fit_intercept),
            np.array(history),
            len(history) - 1,
            user_path(basis, path),
            shortfall=shortfall(cost, optimum, variance, 1e-6, remedy),
        )

    def _start(self, problem: Problem, system: System) -> Polynomial | None:
        if problem.previous:
            return problem.previous.polynomial
        if self.initial is None:
            return None
        first = int(not problem.objective.fit_intercept)
        theta = np.zeros((problem.terms.size, len(system.target.center)))
        try:
            initial = np.asarray(self.initial, dtype=np.float64)
            theta[first:] = np.asarray_chkfinite(initial.reshape(len(theta) - first, -1) if initial.ndim else initial)
        except TypeError, ValueError:
            raise InputError(
                f"initial must hold {len(theta) - first} finite numbers: "
                f"{'' if first else 'the intercept, then '}one for each term."
            ) from None
        return Polynomial(Basis.powers(problem.terms), theta)

    def _fixed_steps(self, system: System, start: Polynomial | None, rate: float) -> Steps:
        """The textbook's steps, in the objective's units, on the digest's few rows in place of the data's."""
        digest, objective = system.digest, system.objective
        units, factors = objective.units(digest.terms, digest.ranges)
        to_digest, (rows, targets) = units.change_to(digest.basis), digest.as_rows()
        means = rows[0] @ to_digest if objective.normalize else None
        embedding = objective.embedding(units, factors, system.kept, means)
        lift = dense(to_digest @ embedding)
        ridge = np.eye(lift.shape[1])[int(objective.fit_intercept) :] * (objective.alpha / digest.weight) ** 0.5
        x = np.vstack([rows @ lift, ridge[: len(ridge) if objective.alpha else 0]])
        y = np.zeros((len(x), len(digest.target.center)))
        y[: len(rows)] = targets
        theta = np.zeros((lift.shape[1], y.shape[1]))
        if start:
            theta = objective.free_coefficients(embedding, system.kept, start.basis.convert(start.theta, units))
        curvature = float(np.linalg.norm(x, 2)) ** 2 if x.size else 0.0
        unstable, history = rate * curvature > 2, []
        fall = np.inf
        for step in count():
            error = x @ theta - y
            history.append(cost := float(np.vdot(error, error)) / 2)
            if unstable and not fall >= 0 and (step == self.max_iter or not cost < 1e6 * min(history)):
                raise diverged(rate, 1 / curvature, history)
            yield lift @ theta, cost
            # Rounding ends the progress of an exact fit, whose cost would otherwise fall by a steady share.
            if self.tol and not unstable and (fall <= self.tol * cost or cost <= 1e-30 * history[0]):
                return
            gradient = x.T @ error
            theta, change = theta - rate * gradient, x @ gradient
            fall = rate * float(np.vdot(gradient, gradient) - rate / 2 * np.vdot(change, change))

    def _conjugate_steps(self, system: System, start: Polynomial | None, optimum: float, variance: float) -> Steps:
        """Conjugate gradients on centred, scaled terms: the exact best step, with the best momentum."""
        (matrix, rhs), scale = system.equations, system.target.scale
        phi, norms = np.zeros_like(rhs), np.einsum("ij,ij->j", matrix, matrix)[:, None]
        theta = np.add(*system.in_user_units(system.theta(phi)))
        if start:
            theta = start.basis.convert(start.theta, system.digest.basis)
            phi = system.phi((theta - system.in_user_units(theta)[1]) / scale)
        yield theta, system.cost(theta)
        direction, slope = np.zeros_like(phi), np.full(len(scale), np.inf)
        error = rhs - matrix @ phi
        for step in count():
            gradient = matrix.T @ error
            scaled = gradient / norms if step < _PLAIN_STEPS else solve_triangle(matrix, error)
            before, slope = slope, (gradient * scaled).sum(axis=0)
            direction = scaled + direction * (_ratio(slope, before) if step < _PLAIN_STEPS else 0)
            change = matrix @ direction
            phi = phi + direction * _ratio((change * error).sum(axis=0), (change**2).sum(axis=0))
            error = rhs - matrix @ phi
            excess = float(((error * scale) ** 2).sum()) / system.digest.weight / 2
            yield np.add(*system.in_user_units(system.theta(phi))), optimum + excess
            # What is left to gain is known here, so a slow crawl cannot pass for the end.
            if self.tol and (excess <= max(self.tol * optimum, 1e-28 * variance) or step > _PLAIN_STEPS + 2):
                return


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))
