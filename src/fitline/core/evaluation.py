"""Polynomials evaluated row by row, chunk by chunk and on several threads."""

from collections import deque
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from fitline.core import kernels
from fitline.core.arguments import addresses, as_mix, features_of
from fitline.core.basis import Basis
from fitline.core.rows import Rows
from fitline.core.simd import STRIP
from fitline.core.sparse import stays_sparse
from fitline.core.threads import spread
from fitline.core.types import Array


class Evaluator:
    """`[1, terms] @ matrix` for each row, or the sum of its squares."""

    def __init__(self, basis: Basis, matrix: Any, squared: bool = False, keep_zeros: bool = False) -> None:
        self.basis, self.squared = basis, squared
        self.mix = as_mix(matrix, keep_zeros)
        # No term builds on those of the highest degree, so for one output they need no room.
        ends = basis.terms.table.ends
        self._stored = max(ends[1], ends[-2]) if matrix.shape[1] == 1 else ends[-1]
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
        basis, x = self.basis, features_of(chunk)
        scratch = np.empty((basis.terms.size + 2) * STRIP)
        recipe = basis.terms.table.recipe
        kernels.evaluate(
            addresses(*x), basis.scaling, recipe, basis.factors, self.mix, self.squared, self._stored, scratch, out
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
