"""What is known of each column by itself."""

from dataclasses import dataclass

import numpy as np

from fitline.core.basis import Basis
from fitline.core.terms import Terms
from fitline.core.types import Array


@dataclass(frozen=True, eq=False)
class Ranges:
    low: Array
    high: Array
    varied: Array  # takes three values or more; looked for only where there are terms above degree 1
    precision: Array  # the relative rounding in the input

    def merge(self, other: Ranges) -> Ranges:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        ends = np.array([self.low, self.high, other.low, other.high])
        varied = self.varied | other.varied | ((low < ends) & (ends < high)).any(axis=0)
        return Ranges(low, high, varied, np.maximum(self.precision, other.precision))

    def excludes(self, x: Array) -> Array:
        """For each value of rows × columns, whether it lies outside its column's range."""
        return np.asarray((x < self.low) | (x > self.high))

    def with_origin(self) -> Ranges:
        """As if there were a row of zeros, which is what a fit without an intercept passes through."""
        zeros = np.zeros_like(self.low)
        return self.merge(Ranges(zeros, zeros, np.zeros_like(self.varied), zeros))

    def informative(self, terms: Terms) -> Array:
        """The terms that hold no constant column, and no power of a column with two values."""
        highest = np.where(self.varied, terms.degree, self.high > self.low)
        return np.flatnonzero((terms.table.powers <= highest[terms.table.columns]).all(axis=1))

    def interpolation(self, basis: Basis) -> Array:
        """Per-column shares that write the other terms as the informative ones that they equal."""
        shares = np.tile(np.eye(basis.terms.degree + 1), (len(self.low), 1, 1))
        low, high = basis.values(self.low), basis.values(self.high)
        width = high[:, 1:2] - low[:, 1:2]
        slope = (high - low) / np.where(width > 0, width, np.inf)
        few = ~self.varied
        shares[few] = 0
        shares[few, 0], shares[few, 1] = (low - slope * low[:, 1:2])[few], slope[few]
        return shares
