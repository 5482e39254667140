"""Whether a model under- or overfits, and what to do next. `weigh` gathers the evidence, and `judge` rules on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fitline.notes import Note, Option, note
from fitline.selection.folds import LATER
from fitline.selection.search import Selection
from fitline.selection.series import beats_last_value
from fitline.selection.trials import Trial, best_of, standard_error, steadily_below
from fitline.selection.validation import dependence_of

VERDICTS = "no_signal", "underfit", "overfit", "weak", "needs_more_data", "good"
_OVERFIT_GAP, _DATA_GAP = 0.25, 0.05
_WEAK_R2, _USABLE_R2 = 0.2, 0.9
# Twice the log-likelihood ratio that luck seldom reaches: for a line, and for the best of the many curves.
_CHANCE, _CURVE_CHANCE = 7.0, 15.0
FEWEST_ROWS = 20


@dataclass(frozen=True)
class Evidence:
    """All that a verdict rests on."""

    train_r2: float
    cv_r2: float
    cv_r2_std: float  # over the splits
    gap: float  # how much of the training R² is lost on held-out rows
    has_signal: bool
    best_degree: int
    is_forecast: bool = False  # the held-out rows come later than the training rows
    beats_last_value: bool = True  # of a series
    gain: float = 0.0  # the cross-validated R² that a higher degree or a lower penalty would add
    rivals_tried: bool = False
    richer: Note | None = None  # the step to a richer model that does clearly better
    safer: Note | None = None  # the step to a simpler one that does better
    obstacle: Note | None = None  # what stands in the way of a better score, if not the columns


@dataclass(frozen=True)
class Verdict:
    verdict: str  # one of VERDICTS
    evidence: Note
    next_step: Note
    train_r2: float
    cv_r2: float
    cv_r2_std: float
    gap: float
    gain: float
    best_degree: int
    doubling_gain: float  # the cross-validated R² that twice the rows would add, roughly


def judge(evidence: Evidence) -> Verdict:
    # Held-out error exceeds the noise by as much as training error falls below it, and that excess goes as 1 / rows.
    doubling_gain = min(max(evidence.gap, 0) / 4, 1 - evidence.cv_r2)
    verdict, finding, step = _rule(evidence, doubling_gain)
    held_out = "later" if evidence.is_forecast else "held-out"
    scores = f"Across the folds, R² is $train on training rows and $held_out on {held_out} rows"
    return Verdict(
        verdict=verdict,
        evidence=note(verdict, finding.replace("$scores", scores), train=evidence.train_r2, held_out=evidence.cv_r2),
        next_step=step,
        train_r2=evidence.train_r2,
        cv_r2=evidence.cv_r2,
        cv_r2_std=evidence.cv_r2_std,
        gap=evidence.gap,
        gain=evidence.gain,
        best_degree=evidence.best_degree,
        doubling_gain=doubling_gain,
    )


def _rule(evidence: Evidence, doubling_gain: float) -> tuple[str, str, Note]:
    """The first verdict that holds, the template of its finding, and the next step."""
    if not evidence.has_signal:
        finding = "No degree or penalty predicts held-out rows better than the mean does, beyond chance."
        if not evidence.rivals_tried:
            finding = "The model predicts held-out rows no better than the mean does, beyond chance."
        step = evidence.obstacle or note("better_columns", "Find better columns: these do not explain the target.")
        return "no_signal", finding, _LEADING_COLUMNS if evidence.is_forecast else step
    if evidence.richer:
        return "underfit", "$scores, but a richer model does clearly better.", evidence.richer
    if evidence.gap > _OVERFIT_GAP:
        step = (
            _LEADING_COLUMNS if evidence.is_forecast else note("more_rows", "Collect more rows, or use fewer columns.")
        )
        return "overfit", "$scores: much of what it learns does not carry over.", evidence.safer or step
    if not evidence.beats_last_value:
        return "weak", "$scores, but repeating the last value forecasts about as well.", _LEADING_COLUMNS
    if evidence.cv_r2 + max(evidence.gap, 0) / 2 < _WEAK_R2:  # even with endless rows
        step = note("better_columns", "Find better columns before you rely on its predictions.")
        return "weak", "$scores: the relation is real, but it explains little.", evidence.obstacle or step
    if evidence.gap > _DATA_GAP:
        template = "Collect more rows: doubling them would add about $gain to R²."
        if safer := evidence.safer:
            step = note("more_rows", f"{template} Until then: {safer.template}", gain=doubling_gain, **safer.values)
        else:
            step = note("more_rows", template, gain=doubling_gain)
        return "needs_more_data", "$scores.", step
    finding = (
        "$scores, and no richer model that was tried does clearly better." if evidence.rivals_tried else "$scores."
    )
    if evidence.cv_r2 >= _USABLE_R2:
        return "good", finding, note("use_it", "Use it.")
    template = "To predict better, find better columns: more rows or a higher degree would add little."
    return "good", finding, evidence.obstacle or note("better_columns", template)


_LEADING_COLUMNS = note(
    "leading_columns",
    "Do not forecast with it: find columns that explain the changes over time. To predict between the rows that "
    "you have, use $shuffle.",
    shuffle=Option("shuffle", True),
)


def beats_chance(error: float, error_of_mean: float, degree: int, independent_rows: float) -> bool:
    """Whether a held-out error is below that of predicting the mean by more than luck could make it."""
    return bool(error < error_of_mean * np.exp(-(_CHANCE if degree == 1 else _CURVE_CHANCE) / independent_rows))


def weigh(selection: Selection) -> Evidence:
    """The evidence on a selection's winner, given the other trials on the same splits."""
    own = selection.winner
    trials = [own, *(trial for trial in selection.trials if trial.comparable)]
    richer = [t for t in trials if t.degree > own.degree or (t.degree == own.degree and t.strength < own.strength)]
    best, rival = best_of(trials), best_of([own, *richer])
    is_forecast = selection.folds.kind == LATER
    gap = own.train_r2 - own.r2
    if is_forecast:  # R² also falls where later rows merely vary less, which errors on one scale do not show
        gap = min(gap, own.excess)
    weights = selection.held_out.weights / selection.held_out.weights.max()
    rows = selection.baseline.rows * weights.mean() ** 2 / np.mean(weights**2)  # Kish's effective number
    independent = rows / dependence_of(selection)
    has_signal = _has_signal(selection, trials, rows, independent)
    by_chance = np.exp(-_CHANCE / independent * max(1, 3 - len(own.errors)))
    underfits = rival.outclasses(own) and own.error - rival.error > gap and rival.error < own.error * by_chance
    return Evidence(
        train_r2=own.train_r2,
        cv_r2=own.r2,
        cv_r2_std=own.spread,
        gap=gap,
        has_signal=has_signal,
        best_degree=best.degree,
        is_forecast=is_forecast,
        beats_last_value=not is_forecast or beats_last_value(selection),
        gain=own.error - rival.error,
        rivals_tried=True,
        richer=_richer_step(own, rival, richer) if underfits else None,
        safer=_safer_step(own, best) if best.error < own.error - 0.01 else None,
        obstacle=_untried(selection) if has_signal else _no_signal_obstacle(selection, best, independent),
    )


def _has_signal(selection: Selection, trials: list[Trial], rows: float, independent: float) -> bool:
    baseline, own = selection.baseline, selection.winner
    if any(beats_chance(trial.error, baseline.error, trial.degree, independent) for trial in trials):
        return True
    # Errors that twins or neighbours share cannot fake a gain that every split repeats, nor one over the last value.
    is_steady = len(own.errors) > 2 and steadily_below(own.errors, baseline.errors, standard_errors=4)
    is_forecast_of_use = selection.folds.kind == LATER and beats_last_value(selection)
    return (is_steady or is_forecast_of_use) and beats_chance(own.error, baseline.error, own.degree, rows)


def _richer_step(own: Trial, rival: Trial, richer: list[Trial]) -> Note:
    close = (trial for trial in richer if trial.error <= rival.error + standard_error(rival.errors))
    enough = min(close, key=lambda trial: (trial.degree, trial.error))
    if enough.degree == own.degree:
        return note("lower_penalty", "Lower the ridge penalty.")
    template = "Raise the degree to $degree" + (", with a ridge penalty" if enough.strength else "")
    return note("raise_degree", template + ", which scores $r2.", degree=enough.degree, r2=enough.r2)


def _safer_step(own: Trial, best: Trial) -> Note:
    move = "Change the model" if own.strength else "Add a penalty"
    if best.degree < own.degree:
        move = "Lower the degree"
    penalty = " with a ridge penalty of $strength" if best.strength else ""
    template = f"{move}: try degree $degree{penalty}, which scores $r2."
    return note("safer_model", template, degree=best.degree, strength=best.strength, r2=best.r2)


def _no_signal_obstacle(selection: Selection, best: Trial, independent: float) -> Note | None:
    if not selection.baseline.error:
        template = "The target is constant, so there is nothing to predict. Check that it is the right column."
        return note("constant_target", template)
    if independent < FEWEST_ROWS or best.error < 0.95 * selection.baseline.error:
        return note("more_rows", "Collect more rows: these are too few to tell a relation from chance.")
    return _untried(selection)


def _untried(selection: Selection) -> Note | None:
    """What the trials could not show, to be said before the columns get the blame."""
    terms = selection.spec.terms
    if not selection.spec.fit_intercept:
        return note("allow_intercept", "Allow an intercept, or find better columns.")
    if terms.interaction_only:
        return note("allow_powers", "Allow powers of the columns, or find better ones.")
    if all(trial.degree == 1 for trial in selection.trials) and terms.at_degree(2).size > terms.n_columns + 1:
        template = "Find better columns, or keep fewer: with this many, curves have too many terms and were not tried."
        return note("curves_untried", template)
    return None
