"""Sums of rows of numbers under each key, in memory that grows with the keys and not with the rows."""

from dataclasses import dataclass

import numpy as np

from fitline.core.compiling import kernel
from fitline.core.keys import scramble
from fitline.core.types import Array


@dataclass(frozen=True, eq=False)
class KeyedSums:
    keys: Array  # unsigned 64-bit, in the order in which they came
    sums: Array  # keys × columns

    @classmethod
    def of(cls, keys: Array, values: Array) -> KeyedSums:
        slots, firsts = np.zeros(2 << len(keys).bit_length(), np.int32), np.empty(len(keys), np.intp)
        sums = np.zeros(values.shape)
        count = _add_by_key(scramble(keys, 0).view(np.int64), np.ascontiguousarray(values), slots, firsts, sums)
        return cls(keys[firsts[:count]], sums[:count].copy())

    def merge(self, other: KeyedSums) -> KeyedSums:
        return KeyedSums.of(np.concatenate([self.keys, other.keys]), np.concatenate([self.sums, other.sums]))


@kernel
def _add_by_key(keys: Array, values: Array, slots: Array, firsts: Array, sums: Array) -> int:
    """Add each row of `values` to the row of `sums` for its key, and return how many keys there are.

    `slots` is a hash table of those rows, counted from 1, and `firsts` gets the first row of values with each key.
    """
    count, mask = 0, len(slots) - 1
    for row in range(len(keys)):
        slot = keys[row] & mask
        while slots[slot] and keys[firsts[slots[slot] - 1]] != keys[row]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            firsts[count] = row
            count += 1
            slots[slot] = count
        for column in range(values.shape[1]):
            sums[slots[slot] - 1, column] += values[row, column]
    return count
