"""From a table's typed batches to rows of numbers, the same way at every fit and prediction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.features.encoding import Category, Codes, Column, Doubt, Encoding, Number, keys_of, numbers_of
from fitline.features.row_filter import ROW, RowFilter
from fitline.reading import CLOCK, FILE

_ROW_BITS = 40


class Features(NamedTuple):
    columns: list[Array]
    doubts: list[tuple[Encoding, Doubt]]


class KeyColumn(NamedTuple):
    """The column that folds follow."""

    name: str
    is_time: bool

    def keys(self, frame: pl.DataFrame) -> Array:
        return numbers_of(frame, self.name) if self.is_time else keys_of(frame, self.name)


class RowPlaces:
    """Keys that say where each row stands in the table."""

    def keys(self, frame: pl.DataFrame) -> Array:
        return np.asarray((frame[FILE].to_numpy() << _ROW_BITS) + frame[ROW].to_numpy())

    @staticmethod
    def split(key: int) -> tuple[int, int]:
        """The file and the row."""
        return divmod(key, 1 << _ROW_BITS)


Keys = KeyColumn | RowPlaces


@dataclass(frozen=True)
class Preparation:
    """A transform for each column of a table, the target included."""

    target: str
    log_target: bool
    weight: str | None
    drop_gaps: bool
    columns: list[Column]  # of the table, that predictions need
    encodings: list[Encoding]
    local_time: bool = True  # months, weekdays and hours follow the local clock, and not UTC
    target_codes: tuple[float, ...] = ()  # that stand for a gap

    @property
    def names(self) -> list[str]:
        return [name for encoding in self.encodings for name in encoding.names]

    @property
    def term_roles(self) -> str:
        return "".join(encoding.term_roles for encoding in self.encodings)

    @property
    def owners(self) -> list[str]:
        """The table's column behind each column of numbers."""
        return [encoding.column for encoding in self.encodings for _ in encoding.term_roles]

    @property
    def spans(self) -> list[range]:
        """Each encoding's columns of numbers."""
        ends = accumulate((len(encoding.term_roles) for encoding in self.encodings), initial=0)
        return [range(start, stop) for start, stop in pairwise(ends)]

    @property
    def category_spans(self) -> list[range]:
        """The 0/1 columns of each category that has them."""
        return [span for span, each in zip(self.spans, self.encodings, strict=True) if type(each) is Category]

    @property
    def categories(self) -> dict[int, Category]:
        """Each category, by its first column of numbers."""
        pairs = zip(self.encodings, self.spans, strict=True)
        return {span.start: encoding for encoding, span in pairs if isinstance(encoding, Category)}

    @property
    def code_places(self) -> dict[int, int]:
        """Where each column of codes stands, and its number of levels."""
        return {place: len(each.levels) for place, each in self.categories.items() if isinstance(each, Codes)}

    @property
    def number_places(self) -> dict[str, int]:
        """For each column of numbers or dates, where its values stand among the columns of numbers."""
        pairs = zip(self.encodings, self.spans, strict=True)
        return {encoding.column: span[0] for encoding, span in pairs if isinstance(encoding, Number)}

    @property
    def gap_flags(self) -> list[int]:
        """Where the 0/1 columns stand that mark a filled-in gap."""
        pairs = zip(self.encodings, self.spans, strict=True)
        return [span[1] for encoding, span in pairs if isinstance(encoding, Number) and encoding.indicator]

    @property
    def feature_inputs(self) -> list[str]:
        """What a prediction asks of a table."""
        return inputs_of(self.columns, self.local_time)

    @property
    def inputs(self) -> list[str]:
        """What a fit asks of a table."""
        names = [*self.feature_inputs, self.target]
        return [*names, self.weight] if self.weight else names

    @property
    def fitted_name(self) -> str:
        return f"log({self.target})" if self.log_target else self.target

    @property
    def row_filter(self) -> RowFilter:
        complete = tuple(column.name for column in self.columns) if self.drop_gaps else ()
        codes = {each.column: each.codes for each in self.encodings if isinstance(each, Number) and each.codes}
        if self.target_codes:
            codes[self.target] = self.target_codes
        return RowFilter(self.target, self.weight, self.log_target, complete, codes)

    def with_codes(self, codes: Mapping[str, tuple[float, ...]]) -> Preparation:
        encodings = [
            replace(each, codes=codes[each.column]) if each.column in codes and isinstance(each, Number) else each
            for each in self.encodings
        ]
        return replace(self, encodings=encodings, target_codes=codes.get(self.target, ()))

    def features(self, frame: pl.DataFrame) -> Features:
        features = Features([], [])
        for encoding in self.encodings:
            encoded = encoding.encode(frame)
            features.columns.extend(encoded.columns)
            features.doubts.extend((encoding, doubt) for doubt in encoded.doubts)
        return features

    def rows(self, frame: pl.DataFrame, offset: int = 0, key: Keys | None = None) -> Rows:
        """Rows that passed the filter, ready to fit."""
        y = numbers_of(frame, self.target)[:, None]
        return Rows(
            x=self.features(frame).columns,
            y=np.log(y) if self.log_target else y,
            weights=numbers_of(frame, self.weight) if self.weight else None,
            names=self.names,
            offset=offset,
            keys=key.keys(frame) if key else None,
        )

    def in_target_units(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(values) if self.log_target else values


def inputs_of(columns: Iterable[Column], local_time: bool = True) -> list[str]:
    """The names to ask a table for, to encode these columns."""
    names = []
    for name, kind in columns:
        names += [name, CLOCK + name] if kind == "date" and local_time else [name]
    return names
