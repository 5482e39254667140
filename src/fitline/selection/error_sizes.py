"""Where errors are larger than elsewhere: at some predictions, some levels, or some values of a column."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fitline.core.ranges import Ranges
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.fitting.noise import Factor, product_of

_FEWEST_IN_GROUP = 8
_MOST_BINS, _MOST_COLUMNS, _MOST_FACTORS = 12, 8, 6
_MOST_NUMBERED = 40
_MOST_SCREENED_CELLS = 500_000
_BY_CHANCE = 0.05  # that any factor is found in even errors


@dataclass(frozen=True, eq=False)
class Bins:
    """Rows grouped by their prediction, or by a column's values."""

    column: int | None
    values: Array
    count: int

    @cached_property
    def codes(self) -> Array:
        ordered = np.sort(self.values[:: 1 + len(self.values) // 4000])
        edges = np.unique(ordered[np.arange(1, self.count) * len(ordered) // self.count])
        if np.count_nonzero(np.diff(ordered)) < min(_MOST_NUMBERED, len(ordered) / 50):  # they may number levels
            edges = np.unique(ordered)
        # Each of the lowest and highest values has a bin to itself if it is common, as a 0/1 column's are.
        is_past = np.greater if edges[0] == ordered[0] else np.greater_equal
        codes = np.zeros(len(self.values), np.int8)
        for edge in edges:  # several times faster than a binary search
            codes += is_past(self.values, edge)
        return codes.astype(np.intp)

    def factors(self, sizes: Array) -> list[Factor]:
        counts = np.bincount(self.codes)
        filled = counts > 0
        return [Factor(self.column, np.bincount(self.codes, self.values)[filled] / counts[filled], sizes[filled])]


@dataclass(frozen=True, eq=False)
class Levels:
    """Rows grouped by a category. Code 0 is the level that has no column."""

    columns: range
    codes: Array

    def factors(self, sizes: Array) -> list[Factor]:
        return [
            Factor(column, np.array([0.0, 1.0]), np.array([1.0, size / sizes[0]]))
            for column, size in zip(self.columns, sizes[1:], strict=False)
            if size != sizes[0]
        ]


class Unevenness(NamedTuple):
    factors: list[Factor]
    chance: float  # that even errors would look as uneven
    estimates: int  # the sizes that were taken from the errors


def groupings(
    rows: Rows, predicted: Array, errors: Array, ranges: Ranges, categories: list[range]
) -> list[Bins | Levels]:
    """The ways to group rows that are worth a test."""
    count = int(np.clip(round(len(rows) ** 0.5 / 3), 3, _MOST_BINS))
    found: list[Bins | Levels] = [Bins(None, predicted, count)]
    found += [Levels(span, rows.level_codes(span)) for span in categories]
    in_categories = {column for span in categories for column in span}
    columns = [j for j in np.flatnonzero(ranges.high > ranges.low).tolist() if j not in in_categories]
    if len(columns) > _MOST_COLUMNS:
        columns = _most_telling(rows, errors, columns)
    return found + [Bins(column, rows.column(column), count) for column in columns]


@np.errstate(all="ignore")
def _most_telling(rows: Rows, errors: Array, columns: list[int]) -> list[int]:
    """The columns whose values, or distances from their mean, go most with the size of errors."""
    index = np.arange(0, len(rows), 1 + len(rows) * rows.n_columns // _MOST_SCREENED_CELLS)
    x = rows.take(index).chunk(slice(None)).matrix()
    sizes = abs(errors[index]) - abs(errors[index]).mean()
    strength = np.zeros(rows.n_columns)
    for _ in range(2):
        x = x - x.mean(axis=0)
        strength = np.fmax(strength, abs(sizes @ x) / np.sqrt(np.vecdot(x.T, x.T)))
        x = abs(x)
    return sorted(columns, key=lambda column: -strength[column])[:_MOST_COLUMNS]


def unevenness(
    errors: Array, groups: list[Bins | Levels], rows: Rows, predicted: Array, dependence: float
) -> Unevenness:
    """Factors on the size of errors, found one at a time for as long as what is left is clearly uneven."""
    sizes = abs(errors)
    factors: list[Factor] = []
    first_chance, estimates, tried = 1.0, 0, len(groups)
    for _ in range(_MOST_FACTORS):
        tests = [_compare(sizes, group.codes, dependence) for group in groups]
        best = min(range(len(tests)), key=lambda i: (tests[i].chance, -tests[i].strength))
        chance = tests[best].chance * tried
        first_chance = min(first_chance, chance)
        if chance > _BY_CHANCE:
            break
        further = groups[best].factors(tests[best].sizes)
        sizes = sizes / product_of(further, rows, predicted)
        factors += further
        estimates += int(np.count_nonzero(tests[best].sizes != 1))
        groups = [group for group, test in zip(groups, tests, strict=True) if test.chance < 0.3]
    return Unevenness(factors, first_chance, estimates)


class _Comparison(NamedTuple):
    sizes: Array  # of each group's errors, over those of all
    strength: float
    chance: float


def _compare(sizes: Array, codes: Array, dependence: float) -> _Comparison:
    counts = np.bincount(codes)
    tested = counts >= _FEWEST_IN_GROUP
    if np.count_nonzero(tested) < 2 or not sizes.any():
        return _Comparison(np.ones(len(counts)), 0.0, 1.0)
    sums = np.bincount(codes, sizes)
    means = np.maximum(sums / np.maximum(counts, 1), sums.sum() / len(sizes) / 50)
    relative = sizes / means.take(codes)
    scatter = max(float(relative @ relative) / len(sizes) - 1, 0.57)  # no less than that of normal errors
    variances = scatter * dependence / counts[tested]  # of each group's logarithm
    logs = np.log(means[tested]) + variances / 2
    logs -= np.average(logs, weights=counts[tested])
    strength = float((logs**2 / variances).sum())
    # A difference that chance could make counts for little, and a clear one in full.
    shrunk = np.zeros(len(counts))
    shrunk[tested] = logs**3 / (logs**2 + variances)
    return _Comparison(np.exp(shrunk), strength, float(chdtrc(len(logs) - 1, strength)))
