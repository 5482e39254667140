"""Text whose columns are lined up with spaces. Where counting cells fails, their position tells their column."""

import re
from collections.abc import Sequence
from itertools import pairwise

from fitline.reading.rows import Row, is_value, thinned

Span = tuple[int, int]  # of characters

_CELL = re.compile(r'"[^"]*"|\S+')


def without_prose(rows: list[Row]) -> list[Row]:
    """A sample of the rows that are mostly values, if there are some. Spaces cut prose into many cells too."""
    numeric = [row for row in thinned(rows, 100) if 2 * sum(map(is_value, row.cells[:10])) > len(row.cells[:10])]
    return numeric if len(numeric) > 2 else rows


def find_spans(lines: Sequence[bytes], width: int) -> list[Span]:
    """Where each column stands in full rows of data, or nothing if they do not line up."""
    rows = [[cell.span() for cell in _CELL.finditer(line.decode().expandtabs())] for line in lines]
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    spans = [(min(start for start, _ in column), max(end for _, end in column)) for column in columns]
    is_padded = any(b"  " in line for line in lines)
    return spans if is_padded and all(left[1] < right[0] for left, right in pairwise(spans)) else []


def realigned(row: Row, line: bytes, spans: Sequence[Span]) -> Row:
    """A row of another length, with each piece of its `line` in the nearest column, or beyond them all."""
    if not spans or len(row.cells) in (0, len(spans)):
        return row
    cells = [""] * (len(spans) + 1)
    text = line.decode().expandtabs()
    for (start, end), piece in _pieces(text):
        distances = [max(start - right, left - end) for left, right in spans]  # negative where they overlap
        if sum(distance < 0 for distance in distances) > 1 and "  " not in text.strip():
            return row._replace(cells=[text])  # a sentence
        index = distances.index(min(distances))
        if start > spans[-1][1] and (cells[index] or distances[index] > 2):
            index = len(spans)
        if cells[index] and is_value(cells[index]) and is_value(piece) and index < len(spans):
            return row  # it does not line up with the others
        cells[index] = f"{cells[index]} {piece}".lstrip()
    return row._replace(cells=cells if cells[-1] else cells[:-1])


def as_names(row: Row, line: bytes, spans: Sequence[Span], width: int) -> Row:
    """A row above the data, lined up: as one name for each column if it can be, and as one cell if it is a sentence."""
    text = " ".join(row.cells)
    if len(row.cells) == width or not any(map(is_value, row.cells)):
        bare = re.sub(r"^\w+:|[(\[].*?[)\]]", "", text)  # as in `Fields: x (mm) y (N)`
        for names in row.cells, bare.split(), re.split(r" *[,;] *", text):
            if len(names) == width:
                return row._replace(cells=[name.rstrip(",") for name in names])
    row = realigned(row, line, spans)
    is_sentence = len(row.cells) > width and 2 * sum(map(is_value, row.cells)) < width
    return row._replace(cells=[text]) if is_sentence else row


def _pieces(line: str) -> list[tuple[Span, str]]:
    """The cells of a line. Words with one space between them stay together."""
    pieces: list[tuple[Span, str]] = []
    for found in _CELL.finditer(line):
        (start, end), piece = found.span(), found[0].strip('"')
        if pieces and pieces[-1][0][1] == start - 1 and _is_wordy(piece) and _is_wordy(pieces[-1][1]):
            (start, _), earlier = pieces.pop()
            piece = f"{earlier} {piece}"
        pieces.append(((start, end), piece))
    return pieces


def _is_wordy(piece: str) -> bool:
    return any(map(str.isalpha, piece)) and not is_value(piece)
