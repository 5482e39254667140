"""Reading a table until it is fit to use: codes become gaps, and outliers are found, and set aside or only named."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.features.encoding import Codes, Encoded, Number, numbers_of
from fitline.features.names import names_a_date, names_a_time
from fitline.features.preparation import Preparation, RowPlaces
from fitline.features.profile import Profile
from fitline.features.roles import ColumnRoles
from fitline.features.row_filter import ROW, RowFilter
from fitline.outliers.codes import codes_in, is_customary
from fitline.outliers.patterns import pattern_of
from fitline.outliers.rule import MOST_LISTED, OutlierRule
from fitline.outliers.search import find_rule
from fitline.reading import FILE
from fitline.workflow.preparing import Prepared, Preparer
from fitline.workflow.table_model import CODE, FAR_FEATURE, FAR_TARGET, Outlier, Outliers

_LISTED_FOR_A_CODE = 3  # rows
_PLAUSIBLE = 4  # a fresh value may well be right, up to so many widths beyond its column's range


def with_codes_as_gaps(preparer: Preparer) -> tuple[Prepared, list[Outlier]]:
    """The table, read again if it has codes, and the first rows with each."""
    strict = preparer.row_filter
    prepared = preparer.prepare(replace(strict, positive_target=False))  # a negative target may be a code
    profile, codes = prepared.profile, _codes_by_column(prepared, preparer.roles)
    if not codes and not (strict.positive_target and profile.ranges[strict.target][0] <= 0):
        return prepared, []
    examples = [each for name in codes for code in codes[name] for each in _rows_with(code, name, profile)]
    return preparer.prepare(replace(strict, codes=codes)), examples[:MOST_LISTED]


def _codes_by_column(prepared: Prepared, roles: ColumnRoles) -> dict[str, tuple[float, ...]]:
    sample, ranges, target = prepared.profile.sample, prepared.profile.ranges, roles.target
    names = [name for name, kind in prepared.preparation.columns if kind == "number" and not names_a_date(name)]
    if roles.key and roles.key.name in names:  # the folds need every row's time
        names.remove(roles.key.name)
    codes = {name: codes_in(numbers_of(sample, name), *ranges[name]) for name in [*names, target]}
    measures = [name for name in names if not codes[name] and not names_a_time(name)]

    def is_floor(code: float) -> bool:
        """A target such as a loss of -100% is real if other columns tell where it occurs."""
        if is_customary(code) or code < -100 or not measures:
            return False
        rows, places = prepared.sample(), prepared.preparation.number_places
        x = np.column_stack([rows.column(places[name]) for name in measures])
        has_code = numbers_of(sample, target) == code
        return pattern_of(x[has_code], x[~has_code]) is not None

    codes[target] = [code for code in codes[target] if not is_floor(code)]
    return {name: tuple(found) for name, found in codes.items() if found}


def _rows_with(code: float, name: str, profile: Profile) -> list[Outlier]:
    frame = profile.with_extremes
    rows = np.flatnonzero(numbers_of(frame, name) == code)[:_LISTED_FOR_A_CODE].tolist()
    return [Outlier(frame[ROW][i], profile.files[frame[FILE][i]], name, code, CODE) for i in rows]


@dataclass(frozen=True)
class _TypicalTargets(Codes):
    """In place of each level's code, how high its targets are, from 0 to 1."""

    heights: tuple[float, ...] = ()

    def encode(self, frame: pl.DataFrame) -> Encoded:
        return Encoded([np.array(self.heights)[self.codes(frame)]], [])


def as_numbers(prepared: Prepared) -> Prepared:
    """The table as the search for bad rows reads it, whose simple fits could make nothing of codes."""
    preparation, sample = prepared.preparation, prepared.profile.sample
    if not preparation.code_places:
        return prepared
    y = prepared.sample().targets[:, 0]
    encodings = list(preparation.encodings)
    for place, each in enumerate(encodings):
        if isinstance(each, Codes):
            levels = pl.DataFrame({"code": each.codes(sample), "y": y}).group_by("code").agg(pl.median("y"), pl.len())
            common, medians = levels.filter(pl.col("len") >= 3), np.full(len(each.levels), np.median(y))
            medians[common["code"].to_numpy()] = common["y"].to_numpy()
            heights = (medians - medians.min()) / (np.ptp(medians) or 1)
            encodings[place] = _TypicalTargets(**vars(replace(each)), heights=tuple(heights))
    return replace(prepared, preparation=replace(preparation, encodings=encodings))


def gross_errors(prepared: Prepared) -> OutlierRule | None:
    preparation = prepared.preparation
    # A logarithm shrinks a target that is far too large to the size of an ordinary error.
    if preparation.log_target and (
        rule := gross_errors(replace(prepared, preparation=replace(preparation, log_target=False)))
    ):
        return replace(rule, undoes_logarithm=True)
    return find_rule(
        prepared.source(stage="Looking for bad rows"),
        prepared.sample(),
        prepared.ranges,
        preparation.category_spans,
        preparation.gap_flags,
    )


def coded_rows(prepared: Prepared, roles: ColumnRoles) -> OutlierRule | None:
    """The rule for the rows with a code, in a fit that takes codes for numbers."""
    if not (codes := _codes_by_column(prepared, roles)):
        return None
    bounds = {}
    for name, place in prepared.preparation.number_places.items():
        if name in codes:
            low, high = prepared.profile.ranges[name]
            below, above = [code for code in codes[name] if code < 0], [code for code in codes[name] if code > 0]
            bounds[place] = max(below, default=2 * low - high), min(above, default=2 * high - low)
    targets = np.array(codes.get(roles.target, ()))
    with np.errstate(invalid="ignore"):
        return OutlierRule(bounds, partial(_has_target, prepared.preparation.on_fitted_scale(targets)), 1.0)


def _has_target(targets: Array, rows: Rows) -> Array:
    return np.isin(rows.selected(rows.targets)[:, 0], targets)


def outliers_in(prepared: Prepared, rule: OutlierRule) -> Outliers:
    """The rows that a rule catches, in the table's own terms."""
    catch = rule.catch(prepared.source(RowPlaces(), "Naming the bad rows"), by_key=True)
    preparation, worst = prepared.preparation, []
    encodings = [each for each in preparation.encodings for _ in each.term_roles]
    for cell in catch.worst:
        file, row = RowPlaces.split(cell.row)
        place = partial(Outlier, row, prepared.profile.files[file])
        if cell.column is not None:
            number = encodings[cell.column]
            if not isinstance(number, Number):
                worst.append(place(preparation.names[cell.column], cell.value, FAR_FEATURE))
                continue
            value = str(np.datetime64(int(cell.value + number.origin), "D")) if number.is_date else cell.value
            worst.append(place(number.column, value, FAR_FEATURE))
        else:
            target = float(f"{preparation.in_target_units(np.array(cell.value)):.15g}")  # a logarithm rounds
            worst.append(place(preparation.target, target, FAR_TARGET))
    return Outliers(catch.rows, worst)


def filter_of(prepared: Prepared, rule: OutlierRule) -> RowFilter:
    """The table's filter, which now sets aside what the rule catches too."""
    return replace(prepared.row_filter, outliers=partial(_are_outliers, prepared.preparation, rule))


def without_outliers(preparer: Preparer, prepared: Prepared, rule: OutlierRule) -> Prepared:
    """The table read again, as if those rows had never been in it.

    The model has learned nothing of values as far out as theirs, and takes any that it meets for gaps.
    """
    after, bounds = preparer.prepare(filter_of(prepared, rule)), {}
    for name, place in prepared.preparation.number_places.items():
        if place in rule.bounds:
            first, last = after.profile.ranges.get(name, rule.bounds[place])
            allowed = _PLAUSIBLE * (last - first)
            low, high = min(rule.bounds[place][0], first - allowed), max(rule.bounds[place][1], last + allowed)
            lowest, highest = prepared.profile.ranges[name]
            if lowest <= low or highest >= high:
                bounds[name] = low if lowest <= low else -np.inf, high if highest >= high else np.inf
    encodings = [
        replace(each, bounds=bounds[each.column])
        if isinstance(each, Number) and each.column in bounds and not each.is_date
        else each
        for each in after.preparation.encodings
    ]
    return replace(after, preparation=replace(after.preparation, encodings=encodings))


def _are_outliers(preparation: Preparation, rule: OutlierRule, frame: pl.DataFrame) -> Array:
    return rule(preparation.rows(frame))
