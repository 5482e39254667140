"""Reading a table until it is fit to use: codes become gaps, and outliers are found, and set aside or only named."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fitline.core.types import Array
from fitline.features.encoding import Number, numbers_of
from fitline.features.names import names_a_date
from fitline.features.preparation import Preparation, RowPlaces
from fitline.features.profile import Profile
from fitline.features.row_filter import ROW, RowFilter
from fitline.outliers.codes import codes_in, may_be_code
from fitline.outliers.screen import MOST_LISTED, Screen
from fitline.outliers.search import find_screen
from fitline.reading import FILE
from fitline.workflow.preparing import Prepared, Preparer
from fitline.workflow.table_model import CODE, FAR_FEATURE, FAR_TARGET, Outlier, Outliers

_LISTED_FOR_A_CODE = 3  # rows


def with_codes_as_gaps(preparer: Preparer, prepared: Prepared) -> tuple[Prepared, list[Outlier]]:
    """The table read again if it has codes, and the first rows with each."""
    profile, preparation = prepared.profile, prepared.preparation
    names = [
        *(name for name, kind in preparation.columns if kind == "number" and not names_a_date(name)),
        preparation.target,
    ]
    codes = {
        name: tuple(found)
        for name in names
        if any(map(may_be_code, profile.ranges[name]))
        and (found := codes_in(numbers_of(profile.sample, name), *profile.ranges[name]))
    }
    if not codes:
        return prepared, []
    examples = [each for name in codes for code in codes[name] for each in _rows_with(code, name, profile)]
    return preparer.prepare(replace(prepared.row_filter, codes=codes)), examples[:MOST_LISTED]


def _rows_with(code: float, name: str, profile: Profile) -> list[Outlier]:
    frame = profile.with_extremes
    rows = np.flatnonzero(numbers_of(frame, name) == code)[:_LISTED_FOR_A_CODE].tolist()
    return [Outlier(frame[ROW][i], profile.files[frame[FILE][i]], name, code, CODE) for i in rows]


def gross_errors(prepared: Prepared) -> Screen | None:
    preparation = prepared.preparation
    return find_screen(
        prepared.source(stage="Looking for bad rows"),
        prepared.sample(),
        prepared.ranges,
        preparation.category_spans,
        preparation.gap_flags,
    )


def outliers_in(prepared: Prepared, screen: Screen) -> Outliers:
    """The rows that a screen catches, in the table's own terms."""
    catch = screen.catch(prepared.source(RowPlaces(), "Naming the bad rows"), by_key=True)
    preparation, worst = prepared.preparation, []
    encodings = [each for each in preparation.encodings for _ in each.term_roles]
    for cell in catch.worst:
        file, row = RowPlaces.split(cell.row)
        place = partial(Outlier, row, prepared.profile.files[file])
        if cell.column is not None:
            number = encodings[cell.column]
            assert isinstance(number, Number)
            value = str(np.datetime64(int(cell.value + number.origin), "D")) if number.is_date else cell.value
            worst.append(place(number.column, value, FAR_FEATURE))
        else:
            target = float(f"{preparation.in_target_units(np.array(cell.value)):.15g}")  # a logarithm rounds
            worst.append(place(preparation.target, target, FAR_TARGET))
    return Outliers(catch.rows, worst)


def filter_of(prepared: Prepared, screen: Screen) -> RowFilter:
    """The table's filter, which now sets aside what the screen catches too."""
    return replace(prepared.row_filter, outliers=partial(_are_outliers, prepared.preparation, screen))


def without_outliers(preparer: Preparer, prepared: Prepared, screen: Screen) -> Prepared:
    """The table read again, as if those rows had never been in it.

    The model has learned nothing of values as far out as theirs, and takes any that it meets for gaps.
    """
    after, bounds = preparer.prepare(filter_of(prepared, screen)), {}
    for name, place in prepared.preparation.number_places.items():
        if place in screen.bounds:
            (low, high), (lowest, highest) = screen.bounds[place], prepared.profile.ranges[name]
            bounds[name] = low if lowest <= low else -np.inf, high if highest >= high else np.inf
    encodings = [
        replace(each, bounds=bounds[each.column])
        if isinstance(each, Number) and each.column in bounds and not each.is_date
        else each
        for each in after.preparation.encodings
    ]
    return replace(after, preparation=replace(after.preparation, encodings=encodings))


def _are_outliers(preparation: Preparation, screen: Screen, frame: pl.DataFrame) -> Array:
    return screen(preparation.rows(frame))
