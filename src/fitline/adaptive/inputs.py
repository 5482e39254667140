"""The inputs of the adaptive model, each one number for a row, whatever columns hold it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array

# One column of numbers; a 0/1 column for each level but the first; one column that numbers very many levels.
NUMBER, INDICATORS, CODES = "number", "indicators", "codes"
UNKNOWN = -1.0  # the code of a level that training never saw


class Input(NamedTuple):
    kind: str
    columns: range
    levels: int = 0
    is_trend: bool = False  # the time of a series, which gets only a line

    @classmethod
    def number(cls, column: int) -> Input:
        return cls(NUMBER, range(column, column + 1))


def values_of(inputs: Sequence[Input], chunk: Rows) -> Array:
    """Inputs × rows. A level is its code, from 0."""
    x = chunk.matrix().T
    values = x[[each.columns.start for each in inputs]]
    for place, each in enumerate(inputs):
        if each.kind == INDICATORS:
            indicators = x[each.columns.start : each.columns.stop]
            # A mix of the levels stands in for one that is unknown.
            is_mixed = ((indicators != 0) & (indicators != 1)).any(axis=0)
            values[place] = np.where(is_mixed, UNKNOWN, np.arange(1.0, len(indicators) + 1) @ indicators)
    return np.ascontiguousarray(values)


class Sample(NamedTuple):
    """Rows in memory, as the model reads them."""

    values: Array  # inputs × rows
    y: Array
    weights: Array | None

    @classmethod
    def of(cls, inputs: Sequence[Input], chunk: Rows) -> Sample:
        weights = None if chunk.weights is None else chunk.weights.astype(np.float64)
        return cls(values_of(inputs, chunk), chunk.targets[:, 0].astype(np.float64), weights)

    @classmethod
    def each_of(cls, inputs: Sequence[Input], rows: Rows) -> Iterator[Sample]:
        """The rows that have weight, a chunk at a time."""
        chunks = (rows.chunk(span).without_zero_weights() for span in rows.spans(cells=2 * rows.n_columns))
        return (cls.of(inputs, chunk) for chunk in chunks if len(chunk))

    @property
    def size(self) -> int:
        return len(self.y)

    def take(self, rows: slice | Array) -> Sample:
        return Sample(self.values[:, rows], self.y[rows], None if self.weights is None else self.weights[rows])

    def weighed(self, values: Array) -> Array:
        return values if self.weights is None else np.asarray(values * self.weights)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))
