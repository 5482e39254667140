"""Subsets of a source's rows, described so that each chunk can find its own share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from fitline.core.rows import Rows, Source
from fitline.core.types import Array

Selection = Callable[[Rows], Array]  # from a chunk to the positions in it that are selected


def scramble(values: Array, key: int) -> Array:
    """Unsigned 64-bit integers that look random, and depend only on `values` and `key`."""
    mixed = (values.astype(np.uint64) + np.uint64((key + 1) * 0x9E3779B97F4A7C15 % 2**64)) * np.uint64(
        0xD6E8FEB86659FD93
    )
    mixed ^= mixed >> np.uint64(32)
    mixed *= np.uint64(0xD6E8FEB86659FD93)
    mixed ^= mixed >> np.uint64(32)
    return np.asarray(mixed)


@dataclass(frozen=True)
class Shuffled:
    """The rows at places `start` to `stop` of a seeded shuffle of all n, going round at the end.

    The shuffle is a Feistel permutation: any part of it can be computed without the rest, so the
    selection is the same however the rows are chunked, and takes no memory for rows elsewhere.
    """

    n: int
    seed: int
    start: int
    stop: int

    def __call__(self, rows: Rows) -> Array:
        if self.stop - self.start <= len(rows):
            chosen = np.sort(self._permute(np.arange(self.start, self.stop) % self.n, forward=True)) - rows.offset
            return np.asarray(chosen[(chosen >= 0) & (chosen < len(rows))])
        places = self._permute(rows.offset + np.arange(len(rows)), forward=False)
        return np.flatnonzero((places - self.start) % self.n < self.stop - self.start)

    def _permute(self, values: Array, forward: bool) -> Array:
        side = int(np.ceil(np.sqrt(self.n))) + 1
        halves = list(np.divmod(values, side))
        for turn in range(6) if forward else range(5, -1, -1):
            shifts = (scramble(np.arange(side), 6 * self.seed + turn) % np.uint64(side)).astype(np.intp)
            moved = halves[turn % 2] + (shifts if forward else side - shifts)[halves[1 - turn % 2]]
            halves[turn % 2] = moved - side * (moved >= side)
        result: Array = halves[0] * side + halves[1]
        if (outside := result >= self.n).any():  # walk on until the value is a row again
            result[outside] = self._permute(result[outside], forward)
        return result


@dataclass(frozen=True, eq=False)
class Listed:
    """The rows with these numbers, which are in rising order."""

    numbers: Array

    def __call__(self, rows: Rows) -> Array:
        start, stop = np.searchsorted(self.numbers, [rows.offset, rows.offset + len(rows)])
        return np.asarray(self.numbers[start:stop] - rows.offset)


def collect(source: Source, selection: Selection) -> Rows:
    """The selected rows, brought into memory."""
    chunks = source.reduce(partial(_select, selection), add)
    weights = None if chunks[0].weights is None else np.concatenate([chunk.selected_weights() for chunk in chunks])
    x, y = np.vstack([chunk.matrix() for chunk in chunks]), np.vstack([chunk.targets for chunk in chunks])
    return Rows(x, y, weights, chunks[0].names)


def _select(selection: Selection, rows: Rows) -> list[Rows]:
    return [rows.take(selection(rows)).chunk(slice(None))]
