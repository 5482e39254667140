"""How descent goes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitline.diagnostics.cost_surface import Surface
from fitline.errors import InputError
from fitline.views.plots.style import GREEN, ORANGE, legend, panels, start

_AXES = "θ₀ (intercept)", "θ₁ (slope)"


def cost(histories: Mapping[str, Any], ax: Any = None) -> Any:
    ax = start(ax, "iteration", "cost J")
    for label, history in histories.items():
        ax.plot(history, label=label, marker="." if len(history) < 60 else "")
    if all(min(history) > 0 for history in histories.values()):
        ax.set_yscale("log")
    ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    legend(ax)
    return ax


def contours(shown: Surface, ax: Any = None) -> Any:
    ax = start(ax, *_AXES, "Contours of the cost J")
    low, high = shown.costs.min(), shown.costs.max()
    levels = low + (high - low) * np.geomspace(1e-3, 1, 9)[:-1]
    lines = ax.contour(
        shown.intercepts, shown.slopes, shown.costs, levels, cmap="Blues_r", norm="log", vmax=high * 30, linewidths=1
    )
    ax.clabel(lines, fmt="%.3g", fontsize="x-small")
    ax.plot(*shown.path[:, :2].T, ".-", color=ORANGE, markersize=4, linewidth=1, label="descent")
    ax.plot(*shown.optimum, "*", color=GREEN, markersize=13, label="optimum")
    legend(ax)
    return ax


def surface(shown: Surface, ax: Any = None) -> Any:
    ax = panels(1, ax, projection="3d")[0]
    if ax.name != "3d":
        raise InputError("A surface needs an ax made with projection='3d'.")
    ax.computed_zorder = False  # keep the path in front
    ax.plot_surface(shown.intercepts, shown.slopes, shown.costs, cmap="Blues_r", alpha=0.7, linewidth=0)
    ax.plot(*shown.path.T, ".-", color=ORANGE, markersize=4, linewidth=1)
    ax.set(xlabel=_AXES[0], ylabel=_AXES[1], zlabel="cost J")
    ax.set_box_aspect(None, zoom=0.88)
    return ax
