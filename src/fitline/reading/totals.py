"""Rows that sum up others. A label only raises the question, since Total is also a company: the sums settle it."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.types import Array
from fitline.reading.inputs import LINE_NUMBER, cells_of
from fitline.reading.numbers import read_numbers
from fitline.reading.rows import Row, Shape

TOTAL = (
    r"(?i)\b(?:(?:sub-?)?total(?:s|e|es)?|sum|(?:zwischen)?summe|gesamt\w*|insgesamt|totaal|suma|somme|итого|всего)\b"
    r"|合计|总计|小计|合計|總計|小計|합계|소계"
)
_SUMMARY = r"(?i)\b(?:average|avg|mean|all|overall|평균|平均)\b"  # too common a category to suspect but at the end
_NOT_DIGITS = re.compile(r"[^0-9.]")
_DEEPEST = 40  # subtotals that one of a higher level may span


def may_close(rows: Sequence[Row], shape: Shape, needs_label: bool) -> set[int]:
    """The lines among the last rows that are labelled as a summary, or that tower over their neighbours."""
    lines = {row.line for row in rows[-3:] if re.search(_SUMMARY, " ".join(map(str, row.cells[:3])))}
    if not needs_label and len(rows) > 4 and _towers(rows[-1], rows[-7:-1], shape):
        lines.add(rows[-1].line)
    return lines


def _towers(last: Row, above: Sequence[Row], shape: Shape) -> bool:
    """A quick test for a total with no label: in two columns or more, it holds the rows above it."""

    def size(row: Row, index: int) -> float:
        digits = _NOT_DIGITS.sub("", row.cell(index))
        return float(digits) if digits.replace(".", "", 1).isdecimal() else 0.0

    def is_tall(index: int) -> bool:
        own = size(last, index)
        is_twice = all(own > 2 * size(row, index) for row in above)
        return is_twice and own > 0.99 * sum(size(row, index) for row in above)

    tall = sum(map(is_tall, shape.forms))
    return tall >= 2 and 2 * tall >= sum(bool(size(last, index)) for index in shape.forms)


def labelled(frame: pl.DataFrame, labels: Sequence[str]) -> pl.Series:
    """Whether each row has a word such as Total in one of the columns of `labels`."""
    return _matching(frame, labels, TOTAL)


def _matching(frame: pl.DataFrame, names: Sequence[str], pattern: str) -> pl.Series:
    found = pl.repeat(False, frame.height, eager=True)
    for name in names:
        found |= cells_of(frame, name).cast(pl.String).str.contains(pattern).fill_null(False)
    return found


class Totals(NamedTuple):
    lines: list[int]
    kept: list[int]  # last lines that are labelled as totals, but are not


class _Suspects(NamedTuple):
    """Arrays with a row for each suspect, then one for the table's end, and a column for each reading of a column."""

    lines: Array
    has_label: Array
    values: Array
    roundings: Array  # half of the last digit that is written
    is_key: Array  # the value is that of the row above or below, as a year is
    sums: Array  # of the other rows above
    counts: Array


def find_totals(
    frames: Iterable[pl.DataFrame], labels: Sequence[str], values: Sequence[str], closing: Collection[int]
) -> Totals:
    """The suspect rows that hold the sums or means of a run of others, in most of the columns of `values`."""
    suspects = _gather(frames, labels, values, closing)
    count = len(suspects.lines) - 1
    if not count:
        return Totals([], [])
    own, top, end = np.arange(count), np.full(count, -1), np.full(count, count)
    is_last = (suspects.counts[:-1] == suspects.counts[-1]).all(axis=1)

    def sums_up(bounds: Iterable[Array]) -> Array:
        return reduce(np.logical_or, (_matches(suspects, np.clip(bound, -1, count), False) for bound in bounds))

    # A total follows its rows or heads them. Among many rows of a category, a few would seem to by chance.
    is_total = sums_up([own - 1, own + 1, top, end])
    if 2 * is_total.sum() >= count:
        spans = range(2, min(count, _DEEPEST) + 1)
        is_total |= sums_up([top, *(own + sign * span for span in spans for sign in (-1, 1))])
    else:
        is_total &= is_last & sums_up([top])
    if is_total.sum() + is_last.sum() >= count:
        is_total |= is_last & _matches(suspects, top, True)
    lines = suspects.lines[:-1]
    return Totals(lines[is_total].tolist(), lines[~is_total & is_last & suspects.has_label[:-1]].tolist())


def _matches(suspects: _Suspects, bounds: Array, means_suffice: bool) -> Array:
    """Whether each suspect sums up the rows between itself and the suspect at its bound, or the top for -1."""
    _, has_label, values, roundings, is_key, *running = (array[:-1] for array in suspects)
    sign = np.where(bounds < np.arange(len(bounds)), 1, -1)[:, None]
    sums, counts = (
        sign * (own - np.where(bounds[:, None] < 0, 0, whole[bounds]))
        for own, whole in zip(running, (suspects.sums, suspects.counts), strict=True)
    )
    slack = roundings + 1e-9 * abs(values)
    label = has_label[:, None]
    # A spreadsheet sums the unrounded values, so under a label each cell's rounding is allowed for.
    is_sum = abs(values - sums) <= slack * (1 + 2 * np.sqrt(counts) * (label & (roundings < 0.5)))
    is_mean = label & ~is_key & (abs(values - sums / np.maximum(counts, 1)) <= slack)
    is_telling = (abs(values) > 0) & (counts > 0)  # a zero that is the sum of zeros proves nothing

    def columns(cells: Array) -> Array:
        return np.asarray(np.count_nonzero(cells[:, ::2] | cells[:, 1::2], axis=1))

    agreeing = columns(is_telling & (is_sum | is_mean))
    telling = columns(is_telling & (is_sum | ~is_key))
    is_enough = np.where(has_label, 2 * agreeing >= telling, agreeing == telling)
    summing = agreeing if means_suffice else columns(is_telling & is_sum)
    is_no_copy = (counts.max(axis=1) > 1) | (agreeing > 1)  # one cell may equal the one above it by chance
    return np.asarray(is_enough & (summing > 0) & is_no_copy)


def _with_marks(cells: pl.Series) -> list[tuple[pl.Series, str]]:
    """Two readings of a column: with each decimal mark, or twice with the one that its first cells show."""
    point, comma = (read_numbers(cells.head(200), (), mark)[0].count() for mark in ".,")
    marks = ".," if point == comma else ".." if point > comma else ",,"
    return [(cells, mark) for mark in marks]


def _gather(
    frames: Iterable[pl.DataFrame], labels: Sequence[str], names: Sequence[str], closing: Collection[int]
) -> _Suspects:
    parts = []
    sums, counts = np.zeros((2, 1, 2 * len(names)))
    for frame in frames:
        has_label = labelled(frame, labels).to_numpy()
        at = np.flatnonzero(has_label | frame[LINE_NUMBER].is_in(list(closing)).to_numpy())
        columns = [pair for name in names for pair in _with_marks(cells_of(frame, name).cast(pl.String))]
        numbers = np.column_stack([read_numbers(cells, (), mark)[0].to_numpy() for cells, mark in columns])
        decimals = [cells[at].str.extract(rf"[{mark}](\d+)").str.len_chars().fill_null(0) for cells, mark in columns]
        values = numbers[at]
        is_key = (values == numbers[at - 1]) | (values == numbers[(at + 1) % len(numbers)])
        numbers[at] = np.nan
        is_known = np.isfinite(numbers)
        sums = sums[-1] + np.cumsum(np.where(is_known, numbers, 0), axis=0)
        counts = counts[-1] + np.cumsum(is_known, axis=0)
        is_named = has_label[at] | _matching(frame[at], frame.columns[:3], _SUMMARY).to_numpy()
        roundings = 0.51 * 10.0 ** -np.column_stack(decimals).astype(float)
        parts.append((frame[LINE_NUMBER].to_numpy()[at], is_named, values, roundings, is_key, sums[at], counts[at]))
    parts.append((np.zeros(1, int), np.zeros(1, bool), sums[-1:], sums[-1:], sums[-1:] > 0, sums[-1:], counts[-1:]))
    return _Suspects(*map(np.concatenate, zip(*parts, strict=True)))
