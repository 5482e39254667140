"""Which degree, is it under- or overfitting, and would more rows help?"""

from dataclasses import dataclass
from typing import Any

from fitline.estimators.dataset import Dataset
from fitline.estimators.validation import curve_scores, verdict_on
from fitline.selection.learning import DEFAULT_SIZES, Scores
from fitline.views.wording import HEADLINES, sentence


class LearningCurve(Scores):
    def plot(self, ax: Any = None) -> Any:
        """Training and held-out scores against rows, with a band of one standard deviation."""
        from fitline.views.plots.scores import learning

        return learning(self, ax)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """A `Verdict`, in words."""

    verdict: str
    evidence: str
    next_step: str
    train_r2: float
    cv_r2: float
    cv_r2_std: float
    gap: float
    gain: float
    best_degree: int
    doubling_gain: float

    def __repr__(self) -> str:
        return f"{HEADLINES[self.verdict]}. {self.evidence}\nNext: {self.next_step}"


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    train_sizes: Any = DEFAULT_SIZES,
    scoring: str | None = "r2",
    sample_weight: Any = None,
    groups: Any = None,
    shuffle: bool = True,
    random_state: Any = 0,
) -> LearningCurve:
    """Scores for growing training sets. The result unpacks to (sizes, train scores, test scores).

    cv: a number of folds, or any scikit-learn splitter.
    train_sizes: shares of the largest training set, or row counts.
    scoring: "r2", "mse" or "neg_mean_squared_error".
    shuffle: draw the folds and the smaller training sets at random, so that sorted rows do no harm.
    """
    data = Dataset(X, y, sample_weight, groups)
    scores = curve_scores(
        model, data, cv=cv, train_sizes=train_sizes, scoring=scoring, shuffle=shuffle, random_state=random_state
    )
    return LearningCurve(**vars(scores))


def diagnose(
    model: Any, X: Any, y: Any, *, cv: Any = 5, sample_weight: Any = None, groups: Any = None, random_state: Any = 0
) -> Diagnosis:
    """A verdict on a model, the numbers behind it, and the next step. The model need not be fitted."""
    verdict = verdict_on(model, Dataset(X, y, sample_weight, groups), cv, random_state)
    worded: dict[str, Any] = {"evidence": sentence(verdict.evidence), "next_step": sentence(verdict.next_step)}
    return Diagnosis(**vars(verdict) | worded)
