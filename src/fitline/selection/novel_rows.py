"""Held-out rows that their split's training rows do not cover: beyond the range, or at an unseen level.

A digest scores every row on the bare polynomial. `predict` treats these rows otherwise, so they are scored again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.subsets import Subset, joined
from fitline.core.types import Array
from fitline.fitting.predictor import BasePredictor
from fitline.fitting.spec import Spec
from fitline.selection.splits import Split

_MOST_HELD = 1000  # novel rows of a split that are brought into memory
_ABSENT = 1e-12  # a level's share, up to rounding


class UnseenLevels(NamedTuple):
    """A category with levels that only held-out rows have."""

    columns: range
    shares: Array  # each column's in training

    def rows(self, chunk: Rows) -> Array:
        values = np.column_stack([chunk.column(j) for j in self.columns])
        at_unseen = (values[:, self.shares < _ABSENT] == 1).any(axis=1)
        at_reference = ~values.any(axis=1)
        return np.asarray(at_unseen | at_reference if self.shares.sum() > 1 - _ABSENT else at_unseen)


@dataclass(frozen=True, eq=False)
class Novelty:
    """What is new in a split's held-out rows, as its two digests tell."""

    ranges: Ranges  # of the training rows
    exceeded: Array  # the columns in which some held-out row lies beyond them
    unseen: list[UnseenLevels]

    @classmethod
    def of(cls, split: Split, spec: Spec, range_matters: bool) -> Novelty:
        ranges, test = split.train.ranges, split.test.ranges
        exceeded = np.flatnonzero((test.low < ranges.low) | (test.high > ranges.high))
        unseen = []
        if spec.preparation:
            trained, tested = split.train.column_means, split.test.column_means
            for span in spec.preparation.category_spans:
                train_shares, test_shares = (np.r_[1 - means[span].sum(), means[span]] for means in (trained, tested))
                if ((train_shares < _ABSENT) & (test_shares > _ABSENT)).any():
                    unseen.append(UnseenLevels(span, np.clip(trained[span], 0, 1)))
        return cls(ranges, exceeded if range_matters else exceeded[:0], unseen)

    def __bool__(self) -> bool:
        return bool(len(self.exceeded) or self.unseen)

    def rows(self, rows: Rows) -> Array:
        """True for each novel row."""
        novel = self.at_unseen_level(rows)
        for j in self.exceeded:
            values = rows.column(j)
            novel |= (values < self.ranges.low[j]) | (values > self.ranges.high[j])
        return novel

    def at_unseen_level(self, rows: Rows) -> Array:
        unseen = np.zeros(len(rows), bool)
        for levels in self.unseen:
            unseen |= levels.rows(rows)
        return unseen

    def predict(self, predictor: BasePredictor, rows: Rows) -> Array:
        """Predictions as a model of the training rows makes them, for which an unseen level is the training mix."""
        if not self.unseen:
            return predictor.unchecked(rows)
        return rows.map(lambda chunk: predictor.unchecked(self._with_mixes(chunk)), 4 * predictor.size)

    def _with_mixes(self, chunk: Rows) -> Rows:
        x = np.array(chunk.matrix())
        for levels in self.unseen:
            x[levels.rows(chunk), levels.columns.start : levels.columns.stop] = levels.shares
        return replace(chunk, x=x)


def novel_rows(source: Source, splits: Sequence[Split], novelties: Sequence[Novelty]) -> list[Rows | None]:
    """Each split's novel rows, in memory. None where there are none, or too many to hold."""
    if not any(novelties):
        return [None] * len(splits)
    wanted = [(split.held_out, novelty) for split, novelty in zip(splits, novelties, strict=True)]
    found = source.reduce(partial(_novel_chunks, wanted), _join)
    return [joined(chunks) if 0 < sum(map(len, chunks)) <= _MOST_HELD else None for chunks in found]


def _novel_chunks(wanted: list[tuple[Subset, Novelty]], rows: Rows) -> list[list[Rows]]:
    found: list[list[Rows]] = [[] for _ in wanted]
    for part in rows.parts():
        found = _join(found, [_novel_chunk(part, *pair) for pair in wanted])
    return found


def _novel_chunk(part: Rows, subset: Subset, novelty: Novelty) -> list[Rows]:
    if not novelty:
        return []
    held_out = part.take(subset(part))
    index = np.flatnonzero(novelty.rows(held_out) & (held_out.selected_weights() > 0))
    return [held_out.take(index[: _MOST_HELD + 1]).chunk(slice(None))] if len(index) else []


def _join(first: list[list[Rows]], second: list[list[Rows]]) -> list[list[Rows]]:
    return [a if sum(map(len, a)) > _MOST_HELD else a + b for a, b in zip(first, second, strict=True)]
