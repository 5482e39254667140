"""Regression at a degree that the user names."""

from typing import Any

from fitline.core.checks import switch, whole_number
from fitline.core.terms import MAX_DEGREE, Terms
from fitline.estimators.regressor import Regressor
from fitline.fitting.penalties import Ridge
from fitline.fitting.spec import Spec
from fitline.solvers import solver_from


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

    def _spec(self, n_columns: int) -> Spec:
        return _spec_of(self, Terms(n_columns))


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

    def _spec(self, n_columns: int) -> Spec:
        degree = whole_number("degree", self.degree, 1, MAX_DEGREE)
        return _spec_of(self, Terms(n_columns, degree, switch("interaction_only", self.interaction_only)))


def _spec_of(estimator: LinearRegression | PolynomialRegression, terms: Terms) -> Spec:
    return Spec(
        terms=terms,
        fit_intercept=estimator.fit_intercept,
        normalize=estimator.normalize,
        penalty=Ridge().at(estimator.alpha),
        solver=solver_from(estimator.solver),
    )
