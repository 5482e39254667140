"""Passes over rows: the Python face of the kernels, chunk by chunk and on several threads."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from fitline.core import double_double, kernels, tiles
from fitline.core.basis import Basis
from fitline.core.caching import cached_property
from fitline.core.kernels import LINE, Mix
from fitline.core.matrices import dense
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows
from fitline.core.simd import STRIP
from fitline.core.threads import spread
from fitline.core.types import Array

_STRIPS = 4  # in a block: enough to spread a tile's overhead, few enough to stay in the cache
_MOST_TILED = 300  # lines; beyond this BLAS multiplies blocks faster than the tile kernel
_MOST_MIXED = 8  # likewise
_MOST_MOMENTS = 2500  # lines; the plan of a larger Gram matrix would take too much memory
_UNSCALED = np.array([[0.0, 1.0]])
_NO_TILES = np.zeros((0, 7), np.intp)
_NO_MIX: Mix = np.zeros(1, np.intp), np.zeros(0, np.intp), np.zeros(0)


def as_mix(matrix: Any, keep_zeros: bool = False) -> Mix:
    """A matrix in the kernels' sparse form. A kept zero lets a NaN in its line show in the result."""
    if not isinstance(matrix, np.ndarray):
        matrix = matrix.tocsc()
        return matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data
    column, line = (np.ones(matrix.T.shape, bool) if keep_zeros else matrix.T).nonzero()
    return column.searchsorted(np.arange(matrix.shape[1] + 1)), line.copy(), matrix[line, column]


def addresses(*arrays: Any) -> Array:
    """The kernels' `columns` for the columns of these arrays, which the caller keeps alive."""
    starts: list[int] = []
    strides: list[int] = []
    sizes: list[int] = []
    for array in arrays:
        if array is not None:
            start, steps, width = array.ctypes.data, array.strides, array.shape[1] if array.ndim == 2 else 1
            starts += range(start, start + width * steps[-1], steps[-1]) if steps[-1] else [start] * width
            strides += [steps[0]] * width
            sizes += [array.itemsize] * width
    return np.array(starts + strides + sizes, np.intp).reshape(3, -1).T.copy()


def _features(chunk: Rows) -> list[Array]:
    return chunk.x if isinstance(chunk.x, list) else [dense(chunk.x)]


def stays_sparse(rows: Rows, degree: int) -> bool:
    """Whether sparse products beat filling in the zeros a chunk at a time."""
    return bool(rows.is_sparse and degree == 1 and rows.x.nnz < 0.05 * math.prod(rows.x.shape))


def sparse_terms(chunk: Rows, basis: Basis) -> Any:
    """`[1, x / scale]`, uncentred so that it stays sparse."""
    x = chunk.x
    scaled = scipy.sparse.csr_array((x.data / basis.scale[x.indices], x.indices, x.indptr), x.shape)
    return scipy.sparse.hstack([scipy.sparse.csr_array(np.ones((len(chunk), 1))), scaled], format="csr")


class Evaluator:
    """`[1, terms] @ matrix` for each row, or the sum of its squares."""

    def __init__(self, basis: Basis, matrix: Any, squared: bool = False, keep_zeros: bool = False) -> None:
        self.basis, self.matrix, self.squared = basis, matrix, squared
        self.mix = as_mix(matrix, keep_zeros)
        self.width = 1 if squared else matrix.shape[1]

    def __call__(self, rows: Rows) -> Array:
        out = np.empty((len(rows), self.width))
        basis, cost = self.basis, 4 * (len(self.mix[2]) + self.basis.terms.size)
        # Centring after the product would cancel digits unless the centres are near zero.
        if stays_sparse(rows, basis.terms.degree) and (abs(basis.center) <= 4 * basis.scale).all():
            fill, spans = self._fill_sparse, rows.spans(cells=rows.stored_width + len(self._dense_part))
        else:
            fill, spans = self._fill, rows.spans(cost)
        if len(spans) == 1:
            fill(rows.chunk(spans[0]), out)
        else:
            deque(spread(lambda span: fill(rows.chunk(span), out[span]), spans), 0)
        return out

    def _fill(self, chunk: Rows, out: Array) -> None:
        basis, x = self.basis, _features(chunk)
        scratch = np.empty((basis.terms.size + 2) * STRIP)
        recipe = basis.terms.table.recipe
        kernels.evaluate(
            addresses(*x), basis.scaling, recipe, basis.factors, self.mix, self.squared, scratch, out
        )

    @cached_property
    def _dense_part(self) -> Array:
        """The outputs that draw on more than one term, and so have a value even where x is all zeros."""
        return np.flatnonzero(np.diff(self.mix[0]) > (2 if self.squared else -1))

    def _fill_sparse(self, chunk: Rows, out: Array) -> None:
        matrix = scipy.sparse.csc_array(self.matrix)
        at_zero = np.r_[1, -self.basis.center / self.basis.scale] @ matrix
        x, slopes = sparse_terms(chunk, self.basis)[:, 1:], matrix[1:]
        values = x @ slopes[:, self._dense_part].toarray() + at_zero[self._dense_part]
        if not self.squared:
            out[:] = values
            return
        rest = np.setdiff1d(np.arange(len(at_zero)), self._dense_part)
        change, at_zero = x @ slopes[:, rest], at_zero[rest]
        out[:, 0] = (
            (values**2).sum(axis=1) + change.power(2).sum(axis=1) + change @ (2 * at_zero) + at_zero @ at_zero
        )


class Totals(NamedTuple):
    """What a scan found."""

    products: Array
    rows: int  # of positive weight
    log_weight: float  # the sum of those rows' log(weight / unit)
    ranges: Ranges
    reach: float

    def merge(self, other: Totals) -> Totals:
        products = np.add(self.products, other.products, out=self.products)
        rows, logs = self.rows + other.rows, self.log_weight + other.log_weight
        return Totals(products, rows, logs, self.ranges.merge(other.ranges), max(self.reach, other.reach))


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix `Z = sqrt(weights / unit) * [1, terms, targets]`, which is never built whole."""

    rows: Rows
    basis: Basis
    target: Basis
    unit: float  # a typical weight, and a power of four
    stand_in: Array  # the features and targets of any row of positive weight

    @property
    def lines(self) -> int:
        return self.basis.terms.size + self.target.terms.n_columns

    @cached_property
    def _scaling(self) -> Array:
        return np.concatenate([self.basis.scaling, self.target.scaling, [[0, 1 / self.unit]]])

    def products(self, mix: Array | None = None, metric: Array | None = None) -> Totals:
        """`Z.T @ Z`, or given a `mix`, `[Z, E].T @ E` with `E = Z @ mix`.

        The reach is the largest `|[1, terms] @ metric|²`.
        """
        terms, first = self.basis.terms, 0 if mix is None else self.lines
        lines = self.lines + (0 if mix is None else mix.shape[1])
        if stays_sparse(self.rows, terms.degree):
            spans = self.rows.spans(cells=self.rows.stored_width + lines - self.lines + 2)
            return reduce(Totals.merge, (self._sparse_products(span, mix) for span in spans))
        complete = terms.degree > 1 and not terms.interaction_only and not terms.roles
        measure = _NO_MIX if metric is None else as_mix(metric)
        if mix is None and complete and self.basis.is_powers and lines <= min(_MOST_MOMENTS, len(self.rows)):
            plan = tiles.moments(terms, self.target.terms.n_columns)
        elif lines <= _MOST_TILED and (mix is None or mix.shape[1] <= _MOST_MIXED):
            plan = tiles.products(first, lines)
        else:
            work, spans = (
                partial(self._blas_products, measure, mix),
                self._block_spans(lines * (lines - first)),
            )
            return reduce(Totals.merge, spread(work, spans, most=max(2, 2**27 // lines**2)))
        mixed, spans = _NO_MIX if mix is None else as_mix(mix), self.rows.spans(12 * len(plan.tiles))
        totals = reduce(
            Totals.merge, spread(lambda span: self._scan(span, lines, plan.tiles, measure, mixed)[0], spans)
        )
        return totals._replace(products=totals.products[plan.places])

    def blocks(self) -> Iterator[tuple[Totals, Array]]:
        """Z itself, a few thousand rows at a time."""
        for span in self._block_spans(0):
            totals, block = self._scan(span, self.lines, None, _NO_MIX, _NO_MIX)
            yield totals, block.T

    def _block_spans(self, cost: float) -> list[slice]:
        return self.rows.spans(cost, min(8 * self.lines, 1024))

    def _blas_products(self, metric: Mix, mix: Array | None, span: slice) -> Totals:
        totals, block = self._scan(span, self.lines, None, metric, _NO_MIX)
        return totals._replace(products=block @ block.T if mix is None else _mixed_products(block.T, mix))

    def _scan(
        self, span: slice, lines: int, plan: Array | None, metric: Mix, mix: Mix
    ) -> tuple[Totals, Array]:
        """Add up the tiles of a plan. With no plan, keep the lines of all rows instead."""
        chunk, terms = self.rows.chunk(span), self.basis.terms
        x, n = _features(chunk), len(chunk)
        if plan is None:
            strips = -(-n // STRIP)
            width = strips * STRIP + 8  # no power of two, which would crowd one cache set
            memory = np.empty((lines + 1, width))
            block = memory.ctypes.data, strips, LINE, 8 * width
        else:
            strips = _STRIPS
            memory = np.empty((strips * (lines + 1) + 1, STRIP))
            block = (memory.ctypes.data + 63) // 64 * 64, strips, (lines + 1) * LINE, LINE
        plan = _NO_TILES if plan is None else plan
        sums, ranges = np.zeros(12 * len(plan)), np.empty((terms.n_columns, 3))
        ranges[:] = np.inf, -np.inf, 0
        shape, columns = (terms.n_columns, self.target.terms.n_columns), addresses(*x, chunk.y, chunk.weights)
        recipe = terms.table.recipe, self.basis.factors
        count, logs, reach = kernels.scan(
            columns, n, self._scaling, shape, *recipe, self.stand_in, metric, mix, plan, block, sums, ranges
        )
        found = Ranges(ranges[:, 0], ranges[:, 1], ranges[:, 2] > 0, self._precision)
        return Totals(sums, count, logs, found, reach), memory[:lines, :n]

    @cached_property
    def _precision(self) -> Array:
        return self.rows.precision

    def _sparse_products(self, span: slice, mix: Array | None) -> Totals:
        chunk = self.rows.chunk(span).without_zero_weights()
        y = scipy.sparse.csr_array((chunk.targets - self.target.center) / self.target.scale)
        z = scipy.sparse.hstack([sparse_terms(chunk, self.basis), y], format="csr")
        weights = chunk.selected_weights().astype(np.float64) / self.unit
        z.data *= np.repeat(np.sqrt(weights), np.diff(z.indptr))
        products = (z.T @ z).toarray() if mix is None else _mixed_products(z, mix)
        return Totals(
            products, len(chunk), np.log(weights).sum(), sparse_ranges(chunk.x, self._precision), 0.0
        )


def _mixed_products(z: Any, mix: Array) -> Array:
    mixed = z @ mix
    return np.vstack([z.T @ mixed, mixed.T @ mixed])


def sparse_ranges(x: Any, precision: Array) -> Ranges:
    k = x.shape[1]
    has_zeros = np.bincount(x.indices, minlength=k) < x.shape[0]
    low, high = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
    np.minimum.at(low, x.indices, x.data)
    np.maximum.at(high, x.indices, x.data)
    return Ranges(low, high, np.zeros(k, bool), precision)


def exact_gradient(rows: Rows, basis: Basis, target: Basis, high: Array, low: Array) -> Array:
    """With `r = y - Z @ (high + low)`: `Z.T @ (w * r)` above `sum(w * r²)`, as targets × entries × (high, low)."""
    size, targets = high.shape

    def work(span: slice) -> Array:
        chunk = rows.chunk(span).without_zero_weights()
        x, sums = _features(chunk), np.zeros((targets, size + 1, 2))
        for t in range(targets):
            columns = addresses(*x, chunk.targets[:, t], chunk.weights)
            scaling = np.concatenate([basis.scaling, target.scaling[t : t + 1], _UNSCALED])
            theta, scratch = np.array([high[:, t], low[:, t]]), np.zeros((2 * size + 2, 2 * STRIP))
            recipe = basis.terms.table.recipe, basis.factors
            double_double.gradient(columns, len(chunk), scaling, *recipe, theta, scratch, sums[t])
        return sums

    return reduce(
        double_double.add_pairs, spread(work, rows.spans(60 * size * targets, rows.n_columns) or [slice(0)])
    )
