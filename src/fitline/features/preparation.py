"""From a table's typed batches to rows of numbers, the same way at every fit and prediction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.features.derived import Computed, Encoding, Poly, Product
from fitline.features.encoding import Category, Codes, Column, Doubt, Number, keys_of, numbers_of
from fitline.features.expressions import evaluate, invert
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


class Keys(Protocol):
    def keys(self, frame: pl.DataFrame) -> Array: ...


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
    formula: str | None = None
    transform: Computed | None = None  # of the target, if a formula has any but the plain logarithm
    degree: int = 1  # up to which the encodings hold all products, where effects are absorbed

    @property
    def names(self) -> list[str]:
        return [name for encoding in self.encodings for name in encoding.names]

    @property
    def term_roles(self) -> str:
        return "".join(encoding.term_roles for encoding in self.encodings)

    @property
    def owners(self) -> list[str]:
        """What to call each column of numbers in the table's own terms."""
        return [" × ".join(names) for names in self.sources]

    @property
    def sources(self) -> list[tuple[str, ...]]:
        """The table's columns behind each column of numbers."""
        return [names for encoding in self.encodings for names in encoding.sources]

    @property
    def factors(self) -> list[Encoding]:
        """The encodings, with each product's factors in its place."""
        return [part for each in self.encodings for part in (each.factors if isinstance(each, Product) else [each])]

    @property
    def watched(self) -> list[Column]:
        """What a profile must follow. That includes the levels of any number that is used as a category."""
        labelled = (
            Column(each.column, "text") for each in self.factors if isinstance(each, Category) and not each.part
        )
        return list(dict.fromkeys([*self.columns, *labelled, Column(self.target, "number")]))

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
        if self.transform:
            return self.transform.label
        return f"log({self.target})" if self.log_target else self.target

    @property
    def is_transformed(self) -> bool:
        return self.log_target or self.transform is not None

    @property
    def row_filter(self) -> RowFilter:
        complete = tuple(column.name for column in self.columns) if self.drop_gaps else ()
        codes = {each.column: each.codes for each in self.encodings if isinstance(each, Number) and each.codes}
        if self.target_codes:
            codes[self.target] = self.target_codes
        computed = (each.x if isinstance(each, Poly) else each for each in [*self.factors, self.transform])
        defined = {each.label: each.expression for each in computed if isinstance(each, Computed)}
        return RowFilter(self.target, self.weight, self.log_target, complete, codes, defined=defined)

    def with_codes(self, codes: Mapping[str, tuple[float, ...]]) -> Preparation:
        encodings = [
            replace(each, codes=codes[each.column]) if isinstance(each, Number) and each.column in codes else each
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
            y=self.on_fitted_scale(y),
            weights=numbers_of(frame, self.weight) if self.weight else None,
            names=self.names,
            offset=offset,
            keys=key.keys(frame) if key else None,
        )

    def on_fitted_scale(self, y: Array) -> Array:
        if self.transform:
            return evaluate(self.transform.expression, lambda _: y)
        return np.log(y) if self.log_target else y

    def in_target_units(self, values: Array) -> Array:
        if self.transform:
            return invert(self.transform.expression, values)
        with np.errstate(over="ignore"):
            return np.exp(values) if self.log_target else values


def inputs_of(columns: Iterable[Column], local_time: bool = True) -> list[str]:
    """The names to ask a table for, to encode these columns."""
    names = []
    for name, kind in columns:
        names += [name, CLOCK + name] if kind == "date" and local_time else [name]
    return names
