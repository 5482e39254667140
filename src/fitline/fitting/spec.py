"""Everything that decides a model, but the rows."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from fitline.core.checks import one_of, switch
from fitline.core.terms import Terms
from fitline.fitting.losses import Loss
from fitline.fitting.penalties import Penalty
from fitline.solvers.interface import Solver
from fitline.solvers.normal import NormalEquation
from fitline.solvers.objective import Objective

if TYPE_CHECKING:  # estimators start faster without Polars
    from fitline.features.preparation import Preparation

# Beyond the training range a curve is followed, or gives way to the slopes of the straight-line fit.
CURVE, STRAIGHT = "polynomial", "linear"


@dataclass(frozen=True)
class Spec:
    terms: Terms
    fit_intercept: bool = True
    normalize: bool = True  # the penalty, ties and descent are measured on each column's range
    penalty: Penalty | None = None
    loss: Loss | None = None  # None: the square
    extrapolation: str = CURVE
    solver: Solver = field(default_factory=NormalEquation)
    preparation: Preparation | None = None  # from a table to features and a target; None where rows are numbers

    def __post_init__(self) -> None:
        switch("fit_intercept", self.fit_intercept)
        switch("normalize", self.normalize)
        one_of("extrapolation", self.extrapolation, (CURVE, STRAIGHT))

    @property
    def degree(self) -> int:
        return self.terms.degree

    @property
    def strength(self) -> float:
        """Of the penalty, or 0."""
        return self.penalty.strength if self.penalty else 0.0

    @property
    def is_sparse(self) -> bool:
        return bool(self.penalty and self.penalty.is_sparse)

    @property
    def objective(self) -> Objective:
        return Objective(bool(self.fit_intercept), bool(self.normalize), self.penalty.quadratic if self.penalty else 0)

    @property
    def is_exact(self) -> bool:
        """Whether a digest alone gives the same fit, as it does for the optimum of squared errors."""
        return isinstance(self.solver, NormalEquation) and not self.loss

    @property
    def leaves_curve(self) -> bool:
        """Whether predictions beyond the training range differ from the polynomial."""
        return self.extrapolation == STRAIGHT and self.degree > 1

    def at_degree(self, degree: int) -> Spec:
        return replace(self, terms=self.terms.at_degree(degree))
