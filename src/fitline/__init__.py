"""Linear and polynomial regression: exact, fast, and one command from file to answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitline.api.choosing import diagnose, learning_curve
    from fitline.api.files import load, save
    from fitline.api.plots import (
        plot_cost,
        plot_cost_surface,
        plot_degree_scores,
        plot_fits,
        plot_lasso_path,
        plot_learning_curves,
    )
    from fitline.api.tables import fit
    from fitline.errors import ConvergenceWarning, DataWarning, DivergenceError, InputError, RankWarning
    from fitline.estimators.adaptive import AdaptiveRegression
    from fitline.estimators.automatic import PolynomialRegressionCV
    from fitline.estimators.fixed import LinearRegression, PolynomialRegression
    from fitline.estimators.lasso import Lasso, LassoCV
    from fitline.estimators.robust import RobustRegression
    from fitline.solvers import GradientDescent, StochasticGradientDescent

__all__ = [
    "AdaptiveRegression",
    "ConvergenceWarning",
    "DataWarning",
    "DivergenceError",
    "GradientDescent",
    "InputError",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "PolynomialRegression",
    "PolynomialRegressionCV",
    "RankWarning",
    "RobustRegression",
    "StochasticGradientDescent",
    "diagnose",
    "fit",
    "learning_curve",
    "load",
    "plot_cost",
    "plot_cost_surface",
    "plot_degree_scores",
    "plot_fits",
    "plot_lasso_path",
    "plot_learning_curves",
    "save",
]

# Names load on first use, so that the command line starts without NumPy and never pays for scikit-learn.
_HOMES = {
    "api.choosing": "diagnose learning_curve",
    "api.files": "load save",
    "api.plots": "plot_cost plot_cost_surface plot_degree_scores plot_fits plot_lasso_path plot_learning_curves",
    "api.tables": "fit",
    "errors": "ConvergenceWarning DataWarning DivergenceError InputError RankWarning",
    "estimators.adaptive": "AdaptiveRegression",
    "estimators.automatic": "PolynomialRegressionCV",
    "estimators.fixed": "LinearRegression PolynomialRegression",
    "estimators.lasso": "Lasso LassoCV",
    "estimators.robust": "RobustRegression",
    "solvers": "GradientDescent StochasticGradientDescent",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return globals().setdefault(name, getattr(import_module(f"fitline.{module}"), name))
    raise AttributeError(f"module 'fitline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
