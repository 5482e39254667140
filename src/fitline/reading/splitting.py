"""Splitting lines into cells with the forgiving standard library, and finding what separates them."""

import csv
import re

from fitline.reading.layout import Row, commonest, is_value

ONE_COLUMN = "\x1f"  # a separator that no line contains
_END = "\x1e"


def single_spaced(block: bytes) -> bytes:
    """Space-aligned lines with exactly one space between cells."""
    return b"".join(b" ".join(line.split()) + b"\n" for line in block.splitlines())


def split(lines: list[bytes], sep: str, first: int) -> tuple[list[Row], int]:
    """The rows in `lines`, numbered from `first`, and how many lines they took.

    That is fewer than all when a quote is still open at the end, or runs on beyond reason.
    """
    reader = csv.reader([*map(bytes.decode, lines), _END], delimiter=sep, skipinitialspace=True)
    rows, used = [], 0
    try:
        for cells in reader:
            if reader.line_num > len(lines):
                break
            rows.append(Row(first + used, cells))
            used = reader.line_num
    except csv.Error:
        pass
    return rows, used


def declared_separator(line: bytes) -> str | None:
    """The separator in Excel's `sep=;` line."""
    found = re.fullmatch(rb'(?i)"?sep=([^\r\n])"?[,;\s]*', line)
    return found[1].decode() if found else None


def find_separator(lines: list[bytes]) -> str:
    """The separator that gives rows of one length and leaves numbers whole."""
    lines = [line for line in lines if line.strip()]
    cells = [line.decode().strip().strip('"') for line in lines]
    separators = r"[,;\t| ]" if any(" " in cell for cell in cells[1:]) else r"[,;\t|]"
    if len(cells) > 1 and all(map(is_value, cells[1:])) and not re.search(separators, cells[0]):
        return ONE_COLUMN  # even when its numbers have commas
    scores = {sep: _score(lines, sep) for sep in "\t;|, "}
    best = max(scores, key=lambda sep: scores[sep])
    return best if scores[best] > 0.3 else ONE_COLUMN


def _score(lines: list[bytes], sep: str) -> float:
    if sep == " ":
        lines = single_spaced(b"".join(lines)).splitlines()
    rows = [row.cells for row in split(lines, sep, 1)[0]]
    lengths = [len(cells) for cells in rows if len(cells) > 1]
    if not lengths:
        return 0
    width = commonest(lengths)
    even = lengths.count(width) / len(rows)
    cells = [cell.strip() for cells in [cells for cells in rows if len(cells) == width][-5:] for cell in cells]
    values = sum(len(cell) for cell in cells if is_value(cell)) / max(1, sum(map(len, cells)))
    if sep == " ":  # spaces also separate words, so they need stronger evidence
        return even + values - 0.25 if values or even == 1 else 0
    return even + values
