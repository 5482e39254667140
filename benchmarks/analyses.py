"""Descent, model choice and inference."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn import model_selection
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import Pipeline

import fitline
from benchmarks import peers
from benchmarks.harness import compare, table
from fitline import GradientDescent, LinearRegression, PolynomialRegression, PolynomialRegressionCV


def descent():
    X, y = table(10**6, 20)
    design = sm.add_constant(X)

    def loop():
        theta = np.zeros(21)
        for _ in range(1000):
            theta -= 0.005 / len(y) * (design.T @ (design @ theta - y))
        return theta[1:]

    model = LinearRegression(solver=GradientDescent(0.005, tol=0, max_iter=1000), normalize=False)
    compare("1,000 batch steps, 1M × 20", lambda: model.fit(X, y).coef_, {"NumPy loop": loop}, 100)

    X, y = table(2 * 10**6, 20)
    optimum = LinearRegression().fit(X, y).cost(X, y)

    def both_close(*models):
        return all(np.mean((model.predict(X) - y) ** 2) / 2 < 1.001 * optimum for model in models)

    peer = partial(SGDRegressor(max_iter=1, tol=None, average=True, penalty=None, random_state=0).fit, X, y)
    compare(
        "stochastic descent to 0.1%, 2M × 20",
        partial(LinearRegression(solver="sgd").fit, X, y),
        {"SGDRegressor": peer},
        4,
        both_close,
    )


def _pipeline(regressor, degree=1):
    return Pipeline([("terms", peers.expansion(degree)), ("fit", regressor)])


def choosing():
    X, y = table(100_000, 8, 3)
    options = {"cv": model_selection.ShuffleSplit(10, test_size=0.2, random_state=0), "shuffle": False}
    curves = {
        name: lambda make=make: model_selection.learning_curve(_pipeline(make(), 3), X, y, **options)[2]
        for name, make in peers.ESTIMATORS.items()
    }
    compare(
        "learning curve, 100k × 8, degree 3",
        lambda: fitline.learning_curve(PolynomialRegression(3), X, y, **options)[2],
        curves,
        8,
    )

    folds, degrees, alphas = (
        model_selection.KFold(5, shuffle=True, random_state=0),
        [1, 2, 3, 4],
        np.geomspace(1e-3, 1e5, 20),
    )

    def ours(alphas):
        model = PolynomialRegressionCV(degrees, alphas, cv=folds, normalize=False).fit(X, y)
        return model.cv_results_["mean_test_score"].max()

    def grid(make, **more):
        return (
            model_selection.GridSearchCV(_pipeline(make()), {"terms__degree": degrees, **more}, cv=folds)
            .fit(X, y)
            .best_score_
        )

    searches = {name: partial(grid, make) for name, make in peers.ESTIMATORS.items()}
    compare("degrees 1 to 4, 5 folds, 100k × 8", partial(ours, [0]), searches, 12, rtol=1e-3)
    ridge = partial(grid, peers.ESTIMATORS["Ridge"], fit__alpha=alphas)
    compare("the same with 20 penalties", partial(ours, alphas), {"Ridge": ridge}, 100, rtol=1e-3)


def trust():
    X, y = table(10**6, 20)
    design = sm.add_constant(X)

    def summary():
        result = LinearRegression().fit(X, y).summary()
        return str(result) and result.std_error

    def their_summary():
        result = sm.OLS(y, design).fit()
        return str(result.summary()) and result.bse

    compare("fit and summary, 1M × 20", summary, {"statsmodels": their_summary}, 25)
    model, result = LinearRegression().fit(X, y), sm.OLS(y, design).fit()
    compare(
        "intervals for 1M rows",
        partial(model.predict_interval, X),
        {"statsmodels": lambda: result.get_prediction(design).conf_int(obs=True).T},
        3,
    )
    compare(
        "fit, leverage and Cook's distance, 1M × 20",
        lambda: LinearRegression().fit(X, y).influence(X, y).cooks_distance,
        {"statsmodels": lambda: sm.OLS(y, design).fit().get_influence().cooks_distance[0]},
        10,
    )
