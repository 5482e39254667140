"""Where the table sits among a file's first rows: titles, names, units, data and empty columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fitline.reading.dates import is_date
from fitline.reading.inputs import Input
from fitline.reading.names import clean_names, default_name, match_key
from fitline.reading.numbers import CURRENCY, is_number
from fitline.reading.options import ReadOptions
from fitline.reading.text import is_gap

_TOP = 60  # rows searched for the names
_UNIT = rf"[(\[].*[)\]]|[-=:+ ]+|{CURRENCY}|%|°[CF]?|[kcm]m[23²³]?|m[23²³]|[km]g"  # or a rule


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index].strip() if index < len(self.cells) else ""

    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    def quoted(self) -> str:
        words = " ".join(self.filled())
        return repr(words if len(words) <= 50 else words[:50] + "…")


@dataclass(frozen=True)
class Layout:
    start: int  # the first line of data
    width: int  # cells in a row
    kept: list[int]  # positions of the columns that are not blank padding


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_value(cell)


def commonest(counts: Iterable[int]) -> int:
    """The most frequent count, and the larger in a tie."""
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def value_columns(rows: Sequence[Row]) -> list[int]:
    """Positions at which the rows hold more numbers and dates than words."""
    width = max((len(row.cells) for row in rows), default=0)
    written = ([cell for row in rows if not is_gap(cell := row.cell(index))] for index in range(width))
    return [index for index, cells in enumerate(written) if 2 * sum(map(is_value, cells)) > len(cells)]


def find_layout(source: Input, rows: list[Row], options: ReadOptions, expected: Collection[str]) -> Layout:
    """Lay out the first non-blank rows, and give `source` its names and a note of what is skipped."""
    if not rows:
        raise source.no_rows()
    header = options.header
    if options.na:  # the user's marks for a gap are not words
        rows = [Row(line, ["?" if cell.strip() in options.na else cell for cell in cells]) for line, cells in rows]
    values = value_columns(rows[len(rows) // 2 :][:15])
    if header is None:
        at, start = _find_header(rows, values, expected)
    elif header == 0:
        at, start = None, 0
    else:
        at = next((index for index, row in enumerate(rows) if row.line == header), None)
        if at is None:
            raise source.error(header, "there are no column names here. Check --header.")
        start = at + 1
    if titles := rows[: start if at is None else at]:
        count = f"{len(titles)} title {source.place}{'s' * (len(titles) > 1)}"
        source.note(f"Skipped {count} above the table, starting with {titles[0].quoted()}.")
    while at is not None and start < min(at + 3, len(rows) - 1) and _is_subheading(rows[start:], values):
        source.note(f"Skipped {source.place} {rows[start].line} under the names: {rows[start].quoted()}.")
        start += 1
    body = rows[start:]
    if not body:
        raise source.no_rows()

    width = commonest(len(row.cells) for row in body)
    used = {index for index in range(width) if any(row.cell(index) for row in body)}
    if at is None:
        source.has_header = False
        source.note("Found no header, so columns are named by position; --header gives its line.")
        used |= {index for index in range(width) if default_name(index) in expected}
        kept = list(range(max(used, default=0) + 1))  # only position identifies a column, so none may shift
        source.names = [default_name(index) for index in kept]
    else:
        names = _aligned(rows[at], body, width)
        kept = [index for index in range(len(names.cells)) if names.cell(index) or index in used]
        source.names = clean_names(names.cell(index) for index in kept)
        if header is None and any(map(is_value, names.filled())):
            source.note(f"Took {names.quoted()} for the column names; --header 0 reads it as data.")
        if kept[-1] >= len(kept):
            source.note("Skipped empty columns that have no name.")
    return Layout(body[0].line, max(width, kept[-1] + 1), kept)


def _find_header(rows: list[Row], values: list[int], expected: Collection[str]) -> tuple[int | None, int]:
    """The index of the row of names, if there is one, and of the row after it or the first of data."""
    top = rows[:_TOP]
    if keys := set(map(match_key, expected)):
        hits = [len(keys.intersection(map(match_key, row.filled()))) for row in top]
        if 2 * max(hits) > len(keys):
            at = hits.index(max(hits))
            return at, at + 1
    sizes = [len(row.filled()) for row in top]
    usual = commonest(sizes[len(sizes) // 2 :])
    length = commonest(len(row.cells) for row in top[len(top) // 2 :])
    wide = [index for index, size in enumerate(sizes) if 2 * size > usual or size == usual - 1 > 1]
    if not values:
        by_position = bool(expected) and all(re.fullmatch(r"column \d+", name) for name in expected)
        return (None, 0) if by_position else (wide[0], wide[0] + 1)

    def is_names(index: int) -> bool:
        cells = [cell for at in values if not is_gap(cell := top[index].cell(at))]
        return bool(cells) and 2 * sum(map(is_word, cells)) >= len(cells)

    def ends_preamble(index: int) -> bool:
        """Whether these are names under `key, value` lines, which look like data."""
        row, above = top[index], top[:index]
        if sizes[index] < usual or not is_names(index) or is_names(index + 1):
            return False
        if any(map(is_value, row.filled())) or any(other.cells == row.cells for other in above):
            return False
        return max(sizes[:index]) <= 2 and (usual > 2 or row.line > above[-1].line + 1)

    if after := next(filter(ends_preamble, range(1, min(20, len(top) - 1))), None):
        return after, after + 1
    start = next((index for index in wide if not is_names(index)), len(top))
    if start + 1 < len(top) and _is_numbered_header(top[start], top[start + 1]):
        return start, start + 1
    above = [index for index in range(start) if is_names(index) and (index in wide or sizes[index] > 1)]
    if not above:  # rows that are sparse but hold values are data
        firsts = (index for index in range(start) if any(is_value(top[index].cell(at)) for at in values))
        start = next((index for index in firsts if len(top[index].cells) == length), start)
        named = start == 1 and usual == 2 and len(top[0].cells) == length and top[0].cell(1)
        return (0, 1) if named else (None, start)

    def merit(index: int) -> tuple[bool, bool, bool, int, int]:
        row = top[index]
        # Of two full rows the second holds units or a bad cell, but the first may be a narrow table's title.
        titled = usual <= 2 and sum(is_word(row.cell(at)) for at in values) == usual
        wordy = not any(is_value(row.cell(at)) for at in values)
        fits = len(row.cells) == length
        return (wordy and index in wide, not _is_units(row), fits, sizes[index], index if titled else -index)

    at = max(above, key=merit)
    return at, at + 1


def _is_numbered_header(row: Row, below: Row) -> bool:
    """Whether the names are years after a label, or 0, 1, 2 as pandas writes them."""

    def counts(cells: list[str]) -> bool:
        if len(cells) >= 3 and cells == [str(index) for index in range(len(cells))]:
            return True
        years = [int(cell) for cell in cells if re.fullmatch(r"(19|20)\d\d", cell)]
        steady = len(years) >= 2 and {b - a for a, b in pairwise(years)} in ({1}, {5}, {10})
        return steady and is_word(cells[0]) and len(years) == sum(map(is_value, cells))

    return counts(row.filled()) and not counts(below.filled())


def _is_units(row: Row) -> bool:
    return all(re.fullmatch(_UNIT, cell) for cell in row.filled())


def _is_subheading(rows: list[Row], values: list[int]) -> bool:
    """Whether the first row holds units or a rule. A word in just one column may be a bad cell."""
    row, *below = rows[:_TOP]
    categories = {cell for other in below for cell in other.filled() if not is_gap(cell)}
    if any(is_value(cell) or (cell in categories and not _is_units(row)) for cell in row.filled()):
        return False
    return _is_units(row) or sum(is_word(row.cell(index)) for index in values) >= 2


def _aligned(names: Row, body: list[Row], width: int) -> Row:
    """The names over their columns: NumPy writes a # before them, and R leaves its row numbers unnamed."""
    if len(names.cells) == width + 1 and names.cell(0) == "#":
        return Row(names.line, names.cells[1:])
    numbered = all(row.cell(0) == str(number) for number, row in enumerate(body[:5], 1))
    if len(names.cells) == width - 1 and numbered and all(row.cell(width - 1) for row in body):
        return Row(names.line, ["", *names.cells])
    return names
