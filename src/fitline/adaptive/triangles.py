"""LAPACK's and BLAS's work on triangles. SciPy's own wrappers hold Python's lock, which would run folds in turn."""

from ctypes import CFUNCTYPE, byref, c_double, c_int, c_void_p
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from fitline.core.types import EPS, Array


@cache
def _routine(library: str, name: str, arguments: int) -> Any:
    return CFUNCTYPE(None, *[c_void_p] * arguments)(get_cython_function_address(f"scipy.linalg.cython_{library}", name))


def inverse_factor(matrix: Array) -> Array:
    """The lower triangle L with `L.T @ L = inv(matrix + I)`, for a symmetric matrix that may be overwritten."""
    matrix = np.ascontiguousarray(matrix, np.float64)
    diagonal = np.einsum("ii->i", matrix)
    diagonal += 1 + diagonal * (4 * len(matrix) * EPS)  # more than rounding can have taken from it
    if len(matrix):
        size, failure = byref(c_int(len(matrix))), c_int(0)
        # Fortran reads the transpose, so our lower triangle is its upper one.
        _routine("lapack", "dpotrf", 5)(b"U", size, matrix.ctypes.data, size, byref(failure))
        if failure.value:
            raise np.linalg.LinAlgError("The sums of products are not positive definite.")
        _routine("lapack", "dtrtri", 6)(b"U", b"N", size, matrix.ctypes.data, size, byref(failure))
    matrix *= np.tri(len(matrix), dtype=bool)
    return matrix


def times_triangle(lower: Array, matrix: Array) -> Array:
    """`lower @ matrix`, at half the cost."""
    lower, product = np.ascontiguousarray(lower, np.float64), np.array(matrix, np.float64, order="C")
    if product.size:
        rows, columns = (byref(c_int(length)) for length in product.shape)
        operands = byref(c_double(1)), lower.ctypes.data, rows, product.ctypes.data, columns
        _routine("blas", "dtrmm", 11)(b"R", b"U", b"N", b"N", columns, rows, *operands)
    return product
