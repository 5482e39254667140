"""Intervals for an adaptive fit that has had no folds, from the error that each row would have if it were left out."""

import numpy as np

from fitline.adaptive.inputs import values_of
from fitline.core.rows import Source
from fitline.core.subsets import weighted_sample_of
from fitline.fitting.adaptive import AdaptiveFit
from fitline.fitting.noise import Calibration
from fitline.inference.intervals import usual_leverage
from fitline.selection.calibration import error_model_of

_SAMPLED = 2000  # rows
_SPENT_ON_A_PART = 1.0  # degrees of freedom that go into choosing it and its penalty, which no leverage shows


def calibrate_left_out(fit: AdaptiveFit, source: Source) -> Calibration:
    model, rows = fit.predictor.model, weighted_sample_of(source, _SAMPLED)
    y, weights = rows.targets[:, 0].astype(np.float64), rows.selected_weights()
    scaled, kept = model.scale.forward(y), np.maximum(1 - weights * fit.leverages(rows)[:, 0], 0.05)
    predicted = model.scale.back(scaled - (scaled - model.fitted(values_of(model.inputs, rows))) / kept)
    chosen = sum(min(1.0, part.spread * fit.seen.weight / fit.uncertainty.noise) for part in fit.parts)
    errors = (y - predicted) * (1 + _SPENT_ON_A_PART * chosen / fit.freedom)
    is_weighted = bool(np.ptp(weights))
    leverage = usual_leverage(fit) if is_weighted else 0.0
    return Calibration(
        error_model=error_model_of(fit, rows, predicted, errors / np.sqrt(1 / weights + leverage), 1.0)[0],
        unweighted=error_model_of(fit, rows, predicted, errors, 1.0)[0] if is_weighted else None,
        leverage=leverage,
    )
