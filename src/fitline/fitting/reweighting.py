"""The minimum of a robust loss, by least squares that is weighted anew in each pass over the rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from fitline.core.digest import Digest, Mergeable, digest_rows, merge, require_rows
from fitline.core.evaluation import Evaluator
from fitline.core.medians import MOST_KEPT, NearMedian
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows, Source
from fitline.core.threads import spread
from fitline.core.types import EPS, Array
from fitline.fitting.losses import MEDIAN_SIZE, Huber, Loss
from fitline.fitting.predictor import Predictor
from fitline.solvers.objective import Objective
from fitline.solvers.system import System

_PART_CELLS, _PART_ROWS = 2**23, 2**19
_MOST_PASSES, _MOST_RESCALED = 400, 100  # a median can leap to and fro, so in the end it is held still
_MEMORY = 4  # earlier passes, from which the next is extrapolated
_Sums = TypeVar("_Sums", bound=Mergeable)


@dataclass(frozen=True, eq=False)
class Weighing:
    """The weight that a fit and the scale of its errors give each row."""

    loss: Loss
    polynomial: Polynomial
    scale: float

    @np.errstate(over="ignore", invalid="ignore")
    def sizes(self, rows: Rows) -> Array:
        """Each row's error in scales, as it would be for a weight of 1."""
        sizes = Predictor(self.polynomial).unchecked(rows)[:, 0]
        sizes -= rows.selected(rows.targets)[:, 0]
        np.abs(sizes, out=sizes)
        sizes *= 1 / self.scale if rows.weights is None else np.sqrt(rows.selected_weights()) / self.scale
        if not np.isfinite(sizes.sum()):
            rows.refuse_bad_values()
            return np.fmin(sizes, 1e300)  # the terms of a far row overflowed
        return sizes

    def stride(self, rows: Rows) -> float:
        """How many times as long as a step of reweighting Newton's would be. Below 2, none can raise the loss."""
        sizes = self.sizes(rows)
        weight = self.loss.weights(sizes).sum()
        return float(weight / max(self.loss.curvatures(sizes).sum(), weight / 1.5))

    def weights(self, rows: Rows) -> Array:
        return self.loss.weights(self.sizes(rows))


def reweighted(part: Rows, factors: Array) -> Rows:
    """A part from `over_parts`, with its weights times these factors."""
    return replace(part, weights=factors if part.weights is None else factors * part.weights)


def over_parts(work: Callable[[Rows], _Sums | None], source: Source) -> _Sums:
    """The merged results of `work` on runs of rows that are small enough to copy."""
    return require_rows(source.reduce(partial(_over_parts, work), merge))


def _over_parts(work: Callable[[Rows], _Sums | None], rows: Rows) -> _Sums | None:
    def on_part(part: Rows) -> _Sums | None:
        return work(part if part.index is None else part.chunk(slice(None)))

    most = min(_PART_ROWS, max(_PART_CELLS // rows.n_columns, 8 * rows.n_columns))
    count = 2 * math.ceil(len(rows) / most / 2) if len(rows) > 2**15 else 1  # even, so that two threads end together
    size = math.ceil(len(rows) / count) or 1
    return reduce(merge, spread(on_part, list(rows.parts(size))), None)


class Minimum(NamedTuple):
    weighing: Weighing
    passes: int
    is_reached: bool


def minimise(start: Weighing, source: Source, objective: Objective, tolerance: float, stride: float = 1.0) -> Minimum:
    """The fit and scale that reproduce themselves, to this share of the scale. Each step is `stride` times as long."""
    first = _pass(start, None, 1.0, source)
    if start.loss.rejects and (open_directions := _open_directions(first.digest, objective)):
        # A start that misses a level rejects all of its rows, for good. Huber's loss first brings the fit to them.
        start = _iterate(start, open_directions, None, source, objective, 0.01, 1.0).weighing
        first = _pass(start, None, 1.0, source)
    return _iterate(start, None, first, source, objective, tolerance, stride)


@dataclass(frozen=True, eq=False)
class _Pass:
    digest: Digest  # of the reweighted rows
    sizes: NearMedian  # of their errors, in scales

    def merge(self, other: _Pass) -> _Pass:
        return _Pass(self.digest.merge(other.digest), self.sizes.merge(other.sizes))


def _pass(weighing: Weighing, open_directions: Evaluator | None, doubt: float, source: Source) -> _Pass:
    """`doubt` is the share by which the scale may be off."""
    window = 1 + doubt + MOST_KEPT / 4 / len(source)
    return over_parts(partial(_part_of_pass, weighing, open_directions, window), source)


def _part_of_pass(weighing: Weighing, open_directions: Evaluator | None, window: float, part: Rows) -> _Pass | None:
    sizes = weighing.sizes(part)
    weights = weighing.loss.weights(sizes)
    if open_directions:
        weights = np.where(open_directions(part)[:, 0] > 1e-10, Huber().weights(sizes), weights)
    part = reweighted(part, weights)
    if not (digest := digest_rows(part, weighing.polynomial.basis.terms)):
        return None
    counted = sizes if digest.rows == len(part) else sizes[part.selected_weights() > 0]
    return _Pass(digest, NearMedian.of(counted, MEDIAN_SIZE / window, MEDIAN_SIZE * window))


def _open_directions(digest: Digest, objective: Objective) -> Evaluator | None:
    """How far a row lies in the directions in which a digest's rows do not vary, if there are any."""
    size = digest.terms.size
    if not len(System(digest, objective).independent.repeats) and (digest.ranges.high > digest.ranges.low).all():
        return None
    _, strengths, directions = np.linalg.svd(digest.factor[:, :size])
    rank = np.count_nonzero(strengths > 1e-10 * strengths[0])
    return Evaluator(digest.basis, directions[rank:].T, squared=True) if rank < size else None


def _iterate(
    weighing: Weighing,
    open_directions: Evaluator | None,
    first: _Pass | None,
    source: Source,
    objective: Objective,
    tolerance: float,
    stride: float,
) -> Minimum:
    found = first or _pass(weighing, open_directions, 1.0, source)
    # A state is θ in the first digest's basis, then the scale. Its length is that of the fitted values.
    basis, size = found.digest.basis, found.digest.terms.size
    metric = found.digest.as_rows()[0] * np.sqrt(found.digest.weight / found.digest.rows)
    state = np.r_[weighing.polynomial.basis.change_to(basis) @ weighing.polynomial.theta[:, 0], weighing.scale]
    history, last_moved = _Extrapolation(), 0.0
    for count in range(1, _MOST_PASSES + 1):
        system = System(found.digest, objective)
        theta = found.digest.basis.change_to(basis) @ system.best_theta()[:, 0]
        theta = state[:size] + stride * (theta - state[:size])
        rounding = 32 * EPS * float(np.linalg.norm(abs(metric) @ abs(theta))) + 1e-150
        # As many errors as terms can be made 0, so a scale that counted them could dwindle to nothing.
        median = found.sizes.median(skipped=system.rank + 1 if weighing.loss.rejects else 0)
        scale = max(state[-1] * median / MEDIAN_SIZE, 32 * rounding) if count < _MOST_RESCALED else state[-1]
        change = np.r_[metric @ (theta - state[:size]), scale - state[-1]]
        moved = float(np.linalg.norm(change))
        doubt = 10 * moved / scale
        # Where steps shrink quickly, all those to come add up to a small share of this one.
        to_come = moved * min(1, 3 * moved / last_moved) if last_moved else moved
        is_reached, last_moved = to_come <= tolerance * scale + rounding, moved
        state = history.next_state(np.r_[theta, scale], change, is_near=doubt < 1)
        polynomial = Polynomial(basis, state[:size, None], through_origin=not objective.fit_intercept)
        weighing = Weighing(weighing.loss, polynomial, float(state[-1]))
        if is_reached:
            break
        found = _pass(weighing, open_directions, min(doubt, 1e3), source)
    return Minimum(weighing, count, is_reached)


class _Extrapolation:
    """Anderson's acceleration: the mix of the last results whose changes all but cancel."""

    def __init__(self) -> None:
        self._results: list[Array] = []
        self._changes: list[Array] = []

    def next_state(self, result: Array, change: Array, is_near: bool) -> Array:
        """Only near the minimum, and while the changes shrink, is a pass linear enough for this."""
        if not is_near or (self._changes and np.linalg.norm(change) > np.linalg.norm(self._changes[-1])):
            self._results, self._changes = [], []
        self._results, self._changes = [*self._results[-_MEMORY:], result], [*self._changes[-_MEMORY:], change]
        if len(self._results) == 1:
            return result
        shares = np.linalg.lstsq(np.diff(self._changes, axis=0).T, change, rcond=1e-10)[0]
        state: Array = result - shares @ np.diff(self._results, axis=0)
        return state if 0.5 < state[-1] / result[-1] < 2 else result
