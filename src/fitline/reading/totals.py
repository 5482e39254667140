"""Rows that sum up others. A label only raises the question, since Total is also a company: the sums settle it."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.types import Array
from fitline.reading.inputs import LINE_NUMBER, cells_of
from fitline.reading.numbers import read_numbers
from fitline.reading.rows import Row, Shape

TOTAL = (
    r"(?i)\b(?:(?:sub-?)?total(?:s|e|es)?|sum|(?:zwischen)?summe|gesamt\w*|insgesamt|ergebnis|totaal|suma|somme"
    r"|итого|всего)(?:\b|\d)|合计|总计|小计|合計|總計|小計|합계|소계"
)
# These are too common as categories to suspect but at the end.
_STATISTIC = (
    r"\b(?:average|avg|mean|all|overall|median|평균|平均)\b"
    r"|^(?:m(?:in|ax)(?:imum)?|count|sd|st(?:an)?d\w*\.? ?\w*|variance)\W*$"
)
_SUMMARY = re.compile(f"{TOTAL}|{_STATISTIC}")
CLOSING_ROWS = 10  # at the end, among which a summary is sought
_DEEPEST = 40  # subtotals that one of a higher level may span
_NOT_DIGITS = re.compile(r"[^0-9.]")


class Closing(NamedTuple):
    """Lines among the last rows that may sum up the table."""

    suspects: set[int]
    certain: set[int]  # two or more different statistics in a run, such as Mean and SD, need no checking


def may_close(rows: Sequence[Row], shape: Shape, needs_label: bool) -> Closing:
    others = [row for row in rows[-8:-1] if not _label_of(row)] if len(rows) > 4 and not needs_label else []
    unlabelled = (
        {rows[-1].line} if others and not _label_of(rows[-1]) and _looks_like_sum(rows[-1], others, shape) else set()
    )
    labels: dict[int, str] = {}
    for row in reversed(rows[2 : len(rows) - len(unlabelled)]):
        if not (label := _label_of(row)) or label in labels.values():
            break
        labels[row.line] = label
    bare = {line for line, label in labels.items() if _SUMMARY.fullmatch(label.strip(" :"))}
    are_categories = len(bare) > 1 and any(_label_of(row) in labels.values() for row in rows if row.line not in labels)
    return Closing({*labels, *unlabelled}, bare if len(bare) > 1 and not are_categories else set())


def _label_of(row: Row) -> str | None:
    return next((cell for cell in row.cells[:3] if isinstance(cell, str) and _SUMMARY.search(cell)), None)


def _looks_like_sum(last: Row, above: Sequence[Row], shape: Shape) -> bool:
    """A quick test for a total with no label: in most of its numbers, it holds the rows above it."""

    def size(row: Row, index: int) -> float:
        digits = _NOT_DIGITS.sub("", row.cell(index))
        return float(digits) if digits.replace(".", "", 1).isdecimal() else 0.0

    def exceeds_rows_above(index: int, own: float) -> bool:
        return all(own > 2 * size(row, index) for row in above) and own > 0.99 * sum(size(row, index) for row in above)

    sizes = {index: own for index in shape.forms if (own := size(last, index))}
    large = sum(exceeds_rows_above(index, own) for index, own in sizes.items())
    return large >= max(1, min(2, len(sizes)), len(sizes) / 3)


def labelled(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Whether each row has a word such as Total in one of these columns."""
    found = pl.repeat(False, frame.height, eager=True)
    for cells in (cells_of(frame, name) for name in names):
        if cells.dtype == pl.String:
            found |= cells.str.contains(TOTAL).fill_null(False)
    return found


class _Suspects(NamedTuple):
    """Arrays with a row for each suspect, then one for the table's end. All but the first have one for each column."""

    lines: Array
    values: Array
    roundings: Array  # half of the last digit that is written
    is_key: Array  # the value is that of the row above or below, as a year is
    sums: Array  # of the other rows above
    counts: Array


def find_totals(frames: Iterable[tuple[pl.DataFrame, pl.Series]], names: Sequence[str]) -> dict[int, bool]:
    """For each suspect row of these frames, by line, whether it sums up a run of others in the named columns."""
    suspects = _gather(frames, names)
    count = len(suspects.lines) - 1
    own, top, end = np.arange(count), np.full(count, -1), np.full(count, count)
    is_last = (suspects.counts[:-1] == suspects.counts[-1]).all(axis=1)

    def sums_up(bounds: Iterable[Array], fewest: int) -> Array:
        return reduce(np.logical_or, (_matches(suspects, np.clip(bound, -1, count), fewest) for bound in bounds))

    # A total follows its rows or heads them. Among many rows of a category, a few would seem to by chance.
    is_total = sums_up([own - 1, own + 1, top, end], 2)
    if 2 * is_total.sum() > count - is_last.sum():  # then the rest may span lesser totals, or a single row
        spans = range(1, min(count, _DEEPEST) + 1)
        is_total |= sums_up([top, *(own + sign * span for span in spans for sign in (-1, 1))], 1)
    else:
        is_total &= is_last
    if (is_total | is_last).all():
        is_total |= is_last & _matches(suspects, top, 5, means=True)
    return dict(zip(suspects.lines[:-1].tolist(), is_total.tolist(), strict=True))


def _matches(suspects: _Suspects, bounds: Array, fewest: int, means: bool = False) -> Array:
    """Whether each suspect sums up the rows between itself and the suspect at its bound, or the top for -1."""
    _, values, roundings, is_key, own_sums, own_counts = (array[:-1] for array in suspects)
    sign = np.where(bounds < np.arange(len(bounds)), 1, -1)[:, None]
    is_top = bounds[:, None] < 0
    sums = sign * (own_sums - np.where(is_top, 0, suspects.sums[bounds]))
    counts = sign * (own_counts - np.where(is_top, 0, suspects.counts[bounds]))
    slack = roundings + 1e-9 * abs(values)
    if means:
        sums = sums / np.maximum(counts, 1)
    else:  # a spreadsheet sums the unrounded values
        slack = slack * np.where(roundings < 0.5, 1 + 2 * np.sqrt(counts), 1)
    is_telling = (abs(values) > slack) & (counts >= fewest)  # a zero that is the sum of zeros proves nothing
    agrees = is_telling & (abs(values - sums) <= slack)
    agreeing, telling = agrees.sum(axis=1), (is_telling & (agrees | ~is_key)).sum(axis=1)
    # Rates and averages are not summed, so some columns suffice if they agree in more digits than chance gives.
    digits = np.log10(np.where(agrees, abs(values) / slack, 1)).sum(axis=1)
    is_beyond_chance = (digits > 2.7) & ((2 if means else 3) * agreeing >= telling)
    return np.asarray(is_beyond_chance | ((agreeing == is_telling.sum(axis=1)) & (digits > 1.2)))


def _gather(frames: Iterable[tuple[pl.DataFrame, pl.Series]], names: Sequence[str]) -> _Suspects:
    parts = []
    sums, counts = np.zeros((2, 1, len(names)))
    for frame, is_suspect in (pair for pair in frames if pair[0].height):
        at = is_suspect.arg_true().to_numpy().astype(int)
        columns = [cells_of(frame, name).cast(pl.String) for name in names]
        marks = [_decimal_mark(cells) for cells in columns]
        pairs = list(zip(columns, marks, strict=True))
        numbers = np.column_stack([read_numbers(cells, (), mark)[0].to_numpy() for cells, mark in pairs])
        decimals = [cells[at].str.extract(rf"[{mark}](\d+)").str.len_chars().fill_null(0) for cells, mark in pairs]
        values = numbers[at]
        is_key = (values == numbers[at - 1]) | (values == numbers[(at + 1) % len(numbers)])
        numbers[at] = np.nan
        is_known = np.isfinite(numbers)
        sums = sums[-1] + np.cumsum(np.where(is_known, numbers, 0), axis=0)
        counts = counts[-1] + np.cumsum(is_known, axis=0)
        roundings = 0.51 * 10.0 ** -np.column_stack(decimals).astype(float)
        parts.append((frame[LINE_NUMBER].to_numpy()[at], values, roundings, is_key, sums[at], counts[at]))
    parts.append((np.zeros(1, int), sums[-1:], sums[-1:], sums[-1:] > 0, sums[-1:], counts[-1:]))
    return _Suspects(*map(np.concatenate, zip(*parts, strict=True)))


def _decimal_mark(cells: pl.Series) -> str:
    """The mark that reads more cells. Where both read all, a decimal would be on every cell, and thousands are not."""
    ends = pl.concat([cells.head(200), cells.tail(5)]).drop_nulls()
    return max(".,", key=lambda mark: (read_numbers(ends, (), mark)[0].count(), _is_on_all_or_none(ends, mark)))


def _is_on_all_or_none(cells: pl.Series, mark: str) -> bool:
    return cells.str.contains(mark, literal=True).n_unique() == 1
