"""What each training row does to the fit, in closed form."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.core.digest import digest_rows
from fitline.core.evaluation import Evaluator
from fitline.core.rows import Rows
from fitline.core.threads import serial_blas
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.fit import Fit
from fitline.inference.statistics import identifiable, target_index


@dataclass(frozen=True, eq=False)
class RowEffects:
    """One entry for each row. A row of leverage 1 fits itself, and has NaN for what depends on its error."""

    fitted: Array
    residuals: Array
    leverage: Array
    studentized: Array  # each over the noise estimated without that row
    cooks_distance: Array
    loo_residuals: Array  # each from a fit without that row
    loo_mse: float
    hc3_std_error: Array  # one for each coefficient, as in the summary


@serial_blas()
@np.errstate(divide="ignore", invalid="ignore")
def row_effects(fit: Fit, rows: Rows, target: int | None = None, whole: bool = True) -> RowEffects:
    """The effects of all training rows or, if not `whole`, of some of them and without the robust errors."""
    if fit.spec.loss or fit.spec.is_sparse:
        raise InputError(
            "These formulas hold for least squares and a ridge only. Fit LinearRegression or PolynomialRegression to "
            "get them. A robust fit has weights_ instead."
        )
    index = target_index(fit, target)
    system, digest = fit.system, fit.digest
    freedom, squares = system.freedom, fit.squared_errors[index]
    weights = rows.selected_weights()
    fitted = fit.predictor(rows)[:, index]
    residuals = rows.targets[:, index] - fitted
    scaled = weights * residuals**2
    slack = 1e-6 * squares + 1e-12 * digest.weight * (digest.target.scale[index] ** 2 + digest.target_mean[index] ** 2)
    if whole and not (np.count_nonzero(weights) == digest.rows and abs(scaled.sum() - squares) <= slack):
        rows.refuse_bad_values()
        raise InputError(
            f"These are not the {digest.rows:,} rows that the model was fitted on. Pass the same X, y and weights."
        )
    leverage = np.minimum(weights * Evaluator(digest.basis, system.root, squared=True)(rows)[:, 0], 1)
    rest = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    removed = scaled / rest  # what the sum of squares loses with the row
    loo_squares = removed / rest
    return RowEffects(
        fitted=fitted,
        residuals=residuals,
        leverage=leverage,
        studentized=np.copysign(np.sqrt(removed * (freedom - 1) / np.maximum(squares - removed, 0)), residuals),
        cooks_distance=loo_squares * leverage * (freedom / squares / (digest.rows - freedom)),
        loo_residuals=residuals / rest,
        loo_mse=float(loo_squares.sum() / digest.weight),
        hc3_std_error=_sandwich(fit, replace(rows, weights=weights * loo_squares)) if whole else np.zeros(0),
    )


def _sandwich(fit: Fit, reweighted: Rows) -> Array:
    system = fit.system
    size, errors = system.digest.terms.size, np.full(system.digest.terms.size, np.nan)
    if fit.is_least_squares and np.isfinite(reweighted.selected_weights()).all():
        known = identifiable(system)
        errors[known] = 0
        if meat := digest_rows(reweighted, system.digest.terms):
            factor = meat.factor[:, :size] @ system.digest.basis.change_to(meat.basis)
            errors[known] = system.raw_norms(system.root @ (factor @ system.root).T)[known]
    return errors if fit.spec.fit_intercept else errors[1:]
