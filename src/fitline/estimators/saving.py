"""An estimator as the parts of a model file, and back."""

from numbers import Integral
from typing import Any

import numpy as np

from fitline.errors import InputError
from fitline.estimators.automatic import PolynomialRegressionCV
from fitline.estimators.base import Form, Regressor
from fitline.estimators.fixed import LinearRegression, PolynomialRegression
from fitline.solvers.interface import Solver
from fitline.storage.file import Document
from fitline.storage.model import dump_model, dump_solver, load_model, load_solver

_KINDS: dict[str, type[Regressor]] = {
    "LinearRegression": LinearRegression,
    "PolynomialRegression": PolynomialRegression,
    "PolynomialRegressionCV": PolynomialRegressionCV,
}


def dump_estimator(estimator: Any) -> tuple[str, Document]:
    kind = type(estimator).__name__
    if type(estimator) is not _KINDS.get(kind):
        raise InputError(
            f"save takes a fitted {', '.join(_KINDS)} or the result of fitline.fit, not a {kind}. "
            "In place of a Pipeline with PolynomialFeatures, use PolynomialRegression."
        )
    model, options = estimator._fitted, estimator.get_params(deep=False)
    results = getattr(estimator, "cv_results_", None)
    if isinstance(options.get("solver"), Solver):
        options["solver"] = dump_solver(options["solver"])
    if results:  # a splitter and a random generator are code, which the file never holds
        if not isinstance(options["cv"], Integral):
            options["cv"] = max(2, sum(name.startswith("split") for name in results))
        if not isinstance(options["random_state"], Integral):
            options["random_state"] = None
        options |= {name: list(options[name]) for name in ("degrees", "alphas") if np.iterable(options[name])}
    names, targets, flat = estimator._form
    about = {"options": options, "names": names, "target_names": targets, "flat": flat, "cv_results": results}
    return kind, {"estimator": about, "model": dump_model(model)}


def load_estimator(document: Document) -> Regressor:
    about, model = document["estimator"], load_model(document["model"])
    options, names = dict(about["options"]), about["names"]
    if isinstance(options.get("solver"), dict):
        options["solver"] = load_solver(options["solver"])
    if names is not None and len(names) != model.recipe.terms.n_columns:
        raise ValueError("the names do not match the columns")
    estimator = _KINDS[document["kind"]](**options)
    estimator.__dict__.update(_model=model, _form=Form(names, about["target_names"], bool(about["flat"])))
    if about["cv_results"]:
        results = about["cv_results"].items()
        estimator.cv_results_ = {name: np.array(values, int if name == "degree" else float) for name, values in results}
    return estimator
