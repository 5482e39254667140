"""Which of the rows under the names are data: all but those that do not agree with the table in shape or type."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import repeat

import polars as pl

from fitline.notes import Option, counted
from fitline.reading.inputs import Input, cells_of
from fitline.reading.layout import Layout
from fitline.reading.rows import Row, form_of, is_comment, is_value, rows_of
from fitline.reading.text import without_gaps
from fitline.reading.totals import TOTAL

_MOST_MISSHAPEN = 0.05  # of the rows, past which the table itself was misread
_SOURCE = r"(?i)(?:sources?|notes?|quelle|fuente|注|来源|数据来源)\s*[:：]"
_LONG_VALUE = 36  # characters, which not even a date has
_ODD_VALUE = rf"^[#%]|: |^\D{{3,}}$|.{{{_LONG_VALUE}}}"

# What is done with a row that is not plainly data, as it is told to the user.
_EMPTY = "Skipped $count that held nothing."
_REPEATED = "Skipped $count that repeated the header, starting at $where."
_NOTE = "Skipped $count of notes or totals, starting at $where: $text."
_MISSHAPEN = "Left unread $count whose cells do not fit the columns, starting at $where: $text."
_PADDED = "Took the cells that $count left off at the end for gaps, starting at $where."
_REMARKS = "Left out the remarks beside $count, starting at $where: $text."


class Body:
    """One pass down the rows. Whole columns are screened, and only the doubtful rows are judged one by one."""

    def __init__(self, source: Input, layout: Layout, is_named: bool, every_row: bool) -> None:
        self._source, self._layout, self._shape = source, layout, layout.shape
        self._is_named = is_named  # the user gave the line of the names
        self._every_row = every_row
        self._above = {tuple(row.filled()) for row in layout.above}
        self._unnamed = sorted(set(range(layout.width)).difference(layout.kept))
        self._counts = Counter[str]()
        self._firsts: dict[str, Row] = {}
        self._title: Row | None = None  # the last lone word, which might head another table
        self._last_skipped = self._last_empty = -1
        self.end = sys.maxsize  # the line at which another table starts
        self.emptied: set[int] = set()  # lines that are owed a result, but whose cells cannot be placed
        self.cut_off = 0  # the last line, if it has no line end

    def skipped(self, frame: pl.DataFrame, written: Sequence[Row] = ()) -> set[int]:
        """The lines of a frame that are not data. The same rows as `written` show cells that it lacks."""
        is_doubtful = self._screen(frame)
        if written:
            judged = zip(written, is_doubtful.to_list(), strict=True)
        else:
            doubtful = frame.filter(is_doubtful) if is_doubtful.any() else frame.clear()
            judged = zip(rows_of(doubtful, self._layout.kept, self._layout.width), repeat(True))
        lines = set()
        for row, needs_look in judged:
            if (line := row.line) < self.end and (outcome := self._outcome(row) if needs_look else self._glance(row)):
                self._counts[outcome] += 1
                self._firsts.setdefault(outcome, row)
                if outcome == _MISSHAPEN and self._every_row:
                    self.emptied.add(line)
                elif outcome not in (_PADDED, _REMARKS):
                    self._last_skipped = line
                    lines |= {line, line - 1} if self._last_empty == line - 1 else {line}  # with the space above it
        return lines

    def _glance(self, row: Row) -> str | None:
        """The outcome for a row that passed the screen, which did not see its length or its unnamed cells."""
        length, width = len(row.cells), self._layout.width
        if self._source.hides_gaps:
            return self._outcome(row) if length != width or "" in row.cells else None
        if 1 < length <= self._layout.kept[-1] and self._counts[_PADDED]:  # the table's habit
            return _PADDED
        return self._outcome(row) if length != width or any(row.cells[at] for at in self._unnamed) else None

    def _screen(self, frame: pl.DataFrame) -> pl.Series:
        """The rows that lack values and have something odd instead, or that start as a note or the header does."""
        layout, columns = self._layout, [cells_of(frame, name) for name in frame.columns[:-1]]
        values = [cells for cells, index in zip(columns, layout.kept, strict=True) if index in layout.shape.forms]
        found = ~_has_digits(values[0]) if values else columns[0].is_null()
        for cells in [*values[1:], columns[-1]]:
            found |= cells.is_null()
        if found.any():  # most such rows merely have gaps, and there may be many
            is_odd = _are_odd([each.filter(found) for each in columns[:20]], [each.filter(found) for each in values])
            found.scatter(found.arg_true(), is_odd)
        if columns[0].dtype == pl.String:
            found |= columns[0].str.contains(_ODD_VALUE if layout.kept[0] in layout.shape.forms else "^[#%]")
            found |= columns[0] == (layout.header.cell(layout.kept[0]) if layout.header else "#")
        return found.fill_null(False)

    def _outcome(self, row: Row) -> str | None:
        layout, cells = self._layout, row.filled()
        if not cells:
            self._last_empty = row.line
            return None if self._every_row and (len(row.cells) > 1 or layout.width == 1) else _EMPTY
        values, words = self._shape.tally(row)
        title = self._title if self._title and row.line - self._title.line <= 2 else None
        if tuple(cells) in self._above:
            if title and layout.header and cells == layout.header.filled():
                self._end_at(title, row)
            return _REPEATED
        are_names = not values and words > 1 and len(set(cells)) == len(cells) and not any(map(_is_sentence, cells))
        if are_names and self._last_empty >= (title or row).line - 1 and 2 * len(cells) > len(row.cells):
            self._end_at(title or row, row)
            return None
        if not values and len(cells) == 1 and self._shape.forms and not is_comment(cells[0]):
            self._title = row
        return _NOTE if self._is_note(row, values, words) else self._misfit(row, words)

    def _is_note(self, row: Row, values: int, words: int) -> bool:
        """Whether a row has more to show for being a note than a row of data with gaps or bad cells has."""
        width, cells = self._layout.width, row.filled()
        lead, is_short = cells[0], len(row.cells) < width
        first = self._layout.kept[0]
        # A column of quantities may be one of labels, such as `2 stops`.
        leads_values = row.cell(first) == lead and "quantity" not in self._shape.forms.get(first, ["quantity"])
        is_source = re.match(_SOURCE, lead) is not None
        is_marked = is_source or is_comment(lead)
        if (is_marked and (leads_values or is_short)) or (leads_values and re.search(TOTAL, lead)):
            return True
        if not self._shape.forms or width == 1:
            return False
        is_apart = row.line - 1 in (self._last_empty, self._last_skipped)  # by space, or under another note
        if values:
            is_numbered = len(cells) == 2 < width and len(lead) <= 2 and words == 1
            return is_numbered or (is_apart and words >= values)
        is_prose = len(cells) <= 2 and (any(map(_is_sentence, cells)) or (leads_values and len(lead) > _LONG_VALUE))
        is_bare_line = len(row.cells) == 1 and (words > 0 or not self._every_row or form_of(lead) == "gap")
        return is_source or is_prose or is_bare_line or (is_apart and (words > 0 or len(cells) == 1))

    def _misfit(self, row: Row, words: int) -> str | None:
        """A short row, or one with a remark after it, is data if nothing in it has slipped into another column."""
        beyond = [cell for index in range(self._layout.width, len(row.cells)) if (cell := row.cell(index))]
        if len(row.cells) <= self._layout.kept[-1]:
            is_scrap = row.line == self.cut_off or len(row.cells) == 1  # whose last cell may have lost digits too
            if is_scrap and not self._counts[_PADDED] and not self._every_row:
                return _NOTE
            return _MISSHAPEN if words or self._source.hides_gaps else _PADDED
        if beyond and (words or any(map(is_value, beyond))):
            return _MISSHAPEN
        return _REMARKS if beyond or any(map(row.cell, self._unnamed)) else None

    def _end_at(self, first: Row, names: Row) -> None:
        """Stop at another table. If it has as many columns, the user may want both, or it may be a row of bad cells."""
        source, header = self._source, self._layout.header
        if header and not self._is_named and len(names.filled()) == len(header.filled()):
            raise source.error(
                first.line,
                f"another table seems to start here, with {first.quoted()}. Read the first with --header "
                f"{header.line} or this one with --header {names.line}, or remove the line to join them.",
            )
        if len(source.files) > 1:  # stopping here would lose the files that follow
            raise source.error(names.line, f"another table starts with {names.quoted()}. Remove it from the file.")
        self.end = first.line
        template = "Stopped at $where, where another table starts with $text; $option reads that one."
        source.note(template, where=source.where(self.end), text=names.quoted(), option=Option("header", names.line))

    def report(self, rows: int) -> None:
        """Note what was skipped so far, among so many `rows` of data, and refuse a table that was misread."""
        source, misshapen = self._source, self._counts[_MISSHAPEN]
        if misshapen > _MOST_MISSHAPEN * (rows + misshapen):
            row = self._firsts[_MISSHAPEN]
            raise source.error(
                row.line,
                f"expected {self._layout.width} cells but found {len(row.cells)} in {row.quoted()}. Fix or remove "
                "the line, or set --sep or --header if the table was misread.",
            )
        for template, row in self._firsts.items():
            if row.line < self.end:
                count = counted(self._counts[template], source.place)
                source.note(template, count=count, where=source.where(row.line), text=row.quoted())


def _is_sentence(cell: str) -> bool:
    return len(cell) > 45 or len(cell.split()) > 4 or cell.startswith(("* ", "†", "©"))


def _has_digits(cells: pl.Series) -> pl.Series:
    """The same for a column whether it was parsed as text or as numbers."""
    if cells.dtype == pl.String:
        return cells.str.contains("[0-9]").fill_null(False)
    return cells.is_finite().fill_null(False) if cells.dtype.is_float() else cells.is_not_null()


def _are_odd(columns: list[pl.Series], values: list[pl.Series]) -> pl.Series:
    """Whether each row has hardly a cell, or a word among its `values`, or little but a sentence."""
    texts = pl.DataFrame({str(at): cells.cast(pl.String).str.strip_chars() for at, cells in enumerate(columns)})
    filled = texts.select(pl.sum_horizontal(pl.all().str.len_bytes() > 0)).to_series()
    found = (filled <= (1 if len(columns) > 2 else 0)) | (
        (filled <= 2) & texts["0"].str.contains(r":|\S+(?:\s+\S+){4}")
    )
    for cells in values:
        if (is_word := cells.is_not_null() & ~_has_digits(cells)).any():
            found |= is_word.scatter(
                is_word.arg_true(), without_gaps(cells.filter(is_word).cast(pl.String), ()).is_not_null()
            )
    return found.fill_null(False)
