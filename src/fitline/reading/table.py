"""A table: one or more inputs with the same columns, read as typed batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from fitline.reading.columns import CellFormat, convert, local_clock
from fitline.reading.inputs import FILE, LINE_NUMBER, Input, cells_of, read_ahead, readable
from fitline.reading.names import find, find_each, matches
from fitline.reading.options import Conventions, Kind, ReadOptions
from fitline.reading.remarks import Remarks
from fitline.reading.unreadable import Unreadable

TYPED = " typed "  # cleaned names never start with a space
CLOCK = " clock "


@dataclass(frozen=True)
class Part:
    source: Input
    columns: dict[str, CellFormat]


class Table:
    """What `open_table` gives: names and kinds at once, and rows on demand."""

    def __init__(self, parts: Sequence[Part], names: Sequence[str], options: ReadOptions, paths: list[Path]) -> None:
        self._parts = list(parts)
        self._current: int | None = None
        self._unread: set[str] = set()  # the columns that the last pass left alone
        self.names = list(names)
        self.paths = paths  # of the user's files
        self.kinds: dict[str, Kind] = {name: parts[0].columns[name].kind or "number" for name in names}
        self.has_header = parts[0].source.has_header
        self.label = parts[0].source.label
        self.labels = [file.label for part in parts for file in part.source.files]
        self.is_costly = parts[0].source.is_costly  # to read again
        self._unreadable: dict[str, Unreadable] = {}  # by the last pass
        orders = {column.order for part in parts for column in part.columns.values() if column.kind == "date"}
        self.options = replace(options, dates=options.dates or (orders.pop() if len(orders) == 1 else None))

    @property
    def conventions(self) -> Conventions:
        columns = self._parts[0].columns
        commas = any(column.kind == "number" and column.decimal == "," for column in columns.values())
        return Conventions(
            dates=self.options.dates,
            decimal=self.options.decimal or ("," if commas else None),
            na=self.options.na,
            units={name: column.unit for name, column in columns.items() if column.unit},
            codes=[name for name, column in columns.items() if column.codes],
            zones={name: column.zone for name, column in columns.items() if column.zone},
            first_years={name: column.first_year for name, column in columns.items() if column.first_year},
            encoding=next((part.source.encoding for part in self._parts if part.source.encoding), None),
        )

    @property
    def remarks(self) -> Remarks:
        """What was skipped or assumed. It is complete once `batches` is exhausted."""
        by_file = [
            (part.source.label, note)
            for part in self._parts
            for note in part.source.notes
            if note.values.get("column") not in self._unread
        ]
        return Remarks(len(self._parts), by_file, dict(self._unreadable))

    def find(self, column: str | int) -> str:
        """The name of a column given by its header, in any case and spacing, or its 1-based number."""
        return column if isinstance(column, str) and column in self.kinds else find(column, self.names)

    def find_each(self, columns: Sequence[str | int]) -> list[str]:
        return find_each(columns, self.names)

    def has(self, name: str) -> bool:
        return name in self.kinds or bool(matches(name, self.names))

    def batches(
        self, columns: Sequence[str] | None = None, *, originals: bool = False, checked: bool = True
    ) -> Iterator[pl.DataFrame]:
        """The rows in order, as Float64, String and Datetime columns with null for a gap.

        They are named as they were asked for. Dates with a zone or an offset are in UTC; ask for CLOCK + name as
        well to get what the local clock showed, and for FILE to get each row's place among its part's files.
        With `originals`, all the input's columns come first as written, and each typed one is named TYPED + name.
        Unless they are `checked`, it is for the caller to check the `remarks` on the columns that it comes to use.
        """
        return read_ahead(self._batches(self.names if columns is None else columns, originals, checked))

    def _batches(self, columns: Sequence[str], originals: bool, checked: bool) -> Iterator[pl.DataFrame]:
        wanted = {asked: self.find(asked) for asked in columns if not asked.startswith((CLOCK, FILE))}
        names = list(dict.fromkeys(wanted.values()))
        self._unread = set(self.names).difference(names)
        self._unreadable = {name: Unreadable(name) for name in names}
        echoed, prefix = (self.names, TYPED) if originals else ([], "")
        for index, part in enumerate(self._parts):
            self._current, source = index, part.source
            plain = [name for name in names if _is_plain(part.columns[name])]
            with readable(source.label):
                for chunk in source.chunks(echoed or names, () if originals else plain):
                    values = {name: self._typed(part, chunk, name, checked) for name in names}
                    data = {name: chunk[name] for name in echoed}
                    for asked in columns:
                        data[prefix + asked] = _asked(asked, wanted, values, part, chunk)
                    yield pl.DataFrame(data).rechunk() if data else pl.DataFrame(height=chunk.height)

    def _typed(self, part: Part, chunk: pl.DataFrame, name: str, checked: bool) -> pl.Series:
        cells, column, record = cells_of(chunk, name), part.columns[name], self._unreadable[name]
        converted = convert(cells, column, self.options.na)
        record.add(cells, converted, column, part.source, chunk[LINE_NUMBER])
        if checked and record.count:
            record.check()
        return converted.values

    def parts(self) -> list[Table]:
        """One picklable table for each input, with the same names and kinds."""
        return [Table([part], self.names, self.options, []) for part in self._parts]

    def fraction_read(self) -> float | None:
        """Roughly how far the running `batches` has come."""
        if self._current is None:
            return None
        return (self._current + (self._parts[self._current].source.fraction or 0)) / len(self._parts)


def _is_plain(column: CellFormat) -> bool:
    """Whether a parser may read the column as floats at once."""
    return column.kind == "number" and column.decimal == "." and not column.unit


def _asked(
    asked: str, wanted: dict[str, str], values: dict[str, pl.Series], part: Part, chunk: pl.DataFrame
) -> pl.Series:
    if asked == FILE:
        firsts = pl.Series([file.first for file in part.source.files[1:]], dtype=pl.Int64)
        return firsts.search_sorted(chunk[LINE_NUMBER].cast(pl.Int64), side="right")
    name = wanted[asked.removeprefix(CLOCK)]
    if asked.startswith(CLOCK):
        return local_clock(cells_of(chunk, name), values[name], part.columns[name])
    return values[name]
