"""Delimited and space-aligned text: its layout from the first lines, then its rows a block at a time."""

import re
from collections.abc import Collection
from pathlib import Path

from fitline.errors import InputError
from fitline.notes import Option
from fitline.reading.aligned import as_names, find_spans, without_prose
from fitline.reading.blocks import LONGEST_LINE, TextFile
from fitline.reading.inputs import LINE_NUMBER, chunk_rows, readable
from fitline.reading.layout import HEAD, find_layout
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.parsing import Parser
from fitline.reading.rows import Row, is_comment, shape_of
from fitline.reading.sheet import Frames, Sheet
from fitline.reading.splitting import declared_separator, find_separator, split
from fitline.reading.stream import Stream
from fitline.reading.totals import CLOSING_ROWS, may_close

SAMPLE_BYTES = 1 << 19
BLOCK_BYTES = 16 << 20
_ENCODING = "Read the text as $name; $flag changes that."
_OPEN_QUOTE = "a quote opens and never closes. Close it or remove it."


class Delimited(Sheet):
    place = "line"
    is_typed = False
    is_costly = True

    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label, options, expected)
        self._named_encoding = options.encoding
        text = TextFile(label, path, options.encoding, expected.conventions.encoding if expected.conventions else None)
        lines = text.head(SAMPLE_BYTES, options.lines_above + HEAD)
        if not lines:
            raise self.no_rows()
        if re.match(rb"(?i)\s*<(?:!doctype html|html|table|\?xml)", lines[0]):
            raise InputError(f"{label} is a web page or XML. Open it in a spreadsheet, and save it as xlsx or CSV.")
        if declared := declared_separator(lines[0]):
            lines[0] = b"\n"
        self._sep = options.separator or declared or find_separator(lines[options.lines_above :])
        self.usual_decimal = None if self._sep == ";" else "."
        self.usual_thousands = self._sep == ","
        self.hides_gaps = self._sep == " "
        self._lay_out(lines, options, expected)
        first = self.layout.header.line if self.layout.header else 1
        self._stream = Stream(text, self.layout.start, lines[first - 1 : self.layout.start - 1])
        line_bytes = sum(map(len, lines)) // len(lines)
        self._block_bytes = max(SAMPLE_BYTES, min(BLOCK_BYTES, line_bytes * chunk_rows(self.layout.width)))

    def _lay_out(self, lines: list[bytes], options: ReadOptions, expected: Expected) -> None:
        rows, used = split(lines, self._sep)
        if used < min(len(lines), options.lines_above + 2):
            raise self.error(used + 1, _OPEN_QUOTE)
        if not (rows := [row for row in rows if not row.is_blank()]):
            raise self.no_rows()
        shape = shape_of(without_prose(rows) if self._sep == " " else rows, options.lines_above, options.na)
        self.check_width(shape.width)
        data = [lines[row.line - 1] for row in rows[-50:] if self._sep == " " and shape.agrees(row)]
        self._spans = find_spans(data, shape.width)
        rows = [self._as_heading(row, lines, shape.width) for row in rows]
        self.layout = find_layout(self, [row for row in rows if not row.is_blank()], shape, options.header, expected)

    def _as_heading(self, row: Row, lines: list[bytes], width: int) -> Row:
        """The row lined up, and without the mark of a comment, since that may hold the names."""
        line = lines[row.line - 1]
        if is_comment(row.cell(0)) and (mark := re.match(rb"#+|%+", line)):
            follows_comment = row.line > 1 and lines[row.line - 2].startswith(line[:1])
            is_name = len(row.cells) == width and re.match(r"%|#$|# of ", row.cell(0))  # such as `% cover`
            if follows_comment or not is_name:
                line = b" " * mark.end() + line[mark.end() :]
                row = next(iter(split([line], self._sep, row.line)[0]), row)._replace(is_comment=True)
        return as_names(row, line, self._spans, width) if self._sep == " " else row

    def try_append(self, label: str, path: Path) -> bool:
        first = self._stream.texts[0]
        text = TextFile(label, path, self._named_encoding, first.legacy or first.usual)
        if file := self._stream.try_append(text, self._may_join):
            self.files.append(file)
        return file is not None

    def _may_join(self, lines: bytes) -> bool:
        """Whether a file starts with data, and ends in no open quote and no total that only its place would betray."""
        shape = self.layout.shape
        head = [] if self.has_header else split(lines.split(b"\n", 1)[:1], self._sep)[0]
        if lines.count(b'"') % 2 or any(shape.tally(row).words for row in head):
            return False
        tail, _ = split(lines.rsplit(b"\n", CLOSING_ROWS + 1)[1:], self._sep)
        return not may_close([row for row in tail if len(row.cells) >= shape.width], shape, self._every_row).suspects

    def _frames(self, floats: Collection[str], is_sample: bool) -> Frames:
        # Cells that stay text take several times the memory.
        size = SAMPLE_BYTES if is_sample else max(SAMPLE_BYTES, self._block_bytes // (1 if floats else 3))
        body = self._body()
        parser = Parser(self._sep, self._spans, self.layout, self.names, body, set(floats))
        line, carried, rows = self.layout.start, b"", 0
        with readable(self.label):
            for block, is_last in self._stream.blocks(size):
                self.fraction = self._stream.fraction
                self.encoding = next((text.legacy for text in self._stream.texts if text.legacy), None)
                if self.encoding and not self._named_encoding:
                    self.note(_ENCODING, name=self.encoding, flag=Option("encoding"))
                block = carried + block
                if is_last and block.endswith(b"\n"):
                    block = block.rstrip(b"\r\n") + b"\n"
                elif is_last:
                    body.cut_off = line + block.count(b"\n")
                if is_last and block.count(b'"') % 2:  # on the last line, a quote has no later one to close it
                    block = re.sub(rb'(?m)(^|[,;\t| ])"(?=[^"\n]*\n?\Z)', rb"\1", block)
                frame, line, carried = parser.parse(block, line)
                if has_ended := line > body.end:
                    frame = frame.filter(frame[LINE_NUMBER] < body.end)
                elif carried and (is_last or len(carried) > LONGEST_LINE):
                    raise self.error(line, _OPEN_QUOTE)
                rows += frame.height
                body.report(rows)
                yield frame, is_last or has_ended
                if has_ended:
                    return
