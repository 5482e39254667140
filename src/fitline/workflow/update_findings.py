"""The scores, the verdict and the notes of a table's model after an update."""

from dataclasses import replace

from fitline.diagnostics.collinearity import collinearity_note
from fitline.diagnostics.evidence import weigh, weigh_update, with_richer_from
from fitline.diagnostics.verdict import judge
from fitline.features.encoding import Number
from fitline.features.growth import Growth
from fitline.features.planning import category_notes
from fitline.features.preparation import KeyColumn, Preparation
from fitline.features.profile import Profile
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.fit import Fit
from fitline.notes import Note, note
from fitline.selection.folds import GROUPS, LATER
from fitline.selection.recalibration import EarlierRows
from fitline.selection.search import Selection
from fitline.workflow.extending import Extension
from fitline.workflow.findings import held_out_sums, training_scores
from fitline.workflow.table_model import DegreeScore, Findings, HeldOutSums, strengths_of

_MOST_NAMED = 12


def updated_findings(
    before: Findings, old: AnyFit, extension: Extension, alone: Selection | None, profile: Profile
) -> Findings:
    """`alone` is the model's selection among its rivals on the further rows, if those were many."""
    fit, folds = extension.fit, extension.selection.folds
    shows_series = folds.kind == LATER and before.validation.kind != LATER
    validation = folds.validation if shows_series else before.validation
    held_out = _pooled(before, old, extension)
    rows_searched = fit.seen.rows if alone else before.rows_searched
    evidence = weigh_update(
        fit,
        held_out.fitted,
        before.verdict,
        is_forecast=validation.kind == LATER,
        growth=fit.seen.rows / old.seen.rows,
        search_is_stale=fit.seen.rows > 2 * rows_searched,
    )
    if alone:
        further = weigh(alone)
        evidence = with_richer_from(replace(evidence, beats_last_value=further.beats_last_value), further)
    verdict = judge(evidence)
    if before.verdict.verdict == "suspect_rows":  # which are still in the fit
        verdict = replace(
            verdict, verdict="suspect_rows", evidence=before.verdict.evidence, next_step=before.verdict.next_step
        )
    training = training_scores(fit, None)
    notes = [each for each in before.notes if each.code != "dependent"]
    if (
        isinstance(fit, Fit)
        and fit.spec.preparation
        and (dependent := collinearity_note(fit, fit.spec.preparation.owners))
    ):
        notes.append(dependent)
    strengths = strengths_of(fit.spec.penalty if isinstance(fit, Fit) else None)
    own = DegreeScore(fit.degree, *strengths, training.r2, verdict.cv_r2, verdict.cv_r2_std)
    return Findings(
        verdict=verdict,
        validation=validation,
        training=training,
        held_out=held_out,
        by_degree=[own] if isinstance(fit, Fit) else [],
        adaptive=None if isinstance(fit, Fit) else own,
        rows_searched=rows_searched,
        rows_dropped=before.rows_dropped + profile.tally.rows,
        outliers=before.outliers,
        notes=notes,
        update_notes=[],
    )


def _pooled(before: Findings, old: AnyFit, extension: Extension) -> HeldOutSums:
    """The held-out errors of the further rows, with those of the earlier rows under the updated model."""
    fit = extension.fit
    further = held_out_sums(fit.predictor, extension.selection)
    added = max(fit.seen.weight - old.seen.weight, further.fitted.weight)
    fitted, in_units = (sums.standing_for(added) for sums in further)
    earlier = before.held_out  # a forecast's errors stand, whatever is learned afterwards
    if before.validation.kind != LATER:
        if extension.selection.folds.kind == LATER:  # shuffled folds said nothing of forecasts
            return HeldOutSums(fitted, in_units)
        earlier = _under(fit, old, before.held_out)
    return HeldOutSums(earlier.fitted.merge(fitted), earlier.in_units.merge(in_units))


def _under(new: AnyFit, old: AnyFit, held_out: HeldOutSums) -> HeldOutSums:
    """The old fit's held-out errors, as the new fit would make them."""
    fitted, in_units = (sums.standing_for(old.seen.weight) for sums in held_out)
    squares = EarlierRows.of(old, new, fitted.squares).after
    to_units = 1.0
    if new.spec.preparation and new.spec.preparation.is_transformed:  # where an error is a share of the target
        to_units = float(in_units.mean[0] ** 2) if fitted.is_exact else in_units.mse / fitted.mse
    return HeldOutSums(fitted.with_squares(squares), in_units.with_squares(squares * to_units))


def with_update_notes(findings: Findings, growth: Growth, profile: Profile, key: KeyColumn | None) -> Findings:
    """With notes on this update, and without what it makes untrue in the earlier ones."""
    notes = [note("updated", "The last update added $rows row(s), at the same degree and penalty.", rows=profile.rows)]
    if names := growth.further_names:
        shown = names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], "and others"]
        notes.append(note("learned", "It brought new terms: $terms.", terms=shown))
    if findings.validation.kind == GROUPS and not key:
        template = "It lacks $column in some or all rows, so its own rows were held out one by one, and not by group."
        notes.append(note("ungrouped", template, column=str(findings.validation.column)))
    return replace(findings, notes=_current(findings.notes, growth.preparation), update_notes=notes + profile.notes)


def _current(earlier: list[Note], preparation: Preparation) -> list[Note]:
    notes = category_notes(preparation)
    if filled := [each.column for each in preparation.encodings if isinstance(each, Number) and each.indicator]:
        notes.append(note("filled_gaps", "Gaps get the first fit's median and an indicator: $columns.", columns=filled))
    in_use = {f"{column.name} (constant)" for column in preparation.columns}
    for each in earlier:
        if each.code == "left_out" and isinstance(columns := each.values.get("columns"), list):
            if still_out := [column for column in columns if column not in in_use]:
                notes.append(replace(each, values={"columns": still_out}))
        elif each.code not in ("categories", "filled_gaps", "sample", "few_clusters"):
            notes.append(each)
    return notes
