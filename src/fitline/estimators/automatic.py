"""Regression that chooses its own degree and penalty."""

from typing import Any

from fitline.core.checks import amount, one_of, switch, whole_number
from fitline.core.terms import MAX_DEGREE, Terms
from fitline.estimators.search import Search, grid_of
from fitline.fitting.spec import CURVE, STRAIGHT, Spec
from fitline.selection.search import MAX_TERMS, Candidates


class PolynomialRegressionCV(Search):
    """Picks the lowest degree within one standard error of the best cross-validated score, with its best
    ridge penalty, and refits on all rows.

    degrees: those to try. None: from 1 to at most 10, until three more bring no gain or `max_terms` is reached.
    alphas: the penalties to try. None: 0, and 1e-8 to 30 times the weight sum by half-decades.
    cv: a number of folds, a scikit-learn splitter, or a list of (train, test) row numbers.
    extrapolation: beyond the training range, "linear" goes on from the nearest point in range along the
        straight-line fit, and "polynomial" follows the curve. "auto" picks by holding out the edges.
    random_state: the seed of the shuffle.
    The other options are those of `PolynomialRegression`.
    """

    def __init__(
        self,
        degrees: Any = None,
        alphas: Any = None,
        *,
        cv: Any = 5,
        max_terms: int = MAX_TERMS,
        extrapolation: str = "auto",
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

    def _candidates(self, n_columns: int) -> Candidates:
        rule = one_of("extrapolation", self.extrapolation, ("auto", STRAIGHT, CURVE))
        terms = Terms(n_columns, interaction_only=switch("interaction_only", self.interaction_only))
        return Candidates(
            spec=Spec(terms, fit_intercept=self.fit_intercept, normalize=self.normalize),
            degrees=grid_of(
                "degrees", self.degrees, lambda value: whole_number("Each of degrees", value, 1, MAX_DEGREE)
            ),
            strengths=grid_of("alphas", self.alphas, lambda value: amount("Each of alphas", value)),
            rules=[STRAIGHT, CURVE] if rule == "auto" else [rule],
            max_terms=whole_number("max_terms", self.max_terms, 1),
        )

    @property
    def degree_(self) -> int:
        return self._fitted.spec.degree

    @property
    def extrapolation_(self) -> str:
        """The rule beyond the training range: "linear" or "polynomial". For a line they are the same."""
        return self._fitted.spec.extrapolation
