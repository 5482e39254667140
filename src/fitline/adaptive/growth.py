"""Blocks for what the rows behind a structure lacked: other levels, and columns that did not vary in them."""

from collections.abc import Sequence

import numpy as np

from fitline.adaptive.blocks import Block, Levels, Line
from fitline.adaptive.inputs import INDICATORS, NUMBER, Input
from fitline.adaptive.products import Features
from fitline.core.digest import Digest
from fitline.core.ranges import Ranges
from fitline.core.types import Array


def further_blocks(inputs: Sequence[Input], features: Features, low: Array, high: Array, seen: Digest) -> list[Block]:
    """Blocks whose features were all 0 in those rows, where each input lay between its `low` and `high`."""
    met: dict[int, set[float]] = {}
    for block in features.blocks:
        if isinstance(block, Levels):
            met.setdefault(block.input, set()).update(block.values.tolist())
    blocks: list[Block] = []
    for place, (kind, columns, *_) in enumerate(inputs):
        first, last = float(seen.ranges.low[columns.start]), float(seen.ranges.high[columns.start])
        if kind == NUMBER and low[place] == high[place] and first < last:
            blocks.append(Line(place, float(low[place]), (last - first) / 2, 0, 0).covering(first, last))
        elif kind == INDICATORS:
            has_reference = seen.column_means[columns].sum() < 1 - 1e-12
            present = np.flatnonzero(np.append(has_reference, seen.ranges.high[columns] == 1))
            new = [code for code in present.tolist() if code not in met.get(place, {0})]
            blocks += [Levels(place, np.array([code], float), np.zeros(1)) for code in new]
    return blocks


def with_wider_lines(inputs: Sequence[Input], features: Features, ranges: Ranges) -> list[Block]:
    blocks = []
    for block in features.blocks:
        column = inputs[block.input].columns.start
        low, high = float(ranges.low[column]), float(ranges.high[column])
        blocks.append(block.covering(low, high) if isinstance(block, Line) else block)
    return blocks
