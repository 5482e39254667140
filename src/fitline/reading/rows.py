"""Rows of cells as written, and the shape in which a table's rows agree."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import Any, Literal, NamedTuple

import polars as pl

from fitline.reading.dates import is_date
from fitline.reading.durations import is_duration
from fitline.reading.numbers import CURRENCY, unit_of, written
from fitline.reading.text import is_gap

Form = Literal["gap", "word", "number", "quantity", "date"]

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 24, 60


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]  # text, or a workbook's objects
    height: int = 1  # in lines
    is_comment: bool = False  # whose mark was taken off

    def cell(self, index: int) -> str:
        return written(self.cells[index]).strip() if index < len(self.cells) else ""

    def filled(self) -> list[str]:
        return [text for cell in self.cells if cell != "" and (text := written(cell).strip())]

    def is_blank(self) -> bool:
        return not any(cell != "" and not (isinstance(cell, str) and cell.isspace()) for cell in self.cells)

    def quoted(self) -> str:
        return shortened(" ".join(self.filled()))


def rows_of(frame: pl.DataFrame, positions: Sequence[int], width: int = 0) -> Iterator[Row]:
    """A frame's rows with their cells back at these `positions`. Its last column holds their lines."""
    for *values, line in frame.iter_rows():
        cells = {at: value for at, value in zip(positions, values, strict=True) if value is not None}
        yield Row(line, [cells.get(at, "") for at in range(max(width, positions[-1] + 1))])


def shortened(text: str) -> str:
    return repr(text if len(text) <= 50 else text[:50] + "…")


@lru_cache(4096)
def form_of(cell: str) -> Form:
    if cell.replace(".", "", 1).isdecimal():  # by far the commonest, and the quickest to tell
        return "number"
    if is_gap(cell):
        return "gap"
    if not re.search(r"\d", cell):
        return "word"
    if is_date(cell):
        return "date"
    if (unit := unit_of(cell)) is not None:
        return "quantity" if re.sub(f"{CURRENCY}|[%‰]", "", unit) else "number"
    return "quantity" if is_duration(cell) else "word"


def is_value(cell: str) -> bool:
    return form_of(cell) not in ("gap", "word")


def is_comment(cell: str) -> bool:
    """Whether a row's first cell opens a comment. `#N/A` does not."""
    return cell.startswith(("#", "%")) and not is_gap(cell)


def commonest(counts: Iterable[int]) -> int:
    """The most frequent count, and the larger in a tie."""
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def thinned[Item](items: Sequence[Item], most: int) -> Sequence[Item]:
    """At most so many of the items, evenly spaced from the first on."""
    return items[:: 1 + (len(items) - 1) // most] if items else items


class Tally(NamedTuple):
    """What a row holds in the columns where the table has values."""

    values: int
    words: int


@dataclass(frozen=True)
class Shape:
    """What a table's rows have in common."""

    width: int
    forms: dict[int, frozenset[Form]]  # for each column of values, by position, the forms that they take
    usual: float  # how many values a row has
    na: frozenset[str]  # the user's marks for a gap

    def tally(self, row: Row) -> Tally:
        values = words = 0
        for index, forms in self.forms.items():
            form = form_of(cell := row.cell(index))
            if form != "gap" and cell not in self.na:
                values += form in forms
                words += form not in forms
        return Tally(values, words)

    def agrees(self, row: Row) -> bool:
        """Whether the row is plainly one of data."""
        values, words = self.tally(row)
        return values > words and 2 * values > self.usual


def shape_of(rows: Sequence[Row], top: int, na: Iterable[str]) -> Shape:
    """The shape of most rows, under line `top`. Names, titles and notes are too few or too narrow to count."""
    rows = [row for row in rows if row.line > top and not is_comment(row.cell(0))] or rows
    sample = thinned(rows[1:] or rows, 4 * _SAMPLED_ROWS)
    sizes = [len(row.filled()) for row in sample]
    typical = sum(size * size for size in sizes) / sum(sizes)  # the size of the row that a typical cell is in
    voters = thinned([row for row, size in zip(sample, sizes, strict=True) if 2 * size > typical], _SAMPLED_ROWS)
    width = commonest(len(row.cells) for row in voters)
    marks = frozenset(na)
    forms: dict[int, frozenset[Form]] = {}
    for index in thinned(range(width), _SAMPLED_COLUMNS):
        seen = Counter(form_of(cell) for row in voters if (cell := row.cell(index)) not in marks)
        del seen["gap"]
        if seen.total() > len(voters) // 12 and 2 * seen["word"] <= seen.total():
            usual = {form for form, count in seen.items() if form != "word" and 4 * count > seen.total()}
            forms[index] = frozenset(usual | {"number"})
    tallies = map(Shape(width, forms, 0, marks).tally, voters)
    return Shape(width, forms, median(tally.values for tally in tallies), marks)
