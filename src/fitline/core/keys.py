"""Keys on rows: one number for each row, equal for rows that belong together.

A key depends on nothing but its own row, so it is the same in memory, in a stream and on a cluster.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b

import numpy as np

from fitline.core.rows import Rows, Source
from fitline.core.types import Array

Key = Callable[[Rows], Array]

_MULTIPLIER, _HALF = np.uint64(0xD6E8FEB86659FD93), np.uint64(32)
MOST_COUNTED = 4096  # different keys in a census


def scramble(values: Array, seed: int) -> Array:
    """Unsigned 64-bit integers that look random, and depend only on `values` and `seed`."""
    mixed = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for _ in range(2):
        mixed *= _MULTIPLIER
        mixed ^= mixed >> _HALF
    return mixed


def bits_of(values: Array) -> Array:
    """Numbers as unsigned integers that are equal just where the numbers are. Zero stays zero."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # adding turns -0.0 into 0.0
    bits ^= bits >> _HALF  # small whole numbers differ only in their high bits
    return bits


def text_keys(labels: Iterable[str]) -> Array:
    """A key for each text, the same in every process."""
    digests = (blake2b(label.encode(errors="replace"), digest_size=8).digest() for label in labels)
    return np.frombuffer(b"".join(digests), "<u8")


def combine(columns: list[Array]) -> Array:
    """One key for each row, from several columns of keys."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column, multiplier in zip(columns, _multipliers(len(columns)), strict=True):
        total += column * multiplier
    return total


def _multipliers(count: int) -> Array:
    return scramble(np.arange(count), 0) | np.uint64(1)


def given_key(rows: Rows) -> Array:
    """The keys that came with the rows, such as their groups or times."""
    assert rows.keys is not None
    return rows.selected(rows.keys)


def column_key(column: int, rows: Rows) -> Array:
    return rows.column(column)


def feature_key(rows: Rows) -> Array:
    """Equal for replicates: rows whose features are equal."""
    return rows.map(_feature_key, 0)


def _feature_key(chunk: Rows) -> Array:
    if isinstance(chunk.x, list):
        return combine([bits_of(column) for column in chunk.x])
    return np.asarray(bits_of(chunk.matrix()) @ _multipliers(chunk.n_columns))


def target_key(rows: Rows) -> Array:
    return combine([bits_of(column) for column in rows.selected(rows.targets).T])


def row_key(rows: Rows) -> Array:
    """Equal for copies: rows whose features and targets are equal."""
    return np.asarray(feature_key(rows) + scramble(target_key(rows), 1))


@dataclass(frozen=True, eq=False)
class Census:
    """The rows under each key: for every key if `complete`, and else for a random MOST_COUNTED of them.

    Keys are held scrambled and in rising order, which makes the first ones a sample that merges.
    """

    keys: Array
    counts: Array
    complete: bool
    largest: int  # rows under one key; a lower bound unless the census is complete

    def merge(self, other: Census) -> Census:
        keys, places = np.unique(np.r_[self.keys, other.keys], return_inverse=True)
        counts = np.bincount(places, np.r_[self.counts, other.counts]).astype(np.intp)
        return _first_keys(keys, counts, self.complete and other.complete, max(self.largest, other.largest))

    @property
    def rows_per_key(self) -> float:
        return float(self.counts.sum() / max(len(self.counts), 1))

    @property
    def repeats(self) -> bool:
        """Whether more than one row in a thousand shares its key with an earlier one."""
        return self.rows_per_key > 1.001


def census(source: Source, key: Key, seed: int) -> Census:
    """How many rows of positive weight have each key, in memory that does not grow with them."""
    return source.reduce(partial(_census, key, seed), Census.merge)


def scrambled_key(key: Key, seed: int, rows: Rows) -> Array:
    """Each row's key as a `Census` holds it."""
    keys = key(rows)
    return scramble(keys if keys.dtype == np.uint64 else bits_of(keys), seed)


def _census(key: Key, seed: int, rows: Rows) -> Census:
    found = Census(np.zeros(0, np.uint64), np.zeros(0, np.intp), True, 0)
    for part in rows.parts(2**18):
        keys = scrambled_key(key, seed, part)
        if part.weights is not None:
            keys = keys[part.selected_weights() > 0]
        if not found.complete:
            keys = keys[keys <= found.keys[-1]]
        own = _first_keys(*np.unique(keys, return_counts=True), True, 0)
        found = found.merge(own) if len(found.keys) else own
    return found


def _first_keys(keys: Array, counts: Array, complete: bool, largest: int) -> Census:
    return Census(
        keys=keys[:MOST_COUNTED].copy(),
        counts=counts[:MOST_COUNTED].copy(),
        complete=complete and len(keys) <= MOST_COUNTED,
        largest=max(largest, int(counts.max(initial=0))),
    )


def sums_by_key(keys: Array, values: Array) -> Array:
    """The sum of the values under each key, in the keys' rising order."""
    return np.bincount(np.unique(keys, return_inverse=True)[1], values)


def means_by_key(keys: Array, values: Array) -> Array:
    return np.asarray(sums_by_key(keys, values) / np.unique(keys, return_counts=True)[1])
