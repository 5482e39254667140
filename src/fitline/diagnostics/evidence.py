"""The evidence for a verdict: from a selection, or from the pooled scores of an updated model."""

from dataclasses import replace

import numpy as np

from fitline.diagnostics.verdict import FEWEST_ROWS, Evidence, Verdict
from fitline.fitting.adaptive import AnyFit
from fitline.notes import Note, Option, note
from fitline.selection.dependence import dependence_of
from fitline.selection.folds import LATER
from fitline.selection.forecasts import beats_last_value
from fitline.selection.scores import ErrorSums, r_squared
from fitline.selection.search import Selection
from fitline.selection.trials import Trial, best_of, standard_error, steadily_below

# Twice the log-likelihood ratio that luck seldom reaches: for a line, and for the best of the many curves.
_CHANCE, _CURVE_CHANCE = 7.0, 15.0
_CLEAR_R2 = 0.2
_CONSTANT_TARGET = note(
    "constant_target", "The target is constant, so there is nothing to predict. Check that it is the right column."
)
OTHER_TERMS = note("other_terms", "To predict better, try other terms or columns, or compare with the automatic fit.")
_FIT_AGAIN = note("fit_again", "Fit all the rows again, to try other degrees and the columns that were left out.")


def weigh(selection: Selection) -> Evidence:
    """The evidence on a selection's winner, given the other trials on the same splits."""
    own = selection.winner
    trials = [own, *(trial for trial in selection.trials if trial.comparable)]
    richer = [] if selection.adaptive else [trial for trial in trials if trial.is_richer_than(own)]
    best, rival = best_of(trials), best_of([own, *richer])
    is_forecast = selection.folds.kind == LATER
    gap = _gap(own.train_r2, own.r2, own.excess, is_forecast)
    weights = selection.held_out.weights / selection.held_out.weights.max()
    rows = selection.baseline.rows * weights.mean() ** 2 / np.mean(weights**2)  # Kish's effective number
    independent = rows / max(dependence_of(selection, target) for target in range(len(selection.baseline.variance)))
    has_signal = _has_signal(selection, trials, rows, independent)
    by_chance = np.exp(-_CHANCE / independent * max(1, 3 - len(own.split_errors)))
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
        richer=_richer_step(selection, rival, richer) if underfits else None,
        safer=_safer_step(own, best)
        if selection.is_named and not selection.spec.loss
        else None,  # a search has weighed the others already
        obstacle=_untried(selection) if has_signal else _no_signal_obstacle(selection, best, independent),
    )


def with_richer_from(evidence: Evidence, other: Evidence) -> Evidence:
    """With the finding that a richer model does clearly better, if `other` evidence on some of the rows has it."""
    gain = other.cv_r2 + other.gain - evidence.cv_r2
    if evidence.richer or not other.richer or gain < (1 - evidence.cv_r2) / 10:
        return evidence
    return replace(evidence, has_signal=True, richer=other.richer, gain=gain, best_degree=other.best_degree)


def weigh_update(
    fit: AnyFit, held_out: ErrorSums, earlier: Verdict, is_forecast: bool, growth: float, search_is_stale: bool
) -> Evidence:
    """The evidence on an updated fit, whose `held_out` errors pool all its rows. No rival is tried.

    `growth` is how many times as many rows it has as before.
    """
    digest = fit.digest
    train_r2 = r_squared(fit.squared_errors, digest.total_squares, digest.rows)
    variance = float(held_out.total_squares[0] / held_out.weight)
    excess = (held_out.mse - float(fit.squared_errors[0]) / digest.weight) / (variance or 1)
    independent = digest.rows / fit.calibration[0].dependence
    # A signal that steady gains across the first folds showed stands, while at least half of its R² does.
    keeps_signal = earlier.verdict != "no_signal" and held_out.r2 > earlier.cv_r2 - abs(earlier.cv_r2) / 2
    is_constant = variance <= 1e-28 * float(held_out.mean[0]) ** 2
    return Evidence(
        train_r2=train_r2,
        cv_r2=held_out.r2,
        cv_r2_std=earlier.cv_r2_std / growth**0.5,
        gap=_gap(train_r2, held_out.r2, excess, is_forecast),
        has_signal=not is_constant and (keeps_signal or _beats_chance(1 - held_out.r2, fit.degree, independent)),
        best_degree=earlier.best_degree,
        is_forecast=is_forecast,
        beats_last_value=not (is_forecast and earlier.verdict == "weak"),
        gain=earlier.gain,
        is_stale=search_is_stale,
        richer=earlier.next_step if earlier.verdict == "underfit" else None,  # more rows are no cure for that
        obstacle=_CONSTANT_TARGET if is_constant else _FIT_AGAIN,
    )


def weigh_left_out(train_r2: float, cv_r2: float, spread: float, rows: int) -> Evidence:
    """The evidence on a model that is scored by leaving out each of so many rows. No rival is tried."""
    has_signal = _beats_chance(1 - cv_r2, 1, rows) or train_r2 - cv_r2 > _CLEAR_R2
    return Evidence(
        train_r2, cv_r2, spread, train_r2 - cv_r2, has_signal, best_degree=1, setting="", obstacle=OTHER_TERMS
    )


def _gap(train_r2: float, cv_r2: float, excess: float, is_forecast: bool) -> float:
    """A forecast's R² also falls where later rows merely vary less, which the `excess` on one scale does not show."""
    return min(train_r2 - cv_r2, excess) if is_forecast else train_r2 - cv_r2


def _beats_chance(relative_error: float, degree: int, independent_rows: float) -> bool:
    """Whether a held-out error, over that of predicting the mean, is lower than luck could make it."""
    return bool(relative_error < np.exp(-(_CHANCE if degree == 1 else _CURVE_CHANCE) / independent_rows))


def _has_signal(selection: Selection, trials: list[Trial], rows: float, independent: float) -> bool:
    baseline, own = selection.baseline, selection.winner
    if not baseline.error:
        return False
    if any(_beats_chance(trial.error / baseline.error, trial.degree, independent) for trial in trials):
        return True
    # Errors that twins or neighbours share cannot fake a gain that every split repeats.
    is_clear = len(own.split_errors) > 2 and steadily_below(own.split_errors, baseline.split_errors, standard_errors=4)
    if selection.folds.kind == LATER:  # whether a forecast is of use is then for the last value to tell
        is_clear = is_clear or own.r2 > _CLEAR_R2
    return is_clear and _beats_chance(own.error / baseline.error, own.degree, rows)


def _richer_step(selection: Selection, rival: Trial, richer: list[Trial]) -> Note | None:
    own = selection.winner
    close = (trial for trial in richer if trial.error <= rival.error + standard_error(rival.split_errors))
    enough = min(close, key=lambda trial: (trial.degree, trial.error))
    if enough.swings_in is not None:
        return _swinging_step(selection, enough.swings_in)
    if not selection.is_named:
        return None
    if enough.degree == own.degree:
        return note("lower_penalty", "Lower the $penalty penalty.", penalty=own.penalty.name)
    template = "Raise the degree to $degree" + (
        f", with a {enough.penalty.name} penalty of $strength" if enough.strength else ""
    )
    template += ", which scores $r2."
    return note("raise_degree", template, degree=enough.degree, strength=enough.strength, r2=enough.r2)


def _swinging_step(selection: Selection, column: int) -> Note:
    template = "Curves that fit better swing between the few values of $column. Fit its logarithm, or "
    if not (preparation := selection.spec.preparation):
        return note("swinging", template + "a 0/1 column for each value.", column=f"column {column}")
    name = preparation.owners[column]
    return note("swinging", template + "use $option.", column=name, option=Option("categorical", name))


def _safer_step(own: Trial, best: Trial) -> Note | None:
    gain = own.error - best.error
    if (
        best.r2 <= 0
        or best.swings_in is not None
        or gain <= max(0.01, standard_error(own.split_errors - best.split_errors))
    ):
        return None
    move = "Change the model"
    if best.degree < own.degree:
        move = "Lower the degree"
    elif best.degree == own.degree and not own.strength:
        move = "Add a penalty"
    penalty = f" with a {best.penalty.name} penalty of $strength" if best.strength else ""
    template = f"{move}: try degree $degree{penalty}, which scores $r2."
    return note("safer_model", template, degree=best.degree, strength=best.strength, r2=best.r2)


def _no_signal_obstacle(selection: Selection, best: Trial, independent: float) -> Note | None:
    if not selection.baseline.error:
        return _CONSTANT_TARGET
    if independent < FEWEST_ROWS or best.error < 0.95 * selection.baseline.error:
        return note("more_rows", "Collect more rows: these are too few to tell a relation from chance.")
    return _untried(selection)


def _untried(selection: Selection) -> Note | None:
    """What the trials could not show, to be said before the columns get the blame."""
    terms = selection.spec.terms
    if selection.adaptive:
        return None
    if not selection.spec.fit_intercept:
        return note("allow_intercept", "Allow an intercept, or find better columns.")
    if terms.interaction_only:
        return note("allow_powers", "Allow powers of the columns, or find better ones.")
    if all(trial.degree == 1 for trial in selection.trials) and terms.at_degree(2).size > terms.n_columns + 1:
        template = "Find better columns, or keep fewer: with this many, curves have too many terms and were not tried."
        return note("curves_untried", template)
    return None
