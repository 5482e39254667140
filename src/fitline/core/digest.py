"""The digest: all that least squares needs to know of any number of rows.

It takes (terms + targets)² numbers, whatever the number of rows, and two digests merge into the
digest of both sets of rows.
"""

import math
from dataclasses import dataclass, replace
from typing import Protocol, Self, cast

import numpy as np

from fitline.core.basis import Basis
from fitline.core.design import Design
from fitline.core.factor import factorize, stack, triangle
from fitline.core.ranges import Ranges
from fitline.core.region import Region
from fitline.core.rows import Rows
from fitline.core.sparse import stays_sparse
from fitline.core.terms import Terms
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import InputError

MAX_BYTES = 2 * 10**9
MOST_LINES = math.isqrt(MAX_BYTES // 8)  # terms and targets
_SAMPLE = 1024


@dataclass(frozen=True, eq=False)
class Digest:
    """`factor` is the triangular R of `sqrt(w) * [1, terms, targets]`, in `basis` and `target` units.

    So `|factor @ [θ, -1]|²` is the weighted sum of squared errors of any θ.
    """

    basis: Basis
    target: Basis
    factor: Array
    rows: int  # of positive weight
    log_weight: float  # the sum of their log weights, which the likelihood needs
    ranges: Ranges
    region: Region | None = None

    def __post_init__(self) -> None:
        # BLAS rounds differently by layout, and a loaded model must give the same digits.
        object.__setattr__(self, "factor", np.asfortranarray(self.factor))

    @property
    def terms(self) -> Terms:
        return self.basis.terms

    @property
    def weight(self) -> float:
        return float(self.factor[0, 0] ** 2)

    @property
    def total_squares(self) -> Array:
        """Each target's weighted sum of squares about its mean."""
        return np.asarray((self.factor[1:, self.terms.size :] ** 2).sum(axis=0) * self.target.scale**2)

    @property
    def target_mean(self) -> Array:
        shift = self.factor[0, self.terms.size :] / self.factor[0, 0]
        return np.asarray(self.target.center + self.target.scale * shift)

    @property
    def column_means(self) -> Array:
        shifts = self.factor[0, 1 : self.terms.n_columns + 1] / self.factor[0, 0]
        return np.asarray(self.basis.center + self.basis.scale * shifts)

    @property
    def column_squares(self) -> Array:
        """Each column's weighted sum of squares about its mean."""
        return np.asarray((self.factor[1:, 1 : self.terms.n_columns + 1] ** 2).sum(axis=0) * self.basis.scale**2)

    def as_rows(self) -> tuple[Array, Array]:
        """A few rows of terms, and of targets in the user's units, whose sum of squared errors is the data's mean."""
        rows, size = self.factor / self.factor[0, 0], self.terms.size
        return rows[:, :size], rows[:, size:] * self.target.scale + rows[:, :1] * self.target.center

    def squared_errors(self, basis: Basis, theta: Array) -> Array:
        """The weighted sum of squared errors of polynomials, given as terms × (any axes) × targets."""
        size, own = basis.terms.size, self.basis.at_degree(basis.terms.degree)
        flat = theta.reshape(size, -1)
        flat = flat.copy() if basis is self.basis else basis.change_to(own) @ flat
        flat[0] -= np.resize(self.target.center, flat.shape[1])
        targets = np.tile(self.factor[:, self.terms.size :] * self.target.scale, flat.shape[1] // theta.shape[-1])
        targets[:size] -= self.factor[:size, :size] @ flat
        return np.asarray((targets**2).sum(axis=0).reshape(theta.shape[1:]))

    def at_degree(self, degree: int) -> Digest:
        if degree == self.terms.degree:
            return self
        basis = self.basis.at_degree(degree)
        size = basis.terms.size
        factor = np.hstack([self.factor[:, :size], self.factor[:, self.terms.size :]])
        if len(factor) > size:
            tail = triangle(factor[size:, size:])
            factor = factor[: size + len(tail)].copy()
            factor[size:, size:] = tail
        return replace(self, basis=basis, factor=factor)

    def merge(self, other: Digest) -> Digest:
        """The digest of both sets of rows, in a basis suited to their union."""
        ranges = self.ranges.merge(other.ranges)
        weights = self.weight, other.weight
        basis = _union((self.basis, other.basis), weights, ranges.low, ranges.high)
        target = _union((self.target, other.target), weights, *self._target_span(), *other._target_span())
        with blas_for(self.terms.size):
            factor = stack(self._factor_in(basis, target), other._factor_in(basis, target))
            region = self.region and other.region and self.region.merge(other.region, basis, factor)
        return Digest(basis, target, factor, self.rows + other.rows, self.log_weight + other.log_weight, ranges, region)

    def _target_span(self) -> tuple[Array, Array]:
        reach = self.target.scale * abs(self.factor[:, self.terms.size :]).max(axis=0) / abs(self.factor[0, 0])
        return self.target.center - reach, self.target.center + reach

    def _factor_in(self, basis: Basis, target: Basis) -> Array:
        size = self.terms.size
        shares = target.expansions(self.target)
        targets = self.factor[:, :1] * shares[:, 0, 1] + self.factor[:, size:] * shares[:, 1, 1]
        return np.hstack([self.factor[:, :size] @ basis.change_to(self.basis), targets])


def _union(bases: tuple[Basis, Basis], weights: tuple[float, float], *extremes: Array) -> Basis:
    (first, first_shares), (second, second_shares) = bases[0].quadrature(), bases[1].quadrature()
    points = np.clip(np.vstack([first, second, *extremes]), np.min(extremes, axis=0), np.max(extremes, axis=0))
    shares = np.vstack([first_shares * weights[0], second_shares * weights[1], np.zeros_like(extremes)])
    return Basis.suited_to(bases[0].terms, points, shares)


class Mergeable(Protocol):
    def merge(self, other: Self, /) -> Self: ...


def merge[Sums: Mergeable | None](first: Sums, second: Sums) -> Sums:
    """`first.merge(second)` for digests and their like, where None stands for no rows."""
    if first is None or second is None:
        return second if first is None else first
    return cast(Sums, first.merge(second))


def refuse_oversize(terms: Terms, targets: int = 1, rows: float = math.inf) -> None:
    """Give the number of `rows` if no square matrix of the terms will be needed, since few rows make a short digest."""
    lines = terms.size + targets
    if lines > MOST_LINES and (size := int(8 * lines * min(lines, max(rows, _SAMPLE)))) > MAX_BYTES:
        lower = "Lower the degree, drop columns, use interaction_only=True" if terms.degree > 1 else "Drop columns"
        raise InputError(
            f"{terms.n_columns:,} columns at degree {terms.degree} make {terms.size - 1:,} terms, whose digest would "
            f"take {-(-size // 10**9):,} GB; the limit is {MAX_BYTES // 10**9} GB. {lower}, or use solver='sgd', "
            "whose memory grows only in step with the terms."
        )


def require_rows[T](found: T | None) -> T:
    if found is None:
        raise InputError("There is nothing to fit: no rows are given, or every sample weight is zero.")
    return found


def digest_rows(rows: Rows, terms: Terms, with_region: bool = False, rough: bool = False) -> Digest | None:
    """The digest of rows in memory, or None if none has weight."""
    refuse_oversize(terms, rows.targets.shape[1], len(rows))
    with blas_for(terms.size), np.errstate(all="ignore"):  # whatever goes wrong shows in the factor
        sample = rows.sample(min(_SAMPLE, max(64, 2**18 // terms.n_columns)))
        if not len(sample):
            return None
        points, design = suited_design(rows, sample, terms)
        pilot = _pilot_region(design, points) if with_region else None
        factor, totals = factorize(design, pilot.metric if pilot else None, rough)
        if len(sample) < totals.rows and _missed_the_extremes(design.basis, totals.ranges):
            design, pilot = suited_design(rows, sample, terms, totals.ranges)[1], None
            factor, totals = factorize(design, None, rough)
    if not np.isfinite(factor).all():
        rows.refuse_bad_values()
        raise InputError("The values are too far apart for float64. Rescale the target, the weights or the columns.")
    factor *= design.unit**0.5
    region = None
    if pilot and totals.reach < totals.rows:  # no true leverage is larger, so the sample was a fair one
        region = replace(pilot, radius=totals.reach**0.5)
    elif with_region:
        cheap = len(rows) * terms.n_columns**2 > 1e7 and terms.degree == 1
        region = Region.shaped_by(design.basis, factor, cheap).around(rows)
    log_weight = totals.log_weight + totals.rows * float(np.log(design.unit))
    return Digest(design.basis, design.target, factor, totals.rows, log_weight, totals.ranges, region)


def suited_design(rows: Rows, sample: Rows, terms: Terms, ranges: Ranges | None = None) -> tuple[Array, Design]:
    """The sample's features, and a design in bases suited to them and to the `ranges` if those are known."""
    points, y = sample.matrix(), np.asarray(sample.targets, np.float64)
    weights, unit = None, 1.0
    if sample.weights is not None:
        unit = 4.0 ** (np.frexp(float(sample.weights.max()))[1] // 2)
        weights = sample.weights[:, None].astype(np.float64) / unit
    if ranges is None:
        basis = Basis.suited_to(terms, points, weights)
    else:
        shares = np.ones((len(points), 1)) if weights is None else weights
        shares = np.vstack([shares, np.full((2, 1), shares.sum() / len(rows))])
        basis = Basis.suited_to(terms, np.vstack([points, ranges.low, ranges.high]), shares)
    if stays_sparse(rows, terms.degree):  # centring would fill in the zeros
        basis = Basis.powers(terms, scale=basis.scale)
    target = Basis.suited_to(Terms(y.shape[1]), y, weights)
    return points, Design(rows, basis, target, unit, np.concatenate([points[0], y[0]]))


def _missed_the_extremes(basis: Basis, ranges: Ranges) -> bool:
    """Whether rows outside the sample swamp the high powers, or push a term out of float64's range."""
    octaves = np.log2((ranges.high / 2 - ranges.low / 2) / basis.scale)[ranges.high > ranges.low] * basis.terms.degree
    return bool(((octaves > (300 if basis.is_powers else 12)) | (octaves < -300)).any())


def _pilot_region(design: Design, points: Array) -> Region | None:
    """A shape from the sample, so that a tall straight-line fit can measure its rows in its only pass."""
    basis, rows = design.basis, design.rows
    if len(rows) <= 8 * len(points) or len(points) < 6 * basis.terms.n_columns or rows.is_sparse:
        return None
    scaled = np.column_stack([np.ones(len(points)), (points - basis.center) / basis.scale])
    return Region.shaped_by(basis, triangle(scaled), cheap=basis.terms.degree == 1)
