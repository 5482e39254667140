"""Regression that bad rows cannot spoil."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from fitline.core.checks import whole_number
from fitline.core.rows import Rows
from fitline.core.terms import MAX_DEGREE, Terms
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.dask_inputs import map_partitions
from fitline.estimators.dataset import Dataset
from fitline.estimators.regressor import Regressor
from fitline.fitting.losses import OUTLYING, loss_named
from fitline.fitting.reweighting import Weighing
from fitline.fitting.robust import weighing_of
from fitline.fitting.spec import Spec
from fitline.fitting.train import NO_ROBUST_UPDATE, train


class RobustRegression(Regressor):
    """Gives less weight to rows with large errors, so it follows the typical row, which for a skewed y is not the mean.

    loss: "bisquare" gives far rows no weight, and holds even where they are far out in X too. "huber" bounds the
        pull of each error, and resists a far y but not a far X.
    """

    _sizes: Array | None = None  # of the training rows' errors, in scales

    def __init__(self, degree: int = 1, *, loss: str = "bisquare", fit_intercept: bool = True) -> None:
        self.degree = degree
        self.loss = loss
        self.fit_intercept = fit_intercept

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _spec(self, n_columns: int) -> Spec:
        terms = Terms(n_columns, whole_number("degree", self.degree, 1, MAX_DEGREE))
        return Spec(terms, fit_intercept=self.fit_intercept, loss=loss_named(self.loss))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows. A weight is a precision, so an error of 1 at weight 4 is as far out as 2 at weight 1."""
        data = Dataset(X, y, sample_weight)
        if not data.form.flat:
            if (targets := data.n_targets) > 1:
                raise InputError(f"A robust fit takes one target, but y has {targets}. Fit each by itself.")
            message = "A column-vector y was passed when a 1d array was expected. Predictions will be a vector."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        fit = train(self._spec(data.source.n_columns), data.source)
        sizes = _sizes_of(weighing_of(fit), data.source) if isinstance(data.source, Rows) else None
        self._adopt(fit, data.form._replace(flat=True))
        self._sizes = sizes
        return self

    @property
    def partial_fit(self) -> Any:
        """Absent, since that is how scikit-learn tells that an estimator takes no further rows."""
        raise AttributeError(f"{NO_ROBUST_UPDATE}. Call fit with all the rows, which may be on Dask or memory-mapped.")

    def row_weights(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The weight that the fit gives each of any rows, from 1 for no error down to 0. For Dask they stay lazy."""
        weigh, source = partial(_weights_of, weighing_of(self._fitted)), self._more(X, y, sample_weight).source
        return weigh(source) if isinstance(source, Rows) else map_partitions(weigh, source)

    @property
    def scale_(self) -> float:
        """The standard deviation of ordinary errors, as their median size tells it."""
        return weighing_of(self._fitted).scale

    @property
    def weights_(self) -> Array:
        """`row_weights` of the training rows."""
        return weighing_of(self._fitted).loss.weights(self._training_sizes)

    @property
    def outliers_(self) -> Array:
        """True for each training row that errs by 4.685 times `scale_` or more, where the bisquare's weight is 0."""
        return np.asarray((self._training_sizes >= OUTLYING) & (self._training_sizes < np.inf))

    @property
    def _training_sizes(self) -> Array:
        if self._sizes is None:
            raise AttributeError("A model that was loaded, or fitted on Dask, holds no rows. Call row_weights(X, y).")
        return self._sizes


def _sizes_of(weighing: Weighing, rows: Rows) -> Array:
    """A row whose own weight is 0 counts as endlessly far, since the fit gives it none."""
    sizes = weighing.sizes(rows)
    return sizes if rows.weights is None else np.where(rows.selected_weights() > 0, sizes, np.inf)


def _weights_of(weighing: Weighing, rows: Rows) -> Array:
    return weighing.loss.weights(_sizes_of(weighing, rows))
