"""From the arguments of an estimator's `summary` to its standard errors."""

from typing import Any

import numpy as np

from fitline.core.checks import one_of
from fitline.core.rows import Source
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.dask_inputs import is_dask
from fitline.estimators.inputs import group_keys, refuse_mismatch, refuse_reordered
from fitline.fitting.fit import Fit
from fitline.fitting.train import least_squares
from fitline.inference.covariance import CLASSICAL, CLUSTER, HAC, KINDS, Errors, sandwich
from fitline.inference.influence import refuse_other_rows


def errors_named(kind: str | None, groups: Any, time: Any) -> Errors:
    implied = CLUSTER if groups is not None else HAC if time is not None else CLASSICAL
    kind = one_of("errors", kind or implied, KINDS)
    if kind == CLUSTER and groups is None:
        raise InputError("errors='cluster' needs each row's cluster. Pass groups=.")
    return Errors(kind, {CLUSTER: "groups", HAC: "the rows" if time is None else "time"}.get(kind))


def clusters_or_times(errors: Errors, X: Any, groups: Any, time: Any) -> Array | None:
    """The keys of the rows."""
    label, given = {CLUSTER: ("groups", groups), HAC: ("time", time)}.get(errors.kind, ("", None))
    if given is None:
        return None
    refuse_reordered(X, **{label: given})
    values = np.asarray(given)
    if not is_dask(X):
        refuse_mismatch(label, len(values), np.shape(X)[0])
    if values.ndim != 1 or _has_gaps(given, values):
        raise InputError(f"{label} must have one value for each row, and no gaps.")
    if errors.kind == CLUSTER:
        return group_keys(values)
    if isinstance(values[0], str):
        raise InputError("time holds text, whose order is unknown. Turn it into dates or numbers.")
    return np.unique(values, return_inverse=True)[1].astype(np.float64)  # only their order counts


def _has_gaps(given: Any, values: Array) -> bool:
    return bool(given.isna().any() if hasattr(given, "isna") else (values != values).any() or None in values)


def errors_from(fit: Fit, source: Source, wanted: Errors, target: int) -> Errors:
    if not fit.is_least_squares:
        raise InputError(f"errors={wanted.kind!r} holds only for plain least squares. Fit with no penalty or loss.")
    refuse_other_rows(fit, source, target)
    return sandwich(least_squares(fit, fit.degree), source, wanted, target)
