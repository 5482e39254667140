"""Blocks of lines as frames of cells: by Polars where all rows are of the table's length, and else from split rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple

import polars as pl

from fitline.reading.inputs import LINE_NUMBER, cells_of, pick
from fitline.reading.layout import Layout
from fitline.reading.rows import Row
from fitline.reading.splitting import single_spaced
from fitline.reading.text import without_gaps


class Parsed(NamedTuple):
    frame: pl.DataFrame  # with LINE_NUMBER
    following: int  # the line after its rows


@dataclass(frozen=True)
class Parser:
    sep: str
    layout: Layout
    names: Sequence[str]

    def parse(self, block: bytes, line: int, floats: set[str]) -> Parsed | None:
        """The rows from `line` on, unless they need splitting one by one.

        A column among `floats` that proves not to be plain leaves that set, which spares later blocks the attempt.
        """
        if not block or (b'"' in block and block.count(b'"') % 2):
            return None
        if self.sep == " ":
            block = b"".join(single_spaced(block.splitlines()))
        parsed = self._by_polars(block, line, floats)
        if parsed is None and floats and (parsed := self._by_polars(block, line, ())):
            floats -= {name for name in floats if not _is_plain(cells_of(parsed.frame, name))}
        return parsed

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

    def doubtful_rows(self, frame: pl.DataFrame) -> Iterator[Row]:
        """The parsed rows that are not plainly data: those with no number, or that start as a note or a header does."""
        layout = self.layout
        is_doubtful = pl.repeat(True, frame.height, eager=True)
        for name in layout.value_names(self.names) or self.names:
            cells = cells_of(frame, name)
            is_text = cells.dtype == pl.String and bool(layout.shape.forms)
            is_doubtful &= ~cells.str.contains("[0-9]").fill_null(False) if is_text else cells.is_null()
            if not is_doubtful.any():
                break
        if is_doubtful.any() and layout.shape.forms:
            is_doubtful.scatter(is_doubtful.arg_true(), self._are_more_than_gaps(frame.filter(is_doubtful)))
        if (first := cells_of(frame, self.names[0])).dtype == pl.String:
            is_odd = first.str.starts_with("#")
            if layout.names:
                is_odd |= first == layout.names.cell(layout.kept[0])
            if layout.kept[0] in layout.shape.forms:
                is_odd |= first.str.contains(r"^\D*\p{L}\D*\p{L}\D*\p{L}\D*$")  # a word, longer than NA
            is_doubtful |= is_odd.fill_null(False)
        if is_doubtful.any():
            for *values, line in frame.filter(is_doubtful).iter_rows():
                row = dict(zip(layout.kept, values, strict=True))
                yield Row(line, ["" if row.get(index) is None else row[index] for index in range(layout.width)])

    def _are_more_than_gaps(self, rows: pl.DataFrame) -> pl.Series:
        """Of rows with no number, those that have a word in its place, or little else. The rest just lack values."""
        filled = sum((cells_of(rows, name).is_not_null().cast(pl.Int32) for name in self.names), pl.Series([0]))
        found = filled <= (1 if len(self.names) > 2 else 0)
        for name in self.layout.value_names(self.names):
            found |= without_gaps(cells_of(rows, name).cast(pl.String), ()).is_not_null()
        return found

    def frame_of(self, rows: Sequence[Row]) -> pl.DataFrame:
        """Split rows as text, with nulls for the cells that they lack."""
        width = self.layout.width
        columns = list(islice(zip_longest(*(row.cells for row in rows)), width))
        columns += [(None,) * len(rows)] * (width - len(columns))
        cells = [pl.Series(str(index), columns[index], pl.String) for index in self.layout.kept]
        frame = pl.DataFrame(cells).select(pl.all().replace("", None))
        frame.columns = list(self.names)
        return frame.hstack([pl.Series(LINE_NUMBER, [row.line for row in rows], pl.Int64)])


def _is_plain(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _count(strings: pl.DataFrame, character: str) -> pl.Series:
    """How often each row's cells contain a character."""
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return strings.select(counts.cast(pl.Int64)).to_series()
