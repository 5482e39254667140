"""The scores and the verdict of a model with absorbed effects or groups, from leaving out each row in turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitline.core.digest import Digest
from fitline.core.types import Array
from fitline.diagnostics.evidence import weigh_left_out
from fitline.diagnostics.verdict import judge
from fitline.notes import Note, note
from fitline.selection.folds import LEFT_OUT, Validation
from fitline.selection.scores import r_squared
from fitline.workflow.findings import error_sums
from fitline.workflow.preparing import Prepared
from fitline.workflow.table_model import Findings, HeldOutSums, Outliers, TrainingScores

_PARTS = 5  # of the rows, over which the spread of the score is taken


class Predictions(NamedTuple):
    """For the rows of a table's sample, on the scale that was fitted."""

    fitted: Array
    left_out: Array


def left_out_findings(
    prepared: Prepared, predictions: Predictions, squares: float, whole: Digest, notes: list[Note]
) -> Findings:
    """`squares` are those of the errors on all the rows, which `whole` digests."""
    preparation, profile, rows = prepared.preparation, prepared.profile, prepared.sample()
    y, weights, in_units = rows.targets, rows.selected_weights(), preparation.in_target_units
    fitted, left_out = (each[:, None] for each in predictions)
    held_out, on_sample = error_sums(y, left_out, weights), error_sums(y, fitted, weights)
    # The sample says how much leaving a row out adds to its error, and all the rows how large errors are.
    optimism = held_out.squares / on_sample.squares if not on_sample.is_exact else 1.0
    variance = float(whole.total_squares[0] / whole.weight)
    held_out = held_out.standing_for(whole.weight)
    if not profile.is_whole:
        held_out = replace(held_out, total_squares=whole.total_squares).with_squares(np.array([squares]) * optimism)
    parts = np.arange(len(y)) % _PARTS
    errors = np.bincount(parts, weights * (y - left_out)[:, 0] ** 2) / np.bincount(parts, weights)
    train_r2 = r_squared(np.array([squares]), whole.total_squares, whole.rows)
    training = error_sums(in_units(y), in_units(fitted), weights)
    rmse = training.rmse if preparation.is_transformed else float(np.sqrt(squares / whole.weight))
    in_own_units = error_sums(in_units(y), in_units(left_out), weights) if preparation.is_transformed else held_out
    if not profile.is_whole:
        template = "Held-out scores, medians and MAE use a uniform sample of $sample rows. The fit uses all $rows."
        notes = [*notes, note("sample", template, sample=len(y), rows=profile.rows)]
    return Findings(
        verdict=judge(weigh_left_out(train_r2, held_out.r2, float(errors.std() / (variance or 1)), len(y))),
        validation=Validation(LEFT_OUT, len(y)),
        training=TrainingScores(train_r2, rmse, training.mae),
        held_out=HeldOutSums(held_out, in_own_units),
        by_degree=[],
        adaptive=None,
        rows_searched=whole.rows,
        rows_dropped=profile.tally.rows,
        outliers=Outliers(),
        notes=notes,
        update_notes=[],
    )
