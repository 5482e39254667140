"""What each training row does to the fit, in closed form."""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from fitline.core.evaluation import Evaluator
from fitline.core.rows import Rows, Source
from fitline.core.threads import serial_blas, spread
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.fit import Fit
from fitline.inference.covariance import ROBUST, Errors, sandwich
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
    if whole:
        refuse_other_rows(fit, rows, index)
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
        hc3_std_error=_hc3(fit, rows, index, bool(np.isnan(rest).any())) if whole else np.zeros(0),
    )


def refuse_other_rows(fit: Fit, source: Source, target: int) -> None:
    """Raise an error unless these rows are as many as the fit's, and have the same sum of squared errors."""
    digest, squares = fit.digest, fit.squared_errors[target]
    rows, found = source.reduce(partial(_count_and_squares, fit, target), add)
    slack = 1e-6 * squares + 1e-12 * digest.weight * (
        digest.target.scale[target] ** 2 + digest.target_mean[target] ** 2
    )
    if not (rows == digest.rows and abs(found - squares) <= slack):
        source.reduce(Rows.refuse_bad_values, lambda *_: None)
        raise InputError(
            f"These are not the {digest.rows:,} rows that the model was fitted on. Pass the same X, y and weights."
        )


def _count_and_squares(fit: Fit, target: int, rows: Rows) -> Array:
    def totals(span: slice) -> Array:
        chunk = rows.chunk(span).without_zero_weights()
        errors = chunk.targets[:, target] - fit.predictor.unchecked(chunk)[:, target]
        return np.array([len(chunk), errors @ (errors if chunk.weights is None else errors * chunk.weights)])

    return sum(spread(totals, rows.spans(fit.predictor.size)), np.zeros(2))


def _hc3(fit: Fit, rows: Rows, target: int, has_lone_rows: bool) -> Array:
    """As in textbooks, without the small-sample factor of the summary's robust errors."""
    errors = np.full(fit.spec.terms.size, np.nan)
    if (
        fit.is_least_squares
        and not has_lone_rows
        and (covariance := sandwich(fit, rows, Errors(ROBUST), target).covariance)
    ):
        known = identifiable(fit.system)
        errors[known] = fit.system.raw_norms(covariance.root)[known] * np.sqrt(fit.freedom / fit.seen.rows)
    return errors if fit.spec.fit_intercept else errors[1:]
