"""Passes over rows: the Python face of the kernels, chunk by chunk and on several threads."""

from __future__ import annotations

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
from fitline.core.sparse import sparse_gram, sparse_ranges, sparse_terms, stays_sparse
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


class Evaluator:
    """`[1, terms] @ matrix` for each row, or the sum of its squares."""

    def __init__(self, basis: Basis, matrix: Any, squared: bool = False, keep_zeros: bool = False) -> None:
        self.basis, self.squared = basis, squared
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
        """The outputs that are worked out for every row of a sparse matrix."""
        starts, lines, values = self.mix
        # A large constant counts like a second column, since expanding its square would cancel digits.
        columns = np.diff(np.r_[0, np.cumsum((lines > 0) | (abs(values) > 100))][starts])
        return np.flatnonzero(columns > (1 if self.squared else -1))

    def _fill_sparse(self, chunk: Rows, out: Array) -> None:
        x, slopes, at_zero, dense_part = chunk.x, *self._on_raw_columns, self._dense_part
        values = x @ slopes[:, dense_part].toarray() + at_zero[dense_part]
        if not self.squared:
            out[:] = values
            return
        # Each other output is at_zero + slope * x for one column, and their squares add up column by column.
        rest = np.setdiff1d(np.arange(len(at_zero)), dense_part)
        slopes, at_zero = slopes[:, rest], at_zero[rest]
        lengths, pulls = np.sqrt((slopes**2).sum(axis=1)), 2 * (slopes @ at_zero)
        squares = scipy.sparse.csr_array(((x.data * lengths[x.indices]) ** 2, x.indices, x.indptr), x.shape)
        out[:, 0] = (values**2).sum(axis=1) + squares @ np.ones(x.shape[1]) + x @ pulls + at_zero @ at_zero

    @cached_property
    def _on_raw_columns(self) -> tuple[Any, Array]:
        """The outputs as `x @ slopes + at_zero`."""
        starts, lines, values = self.mix
        matrix = scipy.sparse.csc_array((values, lines, starts), (self.basis.terms.size, len(starts) - 1))
        slopes = (scipy.sparse.diags_array(1 / self.basis.scale) @ matrix[1:]).tocsc()
        return slopes, np.r_[1, -self.basis.center / self.basis.scale] @ matrix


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
            spans = self.rows.spans(
                cells=self.rows.stored_width + lines - self.lines + 2, least=lines**2 // 16
            )
            totals = reduce(
                Totals.merge, spread(partial(self._sparse_products, mix), spans, most=_most_threads(lines))
            )
            return (
                totals
                if mix is not None
                else totals._replace(products=totals.products + np.triu(totals.products, 1).T)
            )
        complete = terms.degree > 1 and not terms.interaction_only and not terms.roles
        measure = _NO_MIX if metric is None else as_mix(metric)
        if mix is None and complete and self.basis.is_powers and lines <= min(_MOST_MOMENTS, len(self.rows)):
            plan = tiles.moments(terms, self.target.terms.n_columns)
        elif lines <= _MOST_TILED and (mix is None or mix.shape[1] <= _MOST_MIXED):
            plan = tiles.products(first, lines)
        else:
            work = partial(self._blas_products, measure, mix)
            return reduce(Totals.merge, spread(work, self._block_spans(), most=_most_threads(lines)))
        mixed, spans = _NO_MIX if mix is None else as_mix(mix), self.rows.spans(12 * len(plan.tiles))
        totals = reduce(
            Totals.merge, spread(lambda span: self._scan(span, lines, plan.tiles, measure, mixed)[0], spans)
        )
        return totals._replace(products=totals.products[plan.places])

    def blocks(self) -> Iterator[tuple[Totals, Array]]:
        """Z itself, a few thousand rows at a time."""
        for span in self._block_spans():
            totals, block = self._scan(span, self.lines, None, _NO_MIX, _NO_MIX)
            yield totals, block.T

    def _block_spans(self) -> list[slice]:
        return self.rows.spans(cells=min(8 * self.lines, 1024))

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

    def _sparse_products(self, mix: Array | None, span: slice) -> Totals:
        chunk = self.rows.chunk(span).without_zero_weights()
        y = (chunk.targets - self.target.center) / self.target.scale
        weights = chunk.selected_weights().astype(np.float64) / self.unit
        if mix is None:
            products = sparse_gram(chunk.x, self.basis.scale, y, weights)
        else:
            z = scipy.sparse.hstack(
                [sparse_terms(chunk, self.basis), scipy.sparse.csr_array(y)], format="csr"
            )
            z.data *= np.repeat(np.sqrt(weights), np.diff(z.indptr))
            products = _mixed_products(z, mix)
        logs = 0.0 if chunk.weights is None else np.log(weights).sum()
        return Totals(products, len(chunk), logs, sparse_ranges(chunk.x, self._precision), 0.0)


def _most_threads(lines: int) -> int:
    """Each thread holds Gram matrices of its own."""
    return max(2, 2**27 // lines**2)


def _mixed_products(z: Any, mix: Array) -> Array:
    mixed = z @ mix
    return np.vstack([z.T @ mixed, mixed.T @ mixed])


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
