"""A candidate's scores over the splits, and how two such compare."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitline.core.digest import Digest
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.penalties import Penalty
from fitline.selection.scoring import FoldModel, Scored
from fitline.selection.splits import Split


@dataclass(frozen=True, eq=False)
class Trial:
    """One degree, penalty and rule beyond the range. An error is a mean square over the target's variance."""

    degree: int
    penalty: Penalty  # which a search has varied, so its own strength says nothing
    strength: float
    extrapolation: str
    error: float  # of all the held-out rows together
    split_errors: Array  # of each split's
    train_error: float  # averaged over the splits, each over the variance of its own training rows
    excess: float  # of the held-out error over the training error, both over the held-out rows' variance
    comparable: bool  # the penalty does on all rows what it did in the folds
    shared_models: tuple[FoldModel, ...]  # each split's, with outputs for every strength
    outputs: slice  # this trial's among those
    swings_in: int | None = None  # a column between whose few values the curve swings

    @property
    def r2(self) -> float:
        return 1 - self.error

    @property
    def train_r2(self) -> float:
        return 1 - self.train_error

    @property
    def spread(self) -> float:
        """The standard deviation of R² over the splits."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.split_errors.std())

    @property
    def models(self) -> list[FoldModel]:
        return [model._replace(predictor=model.predictor.outputs(self.outputs)) for model in self.shared_models]

    def is_richer_than(self, other: Trial) -> bool:
        is_freer = self.penalty.name == other.penalty.name and self.strength < other.strength
        return self.degree > other.degree or (self.degree == other.degree and is_freer)

    def outclasses(self, other: Trial) -> bool:
        """Whether this saves a tenth of the other's error, and by more than two paired standard errors.

        Where one split has most of the error, a steady gain of three quarters does too.
        """
        gain = other.error - self.error
        if gain > max(3 * self.error, 1e-12) and steadily_below(self.split_errors, other.split_errors, 2.5):
            return True
        return gain >= other.error / 10 and gain > max(
            2 * standard_error(other.split_errors - self.split_errors), 1e-12
        )


@np.errstate(over="ignore", invalid="ignore")
def steadily_below(errors: Array, others: Array, standard_errors: float, times: float = 1) -> bool:
    """Whether `errors` are clearly `times` smaller than `others` across the splits, and not just in the worst."""
    ratios = np.log(np.minimum(others, 1e100) + 1e-20) - np.log(errors + 1e-20)
    return bool(ratios.mean() - np.log(times) > standard_errors * standard_error(ratios))


@np.errstate(over="ignore", invalid="ignore")
def standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / len(values) ** 0.5) if len(values) > 1 else 0.0


def best_of(trials: Iterable[Trial]) -> Trial:
    return min((trial for trial in trials if trial.comparable), key=lambda trial: trial.error)


def best_by_degree(trials: Iterable[Trial]) -> list[Trial]:
    by_degree: dict[int, list[Trial]] = {}
    for trial in trials:
        by_degree.setdefault(trial.degree, []).append(trial)
    return [best_of(by_degree[degree]) for degree in sorted(by_degree)]


@dataclass(frozen=True, eq=False)
class Baseline:
    """What the splits' sums of squares are measured against."""

    splits: list[int]  # the numbers of those that have weight on both sides
    variance: Array  # of each target, over all held-out rows
    weights: Array  # of each split's held-out rows
    train_weights: Array
    train_variances: Array  # splits × targets
    split_errors: Array  # each split's, of predicting the mean of its training rows
    rows: int  # that are held out
    train_rows: int  # in the smallest training set
    weight: float  # of all rows
    ranges_differ: bool  # threefold, between the training sets

    @classmethod
    def of(cls, splits: list[Split]) -> Baseline:
        trains, tests = [split.train for split in splits], [split.test for split in splits]
        weights = np.array([test.weight for test in tests])
        means = np.array([test.target_mean for test in tests])
        within = np.array([_total_squares(test) for test in tests])
        shifts = means - means[0]  # so that a constant has no variance at all
        between = weights @ (shifts - np.average(shifts, axis=0, weights=weights)) ** 2
        variance = _positive((within.sum(axis=0) + between) / weights.sum())
        missed = within / weights[:, None] + (means - [train.target_mean for train in trains]) ** 2
        widths = np.array([train.ranges.high - train.ranges.low for train in trains])
        return cls(
            splits=[split.number for split in splits],
            variance=variance,
            weights=weights,
            train_weights=np.array([train.weight for train in trains]),
            train_variances=_positive(np.array([_total_squares(train) / train.weight for train in trains])),
            split_errors=(missed / variance).mean(axis=1),
            rows=min(sum(test.rows for test in tests), max(split.train.rows + split.test.rows for split in splits)),
            train_rows=min(train.rows for train in trains),
            weight=max(split.train.weight + split.test.weight for split in splits),
            ranges_differ=bool(((widths > 0) & (3 * widths < widths.max(axis=0))).any()),
        )

    @property
    def error(self) -> float:
        return float(np.average(self.split_errors, weights=self.weights))

    @np.errstate(over="ignore", invalid="ignore")
    def trials(self, degree: int, penalty: Penalty, strengths: Array, rule: str, scores: list[Scored]) -> list[Trial]:
        """One for each strength, in rising order."""
        mean_squares = np.array([each.squares for each in scores]) / self.weights[:, None, None]
        train_squares = np.array([each.train_squares for each in scores]) / self.train_weights[:, None, None]
        errors = (mean_squares / self.variance).mean(axis=2)  # splits × strengths
        pooled = np.average(errors, axis=0, weights=self.weights)
        train_errors = (train_squares / self.train_variances[:, None]).mean(axis=(0, 2))
        excess = pooled - (train_squares / self.variance).mean(axis=(0, 2))
        models = tuple(each.model for each in scores)
        comparable = self._comparable(train_errors, pooled, models[0].predictor.size, penalty)
        targets = len(self.variance)
        return [
            Trial(
                degree=degree,
                penalty=penalty,
                strength=float(strength),
                extrapolation=rule,
                error=float(pooled[i]),
                split_errors=errors[:, i],
                train_error=float(train_errors[i]),
                excess=float(excess[i]),
                comparable=bool(comparable[i]),
                shared_models=models,
                outputs=slice(i * targets, (i + 1) * targets),
            )
            for i, strength in enumerate(strengths)
        ]

    def _comparable(self, train_errors: Array, errors: Array, size: int, penalty: Penalty) -> Array:
        """Which penalties can be trusted.

        A fold that holds out a far value has a narrow range, in which the same penalty is far weaker, and may
        score well by luck. Then a penalty must not cost more in training than overfitting could cost without it.
        """
        if not self.ranges_differ or penalty.is_sparse:  # which is not measured on the ranges
            return np.ones(len(errors), bool)
        return np.asarray(train_errors - train_errors[0] <= errors * 3 * size / self.train_rows)


def _total_squares(digest: Digest) -> Array:
    with np.errstate(over="ignore"):
        squares = digest.total_squares
    if not np.isfinite(squares).all():
        raise InputError("The target's values are so large that their squares overflow float64. Rescale it.")
    return squares


def _positive(variances: Array) -> Array:
    return np.where(variances > 0, variances, 1)
