"""The rule that tells outliers, which depends on nothing but each row, and so holds in memory, streamed or on Dask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.core.keys import given_key
from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.fitting.fit import Fit
from fitline.fitting.losses import OUTLYING
from fitline.fitting.robust import weighing_of
from fitline.outliers.slips import Slips

MOST_LISTED = 100


class Cell(NamedTuple):
    """The value that makes a row an outlier."""

    excess: float  # how many times as far out it is as its limit
    row: int
    column: int | None  # None for the target
    value: float


class Catch(NamedTuple):
    rows: int
    worst: list[Cell]

    def merge(self, other: Catch) -> Catch:
        return Catch(self.rows + other.rows, sorted(self.worst + other.worst, key=_worst_first)[:MOST_LISTED])


@dataclass(frozen=True, eq=False)
class OutlierRule:
    bounds: dict[int, tuple[float, float]]  # for some columns, the low and high that ordinary values stay within
    error_sizes: Callable[[Rows], Array] | None = None
    error_limit: float = np.inf
    slips: Sequence[Slips] = ()
    undoes_logarithm: bool = False  # it judges a logged target in its own units

    @classmethod
    def of_robust_fit(cls, fit: Fit) -> OutlierRule:
        """The rows that it gives no weight. The bounds only tell which value is to blame."""
        low, high = fit.seen.ranges.low, fit.seen.ranges.high
        reach = (high - low) / 2
        bounds = {j: (low[j] - reach[j], high[j] + reach[j]) for j in np.flatnonzero(reach > 0).tolist()}
        return cls(bounds, weighing_of(fit).sizes, OUTLYING)

    def __call__(self, rows: Rows) -> Array:
        """True for each outlier."""
        return np.asarray(self._blame(rows)[0] >= 1)

    def passes(self, rows: Rows) -> Array:
        return ~self(rows)

    def catch(self, source: Source, by_key: bool = False) -> Catch:
        """The outliers, each under its number or, if `by_key`, its key."""
        return source.reduce(partial(_catch, self, by_key), Catch.merge)

    def _blame(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's excess, and the column that has it, or -1 for the target. A far column explains a large error."""
        if self.undoes_logarithm:
            rows = replace(rows, y=np.exp(rows.targets))
        excess = self.error_sizes(rows) / self.error_limit if self.error_sizes else np.zeros(len(rows))
        columns = np.full(len(rows), -1)
        for j, own in self._column_excesses(rows):
            is_blamed = (own >= 1) & ((columns < 0) | (own > excess)) & (rows.selected_weights() > 0)
            excess[is_blamed], columns[is_blamed] = own[is_blamed], j
        return excess, columns

    def _column_excesses(self, rows: Rows) -> Iterator[tuple[int, Array]]:
        for j, (low, high) in self.bounds.items():
            values = rows.column(j)
            yield j, 1 + np.maximum(low - values, values - high) / (high / 2 - low / 2)
        for test in self.slips:
            yield test.column, test(rows)


def _catch(rule: OutlierRule, by_key: bool, rows: Rows) -> Catch:
    catch = Catch(0, [])
    for part in rows.parts():
        excess, columns = rule._blame(part)
        index = np.flatnonzero(excess >= 1)
        worst = index[np.argsort(-excess[index], kind="stable")[:MOST_LISTED]]
        chunk = part.take(worst).chunk(slice(None))
        numbers = given_key(chunk) if by_key else part.offset + worst
        values = np.column_stack([chunk.matrix(), chunk.targets])[np.arange(len(worst)), columns[worst]]
        cells = [
            Cell(float(excess[i]), int(number), None if columns[i] < 0 else int(columns[i]), float(value))
            for i, number, value in zip(worst, numbers, values, strict=True)
        ]
        catch = catch.merge(Catch(len(index), cells))
    return catch


def _worst_first(cell: Cell) -> float:
    return -cell.excess
