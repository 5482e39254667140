"""Plots of fitted estimators. Each takes an `ax`, or one for each panel, and returns what it drew on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fitline.diagnostics.cost_surface import cost_surface
from fitline.errors import DivergenceError, InputError
from fitline.estimators.dataset import Dataset
from fitline.estimators.lasso import LassoCV
from fitline.estimators.regressor import Regressor
from fitline.selection.learning import Scores
from fitline.views.plots import descent, fits, scores
from fitline.views.plots.style import panels


def plot_cost(runs: Any, ax: Any = None) -> Any:
    """Cost against iteration, for a fitted model, a list of them, or a dict of them by label.

    The `DivergenceError` of a failed fit may stand in for its model.
    """
    if not isinstance(runs, Mapping):
        runs = {_rate_label(run, i): run for i, run in enumerate(runs if isinstance(runs, Sequence) else [runs])}
    histories = {
        str(label): run.cost_history if isinstance(run, DivergenceError) else run.cost_history_
        for label, run in runs.items()
    }
    return descent.cost(histories, ax)


def _rate_label(run: Any, i: int) -> str:
    rate = "too large" if isinstance(run, DivergenceError) else getattr(run._fitted.spec.solver, "learning_rate", None)
    return f"{i + 1}: " + ("exact" if rate is None else f"rate {rate}")


def plot_cost_surface(model: Regressor, ax: Any = None, *, kind: str = "contour") -> Any:
    """J(θ₀, θ₁) of a line on one feature, with the path of descent. `kind` is "contour" or "surface" (3-D)."""
    if kind not in ("contour", "surface"):
        raise InputError(f"kind must be 'contour' or 'surface', not {kind!r}.")
    return (descent.contours if kind == "contour" else descent.surface)(cost_surface(model._fitted), ax)


def plot_learning_curves(curves: Sequence[Scores], ax: Any = None) -> Any:
    """One panel for each result of `learning_curve`."""
    axes = panels(len(curves), ax)
    for curve, panel in zip(curves, axes, strict=True):
        scores.learning(curve, panel)
    return axes


def plot_degree_scores(model: Any, ax: Any = None) -> Any:
    """Training and held-out R² against degree, each at its best penalty, for a `PolynomialRegressionCV`."""
    chosen, results = model.degree_, model.cv_results_
    degrees = np.unique(results["degree"])
    best = [
        np.nanargmax(np.where(results["degree"] == degree, results["mean_test_score"], np.nan)) for degree in degrees
    ]
    train, test, spread = (results[name][best] for name in ("mean_train_score", "mean_test_score", "std_test_score"))
    return scores.by_degree(degrees, train, test, spread, chosen, ax)


def plot_lasso_path(model: Any, ax: Any = None) -> Any:
    """Each coefficient of a `LassoCV` against the penalty, times its term's spread so that they compare."""
    if not isinstance(model, LassoCV) or model._fitted.predictor.n_outputs > 1:
        raise InputError("plot_lasso_path takes a LassoCV that was fitted on one target.")
    terms, coefficients, spreads = model._path
    names = np.array(model.term_names_)[terms].tolist()
    return scores.lasso_path(model.alphas_, coefficients[:, :, 0] * spreads[:, None], names, model.alpha_, ax)


def plot_fits(
    models: Any, X: Any, y: Any, ax: Any = None, *, span: tuple[float, float] | None = None, truth: Any = None
) -> Any:
    """Each fitted model's curve over data with one column, one panel a model.

    span: the x range to draw, which may reach far past the training range. That range is then shaded.
    truth: a function of x to draw beside the fit.
    """
    models, data = [models] if hasattr(models, "predict") else list(models), Dataset(X, y, None)
    rows = data.source.reduce(lambda chunk: chunk.sample(3000), lambda first, _: first)
    if rows.n_columns != 1 or rows.targets.shape[1] != 1:
        raise InputError(
            "plot_fits draws one column against one target. For more, use model.influence(X, y) and its plots."
        )
    x, axes = rows.matrix()[:, 0], panels(len(models), ax)
    low, high = span or (x.min(), x.max())
    grid = np.linspace(low, high, 800)
    for model, panel in zip(models, axes, strict=True):
        fitted = getattr(model, "_fitted", None)
        trained = (fitted.seen.ranges.low[0], fitted.seen.ranges.high[0]) if fitted else (x.min(), x.max())
        title = (f"Degree {fitted.degree}: " if fitted else "") + f"R² {model.score(X, y):.3f}"
        curves = {"fit": np.ravel(model.predict(grid[:, None]))} | ({"truth": truth(grid)} if truth else {})
        fits.over_data(
            x,
            rows.targets[:, 0],
            grid,
            curves,
            trained if span else None,
            title,
            str(rows.names[0]) if rows.names else "x",
            panel,
        )
    return axes
