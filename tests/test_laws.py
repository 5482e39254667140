"""Three laws that hold for every kind of spec. A new kind joins KINDS, and so takes all three tests."""

import json
import math
import re

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_legendre
from sklearn import model_selection as ms

import fitline
from fitline import PolynomialRegression, PolynomialRegressionCV

KINDS = {
    "line": {"degree": 1},
    "cubic": {"degree": 3},
    "ridge": {"degree": 2, "ridge": 3.0},
    "through the origin": {"degree": 2, "intercept": False},
    "weighted": {"degree": 2, "weight": "w"},
    "log target": {"degree": 2, "log_target": True},
    "batch descent": {"degree": 2, "solver": "gd"},
    "unfinished descent": {"degree": 1, "solver": "gd", "learning_rate": 1e-5},
    "lasso": {"degree": 2, "lasso": 0.02},
    "non-negative": {"degree": 2, "positive": True},
    "robust": {"degree": 3, "robust": True},
    "adaptive": {"method": "adaptive"},
    "adaptive, weighted": {"method": "adaptive", "weight": "w"},
    "adaptive, log target": {"method": "adaptive", "log_target": True, "keep_outliers": True},
    "chosen": {"method": "polynomial"},
    "chosen, with a penalty": {"ridge": 0.5},
}
kinds = pytest.mark.parametrize("kind", KINDS)
pytestmark = pytest.mark.filterwarnings("ignore::fitline.DataWarning", "ignore::fitline.ConvergenceWarning")


def table(seed, n=300, reach=1):
    rng = np.random.default_rng(seed)
    a, b = rng.lognormal(0, 0.5 * reach, n), rng.uniform(-reach, reach, n)
    y = 5 + 3 * np.log(a) ** 2 + b + rng.normal(0, 0.2, n)
    return pd.DataFrame({"a": a, "b": b, "w": rng.uniform(0.2, 5, n), "y": y})


def options_of(kind, features="a,b"):
    return {"features": features, **KINDS[kind]}


def estimator_of(kind):
    options = KINDS[kind]
    shared = {"fit_intercept": options.get("intercept", True)}
    if options.get("method") == "adaptive":
        return fitline.AdaptiveRegression()
    if "degree" not in options:
        return PolynomialRegressionCV(alphas=options.get("ridge"), **shared)
    if "robust" in options:
        return fitline.RobustRegression(options["degree"])
    if "lasso" in options or "positive" in options:
        return fitline.Lasso(options.get("lasso", 0), degree=options["degree"], positive="positive" in options)
    solver = options.get("solver", "normal")
    if "learning_rate" in options:
        solver = fitline.GradientDescent(options["learning_rate"])
    return PolynomialRegression(options["degree"], alpha=options.get("ridge", 0), solver=solver, **shared)


@pytest.mark.parametrize("kind", [kind for kind, options in KINDS.items() if not kind.startswith("chosen")])
@pytest.mark.parametrize("folds", ["group", "time"])
def test_a_tables_scores_are_those_of_fitting_each_fold_and_predicting(kind, folds):
    if (kind, folds) == ("robust", "time"):
        pytest.skip("the rows that are set aside move the ends of the blocks")
    rows = table(0).assign(block=np.arange(300) // 30 if folds == "time" else np.arange(300) % 5)
    has_levels = KINDS[kind].get("degree", 1) == 1 and "solver" not in KINDS[kind]
    rows["level"] = np.where(rows.index % 2, "odd", "even")
    rows.loc[[204, 209], "level"] = "a rare one"  # in one fold only
    options = options_of(kind, "a,b,level" if has_levels else "a,b")
    found = fitline.fit(rows, "y", **options, **{folds: "block"}).to_dict()
    rows = rows.drop(index=[each["row"] - 1 for each in found["outliers"] if each["treatment"] == "set aside"])
    held_out = []
    for block in range(5, 10) if folds == "time" else range(5):
        train, test = rows[rows.block < block if folds == "time" else rows.block != block], rows[rows.block == block]
        held_out.append(test.assign(predicted=fitline.fit(train, "y", **options).predict(test)))
    held_out = pd.concat(held_out)
    weights = held_out.w if "weight" in options else None
    errors = held_out.y - held_out.predicted
    assert found["cv_rmse"] == pytest.approx(np.average(errors**2, weights=weights) ** 0.5)
    assert found["cv_mae"] == pytest.approx(np.average(abs(errors), weights=weights))
    y, predicted = (np.log(held_out[name]) if found["log_target"] else held_out[name] for name in ("y", "predicted"))
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    assert found["cv_r2"] == pytest.approx(1 - np.average((y - predicted) ** 2, weights=weights) / variance)


@pytest.mark.parametrize("rule", ["linear", "polynomial"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("cv", "n"), [(ms.KFold(4), 203), (ms.TimeSeriesSplit(3), 6000)])
def test_a_searchs_scores_are_those_of_fitting_each_fold_and_predicting(rule, fit_intercept, cv, n):
    rows = table(1, n, reach=2)
    rows = rows.sort_values("b") if n > 1000 else rows  # so that all later rows lie beyond the range
    X, y, w = rows[["a", "b"]].to_numpy(), rows.y.to_numpy(), rows.w.to_numpy()
    options = {"extrapolation": rule, "fit_intercept": fit_intercept}
    results = PolynomialRegressionCV([1, 3, 7], [0, 0.1, 5], cv=cv, **options).fit(X, y, w).cv_results_
    tested = np.concatenate([test for _, test in cv.split(X)])
    total = w[tested] @ (y[tested] - np.average(y[tested], weights=w[tested])) ** 2
    for degree, alpha, score in zip(results["degree"], results["alpha"], results["mean_test_score"], strict=True):
        model = PolynomialRegressionCV([degree], [alpha], cv=2, **options)
        predicted = [model.fit(X[train], y[train], w[train]).predict(X[test]) for train, test in cv.split(X)]
        assert 1 - score == pytest.approx(w[tested] @ (y[tested] - np.concatenate(predicted)) ** 2 / total, rel=1e-5)


@kinds
def test_the_same_rows_give_the_same_model_through_every_face(kind, cli):
    rows, fresh, options = table(2), table(3, 50, reach=2), options_of(kind)
    expected = fitline.fit(rows, "y", **options)
    predicted = expected.predict(fresh)

    for number, start in enumerate(range(0, 300, 100)):
        rows[start : start + 100].to_csv(f"part{number}.csv", index=False)
    flags = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in options.items()]
    cli(
        "fit",
        "part*.csv",
        "--target=y",
        "--model=m.json",
        *(f.replace("intercept=False", "no-intercept") for f in flags),
    )
    command = fitline.load("m.json")
    assert_allclose(command.predict(fresh), predicted, rtol=1e-8)
    assert command.cv_r2 == pytest.approx(expected.cv_r2)

    if kind == "adaptive, log target":  # the estimator would be free to transform the logarithm again
        return
    scale = np.log if "log_target" in options else np.asarray
    X, y, w = rows[["a", "b"]].to_numpy(), scale(rows.y.to_numpy()), rows.w.to_numpy() if "weight" in options else None
    models = [estimator_of(kind).fit(X, y, w)]
    with dask.config.set(scheduler="synchronous"):
        models.append(estimator_of(kind).fit(da.from_array(X, 70), da.from_array(y, 110), w))
    if "degree" in options and not {"learning_rate", "robust"} & set(options):
        models.append(estimator_of(kind))
        for part in np.array_split(np.arange(300), 4):
            models[-1].partial_fit(X[part], y[part], None if w is None else w[part])
    for model in models:
        assert_allclose(model.predict(fresh[["a", "b"]].to_numpy()), scale(predicted), rtol=1e-6)
        assert getattr(model, "best_score_", expected.cv_r2) == pytest.approx(expected.cv_r2)


@pytest.mark.parametrize("shape", ["replicates", "groups", "series"])
def test_every_face_makes_the_same_folds(rng, shape):
    rows = pd.DataFrame({"year": np.arange(120.0), "y": rng.normal(size=120).cumsum(), "g": list("ABCDEFGH") * 15})
    if shape == "replicates":
        rows = rows.assign(x=rng.normal(size=40).repeat(3)).drop(columns="year")
    groups = rows.g if shape == "groups" else None
    expected = fitline.fit(rows, "y", method="polynomial", **({"drop": "g"} if groups is None else {"group": "g"}))
    X = rows.drop(columns=["y", "g"])
    with dask.config.set(scheduler="synchronous"):
        for features in X, dd.from_pandas(X, npartitions=3):
            model = PolynomialRegressionCV().fit(features, rows.y, groups=groups)
            assert (model.degree_, model.best_score_) == (expected.degree, pytest.approx(expected.cv_r2))
            assert {"replicates": "replicates", "groups": "by groups", "series": "later"}[shape] in model.validation_


def predict_from_file(document, x):
    """What another program would do with the model file."""
    predictor = document["predictor"]
    value = adaptive_from_file(predictor, x) if "blocks" in predictor else polynomial_from_file(predictor, x)
    return math.exp(value) if predictor["preparation"]["log_target"] else value


def adaptive_from_file(predictor, x):
    features = [1.0]
    for block in predictor["blocks"]:
        value = x[block["input"]]
        if block["type"] == "line":
            features.append((np.clip(value, block["low"], block["high"]) - block["center"]) / block["scale"])
        else:
            u = np.interp(value, block["knots"], block["images"])
            features += [(2 * d + 1) ** 0.5 * eval_legendre(d, u) - mean for d, mean in enumerate(block["means"], 1)]
    scale = predictor["scale"]
    fitted = predictor["intercept"] + np.array(features)[predictor["terms"]].prod(axis=1) @ predictor["coefficients"]
    forward, back, slope = {
        "plain": (np.positive, np.positive, np.ones_like),
        "square root": (np.sqrt, np.square, lambda g: 2 * g),
        "logarithm": (np.log, np.exp, np.exp),
    }[scale["name"]]
    g = scale["center"] + scale["spread"] * fitted
    inside = np.clip(g, forward(scale["low"]), forward(scale["high"]))
    value = back(inside) + (g - inside) * slope(inside)
    return np.clip(scale["shift"] + scale["factor"] * value, scale["floor"], scale["cap"])


def polynomial_from_file(predictor, x):
    line = predictor["continuation"]
    nearest = np.clip(x, line["low"], line["high"]) if line else x
    terms = (math.prod(nearest[column] ** power for column, power in term) for term in predictor["terms"])
    value = sum(term * coefficient for term, (coefficient,) in zip(terms, predictor["coefficients"], strict=True))
    return value + ((x - nearest) @ np.ravel(line["slopes"]) if line else 0)


@kinds
def test_the_saved_model_predicts_what_predict_does(kind, tmp_path):
    model, fresh = fitline.fit(table(4), "y", **options_of(kind)), table(5, 50, reach=2)
    assert model.extrapolates(fresh).any()
    model.save(tmp_path / "m.json")
    assert (fitline.load(tmp_path / "m.json").predict(fresh) == model.predict(fresh)).all()
    document = json.loads((tmp_path / "m.json").read_text())
    assert_allclose([predict_from_file(document, x) for x in fresh[["a", "b"]].to_numpy()], model.predict(fresh), 1e-7)


@pytest.mark.parametrize("formula", ["2 * x", "x**2", "x**3 - 30 * x", "np.tanh(x / 3 - 1)"])
@pytest.mark.parametrize("options", [{}, {"degree": 3}])
def test_the_equation_shown_predicts_what_predict_does(rng, formula, options):
    x = rng.uniform(0, 8, 60)
    model = fitline.fit(pd.DataFrame({"x": x, "y": eval(formula) + rng.normal(0, 0.02, 60)}), "y", ridge=0, **options)
    screen = " ".join(str(model).split())
    equation = re.search(r" y = (.*?) term ", screen)[1].replace("×", "*").replace("^", "**")
    rule = re.search(r"holds for x from (\S+) to (\S+)\. .* by (\S+) per unit of x", screen)
    assert bool(rule) == ("tanh" in formula and not options)
    low, high, slope = map(float, rule.groups()) if rule else (-np.inf, np.inf, 0)
    at = np.array([-20, 1, 7, 12, 50])
    shown = eval(equation, {"x": at.clip(low, high)}) + slope * (at - at.clip(low, high))
    assert_allclose(shown, model.predict(pd.DataFrame({"x": at})), rtol=1e-3, atol=1e-3)
