"""Which columns of a factor repeat others, up to the rounding that is already in the data."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr_multiply

from fitline.core.digest import Digest
from fitline.core.factor import inverse_squares, solve_triangle
from fitline.core.matrices import column_squares
from fitline.core.types import EPS, Array


class Independent(NamedTuple):
    """`|A θ - b|` is `|triangle @ φ - rhs|` plus a constant, with `φ = θ[chosen] + aliases @ θ[repeats]`."""

    chosen: Array
    repeats: Array
    aliases: Array
    triangle: Array
    rhs: Array

    @classmethod
    def all_of(cls, a: Array, b: Array) -> Independent:
        size = a.shape[1]
        return cls(np.arange(size), np.arange(0), np.zeros((size, 0)), a[:size], b[:size])


def rounding_noise(digest: Digest) -> Array:
    """For each term, the norm of what rounding may have added to its column.

    A term's own norm is no measure: a product that should vanish would be scaled up into a column.
    """
    table, basis = digest.terms.table, digest.basis
    terms = digest.factor[:, : digest.terms.size]
    norms = np.sqrt(column_squares(terms))
    spread = norms[1 : table.ends[1]] / norms[0]
    in_input = 2 * digest.ranges.precision * (abs(basis.center) / basis.scale + spread)
    noise = EPS * (8 + digest.rows**0.5) * norms
    for start, stop in pairwise(table.ends):
        column, parent = table.column[start:stop], table.parent[start:stop]
        noise[start:stop] += in_input[column] * norms[parent] + spread[column] * noise[parent]
    return np.asarray(np.maximum(noise, 1e-290))


def independent_part(a: Array, b: Array, noise: Array) -> Independent:
    """Split the columns of the upper triangle `a` into a well-determined set and those that repeat it."""
    size = a.shape[1]
    if len(a) >= size and inverse_squares(a[:size] / noise).sum() < 0.1:
        return Independent.all_of(a, b)
    if not len(a):
        return Independent(np.arange(0), np.arange(size), np.zeros((0, size)), a[:, :0], b)
    rhs, r, order = qr_multiply(a / noise, b.T, pivoting=True)
    inverse = _resolved_inverse(r[:, : len(r)])
    rank = len(inverse)
    head, tail = r[:rank, :rank], r[:rank, rank:]
    aliases = solve_triangle(head, tail)
    # Entries within their own uncertainty are zeros, unless together they matter.
    doubt = np.outer(np.linalg.norm(inverse, axis=1), np.hypot(1, np.linalg.norm(aliases, axis=0)))
    noise_part = np.where(abs(aliases) <= doubt, aliases, 0)
    harmless = np.linalg.norm(head @ noise_part, axis=0) <= np.hypot(1, np.linalg.norm(aliases, axis=0))
    aliases -= noise_part * harmless
    chosen, repeats = order[:rank], order[rank:]
    aliases *= noise[repeats] / noise[chosen, None]
    return Independent(chosen, repeats, aliases, head * noise[chosen], rhs.T[:rank])


def _resolved_inverse(scaled: Array) -> Array:
    """The inverse of the leading columns, up to the first that rounding noise could make from the others."""
    size = _leading(abs(scaled.diagonal()) > 1)
    if not size:
        return np.zeros((0, 0))
    inverse = lapack.dtrtri(scaled[:size, :size])[0]
    size = _leading(column_squares(inverse) < 1)
    return np.asarray(inverse[:size, :size])


def _leading(flags: Array) -> int:
    return len(flags) if flags.all() else int(flags.argmin())
