"""Splits of rows into training and held-out parts, and their digests."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from fitline.core.digest import Digest, digest_rows, merge, refuse_oversize
from fitline.core.rows import Rows, Source
from fitline.core.selection import Listed, Selection, Shuffled
from fitline.core.terms import Terms
from fitline.core.threads import spread
from fitline.core.types import Array
from fitline.errors import InputError


@dataclass(frozen=True)
class Folds:
    """Rows are cut into `pieces`, each digested once. Split i holds out piece i, and trains on `training[i]`."""

    pieces: list[Selection]
    training: list[tuple[int, ...]]

    @classmethod
    def shuffled(cls, n: int, k: int, seed: int) -> Folds:
        return cls.each_held_out([Shuffled(n, seed, start, stop) for start, stop in fold_bounds(n, k)])

    @classmethod
    def each_held_out(cls, pieces: list[Selection]) -> Folds:
        every = range(len(pieces))
        return cls(pieces, [tuple(j for j in every if j != i) for i in every])

    @classmethod
    def listed(cls, splits: Iterable[tuple[Array, Array]], n: int) -> Folds:
        """From any (training rows, held-out rows). A held-out set that another split trains on serves both."""
        pairs = list(splits)
        if not pairs:
            raise InputError("cv gives no splits. Pass a number of folds, or a scikit-learn splitter.")
        pieces: list[Selection] = [Listed(np.sort(test)) for _, test in pairs]
        training = []
        for train, _ in pairs:
            uses, parts = np.bincount(train, minlength=n), []
            for j, (_, test) in enumerate(pairs):
                if len(test) and uses[test[0]] and uses[test].all() and len(np.unique(test)) == len(test):
                    uses[test] -= 1
                    parts.append(j)
            if uses.any():
                parts.append(len(pieces))
                pieces.append(Listed(np.repeat(np.arange(n), uses)))
            training.append(tuple(parts))
        return cls(pieces, training)

    def row_numbers(self, rows: Rows) -> list[tuple[Array, Array]]:
        """Each split's training and held-out rows."""
        pieces = [piece(rows) for piece in self.pieces]
        return [(np.concatenate([pieces[j] for j in parts]), pieces[i]) for i, parts in enumerate(self.training)]

    def digests(self, source: Source, terms: Terms, rough: bool) -> list[tuple[int, Digest, Digest]]:
        """(split, training digest, held-out digest) for each split with weight on both sides."""
        pieces = digest_pieces(source, self.pieces, terms, rough)
        merged: dict[tuple[int, ...], Digest | None] = {(): None, **{(j,): piece for j, piece in enumerate(pieces)}}

        def union(parts: tuple[int, ...]) -> Digest | None:
            # Halving on fixed bounds makes K splits share most of their merges.
            if parts not in merged:
                bit = (parts[0] ^ parts[-1]).bit_length() - 1
                cut = int(np.searchsorted(parts, parts[-1] >> bit << bit))
                merged[parts] = merge(union(parts[:cut]), union(parts[cut:]))
            return merged[parts]

        found = [
            (i, train, test) for i, parts in enumerate(self.training) if (train := union(parts)) and (test := pieces[i])
        ]
        merged.clear()  # `union` refers to itself, so this would otherwise wait for the garbage collector
        if not found:
            raise InputError(
                "No split has rows with weight on both sides: every sample weight is zero, or nearly every."
            )
        return found


def fold_bounds(n: int, k: int) -> list[tuple[int, int]]:
    if n < k:
        raise InputError(f"Cannot make {k} folds of n_samples={n} rows. Add rows, or lower cv.")
    return list(pairwise(n * i // k for i in range(k + 1)))


def digest_pieces(source: Source, pieces: Sequence[Selection], terms: Terms, rough: bool) -> list[Digest | None]:
    refuse_oversize(terms)
    return source.reduce(partial(_digest_each, pieces, terms, rough), _merge_each)


def _digest_each(pieces: Sequence[Selection], terms: Terms, rough: bool, rows: Rows) -> list[Digest | None]:
    digests: list[Digest | None] = [None] * len(pieces)
    for part in rows.parts():
        selected = [part.take(piece(part)) for piece in pieces]
        digests = _merge_each(digests, list(spread(partial(digest_rows, terms=terms, rough=rough), selected)))
    return digests


def _merge_each(first: list[Digest | None], second: list[Digest | None]) -> list[Digest | None]:
    return list(map(merge, first, second))
