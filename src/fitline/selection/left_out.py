"""Intervals for an adaptive fit that has had no folds, from the error that each row would have if it were left out."""

import numpy as np

from fitline.adaptive.copies import without_copies
from fitline.adaptive.inputs import Sample
from fitline.adaptive.posterior import few_rows_leverages
from fitline.adaptive.training import searched_rows
from fitline.core.rows import Source, spaced
from fitline.fitting.adaptive import AdaptiveFit
from fitline.fitting.noise import Calibration
from fitline.inference.intervals import usual_leverage
from fitline.selection.calibration import error_model_of

_SAMPLED = 2000  # rows


def calibrate_left_out(fit: AdaptiveFit, source: Source) -> Calibration:
    model, uncertainty = fit.predictor.model, fit.uncertainty
    distinct = without_copies(searched_rows(source, fit.spec.seed), model.inputs)
    chosen = spaced(len(distinct.rows), _SAMPLED if uncertainty.gram is not None else len(source))
    rows = distinct.rows.take(chosen).chunk(slice(None))
    sample, weights = Sample.of(model.inputs, distinct.merged).take(chosen), rows.selected_weights()
    if uncertainty.gram is None:
        leverages = few_rows_leverages(model.design.few_rows(sample), uncertainty.variances, sample)
    else:
        leverages = sample.weighed(uncertainty.leverages(model, sample.values))
    scaled, fitted = model.scale.forward(sample.y), model.fitted(sample.values)
    missed = (scaled - fitted) / np.maximum(1 - leverages, 1e-9)
    # Choosing a part and its penalty costs a degree of freedom that no leverage shows, and more among many inputs.
    independent = len(distinct.rows) if distinct.totals is not None else fit.seen.rows
    parts = sum(part.spread > sample.mean(missed**2) / independent for part in fit.parts)
    optimism = 1 / max(1 - parts * max(1, np.log(len(model.inputs)) / 2.5) / independent, 0.4)
    errors, predicted = optimism * (sample.y - model.scale.back(scaled - missed)), model.scale.back(fitted)
    is_weighted = bool(np.ptp(weights))
    leverage = usual_leverage(fit) if is_weighted else 0.0
    return Calibration(
        error_model=error_model_of(fit, rows, predicted, errors / np.sqrt(1 / weights + leverage), 1.0)[0],
        unweighted=error_model_of(fit, rows, predicted, errors, 1.0)[0] if is_weighted else None,
        leverage=leverage,
    )
