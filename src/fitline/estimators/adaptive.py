"""Regression in which the rows give each column its own degree, and each product its own penalty."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import column_or_1d

from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.diagnostics.components import Component, components_of
from fitline.errors import InputError
from fitline.estimators.base import Estimator
from fitline.estimators.dask_inputs import is_dask
from fitline.estimators.dataset import Dataset, Form
from fitline.estimators.inputs import as_rows, labels_of, refuse_reordered
from fitline.estimators.splitting import seed_of
from fitline.fitting.adaptive import AdaptiveFit, AdaptiveSpec
from fitline.fitting.train_adaptive import train_adaptive
from fitline.inference.intervals import Intervals
from fitline.selection.left_out import calibrate_left_out

if TYPE_CHECKING:  # complete numbers need no Polars, which is slow to import
    from fitline.features.preparation import Features, Preparation


class AdaptiveRegression(Estimator[AdaptiveFit]):
    """A sum of components: a curve for each column of numbers, an effect for each level, and the products of two or
    three columns that the rows call for. The evidence sets each one's penalty, so there is nothing to tune.

    X may be an array, or a data frame with text, categories, dates and gaps. Dask's must hold complete numbers.

    random_state: the seed of the sample on which the components are chosen, if there are over 30,000 rows.
    """

    _width: int

    def __init__(self, *, random_state: Any = 0) -> None:
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows, forgetting any earlier ones."""
        form, preparation = Form(labels_of(X)), None
        if _needs_preparing(X):
            from fitline.estimators import frames

            columns = frames.columns_of(X, form)
            rows = _targets(X, y, sample_weight)
            preparation, width = frames.preparation_of(columns, rows.targets[:, 0]), len(columns)
            source: Source = replace(rows, x=preparation.features(frames.typed(columns, preparation.columns)).columns)
        else:
            source = with_one_target(Dataset(X, y, sample_weight)).source
            width = source.n_columns
        fit = train_adaptive(AdaptiveSpec(source.n_columns, seed_of(self.random_state), preparation), source)
        self.__dict__.update(_fit=fit.calibrated((calibrate_left_out(fit, source),)), _form=form, _width=width)
        return self

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> tuple[Any, Any]:
        """(lower, upper) for a new observation at each row or, with `kind="mean"`, for their mean.

        They are wider where a typical value stands in for a gap or an unseen level.
        """
        if not (prepared := self._prepared(X)):
            return super().predict_interval(X, level, kind, sample_weight)
        from fitline.inference.stand_ins import stand_in_variance

        rows = replace(as_rows(np.zeros((np.shape(X)[0], 1)), weights=sample_weight), x=prepared[1].columns)
        bounds = Intervals(self._fit, level, kind)(rows, stand_in_variance(self._fit, *prepared))[:, 0]
        return bounds[:, 0], bounds[:, 2]

    def extrapolates(self, X: Any) -> Any:
        """True where a value is outside its training range, at an unseen level or a first gap, or where ordinary
        values come in an unseen combination.
        """
        if not (prepared := self._prepared(X)):
            return super().extrapolates(X)
        columns, doubts = prepared[1]
        return np.any([self._fit.extrapolates(Rows(columns)), *(doubt.rows for _, doubt in doubts)], axis=0)

    def _each_row(self, work: Callable[[Rows], Array], X: Any, empty: Callable[[], Array], weights: Any = None) -> Any:
        prepared = self._prepared(X)
        return work(Rows(prepared[1].columns)) if prepared else super()._each_row(work, X, empty, weights)

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> Source:
        if not (prepared := self._prepared(X)):
            return super()._scored(X, y, sample_weight)
        return replace(_targets(X, y, sample_weight), x=prepared[1].columns)

    def _prepared(self, X: Any) -> tuple[Preparation, Features] | None:
        """X as numbers, unless it is such already, as the model's were."""
        preparation = self._fitted.spec.preparation
        if not (preparation or _needs_preparing(X)):
            return None
        if is_dask(X):
            raise InputError("This model prepares text or gaps, and takes no Dask rows. Use X.map_partitions.")
        from fitline.estimators import frames

        preparation = preparation or frames.filling(self._form, self._fit.margins.column_means)
        columns = frames.columns_of(X, self._form)
        self._check_width(len(columns))
        return preparation, preparation.features(frames.typed(columns, preparation.columns))

    @property
    def n_features_in_(self) -> int:
        return self._width if self._fitted.spec.preparation else self._fit.spec.n_columns

    @property
    def components_(self) -> list[Component]:
        """Each column's curve and each product, with its share and its band. The largest come first."""
        preparation = self._fitted.spec.preparation
        return components_of(self._fit, preparation.names if preparation else self._columns)

    @property
    def degree_(self) -> int:
        """The highest of any term."""
        return self._fitted.degree

    @property
    def scale_(self) -> str:
        """On which the components add up: "plain", "square root" or "logarithm"."""
        return self._fitted.predictor.model.scale.name


def _needs_preparing(X: Any) -> bool:
    """Whether X, which is in memory, holds anything but complete numbers."""
    if is_dask(X):
        return False
    if nw.dependencies.is_into_dataframe(X) and len(set(labels_of(X) or ())) == X.shape[1]:
        dtypes = nw.from_native(X, eager_only=True).schema.values()
        if not all(dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes):
            return True
    return bool(len(rows := as_rows(X)) and rows.map(lambda chunk: np.isnan(chunk.matrix().sum(axis=1)), 0).any())


def _targets(X: Any, y: Any, sample_weight: Any) -> Rows:
    """The targets and weights that go with X, beside a stand-in for its features."""
    refuse_reordered(X, y=y, sample_weight=sample_weight)
    rows = with_one_target(Dataset(np.zeros((np.shape(X)[0], 1)), y, sample_weight)).source
    assert isinstance(rows, Rows)
    rows.refuse_bad_values()
    return rows


def with_one_target(data: Dataset) -> Dataset:
    if data.n_targets > 1:
        raise InputError(f"AdaptiveRegression takes one target, but y has {data.n_targets}. Fit one for each.")
    if not (data.form.flat or is_dask(data.y)):
        column_or_1d(data.y, warn=True)  # as scikit-learn's own regressors do
    return data
