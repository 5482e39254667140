"""Rows, each with the prediction of a fit that did not see it."""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from fitline.core.keys import scramble
from fitline.core.rows import Rows, Source
from fitline.core.subsets import MOST_SAMPLED, Listed, collect, sample_size
from fitline.core.types import Array
from fitline.selection.scoring import FoldModel


@dataclass(frozen=True, eq=False)
class HeldOut:
    """In the source's order."""

    rows: Rows
    actual: Array  # rows × targets
    predicted: Array
    weights: Array
    splits: Array  # for each row, which of the models predicted it
    at_unseen_level: Array  # True where that model had no row at one of its levels

    @property
    def residuals(self) -> Array:
        return np.asarray(self.actual - self.predicted)

    def without(self, unwanted: Array) -> HeldOut:
        kept = np.flatnonzero(~unwanted)
        return HeldOut(
            rows=self.rows.take(kept),
            actual=self.actual[kept],
            predicted=self.predicted[kept],
            weights=self.weights[kept],
            splits=self.splits[kept],
            at_unseen_level=self.at_unseen_level[kept],
        )


def hold_out(source: Source, models: list[FoldModel], count: int) -> HeldOut:
    """The predictions of each split's model for its held-out rows: all `count` of them, or a uniform sample."""
    most = MOST_SAMPLED if isinstance(source, Rows) else sample_size(source.n_columns)
    found = source.reduce(partial(_predict, models, most / count), add)
    numbers, splits, predicted, at_unseen_level = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.argsort(numbers, kind="stable")
    rows = collect(source, Listed(numbers[order]))
    return HeldOut(
        rows=rows,
        actual=rows.selected(rows.targets).astype(np.float64),
        predicted=predicted[order],
        weights=rows.selected_weights().astype(np.float64),
        splits=splits[order],
        at_unseen_level=at_unseen_level[order],
    )


def _predict(models: list[FoldModel], share: float, rows: Rows) -> list[tuple[Array, Array, Array, Array]]:
    found = []
    for part in rows.parts():
        wanted = part.selected_weights() > 0
        if share < 1:
            wanted &= scramble(part.offset + np.arange(len(part)), 7) < np.uint64(share * 2**64)
        for number, model in enumerate(models):
            index = model.held_out(part)
            if len(index := index[wanted[index]]):
                held_out = part.take(index)
                unseen = model.novelty.at_unseen_level(held_out)
                found.append((part.offset + index, np.full(len(index), number), model(held_out), unseen))
    return found
