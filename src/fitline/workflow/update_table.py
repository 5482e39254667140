"""Adding rows to a table's model: check them, learn what they bring, and score the result."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from fitline.core.digest import refuse_oversize
from fitline.core.progress import Progress, quietly
from fitline.core.terms import INDICATOR
from fitline.core.widening import Widening
from fitline.diagnostics.surprise import refuse_surprising_rows
from fitline.diagnostics.verdict import Evidence, Verdict, beats_chance, judge
from fitline.errors import InputError
from fitline.features.batches import Batches, PreparedRows
from fitline.features.encoding import Column
from fitline.features.growth import Growth, grow
from fitline.features.planning import category_notes
from fitline.features.preparation import KeyColumn, inputs_of
from fitline.features.profile import Profile, profile
from fitline.fitting.fit import Fit
from fitline.fitting.train import widened
from fitline.notes import Note, note
from fitline.reading import Table
from fitline.selection.folds import GROUPS, LATER
from fitline.selection.recalibration import EarlierRows
from fitline.selection.scores import Errors
from fitline.workflow.choosing import Extension, calibrate_further, train_further
from fitline.workflow.findings import held_out_errors, training_scores
from fitline.workflow.fit_table import splitting_of, terms_of
from fitline.workflow.table_model import DegreeScore, Findings, TableModel


def update_table(model: TableModel, table: Table, force: bool = False, progress: Progress = quietly) -> TableModel:
    """The model with these rows too, at the same degree and penalty.

    Unless `force` is set, rows that it holds already, or plainly does not describe, are refused.
    """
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
        watched = [*preparation.columns, *constants, Column(preparation.target, "number")]
        found = profile(batches, watched, preparation.row_filter)
        if not force:
            origin.markers.refuse_known_rows(batches, found)
        growth = grow(preparation, present, model.fit.seen.rows, found)
        old = _with_room_for(growth, model.fit)
        new = train_further(old, PreparedRows(batches, growth.preparation, found.counts))
    if not force:
        learns_more = len(growth.constants) < len(present)
        refuse_surprising_rows(model.fit, found, EarlierRows.of(old, new), learns_more)
    if key and found.sample.get_column(key.name).has_nulls():
        key = None
    splitting = splitting_of(key, growth.preparation, found)
    extension = calibrate_further(old, new, growth.preparation.rows(found.sample, key=key), splitting)
    origin = replace(
        origin,
        constants=[each for each in origin.constants if each not in present or each in growth.constants],
        markers=origin.markers.with_rows(found),
    )
    return TableModel(extension.fit, _findings(model.findings, old, extension, growth, found), origin)


def _key_in(table: Table, model: TableModel) -> KeyColumn | None:
    """The column that the model's folds followed, if these rows have it too."""
    kind, _, name = model.findings.validation
    if kind not in (GROUPS, LATER) or not name or not table.has(name):
        return None
    return None if kind == LATER and table.kinds[table.find(name)] == "text" else KeyColumn(name, kind == LATER)


def _with_room_for(growth: Growth, fit: Fit) -> Fit:
    """The fit under the grown preparation, in which the further columns have no effect yet."""
    old = fit.spec.terms
    interacting = INDICATOR in old.roles or not (fit.spec.preparation and INDICATOR in fit.spec.preparation.roles)
    terms = terms_of(growth.preparation, old.degree, interacting)
    spec = replace(fit.spec, terms=terms, preparation=growth.preparation)
    if terms.n_columns == old.n_columns:
        return replace(fit, spec=spec)
    refuse_oversize(terms)
    return widened(fit, spec, Widening(old, terms, growth.places, growth.values))


def _findings(before: Findings, old: Fit, extension: Extension, growth: Growth, found: Profile) -> Findings:
    fit = extension.fit
    earlier = [before.held_out, before.held_out_in_units]
    if before.validation.kind != LATER:  # a forecast's errors stand, whatever is learned afterwards
        earlier = [errors.standing_for(old.seen.weight) for errors in earlier]
        change = float(EarlierRows.of(old, fit, earlier[0].squares).change[0])
        earlier = [errors.changed(change) for errors in earlier]
    further = held_out_errors(fit.predictor, extension.selection)
    added = max(fit.seen.weight - old.seen.weight, further[0].weight)
    held_out, in_units = (a.merge(b.standing_for(added)) for a, b in zip(earlier, further, strict=True))
    training = training_scores(fit, None)
    verdict = _verdict(before, fit, training.r2, held_out)
    stale = {"categories", "sample", "dependent"}
    return Findings(
        verdict=verdict,
        validation=before.validation,
        training=training,
        held_out=held_out,
        held_out_in_units=in_units,
        by_degree=[DegreeScore(fit.spec.degree, fit.spec.strength, training.r2, verdict.cv_r2, verdict.cv_r2_std)],
        rows_dropped=before.rows_dropped + found.dropped.total(),
        notes=category_notes(growth.preparation) + [each for each in before.notes if each.code not in stale],
        update_notes=_notes(growth, found),
    )


def _verdict(before: Findings, fit: Fit, train_r2: float, held_out: Errors) -> Verdict:
    earlier = before.verdict
    is_forecast = before.validation.kind == LATER
    error = 1 - held_out.r2
    training_mse = float(fit.squared_errors[0] / fit.seen.weight)
    gap = train_r2 - held_out.r2
    if is_forecast and held_out.total_squares[0]:
        gap = min(gap, error * (1 - training_mse / held_out.mse)) if held_out.mse else 0.0
    independent = fit.seen.rows / fit.calibration[0].dependence
    still_has_signal = earlier.verdict != "no_signal" and held_out.r2 > earlier.cv_r2 - abs(earlier.cv_r2) / 2
    return judge(
        Evidence(
            train_r2=train_r2,
            cv_r2=held_out.r2,
            cv_r2_std=earlier.cv_r2_std * (before.held_out.weight / held_out.weight) ** 0.5,
            gap=gap,
            has_signal=still_has_signal or beats_chance(error, 1.0, fit.spec.degree, independent),
            best_degree=earlier.best_degree,
            is_forecast=is_forecast,
            beats_last_value=not (is_forecast and earlier.verdict == "weak"),
            gain=earlier.gain,
            richer=earlier.next_step if earlier.verdict == "underfit" else None,  # more rows are no cure for that
            obstacle=note("fit_again", "To try other degrees on all the rows, fit them again."),
        )
    )


def _notes(growth: Growth, found: Profile) -> list[Note]:
    notes = [note("updated", "The last update added $rows row(s), at the same degree and penalty.", rows=found.rows)]
    if names := growth.further_names:
        shown = names if len(names) <= 12 else [*names[:12], "and others"]
        notes.append(note("learned", "It brought new terms: $terms.", terms=shown))
    return notes + found.notes
