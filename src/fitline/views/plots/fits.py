"""Fitted curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitline.core.types import Array
from fitline.diagnostics.effects import Effect
from fitline.views.plots.style import BLUE, GREEN, GREY, ORANGE, dots, legend, start
from fitline.views.text import printable


def over_data(
    x: Array,
    y: Array,
    grid: Array,
    curves: Mapping[str, Array],
    trained: tuple[float, float] | None,
    title: str,
    name: str,
    ax: Any = None,
) -> Any:
    ax = start(ax, name, "y", title)
    dots(ax, x, y)
    for (label, values), style in zip(
        curves.items(), ({"color": ORANGE}, {"color": GREEN, "linestyle": "--"}), strict=False
    ):
        ax.plot(grid, values, label=label, **style)
    if trained:
        ax.axvspan(*trained, color=GREY, alpha=0.15, linewidth=0, label="training range")
    # A polynomial that leaves for infinity must not flatten the data.
    reach, (low, high) = 1.5 * np.ptp(y) or 1, ax.get_ylim()
    drawn = np.concatenate([y, *curves.values()]).clip(y.min() - reach, y.max() + reach)
    margin = 0.05 * np.ptp(drawn) or 1
    ax.set_ylim(max(low, drawn.min() - margin), min(high, drawn.max() + margin))
    if trained or len(curves) > 1:
        legend(ax)
    return ax


def effect(shown: Effect, target: str, ax: Any = None) -> Any:
    """The mean prediction as one column changes."""
    name, target = printable(shown.column, 40), printable(target, 40)
    if shown.kind != "text":
        ax = start(ax, name, target)
        ax.plot(shown.values, shown.predictions, color=BLUE, marker="o" if len(shown.values) < 13 else "")
        if shown.kind == "date":
            ax.tick_params(axis="x", labelrotation=30)
        else:
            ax.locator_params(axis="x", nbins=4)
        return ax
    ax = start(ax, target, name)
    ax.plot(shown.predictions, range(len(shown.values)), "o", color=BLUE)
    ax.set_yticks(range(len(shown.values)), [printable(str(level), 20) for level in shown.values], parse_math=False)
    ax.locator_params(axis="x", nbins=3)  # long numbers would collide in so small a panel
    ax.set_ylim(len(shown.values) - 0.5, -0.5)
    return ax
