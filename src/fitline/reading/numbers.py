"""Numbers as people write them: either decimal mark, thousands, currency, units, accounting signs."""

import re
from collections.abc import Sequence

import polars as pl

from fitline.reading.text import without_gaps

CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₱]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?)"
# Written in the syntax that Python and Polars share.
NUMBER = (
    rf"^(?P<open>\()?(?P<sign>[-+−–])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-−–])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’]|\s[0-9]{3})*)(?P<power>[eE][-+−]?[0-9]+)?"
    rf"\s?(?P<after>{CURRENCY}|(?:[%‰°/]|[^\W\d_])(?:[%°/.^]|[^\W\d_]){{0,11}}[23]?)?(?P<close>[-−)])?$"
)


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell) is not None


def same_unit(one: str, other: str) -> bool:
    """`KG` is `kg` and `years` is `year`, but `M` is not `m`."""
    return (
        len(
            {
                unit.lower().removesuffix("s") if len(unit) > 2 else unit.lower() if len(unit) > 1 else unit
                for unit in (one, other)
            }
        )
        == 1
    )


def allows_bare(unit: str | None) -> bool:
    """850 among dollars is in dollars, but 850 beside 1.2k, or 0.1 beside 20%, is anyone's guess."""
    return not unit or re.fullmatch(CURRENCY, unit) is not None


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
    part = {name: pl.col(name).fill_null("") for name in re.compile(NUMBER).groupindex}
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
    cells: pl.Series, na: Sequence[str], decimal: str | None, unit: str | None
) -> tuple[pl.Series, pl.Series]:
    """The values of written cells, and the positions of those that are neither a number nor a gap.

    With no `decimal`, a cell must have only one reading. With no `unit`, any unit is accepted.
    """
    bare = allows_bare(unit)
    values = plain_numbers(cells, decimal) if bare else pl.Series(cells.name, dtype=pl.Float64).clear(len(cells))
    rest = (values.is_null() & cells.is_not_null()).arg_true()
    if rest.is_empty():
        return values, rest
    clean = without_gaps(cells.gather(rest), na)
    if clean.null_count() == clean.len():
        return values, rest.clear()
    read, point, comma = readings(clean), pl.col("."), pl.col(",")
    value = pl.col(decimal) if decimal else pl.when((point == comma).fill_null(True)).then(point.fill_null(comma))
    if unit is not None:
        alike = [written for written in read["unit"].unique() if same_unit(written, unit)]
        value = pl.when(pl.col("unit").is_in(alike) | ((pl.col("unit") == "") & (bare | (value == 0)))).then(value)
    found = read.select(value).to_series()
    return values.scatter(rest, found), rest.filter(found.is_null() & clean.is_not_null())
