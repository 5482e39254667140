"""From a `cv` argument to splits."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from fitline.analysis.folds import Folds
from fitline.core.checks import whole_number
from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.estimators.inputs import refuse_mismatch


def seed_of(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, (np.random.RandomState, np.random.Generator)):
        return int((random_state or np.random.default_rng()).uniform(0, 2**31))
    return whole_number("random_state", random_state, 0)


def fold_count(cv: Any) -> int | None:
    """The number of folds, if that is all that `cv` says."""
    return 5 if cv is None else whole_number("cv", cv, 2) if isinstance(cv, Integral) else None


def listed_splits(cv: Any, source: Source, groups: Any) -> list[tuple[Array, Array]]:
    """The row numbers of each split. A number of folds keeps the rows' order, and any groups whole."""
    n = len(source)
    if groups is not None:
        groups = np.asarray(groups)
        refuse_mismatch("groups", len(groups), n)
        cv = GroupKFold(folds) if (folds := fold_count(cv)) else cv
    y = source.targets[:, 0] if isinstance(source, Rows) else None
    return [(_numbers(train, n), _numbers(test, n)) for train, test in check_cv(cv).split(np.empty((n, 0)), y, groups)]


def _numbers(rows: Any, n: int) -> Array:
    rows = np.asarray(rows)
    return np.asarray(rows if rows.dtype == np.intp and rows.min(initial=0) >= 0 else np.arange(n)[rows])


def folds_of(cv: Any, source: Source, groups: Any, random_state: Any) -> Folds:
    if groups is None and (folds := fold_count(cv)):
        return Folds.shuffled(len(source), folds, seed_of(random_state))
    return Folds.listed(listed_splits(cv, source, groups), len(source))
