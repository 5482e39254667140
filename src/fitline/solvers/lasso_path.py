"""The lasso and the elastic net, from a digest. They minimise scikit-learn's

    sum(w * error²) / (2 * sum(w))  +  alpha * l1_ratio * |θ|₁  +  alpha * (1 - l1_ratio) * |θ|² / 2

θ multiplies plain powers of the user's columns, since those are the coefficients that are to be zero or positive.
Normalised, each power is measured by its standard deviation.
"""

import numpy as np

from fitline.core.basis import Basis
from fitline.core.digest import Digest
from fitline.core.factor import solve_triangle, triangle
from fitline.core.matrices import column_squares
from fitline.core.polynomial import Polynomial
from fitline.core.types import Array
from fitline.solvers.active_set import solve_path
from fitline.solvers.objective import Objective
from fitline.solvers.rank import rounding_noise


class LassoProblem:
    """A digest as unit columns of plain powers, with the intercept taken out."""

    def __init__(self, digest: Digest, objective: Objective) -> None:
        self._digest, self._has_intercept = digest, objective.fit_intercept
        self._basis = basis = _plain_powers(digest, objective.fit_intercept)
        terms, targets = digest.as_rows()
        noise = rounding_noise(digest) / abs(digest.factor[0, 0])
        if basis is not digest.basis:
            change = basis.change_to(digest.basis)
            terms, noise = terms @ change, noise @ abs(change)
        self._means, self._target_means = terms[0], targets[0]
        first = int(objective.fit_intercept)  # the first row of a digest holds the means
        norms = np.sqrt(column_squares(terms[first:]))
        kept = objective.kept(digest.terms, digest.ranges)[1:]
        self._free = kept[norms[kept] > noise[kept]]  # a product that should vanish must not be scaled up
        self._norms = norms[self._free]
        self._columns = terms.T[self._free, first:] / self._norms[:, None]
        self._targets = targets[first:].T
        self._prices = np.ones(len(self._free))
        if not objective.normalize:
            table = digest.terms.table
            self._prices /= self._norms * (basis.scale[table.columns] ** table.powers).prod(axis=1)[self._free]

    def largest_pull(self, positive: bool) -> float:
        """The least L1 penalty at which every coefficient is 0."""
        pulls = self._targets @ self._columns.T / self._prices
        return float((pulls if positive else abs(pulls)).max(initial=0))

    @property
    def usual_variance(self) -> float:
        """Of a term, in the penalty's units. A ridge of this strength would halve its coefficient."""
        return float(np.median(self._prices) ** -2) if len(self._prices) else 1.0

    def solve(self, l1: Array, l2: Array, positive: bool) -> Polynomial:
        """The fit under each pair of penalties, which come in rising order. The outputs go round the targets."""
        theta = np.zeros((self._digest.terms.size, len(l1), len(self._targets)))
        for target, values in enumerate(self._targets):
            solutions = solve_path(self._columns, values, self._prices, l1[::-1].copy(), l2[::-1].copy(), positive)
            theta[self._free, :, target] = (solutions[::-1] / self._norms).T
        if self._has_intercept:
            theta[0] = self._target_means - np.tensordot(self._means, theta, 1)
        return Polynomial(self._basis, theta.reshape(len(theta), -1), through_origin=not self._has_intercept)

    def leverage_root(self, fitted: Polynomial, l2: float) -> tuple[Array, float]:
        """G with `|terms @ G|²` a row's leverage among the terms that a fit uses, and the coefficients it spends."""
        used = np.flatnonzero(fitted.theta[self._free].any(axis=1))
        columns, terms = self._columns[used].T, self._free[used]
        ridge = np.diag(np.sqrt(l2 * self._prices[used] ** 2 + 1e-20))
        inverse = solve_triangle(triangle(np.vstack([columns, ridge])), np.eye(len(used))) if len(used) else ridge
        root = np.zeros((self._digest.terms.size, 1 + len(used)))
        root[terms, 1:] = inverse / self._norms[used, None]
        if self._has_intercept:
            root[0] = np.r_[1, -self._means[terms] @ root[terms, 1:]]
        spent = float(((columns @ inverse) ** 2).sum()) + self._has_intercept
        return root / abs(self._digest.factor[0, 0]), round(spent, 9)


def _plain_powers(digest: Digest, has_intercept: bool) -> Basis:
    """A basis whose coefficients are zero just where those in the user's units are. Only a line can be centred."""
    if has_intercept and digest.terms.degree == 1:
        return digest.basis
    largest = np.maximum(abs(digest.ranges.low), abs(digest.ranges.high))
    return Basis.powers(digest.terms, scale=np.ldexp(1.0, np.frexp(largest)[1]))
