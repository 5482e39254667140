"""Warnings about the data behind a table's fit.

To add one, write a function here that yields notes, and list it in CHECKS. It then shows on the screen,
in the report, in the JSON and in the model file. Checks need the rows, so an update keeps the first fit's notes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.core.types import Array
from fitline.diagnostics.collinearity import collinearity_note
from fitline.features.encoding import numbers_of
from fitline.features.names import names_a_time
from fitline.features.preparation import Preparation
from fitline.features.profile import Profile
from fitline.fitting.adaptive import AdaptiveFit, AnyFit
from fitline.fitting.fit import Fit
from fitline.fitting.train import least_squares
from fitline.inference.influence import row_effects
from fitline.notes import Note, Option, note, quoted
from fitline.reading import pick
from fitline.selection.search import SMALL_TERMS

_LEAK = 0.998  # of the target's variance, explained by one column
_FEWEST_RANKED, _MOST_RANKED = 20, 500
_MOST_LEAKS = 2  # more columns in the target's order only share its trend
_IN_THE_GUIDE = "Some columns are linearly dependent, so the plain degree-1 fit cannot tell them apart: $groups."
_SWAY = 1.0  # Cook's distance
_FEWEST_TO_SWAY = 10  # rows beyond two for each coefficient; with fewer, most rows sway a fit


@dataclass(frozen=True, eq=False)
class Subject:
    """What a check may look at."""

    fit: AnyFit
    preparation: Preparation
    profile: Profile
    # All the columns that were read, used or not. Empty if the user listed a few, in which rows may well agree.
    inputs: list[str]
    has_outliers: bool  # that the verdict names

    @cached_property
    def line(self) -> Fit:
        """The plain degree-1 fit of the same rows."""
        return least_squares(self.fit, 1)


def dependent_columns(subject: Subject) -> Iterator[Note]:
    own = subject.fit
    if isinstance(own, AdaptiveFit) or own.spec.is_sparse or not own.has_digest:  # no plain fit is shown beside these
        return
    fit = subject.line if own.spec.penalty else own
    if found := collinearity_note(fit, subject.preparation.owners):
        yield found if fit is subject.fit else replace(found, template=_IN_THE_GUIDE)


def unfinished_descent(subject: Subject) -> Iterator[Note]:
    if isinstance(subject.fit, Fit) and (shortfall := subject.fit.solution.shortfall):
        yield quoted("shortfall", shortfall)


def duplicate_rows(subject: Subject) -> Iterator[Note]:
    sample = subject.profile.sample
    if subject.inputs and (count := sample.height - pick(sample, subject.inputs).hash_rows().n_unique()):
        amount = "$count" if sample.height == subject.profile.rows else "At least $count"
        template = f"{amount} row(s) duplicate an earlier one. If they are copies, remove them: each counts in the fit."
        yield note("duplicates", template, count=count)


def leaks(subject: Subject) -> Iterator[Note]:
    preparation = subject.preparation
    if len(preparation.columns) < 2:
        return
    for name in dict.fromkeys(_in_proportion_to_target(subject) + _in_the_targets_order(subject)):
        template = "$column all but equals the target, up to scale. If it is not known before the target is, use $drop."
        yield note("leak", template, column=name, drop=Option("drop", name))


def _in_proportion_to_target(subject: Subject) -> list[str]:
    if not subject.fit.has_digest:
        return []
    centred = subject.line.digest.factor[1:, 1:]
    squares = (centred**2).sum(axis=0)
    is_proportional = (centred[:, -1] @ centred[:, :-1]) ** 2 > _LEAK * squares[:-1] * squares[-1]
    return [owner for owner, leaks in zip(subject.preparation.owners, is_proportional, strict=True) if leaks]


def _in_the_targets_order(subject: Subject) -> list[str]:
    """The columns that rank their rows as the target does, which neither a logarithm nor gaps can hide."""
    preparation, sample = subject.preparation, subject.profile.sample
    target = numbers_of(sample, preparation.target)
    found = []
    for name in (name for name, kind in preparation.columns if kind == "number" and not names_a_time(name)):
        values = numbers_of(sample, name)
        rows = np.flatnonzero(~np.isnan(values)) if subject.profile.gaps[name] else np.arange(len(values))
        # A first look at a few rows clears most columns.
        looks = (rows[:: 1 + len(rows) // most] for most in (2 * _FEWEST_RANKED, _MOST_RANKED))
        if len(rows) >= _FEWEST_RANKED and all(
            _rank_r2(values[look], target[look]) > least for look, least in zip(looks, (0.9, _LEAK), strict=True)
        ):
            found.append(name)
    return found if len(found) <= _MOST_LEAKS else []


def _rank_r2(first: Array, second: Array) -> float:
    ranks = (np.sort(values).searchsorted(values) for values in (first, second))
    a, b = (each - each.mean() for each in ranks)
    return float((a @ b) ** 2 / ((a @ a) * (b @ b) or np.inf))


def swaying_rows(subject: Subject) -> Iterator[Note]:
    profile, fit = subject.profile, subject.fit
    if subject.has_outliers or isinstance(fit, AdaptiveFit) or fit.spec.loss or not fit.has_digest:
        return
    if not fit.is_least_squares or fit.spec.terms.size >= SMALL_TERMS:
        fit = subject.line
    is_exact = fit.squared_errors[0] < 1e-20 * fit.digest.total_squares[0]
    if is_exact or fit.seen.rows < _FEWEST_TO_SWAY + 2 * fit.spec.terms.size:
        return
    frame = profile.with_extremes
    distances = np.nan_to_num(row_effects(fit, subject.preparation.rows(frame), whole=False).cooks_distance)
    swaying = np.flatnonzero(distances > _SWAY)
    worst = {profile.row_name(frame, int(i)): distances[i] for i in swaying[np.argsort(-distances[swaying])[:3]]}
    for row, distance in worst.items():
        template = "By itself, $row sways the fit (Cook's distance $distance). Check it for a mistake."
        yield note("swaying_row", template, row=row, distance=float(distance))


CHECKS: list[Callable[[Subject], Iterator[Note]]] = [
    dependent_columns,
    unfinished_descent,
    duplicate_rows,
    leaks,
    swaying_rows,
]


def check_data(subject: Subject, checks: Sequence[Callable[[Subject], Iterator[Note]]] = CHECKS) -> list[Note]:
    return [found for check in checks for found in check(subject)]
