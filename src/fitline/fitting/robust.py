"""A fit under a robust loss: where it starts, and what it knows of its own errors."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.core.digest import Digest, digest_rows, require_rows
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows, Source
from fitline.core.subsets import weighted_sample_of
from fitline.core.types import EPS, Array
from fitline.fitting.fit import Fit
from fitline.fitting.losses import MEDIAN_SIZE, OUTLYING, Loss
from fitline.fitting.noise import Calibration, ErrorModel, RobustNoise, WeightMix, quantiles_of
from fitline.fitting.predictor import Predictor
from fitline.fitting.reweighting import Weighing, minimise, over_parts, reweighted
from fitline.fitting.robust_start import high_breakdown_fit
from fitline.fitting.spec import Spec
from fitline.solvers.interface import Solution
from fitline.solvers.system import System

_SAMPLED, _SEARCHED = 10_000, 1000  # rows, or more where there are many terms
_SHORTFALL = "Reweighting has not settled, so the last digits of this fit are uncertain. Add rows, or use fewer terms."


def robust_fit(spec: Spec, source: Source) -> Fit:
    """Its digest is the plain one of the rows that keep any weight."""
    sample = weighted_sample_of(source, max(_SAMPLED, 10 * spec.terms.size))
    if not _is_finite(sample):
        source.reduce(Rows.refuse_bad_values, lambda first, _: first)  # which knows the row's number
    weighing = _start(spec, sample)
    if len(source) > 4 * len(sample):  # passes over the sample cost next to nothing, and show how far to step
        weighing = minimise(weighing, sample, spec.objective, 3e-3).weighing
        weighing, passes, is_reached = minimise(weighing, source, spec.objective, 2e-8, weighing.stride(sample))
    else:
        weighing, passes, is_reached = minimise(weighing, source, spec.objective, 1e-11)
    kept = over_parts(partial(_kept_rows, weighing), source)
    system = System(kept.digest, spec.objective)
    polynomial = weighing.polynomial
    squares = kept.digest.squared_errors(polynomial.basis, polynomial.theta)
    fit = Fit(
        spec=spec,
        predictor=Predictor(polynomial, None, spec.preparation),
        seen=kept.digest,
        weights=kept.weights,
        solution=Solution(
            polynomial, squares / kept.digest.weight / 2, passes, shortfall="" if is_reached else _SHORTFALL
        ),
        calibration=_calibration(weighing, sample, system),
        robust=RobustNoise(weighing.scale, weighing.scale**2 * kept.variance_factor(system.freedom)),
    )
    return fit.with_system(system)


@np.errstate(invalid="ignore")
def _is_finite(sample: Rows) -> bool:
    weights = sample.selected_weights()
    return all(np.isfinite(each).all() for each in (sample.matrix(), sample.targets, np.log(weights)))


def weighing_of(fit: Fit) -> Weighing:
    assert fit.spec.loss and fit.robust
    return Weighing(fit.spec.loss, fit.predictor.polynomial, fit.robust.scale)


def _start(spec: Spec, sample: Rows) -> Weighing:
    loss = spec.loss
    assert loss
    digest = require_rows(digest_rows(sample, spec.terms))
    system = System(digest, spec.objective)
    polynomial = Polynomial(digest.basis, system.best_theta())
    if not loss.rejects or system.freedom < 2:
        return _rescaled(loss, polynomial, sample, np.inf)
    searched = sample.sample(max(_SEARCHED, 5 * spec.terms.size))
    polynomial, scale = high_breakdown_fit(searched, spec.terms, spec.fit_intercept)
    # Outliers inflate that scale, and with it the bisquare would reach for the nearest of them.
    return _rescaled(loss, polynomial, searched, 3 * scale, skipped=system.rank + 1)


def _rescaled(loss: Loss, polynomial: Polynomial, rows: Rows, most: float, skipped: int = 0) -> Weighing:
    """With the scale of the errors up to the `most`, but for the `skipped` smallest."""
    sizes = np.sort(Weighing(loss, polynomial, 1.0).sizes(rows))
    counted = sizes[skipped : max(np.searchsorted(sizes, most, "right"), (len(sizes) + skipped) // 2 + 1)]
    rounding = 1e3 * EPS * float(np.median(abs(rows.targets[:, 0]) * np.sqrt(rows.selected_weights()))) + 1e-150
    return Weighing(loss, polynomial, max(float(np.median(counted)) / MEDIAN_SIZE, rounding))


@dataclass(frozen=True, eq=False)
class _KeptRows:
    digest: Digest
    weights: WeightMix
    sums: Array  # of the squared pulls, the curvatures, and their squares

    def merge(self, other: _KeptRows) -> _KeptRows:
        return _KeptRows(self.digest.merge(other.digest), self.weights.merge(other.weights), self.sums + other.sums)

    def variance_factor(self, freedom: float) -> float:
        """What stands for the noise variance in the coefficients' covariance, over the squared scale.

        This is Huber's formula, with his correction for few rows.
        """
        n = self.digest.rows
        squared_pull, curvature, squared_curvature = self.sums / n
        if freedom <= 0 or curvature <= 0:
            return np.nan
        correction = 1 + (1 - freedom / n) * (squared_curvature / curvature**2 - 1)
        return float(correction**2 * squared_pull * n / freedom / curvature**2)


def _kept_rows(weighing: Weighing, part: Rows) -> _KeptRows | None:
    sizes = weighing.sizes(part)
    weights = weighing.loss.weights(sizes)
    if not weights.all():
        part = reweighted(part, np.sign(weights))
    if not (digest := digest_rows(part, weighing.polynomial.basis.terms, with_region=True)):
        return None
    pulls, curvatures = sizes * weights, weighing.loss.curvatures(sizes) * np.sign(part.selected_weights())
    sums = np.array([pulls @ pulls, curvatures.sum(), curvatures @ curvatures])
    return _KeptRows(digest, WeightMix.of(part, digest.rows), sums)


def _calibration(weighing: Weighing, sample: Rows, system: System) -> tuple[Calibration, ...]:
    """Intervals for a fresh row that is no outlier, from the errors of such rows, since those need not be normal."""
    sizes = weighing.sizes(sample)
    sizes = sizes[sizes < OUTLYING]
    if system.freedom <= 0 or not len(sizes):
        return ()
    # Left out of the fit, a row would err by this much more.
    held_out = sizes * weighing.scale * system.digest.rows / system.freedom
    return (Calibration(ErrorModel((), *quantiles_of(held_out, len(sizes)))),)
