"""Blocks of lines as frames of the rows that are data.

Polars parses rows that are all of the table's length. The rest are split by the standard library, which is many
times slower but keeps each row as it was written.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple

import polars as pl

from fitline.reading.aligned import Span, realigned
from fitline.reading.body import Body
from fitline.reading.inputs import LINE_NUMBER, cells_of, pick, without_lines
from fitline.reading.layout import Layout
from fitline.reading.rows import Row
from fitline.reading.splitting import single_spaced, split

_FEW_LINES = 1 << 17  # bytes


class Parsed(NamedTuple):
    frame: pl.DataFrame  # with LINE_NUMBER
    following: int  # the line after its rows
    carried: bytes = b""  # the start of a row that the block cut within quotes


@dataclass
class Parser:
    sep: str
    spans: Sequence[Span]
    layout: Layout
    names: Sequence[str]
    body: Body
    floats: set[str]  # the columns to parse as numbers at once

    def parse(self, block: bytes, line: int) -> Parsed:
        if self.floats and (parsed := self._quickly(block, line, self.floats)):
            return parsed
        parsed = self._as_text(block, line)
        self.floats = {name for name in self.floats if _is_numeric(cells_of(parsed.frame, name))}  # for later blocks
        return parsed

    def _as_text(self, block: bytes, line: int) -> Parsed:
        """A block that Polars refuses is halved, so that a few odd lines slow only their neighbours."""
        if parsed := self._quickly(block, line, ()):
            return parsed
        if len(block) > _FEW_LINES and (middle := block.rfind(b"\n", 0, len(block) // 2) + 1):
            head = self._as_text(block[:middle], line)
            read = self._as_text if len(head.carried) < middle // 2 else self._row_by_row  # a quote that runs on
            tail = read(head.carried + block[middle:], head.following)
            return tail._replace(frame=pl.concat([head.frame, tail.frame]))
        return self._row_by_row(block, line)

    def _row_by_row(self, block: bytes, line: int) -> Parsed:
        lines = block.splitlines(keepends=True)
        rows, used = split(lines, self.sep, line)
        if self.spans:
            rows = [realigned(row, lines[row.line - line], self.spans) for row in rows]
        frame = self._frame_of(rows)
        skipped = self.body.skipped(frame, rows)
        if emptied := {row.line for row in rows} & self.body.emptied:  # its text is kept, in the first column
            frame = self._frame_of(
                [Row(at, [self.sep.join(cells)] if at in emptied else cells) for at, cells, *_ in rows]
            )
        return Parsed(without_lines(frame, skipped), line + used, b"".join(lines[used:]))

    def _frame_of(self, rows: Sequence[Row]) -> pl.DataFrame:
        columns = list(islice(zip_longest(*(row.cells for row in rows)), self.layout.width))
        columns += [(None,) * len(rows)] * (self.layout.width - len(columns))
        frame = pl.DataFrame([pl.Series(str(index), columns[index], pl.String) for index in self.layout.kept])
        frame = frame.select(pl.all().replace("", None)).hstack([pl.Series([row.line for row in rows], dtype=pl.Int64)])
        frame.columns = [*self.names, LINE_NUMBER]
        return frame

    def _quickly(self, block: bytes, line: int, floats: Collection[str]) -> Parsed | None:
        if not block or (b'"' in block and block.count(b'"') % 2):
            return None
        if self.sep == " ":
            block = b"".join(single_spaced(block.splitlines()))
        parsed = self._by_polars(block, line, floats)
        return parsed and parsed._replace(frame=without_lines(parsed.frame, self.body.skipped(parsed.frame)))

    def _by_polars(self, block: bytes, line: int, floats: Collection[str]) -> Parsed | None:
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
        lines, following = pl.int_range(line, line + frame.height, eager=True), line + frame.height
        quoted_separators = 0
        if strings and b'"' in block:
            quoted = pick(frame, strings)
            if quoted.select(pl.any_horizontal(pl.all().str.contains(r'^\s+"'))).to_series().any():
                return None  # Polars does not unquote a cell after a space
            breaks, separators = _count(quoted, "\n"), _count(quoted, self.sep)
            if ((breaks > 0) & (separators >= len(names) - 1)).any():
                return None  # a stray quote may have swallowed a row
            lines += breaks.cum_sum() - breaks
            following += int(breaks.sum())
            quoted_separators = int(separators.sum())
        # Polars pads a short row with nulls.
        full = frame.height * (len(names) - 1)
        if frame[names[-1]].has_nulls() and block.count(self.sep.encode()) - quoted_separators != full:
            return None
        return Parsed(pick(frame, self.names).hstack([lines.alias(LINE_NUMBER)]), following)


def _is_numeric(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _count(strings: pl.DataFrame, character: str) -> pl.Series:
    """How often each row's cells contain a character."""
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return strings.select(counts.cast(pl.Int64)).to_series()
