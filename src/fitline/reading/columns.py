"""Turning one column's cells into typed values, once it is known how they are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fitline.errors import InputError
from fitline.reading import dates, numbers, text
from fitline.reading.inputs import LINE_NUMBER, Input, cells_of
from fitline.reading.options import Kind


@dataclass
class CellFormat:
    """How a column is written in one source. `None` means that the cells have not said."""

    kind: Kind | None = None
    decimal: str | None = None
    unit: str | None = None
    order: str | None = None  # "dmy" or "mdy"
    codes: bool = False  # NA is a category here
    commas: bool = False  # some numbers are written like 1,234
    zone: str | None = None  # the time zone whose clock the calendar follows
    undecided: bool = False  # dates that read differently day first and month first


def convert(chunk: pl.DataFrame, name: str, column: CellFormat, na: Sequence[str], source: Input) -> pl.Series:
    """The typed values of one column of a chunk, or an error that names the first bad cell."""
    cells = cells_of(chunk, name)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        raise InputError(f"{source.label}: column {name!r} holds {cells.dtype}. Leave it out with --drop.")
    if column.kind == "text":
        return text.read_text(cells, na, codes=column.codes, decimal=column.decimal)
    values, bad = _dates(cells, column, na) if column.kind == "date" else _numbers(cells, column, na)
    if not bad.is_empty():
        cell = str(cells[bad[0]])
        shown = cell if len(cell) <= 60 else cell[:60] + "…"
        raise source.error(chunk[LINE_NUMBER][bad[0]], f"column {name!r} has {shown!r}, {_problem(cell, column)}")
    return values.alias(name)


def local_clock(cells: pl.Series, instants: pl.Series, column: CellFormat) -> pl.Series:
    """What the local clock showed for dates, given their `cells` and the `instants` that `convert` made of them."""
    zone = column.zone or getattr(cells.dtype, "time_zone", None)
    if cells.dtype in (pl.Date, pl.Datetime):
        return _in_zone(instants, zone) if getattr(cells.dtype, "time_zone", None) else instants
    offsets = dates.offsets(text.tidy(cells.cast(pl.String)))
    shown = _in_zone(instants, zone) if zone else instants + offsets
    return shown.zip_with(offsets.is_not_null(), instants)


def _in_zone(instants: pl.Series, zone: str | None) -> pl.Series:
    in_utc = instants.alias("cells").dt.replace_time_zone("UTC")
    return in_utc.dt.convert_time_zone(zone or "UTC").dt.replace_time_zone(None)


def _numbers(cells: pl.Series, column: CellFormat, na: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    bad = pl.Series(dtype=pl.get_index_type())
    if cells.dtype.is_numeric() and numbers.allows_bare(column.unit):
        values = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)
    elif cells.dtype == pl.Duration:
        values = cells.dt.total_microseconds() / 1e6
    else:
        values, bad = numbers.read_numbers(cells.cast(pl.String), na, column.decimal, column.unit or "")
    if na:  # by value, so that --na -999 also covers -999.0
        marks, _ = numbers.read_numbers(pl.Series(list(na)), (), column.decimal, "")
        values = values.set(values.is_in(marks.drop_nulls().to_list()).fill_null(False), None)
    if not math.isfinite(values.sum()):  # far quicker than a test of each value
        values = values.fill_nan(None)
        bad = pl.concat([bad, values.is_infinite().arg_true()]).sort()
    return values, bad


def _dates(cells: pl.Series, column: CellFormat, na: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    if cells.dtype in (pl.Date, pl.Datetime):
        values = cells.cast(pl.Datetime("us"))  # a zone is dropped, which leaves UTC
    else:
        cells = text.without_gaps(cells.cast(pl.String), na)
        values = dates.read_dates(cells, column.order)
    return values, (values.is_null() & cells.is_not_null()).arg_true()


def _problem(cell: str, column: CellFormat) -> str:
    """Why a cell was refused, and what to do about it."""
    remedy = (
        "Fix the cell, mark it as missing with --na, read the column as text with --categorical, "
        "or leave it out with --drop."
    )
    clean = text.tidy(pl.Series([cell]))
    if column.kind == "date":
        if dates.readings(clean).row(0) == (None, None):
            return f"which is not a date. {remedy}"
        if column.order is None:
            return "which could be day first or month first. Say which with --dates dmy or --dates mdy."
        return f"which is not a date in the order {column.order}. Fix the cell, or change it with --dates."
    if clean.cast(pl.Float64, strict=False).is_infinite().any():
        return f"which is infinite. {remedy}"
    point, comma, unit = numbers.readings(clean).row(0)
    if (point is None and comma is None) or (unit and not column.unit):
        return f"which is not a number. {remedy}"
    if column.unit and not numbers.same_unit(unit, column.unit) and (unit or not numbers.allows_bare(column.unit)):
        return f"but its other numbers are in {column.unit!r}. {remedy}"
    if column.decimal is None:
        return f"which could be {point:g} or {comma:g}. Name the decimal mark with --decimal . or --decimal ,"
    return f"but its decimal mark is taken to be {column.decimal!r} (--decimal changes that). {remedy}"
