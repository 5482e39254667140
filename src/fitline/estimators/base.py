"""What every estimator can do once it knows its recipe."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from fitline.analysis.inference import summarise
from fitline.analysis.influence import row_effects
from fitline.analysis.intervals import Intervals
from fitline.analysis.model import Model, Recipe
from fitline.analysis.scores import measure
from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.dask_inputs import as_partitions, is_dask, layout, map_lazily
from fitline.estimators.inputs import Labels, are_names, as_rows, labels_of
from fitline.estimators.results import Influence, Summary


class Form(NamedTuple):
    """How the training rows were labelled and shaped."""

    columns: Labels = None
    targets: Labels = None
    flat: bool = True  # y was a vector


class Training:
    """Rows to fit or score. Labelled columns are put in the order of those that a model has `seen`."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, seen: Form | None = None) -> None:
        order, targets = seen[:2] if seen else (None, None)
        if targets and set(targets) == set(labels_of(y) or ()):
            y = y[list(targets)]
        if y is None:
            raise InputError("This estimator requires y to be passed, but the target y is None.")
        self.source: Source = (as_partitions if is_dask(X) else as_rows)(X, y, sample_weight, order)
        self.form = Form(labels_of(X), labels_of(y), len(y.shape if hasattr(y, "shape") else np.asarray(y).shape) == 1)
        if not len(self.source):
            raise InputError("X has no rows: 0 sample(s), while a minimum of 1 is required.")


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """All of a fit is one immutable `Model`, swapped in last, so a failed fit leaves the old one whole."""

    _model: Model
    _form: Form

    def _recipe(self, n_columns: int) -> Recipe:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows, forgetting any earlier ones. X may be an array, a data frame, sparse, or Dask's."""
        data = Training(X, y, sample_weight)
        return self._adopt(self._recipe(data.source.n_columns).fit(data.source), data.form)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows to the earlier ones. With the default solver, the result is that of one fit on all."""
        if not self.__sklearn_is_fitted__():
            data = Training(X, y, sample_weight)
            model = self._recipe(data.source.n_columns).fit(data.source, streaming=True)
            return self._adopt(model, data.form, streaming=True)
        data = self._more(X, y, sample_weight)
        recipe, targets = self._recipe(data.source.n_columns), 1 if data.form.flat else np.shape(y)[1]
        if recipe.terms != self._model.recipe.terms:
            raise InputError("The degree or interaction_only has changed since the last fit. Call fit to start again.")
        if targets != (known := self._model.solution.polynomial.theta.shape[1]):
            raise InputError(f"y has {targets} target(s), but the earlier rows had {known}. Call fit to start again.")
        return self._adopt(recipe.fit(data.source, self._model, streaming=True), self._form, streaming=True)

    def _adopt(self, model: Model, form: Form, streaming: bool = False) -> Self:
        if not (streaming and model.known.rows < model.recipe.terms.size):  # a stream's first rows prove nothing
            for warning in model.warnings([str(label) for label in form.columns or ()]):
                warnings.warn(warning, stacklevel=3)
        self.__dict__.update(_model=model, _form=form)
        return self

    def predict(self, X: Any) -> Any:
        """Predictions, shaped like the y that was fitted. For Dask input they stay lazy."""
        curve = self._fitted.curve
        values = self._each_row(curve, X, lambda: np.empty((0, self._n_targets)))
        return values[:, 0] if self._form.flat else values

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> tuple[Any, Any]:
        """(lower, upper) for a new observation at each row or, with `kind="mean"`, for their mean.

        `sample_weight` is the precision of those observations, on the scale of the training weights.
        """
        intervals = Intervals(self._fitted, level, kind)
        bounds = self._each_row(intervals, X, lambda: np.empty((0, self._n_targets, 3)), sample_weight)
        bounds = bounds[:, 0] if self._form.flat else bounds
        return bounds[..., 0], bounds[..., 2]

    def extrapolates(self, X: Any) -> Any:
        """True where a value is outside its training range, or ordinary values come in an unseen combination."""
        return self._each_row(self._fitted.extrapolates, X, partial(np.empty, 0, bool))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        return measure(self._fitted.curve, self._more(X, y, sample_weight).source).r2

    def cost(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """J = sum(w * error²) / (2 * sum(w)), summed over the targets."""
        errors = measure(self._fitted.curve, self._more(X, y, sample_weight).source)
        return float(errors.squares.sum() / errors.weight / 2)

    def summary(self, level: float = 0.95, target: int | None = None) -> Summary:
        """Coefficients with their standard errors and tests, and the statistics of the whole fit."""
        return Summary(**vars(summarise(self._fitted, self.term_names_, target, level)))

    def influence(self, X: Any, y: Any, sample_weight: Any = None, target: int | None = None) -> Influence:
        """Given the training rows again: leverage, studentised residuals, Cook's distance and more."""
        rows = self._more(X, y, sample_weight).source
        if not isinstance(rows, Rows):
            raise InputError(
                "influence gives several numbers for each row, and needs the rows in memory. Compute them first."
            )
        return Influence(**vars(row_effects(self._model, rows, target)))

    @property
    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    @property
    def _n_targets(self) -> int:
        return int(self._model.solution.polynomial.theta.shape[1])

    @property
    def _columns(self) -> Sequence[str]:
        labels = self._form.columns
        return labels if labels and are_names(labels) else [f"x{j}" for j in range(self.n_features_in_)]

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_:
            raise InputError(
                f"X has {n_columns} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input."
            )

    def _more(self, X: Any, y: Any, sample_weight: Any) -> Training:
        data = Training(X, y, sample_weight, self._form if self.__sklearn_is_fitted__() else None)
        self._check_width(data.source.n_columns)
        return data

    def _each_row(self, work: Callable[[Rows], Array], X: Any, empty: Callable[[], Array], weights: Any = None) -> Any:
        if is_dask(X):
            if weights is not None:
                raise InputError("Intervals for Dask rows take no sample_weight. Compute the rows first.")
            self._check_width(layout(X, self._form.columns).n_columns)
            return map_lazily(work, X, self._form.columns, empty())
        rows = as_rows(X, None, weights, self._form.columns)
        self._check_width(rows.n_columns)
        return work(rows) if len(rows) else empty()

    @property
    def n_features_in_(self) -> int:
        return self._fitted.recipe.terms.n_columns

    @property
    def feature_names_in_(self) -> Array:
        if not (self._fitted and are_names(self._form.columns)):
            raise AttributeError("feature_names_in_ exists only after a fit on a data frame with named columns.")
        return np.array(self._form.columns, dtype=object)

    @property
    def term_names_(self) -> list[str]:
        """The term that each entry of `coef_` multiplies."""
        return self._fitted.recipe.terms.names(self._columns)

    @property
    def coef_(self) -> Array:
        """In the user's units, in the order of `PolynomialFeatures(include_bias=False)`."""
        slopes = self._fitted.solution.polynomial.coefficients[1:].T
        return np.array(slopes[0] if self._form.flat else slopes)

    @property
    def intercept_(self) -> Any:
        intercepts = self._fitted.solution.polynomial.coefficients[0]
        return intercepts[0] if self._form.flat else intercepts.copy()

    @property
    def rank_(self) -> int | None:
        """The number of independent terms, the intercept aside. None where descent kept no digest."""
        return self._model.system.rank if self._fitted.digest else None

    @property
    def n_iter_(self) -> int:
        """Steps of batch descent, epochs of stochastic descent, or 1."""
        return self._fitted.solution.n_iter

    @property
    def cost_history_(self) -> Array:
        """The cost, with any penalty, before the first step and after each."""
        return self._fitted.solution.cost_history.copy()

    @property
    def theta_path_(self) -> Array | None:
        """The coefficients, intercept first, at those times. None above 32 coefficients, or with no descent."""
        model = self._fitted
        if model.solution.path is None:
            return None
        path = model.solution.path[:, int(not model.recipe.objective.fit_intercept) :]
        return np.array(path[..., 0] if self._form.flat else path)
