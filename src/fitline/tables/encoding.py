"""How one column of a table becomes columns of numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.terms import LINEAR
from fitline.core.types import Array
from fitline.tables.reading import Kind, cells_of

CALENDAR = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [f"{hour:02}" for hour in range(24)],
}
MICROSECONDS_A_DAY = 86_400e6
GAP, OTHER = "(missing)", "(other)"


class Column(NamedTuple):
    name: str
    kind: Kind


def numbers_of(frame: pl.DataFrame, name: str) -> Array:
    """A column of numbers, or of dates as days since 1970, with NaN for a gap."""
    cells = cells_of(frame, name)
    return cells.to_numpy() if cells.dtype == pl.Float64 else cells.cast(pl.Int64).to_numpy() / MICROSECONDS_A_DAY


def labels_of(frame: pl.DataFrame, name: str, part: str) -> pl.Series:
    """A column of text, or a `part` of a column of dates."""
    cells = cells_of(frame, name)
    if part:
        cells = pl.Series("cells", CALENDAR[part]).gather(getattr(cells.dt, part)() - (part != "hour"))
    return cells.fill_null(GAP)


def level_keys(labels: pl.Series) -> pl.Series:
    """`Yes`, `yes` and `yes.` are one level."""
    return labels.str.to_lowercase().str.strip_suffix(".")


class Encoded(NamedTuple):
    columns: list[Array]
    doubts: dict[str, Array]  # rows that training did not prepare the model for, by reason


@dataclass(frozen=True)
class Number:
    """A number, or a date's days from `origin`. A gap gets `fill`, and an indicator if training had gaps."""

    column: str
    name: str
    role: str
    origin: float
    fill: float
    indicator: bool

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.column} missing"][: 1 + self.indicator]

    @property
    def roles(self) -> str:
        return self.role + LINEAR * self.indicator

    def encode(self, frame: pl.DataFrame) -> Encoded:
        values = numbers_of(frame, self.column)
        values = values - self.origin if self.origin else values
        if not frame.get_column(self.column).has_nulls():
            return Encoded([values, np.zeros(len(values), bool)][: 1 + self.indicator], {})
        gaps = np.isnan(values)
        columns = [np.where(gaps, self.fill, values), gaps][: 1 + self.indicator]
        return Encoded(columns, {} if self.indicator else {f"missing value: {self.column}": gaps})


@dataclass(frozen=True)
class Category:
    """One 0/1 column for each level but the first `skipped`. An unseen level is the training mix of all."""

    column: str
    part: str  # a key of CALENDAR for a date
    role: str
    levels: list[str]
    shares: list[float]
    skipped: int  # 1, or 0 where this category stands in for the intercept

    @property
    def names(self) -> list[str]:
        return [f"{self.column}{' ' * bool(self.part)}{self.part}={level}" for level in self.levels[self.skipped :]]

    @property
    def roles(self) -> str:
        return self.role * (len(self.levels) - self.skipped)

    def encode(self, frame: pl.DataFrame) -> Encoded:
        keys, known = level_keys(labels_of(frame, self.column, self.part)), level_keys(pl.Series(self.levels))
        codes = keys.replace_strict(known, list(range(len(known))), default=-1, return_dtype=pl.Int32).to_numpy()
        unseen, levels = codes < 0, range(self.skipped, len(self.levels))
        if OTHER in self.levels:
            codes = np.where(unseen, self.levels.index(OTHER), codes)
            return Encoded([codes == level for level in levels], {f"rare or unseen category: {self.column}": unseen})
        if not unseen.any():
            return Encoded([codes == level for level in levels], {})
        gaps = cells_of(frame, self.column).is_null().to_numpy()
        doubts = {
            f"unseen {self.part or 'category'}: {self.column}": unseen & ~gaps,
            f"missing value: {self.column}": unseen & gaps,
        }
        return Encoded([np.where(unseen, self.shares[level], codes == level) for level in levels], doubts)
