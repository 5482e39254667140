"""Shapes, forms and interfaces that the other suites do not use."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import statsmodels.api as sm
from sklearn import model_selection
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import make_pipeline

import fitline
from benchmarks import peers
from benchmarks.fits import fit
from benchmarks.harness import FITLINE, best_time, compare, duration, label, peak_megabytes, report, run, table
from benchmarks.tables import SCRIPT, command, script
from fitline import LinearRegression, PolynomialRegression, PolynomialRegressionCV


def _against_estimators(name, X, y, degree=1):
    compare(
        name, partial(fit, X, y, degree), peers.fits(X, y, degree, names=peers.ESTIMATORS), 1, peers.same_predictions
    )


def shapes():
    rng = np.random.default_rng(2)
    sizes = [
        (50, 3, 1),
        (50, 40, 1),
        (50, 300, 1),
        (5000, 3, 1),
        (5000, 40, 1),
        (5000, 300, 1),
        (2 * 10**7, 3, 1),
        (10**6, 40, 1),
        (100_000, 300, 1),
    ]
    for n, k, degree in [*sizes, (50, 3, 3), (5000, 3, 5), (10**6, 3, 5), (50_000, 40, 2)]:
        _against_estimators(label(n, k, degree), *table(n, k, degree), degree)
    n = 500_000
    X, y = table(n, 40)
    one_hot = np.hstack([X[:, :10], *(np.eye(10)[rng.integers(0, 10, n)] for _ in range(3))])
    heavy = rng.standard_t(2, X.shape)
    cases = {
        "5 targets": (X, y[:, None] + X[:, :5]),
        "one-hot blocks": (one_hot, y),
        "heavy tails": (heavy, y + heavy[:, 0]),
        "sorted rows": (X[np.argsort(y)], np.sort(y)),
        "dependent columns": (np.hstack([X[:, :38], X[:, :2] @ [[1, 2], [3, 1]]]), y),
        "no noise": (X, X.sum(axis=1)),
        "pandas": (pd.DataFrame(X).add_prefix("x"), y),
    }
    for name, case in cases.items():
        _against_estimators(f"500k × 40, {name}", *case)
    _against_estimators("500k × 3, degree 4, heavy tails", heavy[:, :3].copy(), y, 4)
    _against_estimators("100k × 15, degree 2, one-hot block", one_hot[:100_000, 5:20].copy(), y[:100_000], 2)
    for n, k, density in (10**6, 300, 0.01), (200_000, 3000, 0.002), (200_000, 40, 0.2):
        X = scipy.sparse.random_array((n, k), density=density, rng=rng).tocsr()
        y = X @ rng.normal(size=k) + rng.normal(size=n)
        others = peers.fits(X, y, names=["LinearRegression", "Ridge"])
        compare(f"{label(n, k)}, sparse, {density:.1%} filled", partial(fit, X, y), others, 1, peers.same_predictions)


def interfaces():
    for n, k in (50, 3), (300_000, 40):
        X, y = table(n, k, 2, "lognormal")
        frame, name = pd.DataFrame(X).add_prefix("x"), label(n, k)
        ours, others = (
            LinearRegression().fit(frame, y),
            {peer: make().fit(frame, y) for peer, make in peers.ESTIMATORS.items()},
        )
        for method, arguments in ("predict", [frame]), ("score", [frame, y]):
            calls = {peer: partial(getattr(other, method), *arguments) for peer, other in others.items()}
            compare(f"{method} on a frame, {name}", partial(getattr(ours, method), *arguments), calls, 1)
        ridge = partial(peers.ESTIMATORS["Ridge"], alpha=5)
        compare(
            f"ridge, {name}",
            lambda X=X, y=y: LinearRegression(alpha=5, normalize=False).fit(X, y).coef_,
            {"Ridge": lambda X=X, y=y, ridge=ridge: ridge().fit(X, y).coef_},
            1,
        )
        compare(
            f"summary, {name}",
            lambda X=X, y=y: LinearRegression().fit(X, y).summary().p,
            {"statsmodels": lambda X=X, y=y: sm.OLS(y, sm.add_constant(X)).fit().pvalues},
            1,
        )
        curves = {
            peer: partial(_test_scores, model_selection.learning_curve, make(), X, y)
            for peer, make in peers.ESTIMATORS.items()
        }
        compare(
            f"learning curve, {name}",
            partial(_test_scores, fitline.learning_curve, LinearRegression(), X, y),
            curves,
            1,
        )
        with tempfile.TemporaryDirectory() as folder:
            path, model = Path(folder) / "table.csv", Path(folder) / "model.json"
            frame.assign(y=y).to_csv(path, index=False)
            compare(
                f"fitline fit --degree 1, {name}",
                partial(command, path, "y", "train_r2", "--degree", 1, "--model", model),
                {"pandas script": partial(script, "line", path, "y")},
                1,
            )
            for verb in "predict", "score":
                compare(
                    f"fitline {verb}, {name}",
                    partial(run, *FITLINE, verb, model, path),
                    {"pandas script": partial(run, sys.executable, SCRIPT, "use", verb, path, "y")},
                    1,
                    lambda a, b: a and b,
                )
        cross = {peer: partial(_cross_validated, make(), frame, y) for peer, make in peers.ESTIMATORS.items()}
        compare(f"fitline.fit(frame, degree=1), {name}", partial(_table_fit, frame.assign(y=y)), cross, 1)
    X, y = table(300, 3, 2)
    folds = model_selection.KFold(5)
    grid = {"polynomialfeatures__degree": [1, 2, 3], "ridge__alpha": [0.1, 1, 10]}
    pipeline = make_pipeline(peers.expansion(1), peers.ESTIMATORS["Ridge"]())
    search = model_selection.GridSearchCV(pipeline, grid, cv=folds, scoring="neg_mean_squared_error")
    chooser = PolynomialRegressionCV(*grid.values(), cv=folds, normalize=False, extrapolation="polynomial")
    theirs = {"GridSearchCV": lambda: 1 + search.fit(X, y).cv_results_["mean_test_score"] / y.var()}
    compare("search, 300 × 3", lambda: chooser.fit(X, y).cv_results_["mean_test_score"], theirs, 1)
    X, y = table(200_000, 40)
    streams = {"SGDRegressor": lambda: _streamed(SGDRegressor(average=True), X, y)}
    compare("partial_fit, 200 chunks of 1,000 × 40", lambda: _streamed(LinearRegression(), X, y), streams, 1, rtol=0.02)


def _table_fit(frame):
    return fitline.fit(frame, "y", degree=1).train_r2


def _test_scores(curve, model, X, y):
    return curve(model, X, y, cv=model_selection.KFold(5), train_sizes=[0.4, 0.6, 0.8, 1.0], shuffle=False)[2]


def _cross_validated(model, X, y):
    model_selection.cross_val_score(model, X, y)
    return model.fit(X, y).score(X, y)


def _streamed(model, X, y):
    for start in range(0, len(y), 1000):
        model.partial_fit(X[start : start + 1000], y[start : start + 1000])
    return model.coef_


def scaling():
    jobs = {
        "fit": lambda X, y: PolynomialRegression(3).fit(X, y),
        "stochastic descent": lambda X, y: LinearRegression(solver="sgd").fit(X, y),
        "search": lambda X, y: PolynomialRegressionCV([1, 2, 3]).fit(X, y),
        "learning curve": lambda X, y: fitline.learning_curve(PolynomialRegression(), X, y),
        "score": PolynomialRegression().fit(*table(99, 3)).score,
    }
    small, large = table(2 * 10**6, 3, 2), table(2 * 10**7, 3, 2)
    for name, job in jobs.items():
        times, peaks = zip(
            *((best_time(partial(job, *rows)), peak_megabytes(partial(job, *rows))) for rows in (small, large)),
            strict=True,
        )
        ratio, flat = times[1] / times[0], peaks[1] < 1.5 * peaks[0] + 20
        report(
            f"{name}, 2M to 20M rows",
            duration(times[1]),
            f"{ratio:.1f}×",
            "≤ 12×",
            ratio <= 12 and flat,
            f"memory {peaks[0]:.0f} to {peaks[1]:.0f} MB",
        )
