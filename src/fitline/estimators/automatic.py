"""Regression that chooses its own degree and penalty."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from fitline.analysis.calibration import Calibration, held_out
from fitline.analysis.model import Recipe
from fitline.analysis.search import MAX_TERMS, Search
from fitline.core.checks import amount, whole_number
from fitline.core.terms import MAX_DEGREE
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.base import Regressor, Training
from fitline.estimators.fixed import objective_of, terms_of
from fitline.estimators.splitting import folds_of


class PolynomialRegressionCV(Regressor):
    """Picks the lowest degree within one standard error of the best cross-validated score, with its best
    ridge penalty, and refits on all rows.

    degrees: those to try. None: from 1 to at most 10, until three more bring no gain or `max_terms` is reached.
    alphas: the penalties to try. None: 0, and 1e-8 to 30 times the weight sum by half-decades.
    cv: a number of shuffled folds, a scikit-learn splitter, or a list of (train, test) row numbers.
    extrapolation: beyond the training range, "linear" goes on from the nearest point in range along the
        straight-line fit, and "polynomial" follows the curve.
    random_state: the seed of the shuffle.
    The other options are those of `PolynomialRegression`.
    """

    cv_results_: dict[str, Array]

    def __init__(
        self,
        degrees: Any = None,
        alphas: Any = None,
        *,
        cv: Any = 5,
        max_terms: int = MAX_TERMS,
        extrapolation: str = "linear",
        interaction_only: bool = False,
        fit_intercept: bool = True,
        normalize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.degrees = degrees
        self.alphas = alphas
        self.cv = cv
        self.max_terms = max_terms
        self.extrapolation = extrapolation
        self.interaction_only = interaction_only
        self.fit_intercept = fit_intercept
        self.normalize = normalize
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then fit all rows. Rows that share a value of `groups` stay in one fold."""
        if self.extrapolation not in ("linear", "polynomial"):
            raise InputError(f"extrapolation must be 'linear' or 'polynomial', not {self.extrapolation!r}.")
        degrees = _grid("degrees", self.degrees, lambda value: whole_number("Each of degrees", value, 1, MAX_DEGREE))
        alphas = _grid("alphas", self.alphas, lambda value: amount("Each of alphas", value))
        data = Training(X, y, sample_weight)
        recipe = Recipe(
            terms_of(self, data.source.n_columns, 1),
            objective_of(self, 0),
            straight_beyond=self.extrapolation == "linear",
        )
        search = Search(recipe, data.source, folds_of(self.cv, data.source, groups, self.random_state))
        search.explore(degrees, alphas, whole_number("max_terms", self.max_terms, 1))
        chosen = search.choose()
        model = search.recipe_for(chosen).fit(data.source)
        self._adopt(replace(model, calibration=Calibration.each_target(held_out(search, chosen))), data.form)
        scores = 1 - np.array([trial.errors for trial in search.trials])
        self.cv_results_ = {
            "degree": np.array([trial.degree for trial in search.trials]),
            "alpha": np.array([trial.alpha for trial in search.trials]),
            "mean_train_score": np.array([trial.train_r2 for trial in search.trials]),
            "mean_test_score": scores.mean(axis=1),
            "std_test_score": scores.std(axis=1),
            **{f"split{i}_test_score": column for i, column in enumerate(scores.T)},
        }
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows, keeping the chosen degree and penalty. The first call searches, as `fit` does."""
        return (super().partial_fit if self.__sklearn_is_fitted__() else self.fit)(X, y, sample_weight)

    def _recipe(self, n_columns: int) -> Recipe:
        return self._fitted.recipe

    @property
    def degree_(self) -> int:
        return self._fitted.recipe.terms.degree

    @property
    def alpha_(self) -> float:
        return self._fitted.recipe.objective.alpha

    @property
    def best_score_(self) -> float:
        """The cross-validated R² of the chosen degree and penalty."""
        degree, alpha, results = self.degree_, self.alpha_, self.cv_results_
        return float(results["mean_test_score"][(results["degree"] == degree) & (results["alpha"] == alpha)][0])


def _grid(name: str, values: Any, check: Any) -> list[Any] | None:
    if values is None:
        return None
    if not (grid := sorted({check(value) for value in (values if np.iterable(values) else [values])})):
        raise InputError(f"{name} is empty. Give at least one value, or None to have them chosen.")
    return grid
