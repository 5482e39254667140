"""Least squares beside an effect for each level of some categories, without a column for any of them.

The effects of each column are found first, by conjugate gradients, and what they leave is fitted in a second pass.
Rows carry their level in each category as the first columns of their keys.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from fitline.core.compiling import kernel
from fitline.core.digest import Digest, digest_rows, merge, require_rows
from fitline.core.factor import triangle
from fitline.core.rows import Rows, Source
from fitline.core.subsets import mapped
from fitline.core.threads import spread
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.fitting.train import train

_TOLERANCE, _MOST_STEPS = 1e-9, 5000
_EXPLAINED = 1e-13  # of a column's variance: what is left of it when effects and earlier columns explain it wholly


@dataclass(frozen=True, eq=False)
class Categories:
    """Their levels are numbered end to end."""

    starts: Array  # of each one's levels, and last the number of all

    def codes(self, rows: Rows) -> Array:
        """Categories × rows."""
        assert rows.keys is not None
        return np.add(
            rows.keys.T[: len(self.starts) - 1], self.starts[:-1, None], dtype=np.int32, order="C", casting="unsafe"
        )

    def each(self, values: Array) -> list[Array]:
        return np.split(values, self.starts[1:-1], axis=-1)


@kernel
def _add_at_levels(values: Array, shift: float, codes: Array, weights: Array, sums: Array) -> None:
    """`np.add.at(sums, codes, weights * (values - shift))`, for each category's codes."""
    for category in range(len(codes)):
        for row in range(codes.shape[1]):
            sums[codes[category, row]] += (values[row] - shift) * (weights[row] if len(weights) else 1.0)


@kernel
def _add_overlap(effects: Array, codes: Array, weights: Array, sums: Array) -> None:
    """`np.add.at(sums, codes, weights * effects[codes].sum(axis=0))`, likewise."""
    for row in range(codes.shape[1]):
        total = 0.0
        for category in range(len(codes)):
            total += effects[codes[category, row]]
        total *= weights[row] if len(weights) else 1.0
        for category in range(len(codes)):
            sums[codes[category, row]] += total


@dataclass(frozen=True, eq=False)
class Within:
    """Takes the effects out of rows. Each column keeps its mean."""

    categories: Categories
    effects: Array  # (features and the target) × levels
    means: Array
    explained: tuple[int, ...] = ()  # features, which become constant

    def __call__(self, rows: Rows) -> Rows:
        codes, columns = self.categories.codes(rows), _columns(rows)

        def left_of(j: int) -> Array:
            if j in self.explained:
                return np.full(len(rows), self.means[j])
            total = reduce(np.add, (self.effects[j].take(own) for own in codes))
            return np.asarray(np.subtract(columns[j], total, out=total))

        *x, y = spread(left_of, range(len(columns)))
        return replace(rows, x=x, y=y[:, None])


@dataclass(frozen=True, eq=False)
class Absorption:
    fit: Fit  # of what the effects leave
    raw: Digest  # of the rows as they are
    within: Within
    weights: Array  # of the rows at each level
    rows: Source  # with the effects taken out

    @property
    def effects(self) -> Array:
        """Each level's, beside the fit's own prediction."""
        return np.asarray(np.append(-self.fit.predictor.coefficients[1:, 0], 1) @ self.within.effects)


def absorb(spec: Spec, source: Source, categories: Categories) -> Absorption:
    """`spec` is a plain straight line."""
    raw = require_rows(source.reduce(partial(digest_rows, terms=spec.terms), merge))
    means = np.append(raw.column_means, raw.target_mean)
    *sums, weights = source.reduce(partial(_first_sums, categories, means), add)
    effects = _effects(np.array(sums), weights, partial(_overlap, categories, source), len(categories.starts) > 2)
    for own, own_weights in zip(categories.each(effects), categories.each(weights), strict=True):
        own -= (own @ own_weights / own_weights.sum())[:, None]  # so that an unseen level's is 0
    within = Within(categories, effects, means)
    fit = train(spec, rows := mapped(source, within))
    if explained := _explained(fit.digest, raw):
        within = replace(within, explained=explained)
        fit = train(spec, rows := mapped(source, within))
    return Absorption(fit, raw, within, weights, rows)


def _columns(rows: Rows) -> list[Array]:
    """The features and the target."""
    columns = [*(rows.column(j) for j in range(rows.n_columns)), rows.targets[:, 0]]
    return [np.require(column, np.float64, ["C"]) for column in columns]


def _weights(rows: Rows) -> Array:
    return np.zeros(0) if rows.weights is None else np.array(rows.weights, np.float64)


def _first_sums(categories: Categories, means: Array, rows: Rows) -> Array:
    """Of each centred column at each level, and last of the weights."""
    codes, weights, columns = categories.codes(rows), _weights(rows), [*_columns(rows), np.ones(len(rows))]
    sums, shifts = np.zeros((len(columns), categories.starts[-1])), np.append(means, 0)
    deque(spread(lambda j: _add_at_levels(columns[j], shifts[j], codes, weights, sums[j]), range(len(columns))), 0)
    return sums


def _overlap(categories: Categories, source: Source, effects: Array) -> Array:
    """For each column, the weighted sum over each level's rows of all their effects."""
    return np.asarray(source.reduce(partial(_overlap_in, categories, effects), add))


def _overlap_in(categories: Categories, effects: Array, rows: Rows) -> Array:
    codes, weights, sums = categories.codes(rows), _weights(rows), np.zeros(effects.shape)
    deque(spread(lambda j: _add_overlap(effects[j], codes, weights, sums[j]), range(len(effects))), 0)
    return sums


def _effects(sums: Array, weights: Array, overlap: Callable[[Array], Array], are_crossed: bool) -> Array:
    """Solve `overlap(effects) = sums`, for all columns in the same passes."""
    direction = sums / weights
    if not are_crossed:
        return np.asarray(direction)
    effects, left = np.zeros(sums.shape), sums.copy()
    sizes = first = np.vecdot(left, direction)
    for _ in range(_MOST_STEPS):
        if not (is_open := sizes > _TOLERANCE**2 * first).any():
            return effects
        moved = overlap(direction)
        curvatures = np.vecdot(direction, moved)
        steps = np.divide(sizes, curvatures, out=np.zeros(len(sizes)), where=is_open & (curvatures > 0))
        effects += steps[:, None] * direction
        left -= steps[:, None] * moved
        scaled = left / weights
        before, sizes = sizes, np.vecdot(left, scaled) * (steps > 0)
        direction = scaled + (sizes / np.maximum(before, 1e-300))[:, None] * direction
    raise InputError(
        f"The absorbed effects did not settle in {_MOST_STEPS:,} passes, since few rows link the categories' levels. "
        "Absorb fewer categories."
    )


def _explained(within: Digest, raw: Digest) -> tuple[int, ...]:
    """The features of which the effects and the earlier features leave nothing."""
    least = np.sqrt(_EXPLAINED * raw.column_squares) / within.basis.scale
    kept = np.arange(within.terms.n_columns)
    while True:
        left = np.zeros(len(kept))
        diagonal = abs(triangle(within.factor[:, np.append(0, 1 + kept)]).diagonal())[1:]
        left[: len(diagonal)] = diagonal
        if not (is_explained := left <= least[kept]).any():
            return tuple(np.setdiff1d(np.arange(len(least)), kept).tolist())
        kept = np.delete(kept, is_explained.argmax())  # one at a time, since it may hide a later one's part
