"""Plans for which products of lines the scan kernel adds up, and where they go in the Gram matrix."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fitline.core.kernels import TILE
from fitline.core.terms import Terms, locate
from fitline.core.types import Array

_PANEL = 96  # right-hand lines that stay in the second-level cache while the left-hand ones go by


class Plan(NamedTuple):
    tiles: Array
    places: Array  # for each entry of the result, its place among the tiles' sums


@lru_cache(maxsize=32)
def products(first: int, lines: int) -> Plan:
    """Every line times each line from `first` on. The Gram matrix is `products(0, lines)`."""
    rectangles, (tall, wide) = [(np.arange(first), np.arange(first, lines))], TILE
    whole = lines - (lines - first) % tall
    leftover = list(range(whole, lines))
    for start in range(first, whole, tall):
        # Where one square would cost a tile of its own, it shares one with others at the end.
        skip = (lines - start) % wide == 1
        leftover += [start] * skip
        rectangles.append((np.arange(start, start + tall), np.arange(start + skip, lines)))
    rectangles += [(np.array(leftover[i : i + wide]),) * 2 for i in range(0, len(leftover), wide)]
    tiles, left, right = _tiles(rectangles)
    places = np.zeros((lines, lines), np.int32)
    places[left, right] = places[right, left] = np.arange(len(left))
    return Plan(tiles, places[:, first:])


@lru_cache(maxsize=8)
def moments(terms: Terms, targets: int) -> Plan:
    """The Gram matrix of all plain powers, computing each distinct moment once.

    Write a moment's 2d factors in column order, with ones in front, and cut the list in the middle: no
    column of the left term comes after any of the right one. Only such pairs are needed.
    """
    table, size = terms.table, terms.size
    term = np.arange(size)
    last = np.where(term > 0, table.column, -1)
    first = np.where(table.powers > 0, table.columns, terms.n_columns).min(axis=1)
    first[: table.ends[-2]] = -1
    rectangles = [(term[last == j], term[first >= j]) for j in range(-1, terms.n_columns)]
    # The constant joins the first column, and the targets take the place of a fourth idle line.
    rectangles[0] = (np.r_[0, size : size + targets], np.arange(size + targets))
    tiles, left, right = _tiles(rectangles)
    keys = np.r_[table.keys, np.random.default_rng(1).integers(2**63, size=targets).astype(np.uint64)]
    return Plan(tiles, locate(keys[:, None] + keys, keys[left] + keys[right]).astype(np.int32))


def _tiles(rectangles: list[tuple[Array, Array]]) -> tuple[Array, Array, Array]:
    """Tiles that cover each (left lines × right lines), and the two lines behind each of their sums."""
    parts = []
    for lines in rectangles:
        left, right = (np.resize(side, (-(-len(side) // n), n)) for side, n in zip(lines, TILE, strict=True))
        parts.append(np.hstack([np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))]))
    tiles = np.vstack(parts)
    tiles = tiles[np.argsort(tiles[:, TILE[0]] // _PANEL, kind="stable")]
    return tiles, np.repeat(tiles[:, : TILE[0]], TILE[1]), np.tile(tiles[:, TILE[0] :], TILE[0]).ravel()
