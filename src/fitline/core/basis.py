"""Families of polynomials to build terms from, and the exact changes between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.core.matrices import thin_matrix
from fitline.core.terms import Terms
from fitline.core.types import Array


@dataclass(frozen=True, eq=False)
class Basis:
    """Each column has `u = (x - center) / scale` and the polynomials

        p₀ = 1,  p₁ = u,  pₑ₊₁ = (u - a[e]) pₑ - b[e] pₑ₋₁,

    and a term is a product of one from each of its columns. With a = b = 0 these are plain powers of u.
    """

    terms: Terms
    center: Array
    scale: Array
    a: Array  # columns × (degree + 1)
    b: Array

    @classmethod
    def powers(cls, terms: Terms, center: Array | None = None, scale: Array | None = None) -> Basis:
        """Plain powers, by default of the user's own columns."""
        k = terms.n_columns
        zeros = np.zeros((k, terms.degree + 1))
        return cls(
            terms, np.zeros(k) if center is None else center, np.ones(k) if scale is None else scale, zeros, zeros
        )

    @classmethod
    def legendre(cls, terms: Terms, low: Array, high: Array) -> tuple[Basis, Array]:
        """Legendre polynomials on each column's range, and the factor that makes each term orthonormal."""
        half, e = high / 2 - low / 2, np.arange(terms.degree + 1)
        b = np.tile(e**2 / (4.0 * e**2 - 1), (terms.n_columns, 1))
        basis = cls(terms, low + half, np.where(half > 0, half, np.where(low != 0, abs(low), 1)), np.zeros_like(b), b)
        norms = np.sqrt(np.cumprod(np.r_[1, b[0, 1:]]))
        return basis, 1 / norms[terms.table.powers].prod(axis=1)

    @classmethod
    def suited_to(cls, terms: Terms, points: Array, weights: Array | None = None) -> Basis:
        """A basis whose terms are nearly uncorrelated on data like `points`, however skewed.

        `weights` has one column, or one for each column of `points`. Scales are powers of two, so
        that scaling never rounds.
        """
        points = np.asfortranarray(points)  # sums down a column are several times faster
        low, high = points.min(axis=0), points.max(axis=0)
        spread = np.where(high > low, high / 2 - low / 2, abs(low))
        scale = np.ldexp(1.0, np.minimum(np.maximum(np.frexp(spread)[1], -1000), 1000))
        share = np.full((len(points), 1), 1 / len(points)) if weights is None else weights / weights.sum(axis=0)
        center = np.minimum(
            np.maximum(np.vecdot(points.T, share.T) if share.shape[1] > 1 else share[:, 0] @ points, low), high
        )
        basis = cls.powers(terms, center, scale)
        # With several columns, powers are conditioned well enough at a low degree, and far cheaper to digest.
        if terms.degree == 1 or (terms.n_columns > 3 and terms.degree <= 6):
            return basis
        a, b = np.zeros_like(basis.a), np.zeros_like(basis.b)
        u = (points - center) / scale
        before, current, norm_before = np.ones_like(u), u, np.ones(len(center))
        for e in range(1, terms.degree + 1):  # the Stieltjes procedure
            mass = share * current**2
            norm = mass.sum(axis=0)
            alive = norm > 1e-26 * norm_before  # false once a column has run out of distinct values
            np.divide((mass * u).sum(axis=0), norm, out=a[:, e], where=alive)
            np.divide(norm, norm_before, out=b[:, e], where=alive)
            before, current = current, (u - a[:, e]) * current - b[:, e] * before
            norm_before = np.where(alive, norm, np.inf)
        return cls(terms, center, scale, a, b)

    @property
    def is_powers(self) -> bool:
        return not self.b.any()

    @cached_property
    def scaling(self) -> Array:
        return np.array([self.center, 1 / self.scale]).T.copy()

    @cached_property
    def factors(self) -> Array:
        """The (a, b) that builds each term of degree 2 or more from its parent."""
        table, first = self.terms.table, self.terms.n_columns + 1
        if first == self.terms.size:
            return np.zeros((0, 2))
        at = table.column[first:], table.power[first:] - 1
        return np.array([self.a[at], self.b[at]]).T.copy()

    def at_degree(self, degree: int) -> Basis:
        if degree == self.terms.degree:
            return self
        keep = slice(degree + 1)
        return Basis(self.terms.at_degree(degree), self.center, self.scale, self.a[:, keep], self.b[:, keep])

    def quadrature(self) -> tuple[Array, Array]:
        """A few points and weights with the moments of the data that this basis was suited to."""
        if self.is_powers:
            return self.center[None], np.ones((1, len(self.center)))
        e = np.arange(self.terms.degree + 1)
        jacobi = np.zeros((len(self.center), len(e), len(e)))
        jacobi[:, e, e], jacobi[:, e[1:], e[:-1]] = self.a, np.sqrt(self.b[:, 1:])
        nodes, vectors = np.linalg.eigh(jacobi)
        return self.center + self.scale * nodes.T, vectors[:, 0].T ** 2

    def values(self, x: Array) -> Array:
        """Each column's polynomials at one point, as columns × (degree + 1)."""
        u = (x - self.center) / self.scale
        values = [np.ones_like(u), u]
        for e in range(1, self.terms.degree):
            values.append((u - self.a[:, e]) * values[e] - self.b[:, e] * values[e - 1])
        return np.column_stack(values)

    def terms_at(self, x: Array) -> Array:
        table = self.terms.table
        return np.asarray(self.values(x)[table.columns, table.powers].prod(axis=1))

    def expansions(self, other: Basis) -> Array:
        """[column, f, e]: the share of `other`'s polynomial f in this basis's polynomial e.

        It uses only arithmetic, so it is as exact as the numbers in the two bases, which may be Decimals.
        """
        side = self.terms.degree + 1
        shift, ratio = (((other.center - self.center) / self.scale)[:, None], (other.scale / self.scale)[:, None])
        shares = np.zeros((len(shift), side, side), shift.dtype)
        shares[:, 0, 0], shares[:, :1, 1], shares[:, 1:2, 1] = 1, shift, ratio
        for e in range(1, side - 1):
            current = shares[:, :, e]
            times_u = current * other.a  # the recurrence of `other`, read backwards
            times_u[:, 1:] += current[:, :-1]
            times_u[:, :-1] += current[:, 1:] * other.b[:, 1:]
            shares[:, :, e + 1] = (
                ratio * times_u + (shift - self.a[:, e, None]) * current - self.b[:, e, None] * shares[:, :, e - 1]
            )
        return shares

    def change_to(self, other: Basis) -> Any:
        """The upper triangle M with `terms = other's terms @ M`, so that `other's θ = M @ θ`."""
        return term_matrix(self.terms, self.expansions(other))

    def convert(self, theta: Array, other: Basis) -> Array:
        """`change_to(other) @ theta`, for floats or Decimals."""
        divisor, term, cells = self.terms.table.divisors
        shares = self.expansions(other).ravel()[cells].prod(axis=1)
        starts = divisor.searchsorted(np.arange(len(theta)))
        return np.add.reduceat(shares[:, None] * theta[term], starts)


def term_matrix(terms: Terms, shares: Array) -> Any:
    """What replacing each column's polynomials by the combinations in `shares` does to whole terms."""
    divisor, term, cells = terms.table.divisors
    return thin_matrix(shares.ravel()[cells].prod(axis=1), divisor, term, (terms.size, terms.size))
