"""Small conveniences for dense and sparse matrices."""

from typing import Any

import numpy as np

from fitline.core.types import Array

_MOST_DENSE = 100  # rows; below this SciPy's bookkeeping costs more than the zeros do


def thin_matrix(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    """A matrix with these entries, each given once: sparse, unless it is small."""
    if shape[0] > _MOST_DENSE:
        from scipy.sparse import csr_array

        kept = values != 0
        return csr_array((values[kept], (rows[kept], columns[kept])), shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = values
    return matrix


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def column_squares(matrix: Array) -> Array:
    """`(matrix**2).sum(axis=0)`, with no copy."""
    return np.asarray(np.vecdot(matrix.T, matrix.T))
