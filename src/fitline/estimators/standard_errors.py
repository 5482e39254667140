"""From the arguments of an estimator's `summary` to its standard errors."""

from typing import Any

import numpy as np

from fitline.core.checks import one_of
from fitline.core.rows import Source
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.inputs import group_keys
from fitline.fitting.fit import Fit
from fitline.fitting.train import least_squares
from fitline.inference.covariance import CLASSICAL, CLUSTER, HAC, KINDS, Errors, sandwich
from fitline.inference.influence import refuse_other_rows


def wanted_errors(kind: str | None, groups: Any, time: Any) -> Errors:
    implied = CLUSTER if groups is not None else HAC if time is not None else CLASSICAL
    kind = one_of("errors", kind or implied, KINDS)
    if kind == CLUSTER and groups is None:
        raise InputError("errors='cluster' needs each row's cluster. Pass groups=.")
    return Errors(kind, {CLUSTER: "groups", HAC: "the rows" if time is None else "time"}.get(kind))


def keys_for(errors: Errors, groups: Any, time: Any) -> Array | None:
    if errors.kind == CLUSTER:
        return group_keys(groups)
    if errors.kind != HAC or time is None:
        return None
    times = np.asarray(time)
    if times.ndim != 1 or times.dtype.kind not in "fiumM" or (times != times).any():
        raise InputError("time must have a number or a date for each row, and no gaps.")
    return (times.astype(np.int64) if times.dtype.kind in "mM" else times).astype(np.float64)


def errors_from(fit: Fit, source: Source, wanted: Errors, target: int) -> Errors:
    if not fit.is_least_squares:
        raise InputError(f"errors={wanted.kind!r} holds only for plain least squares. Fit with no penalty or loss.")
    refuse_other_rows(fit, source, target)
    return sandwich(least_squares(fit, fit.degree), source, wanted, target)
