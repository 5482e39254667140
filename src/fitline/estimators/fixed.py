"""Regression at a degree that the user names."""

from typing import Any

from fitline.analysis.model import Recipe
from fitline.core.checks import amount, switch, whole_number
from fitline.core.terms import MAX_DEGREE, Terms
from fitline.estimators.base import Regressor
from fitline.solvers import solver_from
from fitline.solvers.objective import Objective


class LinearRegression(Regressor):
    """Minimises `sum(w * error²) + alpha * |θ|²`, where θ leaves out the intercept.

    fit_intercept: if False, the fit passes through the origin.
    normalize: the units of θ for the penalty, for ties and for descent. If True, each column is mapped to
        [-1, 1] by its training range, so that no result depends on units. If False, they are the raw
        columns, and `alpha` is that of scikit-learn's `Ridge`. `coef_` is in the user's units either way.
    alpha: the ridge penalty.
    solver: "normal" (exact), "gd", "sgd", `GradientDescent(...)` or `StochasticGradientDescent(...)`.
    """

    def __init__(
        self, *, fit_intercept: bool = True, normalize: bool = True, alpha: float = 0.0, solver: Any = "normal"
    ) -> None:
        self.fit_intercept = fit_intercept
        self.normalize = normalize
        self.alpha = alpha
        self.solver = solver

    def _recipe(self, n_columns: int) -> Recipe:
        return Recipe(Terms(n_columns), objective_of(self, self.alpha), solver_from(self.solver))


class PolynomialRegression(Regressor):
    """`LinearRegression` on all products of the columns up to `degree`, which are never built all at once.

    interaction_only: leave out terms that hold a column more than once.
    With `normalize=True`, θ multiplies products of orthonormal Legendre polynomials.
    """

    def __init__(
        self,
        degree: int = 2,
        *,
        interaction_only: bool = False,
        fit_intercept: bool = True,
        normalize: bool = True,
        alpha: float = 0.0,
        solver: Any = "normal",
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.fit_intercept = fit_intercept
        self.normalize = normalize
        self.alpha = alpha
        self.solver = solver

    def _recipe(self, n_columns: int) -> Recipe:
        return Recipe(terms_of(self, n_columns, self.degree), objective_of(self, self.alpha), solver_from(self.solver))


def terms_of(estimator: Any, n_columns: int, degree: Any) -> Terms:
    return Terms(
        n_columns, whole_number("degree", degree, 1, MAX_DEGREE), switch("interaction_only", estimator.interaction_only)
    )


def objective_of(estimator: Any, alpha: Any) -> Objective:
    return Objective(
        switch("fit_intercept", estimator.fit_intercept),
        switch("normalize", estimator.normalize),
        amount("alpha", alpha),
    )
