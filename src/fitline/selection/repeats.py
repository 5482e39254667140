"""Folds for rows that repeat each other, and would be predicted by their twins if they were dealt one by one."""

from __future__ import annotations

from functools import partial

import numpy as np

from fitline.core.keys import Census, census, column_key, feature_key, row_key, scrambled_key, target_key
from fitline.core.rows import Source
from fitline.core.subsets import sample_of
from fitline.core.types import Array
from fitline.selection.folds import COPIES, FEW_KEYS, REPLICATES, FoldChoices, Folds, keyed_folds, shuffled_folds

_CROWDED = 10  # rows at each point, on average
_FEW_VALUES = 12
_SAMPLED_CELLS = 2_000_000


def folds_for_repeats(source: Source, k: int, seed: int) -> FoldChoices:
    """Folds that keep replicates together if there are any, and else shuffled ones.

    A held-out point tests whether the model holds between the points that it was given. Where there may be
    nothing between them, as with ratings from 1 to 5, there are also lenient folds that share the points.
    """
    shuffled = shuffled_folds(len(source), k, seed)
    if not census(source, partial(column_key, 0), seed).repeats:  # far quicker than a key of all the columns
        return FoldChoices(shuffled)
    points = census(source, feature_key, seed)
    if not points.repeats:
        return FoldChoices(shuffled)
    count = len(points.keys) if points.complete else np.inf
    has_hub = count > _FEW_VALUES and points.largest > len(source) / k  # such as the zeros of an amount
    is_crowded = len(source) >= _CROWDED * count
    by_point = keyed_folds(feature_key, points, k, seed, REPLICATES, ends=_end_points(source, points, seed))
    if not (has_hub or is_crowded or count < 3 * (1 + source.n_columns)):
        return FoldChoices(by_point)
    columns = _distinct_values(source)
    indicators = sum(len(values) <= 2 for values in columns)
    if count < 3 * (1 + indicators):  # each point has a coefficient almost to itself, which no other point can give
        return FoldChoices(_by_copies(source, k, seed, points, indicators) or shuffled)
    if has_hub or (is_crowded and all(map(_is_discrete, columns))):
        return FoldChoices(by_point, _by_copies(source, k, seed, points, indicators) or shuffled)
    return FoldChoices(by_point)


def _end_points(source: Source, points: Census, seed: int) -> Array | None:
    """Among a few points, those at the ends of a column's range, if enough lie between.

    Holding one out would test a long extrapolation, which says little of the fit within the range.
    """
    if len(points.keys) > FEW_KEYS:
        return None
    sample = sample_of(source, 1000)
    x = sample.matrix()
    x = x[:, [len(np.unique(column)) > 2 for column in x.T]]
    at_end = ((x == x.min(axis=0)) | (x == x.max(axis=0))).any(axis=1)
    ends = np.isin(points.keys, scrambled_key(feature_key, seed, sample)[at_end])
    return ends if ends.any() and np.count_nonzero(~ends) >= max(3, len(ends) / 2) else None


def _distinct_values(source: Source) -> list[Array]:
    """Each column's different values in a sample."""
    sample = sample_of(source, min(2000, max(200, _SAMPLED_CELLS // source.n_columns)))
    return [np.unique(column) for column in sample.matrix().T]


def _is_discrete(values: Array) -> bool:
    return len(values) <= _FEW_VALUES or bool(np.median(np.diff(values)) == 1 and not (values % 1).any())


def _by_copies(source: Source, k: int, seed: int, points: Census, indicators: int) -> Folds | None:
    """Folds that keep equal rows together, or None if there are none but those that chance or a formula gives."""
    rows = census(source, row_key, seed)
    count = len(rows.keys)
    if not rows.repeats or rows.largest > len(source) / k:
        return None
    is_formula = count < 1.5 * (1 + indicators) or (count == len(points.keys) and len(source) >= _CROWDED * count)
    # Rounded targets meet by chance, and holding out one value at a point would shift the mean of the others.
    is_chance = 2 * len(census(source, target_key, seed).keys) < count or rows.counts.min() < rows.largest / 3
    return None if is_formula or is_chance else keyed_folds(row_key, rows, k, seed, COPIES)
