"""Regression that sets the coefficients of useless terms to zero."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fitline.core.basis import Basis
from fitline.core.checks import amount, whole_number
from fitline.core.digest import digest_rows, merge, require_rows
from fitline.core.rows import Source
from fitline.core.terms import MAX_DEGREE, Terms
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.dataset import Dataset
from fitline.estimators.regressor import Regressor
from fitline.estimators.search import Search, grid_of
from fitline.fitting.fit import Fit
from fitline.fitting.penalties import ElasticNet
from fitline.fitting.spec import CURVE, Spec
from fitline.selection.search import Candidates


class Lasso(Regressor):
    """Minimises `mean(error²) / 2 + alpha * l1_ratio * |θ|₁ + alpha * (1 - l1_ratio) * |θ|² / 2`.

    θ multiplies the products of the columns up to `degree`, and leaves out the intercept.
    l1_ratio: 1 for the lasso, and less for the elastic net, which shares an effect among columns that move together.
    positive: allow no negative coefficient. With `alpha=0` that is non-negative least squares.
    normalize: if True, each term is measured by its standard deviation, so that its units do not matter. If False,
        this is scikit-learn's `ElasticNet`. `coef_` is in the user's units either way.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 1.0,
        degree: int = 1,
        positive: bool = False,
        fit_intercept: bool = True,
        normalize: bool = True,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.normalize = normalize

    def _spec(self, n_columns: int) -> Spec:
        return _spec_of(self, n_columns, self.alpha)


class LassoPath(NamedTuple):
    terms: Array  # the places in `coef_` that are ever used
    coefficients: Array  # those terms × falling alphas × targets
    spreads: Array  # the standard deviation of each of those terms


class LassoCV(Search):
    """`Lasso` at the alpha with the best cross-validated score, refitted on all rows.

    alphas: those to try. None: 100 of them, down from the least that leaves no term.
    cv: a number of folds, a scikit-learn splitter, or a list of (train, test) row numbers.
    random_state: the seed of the shuffle.
    """

    _path: LassoPath

    def __init__(
        self,
        alphas: Any = None,
        *,
        l1_ratio: float = 1.0,
        degree: int = 1,
        positive: bool = False,
        cv: Any = 5,
        fit_intercept: bool = True,
        normalize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.alphas = alphas
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.positive = positive
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.normalize = normalize
        self.random_state = random_state

    def _candidates(self, n_columns: int) -> Candidates:
        spec = _spec_of(self, n_columns, 0.0)
        if isinstance(self.alphas, int) and self.alphas > 1:
            raise InputError(
                f"alphas lists the penalties, and does not count them. Pass [{self.alphas}], or None for 100 of them."
            )
        return Candidates(
            spec=spec,
            degrees=[spec.degree],
            strengths=grid_of("alphas", self.alphas, lambda value: amount("Each of alphas", value)),
            rules=[CURVE],
            penalty=_penalty_of(self),
            takes_best=True,
        )

    def _search(self, data: Dataset) -> Self:
        super()._search(data)
        self._path = _path_of(self._fit, _penalty_of(self), self.cv_results_["alpha"], data.source)
        return self

    @property
    def alphas_(self) -> Array:
        """Those that were tried, from the largest down."""
        return self.cv_results_["alpha"][::-1].copy()

    @property
    def coef_path_(self) -> Array:
        """`coef_` at each of `alphas_`, as terms × alphas. With several targets, those come first."""
        size = self._fitted.spec.terms.size - 1
        path = np.zeros((size, *self._path.coefficients.shape[1:]))
        path[self._path.terms] = self._path.coefficients
        return path[..., 0] if self._form.flat else np.moveaxis(path, 2, 0)


def _penalty_of(estimator: Lasso | LassoCV) -> ElasticNet:
    return ElasticNet(l1_ratio=estimator.l1_ratio, positive=estimator.positive)


def _spec_of(estimator: Lasso | LassoCV, n_columns: int, alpha: float) -> Spec:
    return Spec(
        terms=Terms(n_columns, whole_number("degree", estimator.degree, 1, MAX_DEGREE)),
        fit_intercept=estimator.fit_intercept,
        normalize=estimator.normalize,
        penalty=_penalty_of(estimator).at(alpha),
    )


def _path_of(fit: Fit, penalty: ElasticNet, alphas: Array, source: Source) -> LassoPath:
    terms, raw = fit.spec.terms, Basis.powers(fit.spec.terms)
    with blas_for(min(terms.size, len(source))):
        digest = fit.digest if fit.has_digest else require_rows(source.reduce(partial(digest_rows, terms=terms), merge))
        path = penalty.path(digest, fit.spec.objective, alphas)
        slopes = (path.basis.change_to(raw) @ path.theta)[1:]
        used = np.flatnonzero(slopes.any(axis=1))
        centred = digest.as_rows()[0][1:] @ raw.change_to(digest.basis)[:, 1 + used]
    coefficients = slopes[used].reshape(len(used), len(alphas), fit.predictor.n_outputs)[:, ::-1]
    return LassoPath(used, coefficients, np.linalg.norm(centred, axis=0))
