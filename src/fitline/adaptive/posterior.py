"""The coefficients under given ridge penalties, and how firmly the rows hold each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fitline.adaptive.inputs import Sample
from fitline.adaptive.sums import FIRST_TERM, FewRows, Sums
from fitline.adaptive.triangles import inverse_factor, times_triangle
from fitline.core.matrices import column_squares
from fitline.core.types import Array

Overlap = Callable[[Array], Array]  # from each level's effect to the weighted sum of all effects over each level's rows
_TOLERANCE, _MOST_STEPS = 1e-5, 200


@dataclass(frozen=True, eq=False)
class Posterior:
    """A variance here is over that of the noise in a row of weight 1, so it is the inverse of a ridge penalty."""

    intercept: float
    coefficients: Array
    spent: Array  # each term's degrees of freedom: from 0 where the prior decides it, to 1 where the rows do
    squared_error: float
    root: Array | None  # `|root @ centred terms|²` is a row's leverage, the intercept aside; None with few rows
    effects: Array  # of the many levels
    spent_on_levels: Array

    @cached_property
    def freedom_spent(self) -> float:
        return float(1 + self.spent.sum() + self.spent_on_levels.sum())


def from_few_rows(rows: FewRows, variances: Array) -> tuple[Posterior, Array]:
    """By way of the rows' covariance, which is the smaller matrix. Also each row's leverage, the intercept aside."""
    spreads, y = np.sqrt(variances), rows.lines[1]
    scaled = rows.lines[FIRST_TERM:] * spreads[:, None]
    inverse = inverse_factor(scaled.T @ scaled)
    errors = inverse.T @ (inverse @ y)
    coefficients = spreads * (scaled @ errors)
    whitened = times_triangle(inverse, scaled.T)
    posterior = Posterior(
        intercept=float(rows.means[1] - rows.means[FIRST_TERM:] @ coefficients),
        coefficients=coefficients,
        spent=column_squares(whitened),
        squared_error=float(errors @ errors),
        root=None,
        effects=np.zeros(0),
        spent_on_levels=np.zeros(0),
    )
    return posterior, 1 - column_squares(inverse)


def few_rows_leverages(rows: FewRows, variances: Array, sample: Sample) -> Array:
    """The share that each row's own target has in its fitted value."""
    return np.asarray(from_few_rows(rows, variances)[1] + sample.weighed(np.ones(sample.size)) / rows.weight)


def posterior_root(sums: Sums, variances: Array) -> tuple[Array, Array]:
    """The `root` and the `spent` of a posterior."""
    spreads = np.sqrt(variances)
    scaled = sums.centred[FIRST_TERM:, FIRST_TERM:] * spreads
    scaled *= spreads[:, None]
    root = inverse_factor(scaled)
    spent = 1 - column_squares(root)
    root *= spreads
    return root, np.maximum(spent, 0)


def from_sums(
    sums: Sums, variances: Array, effect_variances: Array, overlap: Overlap | None = None, start: Array | None = None
) -> Posterior:
    """The effects of any many levels are sought from a `start`."""
    centred = sums.centred
    gram, pulls = centred[FIRST_TERM:, FIRST_TERM:], centred[1, FIRST_TERM:]
    root, spent = posterior_root(sums, variances)
    weights = sums.by_level[:, 0]
    by_level = sums.by_level - np.outer(weights, sums.means)
    effects, error = np.zeros(0), centred[1, 1]
    if overlap:
        effects, explained = _effects(sums, by_level, root, effect_variances, overlap, start)
        pulls, error = pulls - effects @ by_level[:, FIRST_TERM:], error - explained
    coefficients = root.T @ (root @ pulls)
    return Posterior(
        intercept=float(sums.means[1] - sums.means[FIRST_TERM:] @ coefficients - weights @ effects / sums.weight),
        coefficients=coefficients,
        spent=spent,
        squared_error=max(float(error - coefficients @ (2 * pulls - gram @ coefficients)), 0.0),
        root=root,
        effects=effects,
        spent_on_levels=weights / (weights + 1 / effect_variances),  # as if no other term vied with a level
    )


def _effects(
    sums: Sums, by_level: Array, root: Array, variances: Array, overlap: Overlap, start: Array | None
) -> tuple[Array, float]:
    """The levels' effects, by conjugate gradients with the terms solved out, and the squares that they explain."""
    weights, with_target, with_terms = sums.by_level[:, 0], by_level[:, 1], by_level[:, FIRST_TERM:]

    def centred_overlap(effects: Array) -> Array:
        return np.asarray(overlap(effects) - weights * (weights @ effects / sums.weight))

    def through_terms(pulls: Array) -> Array:
        return np.asarray(with_terms @ (root.T @ (root @ pulls)))

    def times(effects: Array) -> Array:
        return np.asarray(centred_overlap(effects) + effects / variances - through_terms(effects @ with_terms))

    shape, diagonal = (len(weights), len(weights)), weights + 1 / variances
    effects, _ = cg(
        LinearOperator(shape, times, dtype=float),
        with_target - through_terms(sums.centred[1, FIRST_TERM:]),
        start,
        rtol=_TOLERANCE,
        maxiter=_MOST_STEPS,
        M=LinearOperator(shape, lambda pulls: pulls / diagonal, dtype=float),
    )
    return effects, float(effects @ (2 * with_target - centred_overlap(effects)))
