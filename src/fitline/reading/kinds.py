"""Deciding from the cells what each column holds and how it is written."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from fitline.errors import InputError
from fitline.reading import dates, numbers, text
from fitline.reading.columns import CellFormat
from fitline.reading.inputs import Input, cells_of
from fitline.reading.names import matches
from fitline.reading.options import Conventions, Kind, ReadOptions

_PRECEDENCE: tuple[Kind, ...] = ("date", "number", "text")  # so a stray word is an error, not a category


def infer(
    sources: Sequence[Input], options: ReadOptions, kinds: Mapping[str, Kind], usual: Conventions | None
) -> list[dict[str, CellFormat]]:
    """The columns of each source. `kinds` overrides what the cells suggest."""
    found = [_formats(source, options, kinds) for source in sources]
    if not any(found):  # one empty file among partitions is no fault
        raise sources[0].no_rows()
    formats = [own or {name: CellFormat() for name in sources[0].names} for own in found]
    for name in sources[0].names:
        seen = {own[name].kind for own in formats}
        kind = kinds.get(name) or next((kind for kind in _PRECEDENCE if kind in seen), "number")
        unit = next((own[name].unit for own in formats if own[name].unit), None)
        codes = any(own[name].codes for own in formats)
        zone = next((own[name].zone for own in formats if own[name].zone), None)
        if usual:
            zone = next((usual.zones[match] for match in matches(name, list(usual.zones))), None)
            codes = bool(matches(name, usual.codes))
            for trained in (usual.units[match] for match in matches(name, list(usual.units))):
                if unit and not numbers.same_unit(unit, trained):
                    raise InputError(
                        f"{name!r} is in {unit!r} here, but the model was fitted on {trained!r}. Convert it."
                    )
        for own in formats:
            own[name] = replace(own[name], kind=kind, unit=unit, codes=codes, zone=zone)
        if unit and kind == "number":
            sources[0].note(f"Read {name!r} as the numbers written, without {unit!r}.")
    everywhere = [column for own in formats for column in own.values()]
    order = _agreed(column.order for column in everywhere) or (usual.dates if usual else None)
    decimal = _agreed(column.decimal for column in everywhere) or (usual.decimal if usual else None)
    for source, own in zip(sources, formats, strict=True):
        here = _agreed(column.decimal for column in own.values()) or decimal
        for name, column in own.items():
            column.order = options.dates or column.order or order
            column.decimal = options.decimal or column.decimal or here or _usual(source, name, column)
            if column.kind == "number" and column.decimal == "," and not options.decimal:
                source.note("Read commas in numbers as decimal marks.")
            if column.kind == "date" and column.order and not options.dates:
                source.note(f"Read dates in {name!r} {'day' if column.order == 'dmy' else 'month'} first.")
    return formats


def _agreed(votes: Iterable[str | None]) -> str | None:
    cast = set(votes) - {None}
    return cast.pop() if len(cast) == 1 else None


def _usual(source: Input, name: str, column: CellFormat) -> str | None:
    """The decimal mark when no number settles it."""
    if column.commas:
        if not source.usual_thousands:
            return None
        source.note(f"Read commas in {name!r} as thousands separators; --decimal , changes that.")
    return source.usual_decimal


def _formats(source: Input, options: ReadOptions, kinds: Mapping[str, Kind]) -> dict[str, CellFormat]:
    """Look at the first chunk, and read on only for columns that are empty or whose dates are in doubt."""
    columns: dict[str, CellFormat] = {}
    unsettled = list(source.names)
    for chunk in source.samples(source.names):
        for name in unsettled:
            if name in columns and columns[name].undecided:
                cells = text.without_gaps(cells_of(chunk, name), options.na)
                columns[name].order = _majority(dates.readings(cells.unique()), "dmy", "mdy")
            else:
                columns[name] = _examine(cells_of(chunk, name), options.na, kinds.get(name))
        ordered = options.dates or any(column.order for column in columns.values())
        unsettled = [
            name
            for name, column in columns.items()
            if (column.kind is None and name not in kinds) or (column.undecided and not ordered)
        ]
        if not unsettled:
            break
    return columns


def _examine(cells: pl.Series, na: Sequence[str], wanted: Kind | None) -> CellFormat:
    if cells.null_count() == cells.len():
        return CellFormat()
    if cells.dtype.is_numeric() or cells.dtype == pl.Duration:
        return CellFormat("number")
    if cells.dtype in (pl.Date, pl.Datetime):
        return CellFormat("date", zone=getattr(cells.dtype, "time_zone", None))
    if cells.dtype != pl.String:
        return CellFormat("text")
    cells = cells.drop_nulls()
    plain = cells.cast(pl.Float64, strict=False)
    if not plain.has_nulls() and not plain.is_nan().all():
        pointed = cells.filter(cells.str.contains(".", literal=True))
        doubtful = pointed.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").all()
        return CellFormat("number", decimal=None if doubtful else ".")
    cells = text.without_gaps(cells, na).drop_nulls()
    if cells.is_empty():
        return CellFormat()
    words = CellFormat("text", codes=text.are_codes(cells))
    if not cells.str.contains("[0-9]").any():
        return words
    return _as_numbers(cells, wanted == "number") or _as_dates(cells, wanted == "date") or words


def _as_numbers(cells: pl.Series, wanted: bool) -> CellFormat | None:
    read = numbers.readings(cells)
    valid = read["."].is_not_null() | read[","].is_not_null()
    if not valid.any():
        return None
    unit = read["unit"].filter(valid).mode().sort()[0]
    if not wanted and unit in ("st", "nd", "rd", "th"):
        return None
    alike = [written for written in read["unit"].unique() if numbers.same_unit(written, unit)]
    if not (wanted or _mostly(cells, valid & read["unit"].is_in(["", *alike]))):
        return None
    signs = read["unit"].filter(valid & read["unit"].str.contains(f"^{numbers.CURRENCY}$"))
    unit = unit or next(iter(signs), "")  # unlike 5k or 5%, $5 among bare numbers is on their scale
    commas = bool(cells.filter(valid).str.contains(",", literal=True).any())
    return CellFormat("number", decimal=_majority(read, ".", ","), unit=unit, commas=commas)


def _as_dates(cells: pl.Series, wanted: bool) -> CellFormat | None:
    if not cells.str.contains(dates.DATE).any():
        return None
    read = dates.readings(cells)
    if not (wanted or _mostly(cells, read["dmy"].is_not_null() | read["mdy"].is_not_null())):
        return None
    order = _majority(read, "dmy", "mdy")
    return CellFormat("date", order=order, undecided=not order and bool((read["dmy"] != read["mdy"]).any()))


def _mostly(cells: pl.Series, valid: pl.Series) -> bool:
    """Whether the invalid cells are slips. Many different ones, as in ticket codes, are not."""
    others = cells.filter(~valid)
    return 2 * others.len() <= cells.len() and others.n_unique() <= max(10, cells.len() // 10)


def _majority(read: pl.DataFrame, one: str, other: str) -> str | None:
    """Which of two readings makes sense of more cells."""
    lead = read[other].null_count() - read[one].null_count()
    return one if lead > 0 else other if lead < 0 else None
