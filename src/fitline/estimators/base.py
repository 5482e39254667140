"""What every estimator can do once it is fitted."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.dask_inputs import is_dask, layout, map_lazily
from fitline.estimators.dataset import Dataset, Form
from fitline.estimators.inputs import are_names, as_rows
from fitline.fitting.adaptive import AdaptiveFit
from fitline.fitting.fit import Fit
from fitline.inference.intervals import Intervals
from fitline.selection.scores import measure


class Estimator[Fitted: (Fit, AdaptiveFit)](RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """All of a fit is one immutable object, swapped in last, so a failed fit leaves the old one whole."""

    _fit: Fitted
    _form: Form

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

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
        return measure(self._fitted.predictor, self._scored(X, y, sample_weight)).r2

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> Source:
        return self._more(X, y, sample_weight).source

    @property
    def _fitted(self) -> Fitted:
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
        raise NotImplementedError

    @property
    def feature_names_in_(self) -> Array:
        if not (self._fitted and are_names(self._form.columns)):
            raise AttributeError("feature_names_in_ exists only after a fit on a data frame with named columns.")
        return np.array(self._form.columns, dtype=object)
