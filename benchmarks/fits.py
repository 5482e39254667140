"""Exact fits and predictions."""

import os
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.pipeline import make_pipeline

from benchmarks import peers
from benchmarks.harness import best_time, compare, duration, label, peak_megabytes, report, run, table
from fitline import LinearRegression, PolynomialRegression

GOALS = [(10**7, 1, 1, 3), (5 * 10**6, 8, 1, 3), (2 * 10**6, 20, 1, 3), (500_000, 100, 1, 2), (50_000, 1000, 1, 1)]
GOALS += [(506, 13, 1, 1), (2 * 10**6, 1, 10, 4), (10**6, 8, 2, 4), (500_000, 8, 3, 4), (200_000, 13, 3, 4)]


def fit(X, y, degree=1, weights=None):
    model = (LinearRegression() if degree == 1 else PolynomialRegression(degree)).fit(X, y, weights)
    return lambda: model.predict(X[:200])


def exact():
    for n, k, degree, goal in GOALS:
        X, y = table(n, k, degree, "uniform" if degree > 3 else "normal")
        X = 2 * X - 1 if degree > 3 else X
        compare(
            f"fit {label(n, k, degree)}",
            partial(fit, X, y, degree),
            peers.fits(X, y, degree),
            goal,
            peers.same_predictions,
        )
    X, y = table(506, 13)  # the exact conversion to coef_ waits until it is asked for, which shows only here
    coefficients = {name: lambda make=make: make().fit(X, y).coef_ for name, make in peers.ESTIMATORS.items()}
    compare("fit 506 × 13, and read coef_", lambda: LinearRegression().fit(X, y).coef_, coefficients, 1)
    X, y = table(10**6, 8, 3)
    model = PolynomialRegression(3).fit(X[:20_000], y[:20_000])
    others = {
        name: make_pipeline(peers.expansion(3), make()).fit(X[:20_000], y[:20_000])
        for name, make in peers.ESTIMATORS.items()
    }
    for name, rows, goal in (label(10**6, 8, 3), X, 8), ("one row, 8 columns, degree 3", X[:1], 5):
        compare(
            f"predict {name}",
            partial(model.predict, rows),
            {n: partial(p.predict, rows) for n, p in others.items()},
            goal,
        )


def forms():
    for n, k, degree in (2 * 10**6, 20, 1), (500_000, 8, 3):
        X, y = table(n, k, degree)
        plain = best_time(partial(fit, X, y, degree))
        cases = {
            "weights": (X, y, degree, np.random.default_rng(1).uniform(0, 2, n)),
            "float32": (X.astype(np.float32), y, degree),
            "Fortran order": (np.asfortranarray(X), y, degree),
            "pandas": (pd.DataFrame(X), y, degree),
            "Polars": (pl.DataFrame(X), y, degree),
            "0/1 columns": (*table(n, k, degree, "binary"), degree),
            "0/1 columns as bool": (table(n, k, degree, "binary")[0] > 0, y, degree),
            "skewed columns": (*table(n, k, degree, "lognormal"), degree),
            "correlated columns": (X + 2 * X[:, :1], y, degree),
        }
        for name, case in cases.items():
            own = best_time(partial(fit, *case))
            report(
                f"{label(n, k, degree)}: {name}",
                duration(own),
                f"{own / plain:.2f}×",
                "≤ 2×",
                own <= 2 * plain,
                "of the plain case",
            )


def footprint():
    for n, k, degree in (2 * 10**7, 8, 1), (10**6, 13, 3), (200_000, 600, 1):
        peak = peak_megabytes(partial(fit, *table(n, k, degree), degree))
        report(f"memory beyond the input, {label(n, k, degree)}", "", f"{peak:.0f} MB", "< 100 MB", peak < 100)
    code = "import fitline; fitline.PolynomialRegression().fit([[0], [1], [3]], [0, 1, 2]).predict([[2]])"
    with tempfile.TemporaryDirectory() as cache:
        seconds = best_time(
            partial(run, sys.executable, "-c", code, env=os.environ | {"NUMBA_CACHE_DIR": cache}), most=1
        )
    report("first fit after installing, whole process", "", duration(seconds), "< 10 s", seconds < 10)
