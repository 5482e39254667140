"""Any number of a column's levels, numbered: those of an absorbed category, or the groups that each get a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from fitline.core.types import Array
from fitline.features.batches import Batches
from fitline.features.encoding import GAP, UNSEEN, labels_of, numbers_of
from fitline.features.row_filter import RowFilter, Tally
from fitline.reading import Table, cells_of


def comparable(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column of text without its case or a final period, or else as numbers. A gap is a level too."""
    if frame.schema[name] == pl.String:
        return labels_of(frame, name).str.to_lowercase().str.strip_suffix(".")
    return pl.Series("cells", numbers_of(frame, name)).fill_nan(np.inf)


@dataclass(frozen=True, eq=False)
class LevelIndex:
    column: str
    levels: pl.Series  # as `comparable` gives them, in rising order
    labels: pl.Series | None = None  # as the table first spells each, where that is wanted

    def codes(self, frame: pl.DataFrame) -> Array:
        """Each row's place among the levels, or UNSEEN."""
        places = pl.int_range(len(self.levels), dtype=pl.Int32, eager=True)
        return comparable(frame, self.column).replace_strict(self.levels, places, default=UNSEEN).to_numpy()


def index_levels(batches: Batches, row_filter: RowFilter, names: Sequence[str], labelled: bool) -> list[LevelIndex]:
    found = batches.reduce("Finding the levels", partial(_levels_in, row_filter, names), _join)
    indexes = []
    for name, pieces in zip(names, found, strict=True):
        levels = _distinct(pieces).sort("level")
        labels = labels_of(levels, "cell").fill_null(GAP) if labelled else None
        indexes.append(LevelIndex(name, cells_of(levels, "level"), labels))
    return indexes


_Found = list[list[pl.DataFrame]]  # for each column, pieces of its levels, each with one of its cells


def _levels_in(
    row_filter: RowFilter, names: Sequence[str], part: int, frames: Iterator[pl.DataFrame], table: Table
) -> _Found:
    found: _Found = [[] for _ in names]
    for frame in frames:
        kept = row_filter.apply(frame, Tally())
        own = (pl.DataFrame({"level": comparable(kept, name), "cell": cells_of(kept, name)}) for name in names)
        found = _join(found, [[_distinct([piece])] for piece in own])
    return found


def _join(first: _Found, second: _Found) -> _Found:
    """Pieces are merged once they have doubled, so that millions of levels are not gone through for every batch."""
    joined = (a + b for a, b in zip(first, second, strict=True))
    return [[_distinct(each)] if each and sum(map(len, each)) > 2 * len(each[0]) else each for each in joined]


def _distinct(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(pieces).unique("level", keep="first")


@dataclass(frozen=True)
class LevelKeys:
    """Keys with several numbers for each row: its code in each index, and last any key of its cluster or time."""

    indexes: Sequence[LevelIndex]
    errors: ErrorKeys | None = None

    def keys(self, frame: pl.DataFrame) -> Array:
        columns = [index.codes(frame) for index in self.indexes]
        return np.column_stack([*columns, self.errors.keys(frame).view(np.int64)] if self.errors else columns)


@dataclass(frozen=True)
class ErrorKeys:
    """The cluster or the time of each row. Polars hashes text far faster than the folds' lasting keys are made."""

    name: str
    is_time: bool

    def keys(self, frame: pl.DataFrame) -> Array:
        return numbers_of(frame, self.name) if self.is_time else comparable(frame, self.name).hash().to_numpy()
