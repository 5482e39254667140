"""Turning one column's cells into typed values, once it is known how they are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from fitline.reading import dates, durations, numbers, text
from fitline.reading.options import Kind

_NOWHERE = pl.Series(dtype=pl.get_index_type())


@dataclass
class CellFormat:
    """How a column is written in one source. `None` means that the cells have not said."""

    kind: Kind | None = None
    # Numbers
    decimal: str | None = None
    either_mark: bool = False  # a number that the decimal mark does not fit takes the other
    commas: bool = False  # some are written like 1,234
    marked: bool = False  # some are written like 56*
    unit: str = ""
    magnitudes: bool = False  # 5k is 5000
    scale: float = 1  # between percents and fractions
    # Dates
    order: str | None = None  # "dmy" or "mdy"
    undecided: bool = False  # the order matters, and the cells have not settled it
    first_year: int | None = None  # of the century that two-digit years fall in
    zone: str | None = None  # the time zone whose clock the calendar follows
    # Text
    codes: bool = False  # NA is a category here


class Converted(NamedTuple):
    values: pl.Series
    bad: pl.Series  # the positions of cells that are neither a gap nor surely their value


def is_opaque(cells: pl.Series) -> bool:
    """Whether the cells are lists, bytes or the like, which are no column's values."""
    return cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object)


def convert(cells: pl.Series, column: CellFormat, na: Sequence[str]) -> Converted:
    if is_opaque(cells):
        kinds = {"number": pl.Float64(), "date": pl.Datetime("us"), "text": pl.String()}
        return Converted(
            pl.Series(dtype=kinds[column.kind or "text"]).clear(len(cells)), cells.is_not_null().arg_true()
        )
    if column.kind == "text":
        return Converted(text.read_text(cells, na, codes=column.codes, decimal=column.decimal), _NOWHERE)
    return _dates(cells, column, na) if column.kind == "date" else _numbers(cells, column, na)


def local_clock(cells: pl.Series, instants: pl.Series, column: CellFormat) -> pl.Series:
    """What the local clock showed for dates, given their `cells` and the `instants` that `convert` made of them."""
    zone = column.zone or getattr(cells.dtype, "time_zone", None)
    if cells.dtype in (pl.Date, pl.Datetime):
        return _in_zone(instants, zone) if getattr(cells.dtype, "time_zone", None) else instants
    offsets = dates.offsets(cells.cast(pl.String))
    shown = _in_zone(instants, zone) if zone else instants + offsets
    return shown.zip_with(offsets.is_not_null(), instants)


def _in_zone(instants: pl.Series, zone: str | None) -> pl.Series:
    in_utc = instants.alias("cells").dt.replace_time_zone("UTC")
    return in_utc.dt.convert_time_zone(zone or "UTC").dt.replace_time_zone(None)


def _numbers(cells: pl.Series, column: CellFormat, na: Sequence[str]) -> Converted:
    bad, factor = _NOWHERE, numbers.factor_into(column.unit, column.magnitudes)
    if cells.dtype.is_numeric() and factor(""):
        values = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)
    elif cells.dtype == pl.Duration:
        values = cells.dt.total_microseconds() / 1e6
    elif column.unit in durations.UNITS:
        clean = text.without_gaps(cells.cast(pl.String), na)
        values = durations.read_durations(clean, column.unit)
        bad = (values.is_null() & clean.is_not_null()).arg_true()
    else:
        values, bad = numbers.read_numbers(cells.cast(pl.String), na, column.decimal, factor, column.either_mark)
    if na:  # by value, so that --na -999 also covers -999.0
        marks, _ = numbers.read_numbers(pl.Series(list(na)), (), column.decimal, numbers.factor_into("", False))
        values = values.set(values.is_in(marks.drop_nulls().to_list()).fill_null(False), None)
    if not math.isfinite(values.sum()):  # far quicker than a test of each value
        bad = pl.concat([bad, values.is_infinite().arg_true()]).sort()
        values = values.set(~values.is_finite().fill_null(True), None)
    if column.scale != 1:
        values = numbers.scaled(values, pl.repeat(column.scale, len(values), dtype=pl.Float64, eager=True))
    return Converted(values, bad)


def _dates(cells: pl.Series, column: CellFormat, na: Sequence[str]) -> Converted:
    if cells.dtype in (pl.Date, pl.Datetime):
        return Converted(cells.cast(pl.Datetime("us")), _NOWHERE)  # a zone is dropped, which leaves UTC
    cells = cells.cast(pl.String)
    if not na and (quick := dates.read_iso(cells)) is not None and quick.null_count() == cells.null_count():
        return Converted(quick, _NOWHERE)
    distinct = cells.unique().drop_nulls()
    clean = text.without_gaps(distinct, na).str.replace(r"^(\d+)\.0$", "$1")  # as a column of floats writes 201101
    first_year = column.first_year or dates.FIRST_YEAR
    values = dates.read_dates(clean, column.order or "dmy", first_year)
    is_bad = values.is_null() & clean.is_not_null()
    if not column.order and dates.has_order(clean):
        is_bad |= values.ne_missing(dates.read_dates(clean, "mdy", first_year))
    bad = cells.is_in(distinct.filter(is_bad).implode()).arg_true() if is_bad.any() else _NOWHERE
    return Converted(cells.replace_strict(distinct, values, default=None, return_dtype=pl.Datetime("us")), bad)
