"""Prediction intervals, and confidence intervals for the mean."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtrit

from fitline.analysis.model import Model
from fitline.core.checks import confidence
from fitline.core.evaluation import Evaluator
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError


def _noise_freedom(model: Model, freedom: float) -> float:
    """Satterthwaite's degrees of freedom for the noise estimate. A penalty leaves more than rows - trace(H)."""
    system = model.system
    if not system.objective.alpha:
        return freedom
    seen = system.digest.factor[:, : system.digest.terms.size] @ system.root
    squared_trace = 2 * freedom - system.digest.rows + ((seen.T @ seen) ** 2).sum()  # of I - H
    return float(np.clip(freedom**2 / max(squared_trace, 1e-300), 1, system.digest.rows))


class Intervals:
    """Classical for least squares, Bayesian under a penalty, and from held-out errors where the model has them."""

    def __init__(self, model: Model, level: float = 0.95, kind: str = "prediction") -> None:
        if kind not in ("prediction", "mean"):
            raise InputError(f"kind must be 'prediction' or 'mean', not {kind!r}.")
        self._curve, self._level, self._noise = model.curve, confidence(level), float(kind == "prediction")
        self._calibration = model.calibration if self._noise else ()
        system, freedom = model.system, model.residual_freedom
        self._size = np.full(len(model.squared_errors), np.inf)
        if freedom > 0:
            self._size = stdtrit(_noise_freedom(model, freedom), (1 + level) / 2) * np.sqrt(
                model.squared_errors / freedom
            )
        self._least_leverage = 0.0
        if system.objective.alpha and system.digest.rows < len(system.free) and freedom > 0:
            # Fresh rows reach into directions that so few rows leave open; this is their mean leverage.
            self._least_leverage = (system.digest.rows / freedom - 1) / system.digest.weight * system.digest.rows
        self._leverage = Evaluator(system.digest.basis, system.root, squared=True)
        self._usual_leverage = 2 * (system.digest.rows - freedom) / system.digest.weight

    def __call__(self, rows: Rows) -> Array:
        """Rows × targets × (lower, prediction, upper). A row of weight w has 1 / w of the noise variance."""
        predicted, weights = self._curve(rows), rows.selected_weights()[:, None]
        if rows.weights is not None and not 0 <= weights.min() <= weights.max() < np.inf:
            rows.refuse_bad_values()
        with np.errstate(divide="ignore"):
            noise = self._noise / weights if self._noise else 0.0
        leverage = rows.map(self._continued_leverage, 1000) if self._curve.line else self._leverage(rows)
        if self._calibration:  # held-out errors already include the fit's own, at ordinary rows
            widths = [
                each.half_width(column, self._level)
                for each, column in zip(self._calibration, predicted.T, strict=True)
            ]
            half = np.column_stack(widths) * np.sqrt(noise + np.maximum(leverage - self._usual_leverage, 0))
        else:
            half = self._size * np.sqrt(noise + np.maximum(leverage, self._least_leverage))
        return np.moveaxis(np.array([predicted - half, predicted, predicted + half]), 0, -1)

    def _continued_leverage(self, chunk: Rows) -> Array:
        """At the nearest point in range, plus the uncertainty of the line that goes on from there."""
        line, (nearest, beyond) = self._curve.line, self._curve.clipped(chunk)
        assert line
        along = (beyond / line.digest.basis.scale) @ line.root[1:]
        return np.asarray(self._leverage(nearest) + (along**2).sum(axis=1, keepdims=True))
