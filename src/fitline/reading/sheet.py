"""Inputs that people lay out: text files and workbooks, whose rows are not all data."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

from fitline.notes import counted
from fitline.reading.body import Body
from fitline.reading.inputs import LINE_NUMBER, Input, pick
from fitline.reading.layout import Layout
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.totals import find_totals, labelled

_MOST_LABELS, _MOST_SUMMED = 3, 12  # columns


class Sheet(Input):
    layout: Layout
    is_laid_out = is_costly = True

    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label, path)
        self._is_named, self._every_row = bool(options.header), expected.every_row
        self._totals: list[int] | None = None  # their lines, once a pass has settled them

    @abstractmethod
    def _frames(self, body: Body, floats: Collection[str], is_sample: bool) -> Iterator[pl.DataFrame]:
        """The rows that `body` takes for data, with all their columns."""

    def chunks(self, columns: Sequence[str], floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        return self._chunks(columns, floats, is_sample=False)

    def samples(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._chunks(columns, (), is_sample=True)

    def _chunks(self, columns: Sequence[str], floats: Collection[str], is_sample: bool) -> Iterator[pl.DataFrame]:
        body, rows = self._body(), 0
        for frame in self._frames(body, floats, is_sample):
            rows += frame.height
            body.report(rows)
            if self._totals is None and self._summed and (body.closing or labelled(frame, self._labels(frame)).any()):
                self._settle_totals(self._labels(frame))
            if self._totals:
                frame = frame.filter(~frame[LINE_NUMBER].is_in(self._totals))
            if frame.height:
                yield pick(frame, [*columns, LINE_NUMBER])

    def _body(self) -> Body:
        return Body(self, self.layout, self._is_named, self._every_row)

    @property
    def _summed(self) -> list[str]:
        forms = self.layout.shape.forms
        pairs = zip(self.names, self.layout.kept, strict=True)
        return [name for name, index in pairs if "date" not in forms.get(index, ["date"])][:_MOST_SUMMED]

    def _labels(self, frame: pl.DataFrame) -> list[str]:
        values = set(self.layout.value_names(self.names))
        texts = (name for name in self.names[:10] if name not in values and frame[name].dtype == pl.String)
        return list(texts)[:_MOST_LABELS]

    def _settle_totals(self, labels: list[str]) -> None:
        """It costs a pass, so only a suspect row calls for it."""
        body = self._body()
        frames = (frame for frame in self._frames(body, (), is_sample=False) if frame.height)
        self._totals, kept = find_totals(frames, labels, self._summed, body.closing)
        if self._totals:
            template = "Skipped $count of totals, starting at $where."
            self.note(template, count=counted(len(self._totals), self.place), where=self.where(self._totals[0]))
        if kept:
            template = "Kept $count labelled as totals, starting at $where, as they do not sum the others."
            self.note(template, count=counted(len(kept), self.place), where=self.where(kept[0]))
