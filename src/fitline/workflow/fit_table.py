"""From a table to its model and verdict. To follow a fit, start at `fit_table`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.digest import MOST_LINES
from fitline.core.progress import Progress, quietly
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows
from fitline.core.terms import INDICATOR, LINEAR, Terms
from fitline.core.types import EPS
from fitline.diagnostics.data_checks import Subject, check_data
from fitline.errors import InputError
from fitline.features.batches import Batches, PreparedRows
from fitline.features.encoding import Column, Number
from fitline.features.exclusions import CONSTANT, Usable, usable_columns
from fitline.features.growth import constant_of
from fitline.features.markers import Markers
from fitline.features.planning import plan, plan_notes
from fitline.features.preparation import KeyColumn, Preparation
from fitline.features.profile import Profile, profile_table
from fitline.features.roles import ColumnRoles, assign_roles
from fitline.features.row_filter import RowFilter
from fitline.fitting.penalties import Ridge
from fitline.fitting.spec import Spec
from fitline.reading import Table
from fitline.selection.folds import Time
from fitline.selection.search import MAX_TERMS, Candidates, rival_degrees
from fitline.selection.validation import FOLDS, Splitting
from fitline.solvers.stochastic import MOST_DIGESTED
from fitline.workflow.choosing import Choice, Sample, choose_and_train
from fitline.workflow.findings import findings_of, validation_notes
from fitline.workflow.options import FitOptions
from fitline.workflow.table_model import Origin, TableModel


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows behind the findings, which a report needs and a model file never holds."""

    sample: pl.DataFrame
    rows: Rows  # the same, prepared
    choice: Choice


def fit_table(
    table: Table, options: FitOptions, progress: Progress = quietly, on_cluster: bool = False
) -> tuple[TableModel, TrainingRows]:
    roles = assign_roles(
        table,
        target=options.target,
        weight=options.weight,
        group=options.group,
        time=options.time,
        features=options.features,
        drop=options.drop,
    )
    with closing(Batches(table, roles.inputs, progress, on_cluster)) as batches:
        profile, usable, preparation = _prepare(roles, batches, options)
        candidates = _candidates(preparation, options)
        splitting = table_splitting(roles.key, preparation, profile, options.seed, bool(options.shuffle))
        rows = preparation.rows(profile.sample, key=roles.key)
        if profile.is_whole:
            choice = choose_and_train(candidates, rows, splitting, progress=progress)
        else:
            source = PreparedRows(batches, preparation, profile.counts, roles.key)
            choice = choose_and_train(
                candidates, source, splitting, Sample(rows, _ranges(preparation, profile)), progress
            )
    notes = [
        *profile.notes,
        *usable.notes,
        *plan_notes(preparation, roles, profile),
        *check_data(Subject(choice.fit, preparation, profile, roles.inputs)),
        *validation_notes(choice, splitting, profile),
    ]
    origin = Origin(
        layout=table.names,
        conventions=table.conventions,
        shuffle=bool(options.shuffle),
        constants=[constant_of(column, profile) for column, reason in usable.left_out.items() if reason == CONSTANT],
        markers=Markers([*(column.name for column in preparation.columns), roles.target], []).with_rows(profile),
    )
    model = TableModel(choice.fit, findings_of(choice, rows, profile, notes), origin)
    return model, TrainingRows(profile.sample, rows, choice)


class _Prepared(NamedTuple):
    profile: Profile
    usable: Usable
    preparation: Preparation


def _prepare(roles: ColumnRoles, batches: Batches, options: FitOptions) -> _Prepared:
    """Read the table, and decide which columns to use and how."""
    row_filter = RowFilter(roles.target, roles.weight, bool(options.log_target))
    watched = [*roles.candidates, Column(roles.target, "number")]
    profile = profile_table(batches, watched, row_filter, options.seed)
    profile.remarks.check(roles.named)
    usable = usable_columns(roles, profile, options.intercept)
    profile.remarks.check(column.name for column in usable.columns)
    if options.missing == "drop":  # only now is it known whose gaps count
        complete = [column.name for column in usable.columns] + ([roles.key.name] if roles.key else [])
        profile = profile_table(batches, watched, replace(row_filter, complete=tuple(complete)), options.seed)
        still = usable_columns(replace(roles, candidates=usable.columns), profile, options.intercept)
        usable = Usable(still.columns, usable.left_out | still.left_out)
    if profile.rows < 2:
        raise InputError("The table has only one usable row, and a fit needs at least two. Add rows.")
    preparation = plan(
        roles,
        usable.columns,
        profile,
        log_target=bool(options.log_target),
        drop_gaps=options.missing == "drop",
        intercept=options.intercept,
    )
    return _Prepared(profile, usable, preparation)


def terms_of(preparation: Preparation, degree: int, interacting: bool) -> Terms:
    """The terms of a table's columns. If `interacting`, small categories multiply the numeric terms."""
    letters = preparation.term_roles if interacting else preparation.term_roles.replace(INDICATOR, LINEAR)
    return Terms(len(letters), degree, roles=letters if set(letters) & {INDICATOR, LINEAR} else "")


def _candidates(preparation: Preparation, options: FitOptions) -> Candidates:
    """The model that the options name and its rivals, or all that they leave open."""
    solver = options.configured_solver()
    # In a search, curves come before interactions with categories.
    interacting = options.degree is not None or terms_of(preparation, 2, True).size <= MAX_TERMS
    terms = terms_of(preparation, options.degree or 1, interacting)
    most = MOST_LINES - 2 if solver.wants_digest(terms) else MOST_DIGESTED
    if terms.size - 1 > most:
        raise InputError(
            f"{terms.n_columns:,} prepared columns at degree {terms.degree} make {terms.size - 1:,} terms, and the "
            f"limit with --solver {options.solver} is {most:,}. Lower --degree, or --drop some columns."
        )
    spec = Spec(terms, fit_intercept=options.intercept, solver=solver, preparation=preparation)
    if options.degree is None:
        strengths = None if options.ridge is None else [options.ridge]
        return Candidates(spec, strengths=strengths, max_terms=MOST_DIGESTED if options.solver == "sgd" else MAX_TERMS)
    return Candidates.named(replace(spec, penalty=Ridge().at(options.ridge or 0)), rival_degrees(terms))


def table_splitting(
    key: KeyColumn | None, preparation: Preparation, profile: Profile, seed: int = 0, shuffle: bool = False
) -> Splitting:
    splitting = Splitting(folds=min(FOLDS, profile.rows), seed=seed, shuffle=shuffle)
    if not key:
        return splitting
    if profile.gaps[key.name]:
        flag = "--time" if key.is_time else "--group"
        raise InputError(
            f"{flag} needs a value in every row, but {key.name} has gaps. Fill them, or add --missing drop."
        )
    if key.is_time:
        return replace(splitting, time=Time(key.name, preparation.number_places.get(key.name)))
    return replace(splitting, group=key.name)


def _ranges(preparation: Preparation, profile: Profile) -> Ranges:
    """Each prepared column's range over all rows, so that a penalty chosen on the sample means the same for them."""
    k = len(preparation.term_roles)
    low, high = np.zeros(k), np.ones(k)
    for encoding, span in zip(preparation.encodings, preparation.spans, strict=True):
        if isinstance(encoding, Number):
            low[span[0]], high[span[0]] = np.subtract(profile.ranges[encoding.column], encoding.origin)
    return Ranges(low, high, np.zeros(k, bool), np.full(k, EPS))
