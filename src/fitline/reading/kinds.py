"""What one column holds, and how it is written: the type that most of its cells have."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from fitline.reading import dates, durations, numbers, text
from fitline.reading.columns import CellFormat
from fitline.reading.options import Kind

_SAMPLED = 5000  # cells
_FEW_LABELS, _SOME_LABELS = 12, 50
_FEWEST_DATES = 6  # different numbers that would hardly all spell dates by chance
_DATED = r"(?i)date|datum|fecha|month|period|yyyy|日期|年月"
_TIMED = (
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:(?:date|unix)?time(?:stamp)?|date|epoch|unix|created|ts|dt|at|utc)(?![a-z])"
)
_NAME_OR_CLOCK = r"^\d[A-JLN-Z][A-Z]?$|^(?:[01]?\d|2[0-4]):\d\d(?::\d\d)?(?i: ?[ap]m)?$"  # such as 4G or 18:00
_MAGNITUDE = rf"\d[kKM]\b|\d ?(?:k|thousand|[mb]illion|[mb]n)\b|{numbers.CURRENCY}.*\d ?[KMBmb]\b|\d ?[KM] ?[$€£]"


class _Reading(NamedTuple):
    column: CellFormat
    fits: pl.Series  # True for each cell that it reads


def examine(
    name: str, cells: pl.Series, na: Sequence[str], wanted: Kind | None, is_measure: bool = False
) -> CellFormat:
    """How a column's cells are written. The kind is the one `wanted`, if any. A measure's numbers stay numbers."""
    if cells.null_count() == cells.len():
        return CellFormat()
    if cells.dtype in (pl.Date, pl.Datetime):
        return _dated(cells.head(_SAMPLED).dt.date().cast(pl.String), getattr(cells.dtype, "time_zone", None))
    if len(cells := cells.drop_nulls()) > _SAMPLED:  # at random, since a stride could miss labels that take turns
        cells = pl.concat([cells.head(_SAMPLED // 2), cells.sample(_SAMPLED // 2, seed=0)])
    may_be_dates = wanted is None and not is_measure
    if cells.dtype.is_numeric():
        return _examine_plain(name, cells.cast(pl.Float64), may_be_dates, None)
    if cells.dtype == pl.Duration:
        return CellFormat("number")
    if cells.dtype not in (pl.String, pl.Time) and (wanted in (None, "text") or cells.dtype != pl.Categorical):
        return CellFormat("text")
    cells = cells.cast(pl.String)
    if cells.cast(pl.Float64, strict=False).is_finite().sum() < len(cells):
        cells = text.without_gaps(cells, na).drop_nulls()
    if cells.is_empty():
        return CellFormat()
    if may_be_dates and cells[0][2:3] == "." and cells.str.contains(f"^{dates.DOTTED_MONTH}$").all():
        return _dated(cells)
    if not (plain := cells.cast(pl.Float64, strict=False)).has_nulls():
        is_doubtful = cells.filter(cells.str.contains(".", literal=True)).str.contains(numbers.DOUBTFUL).all()
        return _examine_plain(name, plain, may_be_dates, None if is_doubtful else ".")
    words = CellFormat("text", codes=text.are_codes(cells))
    if wanted == "text" or not cells.str.contains("[0-9]").any():
        return words
    if not (best := _best_reading(cells, wanted)):
        return words
    is_settled = wanted or (is_measure and best.fits.all())
    return best.column if is_settled or not _are_labels(cells, best) else words


def _examine_plain(name: str, values: pl.Series, may_be_dates: bool, decimal: str | None) -> CellFormat:
    """Plain numbers are dates if all spell one, such as 201101, or if they are Unix times under such a name."""
    first = values[0]
    is_unix = any(1e8 <= first / scale < 5e9 for scale in (1, 1e3, 1e6, 1e9)) and re.search(_TIMED, name)
    is_packed = any(17 <= first / scale < 22 for scale in (1e4, 1e6, 1e10, 1e12))
    if may_be_dates and (is_unix or (is_packed and (values == values.round()).all())):
        cells = values.cast(pl.Int64, strict=False).cast(pl.String)
        read = dates.read_dates(cells, "dmy")
        is_varied = read.n_unique() >= _FEWEST_DATES and (first > 1e7 or read.dt.year().n_unique() > 1)
        if not read.has_nulls() and (is_unix or is_varied or re.search(_DATED, name)):
            return _dated(cells)
    return CellFormat("number", decimal=decimal)


def _best_reading(cells: pl.Series, wanted: Kind | None) -> _Reading | None:
    readers = {"number": [_as_numbers, _as_durations], "date": [_as_dates]}
    best = None
    for read in readers[wanted] if wanted else readers["number"] + readers["date"]:
        reading = read(cells)
        if reading and reading.fits.sum() > (best.fits.sum() if best else 0):
            best = reading
        if best and best.fits.all():
            break
    return best


def _as_numbers(cells: pl.Series) -> _Reading | None:
    if not cells.str.contains(numbers.NUMBER).any():
        return None
    read = numbers.readings(cells)
    valid = read["."].is_not_null() | read[","].is_not_null()
    units = dict(read["unit"].filter(valid).value_counts().iter_rows())
    if not units:
        return None
    magnitudes = _has_magnitudes(cells, read["."].fill_null(read[","]).abs(), units)
    bases = {unit: numbers.split_magnitude(unit)[0] if magnitudes else unit for unit in units}
    shares = {
        base: sum(n for unit, n in units.items() if numbers.same_unit(bases[unit], base)) for base in bases.values()
    }
    unit = max(sorted(shares), key=shares.__getitem__)
    # Among bare numbers a rare unit may be another scale, but a common one or a currency is theirs.
    theirs = (
        base for base in shares if base and (5 * shares[base] > len(cells) or re.fullmatch(numbers.CURRENCY, base))
    )
    unit = unit or next(theirs, "")
    if unit in ("st", "nd", "rd", "th") or cells.str.contains(r"^\d+-$").all():  # ranks, or ages from 50- on
        return None
    factor = numbers.factor_into(unit, magnitudes)
    fits = valid & read["unit"].is_in([own for own in units if factor(own)])
    lead = read[","].null_count() - read["."].null_count()
    column = CellFormat(
        "number",
        decimal="." if lead > 0 else "," if lead < 0 else None,
        unit=unit,
        magnitudes=magnitudes,
        marked=bool(cells.filter(fits).str.contains(f"{numbers.MARK}$").any()),
        commas=bool(cells.filter(valid).str.contains(",", literal=True).any()),
    )
    return _Reading(column, fits)


def _has_magnitudes(cells: pl.Series, sizes: pl.Series, units: Collection[str]) -> bool:
    """Whether k, M and B multiply. They do not in 12B beside 12A, or in a lone 150k among years."""
    has_one = cells.str.contains(_MAGNITUDE) & sizes.is_not_null()
    if not has_one.any() or any(re.fullmatch("[AC-JLN-Z]", unit) for unit in units):
        return False
    is_lone = has_one.sum() < min(3, len(cells) / 10)
    return not is_lone or bool((sizes.filter(~has_one) / 100 > sizes.filter(has_one).sort()[-1]).any())


def _as_durations(cells: pl.Series) -> _Reading | None:
    fits = cells.str.contains(durations.DURATION) & cells.str.contains("[0-9]")
    if not (fits & (~cells.str.contains(numbers.NUMBER) | cells.str.contains("min"))).any():  # 5 m may be metres
        return None
    unit = durations.find_unit(cells)
    return _Reading(CellFormat("number", unit=unit), durations.read_durations(cells, unit).is_not_null())


def _as_dates(cells: pl.Series) -> _Reading | None:
    if not any(map(dates.is_date, cells.gather_every(1 + len(cells) // 10))) or _are_days_of_months(cells):
        return None
    column = _dated(cells)
    return _Reading(column, dates.read_dates(cells, column.order or "dmy").is_not_null())


def _are_days_of_months(cells: pl.Series) -> bool:
    """Whether Jan-11 is followed by Jan-12 and later Feb-01, so that its number is no year."""
    if not cells.str.contains(r"^[A-Za-z]{3}-[0-3]\d$").all():
        return False
    months, days = cells.str.head(3), cells.str.tail(2)
    return months.n_unique() > 1 and 2 * (months != months.shift()).sum() < (days != days.shift()).sum()


def _dated(cells: pl.Series, zone: str | None = None) -> CellFormat:
    distinct = cells.unique().drop_nulls()
    has_order = dates.has_order(distinct)
    order = dates.find_order(distinct) if has_order else None
    first_year = dates.find_first_year(distinct, order or "dmy")
    return CellFormat("date", order=order, undecided=has_order and not order, first_year=first_year, zone=zone)


def _are_labels(cells: pl.Series, best: _Reading) -> bool:
    """Whether a column is text although some of its cells read as values."""
    others, rows, distinct = cells.filter(~best.fits), len(cells), cells.n_unique()
    if others.is_empty():  # a few names or times of day, each on many rows, are better told apart than lined up
        return distinct <= min(_SOME_LABELS, rows / 4) and bool(cells.str.contains(_NAME_OR_CLOCK).all())
    label, repeats = others.value_counts(sort=True).row(0)
    has_digit = bool(re.search(r"\d", label))
    values = cells.filter(best.fits).unique()
    has_fractions = len(values) > 2 and values.str.contains(r"^-?\d*[.,]\d+$").any()
    if not has_digit and repeats > 1 and (has_fractions or len(values) > _FEW_LABELS):  # the table's word for a gap
        others, rows = others.filter(others != label), rows - repeats
    elif repeats >= max(2, rows / 20) and distinct <= min(_FEW_LABELS, rows / 2):  # 1 stop, 2 stops, non-stop
        return True
    if len(others) > max(2, rows / 10) and distinct <= min(_SOME_LABELS, rows / 4):  # 2 to 10, J, Q, K and A
        return True
    # Slips are few, or share a unit. Codes, as on tickets, are many and varied.
    codes = others.str.replace(r"^[\d.,]+ ?([a-zA-Z%])", "$1")
    return 2 * len(others) > rows or (len(others) > max(10, rows / 10) and codes.n_unique() > 5)
