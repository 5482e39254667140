"""Plots with a point for each row."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from fitline.core.types import Array
from fitline.inference.influence import RowEffects
from fitline.views.plots.style import GREY, ORANGE, dots, start


def residuals(fitted: Array, errors: Array, ax: Any = None) -> Any:
    ax = start(ax, "predicted", "actual - predicted")
    dots(ax, fitted, errors)
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def predicted_against_actual(actual: Array, predicted: Array, ax: Any = None) -> Any:
    ax = start(ax, "actual", "predicted")
    dots(ax, actual, predicted)
    ax.axline((actual.mean(), actual.mean()), slope=1, color=GREY, linewidth=1)
    return ax


def quantiles(studentized: Array, ax: Any = None) -> Any:
    ax = start(ax, "normal quantile", "studentised residual")
    values = np.sort(studentized[np.isfinite(studentized)])
    dots(ax, ndtri((np.arange(len(values)) + 0.5) / len(values)), values)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=1)
    return ax


def influence(effects: RowEffects, ax: Any = None) -> Any:
    ax = start(ax, "leverage", "studentised residual", "Numbered: the rows with the largest Cook's distance")
    dots(ax, effects.leverage, effects.studentized)
    ax.axhline(0, color=GREY, linewidth=1)
    for row in np.argsort(-np.nan_to_num(effects.cooks_distance))[:3]:
        point = effects.leverage[row], effects.studentized[row]
        ax.plot(*point, "o", color=ORANGE)
        ax.annotate(str(row), point, xytext=(5, 3), textcoords="offset points", fontsize="small")
    return ax
