"""The statistics of R's `lm`, all derived from the digest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from fitline.core.basis import Basis
from fitline.core.checks import confidence
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.adaptive import AdaptiveFit
from fitline.fitting.fit import Fit
from fitline.fitting.train import least_squares
from fitline.inference.covariance import CLASSICAL, Errors, classical
from fitline.inference.joint import JointTest, joint_tests, wald
from fitline.notes import Note, note
from fitline.solvers.system import System

_PENALISED = (
    "A ridge penalty biases the coefficients towards zero, so classical standard errors and p-values "
    "would mislead. Fit with no penalty to get them."
)
_SELECTED = (
    "These rows chose which terms to keep, so standard errors and p-values from the same rows would mislead. "
    "To test those terms, fit them with no penalty on other rows."
)
_ROBUST = (
    "The standard errors are those of the $loss loss, and the residual standard deviation is that of ordinary rows. "
    "R² counts the $rows rows that have any weight."
)
_UNIDENTIFIED = (
    "Terms marked as not identifiable repeat other terms or are constant, "
    "so the data cannot fix their coefficients and they get no p-value."
)
_ADAPTIVE = (
    "These rows chose the adaptive model's terms and penalties, so its coefficients have no p-values. They multiply "
    "centred features, and give the target on the model's own scale. Its components are easier to read."
)
_WITHHELD = (
    "No standard errors are given, since classical ones would not hold. "
    "Those that do need plain least squares, fitted to all the rows at once."
)
_FEW_CLUSTERS = (
    "With only $count values of $column, the standard errors cannot be trusted: they are likely to be too small."
)
_FEWEST_CLUSTERS = 20
_CLASSICAL = Errors()
_DESCENDED = "The estimates are where descent stopped. The other statistics are those of the exact optimum."
_SATURATED = "The model has as many coefficients as rows, which leaves nothing to estimate the noise from."


@dataclass(frozen=True, eq=False)
class Statistics:
    """Arrays have one entry for each name, the intercept first. What does not apply is NaN."""

    names: list[str]
    coef: Array
    std_error: Array
    t: Array
    p: Array
    lower: Array
    upper: Array
    vif: Array
    identifiable: Array
    level: float
    rows: int
    df_model: float
    df_resid: float
    residual_std: float
    r2: float
    adj_r2: float
    f: float
    f_p: float
    aic: float
    bic: float
    is_centred: bool  # R² is measured about the mean, as it is with an intercept
    remarks: list[Note]
    errors: str = CLASSICAL  # the kind of standard errors
    errors_column: str | None = None
    clusters: int = 0  # or times
    lags: int = 0
    is_within: bool = False  # R² and F are of what absorbed effects leave
    joint_tests: Sequence[JointTest] = ()


def target_index(fit: Fit, target: int | None) -> int:
    targets = fit.predictor.n_outputs
    if (target is None and targets > 1) or (target or 0) not in range(targets):
        raise InputError(f"This model has {targets} target(s). Choose one with target=0 to target={targets - 1}.")
    return target or 0


def identifiable(system: System) -> Array:
    """For each coefficient in the user's units, whether every best fit agrees on it."""
    digest, null = system.digest, system.null_space
    change = digest.basis.change_to(Basis.powers(digest.terms))
    fixed = (abs(change @ null) <= 1e3 * digest.ranges.precision.max() * (abs(change) @ abs(null))).all(axis=1)
    return np.asarray(fixed & np.isin(np.arange(len(null)), system.kept))


@np.errstate(divide="ignore", invalid="ignore")  # an exact fit has infinite t and F
def summarise(
    fit: Fit,
    term_names: Sequence[str],
    target: int | None = None,
    level: float = 0.95,
    errors: Errors = _CLASSICAL,
    sources: Sequence[Sequence[str]] = (),
) -> Statistics:
    """`sources` names the user's columns behind each of the fit's, for the joint tests."""
    index = target_index(fit, target)
    level = confidence(level)
    margins, has_intercept = fit.margins, bool(fit.spec.fit_intercept)
    optimum = least_squares(fit, fit.spec.degree) if fit.is_least_squares else fit
    n, squares = margins.rows, optimum.squared_errors[index]
    with blas_for(fit.spec.terms.size):
        freedom = fit.freedom
        known, unit_error, vif = _sensitivities(fit)
    total = margins.total_squares[index]
    df_total = n - 1 if has_intercept else n
    if not has_intercept:  # sums of squares are then taken about zero, as R and NIST do
        total += margins.weight * margins.target_mean[index] ** 2
    variance = squares / freedom if freedom > 0 else np.nan
    residual_std = fit.robust.scale if fit.robust else np.sqrt(variance)
    df_model = df_total - freedom - fit.absorbed
    shown = slice(0 if has_intercept else 1, None)
    coef = fit.predictor.coefficients[shown, index].copy()
    best = optimum.predictor.coefficients[shown, index]
    error = unit_error[shown] * np.sqrt(optimum.noise_variance[index])
    f = (total - squares) / df_model / variance if fit.is_least_squares and df_model else np.nan
    covariance, test_freedom = errors.covariance, freedom
    if covariance:
        error = np.where(known, optimum.system.raw_norms(covariance.root), np.nan)[shown]
        terms = optimum.system.free[optimum.system.independent.chosen] if has_intercept else np.arange(1, len(known))
        f, test_freedom = wald(optimum, covariance, index, terms)[0], covariance.freedom
    elif errors.kind != CLASSICAL:
        error, f = error * np.nan, np.nan
    elif fit.is_least_squares:
        covariance = classical(optimum, index)
    if fit.absorbed:
        error[0] = np.nan  # the intercept is only the mean of the effects
    margin = stdtrit(test_freedom, (1 + level) / 2) * error
    deviance = np.nan if fit.robust else n * (np.log(2 * np.pi * squares / n) + 1) - margins.log_weight
    remarks = []
    if fit.spec.penalty:
        remarks.append(note("selected", _SELECTED) if fit.spec.is_sparse else note("penalised", _PENALISED))
    if fit.spec.loss:
        remarks.append(note("robust", _ROBUST, loss=fit.spec.loss.name, rows=n))
    if not known[shown].all():
        remarks.append(note("unidentified", _UNIDENTIFIED))
    if (abs(coef - best) > 0.01 * error).any():
        remarks.append(note("descended", _DESCENDED))
    if freedom <= 0:
        remarks.append(note("saturated", _SATURATED))
    return Statistics(
        names=["intercept", *term_names][shown],
        coef=coef,
        std_error=error,
        t=best / error,
        p=2 * stdtr(test_freedom, -abs(best / error)),
        lower=best - margin,
        upper=best + margin,
        vif=vif[shown],
        identifiable=known[shown],
        level=level,
        rows=n,
        df_model=df_model,
        df_resid=freedom,
        residual_std=float(residual_std),
        r2=float(1 - squares / total),
        adj_r2=float(1 - variance / total * (df_total - fit.absorbed)),
        f=float(f),
        f_p=float(fdtrc(df_model, test_freedom, f)),
        aic=float(deviance + 2 * (n - freedom + 1)),
        bic=float(deviance + np.log(n) * (n - freedom + 1)),
        is_centred=has_intercept,
        remarks=[*remarks, *(doubts_on(errors) if not fit.spec.penalty else ())],
        errors=errors.kind,
        errors_column=errors.column,
        clusters=covariance.count if covariance else 0,
        lags=covariance.lags if covariance else 0,
        is_within=bool(fit.absorbed),
        joint_tests=list(joint_tests(optimum, covariance, index, sources, known)) if covariance else [],
    )


def doubts_on(errors: Errors) -> Iterator[Note]:
    if errors.kind != CLASSICAL and not errors.covariance:
        yield note("withheld_errors", _WITHHELD)
    elif errors.covariance and 0 < errors.covariance.count < _FEWEST_CLUSTERS:
        yield note("few_clusters", _FEW_CLUSTERS, count=errors.covariance.count, column=str(errors.column))


def summarise_adaptive(fit: AdaptiveFit, term_names: Sequence[str]) -> Statistics:
    model, n, squares = fit.predictor.model, fit.seen.rows, fit.training_squares
    coef = np.concatenate([[model.intercept], model.coefficients, model.level_effects])
    unknown, total = np.full(len(coef), np.nan), float(fit.margins.total_squares[0]) or np.nan
    return Statistics(
        names=["intercept", *term_names],
        coef=coef,
        std_error=unknown,
        t=unknown,
        p=unknown,
        lower=unknown,
        upper=unknown,
        vif=unknown,
        identifiable=np.ones(len(coef), bool),
        level=0.95,
        rows=n,
        df_model=n - 1 - fit.freedom,
        df_resid=fit.freedom,
        residual_std=float(np.sqrt(fit.noise_variance[0])),
        r2=1 - squares / total,
        adj_r2=1 - squares / fit.freedom / total * (n - 1),
        f=np.nan,
        f_p=np.nan,
        aic=np.nan,
        bic=np.nan,
        is_centred=True,
        remarks=[note("adaptive", _ADAPTIVE)],
    )


def _sensitivities(fit: Fit) -> tuple[Array, Array, Array]:
    """For each coefficient: whether it is identifiable, its standard error for unit noise, and its VIF."""
    size = fit.spec.terms.size
    unit_error, vif = np.full(size, np.nan), np.full(size, np.nan)
    if fit.spec.penalty:
        return np.ones(size, bool), unit_error, vif
    system, digest = fit.system, fit.digest
    known = identifiable(system)
    unit_error[known] = system.raw_norms(system.root)[known]
    factor = digest.factor[1:] if fit.spec.fit_intercept else digest.factor
    raw_terms = factor[:, :size] @ Basis.powers(digest.terms).change_to(digest.basis)
    vif[1:] = ((raw_terms * unit_error) ** 2).sum(axis=0)[1:]
    return known, unit_error, vif
