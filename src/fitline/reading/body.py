"""Which of the rows under the names are data: all but those that do not agree with the table in shape or type."""

import re
import sys
from collections import Counter
from collections.abc import Iterable

from fitline.notes import Option, counted
from fitline.reading.inputs import Input
from fitline.reading.layout import Layout
from fitline.reading.rows import Row, is_comment, is_value
from fitline.reading.totals import TOTAL

_MOST_MISSHAPEN = 0.05  # of the rows, past which the table itself was misread
_SOURCE = r"(?i)(?:sources?|notes?|quelle|fuente|注|来源|数据来源)\s*[:：]"
_DIGIT = re.compile("[0-9]")

# What is done with a row that is not plainly data, as it is told to the user.
_EMPTY = "Skipped $count that held nothing."
_REPEATED = "Skipped $count that repeated the header, starting at $where."
_NOTE = "Skipped $count of notes or totals, starting at $where: $text."
_MISSHAPEN = "Left unread $count whose cells do not fit the columns, starting at $where: $text."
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
        self._first_name = layout.header.cell(layout.kept[0]) if layout.header else None
        self._counts = Counter[str]()
        self._firsts: dict[str, Row] = {}
        self._title: Row | None = None  # the last lone word or note, which might head another table
        self._last_skipped = self._last_empty = -1
        self.end = sys.maxsize  # the line at which another table starts
        self.emptied: set[int] = set()  # lines that are owed a result, but whose cells cannot be placed
        self.cut_off = 0  # the last line, if it has no line end

    def skipped(self, rows: Iterable[Row]) -> list[int]:
        """The lines among these rows that are not data."""
        lines = []
        for row in rows:
            if row.line < self.end and not self._is_plain(row) and (outcome := self._outcome(row)):
                self._counts[outcome] += 1
                self._firsts.setdefault(outcome, row)
                if outcome == _MISSHAPEN and self._every_row:
                    self.emptied.add(row.line)
                elif outcome not in (_PADDED, _REMARKS):
                    self._last_skipped = row.line
                    # An empty row that only sets a note apart goes with it.
                    lines += [row.line, self._last_empty] if self._last_empty == row.line - 1 else [row.line]
        return lines

    def _is_plain(self, row: Row) -> bool:
        """A quick test that most rows pass: of full length, with a digit where the first and last values stand."""
        cells, lead = row.cells, row.cell(self._layout.kept[0])
        if len(cells) != self._layout.width or any(cells[index] for index in self._unnamed):
            return False
        if not self._probes or lead.startswith("#") or lead == self._first_name or ": " in lead:
            return False
        return all(type(cells[index]) is float or _DIGIT.search(str(cells[index])) for index in self._probes)

    def _outcome(self, row: Row) -> str | None:
        layout, cells = self._layout, row.filled()
        if not cells:
            self._last_empty = row.line
            return None if self._every_row and (len(row.cells) > 1 or layout.width == 1) else _EMPTY
        values, words = self._shape.tally(row)
        title = self._title if self._title and row.line - self._title.line <= 2 else None
        if tuple(cells) in self._above:
            if title and layout.header and cells == layout.header.filled():
                self._end_at(title, row, layout.header)
            return _REPEATED
        are_names = not values and words > 1 and len(set(cells)) == len(cells) and not any(map(_is_sentence, cells))
        if are_names and self._last_empty >= (title or row).line - 1 and 2 * len(cells) > len(row.cells):
            self._end_at(title or row, row, None)
            return None
        if not values and len(cells) == 1 and self._shape.forms and not is_comment(cells[0]):
            self._title = row
        return _NOTE if self._is_note(row, values, words) else self._misfit(row, words)

    def _is_note(self, row: Row, values: int, words: int) -> bool:
        """Whether a row has more to show for being a note than a row of data with gaps or bad cells has."""
        width, cells = self._layout.width, row.filled()
        lead, is_short = cells[0], len(row.cells) < width
        leads_values = self._layout.kept[0] in self._shape.forms and row.cell(self._layout.kept[0]) == lead
        if (is_comment(lead) and (leads_values or is_short)) or (leads_values and re.search(TOTAL, lead)):
            return True
        if re.match(_SOURCE, lead) and len(cells) <= 2:
            return True
        if not self._shape.forms or width == 1 or self._shape.agrees(row):
            return False
        is_prose = len(cells) <= 2 and (any(map(_is_sentence, cells)) or (leads_values and len(lead) > 24))
        if row.line - 1 in (self._last_empty, self._last_skipped):  # set apart, or under another note
            return bool(words or (not values and (len(cells) == 1 or is_prose)))
        return not values and (is_prose or (len(row.cells) == 1 and (bool(words) or not self._every_row)))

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

    def _end_at(self, first: Row, names: Row, same_names: Row | None) -> None:
        source = self._source
        if same_names and not self._is_named:
            raise source.error(
                first.line,
                f"another table with the same names starts here, under {first.quoted()}. Read the first with --header "
                f"{same_names.line} or this one with --header {names.line}, or remove the title to join them.",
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
