"""What the estimators that cross-validate have in common."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.dataset import Dataset
from fitline.estimators.regressor import Regressor
from fitline.estimators.splitting import estimator_splitting
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.selection.folds import Time
from fitline.selection.search import Candidates
from fitline.selection.trials import Trial
from fitline.selection.validation import Splitting
from fitline.views.wording import validation_label
from fitline.workflow.choosing import choose_and_train
from fitline.workflow.extending import calibrate_further, train_further


class Search(Regressor):
    cv: Any
    random_state: Any
    cv_results_: dict[str, Array]
    validation_: str | None
    # Under metadata routing, groups reach the search unasked, as they reach a splitter.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def _candidates(self, n_columns: int) -> Candidates:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then fit all rows. Rows that share a value of `groups` stay in one fold."""
        return self._search(Dataset(X, y, sample_weight, groups))

    def _search(self, data: Dataset) -> Self:
        candidates = self._candidates(data.source.n_columns)
        choice = choose_and_train(candidates, data.source, estimator_splitting(self.cv, data, self.random_state))
        assert isinstance(choice.fit, Fit)
        self._adopt(choice.fit, data.form)
        self.cv_results_ = _results(choice.selection.trials)
        self.validation_ = validation_label(choice.selection.folds.validation)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows, keeping the chosen degree and penalty. The first call searches, as `fit` does."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        old, source = self._fit, self._further(X, y, sample_weight).source
        if (new := train_further(old, source)) is old:
            return self
        horizon = old.calibration[0].horizon if old.calibration else None
        splitting = Splitting(time=horizon and Time(self._columns[horizon.column], horizon.column))
        fit = calibrate_further(old, new, source, splitting).fit
        assert isinstance(fit, Fit)
        return self._adopt(fit, self._form, streaming=True)

    def _spec(self, n_columns: int) -> Spec:
        return self._fitted.spec

    @property
    def alpha_(self) -> float:
        return self._fitted.spec.strength

    @property
    def best_score_(self) -> float:
        """The cross-validated R² of the chosen degree and penalty."""
        degree, alpha, results = self._fitted.spec.degree, self.alpha_, self.cv_results_
        return float(results["mean_test_score"][(results["degree"] == degree) & (results["alpha"] == alpha)][0])


def grid_of[Value: (int, float)](name: str, values: Any, check: Callable[[Any], Value]) -> list[Value] | None:
    if values is None:
        return None
    if not (grid := sorted({check(value) for value in (values if np.iterable(values) else [values])})):
        raise InputError(f"{name} is empty. Give at least one value, or None to have them chosen.")
    return grid


@np.errstate(over="ignore", invalid="ignore")
def _results(trials: list[Trial]) -> dict[str, Array]:
    scores = 1 - np.array([trial.split_errors for trial in trials])
    return {
        "degree": np.array([trial.degree for trial in trials]),
        "alpha": np.array([trial.strength for trial in trials]),
        "mean_train_score": np.array([trial.train_r2 for trial in trials]),
        "mean_test_score": np.array([trial.r2 for trial in trials]),
        "std_test_score": scores.std(axis=1),
        **{f"split{i}_test_score": column for i, column in enumerate(scores.T)},
    }
