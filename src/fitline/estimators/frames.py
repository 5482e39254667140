"""A data frame with text, dates or gaps as typed columns, and the preparation that turns those into numbers."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import polars as pl

from fitline.core.subsets import sample_size
from fitline.core.terms import NUMERIC
from fitline.core.types import Array
from fitline.errors import DataWarning, InputError
from fitline.estimators.dataset import Form
from fitline.estimators.inputs import as_rows, labels_of, places_for
from fitline.features.batches import numbered
from fitline.features.encoding import Column, Number
from fitline.features.exclusions import CONSTANT, usable_columns
from fitline.features.planning import plan
from fitline.features.preparation import Preparation
from fitline.features.profile import Profile
from fitline.features.roles import ColumnRoles
from fitline.reading import Kind, clean_names, from_pandas

_TARGET = " y"  # cleaned names never start with a space


def columns_of(X: Any, form: Form) -> list[pl.Series]:
    """X's columns, in the order of the `form` and under its names."""
    if not nw.dependencies.is_into_dataframe(X):
        columns = [pl.Series(column) for column in as_rows(X).chunk(slice(None)).matrix().T]
    else:
        found = from_pandas(X) if hasattr(X, "iloc") else nw.from_native(X).to_polars().get_columns()
        columns = [found[place] for place in places_for(labels_of(X) or (), form.columns)]
    names = clean_names(form.names(len(columns)))
    return [column.alias(name) for column, name in zip(columns, names, strict=False)] + columns[len(names) :]


def typed(columns: list[pl.Series], wanted: list[Column]) -> pl.DataFrame:
    by_name = {column.name: column for column in columns}
    return pl.DataFrame([_as_kind(by_name[name].alias("cells"), name, kind).alias(name) for name, kind in wanted])


def _kind_of(column: pl.Series) -> Kind:
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Duration) else "text"


def _as_kind(cells: pl.Series, name: str, kind: Kind) -> pl.Series:
    own = _kind_of(cells)
    if kind == "text":
        text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells
        return text.cast(pl.String)
    if own != kind and cells.null_count() < len(cells):
        held = {"number": "numbers", "text": "text", "date": "dates"}
        raise InputError(f"Column {name!r} of X holds {held[own]}, but it held {held[kind]} in the fit. Convert it.")
    if kind == "date":
        dates = cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells
        return dates.cast(pl.Datetime("us"))
    numbers = (cells.dt.total_microseconds() / 1e6 if cells.dtype == pl.Duration else cells).cast(pl.Float64)
    if numbers.is_infinite().any():
        row = numbers.is_infinite().arg_true()[0]
        raise InputError(f"X contains infinity at row {row}, column {name!r} (counting from 0). Correct it.")
    return numbers.fill_nan(None)


def preparation_of(columns: list[pl.Series], y: Array) -> Preparation:
    """As a table's would be planned, but every row counts, and so does every column of numbers."""
    candidates = [Column(column.name, _kind_of(column)) for column in columns]
    frame = typed(columns, candidates).hstack([pl.Series(_TARGET, y, pl.Float64)])
    profile = Profile(sample_size(len(columns)), counts=[0])
    profile.add(next(numbered(iter([frame]))), [*candidates, Column(_TARGET, "number")], seed=0)
    roles = ColumnRoles(_TARGET, None, None, candidates, listed=True, categorical=frozenset(), has_header=True)
    try:
        usable = usable_columns(roles, profile, intercept=True)
    except InputError:
        raise InputError("Each column of X is empty, constant, or text that never repeats. Give it others.") from None
    if unused := [f"{name} ({reason})" for (name, _), reason in usable.left_out.items() if reason != CONSTANT]:
        warnings.warn(f"Left out: {', '.join(unused)}.", DataWarning, stacklevel=3)
    return plan(roles, usable.columns, profile, log_target=False, drop_gaps=False, intercept=True, as_codes=True)


def filling(form: Form, means: Array) -> Preparation:
    """For a model that was fitted on complete numbers, and now meets gaps."""
    names = clean_names(form.names(len(means)))
    numbers = [Number(name, name, NUMERIC, 0.0, float(mean), False) for name, mean in zip(names, means, strict=True)]
    return Preparation(_TARGET, False, None, False, [Column(name, "number") for name in names], list(numbers))
