"""Dates as people write them. A table of spellings says which of Polars' formats reads each."""

import datetime as dt
import re
from collections.abc import Callable
from itertools import pairwise

import polars as pl

from fitline.reading.durations import HOURS, read_durations
from fitline.reading.text import tidy

FIXED_OFFSET = r"[-+]\d\d(?::?\d\d)?"
DOTTED_MONTH = r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d"  # which is also a number
FIRST_YEAR = 1969  # of the century that two-digit years fall in, where nothing tells

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR, _PART, _DAY, _MARK = r"[12]\d{3}", r"\d\d?", r"\d\d?(?:st|nd|rd|th)?", r"[-/., ] ?"
_CENTURY = r"(?:1[7-9]|2[01])"
# The format is that of the day once `_regular` has spaced its parts. Day and month swap under `mdy` in _EITHER.
_EITHER = {
    rf"{_PART}{_MARK}{_PART}{_MARK}{_YEAR}": "%d %m %Y",
    rf"{_PART}/{_PART}/\d\d|\d\d[-.]\d\d[-.]\d\d": "%d %m %y",  # so that version 1.2.10 is no date
}
_SPELLINGS = _EITHER | {
    rf"{_YEAR}(?:{_MARK}|年){_PART}(?:{_MARK}|月){_PART}[日.]?": "%Y %m %d",
    rf"{_CENTURY}\d{{6}}": "%Y%m%d",
    rf"{_DAY}(?:{_MARK})?{_MONTH}(?:{_MARK})?{_YEAR}": "%d %b %Y",
    rf"{_DAY}(?:{_MARK})?{_MONTH}(?:{_MARK})?\d\d": "%d %b %y",
    rf"{_MONTH}{_MARK}{_DAY}{_MARK}{_YEAR}": "%b %d %Y",
    rf"{_MONTH}{_MARK}{_DAY}{_MARK}\d\d": "%b %d %y",
    rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_PART}": "%Y %b %d",
    rf"{_YEAR}[-/]{_PART}|{_YEAR}年{_PART}月|{_YEAR}[- ]?m{_PART}": "%Y %m",
    rf"{_CENTURY}\d{{4}}": "%Y%m",
    rf"{_PART}[-/]{_YEAR}|{DOTTED_MONTH}": "%m %Y",
    rf"(?:{_MONTH}|q[1-4]|[1-4]q)(?:{_MARK})?{_YEAR}": "%b %Y",
    rf"{_YEAR}(?:{_MARK}|:)?(?:{_MONTH}|q[1-4])": "%Y %b",
    rf"(?:{_MONTH}|q[1-4])(?:[-/]| ?')\d\d|[1-4]q\d\d": "%b %y",
    rf"{_YEAR}-?w\d\d": "%G %V",
}
# Written in the syntax that Python and Polars share.
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = r"(?P<time>\d\d?:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?: ?[ap]m)?)"
_ZONE = rf" ?(?P<utc>z|utc|gmt)?(?:(?P<offset>{FIXED_OFFSET})|[a-z]{{2,3}}t)?"
_MOMENT = rf"(?i)^{_WEEKDAY}(?P<day>.{{4,24}}?)(?:(?:t|[ ,_:]+| at ){_TIME}{_ZONE})?$"
_PACKED = rf"(?i)^({_CENTURY}\d{{6}})[t:_ ]?(\d\d)(\d\d)(\d\d)?(\D|$)"
_YEAR_LAST = r"^(\w{3} \w{3} +\d\d?) (\d\d:.*) (\d{4})$"  # as C writes it
_UNIX = r"^(?:\d{9,10}(?:\.\d+)?|\d{13}|\d{16}|\d{19})$"
_ISO = {
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"^\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d+)?$": "%Y-%m-%d %H:%M:%S%.f",
}


def is_date(cell: str) -> bool:
    """A quick test of the cell's spelling."""
    if not re.search(r"(?i)\d{4}|\d[-/.]\d+[-/.]\d|[a-z]\d?[-/' .]*\d\d$", cell):  # which spares compiling the rest
        return False
    found = re.match(_MOMENT, re.sub(_YEAR_LAST, r"\1 \3", re.sub(_PACKED, r"\1", cell)))
    return found is not None and re.fullmatch("|".join(_SPELLINGS), found["day"].lower()) is not None


def read_iso(cells: pl.Series) -> pl.Series | None:
    """The dates, if all are spelled like 2024-02-13 or 2024-02-13T12:00:00, which is many times quicker to read."""
    for pattern, form in _ISO.items():
        if cells.head(1).str.contains(pattern).all() and cells.str.contains(pattern).all():
            return cells.str.replace("T", " ", literal=True).str.to_datetime(form, time_unit="us", strict=False)
    return None


def read_dates(cells: pl.Series, order: str, first_year: int = FIRST_YEAR) -> pl.Series:
    """The date in each tidy cell, or null. It is in UTC if the cell has an offset."""
    if (quick := read_iso(cells)) is not None:
        return quick
    if (is_unix := cells.str.contains(_UNIX)).any():
        return _unix_times(cells).fill_null(read_dates(cells.set(is_unix.fill_null(False), None), order, first_year))
    parts = _parts(cells)
    days = _by_distinct(parts["day"], lambda days: _days(days.str.to_lowercase(), order, first_year))
    seconds = _by_distinct(parts["time"], lambda times: read_durations(times, HOURS)).fill_null(0)
    since_midnight = (seconds.set(seconds > 86400, None) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    return days.cast(pl.Datetime("us")) + since_midnight - _offsets(parts).fill_null(dt.timedelta())


def _parts(cells: pl.Series) -> pl.DataFrame:
    unpacked = cells.str.replace(_PACKED, "$1 $2:$3:$4$5").str.replace(r"(:\d\d):(\D|$)", "$1$2")
    return unpacked.str.replace(_YEAR_LAST, "$1 $3 $2").str.extract_groups(_MOMENT).struct.unnest()


def _by_distinct(cells: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = cells.unique().drop_nulls()
    values = read(distinct)
    return cells.replace_strict(distinct, values, default=None, return_dtype=values.dtype).cast(values.dtype)


def _days(days: pl.Series, order: str, first_year: int) -> pl.Series:
    values = pl.Series(dtype=pl.Date).clear(len(days))
    regular = _regular(days)
    for pattern, form in _SPELLINGS.items():
        if not (fits := days.str.contains(f"^(?:{pattern})$")).any():
            continue
        if pattern in _EITHER and order == "mdy":
            form = form.replace("%d %m", "%m %d")
        if "%d" in form:
            read = regular.str.to_date(form, strict=False)
        else:  # a week, a month or a quarter is its first day
            read = (regular + " 1").str.to_date(form + (" %u" if "%V" in form else " %d"), strict=False)
        if "%y" in form:
            centuries = (read.dt.year() - first_year) // 100
            read = read.dt.offset_by((-100 * centuries).cast(pl.String) + "y")
        values = read.zip_with(fits, values)
        if not values.has_nulls():
            break
    return values


def _regular(days: pl.Series) -> pl.Series:
    """Days as numbers and three-letter months, with one space between each."""
    days = days.str.replace(r"(\d)(?:st|nd|rd|th)", "$1").str.replace(r"([a-z]{3})[a-z]*", " $1 ")
    days = days.str.replace(r"^(\d)q", "q$1").str.replace_many(
        ["q1", "q2", "q3", "q4"], [" jan ", " apr ", " jul ", " oct "]
    )
    return days.str.replace(r"(\d[- ]?)[mw](\d)", "$1 $2").str.replace_all(r"[^a-z0-9]+", " ").str.strip_chars()


def _unix_times(cells: pl.Series) -> pl.Series:
    """Seconds since 1970, or thousandths, millionths or billionths of them, as their length says."""
    counts = cells.set(~cells.str.contains(_UNIX).fill_null(False), None).cast(pl.Float64, strict=False)
    extra_digits = (counts.log10() - 7.5) // 3 * 3
    return (counts * 10 ** (6 - extra_digits)).round().cast(pl.Int64).cast(pl.Datetime("us"))


def offsets(cells: pl.Series) -> pl.Series:
    """How far each cell's time is ahead of UTC, or null if it does not say."""
    if not cells.str.contains(r"(?i)[:t]\d\d.*(?:[-+z]|utc|gmt)").any():  # many times quicker than the general reading
        return pl.repeat(None, len(cells), dtype=pl.Duration("us"), eager=True)
    return _offsets(_parts(tidy(cells)))


def _offsets(parts: pl.DataFrame) -> pl.Series:
    hhmm = pl.col("offset").str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64)
    minutes = hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100)
    said = minutes.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))
    return parts.select(pl.duration(minutes=said, time_unit="us")).to_series()


def has_order(cells: pl.Series) -> bool:
    """Whether any cell is spelled so that the order of day and month matters."""
    return bool(cells.str.contains(rf"(?i)^{_WEEKDAY}(?:{'|'.join(_EITHER)})(?:\D|$)").any())


def find_order(cells: pl.Series) -> str | None:
    """The order that makes dates of more cells, or that makes them all the first of a month over some years."""
    read = {order: read_dates(cells, order) for order in ("dmy", "mdy")}
    if lead := read["mdy"].null_count() - read["dmy"].null_count():
        return "dmy" if lead > 0 else "mdy"
    monthly = [order for order, dates in read.items() if (dates.dt.day() == 1).all() and dates.dt.year().n_unique() > 1]
    return monthly[0] if len(monthly) == 1 else None


def find_first_year(cells: pl.Series, order: str) -> int:
    """The start of a century that keeps the dates together, and most of them in the past."""
    years = read_dates(cells, order, 1900).dt.year().drop_nulls().unique().sort().to_list()
    if not years:
        return FIRST_YEAR
    today = dt.date.today().year
    first, last = years[0], years[-1]
    if not cells.str.contains(r"^[^:]*\d{4}").any():  # the years have two digits: cut their circle at its widest gap
        last, first = max(pairwise([*years, first + 100]), key=lambda gap: gap[1] - gap[0])
        last += 100
        past = (today + 2 - (first + last) // 2) // 100 * 100
        first, last = first + past, last + past
    return int(min(max(today - 79, last - 99), max(first, last - 99)))
