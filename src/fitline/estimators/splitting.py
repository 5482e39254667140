"""From a `cv` argument to splits."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from fitline.core.checks import whole_number
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.estimators.dataset import Dataset
from fitline.selection.folds import listed_folds
from fitline.selection.validation import FOLDS, Splitting


def estimator_splitting(cv: Any, data: Dataset, random_state: Any) -> Splitting:
    if not (folds := fold_count(cv)):
        return Splitting(given=listed_folds(listed_splits(cv, data), len(data.source)))
    group = None if data.groups is None else "groups"
    return Splitting(folds=folds, seed=seed_of(random_state), group=group, names=data.form.columns)


def seed_of(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, (np.random.RandomState, np.random.Generator)):
        return int((random_state or np.random.default_rng()).uniform(0, 2**31))
    return whole_number("random_state", random_state, 0)


def fold_count(cv: Any) -> int | None:
    """The number of folds, if that is all that `cv` says."""
    if cv is None:
        return FOLDS
    return whole_number("cv", cv, 2) if isinstance(cv, Integral) else None


def listed_splits(cv: Any, data: Dataset) -> list[tuple[Array, Array]]:
    """The row numbers of each split, as scikit-learn makes them. A number of folds keeps the rows' order."""
    n = len(data.source)
    groups = None if data.groups is None else np.asarray(data.groups)
    if groups is not None and (folds := fold_count(cv)):
        cv = GroupKFold(folds)
    # A splitter would compute Dask rows, so it gets only their number.
    X, y = (data.X, data.y) if isinstance(data.source, Rows) else (np.empty((n, 0)), None)
    return [(_numbers(train, n), _numbers(test, n)) for train, test in check_cv(cv).split(X, y, groups)]


def _numbers(rows: Any, n: int) -> Array:
    rows = np.asarray(rows)
    return np.asarray(rows if rows.dtype == np.intp and rows.min(initial=0) >= 0 else np.arange(n)[rows])
