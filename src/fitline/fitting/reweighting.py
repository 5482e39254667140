"""The minimum of a robust loss, by least squares that is weighted anew in each pass over the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fitline.core.basis import Basis
from fitline.core.digest import Digest, Mergeable, digest_rows, merge, require_rows
from fitline.core.evaluation import Evaluator
from fitline.core.medians import MOST_KEPT, NearMedian
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows, Source
from fitline.core.threads import spread
from fitline.core.types import EPS, Array
from fitline.fitting.losses import MEDIAN_SIZE, OUTLYING, Huber, Loss
from fitline.fitting.predictor import Predictor
from fitline.fitting.pulls import pulls_and_sizes
from fitline.solvers.objective import Objective
from fitline.solvers.system import System

_PART_CELLS, _PART_ROWS = 2**23, 2**19
_MOST_PASSES, _MOST_RESCALED = 400, 100  # a median can leap to and fro, so in the end it is held still
_MEMORY = 4  # earlier passes, from which the next is extrapolated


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


def over_parts[Sums: Mergeable](work: Callable[[Rows], Sums | None], source: Source) -> Sums:
    """The merged results of `work` on runs of rows that are small enough to copy."""
    return require_rows(source.reduce(partial(_over_parts, work), merge))


def _over_parts[Sums: Mergeable](work: Callable[[Rows], Sums | None], rows: Rows) -> Sums | None:
    def on_part(part: Rows) -> Sums | None:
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
    passes = _Passes(source, objective)
    first = passes.make(start)
    if start.loss.rejects and (open_directions := _open_directions(first.digest, objective)):
        # A start that misses a level rejects all of its rows, for good. Huber's loss first brings the fit to them.
        lenient = replace(passes, open_directions=open_directions)
        start = lenient.repeat(start, lenient.make(start), tolerance=0.01, stride=1.0).weighing
        first = passes.make(start)
    return passes.repeat(start, first, tolerance, stride)


@dataclass(frozen=True, eq=False)
class _Pass:
    digest: Digest  # of the reweighted rows
    sizes: NearMedian  # of their errors, in scales

    def merge(self, other: _Pass) -> _Pass:
        return _Pass(self.digest.merge(other.digest), self.sizes.merge(other.sizes))


@dataclass(frozen=True, eq=False)
class _Gradient:
    pulls: Array
    sizes: NearMedian

    def merge(self, other: _Gradient) -> _Gradient:
        return _Gradient(self.pulls + other.pulls, self.sizes.merge(other.sizes))


class _Proposal(NamedTuple):
    """Where a pass would go next."""

    system: System  # of the last digest
    theta: Array  # in its basis
    sizes: NearMedian

    @classmethod
    def of(cls, found: _Pass, objective: Objective) -> _Proposal:
        system = System(found.digest, objective)
        return cls(system, system.best_theta(), found.sizes)


@dataclass(frozen=True, eq=False)
class _Passes:
    source: Source
    objective: Objective
    open_directions: Evaluator | None = None  # rows that lie in these get Huber's weights

    def make(self, weighing: Weighing, leeway: float = 1.0) -> _Pass:
        """`leeway` is the share by which the scale may be off."""
        return over_parts(partial(_part_of_pass, weighing, self.open_directions, self._window(leeway)), self.source)

    def _window(self, leeway: float) -> tuple[float, float]:
        width = 1 + leeway + MOST_KEPT / 4 / len(self.source)
        return MEDIAN_SIZE / width, MEDIAN_SIZE * width

    def _proposal(self, weighing: Weighing, leeway: float, last: _Proposal, is_closing_in: bool) -> _Proposal:
        """Near the minimum the weights hardly change, so the last digest serves, and a pass needs only the gradient."""
        if is_closing_in and leeway < 1 and not self.open_directions:
            basis, polynomial = last.system.digest.basis, weighing.polynomial
            theta = _theta_in(basis, polynomial.basis, polynomial.theta)
            found = over_parts(partial(_part_of_gradient, weighing, basis, theta, self._window(leeway)), self.source)
            if np.isfinite(found.pulls).all():  # unless a far row's terms overflow
                step = last.system.newton_step(found.pulls[:, None], theta[:, None])[0]
                return _Proposal(last.system, theta[:, None] + step, found.sizes)
        return _Proposal.of(self.make(weighing, leeway), self.objective)

    def repeat(self, weighing: Weighing, found: _Pass, tolerance: float, stride: float) -> Minimum:
        """Go on from a weighing, and the pass that it has made."""
        basis, digest = found.digest.basis, found.digest
        to_fitted = digest.as_rows()[0] * np.sqrt(digest.weight / digest.rows)  # from θ to a vector of their size
        theta, scale = _theta_in(basis, weighing.polynomial.basis, weighing.polynomial.theta), weighing.scale
        proposal = _Proposal.of(found, self.objective)
        history, last_moved = _Extrapolation(), 0.0
        for count in range(1, _MOST_PASSES + 1):
            step = stride * (_theta_in(basis, proposal.system.digest.basis, proposal.theta) - theta)
            rounding = 32 * EPS * float(np.linalg.norm(abs(to_fitted) @ abs(theta + step))) + 1e-150
            new_scale = scale
            if count < _MOST_RESCALED:
                # As many errors as terms can be made 0, so a scale that counted them could dwindle to nothing.
                median = proposal.sizes.median(skipped=proposal.system.rank + 1 if weighing.loss.rejects else 0)
                new_scale = max(scale * median / MEDIAN_SIZE, 32 * rounding)

            change = np.append(to_fitted @ step, new_scale - scale)
            moved = float(np.linalg.norm(change))
            # Where steps shrink quickly, all those to come add up to a small share of this one.
            to_come = moved * np.clip(3 * moved / last_moved, 0.1, 1) if last_moved else moved
            is_reached = bool(to_come <= tolerance * new_scale + rounding)
            is_closing_in = count == 1 or moved < last_moved / 2
            last_moved = moved
            theta, scale = history.extrapolated(theta + step, new_scale, change)
            polynomial = Polynomial(basis, theta[:, None], through_origin=not self.objective.fit_intercept)
            weighing = Weighing(weighing.loss, polynomial, scale)
            if is_reached:
                break
            proposal = self._proposal(weighing, min(10 * moved / new_scale, 1e3), proposal, is_closing_in)
        return Minimum(weighing, count, is_reached)


def _theta_in(wanted: Basis, basis: Basis, theta: Array) -> Array:
    return np.asarray(basis.change_to(wanted) @ theta[:, 0])


def _part_of_pass(
    weighing: Weighing, open_directions: Evaluator | None, window: tuple[float, float], part: Rows
) -> _Pass | None:
    sizes = weighing.sizes(part)
    weights = weighing.loss.weights(sizes)
    if open_directions:
        weights = np.where(open_directions(part)[:, 0] > 1e-10, Huber().weights(sizes), weights)
    part = reweighted(part, weights)
    if not (digest := digest_rows(part, weighing.polynomial.basis.terms)):
        return None
    counted = sizes if digest.rows == len(part) else sizes[part.selected_weights() > 0]
    return _Pass(digest, NearMedian.of(counted, *window))


def _part_of_gradient(
    weighing: Weighing, basis: Basis, theta: Array, window: tuple[float, float], part: Rows
) -> _Gradient:
    pulls, sizes = pulls_and_sizes(part, basis, theta, weighing.scale, weighing.loss)
    if part.weights is not None:
        sizes = sizes[part.weights > 0]
    return _Gradient(pulls, NearMedian.of(sizes[sizes < OUTLYING] if weighing.loss.rejects else sizes, *window))


def _open_directions(digest: Digest, objective: Objective) -> Evaluator | None:
    """How far a row lies in the directions in which a digest's rows do not vary, if there are any."""
    size = digest.terms.size
    if not len(System(digest, objective).independent.repeats) and (digest.ranges.high > digest.ranges.low).all():
        return None
    _, strengths, directions = np.linalg.svd(digest.factor[:, :size])
    rank = np.count_nonzero(strengths > 1e-10 * strengths[0])
    return Evaluator(digest.basis, directions[rank:].T, squared=True) if rank < size else None


class _Extrapolation:
    """Anderson's acceleration: the mix of the last results whose changes all but cancel."""

    def __init__(self) -> None:
        self._results: list[Array] = []
        self._changes: list[Array] = []

    def extrapolated(self, theta: Array, scale: float, change: Array) -> tuple[Array, float]:
        """A better θ and scale than those of the last pass, which made this change."""
        # Only near the minimum, and while the changes shrink, is a pass linear enough.
        is_growing = bool(self._changes) and np.linalg.norm(change) > np.linalg.norm(self._changes[-1])
        if is_growing or np.linalg.norm(change) > scale / 10:
            self._results, self._changes = [], []
        self._results = [*self._results[-_MEMORY:], np.append(theta, scale)]
        self._changes = [*self._changes[-_MEMORY:], change]
        if len(self._results) == 1:
            return theta, scale
        shares = np.linalg.lstsq(np.diff(self._changes, axis=0).T, change, rcond=1e-10)[0]
        mixed = self._results[-1] - shares @ np.diff(self._results, axis=0)
        return (mixed[:-1], float(mixed[-1])) if scale / 2 < mixed[-1] < 2 * scale else (theta, scale)
