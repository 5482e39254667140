"""The names of the columns, from the rows of words above the data."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from fitline.reading.names import match_key
from fitline.reading.numbers import CURRENCY
from fitline.reading.rows import Row, Shape, is_value

_MOST_NUMBERS = 40
_UNIT = rf"[(\[].*[)\]]|[-=:+ ]+|{CURRENCY}|%|°[CF]?|[kcm]m[23²³]?|m[23²³]|[km]g"  # or a rule


class Header(NamedTuple):
    row: Row  # that gives most of the names
    names: list[str]  # by position, and empty where a column has none
    hits: int  # how many of the expected names it holds


def find_header(rows: Sequence[Row], width: int, expected: Collection[str]) -> Header:
    """The best names that these rows give: those that are expected, and else the fullest."""
    headers = [_header(row, _names(row, rows, width), expected) for row in rows]
    stacked = [" ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*_padded(rows, width), strict=True)]
    best = max(headers, key=lambda header: (header.hits, _merit(header.row, width)))
    joined = _header(best.row, stacked, expected)
    # A comment that names only some columns was typeset over them, and its names wrap: `decimal` above `date`.
    wraps = all(row.is_comment for row in rows) and "" in stacked
    return max([joined, best] if wraps else [best, joined], key=lambda header: header.hits)


def hits_in(cells: Sequence[str], expected: Collection[str]) -> int:
    return len({match_key(name) for name in expected}.intersection(map(match_key, cells))) if expected else 0


def _header(row: Row, names: list[str], expected: Collection[str]) -> Header:
    return Header(row, names, hits_in(names, expected))


def _merit(row: Row, width: int) -> tuple[int, ...]:
    """Of equals the first wins, since units follow names more often than full rows of groups precede them."""
    names = [cell for cell in row.filled() if not is_unit(cell)]
    is_prose = row.is_comment and (len(row.cells) != width or any(name.count(" ") > 2 for name in names))
    return not is_prose, min(len(names), width), not row.is_comment, len(set(names)), len(row.filled())


def _names(main: Row, rows: Sequence[Row], width: int) -> list[str]:
    """The main row's cells. The nearest other row names a column that it does not, or tells two apart."""
    others = sorted((row for row in rows if row is not main), key=lambda row: abs(row.line - main.line))
    names, *further = _padded([main, *others], max(len(main.cells), width if others else 0))
    for cells in further:
        for index, cell in enumerate(cells):
            if cell and not is_unit(cell) and (not names[index] or is_unit(names[index])):
                names[index] = cell
    for row, cells in zip(others, further, strict=True):
        seen, group = {""}, ""
        for index, name in enumerate(names):
            group = cells[index] or group  # a heading over several columns stands in the first of them
            if name and name in seen and group not in ("", name):
                names[index] = f"{group} {name}" if row.line < main.line else f"{name} {group}"
            seen.add(name)
    return names


def _padded(rows: Sequence[Row], width: int) -> list[list[str]]:
    return [[row.cell(index) for index in range(width)] for row in rows]


def is_unit(cell: str) -> bool:
    return re.fullmatch(_UNIT, cell) is not None


def is_subheading(rows: Sequence[Row], index: int, shape: Shape, header: int) -> bool:
    """Whether a row under the one at `header` holds units, a rule or more names. One word may be a bad cell."""
    if any(shape.agrees(rows[at]) and not is_numbered(rows, at) for at in range(header + 1, index)):
        return False
    row, cells = rows[index], rows[index].filled()
    values, words = shape.tally(row)
    is_lone_word = words == len(cells) == 1 and shape.width > 2
    are_words = words > 1 + 2 * values or is_lone_word or (row.is_comment and words > 0 and not values)
    return are_words or all(map(is_unit, cells)) or is_numbered(rows, index)


def is_numbered(rows: Sequence[Row], index: int) -> bool:
    """Whether a row's numbers are names: 0, 1, 2 as pandas writes them, years, or wavelengths after a label."""
    row = rows[index]
    if index + 1 == len(rows) or (index and _names_all(rows[index - 1], row)):
        return False
    numbers, below = _numbers_in(row), _numbers_in(rows[index + 1])
    steps = {round(b - a, 6) for a, b in pairwise(numbers)}
    is_labelled = not is_value(row.cell(0))
    if _are_years(numbers):
        return 0 not in steps and not _are_years(below) and len(numbers) >= (2 if is_labelled else 4)
    if len(steps) != 1 or 0 in steps or len({round(b - a, 6) for a, b in pairwise(below)}) == 1:
        return False
    is_range = len(numbers) >= 3 and numbers[:2] == [0, 1] and len(numbers) == min(len(row.filled()), _MOST_NUMBERS)
    return is_range or (is_labelled and len(numbers) >= 6)


def _names_all(above: Row, row: Row) -> bool:
    """Whether the row right above has a word of its own over each of this one's numbers."""
    over = [above.cell(index) for index in range(len(row.cells)) if is_value(row.cell(index))]
    return above.line + above.height == row.line and len(set(over) - {""}) == len(over)


def _numbers_in(row: Row) -> list[float]:
    return [float(cell) for cell in row.filled() if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)][:_MOST_NUMBERS]


def _are_years(numbers: Sequence[float]) -> bool:
    return len(numbers) >= 2 and all(1800 <= number <= 2100 and not number % 1 for number in numbers)
