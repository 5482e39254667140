"""How to encode each usable column of a table, with a note for each decision."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fitline.core.terms import INDICATOR, LINEAR, NUMERIC
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.derived import Derived, Encoding
from fitline.features.encoding import CALENDAR, OTHER, UNSEEN, Category, Codes, Column, Number, numbers_of
from fitline.features.exclusions import MOST_LEVELS, own_intercept
from fitline.features.levels import level_counts, level_order
from fitline.features.names import names_a_unit, names_an_id
from fitline.features.preparation import Preparation
from fitline.features.profile import Profile
from fitline.features.roles import ColumnRoles
from fitline.notes import Note, Option, note

MOST_INTERACTING = 12
_MOST_INDICATORS, _MOST_AMONG_MANY = 600, 60  # the 0/1 columns of all categories, and past that of any one


def plan(
    roles: ColumnRoles,
    columns: list[Column],
    profile: Profile,
    *,
    log_target: bool,
    drop_gaps: bool,
    intercept: bool,
    as_codes: bool,
) -> Preparation:
    """With `as_codes`, very many levels are numbered for the adaptive model. Otherwise the rarest are pooled."""
    counts = {name: level_counts(profile, name, roles.target) for name, kind in columns if kind == "text"}
    indicators = sum(len(levels) for levels in counts.values() if len(levels) <= MOST_LEVELS)
    most = MOST_LEVELS if indicators <= _MOST_INDICATORS else _MOST_AMONG_MANY
    constant = None if intercept else own_intercept(columns, profile)
    encodings: list[Encoding] = []
    for column in columns:
        if column.kind == "text" and as_codes and len(counts[column.name]) > most:
            encodings.append(_codes_of(column.name, counts[column.name]))
        elif column.kind == "text":
            encodings.append(with_reference(category_of(column.name, "", counts[column.name]), roles.references))
        elif column.kind == "date":
            encodings += _date(column.name, profile, is_alone=len(columns) == 1)
        else:
            encodings.append(number_of(column.name, profile, LINEAR if column == constant else NUMERIC))
    if not intercept and not constant:
        encodings = _with_all_levels_of_the_first(encodings)
    return Preparation(roles.target, log_target, roles.weight, drop_gaps, columns, encodings)


def number_of(name: str, profile: Profile, role: str) -> Number:
    low, high = profile.ranges[name]
    known = _known_values(name, profile)
    median = float(np.median(known)) if len(known) else low / 2 + high / 2
    return Number(column=name, name=name, role=role, origin=0.0, fill=median, indicator=bool(profile.gaps[name]))


def days_of(number: Number, first_day: float) -> Number:
    """A date's number as the days elapsed."""
    origin = float(np.floor(first_day))
    return replace(number, name=f"{number.column} days", origin=origin, fill=number.fill - origin)


def _known_values(name: str, profile: Profile) -> Array:
    values = numbers_of(profile.sample, name)
    return values[~np.isnan(values)] if profile.gaps[name] else values


def _date(name: str, profile: Profile, is_alone: bool) -> list[Encoding]:
    """The days elapsed, which take powers only if nothing else does, and the parts of the calendar."""
    days = days_of(number_of(name, profile, NUMERIC if is_alone else LINEAR), profile.ranges[name][0])
    encodings: list[Encoding] = [days]
    for part in _calendar_parts(np.unique(_known_values(name, profile))):
        category = category_of(name, part, profile.levels[name, part] or Counter())
        if len(category.levels) > 1:
            encodings.append(replace(category, role=LINEAR) if is_alone else category)
    return encodings


def _calendar_parts(days: Array) -> list[str]:
    """The parts that come round at least twice. Any other would only soak up the trend, or noise."""
    months = len(np.unique(days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12))
    steps = np.diff(days)
    enough = {
        "month": len(days) >= 2 * months,
        "weekday": (steps < 28).any() and len(np.unique(days // 1)) >= 14,
        "hour": (steps < 0.9).any() and len(days) >= 48,
    }
    return [part for part in CALENDAR if enough[part]]


def category_of(name: str, part: str, counts: Counter[str]) -> Category:
    if part:  # a date's gaps have their indicator already
        levels = [level for level in CALENDAR[part] if level in counts]
    else:
        counts = _with_rarest_pooled(counts)
        levels = sorted(counts, key=level_order)
    total = sum(counts[level] for level in levels)
    return Category(
        column=name,
        part=part,
        role=INDICATOR if len(levels) <= MOST_INTERACTING else LINEAR,
        levels=levels,
        shares=[counts[level] / total for level in levels],
        skipped=1,
    )


def with_reference(category: Category, references: Mapping[str, str]) -> Category:
    """With the level that the user named for it first."""
    if (level := references.get(category.column)) is None:
        return category
    if (first := category.code_of(level)) == UNSEEN:
        levels = ", ".join(category.levels[:20])
        raise InputError(f"--reference names {level!r}, but the levels of {category.column} are {levels}.")
    order = [first, *(place for place in range(len(category.levels)) if place != first)]
    return replace(category, levels=[category.levels[i] for i in order], shares=[category.shares[i] for i in order])


def _codes_of(name: str, counts: Counter[str]) -> Codes:
    levels, total = sorted(counts, key=level_order), counts.total()
    return Codes(name, "", LINEAR, levels, [counts[level] / total for level in levels], skipped=0)


def _with_rarest_pooled(counts: Counter[str]) -> Counter[str]:
    if len(counts) <= MOST_LEVELS:
        return counts
    commonest = sorted(counts, key=lambda level: (-counts[level], level))[: MOST_LEVELS - 1]
    pooled = Counter({level: counts[level] for level in commonest})
    pooled[OTHER] += counts.total() - pooled.total()
    return pooled


def _with_all_levels_of_the_first(encodings: list[Encoding]) -> list[Encoding]:
    """As in R, the first category stands in for a missing intercept."""
    for i, encoding in enumerate(encodings):
        if isinstance(encoding, Category) and not encoding.part:
            return [*encodings[:i], replace(encoding, skipped=0), *encodings[i + 1 :]]
    return encodings


def category_notes(preparation: Preparation) -> list[Note]:
    texts = (each for each in reversed(preparation.factors) if isinstance(each, Category) and not each.part)
    categories = reversed({each.column: each for each in texts}.values())  # each as it is first used
    listed = [
        f"{each.column} ({len(each.levels)} levels" + (f", against {each.levels[0]})" if each.skipped else ")")
        for each in categories
    ]
    return [note("categories", "Categories: $columns.", columns=listed)] if listed else []


def plan_notes(preparation: Preparation, roles: ColumnRoles, profile: Profile) -> list[Note]:
    notes = category_notes(preparation)
    kinds = dict(preparation.columns)
    for encoding in preparation.encodings:
        if isinstance(encoding, Derived):
            continue
        name = encoding.column
        if isinstance(encoding, Category):
            if isinstance(encoding, Codes):
                template = (
                    "$column has too many levels for a plain equation. Each has an effect, shrunk toward the mean."
                )
                notes.append(note("shrunk_levels", template, column=name))
            elif OTHER in encoding.levels:
                notes.append(note("pooled_levels", "The rarest levels of $column are pooled as (other).", column=name))
        elif kinds[name] == "date":
            notes.append(_date_note(encoding, preparation))
        elif (names_an_id(name) or names_a_unit(name)) and not roles.listed:
            notes.append(
                note(
                    "id_as_number",
                    "$column is used as a number. If it only labels rows, add it to $categorical, $group or $drop.",
                    column=name,
                    categorical=Option("categorical"),
                    group=Option("group"),
                    drop=Option("drop"),
                )
            )
    if filled := [f"{name} ({profile.gaps[name]:,})" for name in preparation.number_places if profile.gaps[name]]:
        template = "Gaps got the column's median and an indicator: $columns. $option drops such rows."
        notes.append(note("filled_gaps", template, columns=filled, option=Option("missing", "drop")))
    return notes


def _date_note(days: Number, preparation: Preparation) -> Note:
    parts = [each.part for each in preparation.encodings if isinstance(each, Category) and each.column == days.column]
    since = str(np.datetime64(int(days.origin), "D"))
    if not parts:
        return note("date", "$column is used as days since $since.", column=days.column, since=since)
    return note(
        "date", "$column is used as $parts, and days since $since.", column=days.column, parts=parts, since=since
    )
