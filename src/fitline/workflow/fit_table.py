"""From a table to its model and verdict. To follow a fit, start at `fit_table`."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.progress import Progress, quietly
from fitline.core.rows import Rows
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.diagnostics.data_checks import Subject, check_data, duplicate_rows, leaks
from fitline.diagnostics.suspect_rows import suspects_of
from fitline.errors import InputError
from fitline.features.batches import Batches
from fitline.features.encoding import numbers_of
from fitline.features.exclusions import CONSTANT
from fitline.features.growth import constant_of
from fitline.features.markers import Markers
from fitline.features.planning import plan_notes
from fitline.features.preparation import KeyColumn, Preparation
from fitline.features.profile import Profile
from fitline.features.roles import ColumnRoles
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.fitting.train import train
from fitline.inference.statistics import doubts_on
from fitline.notes import Note, note
from fitline.outliers.rule import OutlierRule
from fitline.reading import Table
from fitline.selection.folds import Time
from fitline.selection.search import Candidates, rival_degrees
from fitline.selection.validation import FOLDS, Splitting
from fitline.workflow.candidates import candidates_of
from fitline.workflow.choosing import Choice, Sample, choose_and_train
from fitline.workflow.cleaning import (
    as_numbers,
    coded_rows,
    filter_of,
    gross_errors,
    outliers_in,
    with_codes_as_gaps,
    without_outliers,
)
from fitline.workflow.findings import findings_of, validation_notes
from fitline.workflow.fit_absorbed import fit_absorbed
from fitline.workflow.fit_groups import fit_each_group
from fitline.workflow.methods import choose_method
from fitline.workflow.options import ADAPTIVE, FitOptions
from fitline.workflow.outlier_findings import outlier_notes, robust_verdict, suspect_verdict
from fitline.workflow.preparing import Prepared, Preparer
from fitline.workflow.request import resolve
from fitline.workflow.robust_degree import robust_spec
from fitline.workflow.standard_errors import errors_of, errors_wanted
from fitline.workflow.table_model import Origin, Outliers, TableModel


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows behind the findings, which a report needs and a model file never holds."""

    sample: pl.DataFrame
    rows: Rows  # the same, prepared
    actual: Array  # on the scale that was fitted
    held_out: Array  # the predictions of those, each by a fit that did not see it
    choice: Choice | None = None  # where there were folds


def fit_table(
    table: Table, options: FitOptions, progress: Progress = quietly, on_cluster: bool = False
) -> tuple[TableModel, TrainingRows]:
    roles, options = resolve(table, options)
    with closing(Batches(table, roles.inputs, progress, on_cluster)) as batches:
        preparer = Preparer(roles, batches, options)
        if options.robust:
            return _cross_validated(_robustly(preparer, progress), preparer, table)
        if not options.keeps_every_row:
            return _cross_validated(_without_errors(preparer, progress), preparer, table)
        prepared = preparer.prepare()
        if prepared.absorbed or roles.by:
            return _by_level(prepared, preparer, table)
        return _cross_validated(_plainly(preparer, prepared, progress), preparer, table)


def _cross_validated(fitted: _Fitted, preparer: Preparer, table: Table) -> tuple[TableModel, TrainingRows]:
    (prepared, choice, outliers, are_decisive), roles, options = fitted, preparer.roles, preparer.options
    profile, preparation, rows = prepared.profile, prepared.preparation, prepared.sample(roles.key)
    errors, line_errors = errors_of(choice.fit, errors_wanted(options, roles), prepared)
    notes = [
        *([] if are_decisive else outlier_notes(outliers, preparation, options.robust)),
        *_reading_notes(prepared, roles),
        *check_data(_subject(choice.fit, prepared, roles, has_outliers=are_decisive)),
        *validation_notes(choice, _splitting(preparer, prepared), profile),
        *(doubts_on(line_errors) if isinstance(choice.fit, Fit) and choice.fit.has_digest else ()),
    ]
    findings = findings_of(choice, rows, profile, outliers, notes)
    if are_decisive:
        findings = replace(findings, verdict=suspect_verdict(findings.verdict, outliers))
    if options.robust:
        findings = replace(findings, verdict=robust_verdict(findings.verdict, outliers, profile.rows))
    model = TableModel(choice.fit, findings, _origin(prepared, table, options), errors, line_errors)
    held_out = choice.selection.held_out
    return model, TrainingRows(profile.sample, rows, held_out.actual[:, 0], held_out.predicted[:, 0], choice)


def _by_level(prepared: Prepared, preparer: Preparer, table: Table) -> tuple[TableModel, TrainingRows]:
    """With absorbed effects, or for each group."""
    roles, options = preparer.roles, preparer.options
    _refuse_gaps_in_key(roles.key, prepared.profile)
    wanted, notes = errors_wanted(options, roles), _reading_notes(prepared, roles)
    origin = _origin(prepared, table, options)
    if roles.key:
        template = "The held-out score is for further rows like these. It says nothing of new values of $column."
        notes.append(note("left_out_only", template, column=roles.key.name))
    if roles.by:
        spec = _candidates(prepared, options).spec
        pooled, groups, findings, predictions = fit_each_group(prepared, spec, roles.by.name, wanted, notes)
        model = TableModel(pooled, findings, origin, *errors_of(pooled, wanted, prepared), groups=groups)
    else:
        fit, absorbed, errors, findings, predictions = fit_absorbed(prepared, wanted, notes)
        model = TableModel(fit, findings, origin, errors, errors, absorbed=absorbed)
    checked = check_data(_subject(model.fit, prepared, roles, has_outliers=False), [duplicate_rows, leaks])
    model = replace(model, findings=replace(findings, notes=[*findings.notes, *checked, *doubts_on(model.errors)]))
    rows = prepared.sample()
    return model, TrainingRows(prepared.profile.sample, rows, rows.targets[:, 0], predictions.left_out)


def _subject(fit: AnyFit, prepared: Prepared, roles: ColumnRoles, has_outliers: bool) -> Subject:
    return Subject(fit, prepared.preparation, prepared.profile, [] if roles.listed else roles.inputs, has_outliers)


def _reading_notes(prepared: Prepared, roles: ColumnRoles) -> list[Note]:
    return [*prepared.profile.notes, *prepared.usable.notes, *plan_notes(prepared.preparation, roles, prepared.profile)]


def _origin(prepared: Prepared, table: Table, options: FitOptions) -> Origin:
    profile, preparation, left_out = prepared.profile, prepared.preparation, prepared.usable.left_out
    return Origin(
        layout=table.names,
        conventions=table.conventions,
        shuffle=bool(options.shuffle),
        constants=[constant_of(column, profile) for column, reason in left_out.items() if reason == CONSTANT],
        markers=Markers([*(column.name for column in preparation.columns), preparation.target], []).with_rows(profile),
    )


class _Fitted(NamedTuple):
    prepared: Prepared
    choice: Choice
    outliers: Outliers
    are_decisive: bool = False  # the outliers are in the fit, and decide it


def _without_errors(preparer: Preparer, progress: Progress) -> _Fitted:
    """The automatic fit, which reads codes as gaps and sets gross errors aside."""
    prepared, coded = with_codes_as_gaps(preparer)
    found, numbers = Outliers(), as_numbers(prepared)
    if rule := gross_errors(numbers):
        found = outliers_in(numbers, rule)
        prepared = without_outliers(preparer, numbers, rule)
    choice = _choose(_candidates(prepared, preparer.options), preparer, prepared, progress)
    return _Fitted(prepared, choice, found.set_aside(coded))


def _plainly(preparer: Preparer, prepared: Prepared, progress: Progress) -> _Fitted:
    """The fit of every row as it is, which only names its outliers."""
    choice = _choose(_candidates(prepared, preparer.options), preparer, prepared, progress)
    numbers, fit = as_numbers(prepared), choice.fit
    if numbers is not prepared:  # a line through those stands in for the model, which reads only codes
        fit = train(Spec(Terms(len(numbers.preparation.names))), numbers.source())
    rules = [coded_rows(numbers, preparer.roles), gross_errors(numbers)]
    if suspects := suspects_of(fit, rules, numbers.source(), numbers.sample()):
        return _Fitted(prepared, choice, outliers_in(numbers, suspects.rule), suspects.are_decisive)
    return _Fitted(prepared, choice, Outliers())


def _robustly(preparer: Preparer, progress: Progress) -> _Fitted:
    """The robust fit of every row, which is scored on those that it gives any weight."""
    prepared, coded = with_codes_as_gaps(preparer)
    candidates = _candidates(prepared, preparer.options)
    spec = robust_spec(candidates, prepared.sample(preparer.roles.key), _splitting(preparer, prepared))
    fit, found = train(spec, prepared.source()), Outliers()
    if fit.seen.rows < prepared.profile.rows:
        rule = OutlierRule.of_robust_fit(fit)
        found = outliers_in(prepared, rule)
        prepared = preparer.filtered(prepared, filter_of(prepared, rule))
        _refuse_one_common_target(prepared)
    candidates = replace(Candidates.named(spec, rival_degrees(spec.terms)), strengths=[0.0])
    choice = _choose(candidates, preparer, prepared, progress, trained=fit)
    return _Fitted(prepared, choice, found.set_aside(coded))


def _refuse_one_common_target(kept: Prepared) -> None:
    target = kept.preparation.target
    values, counts = np.unique(numbers_of(kept.profile.sample, target), return_counts=True)
    if counts.max() > 0.9 * counts.sum():
        raise InputError(
            f"So many rows have {target} = {values[counts.argmax()]:g} that a robust fit takes the others for "
            "outliers. Leave out --robust."
        )


def _choose(
    candidates: Candidates, preparer: Preparer, prepared: Prepared, progress: Progress, trained: Fit | None = None
) -> Choice:
    key = preparer.roles.key
    sample = None if prepared.profile.is_whole else Sample(prepared.sample(key), prepared.ranges)
    source, splitting, options = prepared.source(key), _splitting(preparer, prepared), preparer.options
    if options.tries_adaptive:
        return choose_method(candidates, options.method == ADAPTIVE, source, splitting, sample, progress)
    return choose_and_train(candidates, source, splitting, sample, progress, trained)


def _candidates(prepared: Prepared, options: FitOptions) -> Candidates:
    return candidates_of(prepared.preparation, options, prepared.profile.rows)


def _splitting(preparer: Preparer, prepared: Prepared) -> Splitting:
    seed, shuffle = preparer.options.seed, bool(preparer.options.shuffle)
    return table_splitting(preparer.roles.key, prepared.preparation, prepared.profile, seed, shuffle)


def _refuse_gaps_in_key(key: KeyColumn | None, profile: Profile) -> None:
    if key and profile.gaps[key.name]:
        flag = "--time" if key.is_time else "--group"
        raise InputError(
            f"{flag} needs a value in every row, but {key.name} has gaps. Fill them, or add --missing drop."
        )


def table_splitting(
    key: KeyColumn | None, preparation: Preparation, profile: Profile, seed: int = 0, shuffle: bool = False
) -> Splitting:
    levels = sum(preparation.code_places.values())
    splitting = Splitting(folds=min(FOLDS, profile.rows), seed=seed, shuffle=shuffle, coded_levels=levels)
    if not key:
        return splitting
    _refuse_gaps_in_key(key, profile)
    if key.is_time:
        return replace(splitting, time=Time(key.name, preparation.number_places.get(key.name)))
    return replace(splitting, group=key.name)
