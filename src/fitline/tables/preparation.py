"""From a table's typed batches to rows of numbers, the same way at every fit and prediction."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.tables.encoding import Category, Column, Number, numbers_of
from fitline.tables.reading import cells_of

ROW = " row"  # each row's 1-based number in its file; cleaned names never start with a space


@dataclass(frozen=True)
class Admission:
    """Which rows take part in a fit or a score."""

    target: str
    weight: str | None = None
    positive_target: bool = False
    complete: tuple[str, ...] = ()  # columns in which a gap drops the row

    def apply(self, frame: pl.DataFrame, dropped: Counter[str], where: str = "") -> pl.DataFrame:
        """The rows that do, with the others counted in `dropped` by reason."""
        needs = {self.target: f"no value for {self.target}"} | dict.fromkeys(
            self.complete, "a gap in a column that is used"
        )
        for name, reason in (needs | ({self.weight: "no weight"} if self.weight else {})).items():
            if gaps := frame.get_column(name).null_count():
                dropped[reason] += gaps
                frame = frame.filter(cells_of(frame, name).is_not_null())
        if self.weight:
            weights = numbers_of(frame, self.weight)
            _refuse(
                frame, weights < 0, self.weight, where, "a weight cannot be negative. Correct it, or leave out --weight"
            )
            if zeros := int((weights == 0).sum()):
                dropped["a weight of 0"] += zeros
                frame = frame.filter(weights > 0)
        if self.positive_target:
            problem = "--log-target needs targets above 0. Leave out that flag, or those rows"
            _refuse(frame, numbers_of(frame, self.target) <= 0, self.target, where, problem)
        return frame


def _refuse(frame: pl.DataFrame, bad: Array, name: str, where: str, problem: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise InputError(f"Data row {frame[ROW][row]:,}{where} has {frame[name][row]:g} for {name}, but {problem}.")


@dataclass(frozen=True)
class Preparation:
    target: str
    log_target: bool
    weight: str | None
    drop_gaps: bool
    columns: list[Column]  # of the table, that predictions need
    encodings: list[Number | Category]

    @property
    def names(self) -> list[str]:
        return [name for encoding in self.encodings for name in encoding.names]

    @property
    def roles(self) -> str:
        return "".join(encoding.roles for encoding in self.encodings)

    @property
    def owners(self) -> list[str]:
        """The table's column behind each column of numbers."""
        return [encoding.column for encoding in self.encodings for _ in encoding.names]

    @property
    def needed(self) -> list[str]:
        """The table's columns that a fit reads."""
        return [*(column.name for column in self.columns), self.target, *filter(None, [self.weight])]

    @property
    def fitted_name(self) -> str:
        return f"log({self.target})" if self.log_target else self.target

    @property
    def admission(self) -> Admission:
        complete = tuple(column.name for column in self.columns) if self.drop_gaps else ()
        return Admission(self.target, self.weight, self.log_target, complete)

    def features(self, frame: pl.DataFrame) -> tuple[list[Array], dict[str, Array]]:
        """The columns of numbers, and the rows that training did not prepare the model for, by reason."""
        encoded = [encoding.encode(frame) for encoding in self.encodings]
        doubts = {reason: rows for each in encoded for reason, rows in each.doubts.items() if rows.any()}
        return [column for each in encoded for column in each.columns], doubts

    def rows(self, frame: pl.DataFrame, offset: int = 0) -> Rows:
        """Admitted rows, ready to fit."""
        return self.rows_and_doubts(frame, offset)[0]

    def rows_and_doubts(self, frame: pl.DataFrame, offset: int = 0) -> tuple[Rows, dict[str, Array]]:
        columns, doubts = self.features(frame)
        y, weights = (numbers_of(frame, self.target)[:, None], numbers_of(frame, self.weight) if self.weight else None)
        return Rows(columns, np.log(y) if self.log_target else y, weights, self.names, offset), doubts

    def in_target_units(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(values) if self.log_target else values
