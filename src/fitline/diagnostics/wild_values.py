"""One value so far from the rest that it can mislead a verdict, as a mistyped one is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.core.digest import digest_rows, merge, require_rows
from fitline.core.rows import Rows, Source
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.diagnostics.verdict import FEWEST_ROWS, Verdict
from fitline.notes import note


class Cell(NamedTuple):
    share: float  # of its column's variance
    row: int
    column: int | None  # None for the target
    value: float


def is_poor(verdict: Verdict) -> bool:
    """Whether no model that was tried scores well, which one wild value can bring about."""
    return not verdict.cv_r2 + verdict.gain >= 0.5


def with_wild_value(verdict: Verdict, source: Source, locate: Callable[[Cell], str]) -> Verdict:
    """The verdict, whose next step becomes a check of such a value if the score is poor. `locate` words its place."""
    if not is_poor(verdict) or len(source) < FEWEST_ROWS or not (cell := _dominant_cell(source)):
        return verdict
    template = "Check $place: its value $value is so far from the rest that it can hide a relation."
    return replace(verdict, next_step=note("wild_value", template, place=locate(cell), value=cell.value))


def _dominant_cell(source: Source) -> Cell | None:
    """A value that by itself makes up most of its column's variance."""
    digest = require_rows(source.reduce(partial(digest_rows, terms=Terms(source.n_columns), rough=True), merge))
    means = np.r_[digest.column_means, digest.target_mean]
    spreads = np.sqrt(np.r_[digest.column_squares, digest.total_squares])
    is_constant = np.r_[digest.ranges.low == digest.ranges.high, np.zeros(len(digest.target_mean), bool)]
    spreads[is_constant | (spreads == 0)] = np.inf
    cells: list[Cell] = source.reduce(partial(_farthest, means, spreads), add)
    cell = max(cells, key=lambda cell: cell.share)
    return cell if cell.share > 0.5 else None


def _farthest(means: Array, spreads: Array, rows: Rows) -> list[Cell]:
    cells = []
    for span in rows.spans(cells=4 * rows.n_columns):
        chunk = rows.chunk(span)
        values = np.hstack([chunk.matrix(), chunk.targets])
        shares = ((values - means) / spreads) ** 2 * chunk.selected_weights()[:, None]
        features = shares[:, : rows.n_columns]
        is_indicator = (values.min(axis=0) >= 0) & np.isin(values.max(axis=0), (0, 1))
        features[:, is_indicator[: rows.n_columns]] = 0  # a rare category is no typing error
        row, column = divmod(int(shares.argmax()), shares.shape[1])
        feature = column if column < rows.n_columns else None
        cells.append(Cell(shares[row, column], rows.offset + span.start + row, feature, float(values[row, column])))
    return cells
