"""Further columns for rows that are gone, in which each of those columns held one value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.core.basis import Basis
from fitline.core.digest import Digest
from fitline.core.polynomial import Polynomial
from fitline.core.ranges import Ranges
from fitline.core.region import Region
from fitline.core.terms import Terms
from fitline.core.types import EPS, Array

_THIN = 1e9  # the inverse of a region's width along a constant column


@dataclass(frozen=True, eq=False)
class Widening:
    """Each new column is centred on its old value. Every term that holds it was then 0, so no digit is lost."""

    new: Terms
    places: Array  # of the old columns among the new ones, in rising order
    values: Array  # for each of the new terms' columns: what it held in the old rows, if it is a further one

    @cached_property
    def _term_places(self) -> Array:
        """Where each old term stands among the new ones. They keep their order, and so a triangle its shape."""
        is_further = np.ones(self.new.n_columns, bool)
        is_further[self.places] = False
        table = self.new.table
        return np.flatnonzero(~(is_further[table.columns] & (table.powers > 0)).any(axis=1))

    def digest(self, digest: Digest) -> Digest:
        targets = digest.target.terms.n_columns
        columns = np.r_[self._term_places, self.new.size + np.arange(targets)]
        rows = columns[: len(digest.factor)]
        factor = np.zeros((rows[-1] + 1, self.new.size + targets))
        factor[np.ix_(rows, columns)] = digest.factor
        return replace(
            digest,
            basis=self._basis(digest.basis),
            factor=factor,
            ranges=self._ranges(digest.ranges),
            region=digest.region and self._region(digest.region),
        )

    def polynomial(self, polynomial: Polynomial) -> Polynomial:
        theta = np.zeros((self.new.size, polynomial.theta.shape[1]))
        theta[self._term_places] = polynomial.theta
        return Polynomial(self._basis(polynomial.basis), theta, through_origin=polynomial.through_origin)

    def _spread(self, old: Array, further: Array | float) -> Array:
        """An array with an entry for each column: the `old` ones at their places, and `further` elsewhere."""
        result = np.empty((self.new.n_columns, *old.shape[1:]), old.dtype)
        result[:] = further
        result[self.places] = old
        return result

    def _basis(self, basis: Basis) -> Basis:
        return Basis(
            terms=self.new.at_degree(basis.terms.degree),
            center=self._spread(basis.center, self.values),
            scale=self._spread(basis.scale, 1.0),
            a=self._spread(basis.a, 0.0),
            b=self._spread(basis.b, 0.0),
        )

    def _ranges(self, ranges: Ranges) -> Ranges:
        return Ranges(
            low=self._spread(ranges.low, self.values),
            high=self._spread(ranges.high, self.values),
            varied=self._spread(ranges.varied, False),
            precision=self._spread(ranges.precision, EPS),
        )

    def _region(self, region: Region) -> Region:
        k = self.new.n_columns
        metric = _THIN * np.eye(k + 1, k, -1)
        metric[np.ix_(np.r_[0, 1 + self.places], self.places)] = region.metric
        return Region(self._basis(region.basis), metric, region.radius)
