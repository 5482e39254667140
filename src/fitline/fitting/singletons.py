"""Rows that have an absorbed level to themselves. They say nothing of any slope, and count for nothing in a test."""

from functools import partial
from operator import add

import numpy as np

from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.fitting.absorbing import Categories


def shared_counts(categories: Categories, source: Source) -> Array:
    """The rows at each level, without singletons. Taking one out may leave another, so this goes on until none is."""
    is_shared = np.ones(categories.starts[-1], bool)
    while ((counts := source.reduce(partial(_counts, categories, is_shared), add)) == 1).any():
        is_shared = counts > 1
    return np.asarray(counts)


def are_shared(categories: Categories, is_shared: Array, rows: Rows) -> Array:
    return np.asarray(is_shared[categories.codes(rows)].all(axis=0))


def _counts(categories: Categories, is_shared: Array, rows: Rows) -> Array:
    codes = categories.codes(rows)
    kept = codes if is_shared.all() else codes[:, are_shared(categories, is_shared, rows)]
    return np.bincount(kept.ravel(), minlength=len(is_shared))
