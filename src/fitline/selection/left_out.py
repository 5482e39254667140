"""Intervals for an adaptive fit that has had no folds, from the error that each row would have if it were left out."""

import numpy as np

from fitline.adaptive.inputs import Sample
from fitline.adaptive.posterior import from_few_rows
from fitline.core.rows import Source
from fitline.core.subsets import weighted_sample_of
from fitline.fitting.adaptive import AdaptiveFit
from fitline.fitting.noise import Calibration
from fitline.inference.intervals import usual_leverage
from fitline.selection.calibration import error_model_of

_SAMPLED = 2000  # rows


def calibrate_left_out(fit: AdaptiveFit, source: Source) -> Calibration:
    model, uncertainty = fit.predictor.model, fit.uncertainty
    rows = weighted_sample_of(source, _SAMPLED if uncertainty.gram is not None else len(source))
    sample, weights = Sample.of(model.inputs, rows), rows.selected_weights()
    if uncertainty.gram is None:
        leverages = (
            weights / uncertainty.weight + from_few_rows(model.design.few_rows(sample), uncertainty.variances)[1]
        )
    else:
        leverages = weights * uncertainty.leverages(model, sample.values)
    scaled, fitted = model.scale.forward(sample.y), model.fitted(sample.values)
    missed = (scaled - fitted) / np.maximum(1 - leverages, 1e-9)
    # Choosing a part and its penalty costs a degree of freedom that no leverage shows, and more among many inputs.
    noise = sample.mean(missed**2) / fit.seen.rows or 1.0
    chosen = sum(part.spread > noise for part in fit.parts)
    optimism = 1 + chosen * max(1, np.log(len(model.inputs)) / 2.5) / fit.seen.rows
    errors, predicted = optimism * (sample.y - model.scale.back(scaled - missed)), model.scale.back(fitted)
    is_weighted = bool(np.ptp(weights))
    leverage = usual_leverage(fit) if is_weighted else 0.0
    return Calibration(
        error_model=error_model_of(fit, rows, predicted, errors / np.sqrt(1 / weights + leverage), 1.0)[0],
        unweighted=error_model_of(fit, rows, predicted, errors, 1.0)[0] if is_weighted else None,
        leverage=leverage,
    )
