"""Which of the rows under the names are data: all but those that do not agree with the table in shape or type."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from fitline.notes import Option, counted
from fitline.reading.inputs import Input
from fitline.reading.layout import Layout
from fitline.reading.rows import Row, form_of, is_comment, is_value
from fitline.reading.totals import TOTAL, may_close

TAIL = 300  # rows searched for a footer
_MOST_MISSHAPEN = 0.05  # of the rows, past which the table itself was misread
_SOURCE = r"(?i)(?:sources?|notes?|quelle|fuente|注|来源|数据来源)\s*[:：]"
_FOOTNOTE = rf"{_SOURCE}|[*#†©]+\s*\w|\(\d+ rows?"
_DIGIT = re.compile("[0-9]")

_EMPTY = "Skipped $count that held nothing."
_REPEATED = "Skipped $count that repeated the header, starting at $where."
_NOTE = "Skipped $count of notes among the rows, starting at $where: $text."
_MISSHAPEN = "Skipped $count whose cells do not fit the columns, starting at $where: $text."
_FOOTER = "Skipped $count below the table, starting at $where: $text."
_PADDED = "Took the cells that $count left off at the end for gaps, starting at $where."
_REMARKS = "Left out the remarks beside $count, starting at $where: $text."


class Body:
    """One pass down the rows. It is shown, in order, at least those that are not plainly data."""

    def __init__(self, source: Input, layout: Layout, is_named: bool, every_row: bool) -> None:
        self._source, self._layout, self._shape = source, layout, layout.shape
        self._is_named = is_named  # the user gave the line of the names
        self._every_row = every_row
        self._above = {tuple(row.filled()) for row in layout.above}
        self._unnamed = sorted(set(range(layout.width)).difference(layout.kept))
        self._probes = [min(layout.shape.forms), max(layout.shape.forms)] if layout.shape.forms else []
        self._first_name = layout.names.cell(layout.kept[0]) if layout.names else None
        self._counts = Counter[str]()
        self._firsts: dict[str, Row] = {}
        self._title: Row | None = None  # the last line that might head another table
        self._last_break = 0  # the last line that was not data
        self.end = sys.maxsize  # the first line after the table
        self.closing: set[int] = set()  # the last lines of data, if they may sum it up

    def restart(self) -> None:
        """Go on to another file, keeping the counts."""
        self.end = sys.maxsize
        self.closing.clear()

    def skipped(self, rows: Iterable[Row]) -> list[int]:
        """The lines among these rows that are not data. Another table among them sets `end`."""
        lines = []
        for row in rows:
            if row.line >= self.end:
                break
            if not self._is_plain(row) and (reason := self._why_not(row)):
                self._count(reason, row)
                self._last_break = row.line
                lines.append(row.line)
        return lines

    def _is_plain(self, row: Row) -> bool:
        """A quick test that most rows pass: of full length, with a digit where the first and last values stand."""
        cells, first = row.cells, self._layout.kept[0]
        if len(cells) != self._layout.width or not self._probes or any(cells[index] for index in self._unnamed):
            return False
        if (lead := row.cell(first)).startswith("#") or lead == self._first_name:
            return False
        return all(type(cells[index]) is float or _DIGIT.search(str(cells[index])) for index in self._probes)

    def _why_not(self, row: Row) -> str | None:
        layout, shape, cells = self._layout, self._shape, row.filled()
        if not cells:
            is_a_row = len(row.cells) > 1 or layout.width == 1
            return None if self._every_row and is_a_row else _EMPTY
        if tuple(cells) in self._above:
            if layout.names and cells == layout.names.filled() and self._has_title(row):
                self._end_at(row, has_same_names=True)
            return _REPEATED
        values, words = shape.tally(row)
        first = row.cell(layout.kept[0])
        if is_comment(first) and (layout.kept[0] in shape.forms or len(row.cells) < shape.width):
            return _NOTE
        if not values and shape.forms and len(cells) == 1 and layout.width > 1:
            self._title = row
            is_bare_line = len(row.cells) == 1 and (words or not self._every_row)
            return _NOTE if is_bare_line or (words and len(cells[0].split()) > 2) else None
        if not values and words > 1 and (self._last_break == row.line - 1 or self._has_title(row)):
            self._end_at(row, has_same_names=False)
            return None
        if words and re.search(TOTAL, first) and layout.kept[0] in shape.forms:
            return _NOTE
        return self._misfit(row, words)

    def _misfit(self, row: Row, words: int) -> str | None:
        """A short row, or one with a remark after it, is data if nothing in it has slipped into another column."""
        width = self._layout.width
        beyond = [cell for index in range(width, len(row.cells)) if (cell := row.cell(index))]
        is_short = len(row.cells) <= self._layout.kept[-1]
        if (words and (is_short or beyond)) or any(map(is_value, beyond)):
            return _MISSHAPEN
        if is_short and self._source.hides_gaps:
            return _MISSHAPEN
        if is_short:
            self._count(_PADDED, row)
        elif beyond or any(map(row.cell, self._unnamed)):
            self._count(_REMARKS, row)
        return None

    def _count(self, reason: str, row: Row) -> None:
        self._counts[reason] += 1
        self._firsts.setdefault(reason, row)

    def _has_title(self, row: Row) -> bool:
        return self._title is not None and row.line - self._title.line <= 2

    def _end_at(self, names: Row, has_same_names: bool) -> None:
        source, title = self._source, self._title if self._has_title(names) else None
        if has_same_names and not self._is_named and self._layout.names and title:
            raise source.error(
                title.line,
                f"another table with the same names starts here, under {title.quoted()}. Read the first with --header "
                f"{self._layout.names.line} or this one with --header {names.line}, or remove the title to join them.",
            )
        if len(source.files) > 1:  # stopping here would lose the files that follow
            raise source.error(names.line, f"another table starts with {names.quoted()}. Remove it from the file.")
        self.end = (title or names).line
        template = "Stopped at $where, where another table starts with $text; $option reads that one."
        source.note(template, where=source.where(self.end), text=names.quoted(), option=Option("header", names.line))

    def find_end(self, tail: Sequence[Row], is_cut: bool) -> None:
        """Set `end` above any footer among the last rows. `is_cut` says that the very last has no line end."""
        filled = [row for row in tail if not row.is_blank()]
        count = len(filled)
        while count and not self._has_data(filled, count - 1):
            count -= 1
        footer = next((filled[i:] for i in range(max(count, 1), len(filled)) if self._is_note(filled, i)), [])
        if not footer and is_cut and not self._every_row and self._is_cut_off(filled):
            footer = filled[-1:]
        for row in footer:
            self._count(_FOOTER, row)
        data = filled[: len(filled) - len(footer)]
        last = data[-1].line if data else tail[0].line - 1
        # One empty row at the end is a row of gaps, as pandas writes it. Several are a spreadsheet's padding.
        empty = [row for row in tail if row.line > last and len(row.cells) >= self._layout.width]
        self.end = min(self.end, (empty[0].line if len(empty) == 1 and not footer else last) + 1)
        self.closing.update(may_close(data, self._shape, self._every_row))

    def _has_data(self, rows: Sequence[Row], index: int) -> bool:
        """Whether a row has values where the table does. One that is short or cites a source may only seem to."""
        row, is_short = rows[index], len(rows[index].cells) < self._layout.width
        if re.match(_FOOTNOTE if is_short else _SOURCE, row.filled()[0]):
            return False
        if is_short and not self._every_row and (len(row.cells) == 1 or row.line > rows[index - 1].line + 1):
            return False
        values, words = self._shape.tally(row)
        return values >= max(1, words) or not self._shape.forms

    def _is_note(self, rows: Sequence[Row], index: int) -> bool:
        """Whether a row with no data has more to show for being a note than a sparse row has."""
        row, cells = rows[index], rows[index].filled()
        longest = max(len(cell.split()) for cell in cells)
        usual = max(len(cell.split()) for cell in rows[0].filled())
        is_prose = longest >= usual + 3 or len(cells[0]) > 20 + 2 * len(rows[0].filled()[0])
        if is_prose or re.match(_FOOTNOTE, cells[0]):
            return True
        if all(form_of(cell) == "gap" for cell in cells) and len(row.cells) >= self._layout.width:
            return False
        is_set_apart = row.line > rows[index - 1].line + 1 and self._layout.width > 1
        is_short = len(row.cells) < self._layout.width and (self._shape.tally(row).words or not self._every_row)
        return is_set_apart or bool(is_short)

    def _is_cut_off(self, rows: Sequence[Row]) -> bool:
        """Whether only the last row is short, so that its last cell may have lost digits too."""
        return len(rows) > 1 and len(rows[-1].cells) < min(len(row.cells) for row in rows[:-1])

    def report(self, rows: int) -> None:
        """Note what was skipped so far, among so many `rows` of data, and refuse a table that was misread."""
        source, misshapen = self._source, self._counts[_MISSHAPEN]
        if misshapen > (0 if self._every_row else _MOST_MISSHAPEN * (rows + misshapen)):
            row = self._firsts[_MISSHAPEN]
            raise source.error(
                row.line,
                f"expected {self._layout.width} cells but found {len(row.cells)} in {row.quoted()}. Fix or remove "
                "the line, or set --sep or --header if the table was misread.",
            )
        for template, row in self._firsts.items():
            count = counted(self._counts[template], source.place)
            source.note(template, count=count, where=source.where(row.line), text=row.quoted())
