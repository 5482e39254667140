"""Delimited and space-aligned text.

Polars parses each block of lines. A block that it refuses, or whose rows differ in length, is split again by
the standard library, which is slower but keeps each row as it was written.
"""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl

from fitline.notes import Option
from fitline.reading.aligned import Span, find_spans, realigned
from fitline.reading.blocks import LONGEST_LINE, TextFile
from fitline.reading.body import TAIL, Body
from fitline.reading.inputs import JOINED_FILES, LINE_NUMBER, SMALL_FILE, File, cells_of, chunk_rows, pick, readable
from fitline.reading.layout import HEAD, find_layout, find_shape
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.rows import Row, is_comment
from fitline.reading.sheet import Sheet
from fitline.reading.splitting import declared_separator, find_separator, single_spaced, split
from fitline.reading.totals import may_close

SAMPLE_BYTES = 1 << 19
BLOCK_BYTES = 16 << 20


class Delimited(Sheet):
    place = "line"
    is_typed = False

    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label, path, options, expected)
        self._encodings = options.encoding, expected.conventions.encoding if expected.conventions else None
        self._texts = [TextFile(label, path, *self._encodings)]
        head, is_whole = self._head()
        top = max(0, (options.header or 0) - 1)
        lines = head.splitlines(keepends=True)[: top + HEAD]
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
        # What `take` needs: the lines of the header, and how far the stream has come.
        names = self.layout.names
        self._header = lines[names.line - 1 : self.layout.start - 1] if names else []
        self._bytes = len(head) if is_whole and self._ends_plainly(head) else JOINED_FILES
        self._next_line = _ended(head).count(b"\n") + 1

    def _head(self) -> tuple[bytes, bool]:
        """The file's first lines, and whether they are all of it. Very long lines need more than one block."""
        head = b""
        for block, is_last in self._texts[0].blocks(SAMPLE_BYTES):
            head += block
            if is_last or head.count(b"\n") > 8:
                break
        return head, is_last

    def _lay_out(self, lines: list[bytes], options: ReadOptions, expected: Expected) -> None:
        rows, used = split(lines, self.sep)
        if used < min(len(lines), max(options.header or 0, 1) + 1):
            raise self._open_quote(used + 1)
        rows = [row for row in rows if row.filled()]
        shape = find_shape(self, rows, options)
        if self.sep == " ":
            self._spans = find_spans([lines[row.line - 1] for row in rows[-50:] if shape.agrees(row)], shape.width)
            self.hides_gaps = True
        comments = sum(is_comment(row.cell(0)) for row in rows[:100])
        rows = [self._uncommented(row, lines[row.line - 1], comments, shape.width) for row in rows[:-1]] + rows[-1:]
        rows = [self._realigned(row, lines[row.line - 1], shape.width) for row in rows if row.filled()]
        self.layout = find_layout(self, rows, shape, options.header, expected.names)

    def _uncommented(self, row: Row, line: bytes, comments: int, width: int) -> Row:
        """A comment without its mark, since it may hold the names. `# of rooms`, `% cover` and `#` are names too."""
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
        if self._bytes >= JOINED_FILES or path.stat().st_size > SMALL_FILE:
            return False
        text = TextFile(label, path, self._encodings[0], self.encoding or self._encodings[1])
        whole, is_whole = next(text.blocks(SAMPLE_BYTES))
        above, rows = _cut_lines(whole, self.layout.start - 1)
        if not (is_whole and self._header and above[-len(self._header) :] == self._header and self._ends_plainly(rows)):
            return False
        self._texts.append(text)
        self.files.append(File(label, path, self._next_line, self._next_line - self.layout.start))
        self._next_line += _ended(rows).count(b"\n")
        self._bytes += len(rows)
        return True

    def _ends_plainly(self, text: bytes) -> bool:
        """Whether a file has no footer or open quote, so that another's rows may follow its own."""
        rows, _ = split(text.rsplit(b"\n", 6)[1:] or [text], self.sep)
        rows = [row for row in rows if row.cells]
        shape = self.layout.shape
        if not rows or text.count(b'"') % 2 or len(rows[-1].cells) != shape.width:
            return False
        return shape.tally(rows[-1]).values > 0 and not may_close(rows, shape, self._every_row)

    def _blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """The lines under the header, from each file in turn."""
        skip = self.layout.start - 1
        if len(self._texts) == 1:
            for block, is_last in self._texts[0].blocks(size):
                above, block = _cut_lines(block, skip)
                skip -= len(above)
                self.fraction = self._texts[0].fraction
                yield block, is_last
            return
        joined = bytearray()
        for count, text in enumerate(self._texts, 1):
            joined += _ended(_cut_lines(next(text.blocks(SAMPLE_BYTES))[0], skip)[1])
            if len(joined) >= size or count == len(self._texts):
                self.fraction = count / len(self._texts)
                yield bytes(joined), count == len(self._texts)
                joined.clear()

    def _frames(self, body: Body, floats: Collection[str], is_sample: bool) -> Iterator[pl.DataFrame]:
        # Cells that stay text take several times the memory.
        size = SAMPLE_BYTES if is_sample else max(SAMPLE_BYTES, self._block_bytes // (1 if floats else 3))
        line, carried, floats = self.layout.start, b"", set(floats)
        with readable(self.label):
            for block, is_last in self._blocks(size):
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
        found = self._texts[0].encoding
        if found and not found.lower().startswith(("utf", "ascii")):
            self.encoding = found
            if not self._encodings[0]:
                self.note(
                    "Read the text as $encoding; $option changes that.", encoding=found, option=Option("encoding")
                )

    def _without_footer(self, block: bytes, line: int, body: Body) -> bytes:
        """The last block, up to the table's end."""
        cut = len(block.rstrip(b" ,;\t\r\n"))
        for _ in range(TAIL):
            cut = block.rfind(b"\n", 0, max(cut, 0))
        while cut > 0 and block.count(b'"', cut) % 2 and block.count(b'"', 0, cut) % 2:  # it is within a quoted cell
            cut = block.rfind(b"\n", 0, block.rfind(b'"', 0, cut))
        first = line + block.count(b"\n", 0, cut + 1)
        lines = block[cut + 1 :].splitlines(keepends=True)
        rows, used = self._split(lines, first)
        if not rows or used < len(lines):
            return block
        body.find_end(rows, is_cut=not block.endswith((b"\n", b"\r")))
        ends = [row.line for row in rows if row.line >= body.end]
        return block[: cut + 1 + sum(map(len, lines[: ends[0] - first]))] if ends else block

    def _split(self, lines: list[bytes], first: int) -> tuple[list[Row], int]:
        rows, used = split(lines, self.sep, first)
        if self._spans:
            rows = [self._realigned(row, lines[row.line - first], self.layout.shape.width) for row in rows]
        return rows, used

    def _parse(self, block: bytes, line: int, floats: set[str], body: Body) -> tuple[pl.DataFrame, int, bytes]:
        """A block's rows of data, the line after them, and the start of a row that the block cut within quotes."""
        if block and (b'"' not in block or block.count(b'"') % 2 == 0):
            regular = b"".join(single_spaced(block.splitlines())) if self.sep == " " else block
            parsed = self._by_polars(regular, line, floats)
            if parsed is None and floats and (parsed := self._by_polars(regular, line, set())):
                # Spare later blocks the failed attempt.
                frame = parsed[0]
                floats -= {name for name in floats if not _is_plain(cells_of(frame, name))}
            if parsed:
                frame, following = parsed
                skipped = body.skipped(self._doubtful_rows(frame))
                return frame.filter(~frame[LINE_NUMBER].is_in(skipped)) if skipped else frame, following, b""
        lines = block.splitlines(keepends=True)
        rows, used = self._split(lines, line)
        skipped_lines = set(body.skipped(rows))
        return self._frame([row for row in rows if row.line not in skipped_lines]), line + used, b"".join(lines[used:])

    def _by_polars(self, block: bytes, line: int, floats: set[str]) -> tuple[pl.DataFrame, int] | None:
        """The rows and the line after them, if all are of the table's length."""
        named = dict(zip(self.layout.kept, self.names, strict=True))
        names = [named.get(index, f" {index}") for index in range(self.layout.width)]
        schema = {name: pl.Float64 if name in floats else pl.String for name in names}
        try:  # with a projection, Polars would not notice a row that is too long
            frame = pl.read_csv(block, has_header=False, separator=self.sep, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        strings = [name for name in names if name not in floats]
        if any(frame[name].str.strip_chars().str.len_bytes().sum() for name in strings if name.startswith(" ")):
            return None
        lines, count = pl.int_range(line, line + frame.height, eager=True), frame.height
        quoted = pick(frame, strings if b'"' in block else [])
        inside = 0
        if quoted.width:
            if quoted.select(pl.any_horizontal(pl.all().str.contains(r'^\s+"'))).to_series().any():
                return None  # Polars does not unquote a cell after a space
            breaks, separators = _count(quoted, "\n"), _count(quoted, self.sep)
            if ((breaks > 0) & (separators >= len(names) - 1)).any():
                return None  # a stray quote may have swallowed a row
            lines, count, inside = lines + breaks.cum_sum() - breaks, count + int(breaks.sum()), int(separators.sum())
        # Polars pads a short row with nulls.
        if frame[names[-1]].has_nulls() and block.count(self.sep.encode()) - inside != frame.height * (len(names) - 1):
            return None
        return pick(frame, self.names).hstack([lines.alias(LINE_NUMBER)]), line + count

    def _doubtful_rows(self, frame: pl.DataFrame) -> Iterator[Row]:
        """The rows that are not plainly data: those with no number, or that start as a comment or the header does."""
        lacks = pl.repeat(True, frame.height, eager=True)
        for name in self.value_names or self.names:
            cells = cells_of(frame, name)
            lacks &= cells.is_null() if cells.dtype != pl.String else ~cells.str.contains("[0-9]").fill_null(False)
            if not lacks.any():
                break
        first = cells_of(frame, self.names[0])
        if first.dtype == pl.String:
            name = self.layout.names.cell(self.layout.kept[0]) if self.layout.names else "#"
            is_odd = first.str.starts_with("#") | (first == name)
            if self.layout.kept[0] in self.layout.shape.forms:
                is_odd |= ~first.str.contains("[0-9]")
            lacks |= is_odd.fill_null(False)
        for *values, line in frame.filter(lacks).iter_rows() if lacks.any() else ():
            cells = dict(zip(self.layout.kept, values, strict=True))
            yield Row(line, ["" if cells.get(index) is None else cells[index] for index in range(self.layout.width)])

    def _frame(self, rows: Sequence[Row]) -> pl.DataFrame:
        columns = list(islice(zip_longest(*(row.cells for row in rows)), self.layout.width))
        columns += [(None,) * len(rows)] * (self.layout.width - len(columns))
        cells = [pl.Series(name, columns[i], pl.String) for name, i in zip(self.names, self.layout.kept, strict=True)]
        frame = pl.DataFrame(cells).select(pl.all().replace("", None))
        return frame.hstack([pl.Series(LINE_NUMBER, [row.line for row in rows], pl.Int64)])

    def _open_quote(self, line: int) -> Exception:
        return self.error(line, "a quote opens and never closes. Close it or remove it.")


def _cut_lines(text: bytes, count: int) -> tuple[list[bytes], bytes]:
    """The first lines, and the rest."""
    lines = list(islice(io.BytesIO(text), count))
    return lines, text[sum(map(len, lines)) :]


def _ended(text: bytes) -> bytes:
    return text if text.endswith(b"\n") else text + b"\n"


def _is_plain(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _count(strings: pl.DataFrame, character: str) -> pl.Series:
    """How often each row's cells contain a character."""
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return strings.select(counts.cast(pl.Int64)).to_series()
