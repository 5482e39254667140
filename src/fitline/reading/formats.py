"""How each column of each input is written: by its cells, then by the other columns and files, then by the model."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from fitline.errors import InputError
from fitline.notes import Option
from fitline.reading import dates, durations, numbers, text
from fitline.reading.columns import CellFormat, convert
from fitline.reading.inputs import Input, cells_of
from fitline.reading.kinds import examine
from fitline.reading.names import find, find_each, matches
from fitline.reading.options import Conventions, Expected, Kind, Range, ReadOptions
from fitline.reading.rows import thinned

Formats = dict[str, CellFormat]  # of one input, by the column's name


def find_formats(sources: Sequence[Input], options: ReadOptions, expected: Expected) -> list[Formats]:
    names = sources[0].names
    trained = {same[0]: name for name in expected.kinds if len(same := matches(name, names)) == 1}
    kinds: dict[str, Kind] = dict.fromkeys(find_each(options.categorical, names), "text")
    kinds |= {own: expected.kinds[name] for own, name in trained.items()}
    measures = {find(name, names) for name in expected.measures}
    found = [_examine_all(source, options, kinds, measures) for source in sources]
    if not any(found):  # one empty file among partitions is no fault
        raise sources[0].no_rows()
    if disputed := [name for name in names if len({own[name].kind for own in found if own} - {None}) > 1]:
        kinds |= {name: _pooled_kind(sources, name, options) for name in disputed if name not in kinds}
        found = [_examine_all(source, options, kinds, measures) for source in sources]
    formats = [own or {name: CellFormat() for name in names} for own in found]
    for name in names:
        _unify(name, [own[name] for own in formats], kinds.get(name))
    _settle_doubts(sources, formats, options, expected.conventions or Conventions())
    for source, own in zip(sources, formats, strict=True):
        for name, column in own.items():
            if expected.conventions and name in trained:
                _follow_model(source, name, column, expected.conventions, trained[name], expected.ranges)
            _note(source, name, column)
    return formats


def _examine_all(source: Input, options: ReadOptions, kinds: Mapping[str, Kind], measures: set[str]) -> Formats:
    """Look at the first chunk, and read on only for columns that are empty or whose dates are in doubt."""
    columns: Formats = {}
    unsettled = list(source.names)
    for chunk in source.chunks(source.names, is_sample=True):
        for name in unsettled:
            cells = cells_of(chunk, name)
            if name not in columns or not columns[name].undecided:
                columns[name] = examine(name, cells, options.na, kinds.get(name), name in measures)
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
    return columns


def _pooled_kind(sources: Sequence[Input], name: str, options: ReadOptions) -> Kind:
    samples = (next(source.chunks([name], is_sample=True), None) for source in thinned(sources, 50))
    cells = pl.concat([cells_of(chunk, name).cast(pl.String) for chunk in samples if chunk is not None])
    return examine(name, cells, options.na, None).kind or "text"


def _unify(name: str, columns: Sequence[CellFormat], given: Kind | None) -> None:
    """Give one column the same kind, unit, zone and century in every input."""
    shared = {
        field: next((value for column in columns if (value := getattr(column, field))), None)
        for field in ("kind", "unit", "magnitudes", "codes", "zone", "first_year")
    }
    for column in columns:
        if column.unit and not numbers.same_unit(column.unit, shared["unit"] or ""):
            raise InputError(
                f"{name!r} is in {shared['unit']!r} in one file and {column.unit!r} in another. Convert it."
            )
        vars(column).update({field: value for field, value in shared.items() if value})
        column.kind = given or column.kind or "number"


def _follow_model(
    source: Input, name: str, column: CellFormat, usual: Conventions, trained: str, ranges: Mapping[str, Range]
) -> None:
    """Read a column so that its values mean what the model's did under the name `trained`."""
    column.codes = trained in usual.codes
    column.zone = usual.zones.get(trained)
    column.first_year = usual.first_years.get(trained)
    if column.kind != "number":
        return
    unit, own = usual.units.get(trained, ""), column.unit
    if unit in durations.UNITS or numbers.split_magnitude(unit)[1] > 1:
        if own or column.magnitudes:
            column.unit, column.magnitudes = unit, False
    elif numbers.split_magnitude(own)[1] > 1 and not unit.isalpha():
        column.unit, column.magnitudes = numbers.split_magnitude(own)[0], True
    elif {unit, own} == {"%", ""} and trained in ranges:
        column.scale = _percent_scale(source, name, column, ranges[trained], usual.na)
    elif unit and own and not numbers.same_unit(own, unit):
        raise InputError(f"{name!r} is in {own!r} here, but the model was fitted on {unit!r}. Convert it.")


def _percent_scale(source: Input, name: str, column: CellFormat, trained: Range, na: Sequence[str]) -> float:
    """Where only the model or only the file says %, the other may hold fractions. The training range tells."""
    chunk = next(source.chunks([name], is_sample=True), None)
    values = convert(cells_of(chunk, name), column, na).values.drop_nulls().to_list() if chunk is not None else []
    largest, (low, high) = max(values, key=abs, default=0), trained
    large, small = (1, 0.01) if column.unit else (100, 1)
    large_miss, small_miss = (max(0, largest * scale - high, low - largest * scale) for scale in (large, small))
    if largest and not (large_miss or small_miss) and len(values) < 5 and (high < 10 or not column.unit):
        raise InputError(
            f"{name!r} has a % sign either here or in the model's table, so {largest:g} could be the model's "
            f"{largest * small:g} or {largest * large:g}. Write it as that table did."
        )
    # Many values that fill the range may also pass its end a little.
    return large if large_miss <= max(small_miss, (high - low) / 2 if len(values) >= 5 else 0) else small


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
    if column.kind != "number":
        return
    if column.unit in durations.UNITS:
        source.note("Read '$column' as seconds, and any time like 12:30 as $unit.", column=name, unit=column.unit)
    elif column.scale != 1:
        scale = "percents" if column.scale > 1 else "fractions"
        source.note("Turned '$column' into $scale, as the model has it.", column=name, scale=scale)
    elif column.unit:
        source.note("Read '$column' as the numbers written, without '$unit'.", column=name, unit=column.unit)
    if column.magnitudes:
        source.note("Read k, M and B in '$column' as thousands, millions and billions.", column=name)
    if column.marked:
        source.note("Left out the marks, such as *, after numbers in '$column'.", column=name)
