"""What a user may say about how to fit a table. Messages name the command line's flags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fitline.core.checks import amount, one_of, switch, whole_number
from fitline.core.terms import MAX_DEGREE
from fitline.errors import InputError
from fitline.features.roles import ColumnRef
from fitline.inference.covariance import CLASSICAL, CLUSTER, HAC, KINDS, ROBUST
from fitline.solvers import solver_from
from fitline.solvers.interface import Solver

METHODS = AUTO, POLYNOMIAL, ADAPTIVE = "auto", "polynomial", "adaptive"
_BEYOND_LEAST_SQUARES = "--ridge", "--lasso", "--positive", "--robust", "--solver"
_FOR_POLYNOMIALS = (
    *("--degree", "--formula", "--absorb", "--by", "--errors", "--reference", "--no-intercept"),
    *_BEYOND_LEAST_SQUARES,
)
_CLASHES = {
    "--formula": ("--degree", "--features"),
    "--absorb": ("--by", "--no-intercept", *_BEYOND_LEAST_SQUARES),
    "--by": _BEYOND_LEAST_SQUARES,
    "--errors": ("--lasso", "--positive", "--robust"),
}


@dataclass(frozen=True)
class FitOptions:
    target: ColumnRef | None
    formula: str | None = None
    method: str = AUTO
    degree: int | None = None
    ridge: float | None = None
    lasso: float | str | None = None
    positive: bool = False
    robust: bool = False
    keep_outliers: bool = False
    solver: str = "normal"
    learning_rate: float | None = None
    features: Sequence[ColumnRef] = ()
    drop: Sequence[ColumnRef] = ()
    weight: ColumnRef | None = None
    group: ColumnRef | None = None
    time: ColumnRef | None = None
    absorb: Sequence[ColumnRef] = ()
    by: ColumnRef | None = None
    reference: Sequence[str] = ()
    errors: str | None = None
    shuffle: bool = False
    missing: str = "median"
    log_target: bool = False
    intercept: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.target is None and self.formula is None:
            raise InputError("Say what to predict, with --target or --formula.")
        if self.degree is not None:
            whole_number("--degree", self.degree, 1, MAX_DEGREE)
        if self.ridge is not None:
            amount("--ridge", self.ridge)
        if isinstance(self.lasso, str) and self.lasso != AUTO:
            raise InputError(f"--lasso must be a number of 0 or more, or {AUTO!r}, not {self.lasso!r}.")
        if self.lasso not in (None, AUTO):
            amount("--lasso", self.lasso)
        one_of("--method", self.method, METHODS)
        whole_number("--seed", self.seed, 0)
        one_of("--missing", self.missing, ("median", "drop"))
        for name in "shuffle", "log_target", "intercept", "positive", "robust", "keep_outliers":
            switch(name, getattr(self, name))
        given = {"--group": self.group is not None, "--time": self.time is not None, "--shuffle": self.shuffle}
        if len(flags := [flag for flag, is_given in given.items() if is_given]) > 1:
            raise InputError(f"{' and '.join(flags)} each decide the folds. Give only one of them.")
        self._refuse_mixed_methods()
        self._refuse_mixed_inference()
        self.configured_solver()

    def _refuse_mixed_methods(self) -> None:
        selecting = "--lasso" if self.lasso is not None else "--positive" if self.positive else ""
        ridge = "--ridge" if self.ridge is not None else ""
        descent = f"--solver {self.solver}" if self.solver != "normal" else ""
        robust = "--robust" if self.robust else ""
        for flag, others in (robust, [selecting, ridge, descent]), (selecting, [ridge, descent]):
            if flag and (other := next(filter(None, others), None)):
                raise InputError(f"{flag} cannot be combined with {other}. Give only one of them.")
        if self.method == ADAPTIVE and self._polynomial_flag:
            raise InputError(
                f"--method adaptive cannot be combined with {self._polynomial_flag}. Give only one of them."
            )
        if self.robust and self.keep_outliers:
            raise InputError("--robust gives outliers no weight, and --keep-outliers keeps them. Give only one.")

    def _refuse_mixed_inference(self) -> None:
        if self.errors is not None:
            one_of("--errors", self.errors, KINDS)
        for kind, flag, column in (CLUSTER, "--group", self.group), (HAC, "--time", self.time):
            if self.errors == kind and column is None:
                raise InputError(f"--errors {kind} needs a column. Name it with {flag}.")
        given = self._given
        for flag, others in _CLASHES.items():
            if flag in given and (other := next((other for other in others if other in given), None)):
                raise InputError(f"{flag} cannot be combined with {other}. Give only one of them.")
        if self.by is not None and self.errors not in (CLASSICAL, ROBUST) and {"--group", "--time"} & set(given):
            raise InputError("--by gives only classical or robust errors. Name one of those with --errors.")

    @property
    def references(self) -> Iterator[tuple[str, str]]:
        """Each column and its level."""
        for each in self.reference:
            column, sign, level = str(each).partition("=")
            if not sign:
                raise InputError(f"--reference takes COLUMN=LEVEL, not {each!r}.")
            yield column.strip(), level.strip()

    @property
    def is_least_squares(self) -> bool:
        """Whether the model is named, and has no penalty, loss or descent."""
        return self.degree is not None and not set(_BEYOND_LEAST_SQUARES) & set(self._given)

    @property
    def _polynomial_flag(self) -> str | None:
        """The first that is given of those which only a polynomial can follow."""
        return next((flag for flag in _FOR_POLYNOMIALS if flag in self._given), None)

    @property
    def _given(self) -> list[str]:
        """The flags that bear on the kind of model."""
        named = ("degree", "formula", "by", "errors", "lasso", "group", "time")
        flags = {f"--{name}": getattr(self, name) is not None for name in named}
        flags |= {
            f"--{name}": bool(getattr(self, name)) for name in ("absorb", "reference", "features", "positive", "robust")
        }
        # A named degree has no penalty anyway, so there a ridge of 0 says nothing.
        flags["--ridge"] = bool(self.ridge) or (self.ridge is not None and self.degree is None)
        flags |= {"--no-intercept": not self.intercept, "--solver": self.solver != "normal"}
        return [flag for flag, is_given in flags.items() if is_given]

    @property
    def tries_adaptive(self) -> bool:
        return self.method != POLYNOMIAL and not self._polynomial_flag

    @property
    def keeps_every_row(self) -> bool:
        return self.degree is not None or self.keep_outliers

    def configured_solver(self) -> Solver:
        solver = solver_from(self.solver)
        if self.learning_rate is None:
            return solver
        if "learning_rate" not in solver.get_params():
            raise InputError("--learning-rate is for descent. Add --solver gd or --solver sgd; the penalty is --ridge.")
        return solver.set_params(learning_rate=amount("--learning-rate", self.learning_rate, positive=True))
