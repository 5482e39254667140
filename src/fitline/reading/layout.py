"""Where the table sits among a file's first rows: the block that agrees in shape and type, under its names."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fitline.notes import Option, counted
from fitline.reading.header import Header, find_header, hits_in, is_numbered, is_subheading
from fitline.reading.inputs import Input
from fitline.reading.names import clean_names, default_name
from fitline.reading.options import Expected
from fitline.reading.rows import Row, Shape, is_value

HEAD = 1000  # rows in which the table is sought
_RUN = 3  # rows in a row that agree, which show that the data have begun
_NEAR = 8  # rows above the data that may hold names


@dataclass(frozen=True)
class Layout:
    shape: Shape
    start: int  # the first line of the body
    kept: list[int]  # positions of the columns that are not blank padding
    header: Row | None
    above: list[Row]  # titles, names and units, which a later page may repeat

    @property
    def width(self) -> int:
        return max(self.shape.width, self.kept[-1] + 1)


def find_layout(source: Input, rows: list[Row], shape: Shape, line: int | None, expected: Expected) -> Layout:
    """Lay out the first rows that are not blank, and give `source` its names and a note of what is skipped.

    `line` is that of the names if the user gave it, or 0 for none.
    """
    heading = _heading(rows, shape, expected.names) if line is None else [row for row in rows if row.line == line]
    if line and not heading:
        raise source.error(line, "there are no column names here. Check --header.")
    header, start = None, 0
    if heading:
        best = find_header(heading, shape.width, expected.names).row
        # A later page may repeat the names.
        at = next(i for i, row in enumerate(rows) if row is best or (line is None and row.cells == best.cells))
        under = [i for i in range(at + 1, len(rows) - 1)[:_NEAR] if is_subheading(rows, i, shape, at)]
        start = 1 + max(under, default=at)
        heading = [row for row in rows[max(0, at - _NEAR) : start] if row is rows[at] or row in heading]
        header = find_header(heading, shape.width, expected.names)
    elif line is None:  # with no names to part them, only its length tells a sparse row from a title
        start = next((i for i, row in enumerate(rows) if _is_full(row, shape)), 0)
        while start and shape.agrees(rows[start - 1]):
            start -= 1
    if start == len(rows) and not expected.every_row:
        raise source.no_rows()
    kept = _name_columns(source, header, rows[start:], shape, expected.names)
    _note_skipped(source, rows[:start], heading, header)
    if header and line is None and shape.tally(header.row).values:
        template = "Took $text for the column names; $option reads it as data."
        source.note(template, text=header.row.quoted(), option=Option("header", 0))
    first_line = rows[start - 1].line + rows[start - 1].height if header else rows[start].line
    return Layout(shape, first_line, kept, header.row if header else None, rows[:start])


def _heading(rows: list[Row], shape: Shape, expected: Collection[str]) -> list[Row]:
    """The rows that may name the columns: the last paragraph of words above the data.

    If that lacks the expected names and an earlier row has them, it is that row.
    """
    if not shape.forms:  # all rows are words, so the first that is as wide as most is taken
        if expected and all(re.fullmatch(r"column \d+", name) for name in expected):
            return []
        usual = len(rows[len(rows) // 2].filled())
        return [max(rows[:50], key=lambda row: (hits_in(row.filled(), expected), 2 * len(row.filled()) > usual))]

    def is_words(index: int) -> bool:
        values, words = shape.tally(rows[index])
        is_expected = index < _RUN and 2 * hits_in(rows[index].filled(), expected) > len(expected)
        return words >= max(1, values) or is_expected or is_numbered(rows, index)

    def is_data(index: int) -> bool:
        row = rows[index]
        return max(shape.forms) < len(row.cells) <= shape.width and shape.agrees(row) and not is_words(index)

    def is_surely_words(index: int) -> bool:
        """Words among values may be a row of data with bad cells."""
        values, words = shape.tally(rows[index])
        return words > 3 * values or is_numbered(rows, index) or index == named

    def follows_break(index: int) -> bool:
        previous = rows[index - 1]
        return _is_title(previous, shape) or rows[index].line > previous.line + previous.height

    # A preamble may have numbers of its own, so the data are sought under the expected names.
    keys = {name.casefold() for name in expected}
    with_key = (
        i for i, row in enumerate(rows[:200]) if any(str(cell).strip().casefold() in keys for cell in row.cells)
    )
    named = next(filter(is_words, with_key), None) if keys else None
    runs = (i for i in range(named or 0, len(rows)) if all(map(is_data, range(i, min(i + _RUN, len(rows))))))
    wordy = [i for i in range(next(runs, len(rows))) if is_words(i) and not _is_title(rows[i], shape)]
    if not (above := list(filter(is_surely_words, wordy)) or wordy[:1]):
        return []
    first = next(filter(follows_break, range(above[-1], 0, -1)), 0)
    paragraph = [i for i in above if i >= first]
    nearest = [rows[i] for i in sorted({paragraph[0], *paragraph[-_NEAR:]})]
    if named is not None and not any(hits_in(row.filled(), expected) for row in nearest):
        return [rows[named]]
    return nearest


def _is_title(row: Row, shape: Shape) -> bool:
    return shape.width > 1 and row.filled() == [row.cell(0)]


def _is_full(row: Row, shape: Shape) -> bool:
    return len(row.cells) == shape.width and (shape.agrees(row) or not shape.tally(row).words)


def _name_columns(
    source: Input, header: Header | None, body: Sequence[Row], shape: Shape, expected: Collection[str]
) -> list[int]:
    """Give `source` its names, and return the positions of their columns."""

    def is_used(index: int) -> bool:
        return any(row.cell(index) and (shape.tally(row).values or not shape.forms) for row in body)

    if header:
        names = header.names
        if len(names) == shape.width - 1 and _has_row_names(body[:20], shape.width):
            names = ["", *names]
        names = names + [""] * (shape.width - len(names))
        kept = [index for index, name in enumerate(names) if name or (index < shape.width and is_used(index))]
        if kept[-1] >= len(kept):
            source.note("Skipped empty columns that have no name.")
    else:  # only position identifies a column, so none may shift
        last = next((i for i in reversed(range(shape.width)) if is_used(i) or default_name(i) in expected), 0)
        names, kept = [""] * (last + 1), list(range(last + 1))
        source.note("Found no header, so columns are named by position; $flag gives its line.", flag=Option("header"))
    source.check_width(len(kept))
    source.names, source.has_header = clean_names(names[index] for index in kept), header is not None
    return kept


def _has_row_names(rows: Sequence[Row], width: int) -> bool:
    """Whether the first column numbers or labels the rows, which R then leaves out of the header."""
    firsts = [row.cell(0) for row in rows]
    are_numbers = all(map(str.isdecimal, firsts)) and all(int(a) < int(b) for a, b in pairwise(firsts))
    are_labels = len(set(firsts)) == len(firsts) and not any(map(is_value, firsts))
    return ((are_numbers and firsts[0] in ("0", "1")) or are_labels) and all(row.cell(width - 1) for row in rows)


def _note_skipped(source: Input, above: list[Row], heading: list[Row], header: Header | None) -> None:
    if titles := [row for row in above if not heading or row.line < heading[0].line]:
        count = counted(len(titles), source.place)
        source.note("Skipped $count above the table, starting with $text.", count=count, text=titles[0].quoted())
    if header and (others := [row.quoted() for row in above[len(titles) :] if row is not header.row]):
        template = "Took $where for the main row of names. The header also has $others."
        source.note(template, where=source.where(header.row.line), others=others[:_NEAR])
