"""Any number of a column's levels, numbered: those of an absorbed category, or the groups that each get a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.batches import Batches
from fitline.features.encoding import GAP, UNSEEN, labels_of, numbers_of
from fitline.features.row_filter import RowFilter, Tally
from fitline.reading import Table, cells_of

_WAITING = 2_000_000  # rows


def comparable(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column as text or as numbers, in which a gap is a level too. Letter case counts, as it does in many ids."""
    if frame.schema[name] == pl.String:
        return labels_of(frame, name)
    numbers = numbers_of(frame, name)
    has_gaps = frame.get_column(name).has_nulls()
    if max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0)) >= 2**53:
        raise InputError(f"The numbers in {name!r} are too long to tell apart. Read them as text, with --categorical.")
    return pl.Series("cells", np.nan_to_num(numbers, nan=np.inf) if has_gaps else numbers)


@dataclass(frozen=True, eq=False)
class LevelIndex:
    column: str
    levels: pl.Series  # as `comparable` gives them, in rising order
    labels: pl.Series | None = None  # as text, where that is wanted

    def codes(self, frame: pl.DataFrame) -> Array:
        """Each row's place among the levels, or UNSEEN."""
        cells = comparable(frame, self.column)
        if self._by_number is None or cells.dtype == pl.String:
            places = pl.int_range(len(self.levels), dtype=pl.Int32, eager=True)
            return cells.replace_strict(self.levels, places, default=UNSEEN).to_numpy()
        steps = np.clip(cells.to_numpy() - self.levels[0], -1, len(self._by_number) - 1)
        whole = steps.astype(np.intp)
        return np.where(whole == steps, self._by_number[whole], UNSEEN)

    @cached_property
    def _by_number(self) -> Array | None:
        """For whole numbers that lie close together, the code of each from the first, and then UNSEEN."""
        if self.levels.dtype == pl.String or not self.levels[-1] - self.levels[0] < 10 * len(self.levels) + 10**5:
            return None
        steps = self.levels.to_numpy() - self.levels[0]
        if (steps % 1).any():
            return None
        codes = np.full(int(steps[-1]) + 2, UNSEEN, np.int32)
        codes[steps.astype(np.intp)] = np.arange(len(steps))
        return codes


def index_levels(batches: Batches, row_filter: RowFilter, names: Sequence[str], labelled: bool) -> list[LevelIndex]:
    found = batches.reduce("Finding the levels", partial(_levels_in, row_filter, names, labelled), _join)
    indexes = []
    for name, pieces in zip(names, found, strict=True):
        levels = _distinct(pieces).sort("level")
        labels = labels_of(levels, "cell").fill_null(GAP) if labelled else None
        indexes.append(LevelIndex(name, cells_of(levels, "level"), labels))
    return indexes


_Found = list[list[pl.DataFrame]]  # for each column, pieces of its levels, with their cells if those are wanted


def _levels_in(
    row_filter: RowFilter, names: Sequence[str], labelled: bool, part: int, frames: Iterator[pl.DataFrame], table: Table
) -> _Found:
    found: _Found = [[] for _ in names]
    for frame in frames:
        kept = row_filter.apply(frame, Tally())
        pieces = [pl.DataFrame({"level": comparable(kept, name)}) for name in names]
        if labelled:
            pieces = [piece.with_columns(cell=cells_of(kept, name)) for piece, name in zip(pieces, names, strict=True)]
        found = _join(found, [[piece] for piece in pieces])
    return [[_distinct(pieces)] if pieces else [] for pieces in found]


def _join(first: _Found, second: _Found) -> _Found:
    """Pieces are merged once they have doubled, so that millions of levels are not gone through for every batch."""
    joined = (a + b for a, b in zip(first, second, strict=True))
    return [
        [_distinct(each)] if each and sum(map(len, each)) > 2 * len(each[0]) + _WAITING else each for each in joined
    ]


def _distinct(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(pieces).unique("level", keep="first" if pieces[0].width > 1 else "any")


@dataclass(frozen=True)
class LevelKeys:
    """Keys with several numbers for each row: its code in each index, and last any key of its cluster or time."""

    indexes: Sequence[LevelIndex]
    errors: ErrorKeys | None = None

    def keys(self, frame: pl.DataFrame) -> Array:
        columns = [index.codes(frame) for index in self.indexes]
        return np.array([*columns, self.errors.keys(frame).view(np.int64)] if self.errors else columns).T


@dataclass(frozen=True)
class ErrorKeys:
    """The cluster or the time of each row. Polars hashes text far faster than the folds' lasting keys are made."""

    name: str
    is_time: bool

    def keys(self, frame: pl.DataFrame) -> Array:
        if self.is_time:
            return numbers_of(frame, self.name)
        return comparable(frame, self.name).hash().to_numpy()
