"""Whether a model under- or overfits, and what to do next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitline.analysis.search import Search, Trial, standard_error
from fitline.analysis.suspects import Cell, dominant_cell, effective_share

_OVERFIT_GAP, _DATA_GAP = 0.25, 0.05
# Twice the log-likelihood ratio that luck seldom reaches: for a line, and for the best of the many curves.
_CHANCE, _CURVE_CHANCE = 7.0, 15.0
_FEWEST_ROWS = 20
HEADLINES = {
    "underfit": "The model underfits",
    "overfit": "The model overfits",
    "needs_more_data": "The model needs more data",
    "no_signal": "No signal",
    "good": "The model fits well",
}


@dataclass(frozen=True)
class Verdict:
    verdict: str  # a key of HEADLINES
    evidence: str
    next_step: str
    train_r2: float
    cv_r2: float
    cv_r2_std: float  # over the splits
    gap: float  # train R² - cross-validated R²
    gain: float  # the cross-validated R² that a higher degree or a lower penalty would add
    best_degree: int
    doubling_gain: float  # the cross-validated R² that twice the rows would add, roughly


def judge(search: Search, own: Trial, locate: Callable[[Cell], str]) -> Verdict:
    """The verdict on `own`, given the other trials on the same splits. `locate` words the place of a suspect value."""
    trials, gap = search.sound_trials, own.train_r2 - own.r2
    richer = [t for t in trials if t.degree > own.degree or (t.degree == own.degree and t.alpha < own.alpha)]
    best, rival = (min([own, *others], key=lambda trial: trial.error) for others in (trials, richer))
    gain, rows = own.error - rival.error, search.rows * effective_share(search.source)
    by_chance, curve_by_chance = np.exp(-_CHANCE / rows), np.exp(-_CURVE_CHANCE / rows)
    # Held-out error exceeds the noise by as much as training error falls below it, and that excess goes as 1 / rows.
    doubling = min(max(gap, 0) / 4, own.error)
    scores = f"Across the folds, R² is {_r2(own.train_r2)} on training rows and {_r2(own.r2)} on held-out rows"
    safer = f"{_described(best)}, which scores {_r2(best.r2)}" if best.error < own.error - 0.01 else ""
    mean = search.error_of_mean
    if not any(t.error < mean * (by_chance if t.degree == 1 else curve_by_chance) for t in (own, *trials)):
        verdict, step = "no_signal", _no_signal_step(search, best)
        evidence = "No degree or penalty predicts held-out rows better than the mean does, beyond chance."
    elif rival.outclasses(own) and gain > gap and rival.error < own.error * by_chance ** max(1, 3 - len(own.errors)):
        close = (t for t in richer if t.error <= rival.error + standard_error(rival.errors))
        enough = min(close, key=lambda trial: (trial.degree, trial.error))
        verdict, evidence = "underfit", f"{scores}, but a richer model reaches {_r2(enough.r2)}."
        step = "Lower the ridge penalty."
        if enough.degree > own.degree:
            step = f"Raise the degree to {enough.degree}{', with a ridge penalty' if enough.alpha else ''}."
    elif gap > _OVERFIT_GAP:
        verdict, evidence = "overfit", f"{scores}: much of what it learns does not carry over."
        move = (
            "Lower the degree" if best.degree < own.degree else "Add a penalty" if not own.alpha else "Change the model"
        )
        step = f"{move}: try {safer}." if safer else "Collect more rows, or use fewer columns."
    elif gap > _DATA_GAP:
        verdict, evidence = "needs_more_data", f"{scores}, a gap of {gap:.3f}."
        step = f"Collect more rows: doubling them would add about {doubling:.2f} to R²."
        step += f" Until then, try {safer}." if safer else ""
    else:
        verdict, evidence = "good", f"{scores}, and no richer model that was tried does clearly better."
        more = (
            _untried(search) or "To predict better, find better columns: more rows or a higher degree would add little."
        )
        step = "Use it." if own.r2 >= 0.9 else more
    if best.r2 < 0.5 and search.rows >= _FEWEST_ROWS and (cell := dominant_cell(search)):
        step = f"Check {locate(cell)}: its value {cell.value:g} is so far from the rest that it can hide a relation."
    return Verdict(
        verdict, evidence, step, own.train_r2, own.r2, float(own.errors.std()), gap, gain, best.degree, doubling
    )


def _no_signal_step(search: Search, best: Trial) -> str:
    if not search.error_of_mean:
        return "The target is constant, so there is nothing to predict. Check that it is the right column."
    if search.rows < _FEWEST_ROWS or best.error < 0.95 * search.error_of_mean:
        return "Collect more rows: these are too few to tell a relation from chance."
    return _untried(search) or "Find better columns: these do not explain the target."


def _untried(search: Search) -> str:
    """What the trials could not show, to be said before the columns get the blame."""
    terms = search.recipe.terms
    if not search.recipe.objective.fit_intercept:
        return "Allow an intercept, or find better columns."
    if terms.interaction_only:
        return "Allow powers of the columns, or find better ones."
    if max((trial.degree for trial in search.trials), default=1) == 1 and terms.at_degree(2).size > terms.n_columns + 1:
        return "Find better columns, or keep fewer: with this many, curves have too many terms and were not tried."
    return ""


def _described(trial: Trial) -> str:
    return f"degree {trial.degree}" + (f" with a ridge penalty of {trial.alpha:.3g}" if trial.alpha else "")


def _r2(value: float) -> str:
    return f"{value:.3f}" if value > -100 else f"{value:.2g}"
