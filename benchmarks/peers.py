"""One adapter for each peer. Each fits (X, y, weights) and returns a function that predicts."""

from functools import partial
from importlib.util import find_spec

import glum
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures

ESTIMATORS = {"LinearRegression": LinearRegression, "Ridge": partial(Ridge, alpha=0)}
if find_spec("sklearnex"):  # built for x86-64 only
    import sklearnex.linear_model

    ESTIMATORS["intelex"] = sklearnex.linear_model.LinearRegression


def _estimator(make, X, y, weights):
    return make().fit(X, y, sample_weight=weights).predict


def _statsmodels(X, y, weights):
    design = sm.add_constant(X, has_constant="add")
    params = np.asarray((sm.OLS(y, design) if weights is None else sm.WLS(y, design, weights)).fit().params)
    return lambda rows: params[0] + np.asarray(rows) @ params[1:]


FITS = {name: partial(_estimator, make) for name, make in ESTIMATORS.items()}
FITS |= {"glum": partial(_estimator, partial(glum.GeneralizedLinearRegressor, alpha=0)), "statsmodels": _statsmodels}


def expansion(degree):
    return PolynomialFeatures(degree, include_bias=False, order="F")


def fits(X, y, degree=1, weights=None, names=FITS):
    """For each peer, a fit that returns its predictions for the first rows."""

    def fit(name):
        terms = X if degree == 1 else expansion(degree).fit_transform(X)
        predict = FITS[name](terms, y, weights)
        return lambda: np.asarray(predict(terms[:200]))

    return {name: partial(fit, name) for name in names}


def same_predictions(ours, theirs):
    return np.abs(ours() - theirs()).max() <= 1e-4 * np.abs(ours()).max()
