"""The covariance of least squares' coefficients where errors are uneven, clustered, or go together in time.

Degrees of freedom and small-sample factors are those of R's fixest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.core.digest import Digest, digest_rows, merge, require_rows
from fitline.core.evaluation import Evaluator
from fitline.core.keyed_sums import KeyedSums
from fitline.core.rows import Rows, Source
from fitline.core.subsets import mapped
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.fit import Fit
from fitline.fitting.noise import left_out_pulls

KINDS = CLASSICAL, ROBUST, CLUSTER, HAC = "classical", "robust", "cluster", "hac"
_MOST_TIMED_ROWS, _BLOCKS = 4_000_000, 1_000_000  # with more rows, times are rounded to so many blocks
_MOST_CELLS = 2**23  # of scores that are held at a time


@dataclass(frozen=True, eq=False)
class Covariance:
    root: Array  # the covariance of θ, in the digest's basis, is `root @ root.T`
    freedom: float  # of its t and F tests
    count: int = 0  # of clusters or times
    lags: int = 0


class Errors(NamedTuple):
    """A kind of standard errors. Any but the classical ones need the rows, and are withheld without a `covariance`."""

    kind: str = CLASSICAL
    column: str | None = None  # of the clusters or the times, which the rows carry as their keys
    covariance: Covariance | None = None


class Counts(NamedTuple):
    """What the small-sample factors count."""

    rows: int
    coefficients: float


def classical(fit: Fit, target: int) -> Covariance:
    return Covariance(fit.system.root * np.sqrt(fit.noise_variance[target]), fit.freedom)


def sandwich(fit: Fit, source: Source, errors: Errors, target: int = 0, absorbed: Counts | None = None) -> Errors:
    """From a least-squares fit and its rows again. Robust errors are HC3, or HC1 beside `absorbed` effects."""
    return errors._replace(covariance=_covariance(fit, source, errors, target, absorbed))


def _covariance(fit: Fit, source: Source, errors: Errors, target: int, absorbed: Counts | None) -> Covariance:
    n, k = absorbed or Counts(fit.seen.rows, fit.seen.rows - fit.freedom)
    left = n - k if n > k else np.nan
    with blas_for(fit.spec.terms.size):
        if errors.kind == ROBUST:
            root = fit.system.root
            pulls = np.zeros((1, root.shape[1]))
            if digest := source.reduce(partial(_robust_meat, fit, target, not absorbed), merge):
                pulls = digest.factor[:, : len(root)] @ fit.digest.basis.change_to(digest.basis) @ root
            return Covariance(root @ pulls.T * np.sqrt(n / left), n - k)
        key = None
        if errors.kind == HAC:
            source = mapped(source, _numbered)
            key = _time_key(source)
        found = require_rows(source.reduce(partial(_keyed_scores, fit, target, key), merge))
        count, lags, sums = len(found.keys), 0, found.sums
        if count < 2:
            raise InputError(f"The rows that count have under two values of {errors.column}, which gives no errors.")
        meat = sums.T @ sums
        if key:
            lags, sums = int(count**0.25), sums[np.argsort(found.keys.view(np.float64))]
            for lag in range(1, lags + 1):
                lagged = (1 - lag / (lags + 1)) * (sums[lag:].T @ sums[:-lag])
                meat += lagged + lagged.T
        return Covariance(_root(fit, meat) * np.sqrt((n - 1) / left * count / (count - 1)), count - 1, count, lags)


def _root(fit: Fit, meat: Array) -> Array:
    variances, axes = np.linalg.eigh(meat)
    return np.asarray(fit.system.root @ (axes * np.sqrt(np.maximum(variances, 0))))


def _pulls(fit: Fit, target: int, chunk: Rows) -> Array:
    """Times a row's terms, its pull on the coefficients."""
    errors = chunk.targets[:, target] - fit.predictor.unchecked(chunk)[:, target]
    return np.asarray(errors if chunk.weights is None else errors * chunk.weights)


def _robust_meat(fit: Fit, target: int, by_leverage: bool, rows: Rows) -> Digest | None:
    """The digest of the rows, each weighted by its squared pull."""
    usual = float(np.nan_to_num(fit.noise_variance[target]))

    def weights(chunk: Rows) -> Array:
        pulls = _pulls(fit, target, chunk)
        if by_leverage:
            own = 1.0 if chunk.weights is None else chunk.weights
            pulls = left_out_pulls(pulls, 1 - own * fit.leverages(chunk)[:, 0], own * usual)
        return pulls * pulls

    parts = (replace(part, weights=part.map(weights, fit.predictor.size**2)) for part in rows.parts(2**22))
    return reduce(merge, (digest_rows(part, fit.spec.terms) for part in parts), None)


def _keyed_scores(fit: Fit, target: int, key: Callable[[Array], Array] | None, rows: Rows) -> KeyedSums | None:
    """The pulls under each key, in directions in which the terms are orthonormal, so that no digit is lost."""
    directions, found = Evaluator(fit.digest.basis, fit.system.root), None

    def scores(chunk: Rows) -> Array:
        return np.asarray(directions(chunk) * _pulls(fit, target, chunk)[:, None])

    for part in rows.parts(_MOST_CELLS // fit.predictor.size):
        part = part.without_zero_weights()
        assert part.keys is not None
        found = merge(
            found, KeyedSums.of(key(part.keys) if key else part.keys, part.map(scores, fit.predictor.size**2))
        )
    return found


def _numbered(rows: Rows) -> Rows:
    """Rows with no times stand in their own order."""
    return rows if rows.keys is not None else replace(rows, keys=rows.offset + np.arange(len(rows), dtype=float))


def _time_key(source: Source) -> Callable[[Array], Array]:
    if len(source) <= _MOST_TIMED_ROWS:
        return partial(_time_bits, 0.0, 0.0)
    ends = source.reduce(_first_and_last, add)
    return partial(_time_bits, min(ends), (max(ends) - min(ends)) / _BLOCKS)


def _first_and_last(rows: Rows) -> list[float]:
    assert rows.keys is not None
    return [float(rows.keys.min()), float(rows.keys.max())] if len(rows) else []


def _time_bits(start: float, step: float, times: Array) -> Array:
    rounded = np.floor((times - start) / step) if step else times
    return np.add(rounded, 0.0, dtype=np.float64).view(np.uint64)  # adding turns -0.0 into 0.0
