"""Learning curves from digests: each slice of a training set is read once, and merged into the next size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from fitline.core.digest import Digest, merge
from fitline.core.rows import Source
from fitline.core.subsets import Listed, Shuffled, Subset
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.spec import Spec
from fitline.fitting.train import penalty_of
from fitline.selection.folds import SHUFFLED, Folds, fold_bounds
from fitline.selection.scores import ErrorSums, r_squared
from fitline.selection.scoring import Scorer
from fitline.selection.splits import Split, digest_pieces

DEFAULT_SIZES = (0.1, 0.325, 0.55, 0.775, 1.0)
SCORINGS = {"r2": "R²", "mse": "MSE", "neg_mean_squared_error": "negative MSE"}
Slices = list[Subset]  # a split's training rows, slice by slice, and last its held-out rows
Point = tuple[ErrorSums, ErrorSums] | None  # training and held-out errors at one size, if both sides have weight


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


def row_counts(train_sizes: ArrayLike, most: int) -> Array:
    """Sizes given as shares of the largest training set or as whole numbers, as whole numbers."""
    sizes = np.atleast_1d(train_sizes)
    limit = 1 if sizes.dtype.kind == "f" else most
    if sizes.dtype.kind not in "fiu" or not sizes.size or not 0 < sizes.min() <= sizes.max() <= limit:
        raise InputError(
            f"train_sizes must be shares above 0 and up to 1, or row counts from 1 to {most}, not {train_sizes!r}."
        )
    return np.unique(np.clip((sizes * most).astype(int), 1, most) if sizes.dtype.kind == "f" else sizes)


def shuffled_slices(folds: Folds, source: Source, seed: int, train_sizes: ArrayLike) -> tuple[Array, Iterable[Slices]]:
    """The sizes, and each split's training rows cut to them in a random order."""
    if folds.kind != SHUFFLED:
        return listed_slices(folds.row_numbers(source), train_sizes, np.random.default_rng(seed))
    n = len(source)
    bounds = fold_bounds(n, len(folds.pieces))
    sizes = row_counts(train_sizes, n - max(stop - start for start, stop in bounds))
    cuts = list(pairwise([0, *sizes.tolist()]))
    return sizes, [
        [*(Shuffled(n, seed, stop + a, stop + b) for a, b in cuts), Shuffled(n, seed, start, stop)]
        for start, stop in bounds
    ]


def listed_slices(
    splits: list[tuple[Array, Array]], train_sizes: ArrayLike, rng: np.random.Generator | None
) -> tuple[Array, Iterable[Slices]]:
    """The same for listed splits, whose training rows keep their order unless there is an `rng`."""
    sizes = row_counts(train_sizes, len(splits[0][0]))

    def slices(train: Array, test: Array) -> Slices:
        parts = np.split(rng.permutation(train) if rng else train, sizes)[:-1]
        return [Listed(np.sort(rows)) for rows in (*parts, test)]

    return sizes, (slices(train, test) for train, test in splits)


def learn(spec: Spec, source: Source, splits: Iterable[Slices], rough: bool = False) -> list[list[Point]]:
    """Errors as splits × sizes."""
    with blas_for(spec.terms.size):
        return [_points(spec, source, slices, rough) for slices in splits]


def _points(spec: Spec, source: Source, slices: Slices, rough: bool) -> list[Point]:
    *parts, test = digest_pieces(source, slices, spec.terms, rough)
    trains = accumulate(parts, merge)
    splits = [Split(size, slices[-1], train, test) for size, train in enumerate(trains) if train and test]
    points: list[Point] = [None] * len(parts)
    if splits:
        scorer = Scorer.of(spec, source, splits, penalty_of(spec), np.array([spec.strength]), [spec.extrapolation])
        for split, scored in zip(splits, scorer.score(spec.degree)[spec.extrapolation], strict=True):
            points[split.number] = _errors(split.train, scored.train_squares[0]), _errors(split.test, scored.squares[0])
    return points


def _errors(digest: Digest, squares: Array) -> ErrorSums:
    return ErrorSums(digest.rows, digest.weight, digest.target_mean, digest.total_squares, squares, np.nan * squares)


def scores_of(
    points: list[list[Point]], sizes: Array, scoring: str, degree: int | None, pooled: bool = False
) -> Scores:
    """The scores of errors that come as splits × sizes.

    If `pooled`, held-out R² is measured against the variance of all held-out rows, as a selection's is. So it is
    where a split has a row or two, which have next to no variance of their own.
    """
    train_scores, test_scores = np.full((2, len(sizes), len(points)), np.nan)
    for size, at_size in enumerate(zip(*points, strict=True)):
        scored = {split: point for split, point in enumerate(at_size) if point}
        tests = [test for _, test in scored.values()]
        together = reduce(ErrorSums.merge, tests) if any(pooled or test.rows < 3 for test in tests) else None
        for split, (train, test) in scored.items():
            train_scores[size, split] = _score(train, train, scoring)
            test_scores[size, split] = _score(test, together or test, scoring)
    return Scores(sizes, train_scores, test_scores, scoring, degree)


def _score(errors: ErrorSums, baseline: ErrorSums, scoring: str) -> float:
    if scoring == "r2":
        return r_squared(errors.squares / errors.weight, baseline.total_squares / baseline.weight, baseline.rows)
    return errors.mse if scoring == "mse" else -errors.mse
