"""`find_rule`: which values are gross errors, judged on all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.core.digest import merge
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.subsets import joined
from fitline.core.threads import serial_blas
from fitline.core.types import Array
from fitline.outliers.judge import LIKELY, Judge, tries_among
from fitline.outliers.pilot import fit_pilot
from fitline.outliers.rule import OutlierRule
from fitline.outliers.slips import columns_with_slips
from fitline.outliers.tails import FEWEST_SIZES, LEAST_RATIO, MOST_OUTLYING, Break, Tail

_PILOT_ROWS, _PILOT_CELLS = 3000, 500_000
_MOST_FARTHEST, _FEWEST_SAMPLED = 100, 10
_MOST_BREAKS = 5
_MOST_UNSEEN = 4  # far values, which a sample may hold without showing a break

Measure = Callable[[Rows], Array]  # a size for each row


@serial_blas()
def find_rule(
    source: Source, sample: Rows, ranges: Ranges, categories: Sequence[range] = (), gap_flags: Sequence[int] = ()
) -> OutlierRule | None:
    """The rule that tells the gross errors among a source's rows, if it has any.

    `ranges` are those of all its rows. `categories` and `gap_flags` say which 0/1 columns stand for what.
    """
    if len(sample) < FEWEST_SIZES:
        return None
    few = sample.sample(min(_PILOT_ROWS, max(_PILOT_CELLS // source.n_columns, 300)))
    chance = LIKELY / tries_among(source.n_columns)
    distances, is_far = [], np.zeros(len(few), bool)
    for distance in _suspect_columns(few, ranges):
        sizes = distance(few)
        limits = [each.limit for each in Tail.of(sizes).breaks(chance)]
        is_far |= sizes >= min(limits, default=np.inf)
        # Without a break of their own, these rows clear a column whose range is not far beyond theirs.
        if limits or (len(few) < len(source) and distance.reach > LEAST_RATIO * np.sort(sizes)[-_MOST_UNSEEN]):
            distances.append(distance)
    near = few.where(~is_far)
    if len(near) < FEWEST_SIZES / 2 or not (pilot := fit_pilot(near, list(gap_flags))):
        return None
    errors, *tails = source.reduce(partial(_extremes, [pilot.sizes, *distances]), _merge_each)
    far = [(distance, tail) for distance, tail in zip(distances, tails, strict=True) if tail.tail.breaks(chance)]
    judge = Judge(sample, near, pilot, categories, [distance.column for distance, _ in far])
    bounds, ordinary = {}, {}
    for distance, extremes in far:
        if found := _lowest_break(extremes, distance, judge, judge.are_wrong_values, chance):
            bounds[distance.column] = distance.bounds(found.limit)
            ordinary[distance.column] = distance.bounds(1.5 * found.start)
    found = _lowest_break(errors, pilot.sizes, judge, judge.are_wrong_targets, LIKELY)
    slips = columns_with_slips(few, list(gap_flags), ordinary)
    if found:
        return OutlierRule(bounds, pilot.sizes, found.limit, slips)
    return OutlierRule(bounds, slips=slips) if bounds or slips else None


def far_cluster(sample: Rows, ranges: Ranges) -> OutlierRule | None:
    """The rule for a few rows that stand apart in some column. They may be right, and yet decide a fit."""
    few, bounds = sample.sample(_PILOT_ROWS), {}
    for distance in _suspect_columns(few, ranges):
        if breaks := Tail.of(distance(few)).breaks(LIKELY / sample.n_columns, least_ratio=2):
            bounds[distance.column] = distance.bounds(breaks[0].limit)
    return OutlierRule(bounds) if bounds else None


@dataclass(frozen=True)
class _Distance:
    """Of each row's value from its column's median."""

    column: int
    middle: float
    reach: float  # the largest of any row

    def __call__(self, rows: Rows) -> Array:
        distances = abs(rows.column(self.column) - self.middle)
        return distances if rows.weights is None else distances * np.sign(rows.selected_weights())

    def bounds(self, limit: float) -> tuple[float, float]:
        return self.middle - limit, self.middle + limit


def _suspect_columns(sample: Rows, ranges: Ranges) -> list[_Distance]:
    """The columns whose range leaves room for a break, which clears most at a glance."""
    x = np.sort(sample.matrix(), axis=0)
    middles = x[len(x) // 2]
    distances = np.sort(abs(x - middles), axis=0)
    counts = np.count_nonzero(distances, axis=0)
    ordinary = distances[len(x) - 1 - (MOST_OUTLYING * counts).astype(int), np.arange(len(middles))]
    reach = np.maximum(ranges.high - middles, middles - ranges.low)
    is_suspect = (counts >= FEWEST_SIZES) & (reach > LEAST_RATIO * ordinary)
    is_suspect &= (ranges.low != 0) | (ranges.high != 1)  # a level, a flag or a share
    return [_Distance(j, float(middles[j]), float(reach[j])) for j in np.flatnonzero(is_suspect).tolist()]


@dataclass(frozen=True, eq=False)
class _Extremes:
    """What a pass finds of one measure."""

    tail: Tail
    sizes: Array  # the largest
    rows: Rows  # that have those

    @classmethod
    def of(cls, tail: Tail, sizes: Array, rows: Rows) -> _Extremes:
        largest = np.arange(len(sizes))
        if len(sizes) > _MOST_FARTHEST:
            largest = np.sort(np.argpartition(sizes, -_MOST_FARTHEST)[-_MOST_FARTHEST:])
        return cls(tail, sizes[largest], rows.take(largest).chunk(slice(None)))

    def merge(self, other: _Extremes) -> _Extremes:
        rows = joined([self.rows, other.rows])
        return _Extremes.of(self.tail.merge(other.tail), np.r_[self.sizes, other.sizes], rows)


def _extremes(measures: list[Measure], rows: Rows) -> list[_Extremes]:
    found: list[_Extremes] = []
    for part in rows.parts():
        sizes = (measure(part) for measure in measures)
        found = _merge_each(found, [_Extremes.of(Tail.of(each), each, part) for each in sizes])
    return found


def _merge_each(first: list[_Extremes], second: list[_Extremes]) -> list[_Extremes]:
    return list(map(merge, first, second, strict=False)) if first and second else first or second


def _lowest_break(
    extremes: _Extremes, measure: Measure, judge: Judge, are_wrong: Callable[[Rows, Break], bool], chance: float
) -> Break | None:
    """The lowest break beyond which the rows are wrong, found one break at a time."""
    tail, limit, lowest = extremes.tail, np.inf, None
    allowed = MOST_OUTLYING * tail.counts.sum()
    while breaks := [each for each in tail.breaks(chance) if each.rows <= allowed]:
        sampled = measure(judge.sample)
        for found in breaks[:_MOST_BREAKS]:
            suspects = judge.sample.take(np.flatnonzero((sampled >= found.limit) & (sampled < limit)))
            if len(suspects) < _FEWEST_SAMPLED:  # the largest are no fair sample, but then they may be all there are
                suspects = extremes.rows.take(
                    np.flatnonzero((extremes.sizes >= found.limit) & (extremes.sizes < limit))
                )
            if len(suspects) and are_wrong(suspects.chunk(slice(None)), found):
                tail, limit, allowed = tail.below(found.limit), found.limit, allowed - found.rows
                lowest = found
                break
        else:
            break
    return lowest
