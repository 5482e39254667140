"""An estimator as the parts of a model file, and back."""

from numbers import Integral
from typing import Any

import numpy as np

from fitline.core.checks import whole_number
from fitline.errors import InputError
from fitline.estimators.adaptive import AdaptiveRegression
from fitline.estimators.automatic import PolynomialRegressionCV
from fitline.estimators.dataset import Form
from fitline.estimators.fixed import LinearRegression, PolynomialRegression
from fitline.estimators.lasso import Lasso, LassoCV, LassoPath
from fitline.estimators.regressor import Regressor
from fitline.estimators.robust import RobustRegression
from fitline.estimators.search import Search
from fitline.fitting.adaptive import AdaptiveFit
from fitline.fitting.fit import Fit
from fitline.solvers.interface import Solver
from fitline.storage.fields import Document, fields, optional_text, typed
from fitline.storage.fit import dump_fit, dump_solver, load_fit, load_solver

_KINDS: dict[str, type[Regressor | AdaptiveRegression]] = {
    "AdaptiveRegression": AdaptiveRegression,
    "LinearRegression": LinearRegression,
    "PolynomialRegression": PolynomialRegression,
    "PolynomialRegressionCV": PolynomialRegressionCV,
    "Lasso": Lasso,
    "LassoCV": LassoCV,
    "RobustRegression": RobustRegression,
}


def dump_estimator(estimator: Any) -> tuple[str, Document]:
    kind = type(estimator).__name__
    if type(estimator) is not _KINDS.get(kind):
        raise InputError(
            f"save takes a fitted {', '.join(_KINDS)} or the result of fitline.fit, not a {kind}. "
            "In place of a Pipeline with PolynomialFeatures, use PolynomialRegression."
        )
    fit, form = estimator._fitted, estimator._form
    options = estimator.get_params(deep=False)
    results = getattr(estimator, "cv_results_", None)
    if isinstance(options.get("solver"), Solver):
        options["solver"] = dump_solver(options["solver"])
    if results:  # a splitter and a random generator are code, which the file never holds
        if not isinstance(options["cv"], Integral):
            options["cv"] = max(2, sum(name.startswith("split") for name in results))
        options |= {name: list(options[name]) for name in ("degrees", "alphas") if np.iterable(options.get(name))}
    if not isinstance(options.get("random_state", 0), Integral):
        options["random_state"] = None
    about = {
        "options": options,
        "names": form.columns,
        "target_names": form.targets,
        "flat": form.flat,
        "cv_results": results,
        "validation": getattr(estimator, "validation_", None),
    }
    if isinstance(fit, AdaptiveFit):
        from fitline.storage.adaptive import dump_adaptive  # which brings in Polars

        return kind, {"estimator": about | {"width": estimator.n_features_in_}, **dump_adaptive(fit)}
    if isinstance(estimator, LassoCV):
        about["path"] = fields(estimator._path, "terms coefficients spreads")
    return kind, {"estimator": about, **dump_fit(fit)}


def load_estimator(document: Document) -> Regressor | AdaptiveRegression:
    if document["kind"] == "AdaptiveRegression":
        return _load_adaptive(document)
    about, fit = document["estimator"], load_fit(document)
    options, names = dict(about["options"]), about["names"]
    if isinstance(options.get("solver"), dict):
        options["solver"] = load_solver(options["solver"])
    if names is not None and len(set(names)) != fit.spec.terms.n_columns:
        raise ValueError("the names do not match the columns")
    estimator = _KINDS[document["kind"]](**options)
    estimator.__dict__.update(_fit=fit, _form=Form(names, about["target_names"], typed(about, "flat", bool)))
    if isinstance(estimator, Search):
        results = about["cv_results"].items()
        estimator.cv_results_ = {name: np.array(values, int if name == "degree" else float) for name, values in results}
        estimator.validation_ = optional_text(about, "validation")
    if isinstance(estimator, LassoCV):
        estimator._path = _load_path(about["path"], fit, len(estimator.alphas_))
    return estimator


def _load_adaptive(document: Document) -> AdaptiveRegression:
    from fitline.storage.adaptive import load_adaptive

    about, fit = document["estimator"], load_adaptive(document)
    names, width = about["names"], whole_number("width", about["width"], 1)
    if (names is not None and len(set(names)) != width) or not (fit.spec.preparation or width == fit.spec.n_columns):
        raise ValueError("the names do not match the columns")
    estimator = AdaptiveRegression(**about["options"])
    estimator.__dict__.update(_fit=fit, _form=Form(names), _width=width)
    return estimator


def _load_path(saved: Document, fit: Fit, alphas: int) -> LassoPath:
    terms = np.array([whole_number("a term", term, 0, fit.spec.terms.size - 2) for term in saved["terms"]], int)
    coefficients = np.array(saved["coefficients"], float).reshape(len(terms), alphas, fit.predictor.n_outputs)
    return LassoPath(terms, coefficients, np.array(saved["spreads"], float).reshape(len(terms)))
