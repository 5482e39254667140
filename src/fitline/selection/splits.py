"""The digests of each split's training and held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.core.digest import Digest, digest_rows, merge, refuse_oversize
from fitline.core.rows import Rows, Source
from fitline.core.subsets import Subset
from fitline.core.terms import Terms
from fitline.core.threads import spread
from fitline.errors import InputError
from fitline.selection.folds import Folds


@dataclass(frozen=True, eq=False)
class Split:
    number: int
    held_out: Subset
    train: Digest
    test: Digest


def digest_folds(source: Source, folds: Folds, terms: Terms, rough: bool, earlier: Digest | None = None) -> list[Split]:
    """The splits that have weight on both sides. Any `earlier` rows train in all of them."""
    pieces = digest_pieces(source, folds.pieces, terms, rough)
    unions: dict[tuple[int, ...], Digest | None] = {(j,): piece for j, piece in enumerate(pieces)}
    splits = []
    for number, parts in enumerate(folds.training):
        train = merge(earlier, _union(parts, unions))
        if train and (test := pieces[number]):
            splits.append(Split(number, folds.pieces[number], train, test))
    if not splits:
        raise InputError("No split has rows with weight on both sides: every sample weight is zero, or nearly every.")
    return splits


def _union(parts: tuple[int, ...], unions: dict[tuple[int, ...], Digest | None]) -> Digest | None:
    """The digest of several pieces. Halving them on fixed bounds makes the splits share most of their merges."""
    if parts and parts not in unions:
        highest_bit = (parts[0] ^ parts[-1]).bit_length() - 1  # in which the first and last numbers differ
        cut = int(np.searchsorted(parts, parts[-1] >> highest_bit << highest_bit))
        unions[parts] = merge(_union(parts[:cut], unions), _union(parts[cut:], unions))
    return unions.get(parts)


def digest_pieces(source: Source, pieces: Sequence[Subset], terms: Terms, rough: bool) -> list[Digest | None]:
    refuse_oversize(terms, rows=len(source))
    return source.reduce(partial(_digest_each, pieces, terms, rough), _merge_each)


def _digest_each(pieces: Sequence[Subset], terms: Terms, rough: bool, rows: Rows) -> list[Digest | None]:
    digests: list[Digest | None] = [None] * len(pieces)
    digest = partial(digest_rows, terms=terms, rough=rough)
    for part in rows.parts():
        selected = [part.take(piece(part)) for piece in pieces]
        worth_threads = len(part) * terms.size**2 > 1e7
        digests = _merge_each(digests, list(spread(digest, selected) if worth_threads else map(digest, selected)))
    return digests


def _merge_each(first: list[Digest | None], second: list[Digest | None]) -> list[Digest | None]:
    return list(map(merge, first, second, strict=False))
