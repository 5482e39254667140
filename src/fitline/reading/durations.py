"""Durations and times of day, as seconds."""

import re

import polars as pl

UNITS = HOURS, MINUTES = "h:mm", "m:ss"  # the two readings of 12:30, which serve as a column's unit

_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
# Written in the syntax that Python and Polars share.
DURATION = (
    rf"(?i)^\+?(?P<minus>-)?P?(?:(?P<d>{_AMOUNT}) ?d(?:ays?)?,? ?)?T?"
    rf"(?:(?P<h>{_AMOUNT}) ?h(?:ours?|rs?)?,? ?)?(?:(?P<m>{_AMOUNT}) ?m(?:inutes?|ins?)?,? ?)?"
    rf"(?:(?P<s>{_AMOUNT}) ?s(?:econds?|ecs?)?)?"
    r"(?:(?P<a>[0-9]+):(?P<b>[0-5][0-9](?:\.[0-9]+)?)(?::(?P<c>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[ap]m)?)?$"
)


def is_duration(cell: str) -> bool:
    return re.match(DURATION, cell) is not None


def find_unit(cells: pl.Series) -> str:
    """Two parts are minutes and seconds if they have a fraction, or if three parts take over from them at an hour."""
    pairs = cells.filter(cells.str.contains(r"^\d+:[\d.]+$"))
    has_hours = cells.str.contains(r"^\d+:\d\d:").any()
    is_past_a_day = pairs.str.contains(r"^(?:2[5-9]|[3-5]\d):").any()
    return MINUTES if pairs.str.contains(".", literal=True).any() or (has_hours and is_past_a_day) else HOURS


def read_durations(cells: pl.Series, unit: str) -> pl.Series:
    """The seconds in each tidy cell, or null."""
    d, h, m, s, a, b, c = (pl.col(name).cast(pl.Float64) for name in "dhmsabc")
    half = pl.col("half").str.to_lowercase()
    a = pl.when(half.is_null()).then(a).otherwise(a % 12 + 12 * (half == "pm").cast(pl.Int8))
    is_minutes = c.is_null() & half.is_null() & pl.lit(unit == MINUTES)
    clock = pl.when(is_minutes).then(60 * a + b).otherwise(3600 * a + 60 * b + c.fill_null(0))
    parts = [86400 * d, 3600 * h, 60 * m, s, clock]
    seconds = pl.when(pl.coalesce(parts).is_not_null()).then(pl.sum_horizontal(parts))
    signed = pl.when(pl.col("minus").is_null()).then(seconds).otherwise(-seconds)
    read = cells.str.extract_groups(DURATION).struct.unnest().select(signed).to_series()
    return read.fill_null(cells.cast(pl.Float64, strict=False)) if unit == MINUTES else read  # 59.8 beside 1:00.2
