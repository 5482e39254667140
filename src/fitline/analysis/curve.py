"""Prediction: a polynomial, which beyond the training range may give way to a straight line."""

from __future__ import annotations

import numpy as np

from fitline.core.basis import Basis
from fitline.core.digest import Digest
from fitline.core.evaluation import Evaluator
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.solvers.objective import Objective
from fitline.solvers.system import System


def straight_line(digest: Digest, objective: Objective) -> System:
    """The degree-1 fit of the same rows, under the same penalty."""
    return System(digest.at_degree(1), objective)


class Curve:
    """With a `line`, a row is evaluated at its nearest point in range, and goes on from there at the line's slopes."""

    def __init__(self, basis: Basis, theta: Array, line: System | None = None, line_theta: Array | None = None) -> None:
        self._polynomial, self.line = Evaluator(basis, theta, keep_zeros=True), line
        if line:
            line_theta = line.best_theta() if line_theta is None else line_theta
            self._slopes = line_theta[1:] / line.digest.basis.scale[:, None]
            self._ranges = line.digest.ranges if line.objective.fit_intercept else line.digest.ranges.with_origin()

    def __call__(self, rows: Rows) -> Array:
        """Rows × targets."""
        cost = 4 * self._polynomial.basis.terms.size
        values = rows.map(self.continued, cost) if self.line else self._polynomial(rows)
        if not np.isfinite(values).all():
            rows.refuse_bad_values()
            row = rows.offset + int(np.argwhere(~np.isfinite(values))[0, 0])
            raise InputError(f"The prediction for row {row} (counting from 0) overflows float64. Check its values.")
        return values

    def clipped(self, chunk: Rows) -> tuple[Rows, Array]:
        """Each row's nearest point in range, and how far beyond that the row lies."""
        x = chunk.matrix()
        nearest = np.minimum(np.maximum(x, self._ranges.low), self._ranges.high)
        return Rows(nearest), x - nearest

    def continued(self, chunk: Rows) -> Array:
        nearest, beyond = self.clipped(chunk)
        values, outside = self._polynomial(nearest), np.unique(np.flatnonzero(beyond) // beyond.shape[1])
        with np.errstate(invalid="ignore"):
            values[outside] += (np.ascontiguousarray(beyond[outside, None]) * self._slopes.T).sum(axis=2)
        return values
