"""A component of the adaptive model, with its band."""

from itertools import product
from typing import Any

import numpy as np

from fitline.core.types import Array
from fitline.diagnostics.components import Component
from fitline.views.plots.style import BLUE, GREEN, GREY, ORANGE, legend, start
from fitline.views.text import number, printable

_MOST_LEVELS = 12
_COLOURS = BLUE, ORANGE, GREEN, "#cc79a7"


def draw(component: Component, target: str, ax: Any = None) -> Any:
    """The effect along one column, with a line for each of a few values of any others."""
    lengths = [np.inf if _is_number(values) and len(values) > 2 else len(values) for values in component.values]
    along = int(np.argmax(lengths))
    others = [axis for axis in range(len(lengths)) if axis != along]
    name, values = printable(component.columns[along], 40), component.values[along]
    title = f"{printable(component.name, 36)}: {component.share:.1%}"
    adds = f"added to {printable(target, 24)}"
    is_curve = _is_number(values) and len(values) > 2
    ax = start(ax, name, adds, title) if is_curve else start(ax, adds, name, title)
    shown = np.arange(len(values)) if is_curve else _strongest(component, along, _MOST_LEVELS)
    cells = list(product(*(_few(component, axis, 4 // len(others)) for axis in others)))
    arrays = [np.moveaxis(array, along, -1) for array in (component.effect, component.lower, component.upper)]
    for line, (cell, colour) in enumerate(zip(cells, _COLOURS, strict=False)):
        effect, lower, upper = (array[cell][shown] for array in arrays)
        label = ", ".join(_text(component.values[axis][place]) for axis, place in zip(others, cell, strict=True))
        if is_curve:
            ax.plot(values, effect, color=colour, label=label.lstrip("_"))
            ax.fill_between(values, lower, upper, color=colour, alpha=0.18, linewidth=0)
        else:
            heights = np.arange(len(shown)) + 0.16 * (line - (len(cells) - 1) / 2)
            ax.plot(effect, heights, "o", color=colour, markersize=4, label=label.lstrip("_"))
            ax.hlines(heights, lower, upper, color=colour, alpha=0.5)
    (ax.axhline if is_curve else ax.axvline)(0, color=GREY, linewidth=0.7)
    if not is_curve:
        ax.set_yticks(range(len(shown)), [_text(value) for value in values[shown]], parse_math=False)
        ax.set_ylim(len(shown) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    if others:
        heading = ", ".join(printable(component.columns[axis], 16) for axis in others)
        legend(ax, title=heading, fontsize="x-small", title_fontsize="x-small")
        ax.get_legend().get_title().set_parse_math(False)
    return ax


def _is_number(values: Array) -> bool:
    return bool(values.dtype != object)


def _text(value: str | float) -> str:
    return printable(value, 20) if isinstance(value, str) else number(value, 3)


def _few(component: Component, axis: int, most: int) -> list[int]:
    """Places along an axis: a number's low, middle and high values, or the levels that matter most."""
    count = len(component.values[axis])
    if not _is_number(component.values[axis]) or count <= most:
        return list(_strongest(component, axis, most))
    return [round(share * (count - 1)) for share in np.linspace(0.15, 0.85, min(most, 3))]


def _strongest(component: Component, axis: int, most: int) -> Array:
    sizes = abs(np.moveaxis(component.effect, axis, 0)).reshape(len(component.values[axis]), -1).max(axis=1)
    return np.sort(np.argsort(-sizes, kind="stable")[:most])
