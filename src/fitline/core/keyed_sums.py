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
        scrambled, values, room = scramble(keys, 0).view(np.int64), np.ascontiguousarray(values), 2**16
        while True:  # a small table stays in the cache
            firsts, sums = np.empty(room, np.intp), np.zeros((min(room, len(keys)), values.shape[1]))
            if (count := _add_by_key(scrambled, values, np.zeros((2 * room, 2), np.int64), firsts, sums)) >= 0:
                return cls(keys[firsts[:count]], sums[:count].copy())
            room *= 8

    def merge(self, other: KeyedSums) -> KeyedSums:
        return KeyedSums.of(np.concatenate([self.keys, other.keys]), np.concatenate([self.sums, other.sums]))


@kernel
def _add_by_key(keys: Array, values: Array, slots: Array, firsts: Array, sums: Array) -> int:
    """Add each row of `values` to the row of `sums` for its key. Return how many keys there are, or -1 if too many.

    `slots` is a hash table of keys and those rows, counted from 1. `firsts` gets the first row of values with each key.
    """
    count, mask = 0, len(slots) - 1
    for row in range(len(keys)):
        slot = keys[row] & mask
        while slots[slot, 1] and slots[slot, 0] != keys[row]:
            slot = (slot + 1) & mask
        if not slots[slot, 1]:
            if count == len(firsts):
                return -1
            firsts[count] = row
            count += 1
            slots[slot, 0], slots[slot, 1] = keys[row], count
        place = slots[slot, 1] - 1
        for column in range(values.shape[1]):
            sums[place, column] += values[row, column]
    return count
