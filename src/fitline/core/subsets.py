"""Subsets of a source's rows, described so that each chunk can find its own share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import add

import numpy as np

from fitline.core.keys import Key, given_key, scramble
from fitline.core.rows import Rows, Source, spaced
from fitline.core.threads import spread
from fitline.core.types import Array

Subset = Callable[[Rows], Array]  # from a chunk to the positions in it that are selected

_IN_CACHE = 2**15  # rows that are shuffled at a time
MOST_SAMPLED = 50_000
_MOST_HELD_CELLS = 16_000_000
_MOST_SAMPLED_CELLS = 4_000_000


def sample_size(n_columns: int) -> int:
    """How many rows stand in for all, where rows must be held in memory."""
    return min(MOST_SAMPLED, max(5000, _MOST_SAMPLED_CELLS // n_columns))


@dataclass(frozen=True)
class Shuffled:
    """The rows at places `start` to `stop` of a seeded shuffle of all n, going round at the end.

    The shuffle is a Feistel permutation: any part of it can be computed without the rest, so the
    subset is the same however the rows are chunked, and takes no memory for rows elsewhere.
    """

    n: int
    seed: int
    start: int
    stop: int

    def __call__(self, rows: Rows) -> Array:
        places, start = _places(self.n, self.seed, rows.offset, len(rows)), self.start % self.n
        stop = start + self.stop - self.start
        return np.flatnonzero((places >= start) & (places < stop) | (places < stop - self.n))


@lru_cache(maxsize=1)  # all the subsets of one shuffle visit a chunk in turn
def _places(n: int, seed: int, offset: int, length: int) -> Array:
    side = math.isqrt(n) + 2
    shifts = [(scramble(np.arange(side), 6 * seed + turn) % np.uint64(side)).astype(np.intp) for turn in range(6)]
    places = np.arange(offset, offset + length, dtype=np.int32 if side**2 < 2**31 else np.int64)
    for start in range(0, length, _IN_CACHE):
        places[start : start + _IN_CACHE] = _permute(places[start : start + _IN_CACHE], n, shifts)
    return places


def _permute(values: Array, n: int, shifts: list[Array]) -> Array:
    """Each value is a cell of a square, whose row and column take turns to shift each other."""
    side = len(shifts[0])
    wrapped = np.tile(np.arange(side), 2)
    row = (values // side).astype(np.intp)
    column = values - row * side
    for row_shifts, column_shifts in zip(shifts[::2], shifts[1::2], strict=True):
        row = wrapped.take(row + row_shifts.take(column))
        column = wrapped.take(column + column_shifts.take(row))
    result: Array = row * side + column
    if (outside := result >= n).any():  # walk on until the value is a place again
        result[outside] = _permute(result[outside], n, shifts)
    return result


@dataclass(frozen=True, eq=False)
class Listed:
    """The rows with these numbers, which are in rising order."""

    numbers: Array

    def __call__(self, rows: Rows) -> Array:
        start, stop = np.searchsorted(self.numbers, [rows.offset, rows.offset + len(rows)])
        return np.asarray(self.numbers[start:stop] - rows.offset)


@dataclass(frozen=True, eq=False)
class Partition:
    """Deals rows into pieces, by way of their keys."""

    key: Key
    piece_of_key: Callable[[Array], Array]

    def piece(self, number: int) -> Subset:
        return partial(_rows_of_piece, self, number)


def _rows_of_piece(partition: Partition, number: int, rows: Rows) -> Array:
    # All the pieces of a partition visit a chunk in turn, so the chunk remembers how it was dealt.
    dealt = rows.__dict__.get("_dealt")
    if dealt is None or dealt[0] is not partition:
        dealt = rows.__dict__["_dealt"] = partition, partition.piece_of_key(partition.key(rows))
    return np.flatnonzero(dealt[1] == number)


def row_numbers(source: Source, subsets: Sequence[Subset]) -> list[Array]:
    """For each subset, the numbers of its rows in the whole source."""
    chunks = source.reduce(partial(_row_numbers, subsets), add)
    return [np.concatenate(numbers) for numbers in zip(*chunks, strict=True)]


def _row_numbers(subsets: Sequence[Subset], rows: Rows) -> list[list[Array]]:
    return [[rows.offset + subset(rows) for subset in subsets]]


def sample_of(source: Source, size: int, seed: int = 0) -> Rows:
    """A chunk of at most `size` rows of positive weight, spread evenly over any source."""
    return collect(source, Listed(spaced(len(source), size, seed))).chunk(slice(None)).without_zero_weights()


def weighted_sample_of(source: Source, size: int, seed: int = 0) -> Rows:
    """The same, but never empty, however few of the rows have weight."""
    sample = sample_of(source, size, seed)
    if len(source) > size and len(sample) < size // 8:
        sample = joined(source.reduce(partial(_own_sample, size), add)).sample(size)
    return sample


def _own_sample(size: int, rows: Rows) -> list[Rows]:
    return [rows.sample(size)]


def kept_rows(source: Source, is_kept: Callable[[Rows], Array]) -> Source:
    """The same rows, of which only those that pass a test have any weight."""
    return mapped(source, partial(_only_kept, is_kept))


def mapped(source: Source, change: Callable[[Rows], Rows]) -> Source:
    """The same number of rows and columns, with each chunk changed as it is read."""
    return change(source) if isinstance(source, Rows) else _Mapped(source, change)


def in_memory(source: Source, is_local: bool) -> Source:
    """The rows themselves if they are few enough, which spares their reading in each of many passes."""
    if isinstance(source, Rows) or not is_local or len(source) * (source.n_columns + 3) > _MOST_HELD_CELLS:
        return source
    chunks = source.reduce(lambda rows: [rows], add)
    columns = spread(lambda j: np.concatenate([chunk.column(j) for chunk in chunks]), range(source.n_columns))
    return joined(chunks, list(columns))


@dataclass(frozen=True)
class _Mapped:
    source: Source
    change: Callable[[Rows], Rows]

    @property
    def n_columns(self) -> int:
        return self.source.n_columns

    def __len__(self) -> int:
        return len(self.source)

    def reduce[T](self, work: Callable[[Rows], T], join: Callable[[T, T], T]) -> T:
        return self.source.reduce(partial(_on_changed, self.change, work), join)


def _on_changed[T](change: Callable[[Rows], Rows], work: Callable[[Rows], T], rows: Rows) -> T:
    return work(change(rows))


def _only_kept(is_kept: Callable[[Rows], Array], rows: Rows) -> Rows:
    assert rows.index is None
    return replace(rows, weights=rows.selected_weights() * is_kept(rows).astype(np.float64))


def collect(source: Source, subset: Subset) -> Rows:
    """The rows of a subset, in memory. Those that are there already are not copied."""
    if isinstance(source, Rows):
        return source.take(subset(source))
    return joined(source.reduce(partial(_gather, subset), add))


def joined(chunks: list[Rows], x: list[Array] | None = None) -> Rows:
    """The rows of several chunks, as one. Their features may have been joined already, as `x`."""
    first = chunks[0]
    return Rows(
        x=x or np.vstack([chunk.matrix() for chunk in chunks]),
        y=np.vstack([chunk.targets for chunk in chunks]),
        weights=None if first.weights is None else np.concatenate([chunk.selected_weights() for chunk in chunks]),
        names=first.names,
        keys=None if first.keys is None else np.concatenate([given_key(chunk) for chunk in chunks]),
    )


def _gather(subset: Subset, rows: Rows) -> list[Rows]:
    return [rows.take(subset(rows)).chunk(slice(None))]
