"""Prediction intervals, and confidence bands for the mean."""

from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri, stdtrit

from fitline.core.checks import confidence, one_of
from fitline.core.rows import Rows
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.fitting.adaptive import AdaptiveFit, AnyFit
from fitline.fitting.fit import Fit
from fitline.fitting.noise import Calibration
from fitline.fitting.train import least_squares
from fitline.solvers.system import System

_CLASSICAL = Calibration(error_model=None)


class Intervals:
    """From held-out errors where the fit has them. Else classical for least squares, and Bayesian under a penalty."""

    def __init__(self, fit: AnyFit, level: float = 0.95, kind: str = "prediction") -> None:
        self._fit = fit
        self.level = confidence(level)
        self.reach = float(ndtri((1 + self.level) / 2))  # in standard deviations
        self._is_for_mean = one_of("kind", kind, ("prediction", "mean")) == "mean"
        self._usual_leverage = usual_leverage(fit)
        self._least_leverage = _least_leverage(fit)
        self._unknown_noise = fit.weights.noise(level)
        self._unit = np.full(fit.predictor.n_outputs, np.inf)  # the classical half-width for a variance factor of 1
        if not np.isnan(fit.noise_variance).any():
            self._unit = stdtrit(_noise_freedom(fit), (1 + level) / 2) * np.sqrt(fit.noise_variance)
        self._penalty_bias = _penalty_bias(fit) if self._is_for_mean else np.zeros(len(self._unit))

    def __call__(self, rows: Rows, doubt: Array | float = 0.0) -> Array:
        """Rows × targets × (lower, prediction, upper). `doubt` is variance that the rows' values do not show.

        A row of weight w has 1 / w of the noise variance. One with no weight, or NaN, is like the training rows.
        """
        predicted = self._fit.predictor(rows)
        if isinstance(self._fit, AdaptiveFit):
            leverage, doubt = self._fit.leverages(rows), doubt + rows.map(partial(_adaptive_drift, self._fit), 0)
        elif self._fit.predictor.continuation:
            leverage, drift = np.hsplit(rows.map(self._beyond_range, 1000), [1])
            doubt = doubt + drift
        else:
            leverage = self._fit.leverages(rows)
        half_width = self._mean_half_width if self._is_for_mean else self._half_width
        half = np.column_stack([half_width(rows, predicted[:, t], leverage[:, 0], t) for t in range(len(self._unit))])
        if np.any(doubt):
            half = np.sqrt(half**2 + self.reach**2 * doubt)
        return np.moveaxis(np.array([predicted - half, predicted, predicted + half]), 0, -1)

    def _calibration(self, target: int) -> Calibration:
        return self._fit.calibration[target] if self._fit.calibration else _CLASSICAL

    def _half_width(self, rows: Rows, predicted: Array, leverage: Array, target: int) -> Array:
        calibration = self._calibration(target)
        unknown: Array | bool = True
        noise: Array | float = self._unknown_noise
        if rows.weights is not None and not calibration.ignores_weights:
            weights = rows.selected_weights()
            unknown = np.isnan(weights)
            with np.errstate(divide="ignore"):
                noise = np.where(unknown, noise, 1 / weights)
        if calibration is _CLASSICAL:
            return self._classical(noise, leverage, target)
        # Held-out errors already include the fit's own, at ordinary rows.
        unusual = np.maximum(leverage - 2 * self._usual_leverage, 0) * calibration.dependence
        if model := calibration.error_model:
            size = model.quantile(self.level) * model.relative_size(rows, predicted)
            half = size * np.sqrt(noise + calibration.leverage + unusual)
        else:
            half = self._classical(noise, leverage, target)
        if (model := calibration.unweighted) and np.any(unknown):
            size = model.quantile(self.level) * model.relative_size(rows, predicted)
            half = np.where(unknown, size * np.sqrt(1 + unusual / self._fit.weights.mean_noise), half)
        if (
            calibration.horizon
        ):  # only later rows were held out, so earlier ones get at least the training errors' width
            ahead = half * np.sqrt(self._growth(rows, calibration))
            half = np.maximum(ahead, self._classical(noise, leverage, target))
        return np.asarray(half)

    def _classical(self, noise: Array | float, leverage: Array, target: int) -> Array:
        return np.asarray(self._unit[target] * np.sqrt(noise + np.maximum(leverage, self._least_leverage)))

    def _mean_half_width(self, rows: Rows, predicted: Array, leverage: Array, target: int) -> Array:
        calibration, seen = self._calibration(target), self._fit.seen
        variance = np.maximum(leverage, self._least_leverage) * calibration.dependence
        if calibration.error_model:  # a quiet row's mean still rests on the noisy rows
            variance *= np.maximum(calibration.error_model.relative_size(rows, predicted), 1) ** 2
        bias = calibration.bias + self._penalty_bias[target] + self._growth(rows, calibration) - 1
        return np.asarray(self._unit[target] * np.sqrt(variance + bias * seen.rows / seen.weight))

    def _growth(self, rows: Rows, calibration: Calibration) -> Array | float:
        horizon = calibration.horizon
        return horizon.growth(rows.column(horizon.column), self._fit.seen.ranges) if horizon else 1.0

    @cached_property
    def _line(self) -> System:
        assert isinstance(self._fit, Fit)
        return System(self._fit.digest.at_degree(1), self._fit.spec.objective)

    def _beyond_range(self, chunk: Rows) -> Array:
        """For a fit that goes on along a line: each row's leverage, then for each target how far that line may drift.

        The drift is the squared error that the line makes when it goes as far back into the training range.
        """
        assert isinstance(self._fit, Fit)
        predictor = self._fit.predictor
        assert predictor.continuation
        x = chunk.matrix()
        nearest = predictor.continuation.nearest(x)
        result = np.zeros((len(x), 1 + predictor.n_outputs))
        result[:, :1] = self._fit.leverages(Rows(nearest))
        outside = np.flatnonzero((x != nearest).any(axis=1))
        if not len(outside):
            return result
        edge, beyond = nearest[outside], x[outside] - nearest[outside]
        if self._fit.has_digest:
            scale = self._line.digest.basis.scale
            result[outside, 0] += (((beyond / scale) @ self._line.root[1:]) ** 2).sum(axis=1)
        middle = predictor.continuation.low / 2 + predictor.continuation.high / 2
        back = np.copysign(np.minimum(abs(beyond), abs(edge - middle)), beyond)
        missed = predictor(Rows(edge)) - predictor(Rows(edge - back)) - back @ predictor.continuation.slopes
        further = np.divide(beyond, back, out=np.ones_like(back), where=back != 0).max(axis=1, keepdims=True)
        result[outside, 1:] = (missed * further) ** 2
        return result


def _adaptive_drift(fit: AdaptiveFit, chunk: Rows) -> Array:
    """As a column, the variance beyond the range, where a column's effect may go on at its usual rate, or stop."""
    ranges, margins = fit.trusted_ranges, fit.margins
    firsts = [each.columns.start for each in fit.predictor.model.inputs]
    x = chunk.matrix()[:, firsts]
    beyond = np.maximum(np.maximum(x - ranges.high[firsts], ranges.low[firsts] - x), 0)
    deviations = np.sqrt(margins.column_squares[firsts] / margins.weight)
    steps = np.minimum(beyond / np.where(deviations > 0, deviations, np.inf), 1e100)
    return np.asarray(steps**2 @ fit.input_spreads)[:, None]


def usual_leverage(fit: AnyFit) -> float:
    """The training rows' mean leverage, for a weight of 1."""
    return (fit.seen.rows - fit.freedom) / fit.seen.weight


def _least_leverage(fit: AnyFit) -> float:
    """The mean leverage of fresh rows, where they reach into directions that too few rows leave open."""
    rows = fit.seen.rows
    if isinstance(fit, AdaptiveFit) or not fit.spec.penalty or fit.freedom <= 0:
        return 0.0
    # A lasso's own leverage knows nothing of the terms that it might have picked instead.
    if fit.spec.is_sparse or not fit.has_digest or rows < len(fit.system.free):
        return (rows / fit.freedom - 1) * rows / fit.seen.weight
    return 0.0


def _noise_freedom(fit: AnyFit) -> float:
    """Satterthwaite's degrees of freedom for the noise estimate. A ridge leaves more than rows - trace(H)."""
    if isinstance(fit, AdaptiveFit) or not (fit.spec.objective.alpha and fit.has_digest):
        return fit.freedom
    system, digest, freedom = fit.system, fit.digest, fit.freedom
    seen = digest.factor[:, : digest.terms.size] @ system.root
    squared_trace = 2 * freedom - digest.rows + ((seen.T @ seen) ** 2).sum()  # of I - H
    return float(np.clip(freedom**2 / max(squared_trace, 1e-300), 1, digest.rows))


def _penalty_bias(fit: AnyFit) -> Array:
    """The mean square by which the penalty moves the fit, over the residual variance, for each target.

    With few rows for the terms, the unpenalised fit is no yardstick, and the Bayesian leverage stands alone.
    """
    size = fit.predictor.size
    if isinstance(fit, AdaptiveFit) or not fit.spec.penalty or fit.seen.rows < 2 * size:
        return np.zeros(fit.predictor.n_outputs)
    with blas_for(size):
        plain = least_squares(fit, fit.spec.degree).squared_errors
    return np.asarray(np.maximum(1 - plain / np.maximum(fit.squared_errors, 1e-300), 0))
