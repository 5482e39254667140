"""The little that is kept of rows too wide to digest."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from fitline.core.ranges import Ranges
from fitline.core.rows import Rows
from fitline.core.sparse import sparse_ranges
from fitline.core.terms import Terms
from fitline.errors import InputError

MAX_TERMS = 20_000_000


@dataclass(frozen=True, eq=False)
class Extent:
    ranges: Ranges
    rows: int  # of positive weight
    weight: float

    def merge(self, other: Extent) -> Extent:
        return Extent(self.ranges.merge(other.ranges), self.rows + other.rows, self.weight + other.weight)


def extent_of(rows: Rows, terms: Terms) -> Extent | None:
    """The extent of rows in memory, or None if none has weight."""
    if terms.size > MAX_TERMS:
        raise InputError(
            f"{terms.n_columns:,} columns at degree {terms.degree} make {terms.size - 1:,} terms, "
            f"and the limit is {MAX_TERMS:,}. Lower the degree, or drop columns."
        )
    rows.refuse_bad_values()
    extents, precision = [], rows.precision
    sparse = rows.is_sparse and terms.degree == 1
    for span in rows.spans(cells=rows.stored_width if sparse else None):
        if len(chunk := rows.chunk(span).without_zero_weights()):
            if sparse:
                ranges = sparse_ranges(chunk.x, precision)
            else:
                x = chunk.matrix()
                low, high = x.min(axis=0), x.max(axis=0)
                ranges = Ranges(low, high, ((low < x) & (x < high)).any(axis=0), precision)
            extents.append(Extent(ranges, len(chunk), float(chunk.selected_weights().sum(dtype=np.float64))))
            extents = [reduce(Extent.merge, extents)]
    return extents[0] if extents else None
