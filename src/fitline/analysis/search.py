"""Cross-validated scores for every degree and penalty, and the choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fitline.analysis.curve import Curve, straight_line
from fitline.analysis.folds import Folds
from fitline.analysis.model import Recipe
from fitline.analysis.strays import find_strays, rescored
from fitline.core.basis import Basis
from fitline.core.digest import Digest
from fitline.core.progress import Progress, quietly
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.terms import Terms
from fitline.core.threads import blas_for, spread
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.solvers.ridge_path import ridge_path

MAX_TERMS = 2000
HIGHEST_DEGREE = 10
PENALTIES = np.r_[0, 10.0 ** np.arange(-8, 2, 0.5)]  # times the weight sum
_LOOK_AHEAD = 3  # degrees past the best, since a curve such as a sine gains only every few degrees
SMALL_TERMS = 300
READABLE_TERMS = 15


@dataclass(frozen=True, eq=False)
class Trial:
    """One degree and penalty. Errors are mean squares over the target's variance, one for each split."""

    degree: int
    alpha: float  # for a fit on all the rows
    train_errors: Array
    errors: Array
    fits: list[tuple[Basis, Array]]  # each split's polynomial
    sound: bool = True  # the penalty does on all rows what it did in the folds

    @property
    def error(self) -> float:
        return float(self.errors.mean())

    @property
    def r2(self) -> float:
        return 1 - self.error

    @property
    def train_r2(self) -> float:
        return 1 - float(self.train_errors.mean())

    def outclasses(self, other: Trial) -> bool:
        """Whether this saves a tenth of the other's error, and by more than two paired standard errors."""
        gain = other.error - self.error
        return gain >= other.error / 10 and gain > max(2 * standard_error(other.errors - self.errors), 1e-12)


def standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / len(values) ** 0.5) if len(values) > 1 else 0.0


class Search:
    """Scores fits like `recipe` at other degrees and penalties, from one digest of each fold."""

    def __init__(
        self, recipe: Recipe, source: Source, folds: Folds, ranges: Ranges | None = None, progress: Progress = quietly
    ) -> None:
        """If the source is a sample, `ranges` are those of all the rows."""
        self.recipe, self.source, self.folds, self._ranges, self._progress = (recipe, source, folds, ranges, progress)
        self.trials: list[Trial] = []
        self.splits: list[tuple[int, Digest, Digest]] = []
        self._strays: dict[int, Rows | None] = {}
        self._chose_penalties = self._rough = False

    def explore(
        self, degrees: Sequence[int] | None, alphas: Sequence[float] | None, max_terms: int = MAX_TERMS
    ) -> None:
        """Try the given degrees, or rising ones until the score has stopped improving or the budget is spent."""
        self._chose_penalties = alphas is None
        terms = self.recipe.terms
        left = list(degrees or _degrees_within(terms, max_terms))
        # Small models come first, from exact digests. Large ones are digested only if they still look promising.
        wanted = [d for d in left if not self._is_large(d)] if alphas is None or degrees is None else left
        while wanted := wanted or [d for d in left if degrees or d <= self._best().degree + _LOOK_AHEAD]:
            self.prepare(max(wanted), rough=alphas is None and self._is_large(max(wanted)))
            for degree in wanted:
                self.trials += self.attempt(degree, alphas)
            left, wanted = left[len(wanted) :], []

    def _is_large(self, degree: int) -> bool:
        return degree > 1 and self.recipe.terms.at_degree(degree).size > SMALL_TERMS

    @property
    def sound_trials(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.sound]

    def _best(self) -> Trial:
        return min(self.sound_trials, key=lambda trial: trial.error)

    def prepare(self, degree: int, rough: bool = False) -> None:
        """Digest the folds for every degree up to this one."""
        if self.splits and self.splits[0][1].terms.degree >= degree and (rough or not self._rough):
            return
        self._rough = rough
        terms = self.recipe.terms.at_degree(degree)
        self._progress(f"Cross-validating up to degree {degree}", None)
        self.splits = []  # free the old digests first
        with blas_for(terms.size):
            self.splits = self.folds.digests(self.source, terms, rough)
        if self._ranges:
            self.splits = [
                (i, replace(train, ranges=train.ranges.merge(self._ranges)), test) for i, train, test in self.splits
            ]
        if self.recipe.straight_beyond and degree > 1 and not self._strays:
            held = [(self.folds.pieces[i], train.ranges) for i, train, _ in self.splits]
            self._strays = dict(zip((i for i, _, _ in self.splits), find_strays(self.source, held), strict=True))
        pooled = reduce(Digest.merge, (test.at_degree(1) for _, _, test in self.splits))
        self.variance = _variance(pooled)
        self.weight = max(train.weight + test.weight for _, train, test in self.splits)
        self.rows = min(pooled.rows, max(train.rows + test.rows for _, train, test in self.splits))

    def attempt(self, degree: int, alphas: Sequence[float] | None) -> list[Trial]:
        """Score one degree. The default penalties scale with each split's own training weight."""
        rough = alphas is None and self._is_large(degree)
        self.prepare(degree, rough)
        size = self.recipe.terms.at_degree(degree).size
        shares = PENALTIES[int(rough) :]  # in a large model the smallest penalty stands in for none

        def score(split: tuple[int, Digest, Digest]) -> tuple[Array, Array, Basis, Array]:
            train, test = split[1].at_degree(degree), split[2]
            penalties = shares * train.weight if alphas is None else np.array(alphas, float)
            thetas = ridge_path(train, self.recipe.objective, penalties)
            own = train.squared_errors(train.basis, thetas) / _variance(train) / train.weight
            squares = test.squared_errors(train.basis, thetas)
            if degree > 1 and (strays := self._strays.get(split[0])):
                squares = rescored(squares, strays, train, self.recipe.objective, penalties, thetas)
            return own.mean(axis=-1), (squares / self.variance / test.weight).mean(axis=-1), train.basis, thetas

        with blas_for(size):
            train_errors, errors, bases, thetas = zip(*(spread if size > 100 else map)(score, self.splits), strict=True)
        sound = self._sound(np.mean(train_errors, axis=0), np.mean(errors, axis=0), size)
        return [
            Trial(
                degree,
                float(alpha),
                np.array(train_errors)[:, i],
                np.array(errors)[:, i],
                [(basis, theta[:, i]) for basis, theta in zip(bases, thetas, strict=True)],
                bool(sound[i]),
            )
            for i, alpha in enumerate(shares * self.weight if alphas is None else alphas)
        ]

    def _sound(self, train_errors: Array, errors: Array, size: int) -> Array:
        """Which penalties, in rising order, can be trusted.

        A fold that holds out a far value has a narrow range, in which the same penalty is far weaker, and may
        score well by luck. Then a penalty must not cost more in training than overfitting could cost without it.
        """
        widths = np.array([train.ranges.high - train.ranges.low for _, train, _ in self.splits])
        if not ((widths > 0) & (3 * widths < widths.max(axis=0))).any():
            return np.ones(len(errors), bool)
        rows = min(train.rows for _, train, _ in self.splits)
        return np.asarray(train_errors - train_errors[0] <= errors * 4 * size / rows)

    @property
    def error_of_mean(self) -> float:
        """The held-out error of predicting the training rows' mean."""
        squares = [
            test.total_squares / test.weight + (test.target_mean - train.target_mean) ** 2
            for _, train, test in self.splits
        ]
        return float(np.mean(squares / self.variance))

    def best_by_degree(self) -> list[Trial]:
        degrees = sorted({trial.degree for trial in self.trials})
        return [min((t for t in self.sound_trials if t.degree == degree), key=lambda t: t.error) for degree in degrees]

    def choose(self) -> Trial:
        """The lowest degree within one standard error of the best, with its best penalty."""
        candidates = self.best_by_degree()
        best = self._best()
        margin = standard_error(best.errors) + 1e-18  # exact fits differ only by rounding
        chosen = next(t for t in candidates if t.error <= best.error + margin and not best.outclasses(t))
        if self._chose_penalties and (chosen.degree == 1 or self.recipe_for(chosen).terms.size <= READABLE_TERMS):
            # Plain least squares has an equation and p-values, so it wins a near tie.
            plain = next(trial for trial in self.trials if trial.degree == chosen.degree)
            return plain if plain.error <= chosen.error + margin / 4 else chosen
        return chosen

    def recipe_for(self, trial: Trial) -> Recipe:
        objective = replace(self.recipe.objective, alpha=trial.alpha)
        return replace(self.recipe, terms=self.recipe.terms.at_degree(trial.degree), objective=objective)

    def curves(self, trial: Trial) -> list[Curve]:
        """Each split's fit."""
        objective, straight = (self.recipe_for(trial).objective, self.recipe.straight_beyond and trial.degree > 1)
        return [
            Curve(*fit, straight_line(train, objective) if straight else None)
            for (_, train, _), fit in zip(self.splits, trial.fits, strict=True)
        ]


def _variance(digest: Digest) -> Array:
    with np.errstate(over="ignore"):
        squares = digest.total_squares
    if not np.isfinite(squares).all():
        raise InputError("The target's values are so large that their squares overflow float64. Rescale it.")
    return np.where(squares > 0, squares / digest.weight, 1)


def _degrees_within(terms: Terms, budget: int) -> list[int]:
    """Degree 1, and the higher ones that add terms and stay within the budget."""
    sizes = [terms.at_degree(degree).size - 1 for degree in range(1, HIGHEST_DEGREE + 1)]
    return [1] + [d for d in range(2, HIGHEST_DEGREE + 1) if sizes[d - 2] < sizes[d - 1] <= budget]
