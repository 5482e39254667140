"""What all plots share."""

from typing import Any

import numpy as np

from fitline.core.types import Array
from fitline.errors import InputError

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"  # distinct under colour blindness
_MOST_POINTS = 4000


def panels(count: int, ax: Any = None, **options: Any) -> list[Any]:
    if ax is None:
        from matplotlib import pyplot

        columns = 2 if count == 4 else min(count, 3)
        rows = -(-count // columns)
        figure = pyplot.figure(figsize=(6.4, 4.4) if count == 1 else (4.4 * columns, 3.6 * rows), layout="constrained")
        return [figure.add_subplot(rows, columns, i + 1, **options) for i in range(count)]
    if len(axes := list(np.ravel(ax))) != count:
        raise InputError(f"This plot has {count} panel(s), but ax holds {len(axes)}. Pass one for each.")
    return axes


def start(ax: Any, x: str, y: str, title: str = "") -> Any:
    """A labelled panel. Labels may be users' text, in which `$` starts no formula."""
    ax = panels(1, ax)[0]
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.set_title(title, parse_math=False, fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def legend(ax: Any, **options: Any) -> None:
    for text in ax.legend(framealpha=0.85, edgecolor="none", **options).get_texts():
        text.set_parse_math(False)


def dots(ax: Any, x: Array, y: Array, **options: Any) -> None:
    """A scatter of at most a few thousand points, which always include the extreme ones."""
    if len(x) > _MOST_POINTS:
        extremes = [np.argpartition(np.nan_to_num(sign * values), 50)[:50] for values in (x, y) for sign in (1, -1)]
        shown = np.unique(np.concatenate([np.random.default_rng(0).integers(len(x), size=_MOST_POINTS), *extremes]))
        x, y = x[shown], y[shown]
    many = len(x) > 600
    ax.scatter(
        x,
        y,
        **{"s": 7 if many else 14, "alpha": 0.3 if many else 0.6, "color": BLUE, "linewidths": 0, "rasterized": many}
        | options,
    )
