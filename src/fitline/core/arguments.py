"""Arrays in the forms that the kernels take."""

from typing import Any

import numpy as np

from fitline.core.kernels import Mix
from fitline.core.matrices import dense
from fitline.core.rows import Rows
from fitline.core.types import Array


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


def features_of(chunk: Rows) -> list[Array]:
    return chunk.x if isinstance(chunk.x, list) else [dense(chunk.x)]
