"""From held-out errors to the widths of intervals."""

from dataclasses import replace

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.noise import FEWEST_RANKED, Calibration, ErrorModel, Factor, Horizon, product_of, quantiles_of
from fitline.inference.intervals import usual_leverage
from fitline.selection.dependence import dependence_of
from fitline.selection.error_sizes import Bins, groupings, unevenness
from fitline.selection.forecasts import growth_of, horizon_of, recent_excess
from fitline.selection.search import LOOK_AHEAD, Selection

_CLEARLY = 1e-3
_PEAKED = 2.5  # a misfit gathers at kinks and steps, so more than a twentieth of it lies beyond twice its mean size


def calibrate(fit: AnyFit, selection: Selection, may_stay_classical: bool = False) -> tuple[Calibration, ...]:
    """For each target, what the selection's held-out errors say of the fit's.

    With `may_stay_classical`, the classical interval is kept unless those errors clearly contradict it.
    """
    # An unseen level's doubt is added when it is met, so its errors must not widen the intervals of all rows.
    if 0 < np.mean(selection.held_out.at_unseen_level) < 0.5:
        selection = replace(selection, held_out=selection.held_out.without(selection.held_out.at_unseen_level))
    return tuple(_calibrate(fit, selection, target, may_stay_classical) for target in range(fit.predictor.n_outputs))


def _calibrate(fit: AnyFit, selection: Selection, target: int, may_stay_classical: bool) -> Calibration:
    held_out = selection.held_out
    rows, predicted = held_out.rows, held_out.predicted[:, target]
    dependence = dependence_of(selection, target)
    is_weighted = bool(np.ptp(held_out.weights))
    leverage = usual_leverage(fit) if is_weighted else 0.0
    scaled, _ = standardised_errors(selection, target, leverage, None)
    if not np.isfinite(scaled @ scaled):
        return Calibration(error_model=None)
    horizon = horizon_of(selection, scaled)
    scaled, unscaled = standardised_errors(selection, target, leverage, horizon)
    recent = recent_excess(selection, scaled)  # the future is most like the latest past
    scaled, unscaled = recent * scaled, recent * unscaled
    model, chance = error_model_of(fit, rows, predicted, scaled, dependence)
    is_classical = (
        may_stay_classical
        and fit.is_least_squares
        and not horizon
        and dependence < 2
        and chance > _CLEARLY
        and _has_normal_tails(scaled)
    )
    return Calibration(
        error_model=None if is_classical else model,
        unweighted=error_model_of(fit, rows, predicted, unscaled, dependence)[0] if is_weighted else None,
        ignores_weights=is_weighted
        and len(rows) >= 4 * FEWEST_RANKED
        and _follows(unscaled, held_out.weights) < _follows(scaled, held_out.weights) / 2,
        leverage=leverage,
        horizon=horizon,
        bias=0.0 if fit.spec.preparation else max(_richer_degree_bias(selection), _binned_bias(fit, rows, scaled)),
        dependence=dependence,
    )


def standardised_errors(
    selection: Selection, target: int, leverage: float, horizon: Horizon | None
) -> tuple[Array, Array]:
    """The held-out errors as they would be with no horizon: for a weight of 1, and for their own weights."""
    held_out = selection.held_out
    errors = held_out.residuals[:, target] / np.sqrt(growth_of(selection, horizon))
    return errors / np.sqrt(1 / held_out.weights + leverage), errors


def error_model_of(
    fit: AnyFit, rows: Rows, predicted: Array, errors: Array, dependence: float
) -> tuple[ErrorModel, float]:
    """The model of these errors, and the chance that even errors would look as uneven."""
    categories = fit.spec.preparation.category_spans if fit.spec.preparation else []
    groups = groupings(rows, predicted, errors, fit.seen.ranges, categories)
    factors, chance, estimates = unevenness(errors, groups, rows, predicted, dependence)
    sizes = product_of(factors, rows, predicted)
    if factors:
        typical = np.sqrt(np.mean(sizes**2))
        factors.append(Factor(None, np.zeros(1), np.array([1 / typical])))
        sizes /= typical
    # Sizes that were estimated from these errors fit them better than they will fit fresh ones.
    optimism = 1 + 2 * estimates * dependence / len(errors)
    levels, quantiles = quantiles_of(optimism * abs(errors) / sizes, len(errors) / dependence)
    return ErrorModel(tuple(factors), levels, quantiles), chance


def _follows(errors: Array, weights: Array) -> float:
    """How closely the size of errors goes with the weights, on logarithmic scales."""
    sizes = np.log(abs(errors) + 1e-300)
    return float(abs((np.log(weights) - np.log(weights).mean()) @ sizes))


def _has_normal_tails(errors: Array) -> bool:
    """Whether about a twentieth of the errors lie beyond 1.96 times their root mean square."""
    beyond = np.mean(errors**2 > 1.96**2 * np.mean(errors**2))
    return bool(abs(beyond - 0.05) <= max(0.012, 3 * np.sqrt(0.05 * 0.95 / len(errors))))


def _richer_degree_bias(selection: Selection) -> float:
    """A generous estimate of the share of the winner's residual variance that higher degrees would explain."""
    terms, rows = selection.spec.terms, selection.baseline.train_rows
    own = min(trial.train_error for trial in (selection.winner, *selection.trials) if trial.degree == terms.degree)
    biases = [0.0]
    for degree in sorted({trial.degree for trial in selection.trials if trial.degree > terms.degree}):
        size = terms.at_degree(degree).size
        if not own or 2 * size >= rows:
            break
        error = min(trial.train_error for trial in selection.trials if trial.degree == degree)
        noise, further = error / (rows - size), size - terms.size
        explained, luck = own - error - noise * further, noise * np.sqrt(2 * further)
        biases.append(_PEAKED * (explained - luck) / own)
        if degree <= terms.degree + LOOK_AHEAD:  # what these degrees explain may hide in the noise
            biases.append((explained + luck) / own)
    return float(max(biases))


def _binned_bias(fit: AnyFit, rows: Rows, errors: Array) -> float:
    """The share of the errors' variance that follows single columns, in ways that no degree tried could."""
    count, total = min(len(errors) // 4, 40), errors @ errors
    if count < 3 or not total:
        return 0.0
    share = 0.0
    for column in np.flatnonzero(fit.seen.ranges.varied)[:4].tolist():
        codes = Bins(column, rows.column(column), count).codes
        counts = np.bincount(codes)
        bins = np.count_nonzero(counts)
        between = (np.bincount(codes, errors) ** 2 / np.maximum(counts, 1)).sum()
        noise = (total - between) / (len(errors) - bins)
        explained, luck = between - noise * bins, noise * np.sqrt(2 * bins)
        if fit.degree > 3:  # which is seldom the truth, so some misfit is taken to hide in the noise
            share += max(explained + luck, 0) / total / _PEAKED
        if explained > luck:
            share += explained / total
    return _PEAKED * min(share, 1.0)
