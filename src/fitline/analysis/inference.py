"""The statistics of R's `lm`, all derived from the digest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from fitline.analysis.model import Model
from fitline.core.basis import Basis
from fitline.core.checks import confidence
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.solvers.normal import NormalEquation
from fitline.solvers.system import System

PENALISED = (
    "A ridge penalty biases the coefficients towards zero, so classical standard errors and p-values "
    "would mislead. Fit with no penalty to get them."
)
UNIDENTIFIED = (
    "Terms marked as not identifiable repeat other terms or are constant, "
    "so the data cannot fix their coefficients and they get no p-value."
)
DESCENDED = "The estimates are where descent stopped. The other statistics are those of the exact optimum."
SATURATED = "The model has as many coefficients as rows, which leaves nothing to estimate the noise from."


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
    notes: list[str]


def target_index(model: Model, target: int | None) -> int:
    targets = model.solution.polynomial.theta.shape[1]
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
def summarise(model: Model, term_names: Sequence[str], target: int | None = None, level: float = 0.95) -> Statistics:
    system, index, level = model.system, target_index(model, target), confidence(level)
    digest, intercept, penalised = (system.digest, int(system.objective.fit_intercept), bool(system.objective.alpha))
    optimum = model if penalised or isinstance(model.recipe.solver, NormalEquation) else model.solved(system)
    n, squares = digest.rows, optimum.squared_errors[index]
    size = digest.terms.size
    known, unit_error, vif = np.ones(size, bool), np.full(size, np.nan), np.full(size, np.nan)
    with blas_for(size):
        freedom = model.residual_freedom
        if not penalised:
            known = identifiable(system)
            unit_error[known] = system.raw_norms(system.root)[known]
            raw_terms = digest.factor[intercept:, :size] @ Basis.powers(digest.terms).change_to(digest.basis)
            vif[1:] = ((raw_terms * unit_error) ** 2).sum(axis=0)[1:]
    # Without an intercept, sums of squares are taken about zero, as R and NIST do.
    total = digest.total_squares[index] + (1 - intercept) * digest.weight * digest.target_mean[index] ** 2
    variance = squares / freedom if freedom > 0 else np.nan
    df_model = n - freedom - intercept
    shown = slice(1 - intercept, None)
    coef, error = model.solution.polynomial.coefficients[shown, index].copy(), unit_error[shown] * np.sqrt(variance)
    best = optimum.solution.polynomial.coefficients[shown, index]
    margin = stdtrit(freedom, (1 + level) / 2) * error
    f = np.nan if penalised or not df_model else (total - squares) / df_model / variance
    deviance = n * (np.log(2 * np.pi * squares / n) + 1) - digest.log_weight
    notes = [PENALISED] if penalised else [] if known[shown].all() else [UNIDENTIFIED]
    if (abs(coef - best) > 0.01 * error).any():
        notes.append(DESCENDED)
    return Statistics(
        names=["intercept", *term_names][shown],
        coef=coef,
        std_error=error,
        t=best / error,
        p=2 * stdtr(freedom, -abs(best / error)),
        lower=best - margin,
        upper=best + margin,
        vif=vif[shown],
        identifiable=known[shown],
        level=level,
        rows=n,
        df_model=df_model,
        df_resid=freedom,
        residual_std=float(np.sqrt(variance)),
        r2=float(1 - squares / total),
        adj_r2=float(1 - variance / total * (n - intercept)),
        f=float(f),
        f_p=float(fdtrc(df_model, freedom, f)),
        aic=float(deviance + 2 * (n - freedom + 1)),
        bic=float(deviance + np.log(n) * (n - freedom + 1)),
        notes=notes + ([] if freedom > 0 else [SATURATED]),
    )
