"""The adaptive model's components as a table, and as JSON."""

from collections.abc import Sequence

import numpy as np

from fitline.diagnostics.components import Component
from fitline.storage.fields import Document, fields
from fitline.views.summary import Grid
from fitline.views.text import number, printable


def component_grid(components: Sequence[Component]) -> Grid:
    rows = [
        [
            printable(each.name, 60),
            f"{each.share:.1%}",
            *_end(each, each.effect.argmin()),
            *_end(each, each.effect.argmax()),
        ]
        for each in components
    ]
    return Grid(["component", "share", "least", "at", "most", "at"], rows)


def _end(component: Component, cell: np.intp) -> tuple[str, str]:
    """The effect at one cell of its grid, and where that is."""
    places = np.unravel_index(cell, component.effect.shape)
    values = (axis[place] for axis, place in zip(component.values, places, strict=True))
    width = 16 // len(places)
    where = ", ".join(
        printable(value, width) if isinstance(value, str) else number(value, 4).replace(",", "") for value in values
    )
    effect = float(component.effect.flat[cell])
    return ("+" if effect > 0 else "") + number(effect, 3), where


def component_json(component: Component) -> Document:
    return fields(component, "columns share values effect lower upper")
