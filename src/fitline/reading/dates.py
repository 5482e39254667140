"""Dates as people write them, with or without a time."""

import re

import polars as pl

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: str(number) for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_MONTH = "|".join(_MONTH_NUMBERS)
# Written in the syntax that Python and Polars share.
DATE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/.年 ]) ?"
    rf"(?P<b>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/.,月 ]+(?P<c>[0-9]{{1,4}})日?|月)?"
    r"(?:[T ,]+(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?P<utc>Z|UTC|GMT)?(?:(?P<east>[-+])(?P<zh>[0-9]{2}):?(?P<zm>[0-9]{2})?)?)?$"
)
_ISO = {
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"^\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d+)?$": "%Y-%m-%d %H:%M:%S%.f",
}


def is_date(cell: str) -> bool:
    """A quick test of the cell's shape. Two small numbers, as in 18-25, are not enough."""
    found = re.match(DATE, cell)
    return found is not None and bool(found["c"] or 4 in (len(found["a"]), len(found["b"])))


def readings(cells: pl.Series) -> pl.DataFrame:
    """Each tidy cell read day first (`dmy`) and month first (`mdy`), in UTC if it has an offset."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    a_named, b_named = a.str.contains(r"^\D"), b.str.contains(r"^\D")
    a_year, b_year = a.str.contains(r"^\d{4}$"), b.str.contains(r"^\d{4}$")
    # Without these limits, 2024.5 and version 1.2.10 would be dates.
    month_only = (a_named & b_year) | (pl.col("mark").is_in(["-", "/", "年"]) & (a_year | b_year))
    padded = (a.str.len_chars() == 2) & (b.str.len_chars() == 2)
    short_year = (c.str.len_chars() == 2) & (a_named | b_named | padded | (pl.col("mark") == "/"))
    plausible = pl.when(c.is_null()).then(month_only).otherwise(a_year | (c.str.len_chars() == 4) | short_year)

    def reading(day_first: bool) -> pl.Expr:
        year = pl.when(a_year).then(a).when(c.is_null()).then(b).otherwise(c).cast(pl.Int32, strict=False)
        year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
        in_b = a_year | b_named | (c.is_not_null() & ~a_named & pl.lit(day_first))
        month = pl.when(in_b).then(b).otherwise(a).str.to_lowercase().replace(_MONTH_NUMBERS)
        day = pl.when(c.is_null()).then(pl.lit("1")).when(a_year).then(c).when(in_b).then(a).otherwise(b)
        date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
        return pl.when(plausible).then(date.cast(pl.Datetime("us")) + _time())

    parts = cells.str.extract_groups(DATE).struct.unnest()
    return parts.lazy().select(dmy=reading(True), mdy=reading(False)).collect()


def _time() -> pl.Expr:
    hour, minute, second = (pl.col(name).cast(pl.Float64).fill_null(0) for name in ("hour", "minute", "second"))
    sound = (hour <= 24) & (minute < 60) & (second < 61)
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int8))
    seconds = 60 * (60 * hour + minute) + second
    since_midnight = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    return pl.when(sound).then(since_midnight - _offset().fill_null(pl.duration(minutes=0)))


def _offset() -> pl.Expr:
    """How far the written time is ahead of UTC, or null if the cell does not say."""
    minutes = 60 * pl.col("zh").cast(pl.Int64) + pl.col("zm").cast(pl.Int64).fill_null(0)
    signed = pl.when(pl.col("east") == "-").then(-minutes).otherwise(minutes)
    return pl.duration(minutes=signed.fill_null(pl.when(pl.col("utc").is_not_null()).then(0)), time_unit="us")


def offsets(cells: pl.Series) -> pl.Series:
    """The `_offset` of each tidy cell."""
    if not cells.str.contains(r"(?i):\d\d.*(?:[-+z]|utc|gmt)").any():  # many times quicker than the general reading
        return pl.repeat(None, len(cells), dtype=pl.Duration("us"), eager=True)
    return cells.str.extract_groups(DATE).struct.unnest().select(_offset()).to_series()


def read_dates(cells: pl.Series, order: str | None) -> pl.Series:
    """The dates in tidy cells, or null. With no `order`, both readings must agree."""
    for pattern, form in _ISO.items():  # many times quicker than the general reading
        if cells.head(1).str.contains(pattern).all() and cells.str.contains(pattern).all():
            return cells.str.replace("T", " ", literal=True).str.to_datetime(form, time_unit="us", strict=False)
    distinct = cells.unique().drop_nulls()
    both = readings(distinct)
    values = both[order] if order else both["dmy"].set(both["dmy"].ne_missing(both["mdy"]), None)
    return cells.replace_strict(distinct, values, default=None, return_dtype=pl.Datetime("us"))
