"""What every estimator of a polynomial can do once it knows its spec."""

import warnings
from typing import Any, Self

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.diagnostics.collinearity import collinearity_note
from fitline.errors import ConvergenceWarning, InputError, RankWarning
from fitline.estimators.base import Estimator
from fitline.estimators.dataset import Dataset, Form
from fitline.estimators.results import Influence, Summary
from fitline.estimators.standard_errors import clusters_or_times, errors_from, errors_named
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.fitting.train import train
from fitline.inference.covariance import CLASSICAL
from fitline.inference.influence import row_effects
from fitline.inference.statistics import summarise, target_index
from fitline.selection.scores import measure
from fitline.views.wording import sentence


class Regressor(Estimator[Fit]):
    def _spec(self, n_columns: int) -> Spec:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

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

    def cost(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """J = sum(w * error²) / (2 * sum(w)), summed over the targets."""
        errors = measure(self._fitted.predictor, self._more(X, y, sample_weight).source)
        return float(errors.squares.sum() / errors.weight / 2)

    def summary(
        self,
        level: float = 0.95,
        target: int | None = None,
        *,
        errors: str | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Summary:
        """Coefficients with their standard errors and tests, and the statistics of the whole fit.

        errors: "classical", "robust" (HC3), "cluster" or "hac" (Newey–West). `groups` implies "cluster", and `time`
            implies "hac". All but the first need the training rows again, as X, y and `sample_weight`.
        """
        fit, found = self._fitted, errors_named(errors, groups, time)
        if found.kind != CLASSICAL:
            if X is None:
                raise InputError(f"errors={found.kind!r} needs the training rows again. Pass X= and y=.")
            keys = clusters_or_times(found, X, groups, time)
            data = Dataset(X, y, sample_weight, seen=self._form, keys=keys)
            self._check_width(data.source.n_columns)
            found = errors_from(fit, data.source, found, target_index(fit, target))
        sources = [[name] for name in self._columns]
        return Summary(**vars(summarise(fit, self.term_names_, target, level, found, sources)))

    def influence(self, X: Any, y: Any, sample_weight: Any = None, target: int | None = None) -> Influence:
        """Given the training rows again: leverage, studentised residuals, Cook's distance and more."""
        rows = self._more(X, y, sample_weight).source
        if not isinstance(rows, Rows):
            raise InputError(
                "influence gives several numbers for each row, and needs the rows in memory. Compute them first."
            )
        return Influence(**vars(row_effects(self._fit, rows, target)))

    @property
    def n_features_in_(self) -> int:
        return self._fitted.spec.terms.n_columns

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
