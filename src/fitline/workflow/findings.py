"""The scores, the verdict and the notes on validation that go with a table's fit."""

from dataclasses import replace

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.diagnostics.evidence import OTHER_TERMS, weigh, with_richer_from
from fitline.diagnostics.verdict import judge
from fitline.features.profile import Profile
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.predictor import BasePredictor
from fitline.notes import Note, Option, note
from fitline.selection.folds import LATER
from fitline.selection.scores import ErrorSums, r_squared
from fitline.selection.search import Selection
from fitline.selection.trials import Trial, best_by_degree
from fitline.selection.validation import Splitting
from fitline.workflow.choosing import Choice
from fitline.workflow.table_model import DegreeScore, Findings, HeldOutSums, Outliers, TrainingScores, strengths_of


def findings_of(choice: Choice, sample: Rows, profile: Profile, outliers: Outliers, notes: list[Note]) -> Findings:
    fit, selection = choice.fit, choice.selection
    on_sample = choice.on_sample.trials if choice.on_sample else []
    trials = [*best_by_degree(on_sample), *best_by_degree(selection.trials)]
    by_degree = {
        trial.degree: _score_of(trial) for trial in (trials if selection.adaptive else [*trials, selection.winner])
    }
    evidence = weigh(selection)
    if choice.on_sample:  # which alone has tried higher degrees
        first = weigh(choice.on_sample)
        evidence = with_richer_from(replace(evidence, obstacle=first.obstacle), first)
    if choice.adaptive and evidence.obstacle and evidence.obstacle.code == "curves_untried":
        evidence = replace(evidence, obstacle=None)
    if selection.spec.preparation and selection.spec.preparation.formula:
        evidence = replace(evidence, rivals_tried=False, obstacle=evidence.obstacle or OTHER_TERMS)
    return Findings(
        verdict=judge(evidence),
        validation=selection.folds.validation,
        training=training_scores(fit, sample),
        held_out=held_out_sums(fit.predictor, selection),
        by_degree=sorted(by_degree.values()),
        adaptive=_score_of(choice.adaptive) if choice.adaptive else None,
        rows_searched=fit.seen.rows,
        rows_dropped=profile.tally.rows,
        outliers=outliers,
        notes=notes,
        update_notes=[],
    )


def _score_of(trial: Trial) -> DegreeScore:
    strengths = strengths_of(trial.penalty.at(trial.strength))
    return DegreeScore(trial.degree, *strengths, trial.train_r2, trial.r2, trial.spread)


def held_out_sums(predictor: BasePredictor, selection: Selection) -> HeldOutSums:
    """The sums of the winner's held-out errors."""
    held_out, baseline = selection.held_out, selection.baseline
    weight = float(baseline.weights.sum())
    fitted = error_sums(held_out.actual, held_out.predicted, held_out.weights)
    if fitted.weight < 0.999 * weight:  # these predictions are a sample, and the digests summed them all
        total = baseline.variance * weight
        fitted = replace(fitted.standing_for(weight), total_squares=total, squares=selection.winner.error * total)
    if not (predictor.preparation and predictor.preparation.is_transformed):
        return HeldOutSums(fitted, fitted)
    actual, predicted = predictor.in_target_units(held_out.actual), predictor.in_target_units(held_out.predicted)
    return HeldOutSums(fitted, error_sums(actual, predicted, held_out.weights).standing_for(weight))


def training_scores(fit: AnyFit, sample: Rows | None) -> TrainingScores:
    """R² and RMSE for all rows, from the digest. What it cannot give comes from the sample, or is NaN without one."""
    digest, predictor = fit.margins, fit.predictor
    rmse = mae = np.nan
    if sample is not None:
        actual, predicted = predictor.in_target_units(sample.targets), predictor.in_target_units(predictor(sample))
        errors = error_sums(actual, predicted, sample.selected_weights())
        rmse, mae = errors.rmse, errors.mae
    if not (predictor.preparation and predictor.preparation.is_transformed):
        rmse = float(np.sqrt(fit.squared_errors[0] / digest.weight))
    return TrainingScores(r_squared(fit.squared_errors, digest.total_squares, digest.rows), rmse, mae)


@np.errstate(over="ignore", invalid="ignore")
def error_sums(actual: Array, predicted: Array, weights: Array) -> ErrorSums:
    errors = ErrorSums.of(actual, predicted, weights)
    assert errors
    return errors


def validation_notes(choice: Choice, splitting: Splitting, profile: Profile) -> list[Note]:
    notes = []
    folds = choice.selection.folds
    if folds.kind == LATER and not splitting.time:
        template = (
            "Errors at neighbouring values of $column go together, so the rows are a series, and the model is chosen "
            "and scored on later rows. To predict between the rows that you have, use $shuffle. For standard errors "
            "that allow for it, use $time."
        )
        notes.append(
            note(
                "series",
                template,
                column=str(folds.column),
                shuffle=Option("shuffle", True),
                time=Option("time", folds.column),
            )
        )
    if not profile.is_whole:
        template = (
            "Cross-validation, medians and MAE use a uniform sample of $sample rows. The final fit uses all $rows."
        )
        if choice.on_sample:
            template = (
                "Medians, MAE and the scores of higher degrees use a uniform sample of $sample rows. "
                "The final fit and its cross-validation use all $rows."
            )
        notes.append(note("sample", template, sample=profile.sample.height, rows=profile.rows))
    return notes
