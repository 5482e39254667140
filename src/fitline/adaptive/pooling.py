"""Each component's variance, from its own coefficients and from those of the others of its kind.

The variances of a kind are taken for draws from one distribution, which is learned from them all. So where five lines
of 500 matter the rest are shrunk away, as by a lasso, and where all matter a little each keeps its part, as in a ridge.
"""

from typing import NamedTuple

import numpy as np

from fitline.adaptive.structure import KINDS
from fitline.core.types import Array

# The variances that are tried, as logarithms of their ratio to the one that suits the bulk of a kind.
_GRID = np.arange(-14, 16, 0.9)
_BELL = np.exp(-(((_GRID + 0.7) / 1.2) ** 2) / 2)  # their distribution, before any component has had its say
_BELL /= _BELL.sum()
_BELL_COUNTS = 10  # for so many components
_STRAYS = 1.0  # that are expected anywhere on the grid
_FEWEST_ROUNDS, _MOST_ROUNDS = 8, 40  # among many components each says little, and learning takes longer


class Measured(NamedTuple):
    """For each component, what the present fit says of it."""

    kinds: Array
    variances: Array  # under which it was fitted
    squares: Array  # of its coefficients, each over its share of the variance
    spent: Array  # degrees of freedom
    directions: Array  # how many like terms would spend as its own do


def pooled_variances(measured: Measured) -> Array:
    """The variances that shrink each component as much as its posterior over the grid does on average."""
    kinds, variances, squares, spent, directions = measured
    members = (np.arange(len(KINDS))[:, None] == kinds).astype(float)
    counts = members.sum(axis=1, keepdims=True)

    # A direction's squared z-score has a mean of 1 + variance * precision.
    unspent = np.clip(1 - spent / directions, 1e-12, 1 - 1e-13)
    precisions, z2 = (1 - unspent) / unspent / variances, squares / spent / variances / unspent

    in_bulk = np.ones(len(kinds), bool)
    for _ in range(3):  # MacKay's update for a whole kind, without those that are clearly larger
        shared = (members @ (squares * in_bulk) / np.maximum(members @ (spent * in_bulk), 1e-12))[kinds]
        excess = np.maximum(z2 / (1 + shared * precisions), 1)
        in_bulk = directions / 2 * (excess - 1 - np.log(excess)) <= np.log(counts[kinds, 0])
        in_bulk |= squares <= shared * spent

    tried = np.outer(shared, np.exp(_GRID))
    expected = 1 + tried * precisions[:, None]
    logs = -directions[:, None] / 2 * (np.log(expected) + z2[:, None] / expected)
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))

    usual = _BELL + _STRAYS / (counts + _BELL_COUNTS) / len(_GRID)
    chances = likelihoods * usual[kinds]
    for _ in range(min(_FEWEST_ROUNDS + len(kinds) // 15, _MOST_ROUNDS)):  # of expectation and maximisation
        chances /= chances.sum(axis=1, keepdims=True)
        chances = likelihoods * (members @ chances + _BELL_COUNTS * usual)[kinds]
    chances /= expected
    return np.asarray(np.vecdot(chances, tried) / chances.sum(axis=1))
