"""The same least-squares model for each group of rows, from one pass. Rows carry their group's number as their key."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.core.basis import Basis
from fitline.core.compiling import kernel
from fitline.core.evaluation import Evaluator
from fitline.core.matrices import dense
from fitline.core.pickling import Picklable
from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.noise import left_out_pulls
from fitline.fitting.rotations import add_rows, add_triangles, drop_dependent

_MOST_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class GroupFits(Picklable):
    """Each array has an entry for each group. Terms and θ are in the `basis`."""

    basis: Basis
    rows: Array
    weights: Array
    low: Array  # of each column
    high: Array
    theta: Array
    is_identified: Array  # for each coefficient in the user's units, whether every best fit agrees on it
    roots: Array  # `|terms @ root|²` is a row's leverage; the column of a term that the group cannot tell is 0
    squares: Array  # of the errors
    total_squares: Array
    robust_errors: Array | None = None  # of the coefficients, if the classical ones are not wanted

    @cached_property
    def freedom(self) -> Array:
        return np.asarray(self.rows - self.roots.any(axis=1).sum(axis=1))

    @cached_property
    def is_fitted(self) -> Array:
        return np.asarray(self.freedom > 0)

    @cached_property
    def noise(self) -> Array:
        return np.asarray(self.squares / np.where(self.is_fitted, self.freedom, np.nan))

    @cached_property
    def to_raw(self) -> Array:
        return _to_raw(self.basis)

    @cached_property
    def _terms(self) -> Evaluator:
        return Evaluator(self.basis, np.eye(self.basis.terms.size))

    def at(self, rows: Rows, groups: Array) -> tuple[Array, Array]:
        """Each row's prediction in its group, and its terms in directions in which that group's are orthonormal."""
        terms = self._terms(rows)
        directions = np.zeros(terms.shape)
        for term, values in enumerate(terms.T):
            directions += values[:, None] * self.roots[groups, term]
        return np.einsum("it,it->i", terms, self.theta[groups]), directions


def fit_by_group(basis: Basis, has_intercept: bool, source: Source, count: int) -> GroupFits:
    """Without an intercept, the basis must be plain powers."""
    size = basis.terms.size
    if count * (size + 1) ** 2 > _MOST_CELLS:
        raise InputError(f"{count:,} groups of {size:,} terms are too many to fit. Use fewer groups, or fewer terms.")
    found = source.reduce(partial(_Sums.of, basis, has_intercept, count), _Sums.merge)
    drop_dependent(found.triangles)
    weights, above = np.einsum("gii->gi", found.triangles), np.triu(found.triangles, 1)
    inverses, with_target = np.linalg.inv(above[:, :size, :size] + np.eye(size)), above[:, :size, size]
    scales = np.divide(1, np.sqrt(weights[:, :size]), out=np.zeros((count, size)), where=weights[:, :size] > 0)
    return GroupFits(
        basis=basis,
        rows=found.rows,
        weights=found.weights,
        low=found.low,
        high=found.high,
        theta=np.matvec(inverses, with_target),
        is_identified=_are_identified(basis, inverses * (scales == 0)[:, None]),
        roots=inverses * scales[:, None],
        squares=weights[:, size].copy(),
        total_squares=weights[:, size] + np.vecdot(weights[:, 1:size], with_target[:, 1:] ** 2),
    )


def _to_raw(basis: Basis) -> Array:
    """From θ to the coefficients in the user's units."""
    return dense(basis.change_to(Basis.powers(basis.terms)))


def _are_identified(basis: Basis, null_spaces: Array) -> Array:
    """Each column of a group's null space is a change of θ that moves none of its predictions."""
    null_spaces = null_spaces * (abs(null_spaces) > 1e-9 * abs(null_spaces).max(axis=1, keepdims=True))
    to_raw = _to_raw(basis)
    return np.asarray((abs(to_raw @ null_spaces) <= 1e-8 * (abs(to_raw) @ abs(null_spaces))).all(axis=2))


class _Sums(NamedTuple):
    triangles: Array  # of the terms and the target
    rows: Array
    weights: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, basis: Basis, has_intercept: bool, count: int, rows: Rows) -> _Sums:
        size, shape = basis.terms.size, (count, rows.n_columns)
        terms = Evaluator(basis, np.eye(size, size + 1) * np.append(has_intercept, np.ones(size)))
        triangles, low, high = np.zeros((count, size + 1, size + 1)), np.full(shape, np.inf), np.full(shape, -np.inf)
        for span in rows.spans(cells=2 * size):
            chunk = rows.chunk(span)
            lines, groups = terms(chunk), _groups(chunk)
            lines[:, size] = chunk.targets[:, 0]
            add_rows(triangles, lines, np.array(chunk.selected_weights(), float), groups)
            _widen(low, high, np.ascontiguousarray(chunk.matrix()), groups)
        groups = _groups(rows)
        return cls(
            triangles, np.bincount(groups, None, count), np.bincount(groups, rows.selected_weights(), count), low, high
        )

    def merge(self, other: _Sums) -> _Sums:
        triangles = self.triangles.copy()
        add_triangles(triangles, other.triangles)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Sums(triangles, self.rows + other.rows, self.weights + other.weights, low, high)


@kernel
def _widen(low: Array, high: Array, x: Array, groups: Array) -> None:
    for row in range(len(x)):
        for column in range(x.shape[1]):
            group, value = groups[row], x[row, column]
            low[group, column] = value if value < low[group, column] else low[group, column]
            high[group, column] = value if value > high[group, column] else high[group, column]


def with_robust_errors(fits: GroupFits, source: Source) -> GroupFits:
    """HC3, from a second pass."""
    raw_roots = fits.to_raw @ fits.roots
    variances = np.einsum("gta,gab,gtb->gt", raw_roots, source.reduce(partial(_meats, fits), add), raw_roots)
    factors = fits.rows / np.maximum(fits.freedom, 1)
    return replace(fits, robust_errors=np.sqrt(np.maximum(variances, 0) * factors[:, None]))


def _meats(fits: GroupFits, rows: Rows) -> Array:
    meats = np.zeros(fits.roots.shape)
    for span in rows.spans(cells=meats[0].size):
        chunk = rows.chunk(span)
        groups, weights = _groups(chunk), chunk.selected_weights()
        predicted, directions = fits.at(chunk, groups)
        rest = 1 - weights * np.vecdot(directions, directions)
        noises = weights * np.nan_to_num(fits.noise[groups])
        pulls = left_out_pulls(weights * (chunk.targets[:, 0] - predicted), rest, noises)
        scores = directions * pulls[:, None]
        np.add.at(meats, groups, scores[:, :, None] * scores[:, None])
    return meats


def _groups(rows: Rows) -> Array:
    assert rows.keys is not None
    return rows.keys[:, 0].astype(np.intp)
