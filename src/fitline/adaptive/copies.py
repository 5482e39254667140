"""Copies of a row, which would pass for proof that its noise is real. They count as one row of their total weight."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitline.adaptive.inputs import Input
from fitline.core.keys import feature_key, row_key, target_key
from fitline.core.rows import Rows
from fitline.core.types import Array

_FEWEST = 5  # different rows


class Distinct(NamedTuple):
    rows: Rows  # one of each, at its own weight
    totals: Array | None  # the weight of each with its copies; None if none were merged

    @property
    def merged(self) -> Rows:
        return self.rows if self.totals is None else replace(self.rows, weights=self.totals)


def without_copies(chunk: Rows, inputs: Sequence[Input]) -> Distinct:
    _, first, places = np.unique(row_key(chunk), return_index=True, return_inverse=True)
    # Where each row has a level almost to itself, a formula or a table of rates gives the target.
    levels = sum(each.levels or len(each.columns) - 1 for each in inputs)
    if not max(_FEWEST, 1.5 * levels) <= len(first) < len(chunk):
        return Distinct(chunk, None)
    # Where equal features often have different targets, equal rows are only chance.
    by_chance = _equal_pairs(target_key(chunk)) / (len(chunk) * (len(chunk) - 1))
    if _equal_pairs(places) < (1 + by_chance) / 2 * _equal_pairs(feature_key(chunk)):
        return Distinct(chunk, None)
    return Distinct(chunk.take(first).chunk(slice(None)), np.bincount(places, chunk.selected_weights()))


def _equal_pairs(keys: Array) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1))
