"""Which rows of a table take part in a fit or a score."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.encoding import numbers_of
from fitline.features.expressions import Expression, columns_in, evaluate
from fitline.notes import Note, Option, counted, note
from fitline.reading import FILE, cells_of

ROW = " row"  # each row's 1-based number in its file; cleaned names never start with a space


@dataclass
class Tally:
    """What a filter has done so far."""

    dropped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    coded: Counter[str] = field(default_factory=Counter)  # cells, by code and column
    set_aside: int = 0

    def add(self, other: Tally) -> None:
        self.dropped.update(other.dropped)
        self.coded.update(other.coded)
        self.set_aside += other.set_aside

    @property
    def rows(self) -> int:
        """That did not pass."""
        return self.dropped.total() + self.set_aside

    @property
    def reasons(self) -> list[str]:
        return [f"{counted(count, 'row')} with {reason}" for reason, count in self.dropped.items()]

    @property
    def notes(self) -> list[Note]:
        notes = []
        if codes := [f"{code} ({counted(count, 'cell')})" for code, count in self.coded.items() if count]:
            template = "Read as codes for a gap: $codes. If they are real values, fit with $keep."
            notes.append(note("codes", template, codes=codes, keep=Option("keep_outliers", True)))
        if self.dropped:
            notes.append(note("dropped_rows", "Dropped $rows.", rows=self.reasons))
        return notes


@dataclass(frozen=True)
class RowFilter:
    target: str
    weight: str | None = None
    positive_target: bool = False
    complete: tuple[str, ...] = ()  # columns in which a gap drops the row
    codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # that stand for a gap in each column
    outliers: Callable[[pl.DataFrame], Array] | None = None  # true for each row to set aside
    defined: Mapping[str, Expression] = field(default_factory=dict)  # what a formula needs a value of in each row

    def _with_gaps(self, frame: pl.DataFrame, coded: Counter[str]) -> pl.DataFrame:
        """The frame with a gap for each code, which is counted in `coded`."""
        for name, codes in self.codes.items():
            values = numbers_of(frame, name)
            counts = {
                f"{code:.{7 if code % 1 else 10}g} in {name}": int(np.count_nonzero(values == code)) for code in codes
            }
            if any(counts.values()):
                coded.update(counts)
                cells = cells_of(frame, name).clone().scatter(np.flatnonzero(np.isin(values, codes)), None)
                frame = pl.DataFrame([cells.alias(name) if each.name == name else each for each in frame])
        return frame

    def apply(self, frame: pl.DataFrame, tally: Tally, files: Sequence[str] = ()) -> pl.DataFrame:
        """The rows that are kept, with gaps for their codes. `files` has their names."""
        frame, dropped = self._with_gaps(frame, tally.coded), tally.dropped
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
            _refuse(frame, weights < 0, self.weight, files, problem)
            if zeros := int((weights == 0).sum()):
                dropped["a weight of 0"] += zeros
                frame = frame.filter(weights > 0)
        if self.positive_target:
            problem = "--log-target needs targets above 0, as does log() in a formula. Leave out that, or those rows"
            _refuse(frame, numbers_of(frame, self.target) <= 0, self.target, files, problem)
        for label, expression in self.defined.items():
            is_bad = ~np.isfinite(evaluate(expression, partial(numbers_of, frame)))
            problem = f"{label} has no value there. Leave out such rows, or change the formula, as in log(x + 1)"
            _refuse(frame, is_bad, next(columns_in(expression)), files, problem)
        if self.outliers and frame.height:
            is_outlier = self.outliers(frame)
            tally.set_aside += int(is_outlier.sum())
            frame = frame.filter(~is_outlier)
        return frame


def row_name(row: int, file: str) -> str:
    return f"data row {row:,} of {file}" if file else f"data row {row:,}"


def _refuse(frame: pl.DataFrame, bad: Array, name: str, files: Sequence[str], problem: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        where = row_name(frame[ROW][row], files[frame[FILE][row]] if files else "").removeprefix("data ")
        raise InputError(f"Data {where} has {numbers_of(frame, name)[row]:g} for {name}, but {problem}.")
