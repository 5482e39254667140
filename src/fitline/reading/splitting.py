"""Lines as rows of cells: what separates them, and the forgiving standard library to split them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fitline.reading.blocks import LONGEST_LINE
from fitline.reading.rows import Row, commonest, form_of, is_comment, is_value, thinned

ONE_COLUMN = "\x1f"  # a separator that no line contains
_END = "\x1e"
_SAMPLED = 16  # lines, and cells of each


def single_spaced(lines: Sequence[bytes]) -> list[bytes]:
    """Space-aligned lines with exactly one space between cells."""
    return [b" ".join(line.split()) + b"\n" for line in lines]


def split(lines: Sequence[bytes], sep: str, first: int = 1) -> tuple[list[Row], int]:
    """The rows in `lines`, numbered from `first`, and how many lines they took.

    That is fewer than all when a quote is still open at the end.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    texts = [line.decode() for line in (single_spaced(lines) if sep == " " else lines)]
    rows: list[Row] = []
    used = 0

    def mended() -> Iterator[str]:
        for index, text in enumerate(texts):
            starts_row = index == used
            is_stray = starts_row and text.count('"') % 2 and _has_stray_quote(texts, index, sep)
            yield _without_last_quote(text) if is_stray else text
        yield _END

    reader = csv.reader(mended(), delimiter=sep, skipinitialspace=True)
    with suppress(csv.Error):  # a quoted cell has run on past the limit
        for cells in reader:
            if reader.line_num > len(lines):
                break
            rows.append(Row(first + used, cells, reader.line_num - used))
            used = reader.line_num
    return rows, used


def _has_stray_quote(lines: list[str], index: int, sep: str) -> bool:
    """Whether a line opens a quote by mistake: without it, the line is a row like the next."""

    def cells_of(line: str) -> list[str]:
        return next(csv.reader([line.rstrip("\r\n") + "\n"], delimiter=sep, skipinitialspace=True)) or [""]

    def is_open(line: str) -> bool:
        return cells_of(line)[-1].endswith("\n")

    if not is_open(lines[index]) or index + 1 == len(lines):
        return False
    own, other = (cells_of(_without_last_quote(line) if is_open(line) else line) for line in lines[index : index + 2])
    forms = [(form_of(a.strip()), form_of(b.strip())) for a, b in zip(own, other, strict=False)]
    words = [(a == "word", b == "word") for a, b in forms if "gap" not in (a, b)]
    is_alike = words.count((False, False)) >= (1 if len(own) == len(other) else 2)
    return is_alike and all(a == b for a, b in words)


def _without_last_quote(line: str) -> str:
    return "".join(line.rsplit('"', 1))


def declared_separator(line: bytes) -> str | None:
    """The separator in Excel's `sep=;` line."""
    found = re.fullmatch(rb'(?i)"?sep=([^\r\n])"?[,;\s]*', line)
    return found[1].decode() if found else None


def find_separator(lines: Sequence[bytes]) -> str:
    """The separator that gives rows of one length and leaves numbers whole."""
    lines = [line for line in _records(lines) if line.strip(b" ,;\t\r\n")]
    lines = [line for line in lines if not is_comment(line[:20].decode(errors="ignore"))] or lines
    sample = [*lines[:1], *thinned(lines[1 + len(lines) // 4 :], _SAMPLED)]
    cells = [line.decode().strip().strip('"') for line in lines[:4] + sample[1:]]
    separators = r"[,;\t| ]" if any(" " in cell for cell in cells[1:]) else r"[,;\t|]"
    if len(cells) > 1 and all(map(_is_one_value, cells[1:])) and not re.search(separators, cells[0]):
        return ONE_COLUMN  # even when its numbers have commas
    present = [sep for sep in "\t;|, " if any(sep in cell for cell in cells)]
    # Tabs are spaces too, but they are meant if they part the names and set a value apart.
    if "\t" in "".join(cells[:1]) and any(is_value(part.strip()) for cell in cells for part in cell.split("\t")):
        present = [sep for sep in present if sep != " "]
    scores = {sep: _score(sample, sep) for sep in present}
    return max((sep for sep in present if scores[sep] > 0.3), key=scores.__getitem__, default=ONE_COLUMN)


def _is_one_value(line: str) -> bool:
    """Whether a line is a number or a date. Two commas in a number must part thousands."""
    return is_value(line) and (line.count(",") < 2 or re.search(r",\d{3}\b.*,\d{3}\b|,\d\d,\d{3}$", line) is not None)


def _records(lines: Sequence[bytes]) -> Iterator[bytes]:
    """The lines, with those of a quoted cell of several lines as one. A quote still open at the end is a stray."""
    open_lines: list[bytes] = []
    for line in lines:
        is_odd = line.count(b'"') % 2
        if open_lines or (is_odd and re.search(rb'(?:^|[,;\t| ])"', line)):
            open_lines.append(line)
            if is_odd and len(open_lines) > 1:
                yield b"".join(open_lines)
                open_lines.clear()
        else:
            yield line
    yield from open_lines


def _score(lines: Sequence[bytes], sep: str) -> float:
    """The share of rows that have the usual length, plus the share of their text that is in values."""
    rows = [row.cells for record in lines for row in split(record.splitlines(keepends=True), sep)[0]]
    lengths = [len(cells) for cells in rows if len(cells) > 1]
    if not lengths:
        return 0
    width = commonest(lengths)
    even = lengths.count(width) / len(rows)
    cells = [cell.strip() for cells in rows[1:] or rows if len(cells) == width for cell in cells[:_SAMPLED]]
    values = sum(len(cell) for cell in cells if is_value(cell)) / max(1, sum(map(len, cells)))
    if sep == " ":  # spaces also separate words, so they need stronger evidence
        return even + values - 0.3 if values or even == 1 else 0
    return (even + len(lengths) / len(rows)) / 2 + values  # rows may leave off their last empty cells
