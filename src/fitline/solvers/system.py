"""A digest and an objective, reduced to one small triangular system with one solution.

Three things are taken out in turn. One coefficient follows from the others (the intercept from the
means, or with no intercept, one from f(0) = 0). Columns that repeat others are folded into those, and
ties among them go to the smallest θ. Last, the penalty is stacked under what remains. Its unknowns
are φ, and θ is in the digest's basis, for targets in the units of `System.target`.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack, qr

from fitline.core.basis import Basis
from fitline.core.digest import Digest
from fitline.core.factor import inverse_squares, solve_triangle, stack, triangle
from fitline.core.matrices import column_squares, dense
from fitline.core.types import Array
from fitline.solvers.objective import Objective
from fitline.solvers.rank import Independent, independent_part, rounding_noise


class System:
    def __init__(self, digest: Digest, objective: Objective) -> None:
        self.digest, self.objective, self.target = digest, objective, digest.target
        factor, size = digest.factor, digest.terms.size
        self.kept = kept = objective.kept(digest.terms, digest.ranges)
        noise, y = rounding_noise(digest), factor[:, size:]
        if objective.fit_intercept:
            equation, self._pivot, self.free = factor[0], 0, kept[1:]
            self._level = y[0] / factor[0, 0]
        else:
            equation = digest.basis.terms_at(np.zeros(digest.terms.n_columns))
            squares = column_squares(factor[:, kept])
            if objective.alpha:
                squares += objective.alpha * column_squares(self._to_units[:, kept])
            self._pivot = int(kept[np.argmax(abs(equation[kept]) / (np.sqrt(squares) + 1e-100))])
            self.free, self._level = kept[kept != self._pivot], np.zeros(y.shape[1])
            y = y + factor[:, :1] * (self.target.center / self.target.scale)
            self.target = replace(self.target, center=np.zeros(y.shape[1]))
        self._ratios = equation[self.free] / equation[self._pivot]
        self._noise = noise[self.free] + abs(self._ratios) * noise[self._pivot]
        if objective.fit_intercept and len(kept) == size:
            self.reduced = factor[1:, 1:]
        else:
            a = factor[:, self.free] - np.outer(factor[:, self._pivot], self._ratios)
            self.reduced = triangle(np.hstack([a, y - np.outer(factor[:, self._pivot], self._level)]))

    @cached_property
    def independent(self) -> Independent:
        free = len(self.free)
        return independent_part(self.reduced[:, :free], self.reduced[:, free:], self._noise)

    @property
    def rank(self) -> int:
        """Of the terms, the intercept aside."""
        return len(self.independent.chosen)

    @cached_property
    def null_space(self) -> Array:
        """Changes of θ that move no training prediction, one a column."""
        part = self.independent
        free = np.zeros((len(self.free), len(part.repeats)))
        free[part.chosen], free[part.repeats] = -part.aliases, np.eye(len(part.repeats))
        return self._complete(free)

    @cached_property
    def _unknowns(self) -> Independent:
        """A penalty far above the rounding noise settles every tie, and spares the search for repeats."""
        free, alpha = len(self.free), self.objective.alpha
        if alpha and 2 * len(self.reduced) > free and (self._noise**2 @ self.from_units**2).sum() < 1e-16 * alpha:
            square = np.zeros((free, self.reduced.shape[1]))
            square[: len(self.reduced)] = self.reduced[:free]
            return Independent.all_of(square[:, :free], square[:, free:])
        return self.independent

    @cached_property
    def _to_units(self) -> Array:
        """From θ here to the penalised coefficients in the objective's units."""
        units, factors = self.objective.units(self.digest.terms, self.digest.ranges)
        return np.asarray((dense(self.digest.basis.change_to(units)) / factors[:, None])[self.kept[1:]])

    @cached_property
    def from_units(self) -> Any:
        """From θ in the objective's units to the free coefficients here."""
        units, factors = self.objective.units(self.digest.terms, self.digest.ranges)
        embedding = self.objective.embedding(units, factors, self.kept)[:, int(self.objective.fit_intercept) :]
        return units.change_to(self.digest.basis)[self.free] @ embedding

    @cached_property
    def _ties(self) -> tuple[Array, Array]:
        """For the smallest θ with a given φ: the matrices from φ to θ[repeats], and to a vector as long as θ."""
        part, from_units = self._unknowns, self.from_units
        if not len(part.chosen):
            return part.aliases.T, np.zeros((0, 0))
        constraints = (from_units[part.chosen] + part.aliases @ from_units[part.repeats]).T
        # Sorted rows and pivoted columns keep QR accurate when the units are many magnitudes apart.
        rows = np.argsort(-abs(constraints).max(axis=1), kind="stable")
        q, r, columns = qr(constraints[rows], mode="economic", pivoting=True)
        length = solve_triangle(r, np.eye(len(r))[columns], transposed=True)
        shares = from_units[part.repeats] @ q[np.argsort(rows)] @ length
        if not self.objective.alpha:
            # Beside a far outlier the smallest θ can be one whose terms cancel beyond float64. Then repeats get 0.
            phi = solve_triangle(part.triangle, part.rhs)
            tied, untied = (
                np.linalg.norm(self._noise[at, None] * x)
                for at, x in ((part.repeats, shares @ phi), (part.chosen, phi))
            )
            shares *= tied <= 1e-3 * np.linalg.norm(part.rhs) + 30 * untied
        return shares, length

    @cached_property
    def penalty(self) -> Array:
        """L with `|L @ φ|² = alpha * |θ|²`."""
        part = self._unknowns
        if not self.objective.alpha:
            return np.zeros((0, len(part.chosen)))
        if len(part.repeats):
            return np.asarray(self.objective.alpha**0.5 * self._ties[1])
        change = self._to_units
        free = change[:, self.free] - np.outer(change[:, self._pivot], self._ratios)
        return np.asarray(self.objective.alpha**0.5 * free[:, part.chosen])

    @cached_property
    def equations(self) -> tuple[Array, Array]:
        """(T, c): the objective is `|T @ φ - c|²` plus its optimal value."""
        part, penalty = self._unknowns, self.penalty
        if not penalty.size:
            return part.triangle, part.rhs
        below = np.hstack([penalty, np.zeros((len(penalty), part.rhs.shape[1]))])
        both = stack(np.hstack([part.triangle, part.rhs]), _sorted_triangle(below))
        size = len(part.chosen)
        return both[:size, :size], both[:size, size:]

    @cached_property
    def optimum(self) -> Array:
        return solve_triangle(*self.equations)

    @property
    def inflation(self) -> float:
        """The most that other terms inflate a coefficient's variance, and with it the effect of rounding."""
        matrix = self.equations[0]
        return float((inverse_squares(matrix) * column_squares(matrix)).max(initial=1))

    @cached_property
    def root(self) -> Array:
        """G with `|terms @ G|²` a row's leverage. Unpenalised, `σ² G @ G.T` is the covariance of θ."""
        matrix = self.equations[0]
        root = self.direction(lapack.dtrtri(matrix)[0] if len(matrix) else matrix)
        if not self.objective.fit_intercept:
            return root
        return np.column_stack([np.eye(len(root), 1) / self.digest.factor[0, 0], root])

    @cached_property
    def freedom(self) -> float:
        """Rows less coefficients, where a penalty makes each coefficient count for less than one."""
        digest = self.digest
        if not self.objective.alpha:
            return digest.rows - self.rank - int(self.objective.fit_intercept)
        return digest.rows - float(((digest.factor[:, : digest.terms.size] @ self.root) ** 2).sum())

    def raw_norms(self, matrix: Array) -> Array:
        """The length of each row of `matrix`, once its columns are converted to the user's units."""
        raw = self.digest.basis.change_to(Basis.powers(self.digest.terms)) @ matrix
        largest = abs(raw).max(axis=1, initial=1e-300)  # squares could overflow
        return np.asarray(largest * np.linalg.norm(raw / largest[:, None], axis=1))

    def direction(self, phi: Array) -> Array:
        """The change in θ that goes with a change in φ."""
        part = self._unknowns
        free = np.empty((len(self.free), phi.shape[1]))
        free[part.chosen] = phi
        if len(part.repeats):
            free[part.repeats] = self._ties[0] @ phi
            free[part.chosen] -= part.aliases @ free[part.repeats]
        return self._complete(free)

    def _complete(self, free: Array) -> Array:
        theta = np.zeros((self.digest.terms.size, free.shape[1]))
        theta[self.free], theta[self._pivot] = free, -self._ratios @ free
        return theta

    def theta(self, phi: Array) -> Array:
        theta = self.direction(phi)
        theta[self._pivot] += self._level
        return theta

    def thetas_from_units(self, coefficients: Array) -> Array:
        """From several fits' coefficients in the objective's units, to terms × fits × targets in the user's."""
        thetas = self._complete(self.from_units @ coefficients).reshape(self.digest.terms.size, -1, len(self._level))
        thetas[self._pivot] += self._level
        return np.asarray(np.add(*self.in_user_units(thetas)))

    def phi(self, theta: Array) -> Array:
        part, free = self._unknowns, theta[self.free]
        return np.asarray(free[part.chosen] + part.aliases @ free[part.repeats])

    def in_user_units(self, theta: Array) -> tuple[Array, Array]:
        """θ for the user's own targets, as two parts to be summed."""
        center = np.zeros(theta.shape)
        center[0] = self.target.center
        return theta * self.target.scale, center

    def newton_step(self, gradient: Array, theta: Array) -> tuple[Array, Array]:
        """From `terms.T @ (w * residual)` at θ: the step to the optimum, and the objective's fall."""
        reduced = (gradient[self.free] - self._ratios[:, None] * gradient[self._pivot])[self._unknowns.chosen]
        if self.objective.alpha:
            reduced -= self.penalty.T @ (self.penalty @ self.phi(theta))
        matrix = self.equations[0]
        half = solve_triangle(matrix, reduced, transposed=True)
        step, fall = self.direction(solve_triangle(matrix, half)), (half**2).sum(axis=0)
        if self.objective.fit_intercept:
            step[0] += gradient[0] / self.digest.weight
            fall += gradient[0] * (gradient[0] / self.digest.weight)
        return step, fall

    def costs(self, theta: Array) -> Array:
        """The objective over twice the weight sum, for each column of a θ in the user's target units."""
        squares = self.digest.squared_errors(
            self.digest.basis, theta.reshape(len(theta), -1, len(self.target.scale))
        ).ravel()
        if self.objective.alpha:
            squares += ((self.penalty @ self.phi(theta)) ** 2).sum(axis=0)
        return squares / self.digest.weight / 2

    def cost(self, theta: Array) -> float:
        return float(self.costs(theta).sum())

    def best_theta(self) -> Array:
        """The optimum as the digest alone gives it, in the user's target units."""
        return np.asarray(np.add(*self.in_user_units(self.theta(self.optimum))))


def _sorted_triangle(rows: Array) -> Array:
    """With the largest rows first, QR keeps the digits of the small ones."""
    return triangle(rows[np.argsort(-abs(rows).max(axis=1))]) if np.tril(rows, -1).any() else rows
