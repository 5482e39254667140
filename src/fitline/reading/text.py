"""Cells as text: tidying, the marks for a missing value, and one spelling for each category."""

import re
from collections.abc import Sequence

import polars as pl

from fitline.reading.names import INVISIBLE

# Marks that name no category.
_GAP = r"|n/a|n\.a\.?|<na>|nan|nat|null|\\n|\?+|#(?:n/a|na|div/0!|value!|ref!|num!|name\?|null!)"
# Among numbers or dates, these are gaps too.
_VALUE_GAP = rf"(?i)^(?:{_GAP}|na|none|nil|missing|unknown|n/d|n\.d\.|[-–—.…*_]+|:(?: \w+)?)$"
_RAISED = "[⁰¹²³⁴-⁹]+⁾?"
_REMARK = r" [bdepru]{1,3}| +#.*"  # Eurostat's flags, such as p for provisional, or a comment
# Whole numbers, and those in exponent form. Other digits stay as written, since 1.1 and 1.10 may be two labels.
_FRACTION = r"^[+-]?(?:[0-9]+\.0*|[0-9]*\.[0-9]+[eE][+-]?[0-9]+)$"


def tidy(cells: pl.Series) -> pl.Series:
    """Cells in NFKC, without invisible characters or outer spaces."""
    return cells.str.normalize("NFKC").str.replace_all(INVISIBLE, "").str.strip_chars()


def is_gap(cell: str) -> bool:
    return re.match(_VALUE_GAP, cell.strip()) is not None


def without_gaps(cells: pl.Series, na: Sequence[str]) -> pl.Series:
    """Tidy cells of numbers or dates, with null for each mark of a missing value and * for one of a footnote."""
    # Tidying would turn a superscript into a digit. After 10 it is likely a power, which is not read.
    cells = cells.str.replace(rf"\b10({_RAISED})", "10^$1").str.replace(rf"(\d)(?:{_RAISED}|{_REMARK})\s*$", "$1*")
    return _without(cells, na, _VALUE_GAP)


def _without(cells: pl.Series, na: Sequence[str], pattern: str) -> pl.Series:
    cells = tidy(cells)
    gaps = cells.str.contains(pattern)
    if na:
        gaps |= cells.str.to_lowercase().is_in(tidy(pl.Series(list(na))).str.to_lowercase().to_list())
    return cells.set(gaps.fill_null(False), None)


def are_codes(cells: pl.Series) -> bool:
    """Whether the cells are like EU and US, among which NA is a region and not a gap."""
    return bool(cells.str.contains("^[A-Z]{2,5}$").all() and cells.str.contains("^[A-Z]{2}$").any())


def read_text(cells: pl.Series, na: Sequence[str], *, codes: bool, decimal: str | None) -> pl.Series:
    """Categories, spelled so that 1, 1.0 and a workbook's 1 are the same, as are TRUE and true."""
    written = cells.cast(pl.String)
    distinct = written.unique().drop_nulls()
    clean = _without(distinct, na, f"(?i)^(?:{_GAP}{'' if codes else '|na'})$")
    cell = pl.col("cell")
    pointed = cell.str.replace(",", ".", literal=True) if decimal == "," else cell
    spelled = clean.to_frame("cell").select(
        pl.when(pointed.str.contains(_FRACTION))
        .then(pointed.cast(pl.Float64, strict=False).cast(pl.String).str.strip_suffix(".0"))
        .when(cell.str.contains("(?i)^(?:true|false)$"))
        .then(cell.str.to_lowercase())
        .otherwise(cell)
    )
    result = spelled.to_series()
    return written if result.equals(distinct) else written.replace(distinct, result)
