"""How firmly the rows hold a model, which is all that its bands and further training need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.adaptive.model import Model
from fitline.adaptive.posterior import posterior_root
from fitline.adaptive.sums import FIRST_TERM, Sums
from fitline.adaptive.triangles import times_triangle
from fitline.core.matrices import column_squares
from fitline.core.pickling import Picklable
from fitline.core.threads import blas_for
from fitline.core.types import Array


@dataclass(frozen=True, eq=False)
class Uncertainty(Picklable):
    """A variance here is over the `noise`."""

    noise: float  # the variance of a row of weight 1, on the model's own scale
    weight: float  # of all rows
    spent: float  # degrees of freedom
    variances: Array  # each term's prior, which is the inverse of its ridge penalty
    squares: Array  # each term's weighted sum of them, about its mean
    gram: Array | None  # that of `Sums`; None with more inputs than rows, where each term then stands by itself
    level_weights: Array  # of the rows at each of the many levels
    level_leverages: Array  # the variance of the effect of each, given the rows

    @cached_property
    def sums(self) -> Sums:
        assert self.gram is not None
        return Sums(self.gram, np.zeros((0, len(self.gram))))

    @cached_property
    def _root(self) -> Array:
        with blas_for(len(self.variances)):
            return posterior_root(self.sums, self.variances)[0]

    def leverages(self, model: Model, values: Array) -> Array:
        """The variance of the fitted value at each row of inputs × rows."""
        terms = model.features.terms(values, model.terms)
        leverages = 1 / self.weight + self.variances_of(np.arange(len(terms)), terms)
        if model.design.many.places:
            leverages += model.design.many.indicators(values) @ self.level_leverages
        return np.asarray(leverages)

    def variances_of(self, places: Array, terms: Array) -> Array:
        """The variance of the part that some terms have in a fitted value, given those terms × rows."""
        centred = self.centred(places, terms)
        if self.gram is None:
            return np.asarray(1 / (self.squares + 1 / self.variances)[places] @ centred**2)
        is_all = len(places) == len(self.variances)
        white = times_triangle(self._root, centred) if is_all else self._root[:, places] @ centred
        return column_squares(white)

    def centred(self, places: Array, terms: Array) -> Array:
        """Some terms × rows, less their training means. A wide model's are too near 0 to keep."""
        return terms if self.gram is None else np.asarray(terms - self.sums.means[FIRST_TERM + places, None])

    def spread_of(self, places: Array, coefficients: Array) -> float:
        """The variance over the training rows of the sum of some terms."""
        if self.gram is None:
            return float(coefficients**2 @ self.squares[places] / self.weight)
        gram = self.sums.centred[np.ix_(FIRST_TERM + places, FIRST_TERM + places)]
        return max(float(coefficients @ gram @ coefficients / self.weight), 0.0)
