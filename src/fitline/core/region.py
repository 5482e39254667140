"""An ellipsoid that holds every training row, to tell unseen combinations of ordinary values."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.core.basis import Basis
from fitline.core.evaluation import Evaluator
from fitline.core.factor import solve_triangle, stack
from fitline.core.matrices import column_squares
from fitline.core.rows import Rows
from fitline.core.types import EPS, Array

_THICKNESS = 1e-9  # of a column's scale: how far a row may stand off an exact dependence
_SLACK = 1e-5  # for rounding, which the thinnest directions magnify
_MARGINS = np.geomspace(1e-9, 1, 80)
_TIED = 0.5  # a column is tied to earlier ones if they explain this much of its variance


@dataclass(frozen=True, eq=False)
class Region:
    """The rows with `|[1, u] @ metric| <= radius`, where u are the scaled columns of `basis`.

    That distance is a row's leverage in a straight-line fit, up to a constant.
    """

    basis: Basis
    metric: Array
    radius: float = np.inf

    @classmethod
    def shaped_by(cls, basis: Basis, factor: Array, cheap: bool = False) -> Region:
        """The shape of the rows whose factor this is, with no radius yet.

        A `cheap` metric takes each column by itself unless it is tied to others, so that measuring a
        row costs one multiplication for such a column instead of one for each column before it.
        """
        k = basis.terms.n_columns
        spread = factor[1 : k + 1, 1 : k + 1] / abs(factor[0, 0])
        sizes = np.sqrt(column_squares(spread))
        floor = _THICKNESS * sizes + 16 * EPS * abs(basis.center) / basis.scale + 1e-100
        if len(spread) < k or (abs(spread.diagonal()) < 1e4 * floor).any():
            spread = stack(np.diag(floor), spread)
        sizes = np.hypot(sizes, floor)
        tied = np.flatnonzero(spread.diagonal() ** 2 < (1 - _TIED) * sizes**2) if cheap else slice(None)
        whiten = np.diag(1 / sizes)
        whiten[:, tied] = solve_triangle(spread, whiten[:, tied] * sizes[tied])
        mean = factor[0, 1 : k + 1] / factor[0, 0]
        mean[abs(mean) < 1e-12 * sizes] = 0  # mere rounding, and a zero costs nothing to apply
        return cls(basis.at_degree(1), np.concatenate([[-mean @ whiten], whiten]))

    def around(self, rows: Rows) -> Region:
        """This shape, just large enough for the rows of positive weight."""
        measure = Evaluator(self.basis, self.metric, squared=True)
        reach = 0.0
        for part in rows.parts():
            squares = measure(part)[:, 0]
            reach = max(
                reach, (squares if part.weights is None else squares[part.selected_weights() > 0]).max(initial=0)
            )
        return Region(self.basis, self.metric, reach**0.5)

    def excludes(self, rows: Rows) -> Array:
        limit = self.radius * (1 + _SLACK) + _SLACK
        return ~(Evaluator(self.basis, self.metric, squared=True)(rows)[:, 0] <= limit**2)

    def merge(self, other: Region, basis: Basis, factor: Array) -> Region:
        """An ellipsoid around both regions, given the factor of all their rows.

        Each change of shape loses a little, so a stream keeps its ellipsoid for as long as new rows fit inside.
        """
        if other._reach_in(self) <= self.radius < np.inf:
            return self
        shape = Region.shaped_by(basis, factor)
        return replace(shape, radius=max(self._reach_in(shape), other._reach_in(shape)))

    def _reach_in(self, other: Region) -> float:
        """An upper bound on `other`'s distance for any row in this region, which is all but exact.

        That is the largest |shift + z @ stretch| with |z| <= radius. By duality, each multiplier above the
        largest squared stretch gives a bound.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            metric = other.basis.convert(other.metric, self.basis)
            stretch = solve_triangle(self.metric[1:], metric[1:])
            shift, gram = metric[0] - self.metric[0] @ stretch, stretch.T @ stretch
            if not np.isfinite(gram.trace() + shift @ shift + self.radius):
                return np.inf
            squares, axes = np.linalg.eigh(gram)
            pulls = np.maximum(squares, 0) * (shift @ axes) ** 2
            margins = (squares[-1] + pulls.sum() ** 0.5 / max(self.radius, 1e-9) + 1e-280) * _MARGINS
            bounds = (squares[-1] + margins) * self.radius**2 + (1 / (squares[-1] - squares + margins[:, None])) @ pulls
            return float(np.sqrt(shift @ shift + np.fmin.reduce(bounds, initial=np.inf)))
