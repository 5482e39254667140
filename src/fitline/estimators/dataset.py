"""The arguments of an estimator's `fit`, as a source of rows."""

from typing import Any, NamedTuple

import numpy as np

from fitline.core.rows import Source
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.dask_inputs import as_partitions, is_dask
from fitline.estimators.inputs import Labels, as_rows, group_keys, labels_of, places_in, refuse_reordered


class Form(NamedTuple):
    """How the training rows were labelled and shaped."""

    columns: Labels = None
    targets: Labels = None
    flat: bool = True  # y was a vector

    def names(self, n_columns: int) -> list[str]:
        return [str(label) for label in self.columns] if self.columns else [f"x{j}" for j in range(n_columns)]


class Dataset:
    """Rows to fit or score. Labelled columns are put in the order of those that a model has `seen`."""

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any = None,
        seen: Form | None = None,
        keys: Array | None = None,
    ) -> None:
        if y is None:
            raise InputError("This estimator requires y to be passed, but the target y is None.")
        if seen and (places := places_in(seen.targets, labels_of(y))):
            y = y[[y.columns[place] for place in places]]
        self.X, self.y, self.sample_weight, self.groups = X, y, sample_weight, groups
        keys = keys if groups is None else group_keys(groups)
        order = seen.columns if seen else None
        self.source: Source
        if is_dask(X):
            self.source = as_partitions(X, y, sample_weight, keys, order)
        else:
            refuse_reordered(X, groups=groups)
            self.source = as_rows(X, y, sample_weight, keys, order)
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
        self.form = Form(labels_of(X), labels_of(y), flat=len(shape) == 1)
        self.n_targets = 1 if len(shape) == 1 else shape[1]
        if not len(self.source):
            raise InputError("X has no rows: 0 sample(s), while a minimum of 1 is required.")
