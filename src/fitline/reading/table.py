"""A table: one or more sources with the same columns, read as typed batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from fitline.reading.columns import CellFormat, convert, local_clock
from fitline.reading.frames import Frame, Parquet
from fitline.reading.inputs import Input, cells_of, read_ahead, readable
from fitline.reading.names import find, find_each, matches
from fitline.reading.options import Conventions, Kind, ReadOptions

TYPED = " typed "  # cleaned names never start with a space
CLOCK = " clock "


@dataclass(frozen=True)
class Part:
    source: Input
    columns: dict[str, CellFormat]
    path: Path | None  # the user's file, if it is one


class Table:
    """What `open_table` gives: names and kinds at once, and rows on demand."""

    def __init__(self, parts: Sequence[Part], names: Sequence[str], options: ReadOptions) -> None:
        self._parts = list(parts)
        self._current: int | None = None
        self.names = list(names)
        self.kinds: dict[str, Kind] = {name: parts[0].columns[name].kind or "number" for name in names}
        self.has_header = parts[0].source.has_header
        self.label = parts[0].source.label
        self.is_parsed = not isinstance(parts[0].source, Frame | Parquet)  # so reading it again is slow
        self.paths = [part.path for part in parts if part.path]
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
        )

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed. It is complete once `batches` is exhausted."""
        labels: dict[str, list[str]] = {}
        for part in self._parts:
            for note in part.source.notes:
                labels.setdefault(note, []).append(part.source.label)
        alone = len(self._parts) == 1
        return [note if alone or len(where) > 1 else f"{where[0]}: {note}" for note, where in labels.items()]

    def find(self, column: str | int) -> str:
        """The name of a column given by its header, in any case and spacing, or its 1-based number."""
        return find(column, self.names)

    def find_each(self, columns: Sequence[str | int]) -> list[str]:
        return find_each(columns, self.names)

    def has(self, name: str) -> bool:
        return bool(matches(name, self.names))

    def batches(self, columns: Sequence[str] | None = None, *, originals: bool = False) -> Iterator[pl.DataFrame]:
        """The rows in order, as Float64, String and Datetime columns with null for a gap.

        They are named as they were asked for. Dates with a zone or an offset are in UTC; ask for
        CLOCK + name as well to get what the local clock showed.
        With `originals`, all the input's columns come first as written, and each typed one is
        named TYPED + name.
        """
        return read_ahead(self._batches(columns, originals))

    def _batches(self, columns: Sequence[str] | None, originals: bool) -> Iterator[pl.DataFrame]:
        columns = self.names if columns is None else columns
        clocks = [asked.removeprefix(CLOCK) for asked in columns if asked.startswith(CLOCK)]
        wanted = {asked: self.find(asked) for asked in columns if not asked.startswith(CLOCK)}
        echoed, prefix = (self.names, TYPED) if originals else ([], "")
        for index, part in enumerate(self._parts):
            self._current, source = index, part.source
            plain = [n for n in wanted.values() if self.kinds[n] == "number" and part.columns[n].decimal == "."]
            with readable(source.label):
                for chunk in source.chunks(echoed or list(dict.fromkeys(wanted.values())), () if originals else plain):
                    typed = {
                        prefix + asked: convert(chunk, name, part.columns[name], self.options.na, source)
                        for asked, name in wanted.items()
                    }
                    for asked in clocks:
                        cells, written = cells_of(chunk, wanted[asked]), part.columns[wanted[asked]]
                        typed[prefix + CLOCK + asked] = local_clock(cells, typed[prefix + asked], written)
                    data = {name: chunk[name] for name in echoed} | typed
                    yield pl.DataFrame(data).rechunk() if data else pl.DataFrame(height=chunk.height)

    def parts(self) -> list["Table"]:
        """One picklable table for each input, with the same names and kinds."""
        return [Table([part], self.names, self.options) for part in self._parts]

    def fraction_read(self) -> float | None:
        """Roughly how far the running `batches` has come."""
        if self._current is None:
            return None
        return (self._current + (self._parts[self._current].source.fraction or 0)) / len(self._parts)
