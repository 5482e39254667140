"""How well a model predicts rows, summed so that chunks merge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.core.digest import merge
from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.errors import InputError


@dataclass(frozen=True, eq=False)
class ErrorSums:
    """Weighted sums, one for each target."""

    rows: int
    weight: float
    mean: Array
    total_squares: Array  # about the mean
    squares: Array
    absolute: Array

    @classmethod
    def of(cls, y: Array, predicted: Array, weights: Array) -> ErrorSums | None:
        if not (weight := float(weights.sum(dtype=np.float64))):
            return None
        shifted = y - y[np.argmax(weights > 0)].astype(np.float64)  # so that a constant has no variance at all
        offset, errors = np.einsum("i,it->t", weights, shifted) / weight, y - predicted
        shifted -= offset
        return cls(
            rows=int(np.count_nonzero(weights)),
            weight=weight,
            mean=y[np.argmax(weights > 0)] + offset,
            total_squares=np.einsum("i,it,it->t", weights, shifted, shifted),
            squares=np.einsum("i,it,it->t", weights, errors, errors),
            absolute=np.einsum("i,it->t", weights, abs(errors)),
        )

    def merge(self, other: ErrorSums) -> ErrorSums:
        weight, shift = self.weight + other.weight, other.mean - self.mean
        return ErrorSums(
            rows=self.rows + other.rows,
            weight=weight,
            mean=self.mean + shift * (other.weight / weight),
            total_squares=self.total_squares + other.total_squares + shift**2 * (self.weight / weight * other.weight),
            squares=self.squares + other.squares,
            absolute=self.absolute + other.absolute,
        )

    def standing_for(self, weight: float) -> ErrorSums:
        """The sums of rows of this total weight, of which these are a sample."""
        times = weight / self.weight
        return ErrorSums(
            rows=round(self.rows * times),
            weight=weight,
            mean=self.mean,
            total_squares=self.total_squares * times,
            squares=self.squares * times,
            absolute=self.absolute * times,
        )

    @property
    def is_exact(self) -> bool:
        """Whether the errors are mere rounding, whose pattern says nothing of real ones."""
        return bool((self.squares <= 1e-24 * (self.total_squares + self.weight * self.mean**2)).all())

    def with_squares(self, squares: Array) -> ErrorSums:
        """The sums if errors of the same pattern had these squares."""
        absolute_over_rms = np.sqrt(2 / np.pi) if self.is_exact else self.mae / self.rmse
        return replace(self, squares=squares, absolute=absolute_over_rms * np.sqrt(squares * self.weight))

    @property
    def r2(self) -> float:
        return r_squared(self.squares, self.total_squares, self.rows)

    @property
    def mse(self) -> float:
        return float(self.squares.mean() / self.weight)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.mse))

    @property
    def mae(self) -> float:
        return float(self.absolute.mean() / self.weight)


def r_squared(squares: Array, total_squares: Array, rows: int) -> float:
    """Averaged over targets, with scikit-learn's conventions for one row and for a constant target."""
    if rows < 2:
        return np.nan
    varies = total_squares > 0
    return float(np.where(varies, 1 - squares / np.where(varies, total_squares, 1), squares == 0).mean())


def measure(predict: Callable[[Rows], Array], source: Source) -> ErrorSums:
    errors: ErrorSums | None = source.reduce(partial(_measure, predict), merge)
    if errors is None:
        raise InputError("There is nothing to score: no rows are given, or every sample weight is zero.")
    return errors


def _measure(predict: Callable[[Rows], Array], rows: Rows) -> ErrorSums | None:
    errors = None
    for part in rows.parts():
        predicted, actual, weights = predict(part), part.selected(part.targets), part.selected_weights()
        if predicted.shape != actual.shape:
            raise InputError(f"y has {actual.shape[1]} targets, but the model predicts {predicted.shape[1]}.")
        if not (np.isfinite(actual).all() and 0 <= weights.min() <= weights.max() < np.inf):
            part.refuse_bad_values()
        errors = merge(errors, ErrorSums.of(actual, predicted, weights))
    return errors
