"""Least squares beside an effect for each level of some categories, without a column for any of them.

The effects of each column are found first, by conjugate gradients, and what they leave is fitted in a second pass.
Rows carry their level in each category as the first columns of their keys.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from fitline.core.compiling import kernel
from fitline.core.digest import Digest, digest_rows, merge, require_rows
from fitline.core.factor import triangle
from fitline.core.rows import Rows, Source
from fitline.core.subsets import mapped
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.fitting.train import train

_TOLERANCE, _MOST_STEPS = 1e-10, 5000
_EXPLAINED = 1e-13  # of a column's variance: what is left of it when effects and earlier columns explain it wholly


@dataclass(frozen=True, eq=False)
class Categories:
    """Their levels are numbered end to end."""

    starts: Array  # of each one's levels, and last the number of all

    def codes(self, rows: Rows) -> Array:
        assert rows.keys is not None
        return np.ascontiguousarray(rows.keys[:, : len(self.starts) - 1] + self.starts[:-1])

    def each(self, values: Array) -> list[Array]:
        return np.split(values, self.starts[1:-1])

    def sums(self, rows: Rows, values: Array | None, effects: Array) -> Array:
        """At each level, the weighted sums of the `values` less the rows' effects. Without values, those are 0."""
        sums, weights = np.zeros(effects.shape), np.zeros(0) if rows.weights is None else rows.weights.astype(float)
        values = effects[:0] if values is None else values
        _add_by_level(values, self.codes(rows), weights, effects, sums, np.empty(effects.shape[1]))
        return sums


@kernel
def _add_by_level(values: Array, codes: Array, weights: Array, effects: Array, sums: Array, left: Array) -> None:
    """`left` has room for one row."""
    for row in range(len(codes)):
        for column in range(len(left)):
            left[column] = values[row, column] if len(values) else 0.0
        for category in range(codes.shape[1]):
            for column in range(len(left)):
                left[column] -= effects[codes[row, category], column]
        weight = weights[row] if len(weights) else 1.0
        for category in range(codes.shape[1]):
            for column in range(len(left)):
                sums[codes[row, category], column] += weight * left[column]


@dataclass(frozen=True, eq=False)
class Within:
    """Takes the effects out of rows. Each column keeps its mean."""

    categories: Categories
    effects: Array  # levels × (features and the target)
    means: Array
    explained: tuple[int, ...] = ()  # features, which become constant

    def __call__(self, rows: Rows) -> Rows:
        values = _values(rows)
        for codes in self.categories.codes(rows).T:
            values -= self.effects.take(codes, axis=0)
        values[:, self.explained] = self.means[list(self.explained)]
        return replace(rows, x=values[:, :-1], y=values[:, -1:])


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
        return np.asarray(self.within.effects @ np.append(-self.fit.predictor.coefficients[1:, 0], 1))


def absorb(spec: Spec, source: Source, categories: Categories) -> Absorption:
    """`spec` is a plain straight line."""
    raw = require_rows(source.reduce(partial(digest_rows, terms=spec.terms), merge))
    means = np.append(raw.column_means, raw.target_mean)
    sums = source.reduce(partial(_first_sums, categories, means), add)
    weights = sums[:, -1].copy()
    effects = _effects(sums[:, :-1], weights, partial(_overlap, categories, source), len(categories.starts) > 2)
    for own, own_weights in zip(categories.each(effects), categories.each(weights), strict=True):
        own -= own_weights @ own / own_weights.sum()  # so that an unseen level's is 0
    within = Within(categories, effects, means)
    fit = train(spec, rows := mapped(source, within))
    if explained := _explained(fit.digest, raw):
        within = replace(within, explained=explained)
        fit = train(spec, rows := mapped(source, within))
    return Absorption(fit, raw, within, weights, rows)


def _values(rows: Rows, extra: int = 0) -> Array:
    """A fresh array of the features, the target, and some columns of ones."""
    values = np.empty((len(rows), rows.n_columns + 1 + extra))
    values[:, : rows.n_columns], values[:, rows.n_columns] = rows.matrix(), rows.targets[:, 0]
    values[:, rows.n_columns + 1 :] = 1
    return values


def _first_sums(categories: Categories, means: Array, rows: Rows) -> Array:
    """Of each centred column at each level, and last of the weights."""
    values = _values(rows, extra=1)
    values -= np.append(means, 0)
    return categories.sums(rows, values, np.zeros((categories.starts[-1], values.shape[1])))


def _overlap(categories: Categories, source: Source, effects: Array) -> Array:
    return np.asarray(-source.reduce(partial(categories.sums, values=None, effects=effects), add))


def _effects(sums: Array, weights: Array, overlap: Callable[[Array], Array], are_crossed: bool) -> Array:
    """Solve `overlap(effects) = sums`, for all columns in the same passes."""
    direction = sums / weights[:, None]
    if not are_crossed:
        return np.asarray(direction)
    effects, left = np.zeros(sums.shape), sums.copy()
    sizes = first = np.einsum("lc,lc->c", left, direction)
    for _ in range(_MOST_STEPS):
        if not (is_open := sizes > _TOLERANCE**2 * first).any():
            return effects
        moved = overlap(direction)
        curvatures = np.einsum("lc,lc->c", direction, moved)
        steps = np.divide(sizes, curvatures, out=np.zeros(len(sizes)), where=is_open & (curvatures > 0))
        effects += steps * direction
        left -= steps * moved
        scaled = left / weights[:, None]
        before, sizes = sizes, np.einsum("lc,lc->c", left, scaled) * (steps > 0)
        direction = scaled + sizes / np.maximum(before, 1e-300) * direction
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
