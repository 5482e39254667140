"""What predicts, as plain data. Predictions, held-out scores, plots and the model file all read this."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fitline.core.evaluation import Evaluator
from fitline.core.pickling import Picklable
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.errors import InputError

if TYPE_CHECKING:
    from fitline.features.preparation import Preparation


@dataclass(frozen=True, eq=False)
class Continuation:
    """A row is evaluated at its nearest point between `low` and `high`, and goes on from there at the `slopes`."""

    low: Array
    high: Array
    slopes: Array  # columns × outputs

    def nearest(self, x: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(x, self.low), self.high))


class BasePredictor(Picklable, ABC):
    """What the predictors of polynomials and of the adaptive model share."""

    preparation: Preparation | None

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of its coefficients."""

    @abstractmethod
    def unchecked(self, rows: Rows) -> Array:
        """Predictions, which may be NaN or infinite."""

    @abstractmethod
    def outputs(self, span: slice) -> BasePredictor:
        """The predictor of only these outputs."""

    def __call__(self, rows: Rows) -> Array:
        """Predictions as rows × outputs, on the scale that was fitted."""
        values = self.unchecked(rows)
        if not np.isfinite(values).all():
            rows.refuse_bad_values()
            row = rows.offset + int(np.argwhere(~np.isfinite(values))[0, 0])
            raise InputError(f"The prediction for row {row} (counting from 0) overflows float64. Check its values.")
        return values

    def in_target_units(self, values: Array) -> Array:
        return self.preparation.in_target_units(values) if self.preparation else values


@dataclass(frozen=True, eq=False)
class Predictor(BasePredictor):
    polynomial: Polynomial
    continuation: Continuation | None = None  # None: the polynomial holds everywhere
    preparation: Preparation | None = None  # each column's transform, for the model of a table

    @property
    def terms(self) -> Terms:
        return self.polynomial.basis.terms

    @property
    def coefficients(self) -> Array:
        """Terms × outputs, in the user's units, with the intercept first."""
        return self.polynomial.coefficients

    @property
    def n_outputs(self) -> int:
        return int(self.polynomial.theta.shape[1])

    @property
    def size(self) -> int:
        return self.terms.size

    def unchecked(self, rows: Rows) -> Array:
        return rows.map(self._continued, 4 * self.terms.size) if self.continuation else self._evaluate(rows)

    def outputs(self, span: slice) -> Predictor:
        polynomial = Polynomial(self.polynomial.basis, self.polynomial.theta[:, span])
        continuation = self.continuation and replace(self.continuation, slopes=self.continuation.slopes[:, span])
        return Predictor(polynomial, continuation, self.preparation)

    @cached_property
    def _evaluate(self) -> Evaluator:
        return Evaluator(self.polynomial.basis, self.polynomial.theta, keep_zeros=True)

    def _continued(self, chunk: Rows) -> Array:
        assert self.continuation
        x = chunk.matrix()
        nearest = self.continuation.nearest(x)
        values = self._evaluate(Rows(nearest))
        outside = np.unique(np.flatnonzero(x != nearest) // chunk.n_columns)
        beyond = np.ascontiguousarray(x[outside] - nearest[outside])
        with np.errstate(invalid="ignore"):
            # Not BLAS, whose rounding would make a prediction depend on the rows beside it.
            values[outside] += (beyond[:, None] * self.continuation.slopes.T).sum(axis=2)
        return values
