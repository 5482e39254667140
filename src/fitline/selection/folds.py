"""Ways to cut rows into training and held-out parts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.core.keys import Census, Key, column_key, given_key, scrambled_key
from fitline.core.rows import Rows, Source
from fitline.core.subsets import Listed, Partition, Shuffled, Subset, row_numbers
from fitline.core.types import Array
from fitline.errors import InputError

SHUFFLED, REPLICATES, COPIES, GROUPS, LATER, GIVEN = "shuffled", "replicates", "copies", "groups", "later", "given"
LEFT_OUT = "left out"  # each row in turn, which takes no folds
FEW_KEYS = 15
_LUCK_OF_FEW_KEYS, _LUCK_OF_BLOCKS = 100.0, 2.0
_MOST_BALANCED = 1000  # keys; more even out by themselves
_MOST_TIMES = 200_000  # that are looked at, to find where blocks of time end


class Validation(NamedTuple):
    """How rows were held out."""

    kind: str  # one of the constants above
    splits: int
    column: str | None = None  # of the groups or the time


class Time(NamedTuple):
    name: str
    column: int | None  # among the features; None if the rows carry their times as keys

    @property
    def key(self) -> Key:
        return given_key if self.column is None else partial(column_key, self.column)


@dataclass(frozen=True)
class Folds:
    """Rows are cut into `pieces`, each digested once. Split i holds out piece i, and trains on `training[i]`."""

    pieces: list[Subset]
    training: list[tuple[int, ...]]
    kind: str
    column: str | None = None
    key: Key | None = None  # rows that share it are in one piece
    time: Time | None = None
    luck: float = 1.0  # how many times less error the best of many candidates may get from one lucky fold

    @property
    def validation(self) -> Validation:
        return Validation(self.kind, len(self.training), self.column)

    def row_numbers(self, source: Source) -> list[tuple[Array, Array]]:
        """Each split's training and held-out rows."""
        pieces = row_numbers(source, self.pieces)
        return [(np.concatenate([pieces[j] for j in parts]), pieces[i]) for i, parts in enumerate(self.training)]

    def for_all_rows(self, source: Source, seed: int) -> Folds:
        """Like these folds of a sample, for the rows that it was drawn from. Keys deal any rows as they are."""
        return shuffled_folds(len(source), len(self.pieces), seed) if self.kind == SHUFFLED else self


class FoldChoices(NamedTuple):
    strict: Folds
    lenient: Folds | None = None  # that share points between the folds, where fresh rows may share them too

    @property
    def for_one_model(self) -> Folds:
        """Where no degree is chosen, there is no swinging curve for the strict folds to catch."""
        return self.lenient or self.strict


def shuffled_folds(n: int, k: int, seed: int) -> Folds:
    return _each_held_out([Shuffled(n, seed, start, stop) for start, stop in fold_bounds(n, k)], SHUFFLED)


def fold_bounds(n: int, k: int) -> list[tuple[int, int]]:
    if n < k:
        raise InputError(f"Cannot make {k} folds of n_samples={n} rows. Add rows, or lower cv.")
    return list(pairwise(n * i // k for i in range(k + 1)))


def _each_held_out(pieces: list[Subset], kind: str, count: int | None = None) -> Folds:
    """Each of the first `count` pieces in turn, with all others to train on."""
    every = range(len(pieces))
    return Folds(pieces, [tuple(j for j in every if j != i) for i in every[:count]], kind)


def keyed_folds(
    key: Key, counted: Census, k: int, seed: int, kind: str, column: str | None = None, ends: Array | None = None
) -> Folds:
    """Folds that keep the rows of each key together. `counted` is the census of that key, with that seed.

    `ends` is True for any of the counted keys that are never held out.
    """
    dealt = np.arange(len(counted.keys)) if ends is None else np.flatnonzero(~ends)
    k = min(k, len(dealt))
    fold_of = np.full(len(counted.keys), k, np.int32)
    if len(counted.keys) <= _MOST_BALANCED:
        loads = [0] * k
        for place in dealt[np.argsort(-counted.counts[dealt], kind="stable")].tolist():  # the largest first
            lightest = loads.index(min(loads))
            fold_of[place] = lightest
            loads[lightest] += int(counted.counts[place])
    partition = Partition(partial(scrambled_key, key, seed), partial(_look_up, counted.keys, fold_of, k))
    pieces = [partition.piece(i) for i in range(k if ends is None else k + 1)]
    luck = _LUCK_OF_FEW_KEYS if len(counted.keys) <= FEW_KEYS else 1.0
    return replace(_each_held_out(pieces, kind, k), column=column, key=key, luck=luck)


def _look_up(known: Array, fold_of: Array, k: int, keys: Array) -> Array:
    by_chance = (keys % np.uint64(k)).astype(np.int32)
    if len(known) > _MOST_BALANCED:
        return by_chance
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[places] == keys, fold_of[places], by_chance)


def forward_folds(source: Source, time: Time, k: int, has_past: bool = False) -> Folds:
    """The later half of the rows in k blocks, each predicted from all that came before. Equal times stay together.

    If the model `has_past` rows already, all of these are predicted.
    """
    step = 1 + len(source) // _MOST_TIMES
    times, counts = np.unique(np.concatenate(source.reduce(partial(_times, time.key, step), add)), return_counts=True)
    ranks = np.cumsum(counts) - 1
    if has_past:
        blocks = ranks * k // counts.sum()
    else:
        if len(times) < 2:
            raise too_few_values("--time", time.name)
        blocks = np.maximum(ranks * 2 * k // counts.sum() - k, -1)
        blocks[0] = -1
    starts = times[blocks >= 0][np.unique(blocks[blocks >= 0], return_index=True)[1]]
    partition = Partition(time.key, partial(_block_of, starts))
    pieces = [partition.piece(number) for number in (*range(1, len(starts) + 1), 0)]
    training = [(*range(i), len(starts)) for i in range(len(starts))]
    return Folds(pieces, training, LATER, time.name, time.key, time, luck=_LUCK_OF_BLOCKS)


def _block_of(starts: Array, times: Array) -> Array:
    """Counted from 1. Block 0 is what comes before the first start."""
    return np.searchsorted(starts, times, "right")


def _times(key: Key, step: int, rows: Rows) -> list[Array]:
    return [key(part)[-part.offset % step :: step].copy() for part in rows.parts()]


def too_few_values(option: str, column: str) -> InputError:
    return InputError(f"{option} needs at least two different values, but {column} has one. Choose another column.")


def listed_folds(splits: Iterable[tuple[Array, Array]], n: int) -> Folds:
    """From any (training rows, held-out rows). A held-out set that another split trains on serves both."""
    pairs = list(splits)
    if not pairs:
        raise InputError("cv gives no splits. Pass a number of folds, or a scikit-learn splitter.")
    tests = [np.sort(test) for _, test in pairs]
    pieces: list[Subset] = [Listed(test) for test in tests]
    training = []
    for train, _ in pairs:
        uses = np.bincount(train, minlength=n)
        parts = []
        for j, test in enumerate(tests):
            if len(test) and uses[test[0]] and uses[test].all() and np.diff(test).all():
                uses[test] -= 1
                parts.append(j)
        if uses.any():
            parts.append(len(pieces))
            pieces.append(Listed(np.repeat(np.arange(n), uses)))
        training.append(tuple(parts))
    return Folds(pieces, training, GIVEN)
