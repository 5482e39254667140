"""The calibration of a model that has taken in more rows, when only those can be held out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fitline.core.types import Array
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.noise import LEVELS, Calibration, ErrorModel, Factor
from fitline.inference.intervals import usual_leverage
from fitline.selection.calibration import calibrate, standardised_errors
from fitline.selection.search import Selection

_FEWEST_OF_LEVEL = 10
_MOST_SCALED = 3.0  # beyond this, the earlier errors' shape says nothing of what they are now


class EarlierRows(NamedTuple):
    """The held-out errors of rows that are gone, before and after an update. Each is a sum of squares by target."""

    before: Array
    after: Array

    @classmethod
    def of(cls, old: AnyFit, new: AnyFit, held_out: Array | None = None) -> EarlierRows:
        """From the old digest, which scores any fit. Without their `held_out` squares, those are estimated."""
        if held_out is None:  # by generalised cross-validation
            held_out = old.squared_errors * (old.seen.rows / max(old.freedom, 0.5)) ** 2
        # Holding a row out adds to its error in proportion to its pull on the fit, which further rows dilute.
        optimism = (held_out - old.squared_errors) * old.seen.weight / new.seen.weight
        return cls(held_out, np.maximum(new.squared_errors_of(old) + optimism, 0))

    @property
    def change(self) -> Array:
        """How many times as large the errors are now."""
        return np.asarray(np.sqrt((self.after + 1e-300) / (self.before + 1e-30 * self.after + 1e-300)))


def recalibrate(old: AnyFit, new: AnyFit, selection: Selection) -> tuple[Calibration, ...]:
    """The old fit's calibration, together with that of the further rows, which `selection` held out."""
    targets = range(new.predictor.n_outputs)
    calibrations = old.calibration or tuple(Calibration(error_model=None) for _ in targets)
    fresh = calibrate(new, selection, may_stay_classical=calibrations[0].error_model is None)
    earlier = EarlierRows.of(old, new)
    share = 1 - old.seen.rows / new.seen.rows
    before_low, before_high, after = old.seen.ranges.low, old.seen.ranges.high, new.seen.ranges
    new_levels = np.flatnonzero((before_low == 0) & (before_high == 0) & (after.high == 1) & ~after.varied).tolist()
    pooled = []
    for target, before, further in zip(targets, calibrations, fresh, strict=True):
        pool = _Pool(selection, target, share, float(earlier.change[target]), new_levels)
        leverage = usual_leverage(new) if before.leverage else further.leverage
        horizon = before.horizon or further.horizon
        scaled, unscaled = standardised_errors(selection, target, leverage, horizon)
        variance = float(earlier.after[target]) / old.seen.rows
        stays_classical = before.error_model is None and (further.error_model is None or share < 0.1)
        stays_classical &= not pool.level_factors(scaled, np.sqrt(variance))
        errors = None if stays_classical else pool.model(before.error_model, variance, further.error_model, scaled)
        unweighted = before.unweighted and pool.model(
            before.unweighted, variance * old.weights.mean_noise, further.unweighted, unscaled
        )
        pooled.append(
            Calibration(
                error_model=errors,
                unweighted=unweighted,
                ignores_weights=(further if share > 0.5 else before).ignores_weights and unweighted is not None,
                leverage=leverage,
                horizon=horizon,
                bias=max(before.bias, further.bias) if share > 0.5 else before.bias,
                dependence=(1 - share) * before.dependence + share * further.dependence,
            )
        )
    return tuple(pooled)


class _Pool(NamedTuple):
    """Earlier errors and further ones. The larger set says where errors are large, and both say how large."""

    selection: Selection
    target: int
    share: float  # of the further rows among all
    change: float  # in the size of the earlier rows' errors
    new_levels: list[int]  # the 0/1 columns that only further rows have

    def model(self, old: ErrorModel | None, variance: float, new: ErrorModel | None, errors: Array) -> ErrorModel:
        """`variance` is that of the earlier rows' errors now, and `errors` are those of the further rows."""
        if old and 1 / _MOST_SCALED < self.change < _MOST_SCALED:
            old = replace(old, quantiles=old.quantiles * self.change)
        else:
            old = ErrorModel((), LEVELS, np.sqrt(variance) * ndtri((1 + LEVELS) / 2))
        rows, predicted = self.selection.held_out.rows, self.selection.held_out.predicted[:, self.target]
        own_sizes = self.level_factors(errors / old.relative_size(rows, predicted), old.quantile(0.95) / ndtri(0.975))
        if new and self.share >= 0.5 and not own_sizes:
            return self._mixed(new, old, new)
        old = replace(old, factors=(*old.factors, *own_sizes))
        sizes = np.sort(abs(errors) / old.relative_size(rows, predicted))
        ranks = np.arange(len(sizes))
        steps = ErrorModel((), np.c_[ranks, ranks + 1].ravel() / len(sizes), np.repeat(sizes, 2))
        return self._mixed(old, old, steps)

    def level_factors(self, errors: Array, usual: float) -> list[Factor]:
        """A factor for each new level whose errors are clearly not of the `usual` root mean square."""
        factors = []
        for column in self.new_levels:
            own = errors[self.selection.held_out.rows.column(column) == 1]
            if len(own) >= _FEWEST_OF_LEVEL and usual and own.any():
                size = float(np.sqrt(np.mean(own**2)) / usual)
                if abs(np.log(size)) > 2 / np.sqrt(len(own)):
                    factors.append(Factor(column, np.array([0.0, 1.0]), np.array([1.0, size])))
        return factors

    def _mixed(self, shape: ErrorModel, old: ErrorModel, new: ErrorModel) -> ErrorModel:
        """A model with the factors and levels of `shape`, and the quantiles of a mixture of the other two."""
        sizes = np.unique(np.r_[0, old.quantiles, new.quantiles, np.nextafter(new.quantiles, 0)])
        within = sum(
            share * np.interp(sizes, np.r_[0, each.quantiles], np.r_[0, each.levels])
            for share, each in ((1 - self.share, old), (self.share, new))
        )
        return replace(shape, quantiles=np.interp(shape.levels, within, sizes))
