"""A preparation that makes room for what further rows bring: new levels, first gaps, and constants that vary."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitline.core.terms import LINEAR, NUMERIC
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.derived import Computed, Encoding, Poly, Product
from fitline.features.encoding import GAP, OTHER, UNSEEN, Category, Column, Number
from fitline.features.exclusions import MOST_LEVELS
from fitline.features.levels import level_counts, level_order, merge_spellings
from fitline.features.names import folded
from fitline.features.planning import category_of, days_of
from fitline.features.preparation import Preparation
from fitline.features.profile import Profile

_REFIT = "Fit all the rows again, with `fitline fit OLD NEW`."


class Constant(NamedTuple):
    """A column that was left out because it held one value."""

    column: Column
    value: float | str | None  # None where the model's file does not say


def constant_of(column: Column, profile: Profile) -> Constant:
    if column.kind == "text":
        return Constant(column, next(iter(merge_spellings(profile.levels[column.name, ""] or Counter()))))
    return Constant(column, profile.ranges[column.name][0])


class Growth(NamedTuple):
    preparation: Preparation
    places: Array  # of the earlier columns of numbers, among the present ones
    values: Array  # for each further column of numbers, what it would have held in the earlier rows
    constants: list[Constant]  # that still are

    @property
    def further_names(self) -> list[str]:
        earlier = set(self.places.tolist())
        return [name for place, name in enumerate(self.preparation.names) if place not in earlier]


def grow(preparation: Preparation, constants: list[Constant], rows: int, profile: Profile) -> Growth:
    """The preparation of `rows` earlier rows, extended to those in `profile`."""
    encodings = [_grown(encoding, rows, profile, preparation.target) for encoding in preparation.encodings]
    woken = [constant for constant in constants if _now_varies(constant, profile)]
    encodings += [_woken(constant, rows, profile, preparation.target) for constant in woken]
    grown = replace(preparation, columns=preparation.columns + [each.column for each in woken], encodings=encodings)
    pairs = zip(preparation.encodings, encodings, grown.spans, strict=False)
    places = [span[place] for old, new, span in pairs for place in _places(old, new)]
    values = np.zeros(len(grown.term_roles))
    first = len(preparation.encodings)
    for encoding, span in zip(encodings[first:], grown.spans[first:], strict=True):
        if isinstance(encoding, Number):
            values[span[0]] = encoding.fill
    return Growth(grown, np.array(places), values, [each for each in constants if each not in woken])


def _places(old: Encoding, new: Encoding) -> list[int]:
    """Of an encoding's columns, among those that it has grown to."""
    places = {name: place for place, name in enumerate(new.names)}
    return [places[name] for name in old.names]


def _grown(encoding: Encoding, rows: int, profile: Profile, target: str) -> Encoding:
    if isinstance(encoding, Product):
        grown = Product.crossing([_grown(factor, rows, profile, target) for factor in encoding.factors])
        return grown if grown.names[0] == encoding.names[0] else grown.without_first()
    if isinstance(encoding, Computed | Poly):
        return encoding
    if isinstance(encoding, Number):
        return replace(encoding, indicator=encoding.indicator or bool(profile.gaps[encoding.column]))
    if OTHER in encoding.levels:  # which takes in any new level
        return encoding
    labels = profile.levels[encoding.column, encoding.part]
    if labels is None:
        raise _too_many_levels(encoding.column)
    if encoding.part:  # a date's gaps have their indicator
        labels = Counter({label: count for label, count in labels.items() if label != GAP})
    counts = [share * rows for share in encoding.shares]
    for label, count in labels.items():
        if (code := encoding.code_of(label)) != UNSEEN:
            counts[code] += count
    spelled = labels if encoding.part else level_counts(profile, encoding.column, target)
    further = sorted((label for label in spelled if encoding.code_of(label) == UNSEEN), key=level_order)
    counts += [spelled[label] for label in further]
    if len(counts) > MOST_LEVELS:
        raise _too_many_levels(encoding.column)
    total = sum(counts)
    return replace(encoding, levels=encoding.levels + further, shares=[count / total for count in counts])


def _too_many_levels(name: str) -> InputError:
    return InputError(f"The new rows would take {name!r} past {MOST_LEVELS} levels. {_REFIT}")


def _now_varies(constant: Constant, profile: Profile) -> bool:
    name = constant.column.name
    values: set[float | str]
    if (name, "") in profile.levels:
        if (labels := profile.levels[name, ""]) is None:
            raise _too_many_levels(name)
        values = {folded(label) for label in labels}
    else:
        values = set(profile.ranges.get(name, ()))
    if constant.value is None:
        if len(values) > 1:
            raise InputError(f"{name!r} was constant in the model's rows, and now it varies. {_REFIT}")
        return False
    return bool(values - {folded(constant.value) if isinstance(constant.value, str) else constant.value})


def _woken(constant: Constant, rows: int, profile: Profile, target: str) -> Encoding:
    """The encoding of a column whose earlier rows all held its constant."""
    (name, kind), value = constant
    if isinstance(value, str):
        further = level_counts(profile, name, target)
        role = category_of(name, "", merge_spellings(further + Counter([value]))).role
        return _grown(Category(name, "", role, [value], [1.0], skipped=1), rows, profile, target)
    assert value is not None
    number = Number(column=name, name=name, role=NUMERIC, origin=0.0, fill=value, indicator=bool(profile.gaps[name]))
    return replace(days_of(number, value), role=LINEAR) if kind == "date" else number
