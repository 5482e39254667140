"""Folds for rows that repeat each other, and would be predicted by their twins if they were dealt one by one."""

from functools import partial
from itertools import islice

import numpy as np

from fitline.core.keys import (
    Census,
    Key,
    bits_of,
    census,
    column_key,
    combine,
    feature_key,
    row_key,
    scrambled_key,
    target_key,
)
from fitline.core.rows import Rows, Source
from fitline.core.subsets import sample_of
from fitline.core.types import Array
from fitline.selection.doses import SAMPLED, Dose, doses_in
from fitline.selection.folds import COPIES, FEW_KEYS, REPLICATES, FoldChoices, Folds, keyed_folds, shuffled_folds

_CROWDED = 5  # rows at each point, on average
_FEW_VALUES = 12
_SAMPLED_CELLS = 500_000


def folds_for_repeats(source: Source, k: int, seed: int, has_past: bool = False, coded_levels: int = 0) -> FoldChoices:
    """Folds that keep replicates or copies together if there are any, and else shuffled ones.

    If a model `has_past` rows, these alone are no design.
    """
    sample = sample_of(source, min(SAMPLED, max(200, _SAMPLED_CELLS // source.n_columns)))
    shuffled = shuffled_folds(len(source), k, seed)
    if not len(sample):
        return FoldChoices(shuffled)
    # One column's census is far quicker than that of all, and clears most tables.
    points = census(source, partial(column_key, 0), seed)
    if points.repeats:
        points = census(source, feature_key, seed)
    if copies := _by_partial_copies(source, sample, points, k, seed):
        return FoldChoices(copies)
    choices = _by_points(source, sample, points, k, seed, coded_levels) if points.repeats else FoldChoices(shuffled)
    if has_past or not (dose := next(filter(_is_designed, doses_in(sample)), None)):
        return choices
    # Replicates of a dose may differ in a run number, or in the last digits.
    levels = census(source, dose.key, seed)
    by_dose = keyed_folds(
        dose.key, levels, k, seed, REPLICATES, ends=_ends(sample, [dose.column], dose.key, levels, seed)
    )
    return FoldChoices(by_dose, choices.for_one_model if levels.rows_per_key >= _CROWDED else None)


def _is_designed(dose: Dose) -> bool:
    is_balanced = dose.counts.max() <= 2 * dose.counts.min()
    return bool(len(dose.levels) >= 5 and is_balanced and (dose.is_uneven or dose.is_jittered))


def _by_points(source: Source, sample: Rows, points: Census, k: int, seed: int, coded_levels: int) -> FoldChoices:
    """Folds that keep rows with equal features together.

    A held-out point tests whether the model holds between the points that it was given. Where there may be
    nothing between them, as with ratings from 1 to 5, there are also lenient folds that share the points.
    """
    count = len(points.keys) if points.complete else len(source) / points.rows_per_key if coded_levels else np.inf
    columns = [np.unique(column) for column in sample.matrix().T]
    indicators = coded_levels + sum(len(values) <= 2 for values in columns)
    if count < 3 * (1 + indicators):  # each point has a coefficient almost to itself, which no other point can give
        return FoldChoices(_by_copies(source, points, indicators, k, seed))
    lenient = None
    if len(source) >= _CROWDED * count and all(map(_is_discrete, columns)):
        lenient = _by_copies(source, points, indicators, k, seed)
    key: Key = feature_key
    if count > _FEW_VALUES and len(hubs := _hubs(sample)):
        key = partial(_key_but_for_hubs, hubs)
        points = census(source, key, seed)
    numeric = [column for column, values in enumerate(columns) if len(values) > 2]
    by_point = keyed_folds(key, points, k, seed, REPLICATES, ends=_ends(sample, numeric, key, points, seed))
    return FoldChoices(by_point, lenient)


def _hubs(sample: Rows) -> Array:
    """The keys of points with far more rows than the others, such as zeros or gaps, which fresh rows will share."""
    keys, targets = feature_key(sample), target_key(sample)
    points, counts = np.unique(keys, return_counts=True)
    is_large = counts >= max(_CROWDED, len(sample) / 100, 5 * np.median(counts))
    are_copies = [len(np.unique(targets[keys == point])) == 1 for point in points[is_large]]
    return np.asarray(points[is_large][~np.array(are_copies, bool)])


def _key_but_for_hubs(hubs: Array, rows: Rows) -> Array:
    """The feature key, except that each row of a hub has a key to itself."""
    keys = feature_key(rows)
    at_hub = np.flatnonzero(np.isin(keys, hubs))
    keys[at_hub] = rows.offset + at_hub
    return keys


def _is_discrete(values: Array) -> bool:
    return len(values) <= _FEW_VALUES or bool(np.median(np.diff(values)) == 1 and not (values % 1).any())


def _ends(sample: Rows, columns: list[int], key: Key, points: Census, seed: int) -> Array | None:
    """Among a few points, those at the ends of these columns' ranges, if enough lie between.

    Holding one out would test a long extrapolation, which says little of the fit within the range.
    """
    if len(points.keys) > FEW_KEYS:
        return None
    x = sample.matrix()[:, columns]
    at_end = ((x == x.min(axis=0)) | (x == x.max(axis=0))).any(axis=1)
    ends = np.isin(points.keys, scrambled_key(key, seed, sample)[at_end])
    return ends if ends.any() and np.count_nonzero(~ends) >= max(3, len(ends) / 2) else None


def _by_copies(source: Source, points: Census, indicators: int, k: int, seed: int) -> Folds:
    """Folds that keep equal rows together, or shuffled ones if only chance or a formula makes rows equal."""
    rows = census(source, row_key, seed)
    shuffled = shuffled_folds(len(source), k, seed)
    if not rows.repeats or rows.largest > len(source) / k:
        return shuffled
    count = len(rows.keys)
    is_formula = count < 1.5 * (1 + indicators) or (count == len(points.keys) and rows.rows_per_key >= 2 * _CROWDED)
    # Rounded targets meet by chance, and holding out one value at a point would shift the mean of the others.
    is_chance = 2 * len(census(source, target_key, seed).keys) < count or rows.counts.min() < rows.largest / 3
    return shuffled if is_formula or is_chance else keyed_folds(row_key, rows, k, seed, COPIES)


def _by_partial_copies(source: Source, sample: Rows, points: Census, k: int, seed: int) -> Folds | None:
    """Folds for copies that differ in some column, such as their source, but share a fine target and feature."""
    if not _is_fine(target_key(sample)):
        return None
    least = 1.1 * points.rows_per_key
    targets = census(source, target_key, seed).rows_per_key
    if targets < least:
        return None
    fine = (column for column in range(source.n_columns) if _is_fine(sample.column(column)))
    for column in islice(fine, 3):
        values = census(source, partial(column_key, column), seed).rows_per_key
        if values < least:
            continue
        key = partial(_target_and_column_key, column)
        pairs = census(source, key, seed)
        # Most rows that repeat the one must repeat the other too, which rounding and common values do not bring about.
        if pairs.rows_per_key > max(least, (1 + values) / 2, targets / 3):
            return keyed_folds(key, pairs, k, seed, COPIES)
    return None


def _is_fine(values: Array) -> bool:
    return len(np.unique(values)) > 2 * _FEW_VALUES


def _target_and_column_key(column: int, rows: Rows) -> Array:
    return combine([target_key(rows), bits_of(rows.column(column))])
