"""Which columns of a table to use and how, with a note for each decision."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.core.terms import INDICATOR, LINEAR, NUMERIC
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.tables.encoding import CALENDAR, GAP, OTHER, Category, Column, Number, level_keys, numbers_of
from fitline.tables.options import ColumnRef, FitOptions
from fitline.tables.preparation import Preparation
from fitline.tables.profile import Profile
from fitline.tables.reading import Table

MOST_LEVELS, MOST_INTERACTING = 300, 12
_COUNTER_NAME = re.compile(r"(?i)^(#|no|nr|num|number|obs|observation|record|column 1|unnamed: \d+)\W*$")
_ID_NAME = re.compile(
    r"""(?xi)
    ^(row|index|idx|serial|s[ ./]?no|s/n|序号|编号)\W*$
    | ^(row|record|serial|sr|sl|case|order|invoice)[\W_]*(no|nr|num|number|index|id)\W*$
    | (^|[\W_])(id|uuid|key)\W*$ | ^id[\W_] | (?-i:[a-z]I[dD])$"""
)


@dataclass(frozen=True)
class Cast:
    """The part that each column plays."""

    target: str
    weight: str | None
    fold: str | None  # --group or --time
    candidates: list[Column]
    insisted: bool  # the user listed the features
    categorical: frozenset[str]
    has_header: bool

    @classmethod
    def of(cls, table: Table, options: FitOptions) -> Cast:
        def find(column: ColumnRef | None) -> str | None:
            return None if column is None else table.find(column)

        target, weight, group, time = (
            table.find(options.target),
            find(options.weight),
            find(options.group),
            find(options.time),
        )
        for flag, name in ("--target", target), ("--weight", weight):
            if name and table.kinds[name] != "number":
                held = "dates" if table.kinds[name] == "date" else "text"
                raise InputError(
                    f"{flag} must be a column of numbers, but {name!r} holds {held}. Choose another column."
                )
        if time and table.kinds[time] == "text":
            raise InputError(
                f"--time must be a column of dates or numbers, but {time!r} holds text. Choose another, or use --group."
            )
        listed, dropped = table.find_each(options.features), table.find_each(options.drop)
        if target in (*listed, weight, group, time):
            raise InputError(
                f"{target!r} is the target, so it cannot also be a feature, the weight, the group or the time."
            )
        names = listed or [name for name in table.names if name not in (target, weight, group)]
        candidates = [Column(name, table.kinds[name]) for name in names if name not in dropped]
        categorical = frozenset(table.find_each(table.options.categorical))
        return cls(target, weight, group or time, candidates, bool(listed), categorical, table.has_header)

    @property
    def names(self) -> list[str]:
        return [name for name in (self.target, self.weight, self.fold, *(c.name for c in self.candidates)) if name]


def usable_columns(cast: Cast, found: Profile) -> tuple[list[Column], list[str]]:
    """The candidates that can predict anything, and a note on the rest."""
    reasons = {column: _why_not(column, cast, found) for column in cast.candidates}
    left_out = ", ".join(f"{column.name} ({reason})" for column, reason in reasons.items() if reason)
    if not (usable := [column for column, reason in reasons.items() if not reason]):
        detail = f" Left out: {left_out}." if left_out else ""
        raise InputError(
            f"No column is left to predict {cast.target} from.{detail} Check the table, --features and --drop."
        )
    return usable, [f"Left out: {left_out}."] if left_out else []


def _why_not(column: Column, cast: Cast, found: Profile) -> str:
    name, filled = column.name, found.rows - found.gaps[column.name]
    if not filled:
        return "empty"
    if column.kind == "text":
        if (counts := found.levels[name, ""]) is None:
            return "too many different texts"
        levels = len(_merge_spellings(counts))
        unique = levels > filled / 2 and (levels > MOST_INTERACTING or levels >= filled > 3)
        if levels == 1 or not unique or name in cast.categorical:
            return "constant" * (levels == 1)
        words = [text for text in counts if not re.fullmatch(r"[-+]?[\d.,]+", text)]
        return (
            f"numbers mixed with text such as {min(words)!r}"
            if 0 < 2 * len(words) < len(counts)
            else "nearly all different"
        )
    if found.ranges[name][0] == found.ranges[name][1] and not found.gaps[name]:
        return "constant"
    if column.kind == "date" or cast.insisted or len(cast.candidates) == 1:
        return ""
    # A blank header over whole numbers is how pandas and R write their index.
    labelled = _ID_NAME.search(name) or (cast.has_header and name.lower() in ("column 1", "unnamed: 0"))
    if labelled or _COUNTER_NAME.search(name):
        values, (low, high) = numbers_of(found.sample, name), found.ranges[name]
        if (values % 1 == 0).all():
            if low in (0, 1) and (np.diff(values) > 0).all() and high - low < found.rows + found.dropped.total():
                return "a row index"
            if labelled and len(np.unique(values)) > 0.9 * len(values):
                return "an id"
    return ""


def plan(cast: Cast, columns: list[Column], found: Profile, options: FitOptions) -> tuple[Preparation, list[str]]:
    encodings: list[Number | Category] = []
    notes, categories, filled = [], [], []
    for name, kind in columns:
        if kind == "text":
            encodings.append(category := _category(name, "", found))
            categories.append(f"{name} ({len(category.levels)} levels, against {category.levels[0]})")
            if OTHER in category.levels:
                notes.append(f"The rarest levels of {name} are pooled as {OTHER}.")
            continue
        values, (low, high) = numbers_of(found.sample, name), found.ranges[name]
        known = values[~np.isnan(values)]
        median, gaps = float(np.median(known)) if len(known) else low / 2 + high / 2, found.gaps[name]
        if gaps:
            filled.append(f"{name} ({gaps:,})")
        if kind == "number":
            encodings.append(Number(name, name, NUMERIC, 0.0, median, bool(gaps)))
            if _ID_NAME.search(name) and not cast.insisted:
                notes.append(
                    f"{name} is used as a number. If it only labels rows, add it to --categorical, --group or --drop."
                )
            continue
        alone, origin = len(columns) == 1, float(np.floor(low))
        encodings.append(
            Number(name, f"{name} days", NUMERIC if alone else LINEAR, origin, median - origin, bool(gaps))
        )
        parts = [_category(name, part, found) for part in _calendar_parts(np.unique(known))]
        parts = [replace(part, role=LINEAR) if alone else part for part in parts if len(part.levels) > 1]
        encodings += parts
        listed = "".join(f"{part.part}, " for part in parts)
        notes.append(f"{name} is used as {listed}{'and ' * bool(parts)}days since {np.datetime64(int(origin), 'D')}.")
    if categories:
        notes.insert(0, f"Categories: {'; '.join(categories)}.")
    if filled:
        notes.append(
            f"Gaps got the column's median and an indicator: {', '.join(filled)}. --missing drop drops such rows."
        )
    if not options.intercept:  # as in R, the first category then keeps all its levels
        for i, encoding in enumerate(encodings):
            if isinstance(encoding, Category) and not encoding.part:
                encodings[i] = replace(encoding, skipped=0)
                break
    return Preparation(
        cast.target, options.log_target, cast.weight, options.missing == "drop", columns, encodings
    ), notes


def _calendar_parts(days: Array) -> list[str]:
    """Those that come round at least twice. Any other would only soak up the trend, or noise."""
    months = len(np.unique(days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12))
    daily, hourly = (np.diff(days) < 28).any(), (np.diff(days) < 0.9).any()
    enough = {
        "month": len(days) >= 2 * months,
        "weekday": daily and len(np.unique(days // 1)) >= 14,
        "hour": hourly and len(days) >= 48,
    }
    return [part for part in CALENDAR if enough[part]]


def _category(name: str, part: str, found: Profile) -> Category:
    counts = _merge_spellings(found.levels[name, part] or Counter())
    if part:  # a date's gaps have their indicator already
        levels = [level for level in CALENDAR[part] if level in counts]
    else:
        common = sorted(counts, key=lambda level: (-counts[level], level))
        if len(common) > MOST_LEVELS:
            counts[OTHER] = sum(counts[level] for level in common[MOST_LEVELS - 1 :])
            common = list({*common[: MOST_LEVELS - 1], OTHER})
        levels = sorted(common, key=_sort_key)
    total = sum(counts[level] for level in levels)
    role = INDICATOR if len(levels) <= MOST_INTERACTING else LINEAR
    return Category(name, part, role, levels, [counts[level] / total for level in levels], 1)


def _merge_spellings(counts: Counter[str]) -> Counter[str]:
    """Counts by level, each under its commonest spelling."""
    spellings = sorted(counts, key=lambda text: (-counts[text], text))
    names: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for text, key in zip(spellings, level_keys(pl.Series(spellings, dtype=pl.String)), strict=True):
        merged[names.setdefault(key, text)] += counts[text]
    return merged


def _sort_key(level: str) -> tuple[bool, float, str]:
    return (
        level in (GAP, OTHER),
        float(level) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", level) else np.inf,
        level.lower(),
    )
