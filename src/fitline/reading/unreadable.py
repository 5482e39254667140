"""Cells that are not of their column's type.

A few are gaps, counted and named. Many, or one with two readings, stop any work that uses the column.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from fitline.errors import InputError
from fitline.notes import Note, counted, note
from fitline.reading import dates, numbers, text
from fitline.reading.columns import CellFormat, Converted, is_opaque
from fitline.reading.inputs import Input
from fitline.reading.rows import shortened

_MOST_SHARE, _ALWAYS_FEW = 0.2, 2  # of a column's cells
_MOST_LISTED, _MOST_COUNTED = 3, 20  # different cells


@dataclass
class Unreadable:
    """The record of one column."""

    name: str
    readable: int = 0
    count: int = 0
    cells: Counter[str] = field(default_factory=Counter)  # the commonest of them
    first: str = ""  # where
    problem: str = ""  # with the first, as a message
    doubt: str = ""  # the message about the first cell that has two readings

    def add(self, cells: pl.Series, converted: Converted, column: CellFormat, source: Input, lines: pl.Series) -> None:
        values, bad = converted
        self.readable += len(values) - values.null_count()
        if bad.is_empty():
            return
        self.count += len(bad)
        if is_opaque(cells):
            texts = pl.repeat(str(cells.dtype), len(bad), eager=True).alias("cells")
        else:
            texts = cells.gather(bad).cast(pl.String).str.strip_chars()
        self.cells.update(dict(texts.value_counts(sort=True).head(_MOST_COUNTED).iter_rows()))

        def message(index: int, problem: str) -> str:
            cell = shortened(texts[index])
            return str(source.error(lines[bad[index]], f"column {self.name!r} has {cell}, {problem}"))

        if not self.first:
            self.first = source.where(lines[bad[0]])
            self.problem = message(0, _problem(texts[0], column))
        if not self.doubt and (doubt := _first_doubt(text.tidy(texts), column)):
            self.doubt = message(*doubt)

    def merge(self, other: Unreadable) -> Unreadable:
        return Unreadable(
            name=self.name,
            readable=self.readable + other.readable,
            count=self.count + other.count,
            cells=Counter(dict((self.cells + other.cells).most_common(_MOST_COUNTED))),
            first=self.first or other.first,
            problem=self.problem or other.problem,
            doubt=self.doubt or other.doubt,
        )

    def check(self) -> None:
        """Refuse a column that is used, if reading these cells as gaps could change the answer."""
        if self.doubt:
            raise InputError(self.doubt)
        # One word, however often it comes, is the table's own mark for a gap.
        marks = max((count for cell, count in self.cells.items() if not re.search(r"\d", cell)), default=0)
        is_many = self.count - marks > max(_ALWAYS_FEW, _MOST_SHARE * (self.readable + self.count))
        if is_many or (self.count and not self.readable):
            raise InputError(
                f"{self.problem}. {self.count:,} of its {self.readable + self.count:,} cells cannot be read. "
                "Fix them, mark them as missing with --na, read the column as text with --categorical, or leave it "
                "out with --drop."
            )

    @property
    def notes(self) -> list[Note]:
        if not self.count:
            return []
        listed = [shortened(cell) for cell, _ in self.cells.most_common(_MOST_LISTED)]
        more = ["…"] if len(self.cells) > _MOST_LISTED else []
        template = "Took $count of '$column' for gaps, starting at $where: $cells."
        count = counted(self.count, "unreadable cell")
        return [
            note("unreadable_cells", template, count=count, column=self.name, where=self.first, cells=listed + more)
        ]


def _problem(cell: str, column: CellFormat) -> str:
    unit = numbers.unit_of(cell)
    if column.kind != "number":
        return "which is not a date" if column.kind == "date" else "which is not text"
    if unit is None:
        return "which is not a finite number"
    if numbers.factor_into(column.unit, column.magnitudes)(unit):
        return f"but its decimal mark is taken to be {column.decimal!r} (--decimal changes that)"
    return f"but its other numbers are in {column.unit!r}" if column.unit else "but its other numbers have no unit"


def _first_doubt(cells: pl.Series, column: CellFormat) -> tuple[int, str] | None:
    """The first of these cells that another option would read, and what to say of it."""
    if column.kind == "date" and dates.has_order(cells):
        other = dates.read_dates(cells, "dmy" if column.order == "mdy" else "mdy").is_not_null().arg_true()
        if len(other) and column.order:
            return other[0], f"which is not a date in the order {column.order}. Fix it, or change that with --dates."
        if len(other):
            return other[0], "which could be day first or month first. Say which with --dates dmy or --dates mdy."
    if column.kind == "number" and column.decimal is None:
        read = numbers.readings(cells)
        if len(differing := (read["."] != read[","]).arg_true()):
            point, comma, _ = read.row(differing[0])
            advice = "Name the decimal mark with --decimal . or --decimal ,"
            return differing[0], f"which could be {point:g} or {comma:g}. {advice}"
    return None
