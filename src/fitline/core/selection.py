"""Subsets of a source's rows, described so that each chunk can find its own share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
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
        places, start = _places(self.n, self.seed, rows.offset, len(rows)), self.start % self.n
        stop = start + self.stop - self.start
        return np.flatnonzero((places >= start) & (places < stop) | (places < stop - self.n))


@lru_cache(maxsize=1)  # all the selections of one shuffle visit a chunk in turn
def _places(n: int, seed: int, offset: int, length: int) -> Array:
    return _permute(np.arange(offset, offset + length), n, seed)


def _permute(values: Array, n: int, seed: int) -> Array:
    side = math.isqrt(n) + 2
    halves = list(np.divmod(values, side))
    for turn in range(6):
        shifts = (scramble(np.arange(side), 6 * seed + turn) % np.uint64(side)).astype(np.intp)
        halves[turn % 2] = np.tile(np.arange(side), 2)[halves[turn % 2] + shifts[halves[1 - turn % 2]]]
    result: Array = halves[0] * side + halves[1]
    if (outside := result >= n).any():  # walk on until the value is a place again
        result[outside] = _permute(result[outside], n, seed)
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
    return joined(source.reduce(partial(_select, selection), add))


def joined(chunks: list[Rows]) -> Rows:
    weights = None if chunks[0].weights is None else np.concatenate([chunk.selected_weights() for chunk in chunks])
    x, y = np.vstack([chunk.matrix() for chunk in chunks]), np.vstack([chunk.targets for chunk in chunks])
    return Rows(x, y, weights, chunks[0].names)


def _select(selection: Selection, rows: Rows) -> list[Rows]:
    return [rows.take(selection(rows)).chunk(slice(None))]
