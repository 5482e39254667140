"""Each component's variance, from its own coefficients and from those of the others of its kind.

The variances of a kind are taken for draws from one distribution, which is learned from them all. So where five lines
of 500 matter the rest are shrunk away, as by a lasso, and where all matter a little each keeps its part, as in a ridge.
"""

from typing import NamedTuple

import numpy as np

from fitline.adaptive.structure import KINDS
from fitline.core.types import Array

# The variances that are tried, as logarithms of their ratio to the one that would suit all of a kind at once.
_GRID = np.arange(-18, 7, 0.75)
_BELL = np.exp(-(((_GRID + 0.5) / 1.2) ** 2) / 2)
_USUAL = _BELL / _BELL.sum() + 0.05 / len(_GRID)  # their distribution, before any component has had its say
_USUAL_COUNTS = 10  # for so many components
_ROUNDS = 8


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
    shared = members @ squares / np.maximum(members @ spent, 1e-12)  # MacKay's update, for each kind
    tried = np.outer(shared[kinds], np.exp(_GRID))

    # A direction's squared z-score has a mean of 1 + variance * precision.
    unspent = np.clip(1 - spent / directions, 1e-12, 1 - 1e-13)
    precisions, z2 = (1 - unspent) / unspent / variances, squares / spent / variances / unspent
    expected = 1 + tried * precisions[:, None]
    logs = -directions[:, None] / 2 * (np.log(expected) + z2[:, None] / expected)
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))

    chances = likelihoods * _USUAL
    for _ in range(_ROUNDS):  # of expectation and maximisation
        chances /= chances.sum(axis=1, keepdims=True)
        chances = likelihoods * (members @ chances + _USUAL_COUNTS * _USUAL)[kinds]
    chances /= expected
    return np.asarray(np.vecdot(chances, tried) / chances.sum(axis=1))
