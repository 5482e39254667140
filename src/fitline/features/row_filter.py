"""Which rows of a table take part in a fit or a score."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.encoding import numbers_of
from fitline.notes import Note, counted, note
from fitline.reading import FILE, cells_of

ROW = " row"  # each row's 1-based number in its file; cleaned names never start with a space


@dataclass(frozen=True)
class RowFilter:
    target: str
    weight: str | None = None
    positive_target: bool = False
    complete: tuple[str, ...] = ()  # columns in which a gap drops the row

    def apply(self, frame: pl.DataFrame, dropped: Counter[str], places: Sequence[str] = ()) -> pl.DataFrame:
        """The rows that are kept. The others are counted in `dropped` by reason. `places` name the files."""
        reasons = dict.fromkeys([self.target, *self.complete], "a gap in a column that is used")
        reasons[self.target] = f"no value for {self.target}"
        if self.weight:
            reasons[self.weight] = "no weight"
        for name, reason in reasons.items():
            if gaps := frame.get_column(name).null_count():
                dropped[reason] += gaps
                frame = frame.filter(cells_of(frame, name).is_not_null())
        if self.weight:
            weights = numbers_of(frame, self.weight)
            problem = "a weight cannot be negative. Correct it, or leave out --weight"
            _refuse(frame, weights < 0, self.weight, places, problem)
            if zeros := int((weights == 0).sum()):
                dropped["a weight of 0"] += zeros
                frame = frame.filter(weights > 0)
        if self.positive_target:
            problem = "--log-target needs targets above 0. Leave out that flag, or those rows"
            _refuse(frame, numbers_of(frame, self.target) <= 0, self.target, places, problem)
        return frame


def _refuse(frame: pl.DataFrame, bad: Array, name: str, places: Sequence[str], problem: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        where = places[frame[FILE][row]] if places else ""
        raise InputError(f"Data row {frame[ROW][row]:,}{where} has {frame[name][row]:g} for {name}, but {problem}.")


def dropped_rows(dropped: Counter[str]) -> list[str]:
    return [f"{counted(count, 'row')} with {reason}" for reason, count in dropped.items()]


def dropped_notes(dropped: Counter[str]) -> list[Note]:
    return [note("dropped_rows", "Dropped $rows.", rows=dropped_rows(dropped))] if dropped else []
