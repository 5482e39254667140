"""How each column of each input is written: by its cells, then by the other columns and files, then by the model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from fitline.errors import InputError
from fitline.notes import Option
from fitline.reading import dates, durations, numbers, text
from fitline.reading.columns import CellFormat, convert
from fitline.reading.inputs import Input, cells_of
from fitline.reading.kinds import examine
from fitline.reading.names import find, find_each, matches
from fitline.reading.options import Conventions, Expected, Kind, ReadOptions
from fitline.reading.rows import spread

Formats = dict[str, CellFormat]  # of one input, by the column's name


def find_formats(sources: Sequence[Input], options: ReadOptions, expected: Expected) -> list[Formats]:
    names = sources[0].names
    kinds = _given_kinds(names, options, expected)
    measures = {find(name, names) for name in expected.measures}
    found = [_examine_all(source, options, kinds, measures) for source in sources]
    if not any(found):  # one empty file among partitions is no fault
        raise sources[0].no_rows()
    if disputed := [name for name in names if len({own[name].kind for own in found if own} - {None}) > 1]:
        kinds |= {name: _pooled_kind(sources, name, options) for name in disputed if name not in kinds}
        found = [_examine_all(source, options, kinds, measures) for source in sources]
    formats = [own or {name: CellFormat() for name in names} for own in found]
    for name in names:
        _unify([own[name] for own in formats], kinds.get(name))
    if expected.conventions:
        for source, own in zip(sources, formats, strict=True):
            for trained in expected.kinds:
                if len(found_names := matches(trained, names)) == 1:
                    _follow_model(source, found_names[0], own[found_names[0]], trained, expected, options)
    _settle_doubts(sources, formats, options, expected.conventions or Conventions())
    for source, own in zip(sources, formats, strict=True):
        for name, column in own.items():
            _note(source, name, column)
    return formats


def _given_kinds(names: Sequence[str], options: ReadOptions, expected: Expected) -> dict[str, Kind]:
    kinds: dict[str, Kind] = dict.fromkeys(find_each(options.categorical, names), "text")
    return kinds | {found[0]: kind for name, kind in expected.kinds.items() if len(found := matches(name, names)) == 1}


def _examine_all(source: Input, options: ReadOptions, kinds: Mapping[str, Kind], measures: set[str]) -> Formats:
    """Look at the first chunk, and read on only for columns that are empty or whose dates are in doubt."""
    columns: Formats = {}
    unsettled = list(source.names)
    for chunk in source.samples(source.names):
        if not columns and source.is_laid_out and _labels_groups(cells_of(chunk, source.names[0])):
            columns[source.names[0]] = CellFormat("text", fills_down=True)
            unsettled = unsettled[1:]
        for name in unsettled:
            cells = cells_of(chunk, name)
            if name not in columns or not columns[name].undecided:
                columns[name] = examine(name, cells, options.na, kinds.get(name))
                if name in measures and columns[name].kind != "number":
                    columns[name] = _as_measure(name, cells, options) or columns[name]
            if columns[name].undecided:
                columns[name].order = dates.find_order(text.without_gaps(cells, options.na).unique())
        ordered = options.dates or any(column.order for column in columns.values())
        unsettled = [
            name
            for name, column in columns.items()
            if (column.kind is None and name not in kinds) or (column.undecided and not ordered)
        ]
        if not unsettled:
            break
    return {name: columns[name] for name in source.names if name in columns}


def _as_measure(name: str, cells: pl.Series, options: ReadOptions) -> CellFormat | None:
    """A target's cells as numbers, if nearly all are: 201101 is then no month, and 0:45 no label."""
    column = examine(name, cells, options.na, "number")
    if column.kind != "number":
        return None
    values, bad = convert(cells, replace(column, decimal=column.decimal or "."), options.na)
    return column if len(bad) <= values.count() / 10 else None


def _labels_groups(cells: pl.Series) -> bool:
    """Whether a first column names each group once, on its first row, as merged cells and pivot tables leave it."""
    if cells.dtype != pl.String or cells[0] is None or 2 * cells.null_count() < len(cells):
        return False
    labels = cells.drop_nulls()
    return 1 < labels.n_unique() == len(labels) and labels.str.contains(r"^\D").all()


def _pooled_kind(sources: Sequence[Input], name: str, options: ReadOptions) -> Kind:
    samples = (next(source.samples([name]), None) for source in spread(sources, 50))
    cells = pl.concat([cells_of(chunk, name).cast(pl.String) for chunk in samples if chunk is not None])
    return examine(name, cells, options.na, None).kind or "text"


def _unify(columns: Sequence[CellFormat], given: Kind | None) -> None:
    """Give one column the same kind, unit, zone and century in every input."""
    shared = {
        field: next((value for column in columns if (value := getattr(column, field))), None)
        for field in ("kind", "unit", "magnitudes", "codes", "zone", "first_year")
    }
    for column in columns:
        vars(column).update({field: value for field, value in shared.items() if value})
        column.kind = given or column.kind or "number"


def _follow_model(
    source: Input, name: str, column: CellFormat, trained: str, expected: Expected, options: ReadOptions
) -> None:
    """Read a column so that its values mean what the model's did."""
    usual = expected.conventions
    assert usual
    column.codes = trained in usual.codes
    column.fills_down = trained in usual.carried
    column.zone = usual.zones.get(trained)
    column.first_year = usual.first_years.get(trained)
    if column.kind != "number":
        return
    unit, own = usual.units.get(trained, ""), column.unit
    if unit in (durations.HOURS, durations.MINUTES) or numbers.split_magnitude(unit)[1] > 1:
        if own or column.magnitudes:
            column.unit, column.magnitudes = unit, False
    elif numbers.split_magnitude(own)[1] > 1 and not unit.isalpha():
        column.unit, column.magnitudes = numbers.split_magnitude(own)[0], True
    elif {unit, own} == {"%", ""} and trained in expected.sizes:
        column.scale = _percent_scale(source, name, column, expected.sizes[trained], options)
    elif unit and own and not numbers.same_unit(own, unit):
        raise InputError(f"{name!r} is in {own!r} here, but the model was fitted on {unit!r}. Convert it.")


def _percent_scale(source: Input, name: str, column: CellFormat, size: float, options: ReadOptions) -> float:
    """Where only the model or only the file says %, the other may hold fractions. Their sizes tell."""
    chunk = next(source.samples([name]), None)
    if chunk is None:
        return 1
    values, _ = convert(cells_of(chunk, name), replace(column, decimal=column.decimal or "."), options.na)
    largest = max(map(abs, values.drop_nulls()), default=0)
    if column.unit:
        return 0.01 if size <= 1.5 or (source.is_typed and largest > 5 * size) else 1
    if not 0 < largest < 1 or 100 * largest > 1.5 * size:
        return 1
    if values.count() < 5:
        raise InputError(
            f"The model was fitted on {name!r} in %, and {largest:g} here could be {largest:g}% or "
            f"{100 * largest:g}%. Write the % sign."
        )
    return 100


def _settle_doubts(sources: Sequence[Input], formats: list[Formats], options: ReadOptions, usual: Conventions) -> None:
    """Give each column a decimal mark and an order of day and month, if anything tells."""
    everywhere = [column for own in formats for column in own.values()]
    order = _agreed(column.order for column in everywhere) or usual.dates
    decimal = _agreed(column.decimal for column in everywhere) or usual.decimal
    for source, own in zip(sources, formats, strict=True):
        here = _agreed(column.decimal for column in own.values()) or decimal
        for name, column in own.items():
            column.order = options.dates or column.order or order
            column.decimal = options.decimal or column.decimal or here or _usual_decimal(source, name, column)
            column.either_mark = source.is_typed
            if column.kind == "number" and column.decimal == "," and not options.decimal:
                source.note("Read commas in numbers as decimal marks.")
            if column.kind == "date" and column.order and not options.dates:
                first = "day" if column.order == "dmy" else "month"
                source.note("Read dates in '$column' $first first.", column=name, first=first)


def _agreed(votes: Iterable[str | None]) -> str | None:
    cast = set(votes) - {None}
    return cast.pop() if len(cast) == 1 else None


def _usual_decimal(source: Input, name: str, column: CellFormat) -> str | None:
    """The decimal mark when no number settles it."""
    if column.commas:
        if not source.usual_thousands:
            return None
        template = "Read commas in '$column' as thousands separators; $option changes that."
        source.note(template, column=name, option=Option("decimal", ","))
    return source.usual_decimal


def _note(source: Input, name: str, column: CellFormat) -> None:
    if column.fills_down:
        source.note("Carried each label in '$column' down the empty cells under it.", column=name)
    if column.kind != "number":
        return
    if column.unit in (durations.HOURS, durations.MINUTES):
        source.note("Read '$column' as seconds, taking two parts for $unit.", column=name, unit=column.unit)
    elif column.scale != 1:
        scale = "percents" if column.scale > 1 else "fractions"
        source.note("Turned '$column' into $scale, as the model has it.", column=name, scale=scale)
    elif column.unit:
        source.note("Read '$column' as the numbers written, without '$unit'.", column=name, unit=column.unit)
    if column.magnitudes:
        source.note("Read k, M and B in '$column' as thousands, millions and billions.", column=name)
    if column.marked:
        source.note("Left out the marks, such as *, after numbers in '$column'.", column=name)
