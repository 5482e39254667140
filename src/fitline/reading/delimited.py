"""Delimited and space-aligned text: its layout from the first lines, then its rows a block at a time."""

import re
from collections.abc import Collection
from pathlib import Path

from fitline.errors import InputError
from fitline.notes import Option
from fitline.reading.aligned import as_names, find_spans
from fitline.reading.blocks import LONGEST_LINE, TextFile
from fitline.reading.inputs import LINE_NUMBER, chunk_rows, readable
from fitline.reading.layout import HEAD, find_layout
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.parsing import Parser
from fitline.reading.rows import Row, is_value, shape_of, spread
from fitline.reading.sheet import Frames, Sheet
from fitline.reading.splitting import declared_separator, find_separator, split
from fitline.reading.stream import Stream
from fitline.reading.totals import CLOSING_ROWS, may_close

SAMPLE_BYTES = 1 << 19
BLOCK_BYTES = 16 << 20
_OPEN_QUOTE = "a quote opens and never closes. Close it or remove it."


class Delimited(Sheet):
    place = "line"
    is_typed = False
    is_costly = True

    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label, options, expected)
        self._named_encoding = options.encoding
        text = TextFile(label, path, options.encoding, expected.conventions.encoding if expected.conventions else None)
        top = options.lines_above
        lines = text.head(SAMPLE_BYTES, top + HEAD)
        if lines and re.match(rb"(?i)\s*<(?:!doctype html|html|table|\?xml)", lines[0]):
            raise InputError(f"{label} is a web page or XML. Open it in a spreadsheet, and save it as xlsx or CSV.")
        if declared := lines and declared_separator(lines[0]):
            lines[0] = b"\n"
        sep = self._sep = options.separator or declared or find_separator(lines[top:])
        self.usual_decimal = None if sep == ";" else "."
        self.usual_thousands = sep == ","
        self.hides_gaps = sep == " "

        rows, used = split(lines, sep)
        if used < min(len(lines), top + 2):
            raise self.error(used + 1, _OPEN_QUOTE)
        rows = [row for row in rows if not row.is_blank()]
        if not rows:
            raise self.no_rows()
        # Spaces cut prose into many cells too, so only rows of values have a say.
        numeric = [row for row in spread(rows, 100) if sep == " " and _is_mostly_values(row)]
        shape = shape_of(numeric if len(numeric) > 3 else rows, top, options.na)
        self.check_width(shape.width)
        data = [lines[row.line - 1] for row in rows[-50:] if sep == " " and shape.agrees(row)]
        self._spans = find_spans(data, shape.width)
        rows = [self._as_heading(row, lines, shape.width) for row in rows]
        self.layout = find_layout(self, [row for row in rows if not row.is_blank()], shape, options.header, expected)

        first = self.layout.header.line if self.layout.header else 1
        self._stream = Stream(text, self.layout.start, lines[first - 1 : self.layout.start - 1])
        line_bytes = sum(map(len, lines)) // len(lines)
        self._block_bytes = max(SAMPLE_BYTES, min(BLOCK_BYTES, line_bytes * chunk_rows(self.layout.width)))

    def _as_heading(self, row: Row, lines: list[bytes], width: int) -> Row:
        """The row lined up, and without the mark of a comment, since that may hold the names."""
        line = lines[row.line - 1]
        if mark := re.match(rb"#+|%+", line):
            is_in_block = any(other.startswith(mark[0][:1]) for other in lines[max(0, row.line - 2) : row.line - 1])
            # Alone, it may be part of a name: `#`, `# of rooms`, `% cover`.
            is_name = len(row.cells) == width and re.match(rb"%|#(?: of |\s*[,;\t|])", line)
            if is_in_block or not (is_name or (len(row.cells) == width and row.cell(0) == "#")):
                line = b" " * mark.end() + line[mark.end() :]
                row = next(iter(split([line], self._sep, row.line)[0]), row)._replace(is_comment=True)
        return as_names(row, line, self._spans, width) if self._sep == " " else row

    def try_append(self, label: str, path: Path) -> bool:
        first = self._stream.texts[0]
        file = self._stream.try_append(
            TextFile(label, path, self._named_encoding, first.legacy or first.usual), self._may_join
        )
        self.files += [file] if file else []
        return file is not None

    def _may_join(self, lines: bytes) -> bool:
        """Whether a file starts with data, and ends in no open quote and no total that only its place would betray."""
        shape = self.layout.shape
        if not self.has_header and any(
            shape.tally(row).words for row in split(lines.split(b"\n", 1)[:1], self._sep)[0]
        ):
            return False
        tail, _ = split(lines.rsplit(b"\n", CLOSING_ROWS + 1)[1:], self._sep)
        full = [row for row in tail if len(row.cells) >= shape.width]
        return not lines.count(b'"') % 2 and not may_close(full, shape, self._every_row).suspects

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
                    self.note(
                        "Read the text as $name; $flag changes that.", name=self.encoding, flag=Option("encoding")
                    )
                block = carried + block
                if is_last and block.endswith((b"\n", b"\r")):
                    block = block.rstrip(b"\r\n") + b"\n"
                elif is_last:
                    body.cut_off = line + block.count(b"\n")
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


def _is_mostly_values(row: Row) -> bool:
    return 2 * sum(map(is_value, row.cells[:10])) > len(row.cells[:10])
