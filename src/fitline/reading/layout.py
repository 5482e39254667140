"""Where the table sits among a file's first rows: the block that agrees in shape and type, under its names."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fitline.notes import Option, counted
from fitline.reading.header import MOST_ROWS, Header, find_header, hits_in, is_numbered, is_subheading, is_unit
from fitline.reading.inputs import Input
from fitline.reading.names import clean_names, default_name
from fitline.reading.options import ReadOptions
from fitline.reading.rows import Row, Shape, is_comment, is_value, shape_of

HEAD = 1000  # rows in which the table is sought
_SETTLED = 20  # rows of data in a run, which no preamble has
_LONG = 10  # rows of data, past which an earlier table beats a longer one
_NO_NAMES = "there are no column names here. Check --header."


@dataclass(frozen=True)
class Layout:
    shape: Shape
    start: int  # the first line of the body
    kept: list[int]  # positions of the columns that are not blank padding
    names: Row | None
    above: list[Row]  # titles, names and units, which a later page may repeat

    @property
    def width(self) -> int:
        return max(self.shape.width, self.kept[-1] + 1)

    def value_names(self, names: Sequence[str]) -> list[str]:
        """Of the kept columns' names, those by whose values the shape tells data from notes."""
        return [name for name, index in zip(names, self.kept, strict=True) if index in self.shape.forms]


class _Block(NamedTuple):
    """Rows from `start` on, and those right above them that may name their columns."""

    start: int
    heading: list[Row]
    header: Header | None


def find_shape(source: Input, rows: list[Row], options: ReadOptions) -> Shape:
    """The shape of the table among the first rows that are not blank."""
    rows = [row for row in rows if row.line >= (options.header or 0)]
    if not rows:
        raise source.error(options.header, _NO_NAMES) if options.header else source.no_rows()
    shape = shape_of([row for row in rows if not is_comment(row.cell(0))] or rows, options.na)
    source.check_width(shape.width)
    return shape


def find_layout(source: Input, rows: list[Row], shape: Shape, header: int | None, expected: Collection[str]) -> Layout:
    """Lay out the first rows that are not blank, and give `source` its names and a note of what is skipped."""
    if header is None:
        found = _best_block(rows, shape, expected) if shape.forms else _block_of_text(rows, expected)
    elif header == 0:
        found = _Block(0, [], None)
    else:
        at = next((index for index, row in enumerate(rows) if row.line == header), None)
        if at is None:
            raise source.error(header, _NO_NAMES)
        found = _Block(at + 1, [rows[at]], find_header([rows[at]], 0, ()))
    start = _first_of_data(rows, shape, found)
    if start == len(rows):
        raise source.no_rows()
    body = rows[start:]
    names = found.header.row if found.header else None
    kept = _name_columns(source, found.header, body, shape, expected)
    first_line = rows[start - 1].line + 1 if names else body[0].line
    _note_skipped(source, rows[:start], found)
    if names and header is None and shape.tally(names).values:
        template = "Took $text for the column names; $option reads it as data."
        source.note(template, text=names.quoted(), option=Option("header", 0))
    return Layout(shape, first_line, kept, names, rows[:start])


def _best_block(rows: list[Row], shape: Shape, expected: Collection[str]) -> _Block:
    """Of the blocks that rows of words divide, the one with the expected names, and else the longest."""
    blocks: list[_Block] = []
    lengths: list[int] = []
    run, was_words = 0, True
    for index, row in enumerate(rows):
        is_full = len(row.cells) > max(shape.forms) and shape.agrees(row)
        # Names that look like values are sought only where a table may start.
        is_words = (not is_full or run < 2) and _is_words(rows, index, shape, () if any(lengths) else expected)
        if was_words and not is_words:
            block = _block_at(rows, index, shape, expected)
            if not any(lengths) or _starts_afresh(rows, block, blocks[-1]):
                blocks.append(block)
                lengths.append(0)
        was_words = is_words
        run = run + 1 if is_full and not is_words else 0
        if run:
            lengths[-1] += 1
        if run == _SETTLED:
            break
    if not blocks:
        return _block_of_text(rows, expected)
    merits = [
        (block.header.hits if block.header else 0, min(length, _LONG))
        for block, length in zip(blocks, lengths, strict=True)
    ]
    return blocks[merits.index(max(merits))]


def _is_words(rows: list[Row], index: int, shape: Shape, expected: Collection[str]) -> bool:
    """Whether a row is of names, titles or comments, where the table has values."""
    row = rows[index]
    values, words = shape.tally(row)
    if words >= max(1, values) or (is_comment(row.cell(0)) and not values) or all(map(is_unit, row.filled())):
        return True
    is_expected = 2 * hits_in(row.filled(), expected) > len(expected)
    return is_expected or is_numbered(rows, index)


def _block_at(rows: list[Row], start: int, shape: Shape, expected: Collection[str]) -> _Block:
    """The block from `start`, under the unbroken run of rows above it that are more than a title."""
    heading: list[Row] = []
    for index in range(start - 1, max(start - MOST_ROWS, 0) - 1, -1):
        row = rows[index]
        is_title = len(row.filled()) == 1 and bool(row.cell(0)) and shape.width > 1
        if heading:
            is_apart = row.line + 1 < heading[0].line or abs(len(row.cells) - len(heading[0].cells)) > 1
            if is_title or is_apart or not _is_words(rows, index, shape, expected):
                break
        if not is_title and (heading or not all(map(is_unit, row.filled())) or index == 0):
            heading.insert(0, row)
    return _Block(start, heading, find_header(heading, shape.width, expected) if heading else None)


def _starts_afresh(rows: list[Row], block: _Block, earlier: _Block) -> bool:
    """Whether words under rows of data name another table, and are not bad cells or the same names again."""
    if not block.header or (earlier.header and block.header.row.filled() == earlier.header.row.filled()):
        return False
    top = rows.index(block.heading[0])
    is_set_apart = rows[top].line > rows[top - 1].line + 1
    is_wider = len(block.header.row.filled()) > max([2, *(len(row.filled()) for row in rows[earlier.start : top])])
    are_words = not any(map(is_value, block.header.row.filled()))
    return block.header.hits > (earlier.header.hits if earlier.header else 0) or (
        are_words and (is_set_apart or is_wider)
    )


def _block_of_text(rows: list[Row], expected: Collection[str]) -> _Block:
    """Where no column holds values, the names are the expected ones, or the first row as wide as most."""
    if expected and all(re.fullmatch(r"column \d+", name) for name in expected):
        return _Block(0, [], None)
    top = rows[: 2 * _SETTLED]
    usual = len(top[len(top) // 2].filled())
    at = max(range(len(top)), key=lambda i: (hits_in(top[i].filled(), expected), 2 * len(top[i].filled()) > usual))
    return _Block(at + 1, [rows[at]], find_header([rows[at]], 0, expected))


def _first_of_data(rows: list[Row], shape: Shape, block: _Block) -> int:
    if not block.header:  # only its length can then tell a sparse row from a title
        for index, row in enumerate(rows[block.start :], block.start):
            if shape.agrees(row) or (len(row.cells) == shape.width and not shape.tally(row).words):
                return index
        return block.start
    at = rows.index(block.header.row)
    last = min(max(block.start, at + 3), len(rows) - 1)
    return 1 + max((i for i in range(at + 1, last) if _is_under_names(rows, i, block, shape)), default=at)


def _is_under_names(rows: list[Row], index: int, block: _Block, shape: Shape) -> bool:
    """Whether a row belongs to the header. Below the rows of words, all between it and them must too."""
    if index < block.start and is_numbered(rows, index):
        return True
    return all(is_subheading(row, shape) for row in rows[min(index, block.start) : index + 1])


def _name_columns(
    source: Input, header: Header | None, body: Sequence[Row], shape: Shape, expected: Collection[str]
) -> list[int]:
    """Give `source` its names, and return the positions of their columns."""
    data = [row for row in body if shape.tally(row).values] if len(body) < 100 and shape.forms else body

    def is_used(index: int) -> bool:
        return any(row.cell(index) for row in data)

    if not header:
        source.has_header = False
        source.note(
            "Found no header, so columns are named by position; $option gives its line.", option=Option("header")
        )
        # Only position identifies a column, so none may shift.
        last = next((i for i in reversed(range(shape.width)) if is_used(i) or default_name(i) in expected), 0)
        source.names = [default_name(index) for index in range(last + 1)]
        return list(range(last + 1))
    names = header.names
    if len(names) == shape.width - 1 and _has_row_names(data, shape.width):
        names = ["", *names]
    names = names + [""] * (shape.width - len(names))
    kept = [index for index, name in enumerate(names) if name or (index < shape.width and is_used(index))]
    source.check_width(len(kept))
    source.names = clean_names(names[index] for index in kept)
    if kept[-1] >= len(kept):
        source.note("Skipped empty columns that have no name.")
    return kept


def _has_row_names(rows: Sequence[Row], width: int) -> bool:
    """Whether the first column numbers or labels the rows, which R then leaves out of the header."""
    firsts = [row.cell(0) for row in rows[:20]]
    are_numbers = all(cell.isdecimal() for cell in firsts) and all(int(a) < int(b) for a, b in pairwise(firsts))
    are_labels = len(set(firsts)) == len(firsts) and not any(map(is_value, firsts))
    return ((are_numbers and firsts[0] in "01") or are_labels) and all(row.cell(width - 1) for row in rows[:20])


def _note_skipped(source: Input, above: list[Row], block: _Block) -> None:
    if titles := [row for row in above if not block.heading or row.line < block.heading[0].line]:
        count = counted(len(titles), source.place)
        source.note("Skipped $count above the table, starting with $text.", count=count, text=titles[0].quoted())
    if not block.header:
        return
    names = block.header.row
    if others := [row for row in above[len(titles) :] if row is not names]:
        template = "Took the names from $where, and left the rest of the header aside: $others."
        source.note(template, where=source.where(names.line), others=[row.quoted() for row in others])
