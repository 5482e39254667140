"""Numbers as people write them: either decimal mark, thousands, currency, units, accounting signs, footnote marks."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from fitline.reading.text import without_gaps

CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₱]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?)"
MARK = r"(?:[*#†‡]+|\[\w{1,3}\]|\([a-z]\))"  # that points to a footnote
# Written in the syntax that Python and Polars share.
NUMBER = (
    rf"^(?:=\"|')?(?P<open>\()?(?P<sign>[-+−–])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-−–])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’]|\s[0-9]{3})*)(?P<power>[eE][-+−]?[0-9]+)?"
    rf"\s?(?P<after>(?:[kKM] ?)?{CURRENCY}|(?:[%‰°/]|[^\W\d_])(?:[%°/.^]|[^\W\d_]){{0,11}}[23]?)?(?P<close>[-−)])?"
    rf"\s?{MARK}?\"?$"
)
DOUBTFUL = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"  # a decimal, or a thousand
_MAGNITUDES = {"k": 1e3, "K": 1e3, "thousand": 1e3, "M": 1e6, "mn": 1e6, "million": 1e6}
_MAGNITUDES |= {"B": 1e9, "bn": 1e9, "billion": 1e9}

Factor = Callable[[str], float | None]  # from a cell's unit, what its number is multiplied by, or None to refuse it


def unit_of(cell: str) -> str | None:
    """What stands beside the number in a cell, or None if it holds no number."""
    found = re.match(NUMBER, cell)
    return found and (found["before"] or "") + (found["after"] or "")


def written(value: Any) -> str:
    """A value as a text file would hold it."""
    if not isinstance(value, float):
        return str(value)
    cell = str(value).removesuffix(".0")
    # A fourth decimal keeps 1.234 from being taken for a thousand.
    return cell + "0" if cell[-4:-3] == "." and re.match(DOUBTFUL, cell) else cell


def same_unit(one: str, other: str) -> bool:
    """`KG` is `kg` and `years` is `year`, but `M` is not `m`."""

    def key(unit: str) -> str:
        if len(unit) < 2:
            return unit
        return unit.lower().removesuffix("s") if len(unit) > 2 else unit.lower()

    return key(one) == key(other)


def split_magnitude(unit: str) -> tuple[str, float]:
    """The currency and the size in a unit such as `$k`, or the unit itself and 1."""
    word = re.sub(CURRENCY, "", unit).strip()
    currency = unit.replace(word, "").strip()
    size = _MAGNITUDES.get(word.upper() if currency and len(word) == 1 else word)
    return (currency, size) if size else (unit, 1.0)


def factor_into(unit: str, magnitudes: bool) -> Factor:
    """How numbers are read in a column of this `unit`. With `magnitudes`, 5k is 5000."""

    def factor(own: str) -> float | None:
        if same_unit(own, unit):
            return 1
        if not own:  # 85 among kilograms is in kilograms, but 0.1 among percents is anyone's guess
            return None if unit in ("%", "‰") or split_magnitude(unit)[1] > 1 else 1
        currency, size = split_magnitude(own)
        return size if magnitudes and size > 1 and currency in ("", unit) else None

    return factor


def plain_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """The quick reading: null wherever a cell needs a closer look."""
    if decimal == ".":
        return cells.cast(pl.Float64, strict=False)
    cells = cells.set(cells.str.contains(".", literal=True).fill_null(False), None)
    if decimal == ",":
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def readings(cells: pl.Series) -> pl.DataFrame:
    """Each tidy cell's `unit`, and its value with "." and with "," as the decimal mark (or null)."""
    part = {name: pl.col(name).fill_null("") for name in re.findall(r"\?P<(\w+)>", NUMBER)}
    minus = pl.concat_str(part["sign"].str.strip_chars("+"), part["inner"], part["close"]).str.len_chars()
    sound = (minus <= 1) & ((part["open"] == "(") == (part["close"] == ")"))

    def value(decimal: str, group: str) -> pl.Expr:
        marks = rf"[{group}'’\s]"
        whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{marks}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+{marks}[0-9]{{3}}"
        fits = part["digits"].str.contains(rf"^(?:{whole})(?:[{decimal}][0-9]*)?$")
        digits = part["digits"].str.replace_all(marks, "").str.replace(",", ".", literal=True)
        size = (digits + part["power"].str.replace("−", "-")).cast(pl.Float64, strict=False)
        return pl.when(fits & sound).then(pl.when(minus == 1).then(-size).otherwise(size)).alias(decimal)

    parts = cells.str.extract_groups(NUMBER).struct.unnest()
    return parts.select(value(".", ","), value(",", "."), unit=part["before"] + part["after"])


def read_numbers(
    cells: pl.Series, na: Sequence[str], decimal: str | None, factor: Factor = lambda _: 1, either: bool = False
) -> tuple[pl.Series, pl.Series]:
    """The values of written cells, and the positions of those that are neither a number nor a gap.

    With no `decimal`, a cell must have only one reading. With `either`, one that the mark does not fit takes the other.
    """
    values = plain_numbers(cells, decimal) if factor("") else pl.Series(cells.name, dtype=pl.Float64).clear(len(cells))
    rest = (values.is_null() & cells.is_not_null()).arg_true()
    if rest.is_empty():
        return values, rest
    clean = without_gaps(cells.gather(rest), na)
    if clean.null_count() == clean.len():
        return values, rest.clear()
    read, point, comma = readings(clean), pl.col("."), pl.col(",")
    only = pl.when((point == comma).fill_null(True)).then(point.fill_null(comma))
    value = only if not decimal else pl.col(decimal).fill_null(only) if either else pl.col(decimal)
    units = read["unit"].unique()
    sizes = read["unit"].replace_strict(units, pl.Series([factor(unit) for unit in units], dtype=pl.Float64))
    found = read.select(value).to_series()
    found = scaled(found, sizes.set((found == 0).fill_null(False), 1))  # nothing is nothing in any unit
    return values.scatter(rest, found), rest.filter(found.is_null() & clean.is_not_null())


def scaled(values: pl.Series, factors: pl.Series) -> pl.Series:
    """The products, rounded so that 1.1k is exactly 1100."""
    return values.zip_with((factors == 1).fill_null(False), (values * factors).round_sig_figs(15))
