"""The coordinates that stochastic descent steps in, and each row's features in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from fitline.core.basis import Basis
from fitline.core.evaluation import Evaluator
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows
from fitline.core.sparse import sparse_terms, stays_sparse
from fitline.core.types import Array
from fitline.solvers.interface import Problem
from fitline.solvers.system import System


@dataclass(frozen=True, eq=False)
class Coordinates:
    """θ = mix @ φ in `basis`, and the penalty over the weight sum is `penalty @ φ²`."""

    basis: Basis
    mix: Any
    penalty: Array
    sparse: bool = False

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.basis, self.mix)

    def features(self, chunk: Rows) -> Any:
        return (sparse_terms(chunk, self.basis) @ self.mix).tocsr() if self.sparse else self._evaluator(chunk)

    def rows_at_once(self, rows: Rows) -> int:
        width = rows.stored_width if self.sparse else max(self.mix.shape[1], rows.n_columns)
        return int(max(32, (2**21 if self.sparse else 2**19) // width))

    def blocks(self, rows: Rows) -> Iterator[tuple[Any, Array, Array]]:
        """The features, targets and weights of the rows, a chunk at a time."""
        size = self.rows_at_once(rows)
        for start in range(0, len(rows), size):
            chunk = rows.chunk(slice(start, start + size))
            yield self.features(chunk), chunk.targets, np.asarray(chunk.selected_weights(), np.float64)


def whitened(system: System, start: Polynomial | None) -> tuple[Coordinates, Array]:
    """Coordinates in which the cost is equally curved in every direction, and the starting φ."""
    digest = system.digest
    mix = system.root * digest.weight**0.5
    rows = digest.as_rows()[0]
    penalty = np.zeros(mix.shape[1])
    if system.objective.alpha:
        seen = rows @ mix
        curvature, axes = np.linalg.eigh(seen.T @ seen)
        mix, penalty = mix @ axes, np.clip(1 - curvature, 0, 1)
    theta = np.add(*system.in_user_units(system.theta(0 * system.optimum)))
    if start:  # unless it has left for infinity on the range of the new rows
        theta = min(theta, start.basis.convert(start.theta, digest.basis), key=system.cost)
    phi = np.linalg.lstsq(
        np.vstack([rows @ mix, np.diag(penalty**0.5)]),
        np.vstack([rows @ theta, np.zeros((len(penalty), theta.shape[1]))]),
    )[0]
    return Coordinates(digest.basis, mix, penalty), phi


def term_by_term(problem: Problem, rows: Rows, standardise: bool) -> tuple[Coordinates, Array, dict[str, Array]]:
    """The objective's own units, each standardised if asked. Also the starting φ, and the terms' moments."""
    objective, terms = problem.objective, problem.terms
    basis, factors = objective.units(terms, problem.ranges)
    sparse = stays_sparse(rows, terms.degree)
    if sparse:  # centring would fill in the zeros
        basis = replace(basis, center=np.zeros(terms.n_columns))
    plain = Coordinates(basis, scipy.sparse.eye_array(terms.size, format="csc"), np.zeros(0), sparse)
    moments = _moments(plain, rows, problem)
    centred = objective.fit_intercept and not sparse and (standardise or objective.normalize)
    # The textbook's step also moves the coefficient of a column that a young stream has not yet seen vary.
    textbook = problem.streaming and not (standardise or objective.normalize)
    kept = np.arange(terms.size) if textbook else objective.kept(terms, problem.ranges)
    mix = scipy.sparse.csc_array(objective.embedding(basis, factors, kept, moments["mean"] if centred else None))
    penalty = np.full(mix.shape[1], objective.alpha / problem.weight)
    penalty[: int(objective.fit_intercept)] = 0
    if standardise:
        curvature = moments["variance"] @ mix**2 + (moments["mean"] @ mix) ** 2 + penalty
        curvature[curvature <= 0] = 1
        mix, penalty = mix @ scipy.sparse.diags_array(curvature**-0.5), penalty / curvature
    theta = np.zeros((terms.size, rows.targets.shape[1]))
    if problem.previous:
        theta = problem.previous.polynomial.basis.convert(problem.previous.polynomial.theta, basis)
    elif standardise:
        theta[0] = np.average(rows.targets, axis=0, weights=rows.selected_weights())
    return Coordinates(basis, mix, penalty, sparse), objective.free_coefficients(mix, kept, theta), moments


def _moments(plain: Coordinates, rows: Rows, problem: Problem) -> dict[str, Array]:
    """Each term's running mean and variance. They only scale the steps, so a drifting basis does no harm."""
    before = problem.previous.stream if problem.previous else {}
    mean, variance = (before.get(name, np.zeros(problem.terms.size)) for name in ("mean", "variance"))
    total = float(before.get("weight", 0))
    for features, _, weights in plain.blocks(rows):
        if weight := weights.sum():
            shares = weights / weight
            own_mean = shares @ features
            own = shares @ features**2 - own_mean**2 if plain.sparse else shares @ (features - own_mean) ** 2
            total += weight
            share, shift = weight / total, own_mean - mean
            mean, variance = mean + share * shift, (1 - share) * (variance + share * shift**2) + share * own
    return {"mean": mean, "variance": variance, "weight": np.array(total)}
