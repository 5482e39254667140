"""Learning curves from digests: each slice of a training set is read once, and merged into the next size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fitline.analysis.folds import digest_pieces, fold_bounds
from fitline.analysis.model import Recipe
from fitline.analysis.scores import r_squared
from fitline.core.digest import Digest, merge
from fitline.core.rows import Source
from fitline.core.selection import Listed, Selection, Shuffled
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.solvers.system import System

DEFAULT_SIZES = (0.1, 0.325, 0.55, 0.775, 1.0)
SCORINGS = {"r2": "R²", "mse": "MSE", "neg_mean_squared_error": "negative MSE"}
Slices = list[Selection]  # a split's training rows, slice by slice, and last its held-out rows


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores as sizes × splits. It unpacks like the result of scikit-learn's `learning_curve`."""

    train_sizes: Array
    train_scores: Array
    test_scores: Array
    scoring: str
    degree: int | None

    def __iter__(self) -> Iterator[Array]:
        return iter((self.train_sizes, self.train_scores, self.test_scores))

    def __getitem__(self, index: int) -> Array:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 3


def row_counts(train_sizes: Any, most: int) -> Array:
    """Sizes given as shares of the largest training set or as whole numbers, as whole numbers."""
    sizes = np.atleast_1d(train_sizes)
    limit = 1 if sizes.dtype.kind == "f" else most
    if sizes.dtype.kind not in "fiu" or not sizes.size or not 0 < sizes.min() <= sizes.max() <= limit:
        raise InputError(
            f"train_sizes must be shares above 0 and up to 1, or row counts from 1 to {most}, not {train_sizes!r}."
        )
    return np.unique(np.clip((sizes * most).astype(int), 1, most) if sizes.dtype.kind == "f" else sizes)


def shuffled_slices(n: int, k: int, seed: int, train_sizes: Any) -> tuple[Array, list[Slices]]:
    bounds = fold_bounds(n, k)
    sizes = row_counts(train_sizes, n - max(stop - start for start, stop in bounds))
    cuts = list(pairwise([0, *sizes.tolist()]))
    return sizes, [
        [*(Shuffled(n, seed, stop + a, stop + b) for a, b in cuts), Shuffled(n, seed, start, stop)]
        for start, stop in bounds
    ]


def listed_slices(splits: list[tuple[Array, Array]], train_sizes: Any) -> tuple[Array, Iterator[Slices]]:
    sizes = row_counts(train_sizes, len(splits[0][0]))
    return sizes, ([Listed(np.sort(rows)) for rows in (*np.split(train, sizes)[:-1], test)] for train, test in splits)


def learn(
    recipe: Recipe, source: Source, sizes: Array, splits: Iterable[Slices], scoring: str, rough: bool = False
) -> Scores:
    scores = []
    with blas_for(recipe.terms.size):
        for slices in splits:
            *parts, test = digest_pieces(source, slices, recipe.terms, rough)
            scores.append([_score(recipe, train, test, scoring) for train in accumulate(parts, merge)])
    train_scores, test_scores = np.transpose(scores)
    return Scores(sizes, train_scores, test_scores, scoring, recipe.terms.degree)


def _score(recipe: Recipe, train: Digest | None, test: Digest | None, scoring: str) -> list[float]:
    if not (train and test):
        return [np.nan, np.nan]
    theta, scores = System(train, recipe.objective).best_theta(), []
    for digest in train, test:
        squares = digest.squared_errors(train.basis, theta)
        mse = squares.mean() / digest.weight
        scores.append(
            r_squared(squares, digest.total_squares, digest.rows)
            if scoring == "r2"
            else mse
            if scoring == "mse"
            else -mse
        )
    return scores
