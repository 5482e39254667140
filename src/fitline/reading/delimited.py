"""Delimited and space-aligned text: its layout from the first lines, then its rows a block at a time."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from fitline.notes import Option
from fitline.reading.aligned import Span, find_spans, realigned
from fitline.reading.blocks import LONGEST_LINE, TextFile
from fitline.reading.body import TAIL, Body
from fitline.reading.inputs import LINE_NUMBER, chunk_rows, readable
from fitline.reading.layout import HEAD, find_layout, find_shape
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.parsing import Parser
from fitline.reading.rows import Row, is_comment
from fitline.reading.sheet import Sheet
from fitline.reading.splitting import declared_separator, find_separator, split
from fitline.reading.stream import Stream
from fitline.reading.totals import may_close

SAMPLE_BYTES = 1 << 19
BLOCK_BYTES = 16 << 20
_SHORT_TAIL = 20  # lines, which are enough unless a footer fills half of them


class Delimited(Sheet):
    place = "line"
    is_typed = False

    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label, path, options, expected)
        self._encodings = options.encoding, expected.conventions.encoding if expected.conventions else None
        text = TextFile(label, path, *self._encodings)
        top = max(0, (options.header or 0) - 1)
        lines = text.head(SAMPLE_BYTES, top + HEAD)
        declared = declared_separator(lines[0]) if lines else None
        if declared:
            lines[0] = b"\n"
        self.sep = options.separator or declared or find_separator(lines[top:])
        self.usual_decimal = None if self.sep == ";" else "."
        self.usual_thousands = self.sep == ","
        self._spans: list[Span] = []
        self._lay_out(lines, options, expected)
        line_bytes = sum(map(len, lines)) // len(lines)
        self._block_bytes = max(SAMPLE_BYTES, min(BLOCK_BYTES, line_bytes * chunk_rows(self.layout.width)))
        names = self.layout.names
        header = lines[names.line - 1 : self.layout.start - 1] if names else []
        self._stream = Stream(text, self.layout.start, header)
        self._footers: Body | None = None  # which counts those of joined files

    def _lay_out(self, lines: list[bytes], options: ReadOptions, expected: Expected) -> None:
        rows, used = split(lines, self.sep)
        if used < min(len(lines), max(options.header or 0, 1) + 1):
            raise self._open_quote(used + 1)
        rows = [row for row in rows if not row.is_blank()]
        shape = find_shape(self, rows, options)
        if self.sep == " ":
            self._spans = find_spans([lines[row.line - 1] for row in rows[-50:] if shape.agrees(row)], shape.width)
            self.hides_gaps = True
        comments = sum(is_comment(row.cell(0)) for row in rows[:100])
        rows = [self._uncommented(row, lines[row.line - 1], comments, shape.width) for row in rows[:-1]] + rows[-1:]
        rows = [self._realigned(row, lines[row.line - 1], shape.width) for row in rows if not row.is_blank()]
        self.layout = find_layout(self, rows, shape, options.header, expected.names)

    def _uncommented(self, row: Row, line: bytes, comments: int, width: int) -> Row:
        """A comment without its mark, since it may hold the names. `# of rooms`, `% cover` and `#` are names too."""
        if not line.startswith((b"#", b"%")):
            return row
        mark = re.match(rb"#+(?! of |\s*[,;\t|])" + (rb"|%+" if comments > 1 else b""), line)
        if (
            not mark
            or not is_comment(row.cell(0))
            or (comments == 1 and len(row.cells) == width > 1 and row.cell(0) == "#")
        ):
            return row
        bare = split([line[mark.end() :].replace(b", ", b"  ") if self.sep == " " else line[mark.end() :]], self.sep)[0]
        return Row(row.line, bare[0].cells if bare else [])

    def _realigned(self, row: Row, line: bytes, width: int) -> Row:
        if not self._spans or len(row.cells) in (0, width):
            return row
        unmarked = re.sub(rb"^[#%]+", lambda mark: b" " * len(mark[0]), line)
        return realigned(row, line if is_comment(row.cell(0)) else unmarked, self._spans)

    def take(self, label: str, path: Path) -> bool:
        text = TextFile(label, path, self._encodings[0], self._stream.encoding or self._encodings[1])
        return self._stream.take(text, self.files, self._rows_alone)

    def _rows_alone(self, lines: bytes, first: int) -> bytes | None:
        """A small file's rows without their footer, or None if another file's may not follow them."""
        tail = [row for row in split(lines.rsplit(b"\n", 8)[1:], self.sep)[0] if row.cells]
        shape = self.layout.shape
        if not (self.has_header or self._starts_with_data(lines)):
            return None
        if lines.count(b'"') % 2 or may_close(tail, shape, self._every_row):
            return None
        if tail and len(tail[-1].cells) == shape.width and shape.tally(tail[-1]).values == len(shape.forms) > 0:
            return lines  # as nearly always, which spares a closer look
        body = self._footers = self._footers or self._body()
        body.restart()
        lines = self._without_footer(lines, first, body)
        if body.closing:
            return None
        body.report(0)
        return lines

    def _starts_with_data(self, lines: bytes) -> bool:
        rows, _ = split([lines.partition(b"\n")[0]], self.sep)
        return self.layout.start == 1 and bool(rows) and not self.layout.shape.tally(rows[0]).words

    def _frames(self, body: Body, floats: Collection[str], is_sample: bool) -> Iterator[pl.DataFrame]:
        # Cells that stay text take several times the memory.
        size = SAMPLE_BYTES if is_sample else max(SAMPLE_BYTES, self._block_bytes // (1 if floats else 3))
        line, carried, floats = self.layout.start, b"", set(floats)
        with readable(self.label):
            for block, is_last in self._stream.blocks(size):
                self.fraction = self._stream.fraction
                self._note_encoding()
                block = carried + block
                if is_last:
                    block = self._without_footer(block, line, body)
                frame, line, carried = self._parse(block, line, floats, body)
                if line < body.end and carried and (is_last or len(carried) > LONGEST_LINE):
                    raise self._open_quote(line)
                yield frame.filter(frame[LINE_NUMBER] < body.end) if line > body.end else frame
                if line >= body.end:
                    return

    def _note_encoding(self) -> None:
        found = self.encoding = self._stream.encoding
        if found and not self._encodings[0]:
            self.note("Read the text as $encoding; $option changes that.", encoding=found, option=Option("encoding"))

    def _without_footer(self, block: bytes, line: int, body: Body) -> bytes:
        """The last block, up to the table's end."""
        for count in _SHORT_TAIL, TAIL:
            cut = _tail_start(block, count)
            first, lines = line + block.count(b"\n", 0, cut), block[cut:].splitlines(keepends=True)
            rows, used = self._split(lines, first)
            if all(map(self.layout.shape.agrees, rows[: _SHORT_TAIL // 2])):
                break
        if not rows or used < len(lines):
            return block
        body.find_end(rows, is_cut=not block.endswith((b"\n", b"\r")))
        ends = [row.line for row in rows if row.line >= body.end]
        return block[: cut + sum(map(len, lines[: ends[0] - first]))] if ends else block

    def _split(self, lines: list[bytes], first: int) -> tuple[list[Row], int]:
        rows, used = split(lines, self.sep, first)
        if self._spans:
            rows = [self._realigned(row, lines[row.line - first], self.layout.shape.width) for row in rows]
        return rows, used

    def _parse(self, block: bytes, line: int, floats: set[str], body: Body) -> tuple[pl.DataFrame, int, bytes]:
        """A block's rows of data, the line after them, and the start of a row that the block cut within quotes."""
        parser = Parser(self.sep, self.layout, self.names)
        if parsed := parser.parse(block, line, floats):
            frame, following = parsed
            if skipped := body.skipped(parser.doubtful_rows(frame)):
                frame = frame.filter(~frame[LINE_NUMBER].is_in(skipped))
            return frame, following, b""
        lines = block.splitlines(keepends=True)
        rows, used = self._split(lines, line)
        not_data = set(body.skipped(rows))
        return parser.frame_of([row for row in rows if row.line not in not_data]), line + used, b"".join(lines[used:])

    def _open_quote(self, line: int) -> Exception:
        return self.error(line, "a quote opens and never closes. Close it or remove it.")


def _tail_start(block: bytes, count: int) -> int:
    """Where the last lines begin, not counting empty ones at the end."""
    cut = len(block.rstrip(b" ,;\t\r\n"))
    for _ in range(count):
        cut = block.rfind(b"\n", 0, max(cut, 0))
    while cut > 0 and block.count(b'"', cut) % 2 and block.count(b'"', 0, cut) % 2:  # it is within a quoted cell
        cut = block.rfind(b"\n", 0, block.rfind(b'"', 0, cut))
    return cut + 1
