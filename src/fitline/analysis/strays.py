"""Held-out rows beyond their split's training range.

A digest scores them on the polynomial, which may explode there, while an automatic model goes on along
a line. They are few, so they are scored again one by one.
"""

from functools import partial

import numpy as np

from fitline.analysis.curve import Curve, straight_line
from fitline.core.digest import Digest
from fitline.core.evaluation import Evaluator
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.selection import Selection, joined
from fitline.core.types import Array
from fitline.solvers.objective import Objective
from fitline.solvers.ridge_path import ridge_path

_MOST_STRAYS = 1000  # in a split; more come from a trend, and then the polynomial's score stands


def find_strays(source: Source, splits: list[tuple[Selection, Ranges]]) -> list[Rows | None]:
    found = source.reduce(partial(_strays, splits), _join)
    return [joined(chunks) if chunks else None for chunks in found]


def _strays(splits: list[tuple[Selection, Ranges]], rows: Rows) -> list[list[Rows] | None]:
    found: list[list[Rows] | None] = [[] for _ in splits]
    for part in rows.parts():
        found = _join(found, [_outside(part.take(piece(part)), ranges) for piece, ranges in splits])
    return found


def _outside(rows: Rows, ranges: Ranges) -> list[Rows]:
    def is_outside(chunk: Rows) -> Array:
        flags = np.zeros(len(chunk), bool)
        flags[np.nonzero(ranges.excludes(chunk.matrix()))[0]] = True
        return flags & (chunk.selected_weights() > 0)

    index = np.flatnonzero(rows.map(is_outside, 0))[: _MOST_STRAYS + 1]
    return [rows.take(index).chunk(slice(None))] if len(index) else []


def _join(first: list[list[Rows] | None], second: list[list[Rows] | None]) -> list[list[Rows] | None]:
    both = [None if a is None or b is None else a + b for a, b in zip(first, second, strict=True)]
    return [None if chunks is None or sum(map(len, chunks)) > _MOST_STRAYS else chunks for chunks in both]


def rescored(squares: Array, strays: Rows, train: Digest, objective: Objective, alphas: Array, thetas: Array) -> Array:
    """Sums of squared errors (penalties × targets), with the strays on each penalty's line if that is closer."""
    line, flat = straight_line(train, objective), thetas.reshape(len(thetas), -1)
    lines = ridge_path(line.digest, objective, alphas).reshape(-1, flat.shape[1])
    y, weights = np.tile(strays.targets, len(alphas)), strays.selected_weights()
    curved, straight = Evaluator(train.basis, flat)(strays), Curve(train.basis, flat, line, lines).continued(strays)
    old, new = ((weights @ (values - y) ** 2).reshape(squares.shape) for values in (curved, straight))
    # Only an explosion is corrected: the line's own small error at these rows would hide an exact fit's.
    # Beyond a millionfold one, the subtraction would leave nothing but rounding.
    return np.asarray(squares - np.where(squares - old > 1e-6 * squares, np.maximum(old - new, 0), 0))
