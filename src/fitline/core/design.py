"""The design matrix, and the passes over rows that sum its products."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from fitline.core import kernels, tiles
from fitline.core.arguments import addresses, as_mix, features_of
from fitline.core.basis import Basis
from fitline.core.kernels import LINE, Mix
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
_NO_TILES = np.zeros((0, 7), np.intp)
_NO_MIX: Mix = np.zeros(1, np.intp), np.zeros(0, np.intp), np.zeros(0)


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
            spans = self.rows.spans(cells=self.rows.stored_width + lines - self.lines + 2, least=lines**2 // 16)
            totals = reduce(Totals.merge, spread(partial(self._sparse_products, mix), spans, most=_most_threads(lines)))
            return (
                totals if mix is not None else totals._replace(products=totals.products + np.triu(totals.products, 1).T)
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

    def _scan(self, span: slice, lines: int, plan: Array | None, metric: Mix, mix: Mix) -> tuple[Totals, Array]:
        """Add up the tiles of a plan. With no plan, keep the lines of all rows instead."""
        chunk, terms = self.rows.chunk(span), self.basis.terms
        x, n = features_of(chunk), len(chunk)
        if plan is None:
            strips = -(-n // STRIP)
            width = strips * STRIP + 8  # no power of two, which would crowd one cache set
            memory = np.empty((lines + 1, width))
            block = memory.ctypes.data, strips, LINE, 8 * width
        else:
            memory = np.empty((_STRIPS * (lines + 1) + 1, STRIP))
            block = (memory.ctypes.data + 63) // 64 * 64, _STRIPS, (lines + 1) * LINE, LINE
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
            z = scipy.sparse.hstack([sparse_terms(chunk, self.basis), scipy.sparse.csr_array(y)], format="csr")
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
