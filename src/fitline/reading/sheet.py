"""Inputs that people lay out: text files and workbooks, whose rows are not all data."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from fitline.notes import counted
from fitline.reading.body import Body
from fitline.reading.inputs import LINE_NUMBER, Input, pick, without_lines
from fitline.reading.layout import Layout
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.rows import rows_of
from fitline.reading.totals import CLOSING_ROWS, Closing, find_totals, labelled, may_close

_MOST_LABELS, _MOST_SUMMED = 3, 12  # columns
_MOST_NAMED = 3  # rows

Frames = Iterator[tuple[pl.DataFrame, bool]]  # each with whether it is the last


class Sheet(Input):
    layout: Layout

    def __init__(self, label: str, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label)
        self._is_named, self._every_row = bool(options.header), expected.every_row
        self._totals: list[int] | None = None  # their lines, once a pass has settled them
        self._closing = Closing(set(), set())

    @abstractmethod
    def _frames(self, floats: Collection[str], is_sample: bool) -> Frames:
        """The rows that a `Body` takes for data, with all their columns."""

    def _body(self) -> Body:
        return Body(self, self.layout, self._is_named, self._every_row)

    def chunks(
        self, columns: Sequence[str], floats: Collection[str] = (), is_sample: bool = False
    ) -> Iterator[pl.DataFrame]:
        for frame, is_suspect in self._with_suspects(floats, is_sample):
            if self._totals is None and is_suspect.any():
                self._settle_totals()
            if self._totals:
                frame = without_lines(frame, self._totals)
            if frame.height:
                yield pick(frame, [*columns, LINE_NUMBER])

    def _with_suspects(self, floats: Collection[str], is_sample: bool) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """Each frame, and whether each of its rows may be a total."""
        shape, kept = self.layout.shape, self.layout.kept
        labels = [name for name, index in zip(self.names[:10], kept, strict=False) if index not in shape.forms]
        for frame, is_last in self._frames(floats, is_sample):
            if is_last:
                frame = _without_padding(frame) if self._every_row and len(kept) > 1 else frame
                self._closing = may_close(list(rows_of(frame.tail(CLOSING_ROWS), kept)), shape, self._every_row)
            is_suspect = labelled(frame, labels[:_MOST_LABELS])
            if is_last and self._closing.suspects:
                is_suspect |= frame[LINE_NUMBER].is_in(list(self._closing.suspects))
            yield frame, is_suspect

    def _settle_totals(self) -> None:
        """It costs a pass, so only a suspect row calls for it."""
        forms = self.layout.shape.forms
        pairs = zip(self.names, self.layout.kept, strict=True)
        summed = [name for name, index in pairs if index in forms and "date" not in forms[index]][:_MOST_SUMMED]
        found = find_totals(self._with_suspects((), False), summed) if summed else {}
        self._totals = [line for line, is_total in found.items() if is_total or line in self._closing.certain]
        unconfirmed = sorted(set(found).difference(self._totals))
        if self._totals:
            template = "Skipped $count of totals, starting at $where."
            self.note(template, count=counted(len(self._totals), self.place), where=self.where(self._totals[0]))
        if 0 < len(unconfirmed) <= _MOST_NAMED and not self._every_row:  # more would be a category
            template = "Kept what may be a summary, as it does not sum the other rows: $where."
            self.note(template, where=[self.where(line) for line in unconfirmed])


def _without_padding(frame: pl.DataFrame) -> pl.DataFrame:
    """One empty row at the end is a row of gaps, as pandas writes it. Several are a spreadsheet's padding."""
    filled = frame.select(pl.any_horizontal(pl.all().exclude(LINE_NUMBER).is_not_null())).to_series().arg_true()
    return frame.head(filled[-1] + 1) if len(filled) and filled[-1] + 2 < frame.height else frame
