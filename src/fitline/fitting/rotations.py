"""A triangle for each of many groups of rows, by Gentleman's rotations, which lose no digit to squaring.

A triangle holds weights D on its diagonal, and above it a unit triangle U, with `U.T @ D @ U = Z.T @ (w * Z)`.
"""

import numpy as np

from fitline.core.compiling import helper, kernel
from fitline.core.types import Array

_DEPENDENT = 1e-22  # of a term's sum of squares: what the earlier terms leave of one that repeats them


@helper
def _rotate_in(triangle: Array, row: Array, weight: float, start: int) -> None:
    for j in range(start, len(row)):
        total = triangle[j, j] + weight * row[j] * row[j]
        if weight == 0 or row[j] == 0 or total == 0:
            continue
        kept, gained = triangle[j, j] / total, weight * row[j] / total
        weight *= kept
        triangle[j, j] = total
        for k in range(j + 1, len(row)):
            value = row[k]
            row[k] = value - row[j] * triangle[j, k]
            triangle[j, k] = kept * triangle[j, k] + gained * value


@kernel
def add_rows(triangles: Array, rows: Array, weights: Array, groups: Array) -> None:
    """The rows are overwritten."""
    for i in range(len(rows)):
        _rotate_in(triangles[groups[i]], rows[i], weights[i], 0)


def add_triangles(triangles: Array, others: Array) -> None:
    count, size, _ = others.shape
    rows = np.triu(others, 1) + np.eye(size)
    weights = np.einsum("gii->gi", others).ravel()
    add_rows(triangles, rows.reshape(-1, size), weights, np.arange(count).repeat(size))


def drop_dependent(triangles: Array) -> None:
    """Give a weight of 0 to each term that repeats earlier ones. What its row held goes to the later terms."""
    diagonals = np.einsum("gii->gi", triangles)
    squares = diagonals + np.einsum("gi,gij->gj", diagonals, np.triu(triangles, 1) ** 2)
    for term in range(triangles.shape[1] - 1):
        groups = np.flatnonzero(diagonals[:, term] <= _DEPENDENT * squares[:, term])
        rows, weights = triangles[groups, term], diagonals[groups, term]
        rows[:, term] = triangles[groups, term] = 0
        add_rows(triangles, rows, weights, groups)
