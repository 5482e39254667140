"""Delimited and space-aligned text.

Polars parses each block of lines. A block that it refuses, or might have padded, is split again by
the standard library, which is slower but can name the line at fault.
"""

import copy
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

from fitline.reading.blocks import blocks
from fitline.reading.footer import TAIL, find_end
from fitline.reading.inputs import LINE_NUMBER, Input, cells_of, chunk_rows, pick, readable
from fitline.reading.layout import Row, find_layout
from fitline.reading.options import ReadOptions
from fitline.reading.splitting import declared_separator, find_separator, single_spaced, split

SAMPLE_BYTES = 1 << 19
BLOCK_BYTES = 16 << 20
_HEAD = 200  # lines in which the layout is sought


class Delimited(Input):
    place = "line"

    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(label)
        self.path, self.encoding = path, options.encoding
        head, _ = next(blocks(self, path, self.encoding, SAMPLE_BYTES))
        lines = head.splitlines(keepends=True)
        line_bytes = len(head) // max(1, len(lines))
        declared = declared_separator(lines[0]) if lines else None
        if declared:
            lines[0] = b"\n"
        top = max(0, (options.header or 0) - 1)
        self.sep = options.separator or declared or find_separator(lines[top : top + _HEAD // 2])
        self.usual_decimal = None if self.sep == ";" else "."
        self.usual_thousands = self.sep == ","

        lines = self._regular(b"".join(lines)).splitlines(keepends=True)
        rows, used = split(lines[: top + _HEAD], self.sep, 1)
        if used < min(len(lines), top + 2):
            raise self._open_quote(used + 1)
        if rows and "" in rows[len(rows) // 2].cells:
            rows, _ = split(lines, self.sep, 1)  # look further before calling a column empty
        self.layout = find_layout(self, [row for row in rows if row.filled()], options, expected)
        self.block_bytes = max(SAMPLE_BYTES, min(BLOCK_BYTES, line_bytes * chunk_rows(self.layout.width)))
        self.end: int | None = None  # the line after the data, once a pass has reached it

    def chunks(self, columns: Sequence[str], floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        # Cells that stay text take several times the memory.
        return self._chunks(columns, set(floats), max(SAMPLE_BYTES, self.block_bytes // (1 if floats else 3)))

    def samples(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._chunks(columns, set(), SAMPLE_BYTES)

    def _chunks(self, columns: Sequence[str], floats: set[str], size: int) -> Iterator[pl.DataFrame]:
        line, carried = 1, b""
        with readable(self.label):
            for block, last in blocks(self, self.path, self.encoding, size):
                block = carried + self._regular(block)
                if line < self.layout.start:
                    titles = block.splitlines(keepends=True)[: self.layout.start - line]
                    block, line = block[sum(map(len, titles)) :], line + len(titles)
                cut = _tail_start(block) if last else len(block)
                # The tail is text, so the rest of the last block must be too.
                frame, line, carried = self._parse(block[:cut], line, set() if last else floats)
                if last:
                    frame = pl.concat([frame, self._tail(carried + block[cut:], line)])
                elif len(carried) > SAMPLE_BYTES:
                    raise self._open_quote(line)
                if frame.height:
                    yield pick(frame, [*columns, LINE_NUMBER])

    def _regular(self, block: bytes) -> bytes:
        return single_spaced(block) if self.sep == " " else block

    def _parse(self, block: bytes, line: int, floats: set[str]) -> tuple[pl.DataFrame, int, bytes]:
        """A block's rows, the line after them, and the start of a row that the block cut within quotes."""
        if block and (b'"' not in block or block.count(b'"') % 2 == 0):
            parsed = self._by_polars(block, line, floats)
            if parsed is None and floats and (parsed := self._by_polars(block, line, set())):
                # Spare later blocks the failed attempt.
                frame = parsed[0]
                floats -= {name for name in floats if not _is_plain(cells_of(frame, name))}
            if parsed:
                return *parsed, b""
        lines = block.splitlines(keepends=True)
        rows, used = split(lines, self.sep, line)
        return self._frame(rows), line + used, b"".join(lines[used:])

    def _by_polars(self, block: bytes, line: int, floats: set[str]) -> tuple[pl.DataFrame, int] | None:
        named = dict(zip(self.layout.kept, self.names, strict=True))
        names = [named.get(index, f" {index}") for index in range(self.layout.width)]
        schema = {name: pl.Float64 if name in floats else pl.String for name in names}
        try:  # with a projection, Polars would not notice a row that is too long
            frame = pl.read_csv(block, has_header=False, separator=self.sep, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        strings = [name for name in names if name not in floats]
        if any(frame[name].count() for name in strings if name.startswith(" ")):
            return None
        lines, count = pl.int_range(line, line + frame.height, eager=True), frame.height
        quoted = pick(frame, strings if b'"' in block else [])
        if quoted.width:
            if quoted.select(pl.any_horizontal(pl.all().str.contains(r'^\s+"'))).to_series().any():
                return None  # Polars does not unquote a cell after a space
            breaks = _count(quoted, "\n")
            lines, count = lines + breaks.cum_sum() - breaks, count + int(breaks.sum())
        if frame[names[-1]].has_nulls():  # Polars pads a short row with nulls
            inside = int(_count(quoted, self.sep).sum()) if quoted.width else 0
            if block.count(self.sep.encode()) - inside != frame.height * (len(names) - 1):
                return None
        frame = pick(frame, self.names).hstack([lines.alias(LINE_NUMBER)])
        return self._without_blanks(frame), line + count

    def _without_blanks(self, frame: pl.DataFrame) -> pl.DataFrame:
        if any(cells.dtype != pl.String and not cells.has_nulls() for cells in frame.get_columns()[:-1]):
            return frame
        blank = pl.repeat(True, frame.height, eager=True)
        for name in self.names:
            cells = cells_of(frame, name)
            blank &= cells.is_null() if cells.dtype != pl.String else cells.str.strip_chars().fill_null("") == ""
            if not blank.any():
                return frame
        self.note("Skipped empty lines.")
        return frame.filter(~blank)

    def _tail(self, block: bytes, line: int) -> pl.DataFrame:
        lines = block.splitlines(keepends=True)
        rows, used = split(lines, self.sep, line)
        if used < len(lines):
            raise self._open_quote(line + used)
        filled = [row for row in rows if row.filled()]
        if self.end is None:
            self.end = find_end(self, self.layout, filled, self._before) or sys.maxsize
        last = max((row.line for row in filled if row.line < self.end), default=0)
        return self._frame([row for row in rows if row.line <= last])

    def _before(self, line: int) -> Iterator[pl.DataFrame]:
        shorter = copy.copy(self)
        shorter.end = line
        return shorter.chunks(self.names)

    def _frame(self, rows: list[Row]) -> pl.DataFrame:
        """Rows as strings, each checked for its length."""
        kept = self.layout.kept
        filled = [row for row in rows if any(map(str.strip, row.cells))]
        if len(filled) < len(rows):
            self.note("Skipped empty lines.")
        needed = kept[-1] + 1
        padding = set(range(needed)).difference(kept)
        for row in filled:
            if len(row.cells) < needed or any(map(str.strip, row.cells[needed:])):
                raise self.error(
                    row.line,
                    f"expected {needed} cells but found {len(row.cells)} in {row.quoted()}. Fix or remove "
                    "the line, or set --sep or --header if the table was misread.",
                )
            if stray := [index for index in padding if row.cell(index)]:
                raise self.error(row.line, f"cell {stray[0] + 1} is in a column with no name. Give it one.")
        cells = [
            pl.Series(name, [row.cells[index] or None for row in filled], pl.String)
            for name, index in zip(self.names, kept, strict=True)
        ]
        return pl.DataFrame([*cells, pl.Series(LINE_NUMBER, [row.line for row in filled], pl.Int64)])

    def _open_quote(self, line: int) -> Exception:
        return self.error(line, "a quote opens and never closes. Close it or remove it.")


def _tail_start(block: bytes) -> int:
    """Where the last few lines begin, not counting empty ones at the end."""
    cut = len(block.rstrip(b" ,;\t\r\n"))
    for _ in range(TAIL):
        cut = block.rfind(b"\n", 0, max(cut, 0))
    return cut + 1


def _is_plain(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _count(strings: pl.DataFrame, character: str) -> pl.Series:
    """How often each row's cells contain a character."""
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return strings.select(counts.cast(pl.Int64)).to_series()
