"""What every solver minimises: `sum(w * error²) + alpha * |θ|²`, with the intercept left out of θ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.core.basis import Basis
from fitline.core.matrices import thin_matrix
from fitline.core.ranges import Ranges
from fitline.core.terms import Terms
from fitline.core.types import Array


@dataclass(frozen=True)
class Objective:
    fit_intercept: bool = True
    normalize: bool = True
    alpha: float = 0.0

    def kept(self, terms: Terms, ranges: Ranges) -> Array:
        """The constant, and the terms that get a coefficient."""
        return (ranges if self.fit_intercept else ranges.with_origin()).informative(terms)

    def units(self, terms: Terms, ranges: Ranges) -> tuple[Basis, Array]:
        """The coordinates of θ, for the penalty, ties and descent: a basis, and a factor on each term."""
        if self.normalize:
            return Basis.legendre(terms, ranges.low, ranges.high)
        return Basis.powers(terms), np.ones(terms.size)

    def embedding(self, basis: Basis, factors: Array, kept: Array, means: Array | None = None) -> Any:
        """The matrix from the free coefficients, intercept first if any, to all of those in `basis`.

        Terms are measured from their `means` if given, and without an intercept from their value at 0.
        """
        terms = kept[1:]
        if not self.fit_intercept:
            means = basis.terms_at(np.zeros(basis.terms.n_columns))
        shifts = np.zeros(len(terms)) if means is None else -means[terms] * factors[terms]
        at = np.arange(1, len(kept))
        values, rows = np.concatenate([[1], factors[terms], shifts]), np.concatenate([kept, 0 * terms])
        matrix = thin_matrix(values, rows, np.concatenate([[0], at, at]), (basis.terms.size, len(kept)))
        return matrix if self.fit_intercept else matrix[:, 1:]

    def free_coefficients(self, embedding: Any, kept: Array, theta: Array) -> Array:
        """The inverse of an `embedding`."""
        first = int(self.fit_intercept)
        free = theta[kept[1 - first :]] / embedding[kept[1 - first :]].diagonal()[:, None]
        free[:first] -= embedding[:1, first:] @ free[first:]
        return np.asarray(free)
