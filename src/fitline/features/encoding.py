"""How one column of a table becomes columns of numbers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.keys import bits_of, text_keys
from fitline.core.terms import LINEAR
from fitline.core.types import Array
from fitline.features.names import folded
from fitline.reading import CLOCK, Kind, cells_of

CALENDAR = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [f"{hour:02}" for hour in range(24)],
}
MICROSECONDS_A_DAY = 86_400e6
GAP, OTHER = "(missing)", "(other)"
UNSEEN = -1


class Column(NamedTuple):
    name: str
    kind: Kind


def numbers_of(frame: pl.DataFrame, name: str) -> Array:
    """A column of numbers, or of dates as days since 1970, with NaN for a gap."""
    cells = cells_of(frame, name)
    return cells.to_numpy() if cells.dtype == pl.Float64 else cells.cast(pl.Int64).to_numpy() / MICROSECONDS_A_DAY


def labels_of(frame: pl.DataFrame, name: str, part: str = "") -> pl.Series:
    """A column as text, or a `part` of a column of dates, by the local clock if that was read."""
    if not part:
        cells = cells_of(frame, name)
        if cells.dtype != pl.String:
            cells = cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
        return cells.fill_null(GAP)
    dates = cells_of(frame, CLOCK + name if CLOCK + name in frame.columns else name).dt
    places = dates.hour() if part == "hour" else getattr(dates, part)() - 1
    return pl.Series("cells", CALENDAR[part]).gather(places).fill_null(GAP)


def keys_of(frame: pl.DataFrame, name: str) -> Array:
    """A key for each cell of a column of any kind, equal for equal cells."""
    if frame.get_column(name).dtype != pl.String:
        return bits_of(np.nan_to_num(numbers_of(frame, name), nan=np.inf))
    labels = labels_of(frame, name)
    distinct = labels.unique()
    keys = pl.Series(text_keys(map(folded, distinct)))
    return labels.replace_strict(distinct, keys, return_dtype=pl.UInt64).to_numpy()


class Doubt(NamedTuple):
    """Rows that training did not prepare the model for."""

    reason: str
    rows: Array  # True for each such row
    stood_in: bool = True  # a typical value took the place of theirs


class Encoded(NamedTuple):
    columns: list[Array]
    doubts: list[Doubt]


@dataclass(frozen=True)
class Number:
    """A number, or a date's days from `origin`. A gap gets `fill`, and an indicator if training had gaps."""

    column: str
    name: str
    role: str
    origin: float
    fill: float
    indicator: bool
    codes: tuple[float, ...] = ()  # that stand for a gap
    bounds: tuple[float, float] | None = None  # at or beyond which values proved to be mistakes, and count as gaps

    @property
    def sources(self) -> list[tuple[str, ...]]:
        """The table's columns behind each of its own."""
        return [(self.column,)] * len(self.term_roles)

    @property
    def is_date(self) -> bool:
        return self.name != self.column

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.column} missing"] if self.indicator else [self.name]

    @property
    def term_roles(self) -> str:
        return self.role + LINEAR if self.indicator else self.role

    def encode(self, frame: pl.DataFrame) -> Encoded:
        values = numbers_of(frame, self.column)
        if self.origin:
            values = values - self.origin
        if not (frame.get_column(self.column).has_nulls() or self.codes or self.bounds):
            return Encoded([values, np.zeros(len(values), bool)] if self.indicator else [values], [])
        gaps = np.isnan(values) | np.isin(values, self.codes)
        doubts = [] if self.indicator else [Doubt(f"missing value: {self.column}", gaps)]
        if self.bounds:
            is_far = ((values <= self.bounds[0]) | (values >= self.bounds[1])) & ~gaps
            doubts.append(Doubt(f"far value taken for a gap: {self.column}", is_far, stood_in=not self.indicator))
            gaps = gaps | is_far
        values = np.where(gaps, self.fill, values)
        return Encoded([values, gaps] if self.indicator else [values], [each for each in doubts if each.rows.any()])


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
    def sources(self) -> list[tuple[str, ...]]:
        return [(self.column,)] * len(self.term_roles)

    @property
    def title(self) -> str:
        return f"{self.column} {self.part}" if self.part else self.column

    @property
    def names(self) -> list[str]:
        return [f"{self.title}={level}" for level in self.levels[self.skipped :]]

    @property
    def term_roles(self) -> str:
        return self.role * (len(self.levels) - self.skipped)

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each level's place by its exact spelling, and by its folded one where no other level shares that."""
        sharing = Counter(map(folded, self.levels))
        exact = {level.removesuffix("."): code for code, level in enumerate(self.levels)}
        return exact, {folded(level): code for code, level in enumerate(self.levels) if sharing[folded(level)] == 1}

    def code_of(self, label: str) -> int:
        """The label's place among the levels, or UNSEEN."""
        exact, by_folded = self._codes
        return exact.get(label.removesuffix("."), by_folded.get(folded(label), UNSEEN))

    def codes(self, frame: pl.DataFrame) -> Array:
        labels = labels_of(frame, self.column, self.part)
        distinct = labels.unique()
        places = [self.code_of(label) for label in distinct]
        return labels.replace_strict(distinct, places, return_dtype=pl.Int32).cast(pl.Int32).to_numpy()

    def encode(self, frame: pl.DataFrame) -> Encoded:
        codes = self.codes(frame)
        unseen = codes == UNSEEN
        levels = range(self.skipped, len(self.levels))
        if not unseen.any():
            return Encoded([codes == level for level in levels], [])
        if OTHER in self.levels:
            codes = np.where(unseen, self.levels.index(OTHER), codes)
            doubt = Doubt(f"rare or unseen category: {self.column}", unseen, stood_in=False)
            return Encoded([codes == level for level in levels], [doubt])
        columns = [np.where(unseen, self.shares[level], codes == level) for level in levels]
        return Encoded(columns, self._doubts(frame, unseen))

    def _doubts(self, frame: pl.DataFrame, unseen: Array) -> list[Doubt]:
        gaps = cells_of(frame, self.column).is_null().to_numpy()
        doubts = [
            Doubt(f"unseen {self.part or 'category'}: {self.column}", unseen & ~gaps),
            Doubt(f"missing value: {self.column}", unseen & gaps),
        ]
        return [doubt for doubt in doubts if doubt.rows.any()]


@dataclass(frozen=True)
class Codes(Category):
    """Very many levels as one column of their places, which only the adaptive model can read."""

    @property
    def names(self) -> list[str]:
        return [self.title]

    @property
    def term_roles(self) -> str:
        return LINEAR

    def encode(self, frame: pl.DataFrame) -> Encoded:
        codes = self.codes(frame)
        return Encoded([codes], self._doubts(frame, codes == UNSEEN))
