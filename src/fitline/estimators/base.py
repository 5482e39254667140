"""What every estimator can do once it knows its spec."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.diagnostics.collinearity import collinearity_note
from fitline.errors import ConvergenceWarning, InputError, RankWarning
from fitline.estimators.dask_inputs import is_dask, layout, map_lazily
from fitline.estimators.dataset import Dataset, Form
from fitline.estimators.inputs import are_names, as_rows
from fitline.estimators.results import Influence, Summary
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.fitting.train import train
from fitline.inference.influence import row_effects
from fitline.inference.intervals import Intervals
from fitline.inference.statistics import summarise
from fitline.selection.scores import measure
from fitline.views.wording import sentence


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """All of a fit is one immutable `Fit`, swapped in last, so a failed fit leaves the old one whole."""

    _fit: Fit
    _form: Form

    def _spec(self, n_columns: int) -> Spec:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows, forgetting any earlier ones. X may be an array, a data frame, sparse, or Dask's."""
        data = Dataset(X, y, sample_weight)
        return self._adopt(train(self._spec(data.source.n_columns), data.source), data.form)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows to the earlier ones. With the default solver, the result is that of one fit on all."""
        if not self.__sklearn_is_fitted__():
            data = Dataset(X, y, sample_weight)
            fit = train(self._spec(data.source.n_columns), data.source, streaming=True)
            return self._adopt(fit, data.form, streaming=True)
        data = self._further(X, y, sample_weight)
        spec = self._spec(data.source.n_columns)
        if spec.terms != self._fit.spec.terms:
            raise InputError("The degree or interaction_only has changed since the last fit. Call fit to start again.")
        return self._adopt(train(spec, data.source, self._fit, streaming=True), self._form, streaming=True)

    def _further(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """Rows to add to the fitted ones."""
        data = self._more(X, y, sample_weight)
        targets, known = data.n_targets, self._fit.predictor.n_outputs
        if targets != known:
            raise InputError(f"y has {targets} target(s), but the earlier rows had {known}. Call fit to start again.")
        return data

    def _adopt(self, fit: Fit, form: Form, streaming: bool = False) -> Self:
        if not (streaming and fit.seen.rows < fit.spec.terms.size):  # a stream's first rows prove nothing
            if fit.solution.shortfall:
                warnings.warn(fit.solution.shortfall, ConvergenceWarning, stacklevel=3)
            if dependent := collinearity_note(fit, form.names(fit.spec.terms.n_columns)):
                warnings.warn(sentence(dependent), RankWarning, stacklevel=3)
        self.__dict__.update(_fit=fit, _form=form)
        return self

    def predict(self, X: Any) -> Any:
        """Predictions, shaped like the y that was fitted. For Dask input they stay lazy."""
        predictor = self._fitted.predictor
        values = self._each_row(predictor, X, lambda: np.empty((0, predictor.n_outputs)))
        return values[:, 0] if self._form.flat else values

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> tuple[Any, Any]:
        """(lower, upper) for a new observation at each row or, with `kind="mean"`, for their mean.

        `sample_weight` is the precision of those observations, on the scale of the training weights.
        Without it, they are taken to be like the training rows.
        """
        intervals = Intervals(self._fitted, level, kind)
        bounds = self._each_row(intervals, X, lambda: np.empty((0, self._fit.predictor.n_outputs, 3)), sample_weight)
        bounds = bounds[:, 0] if self._form.flat else bounds
        return bounds[..., 0], bounds[..., 2]

    def extrapolates(self, X: Any) -> Any:
        """True where a value is outside its training range, or ordinary values come in an unseen combination."""
        return self._each_row(self._fitted.extrapolates, X, partial(np.empty, 0, bool))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        return measure(self._fitted.predictor, self._more(X, y, sample_weight).source).r2

    def cost(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """J = sum(w * error²) / (2 * sum(w)), summed over the targets."""
        errors = measure(self._fitted.predictor, self._more(X, y, sample_weight).source)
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
        return Influence(**vars(row_effects(self._fit, rows, target)))

    @property
    def _fitted(self) -> Fit:
        try:
            return self._fit
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    @property
    def _columns(self) -> Sequence[str]:
        form = self._form if are_names(self._form.columns) else Form()
        return form.names(self.n_features_in_)

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_:
            raise InputError(
                f"X has {n_columns} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input."
            )

    def _more(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        data = Dataset(X, y, sample_weight, seen=self._form if self.__sklearn_is_fitted__() else None)
        self._check_width(data.source.n_columns)
        return data

    def _each_row(self, work: Callable[[Rows], Array], X: Any, empty: Callable[[], Array], weights: Any = None) -> Any:
        if is_dask(X):
            if weights is not None:
                raise InputError("Intervals for Dask rows take no sample_weight. Compute the rows first.")
            self._check_width(layout(X, self._form.columns).n_columns)
            return map_lazily(work, X, self._form.columns, empty())
        rows = as_rows(X, weights=weights, order=self._form.columns)
        self._check_width(rows.n_columns)
        if rows.weights is not None and not (np.isfinite(rows.weights).all() and (rows.weights >= 0).all()):
            rows.refuse_bad_values()
        return work(rows) if len(rows) else empty()

    @property
    def n_features_in_(self) -> int:
        return self._fitted.spec.terms.n_columns

    @property
    def feature_names_in_(self) -> Array:
        if not (self._fitted and are_names(self._form.columns)):
            raise AttributeError("feature_names_in_ exists only after a fit on a data frame with named columns.")
        return np.array(self._form.columns, dtype=object)

    @property
    def term_names_(self) -> list[str]:
        """The term that each entry of `coef_` multiplies."""
        return self._fitted.spec.terms.names(self._columns)

    @property
    def coef_(self) -> Array:
        """In the user's units, in the order of `PolynomialFeatures(include_bias=False)`."""
        slopes = self._fitted.predictor.coefficients[1:].T
        return np.array(slopes[0] if self._form.flat else slopes)

    @property
    def intercept_(self) -> Any:
        intercepts = self._fitted.predictor.coefficients[0]
        return intercepts[0] if self._form.flat else intercepts.copy()

    @property
    def rank_(self) -> int | None:
        """The number of independent terms, the intercept aside. None where the fit kept no digest."""
        return self._fit.system.rank if self._fitted.has_digest else None

    @property
    def n_iter_(self) -> int:
        """Steps of batch descent, epochs of stochastic descent, passes of reweighting, or 1."""
        return self._fitted.solution.n_iter

    @property
    def cost_history_(self) -> Array:
        """The cost, with any penalty, before the first step and after each."""
        return self._fitted.solution.cost_history.copy()

    @property
    def theta_path_(self) -> Array | None:
        """The coefficients, intercept first, at those times. None above 32 coefficients, or with no descent."""
        path = self._fitted.solution.path
        if path is None:
            return None
        if not self._fit.spec.fit_intercept:
            path = path[:, 1:]
        return np.array(path[..., 0] if self._form.flat else path)
