"""Folds for a table's rows: shuffled, by group, or forward in time."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.analysis.folds import Folds
from fitline.core.selection import Listed, Selection
from fitline.errors import InputError
from fitline.tables.encoding import labels_of, level_keys, numbers_of
from fitline.tables.options import FitOptions

FOLDS = 5


class Validation(NamedTuple):
    folds: Folds
    label: str


def validation(sample: pl.DataFrame, column: str | None, options: FitOptions) -> Validation:
    n = sample.height
    if n < 2:
        raise InputError("The table has only one usable row, and a fit needs at least two. Add rows.")
    if column is None:
        return Validation(Folds.shuffled(n, min(FOLDS, n), options.seed), f"{min(FOLDS, n)} folds")
    flag = "--group" if options.time is None else "--time"
    if sample.get_column(column).has_nulls():
        raise InputError(f"{flag} needs a value in every row, but {column} has gaps. Fill them, or add --missing drop.")
    is_text = sample.get_column(column).dtype == pl.String
    values = (
        level_keys(labels_of(sample, column, "")).rank("dense").to_numpy() if is_text else numbers_of(sample, column)
    )
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError(f"{flag} needs at least two different values, but {column} has one. Choose another column.")
    if options.time is None:
        k, loads, fold = min(FOLDS, len(sizes)), [0] * min(FOLDS, len(sizes)), np.zeros(len(sizes), int)
        for group in np.lexsort((np.random.default_rng(options.seed).random(len(sizes)), -sizes)):  # the largest first
            fold[group] = loads.index(min(loads))
            loads[fold[group]] += sizes[group]
        pieces: list[Selection] = [Listed(np.flatnonzero(fold[codes] == i)) for i in range(k)]
        return Validation(Folds.each_held_out(pieces), f"{k} folds by {column}")
    # The later half is predicted block by block, each from all that came before. Equal times stay together.
    block = np.maximum((np.cumsum(sizes) - 1) * 2 * FOLDS // n - FOLDS, -1)
    block[0] = -1
    blocks = [*np.unique(block[block >= 0]), -1]
    pieces = [Listed(np.flatnonzero(block[codes] == i)) for i in blocks]
    return Validation(
        Folds(pieces, [(*range(i), len(blocks) - 1) for i in range(len(blocks) - 1)]), f"on later {column}"
    )
