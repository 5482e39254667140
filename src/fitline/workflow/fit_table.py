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
from fitline.features.profile import Profile, profile
from fitline.features.roles import ColumnRoles, assign_roles
from fitline.features.row_filter import RowFilter
from fitline.fitting.penalties import Ridge
from fitline.fitting.spec import Spec
from fitline.reading import Table
from fitline.selection.folds import Time
from fitline.selection.search import HIGHEST_DEGREE, MAX_TERMS, Candidates, degrees_within
from fitline.selection.validation import FOLDS, Splitting
from fitline.solvers.stochastic import MOST_DIGESTED
from fitline.workflow.choosing import Choice, Sample, choose_and_train
from fitline.workflow.findings import findings_of, validation_notes
from fitline.workflow.options import FitOptions
from fitline.workflow.table_model import Origin, TableModel

# Beside a named degree, a verdict tries the degrees with few terms, and the next one up if it is affordable.
_RIVAL_TERMS, _NEXT_DEGREE_TERMS = 60, 1000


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
        found, usable, preparation = _prepare(roles, batches, options)
        candidates = _candidates(preparation, options)
        splitting = splitting_of(roles.key, preparation, found, options.seed, bool(options.shuffle))
        rows = preparation.rows(found.sample, key=roles.key)
        if found.is_whole:
            choice = choose_and_train(candidates, rows, splitting, progress=progress)
        else:
            source = PreparedRows(batches, preparation, found.counts, roles.key)
            choice = choose_and_train(
                candidates, source, splitting, Sample(rows, _ranges(preparation, found)), progress
            )
    notes = [
        *found.notes,
        *usable.notes,
        *plan_notes(preparation, roles, found),
        *check_data(Subject(choice.fit, preparation, found, roles.inputs)),
        *validation_notes(choice, splitting, found),
    ]
    origin = Origin(
        layout=table.names,
        conventions=table.conventions,
        constants=[constant_of(column, found) for column, reason in usable.left_out.items() if reason == CONSTANT],
        markers=Markers([*(column.name for column in preparation.columns), roles.target], []).with_rows(found),
    )
    model = TableModel(choice.fit, findings_of(choice, rows, found, notes), origin)
    return model, TrainingRows(found.sample, rows, choice)


class _Prepared(NamedTuple):
    found: Profile
    usable: Usable
    preparation: Preparation


def _prepare(roles: ColumnRoles, batches: Batches, options: FitOptions) -> _Prepared:
    """Read the table, and decide which columns to use and how."""
    row_filter = RowFilter(roles.target, roles.weight, bool(options.log_target))
    watched = [*roles.candidates, Column(roles.target, "number")]
    found = profile(batches, watched, row_filter, options.seed)
    usable = usable_columns(roles, found, options.intercept)
    if options.missing == "drop":  # only now is it known whose gaps count
        complete = [column.name for column in usable.columns] + ([roles.key.name] if roles.key else [])
        found = profile(batches, watched, replace(row_filter, complete=tuple(complete)), options.seed)
    if found.rows < 2:
        raise InputError("The table has only one usable row, and a fit needs at least two. Add rows.")
    preparation = plan(
        roles,
        usable.columns,
        found,
        log_target=bool(options.log_target),
        drop_gaps=options.missing == "drop",
        intercept=options.intercept,
    )
    return _Prepared(found, usable, preparation)


def terms_of(preparation: Preparation, degree: int, interacting: bool) -> Terms:
    """The terms of a table's columns. If `interacting`, small categories multiply the numeric terms."""
    roles = preparation.roles if interacting else preparation.roles.replace(INDICATOR, LINEAR)
    return Terms(len(roles), degree, roles=roles if set(roles) & {INDICATOR, LINEAR} else "")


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
    near = degrees_within(terms, _NEXT_DEGREE_TERMS, terms.degree + 1)
    rivals = sorted({*near, *degrees_within(terms, _RIVAL_TERMS, HIGHEST_DEGREE)})
    if terms.n_columns > _NEXT_DEGREE_TERMS:
        rivals = []
    return Candidates.named(replace(spec, penalty=Ridge.of(options.ridge or 0)), rivals)


def splitting_of(
    key: KeyColumn | None, preparation: Preparation, found: Profile, seed: int = 0, shuffle: bool = False
) -> Splitting:
    splitting = Splitting(folds=min(FOLDS, found.rows), seed=seed, shuffle=shuffle)
    if not key:
        return splitting
    if found.sample.get_column(key.name).has_nulls():
        flag = "--time" if key.is_time else "--group"
        raise InputError(
            f"{flag} needs a value in every row, but {key.name} has gaps. Fill them, or add --missing drop."
        )
    if key.is_time:
        return replace(splitting, time=Time(key.name, preparation.number_places.get(key.name)))
    return replace(splitting, group=key.name)


def _ranges(preparation: Preparation, found: Profile) -> Ranges:
    """Each prepared column's range over all rows, so that a penalty chosen on the sample means the same for them."""
    k = len(preparation.roles)
    low, high = np.zeros(k), np.ones(k)
    for encoding, span in zip(preparation.encodings, preparation.spans, strict=True):
        if isinstance(encoding, Number):
            low[span[0]], high[span[0]] = np.subtract(found.ranges[encoding.column], encoding.origin)
    return Ranges(low, high, np.zeros(k, bool), np.full(k, EPS))
