"""Adding rows to a table's model: check them, learn what they bring, and score the result."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from fitline.core.digest import refuse_oversize
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Rows
from fitline.core.terms import INDICATOR
from fitline.core.widening import Widening
from fitline.diagnostics.surprise import refuse_surprising_rows
from fitline.diagnostics.verdict import FEWEST_ROWS
from fitline.errors import InputError
from fitline.features.batches import Batches, PreparedRows
from fitline.features.growth import Growth, grow
from fitline.features.preparation import KeyColumn, inputs_of
from fitline.features.profile import profile_table
from fitline.fitting.adaptive import AdaptiveFit, AdaptiveSpec, AnyFit
from fitline.fitting.train import refuse_inexact_update, widened
from fitline.fitting.train_adaptive import widened_adaptive
from fitline.inference.statistics import doubts_on
from fitline.reading import Table
from fitline.selection.folds import GROUPS, LATER
from fitline.selection.recalibration import EarlierRows
from fitline.selection.search import Candidates, Selection, rival_degrees
from fitline.selection.validation import Splitting, cross_validate
from fitline.workflow.candidates import terms_of
from fitline.workflow.extending import calibrate_further, train_further
from fitline.workflow.fit_table import table_splitting
from fitline.workflow.table_model import TableModel
from fitline.workflow.update_findings import updated_findings, with_update_notes


def update_table(model: TableModel, table: Table, force: bool = False, progress: Progress = quietly) -> TableModel:
    """The model with these rows too, at the same degree and penalty.

    Unless `force` is set, rows that it holds already, or plainly does not describe, are refused.
    """
    if model.absorbed or model.groups:
        raise InputError(
            "Rows cannot be added to a model with absorbed effects, or with one for each group. "
            "Fit all the rows again, old and new together."
        )
    refuse_inexact_update(model.fit)
    preparation, origin = model.preparation, model.origin
    if preparation.weight and not table.has(preparation.weight):
        raise InputError(
            f"The model was fitted with the weights in {preparation.weight!r}, which {table.label} lacks. Add them."
        )
    present = [constant for constant in origin.constants if table.has(constant.column.name)]
    constants = [constant.column for constant in present]
    key = _key_in(table, model)
    inputs = [*preparation.inputs, *inputs_of(constants, preparation.local_time), *([key.name] if key else [])]
    with closing(Batches(table, inputs, progress)) as batches:
        watched = [*preparation.watched, *constants]
        profile = profile_table(batches, watched, preparation.row_filter)
        profile.remarks.check(table.find(name) for name in preparation.inputs if table.has(name))
        if not force:
            origin.markers.refuse_known_rows(batches, profile)
        growth = grow(preparation, present, model.fit.seen.rows, profile)
        if growth.preparation.row_filter != preparation.row_filter:  # gaps in a further column drop rows too
            profile = profile_table(batches, watched, growth.preparation.row_filter)
        old = _with_room_for(growth, model.fit)
        new = train_further(
            old, PreparedRows(batches, growth.preparation.row_filter, growth.preparation, profile.counts)
        )
    if not force:
        learns_more = len(growth.constants) < len(present)
        refuse_surprising_rows(model.fit, profile, EarlierRows.of(old, new), learns_more)
    if key and profile.gaps[key.name]:
        key = None
    origin = replace(
        origin,
        constants=[each for each in origin.constants if each not in present or each in growth.constants],
        markers=origin.markers.with_rows(profile),
    )
    splitting = table_splitting(key, growth.preparation, profile, shuffle=origin.shuffle)
    rows = growth.preparation.rows(profile.sample, key=key)
    alone = _judged_alone(old, new, rows, splitting, progress)
    if alone and alone.folds.time:  # they may show a series that the earlier rows were too few to
        splitting = replace(splitting, time=alone.folds.time)
    extension = calibrate_further(old, new, rows, splitting)
    findings = updated_findings(model.findings, old, extension, alone, profile)
    errors = model.errors._replace(covariance=None)  # which would need the earlier rows
    findings = with_update_notes(findings, growth, profile, key)
    findings = replace(findings, update_notes=[*findings.update_notes, *doubts_on(errors)])
    return TableModel(extension.fit, findings, origin, errors, errors)


def _judged_alone(old: AnyFit, new: AnyFit, rows: Rows, splitting: Splitting, progress: Progress) -> Selection | None:
    """The model among its rivals on the further rows alone, if those are a good part of all."""
    if isinstance(new, AdaptiveFit) or len(rows) < 2 * FEWEST_ROWS or new.seen.rows < 1.5 * old.seen.rows:
        return None
    if rows.keys is not None and not np.ptp(rows.keys):  # one group, or one time
        return None
    return cross_validate(Candidates.named(new.spec, rival_degrees(new.spec.terms)), rows, splitting, progress)


def _key_in(table: Table, model: TableModel) -> KeyColumn | None:
    """The column that the model's folds followed, if these rows have it too."""
    kind, _, name = model.findings.validation
    if kind not in (GROUPS, LATER) or not name or not table.has(name):
        return None
    return None if kind == LATER and table.kinds[table.find(name)] == "text" else KeyColumn(name, kind == LATER)


def _with_room_for(growth: Growth, fit: AnyFit) -> AnyFit:
    """The fit under the grown preparation, in which the further columns have no effect yet."""
    if isinstance(fit, AdaptiveFit):
        trend = None if fit.spec.trend is None else int(growth.places[fit.spec.trend])
        grown = AdaptiveSpec(len(growth.values), fit.spec.seed, growth.preparation, trend)
        return widened_adaptive(fit, grown, Widening(grown.line.terms, growth.places, growth.values))
    old = fit.spec.terms
    assert fit.spec.preparation
    had_small_categories = INDICATOR in fit.spec.preparation.term_roles
    were_multiplied = INDICATOR in old.roles
    terms = terms_of(growth.preparation, old.degree, interacting=were_multiplied or not had_small_categories)
    spec = replace(fit.spec, terms=terms, preparation=growth.preparation)
    if terms.n_columns == old.n_columns:
        return replace(fit, spec=spec)
    refuse_oversize(terms)
    return widened(fit, spec, Widening(terms, growth.places, growth.values))
