"""Straight-line work on CSR matrices, at a cost that follows the stored values."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from fitline.core.basis import Basis
from fitline.core.compiling import kernel
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows
from fitline.core.types import Array


def stays_sparse(rows: Rows, degree: int) -> bool:
    """Whether this beats filling in the zeros a chunk at a time."""
    return bool(rows.is_sparse and degree == 1 and rows.x.nnz < 0.1 * math.prod(rows.x.shape))


def sparse_terms(chunk: Rows, basis: Basis) -> Any:
    """`[1, x / scale]`, uncentred so that it stays sparse."""
    x = chunk.x
    scaled = scipy.sparse.csr_array((x.data / basis.scale[x.indices], x.indices, x.indptr), x.shape)
    return scipy.sparse.hstack([scipy.sparse.csr_array(np.ones((len(chunk), 1))), scaled], format="csr")


def sparse_ranges(x: Any, precision: Array) -> Ranges:
    k = x.shape[1]
    low, high, stored = np.full(k, np.inf), np.full(k, -np.inf), np.zeros(k)
    _ranges(x.data, x.indices.astype(np.intp), low, high, stored)
    zeros = stored < x.shape[0]
    low[zeros], high[zeros] = np.minimum(low[zeros], 0), np.maximum(high[zeros], 0)
    return Ranges(low, high, np.zeros(k, bool), precision)


def sparse_gram(x: Any, scale: Array, y: Array, weights: Array) -> Array:
    """The upper triangle of `Z.T @ Z`, where `Z = sqrt(weights) * [1, x / scale, y]`."""
    k, dense = x.shape[1], np.column_stack([np.ones(len(y)), y])
    gram, at = np.zeros((1 + k + y.shape[1],) * 2), np.r_[0, 1 + k : 1 + k + y.shape[1]]
    weighted = dense * weights[:, None]
    _add_products(x.data / scale[x.indices], x.indices.astype(np.intp), x.indptr.astype(np.intp), weighted, gram)
    gram[0, 1 : k + 1], gram[1 : k + 1, 0] = gram[1 : k + 1, 0], 0
    gram[np.ix_(at, at)] = np.triu(dense.T @ weighted)
    return gram


@kernel
def _ranges(values: Array, indices: Array, low: Array, high: Array, stored: Array) -> None:
    for entry in range(len(values)):
        j, value = indices[entry], values[entry]
        low[j], high[j] = value if value < low[j] else low[j], value if value > high[j] else high[j]
        stored[j] += 1


@kernel
def _add_products(values: Array, indices: Array, starts: Array, weighted: Array, gram: Array) -> None:
    """Each stored value times those after it in its row, and times that row of `weighted = w * [1, y]`."""
    before_targets = len(gram) - weighted.shape[1]
    for row in range(len(weighted)):
        for entry in range(starts[row], starts[row + 1]):
            i, value = 1 + indices[entry], values[entry]
            gram[i, 0] += value * weighted[row, 0]
            for target in range(1, weighted.shape[1]):
                gram[i, before_targets + target] += value * weighted[row, target]
            for other in range(entry, starts[row + 1]):
                gram[i, 1 + indices[other]] += value * weighted[row, 0] * values[other]
