"""What one pass learns of a table: each column's gaps, range and levels, and a bounded sample of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from fitline.core.keys import bits_of, scramble
from fitline.core.subsets import sample_size
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.batches import Batches
from fitline.features.encoding import CALENDAR, Column, labels_of, numbers_of
from fitline.features.preparation import RowPlaces
from fitline.features.row_filter import ROW, RowFilter, Tally, row_name
from fitline.notes import Note
from fitline.reading import FILE, Remarks, Table

_LOT = " lot"
_MOST_COUNTED = 20_000  # distinct texts in a column


@dataclass
class Profile:
    size: int  # of the sample
    counts: list[int] = field(default_factory=list)  # of the rows in each part that pass the filter
    checksums: dict[int, int] = field(default_factory=dict)  # of each file's targets, in their order
    tally: Tally = field(default_factory=Tally)
    gaps: Counter[str] = field(default_factory=Counter)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    levels: dict[tuple[str, str], Counter[str] | None] = field(default_factory=dict)  # None: too many to count
    drawn: list[pl.DataFrame] = field(default_factory=list)
    extremes: list[pl.DataFrame] = field(default_factory=list)  # rows that set a column's low or high
    remarks: Remarks = field(default_factory=Remarks)  # the reader's
    files: list[str] = field(default_factory=list)  # the name of each, which is empty if there is only one
    _drawn_rows: int = 0
    _cutoff: int = 2**64 - 1

    @property
    def rows(self) -> int:
        return sum(self.counts)

    @property
    def is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return self.rows <= self.size

    @property
    def with_extremes(self) -> pl.DataFrame:
        """The sample, and the rows outside it that set a column's low or high."""
        if self.is_whole or not self.extremes:
            return self.sample
        extremes = pl.concat(self.extremes)
        return pl.concat([self.sample, extremes.filter(extremes[_LOT] > self.sample[_LOT].max())])

    def row_name(self, frame: pl.DataFrame, index: int) -> str:
        """Where a row of the sample or the extremes stands in its file."""
        return row_name(frame[ROW][index], self.files[frame[FILE][index]])

    @property
    def notes(self) -> list[Note]:
        return self.remarks.notes + self.tally.notes

    @property
    def sample(self) -> pl.DataFrame:
        """The rows with the lowest random lots, in the table's order: all rows, or a uniform sample."""
        if len(self.drawn) > 1 or self.drawn[0].height > self.size:
            rows = pl.concat(self.drawn, rechunk=True)
            if rows.height > self.size:
                self._cutoff = int(np.partition(rows[_LOT].to_numpy(), self.size - 1)[self.size - 1])
                rows = rows.filter(rows[_LOT].to_numpy() <= self._cutoff)
            self.drawn, self._drawn_rows = [rows], rows.height
        return self.drawn[0]

    def add(self, frame: pl.DataFrame, columns: Sequence[Column], seed: int) -> None:
        lots = scramble(RowPlaces().keys(frame), seed)

        def tagged(rows: Array) -> pl.DataFrame:
            return frame[rows].hstack([pl.Series(_LOT, lots[rows])])

        self.counts[-1] += frame.height
        self._draw(tagged(np.flatnonzero(lots <= self._cutoff)))
        records: set[np.intp] = set()
        self.gaps.update({column.name: column.null_count() for column in frame.get_columns()})
        for name, kind in columns:
            gaps = frame.get_column(name).null_count()
            if kind != "text" and gaps < frame.height:
                values = numbers_of(frame, name)
                ends = (np.nanargmin(values), np.nanargmax(values)) if gaps else (values.argmin(), values.argmax())
                if self._widen(name, float(values[ends[0]]), float(values[ends[1]])):
                    records.update(ends)
            for part in {"text": [""], "date": list(CALENDAR)}.get(kind, []):
                if self.levels.get((name, part), Counter()) is not None:
                    self._count((name, part), Counter(dict(labels_of(frame, name, part).value_counts().iter_rows())))
        if records:
            self.extremes.append(tagged(np.array(sorted(records))))

    def merge(self, later: Profile) -> Profile:
        """This profile, extended in place, since a copy for each of thousands of files would add up."""
        self.counts += later.counts
        self.checksums |= later.checksums
        self.tally.add(later.tally)
        self.gaps.update(later.gaps)
        self.extremes += later.extremes
        self.remarks.add(later.remarks)
        for frame in later.drawn:
            self._draw(frame)
        for name, ends in later.ranges.items():
            self._widen(name, *ends)
        for key, counts in later.levels.items():
            self._count(key, counts)
        return self

    def _draw(self, frame: pl.DataFrame) -> None:
        self.drawn.append(frame)
        self._drawn_rows += frame.height
        if self._drawn_rows > 2 * self.size:
            self.drawn = [self.sample]

    def _widen(self, name: str, low: float, high: float) -> bool:
        before = self.ranges.get(name, (np.inf, -np.inf))
        self.ranges[name] = min(low, before[0]), max(high, before[1])
        return self.ranges[name] != before

    def _count(self, key: tuple[str, str], more: Counter[str] | None) -> None:
        if (counts := self.levels.setdefault(key, Counter())) is not None:
            counts.update(more)
            self.levels[key] = counts if more is not None and len(counts) <= _MOST_COUNTED else None


def profile_table(batches: Batches, columns: Sequence[Column], row_filter: RowFilter, seed: int = 0) -> Profile:
    profile = batches.reduce("Reading", partial(_profile_part, columns, row_filter, seed, batches.files), Profile.merge)
    if not profile.rows:
        profile.remarks.check([row_filter.target])
        dropped = ", ".join(profile.tally.reasons)
        raise InputError(f"No row is left to use: {dropped}. Check the table and --target.")
    profile.files = batches.files
    return profile


def _profile_part(
    columns: Sequence[Column],
    row_filter: RowFilter,
    seed: int,
    file_names: list[str],
    index: int,
    frames: Iterator[pl.DataFrame],
    part: Table,
) -> Profile:
    profile = Profile(sample_size(len(columns)), counts=[0])
    for frame in frames:
        if (kept := row_filter.apply(frame, profile.tally, file_names)).height:
            profile.add(kept, columns, seed)
            files = kept[FILE].to_numpy()
            starts = np.flatnonzero(np.diff(files, prepend=-1))
            marks = bits_of(numbers_of(kept, row_filter.target)) * scramble(kept[ROW].to_numpy(), 0)
            for file, checksum in zip(files[starts].tolist(), np.add.reduceat(marks, starts).tolist(), strict=True):
                profile.checksums[file] = (profile.checksums.get(file, 0) + checksum) % 2**48
    profile.remarks = part.remarks
    return profile
