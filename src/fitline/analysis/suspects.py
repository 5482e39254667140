"""What in the rows themselves can mislead a verdict: one wild value, or weights that rest on a few rows."""

from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.analysis.search import Search
from fitline.core.rows import Rows, Source
from fitline.core.types import Array


class Cell(NamedTuple):
    share: float  # of its column's variance
    row: int
    column: int | None  # None for the target
    value: float


def effective_share(source: Source) -> float:
    """Kish's effective number of rows over the actual one: 1 for equal weights, and less the more they differ."""
    count, total, squares = source.reduce(_weight_sums, add)
    return float(total / squares * total / count)


def _weight_sums(rows: Rows) -> Array:
    if rows.weights is None:
        return np.full(3, float(len(rows)))
    weights = np.asarray(rows.selected_weights(), np.float64)
    return np.array([np.count_nonzero(weights), weights.sum(), weights @ weights])


def dominant_cell(search: Search) -> Cell | None:
    """A value that by itself makes up most of its column's variance, as a mistyped one does."""
    _, train, test = search.splits[0]
    digest = train.at_degree(1).merge(test.at_degree(1))
    center, scale = np.r_[digest.basis.center, digest.target.center], np.r_[digest.basis.scale, digest.target.scale]
    means = center + scale * digest.factor[0, 1:] / digest.factor[0, 0]
    spreads = scale * np.linalg.norm(digest.factor[1:, 1:], axis=0)
    cells = search.source.reduce(partial(_farthest, means, np.where(spreads > 0, spreads, np.inf)), add)
    cell: Cell = max(cells, key=lambda cell: cell.share)
    return cell if cell.share > 0.5 else None


def _farthest(means: Array, spreads: Array, rows: Rows) -> list[Cell]:
    cells = []
    for span in rows.spans(cells=4 * rows.n_columns):
        chunk = rows.chunk(span)
        values = np.hstack([chunk.matrix(), chunk.targets])
        shares = ((values - means) / spreads) ** 2 * chunk.selected_weights()[:, None]
        features = shares[:, : rows.n_columns]
        features[:, np.isin(values[:, : rows.n_columns], (0, 1)).all(axis=0)] = 0  # a rare category is no typing error
        row, column = divmod(int(shares.argmax()), shares.shape[1])
        feature = column if column < rows.n_columns else None
        cells.append(Cell(shares[row, column], rows.offset + span.start + row, feature, values[row, column]))
    return cells
