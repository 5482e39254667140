"""Fits that bad rows and useless columns cannot spoil."""

from functools import partial
from unittest.mock import patch

import glum
import numpy as np
import polars as pl
import skglm
import statsmodels.api as sm
from skglm.cv import GeneralizedLinearEstimatorCV
from sklearn import linear_model
from sklearn.model_selection import KFold

import fitline
from benchmarks.harness import best_time, compare, duration, label, report, table
from fitline.workflow import fit_table


def robust():
    X, y = table(10**6, 20)
    y[::50] += 30
    design = sm.add_constant(X)
    peers = {
        "HuberRegressor": lambda: linear_model.HuberRegressor(alpha=0, epsilon=1.345).fit(X, y).coef_,
        "RLM": lambda: sm.RLM(y, design).fit().params[1:],
    }
    for loss, goal in ("huber", 10), ("bisquare", 4):
        model = fitline.RobustRegression(loss=loss)
        # HuberRegressor takes another scale, so it agrees only to within the estimate's own error.
        compare(f"{loss}, 1M × 20", lambda model=model: model.fit(X, y).coef_, peers, goal, rtol=2e-3)


def lasso():
    for n, k, goal in (300_000, 100, 10), (200, 5000, 2), (500, 20, 2):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, k))
        y = X[:, :5].sum(axis=1) + rng.normal(size=n)
        folds = 5 if n > 1000 else KFold(5, shuffle=True, random_state=0)  # with few rows, the folds move alpha
        ours = fitline.LassoCV(cv=folds, normalize=False)
        alphas = ours.fit(X, y).alphas_
        peers = {
            "scikit-learn": linear_model.LassoCV(alphas=alphas, cv=folds),
            "scikit-learn, 2 jobs": linear_model.LassoCV(alphas=alphas, cv=folds, n_jobs=2),
            "glum": glum.GeneralizedLinearRegressorCV(l1_ratio=1, alphas=alphas, cv=folds),
            "skglm": GeneralizedLinearEstimatorCV(
                skglm.datafits.Quadratic(), skglm.penalties.L1(1), skglm.solvers.AndersonCD(), alphas=alphas, cv=5
            ),
        }
        coefficients = {name: partial(_coefficients, peer, X, y) for name, peer in peers.items()}
        compare(f"LassoCV, {label(n, k)}", partial(_coefficients, ours, X, y), coefficients, goal, rtol=0.05)


def _coefficients(model, X, y):
    return model.fit(X, y).coef_


def screening():
    """The share of a clean table's fit that goes into looking for bad rows."""
    for n, k, draw in (500, 3, "normal"), (5000, 10, "lognormal"), (200_000, 3, "normal"), (2 * 10**6, 20, "normal"):
        X, y = table(n, k, draw=draw)
        frame = pl.from_numpy(X).with_columns(y=y)
        for options in {}, {"degree": 1}:
            with patch.object(fit_table, "gross_errors", wraps=fit_table.gross_errors) as search:
                assert not fitline.fit(frame, "y", **options).outliers
            own = best_time(partial(fit_table.gross_errors, *search.call_args.args))
            share = own / best_time(partial(fitline.fit, frame, "y", **options))
            name = f"looking for bad rows, {label(n, k)}" + (", degree 1" if options else "")
            report(name, duration(own), f"{share:.0%}", "≤ 20%", share <= 0.2)


def _planted(rng, n):
    X = rng.normal(size=(n, 3))
    return X, 10 + X.sum(axis=1) + 0.5 * rng.normal(size=n)


_REAL = {
    "normal noise": lambda x, rng: x + rng.normal(size=len(x)),
    "a lognormal target": lambda x, rng: np.exp(x + rng.normal(size=len(x))),
    "Student's t noise, 3 degrees": lambda x, rng: x + rng.standard_t(3, len(x)),
    "Pareto noise, index 1.5": lambda x, rng: x + rng.pareto(1.5, len(x)),
    "a step in 4% of the rows": lambda x, rng: 30 * (x > 1.75) + rng.normal(0, 0.3, len(x)),
}
_MISTAKES = {  # the column, the share of rows, a factor and a shift
    "y × 1,000 in 1%": ("y", 0.01, 1000, 0),
    "y × 10 in 15%": ("y", 0.15, 10, 0),
    "one error of 30 standard deviations": ("y", 0, 1, 15),
    "errors of 20 in 5%": ("y", 0.05, 1, 10),
    "errors of 10 in 10%": ("y", 0.1, 1, 5),
    "a feature × 1,000 in 1%": ("column_0", 0.01, 1000, 0),
}


def bad_rows(draws=50):
    """How often real rows are set aside, and how often a fit with mistakes is within 0.01 of one without."""
    rng = np.random.default_rng(0)

    def fit(frame):
        return fitline.fit(frame, "y", ridge=0)

    for n in 30, 100, 500, 5000:
        for name, target in _REAL.items():
            tables = (_planted(rng, n)[0] for _ in range(draws))
            share = np.mean([bool(fit(pl.from_numpy(X).with_columns(y=target(X[:, 0], rng))).outliers) for X in tables])
            report(f"{n} rows, any set aside: {name}", "", f"{share:.0%}", "", True)
        for name, (column, share, factor, shift) in _MISTAKES.items():
            losses = []
            for _ in range(draws):
                rows, fresh = (pl.from_numpy(X).with_columns(y=y) for X, y in (_planted(rng, n), _planted(rng, 2000)))
                bad = max(1, int(share * n))
                spoiled = pl.concat([rows[:bad].with_columns(pl.col(column) * factor + shift), rows[bad:]])
                losses.append(fit(rows[bad:]).score(fresh) - fit(spoiled).score(fresh))
            report(f"{n} rows, mended: {name}", "", f"{np.mean(np.array(losses) < 0.01):.0%}", "", True)
