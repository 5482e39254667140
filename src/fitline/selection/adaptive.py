"""The adaptive model on the polynomials' folds. Its whole search is redone in each, so that its score is honest."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.core.rows import Rows, Source
from fitline.core.subsets import Subset, kept_rows
from fitline.core.threads import spread
from fitline.core.types import Array
from fitline.fitting.adaptive import AdaptiveFit, AdaptiveSpec
from fitline.fitting.penalties import Ridge
from fitline.fitting.spec import STRAIGHT
from fitline.fitting.train_adaptive import train_adaptive
from fitline.selection.dependence import dependence_of
from fitline.selection.held_out import hold_out
from fitline.selection.learning import Point, Slices
from fitline.selection.scores import measure
from fitline.selection.scoring import FoldModel, Scored
from fitline.selection.search import READABLE_TERMS, Selection
from fitline.selection.trials import Trial, best_of, standard_error, steadily_below

_WORTH_AN_EQUATION = 0.01  # of the error
_CLEARLY = 2.0  # standard errors
_BY_CHANCE = 3.0  # twice the log-likelihood ratio on held-out rows that it seldom reaches over a true equation


def select_adaptive(
    spec: AdaptiveSpec, source: Source, polynomials: Selection, previous: AdaptiveFit | None = None
) -> Selection:
    """Those `polynomials` with the adaptive model as the winner. The rows of a `previous` fit train in every split."""
    folds, baseline = polynomials.folds, polynomials.baseline
    if folds.time and not previous:  # a curve in time would only follow the past's wandering
        spec = replace(spec, trend=folds.time.column)

    def score(numbered: tuple[int, FoldModel]) -> tuple[Scored, int]:
        split, model = numbered
        fit = train_adaptive(spec, _only([folds.pieces[piece] for piece in folds.training[split]], source), previous)
        model = model._replace(predictor=fit.predictor)
        errors = measure(fit.predictor, _only([model.held_out], source))
        return Scored(model, fit.squared_errors[None], errors.squares[None]), fit.degree

    splits = list(zip(baseline.splits, polynomials.winner.shared_models, strict=True))
    scores, degrees = zip(*(spread(score, splits) if isinstance(source, Rows) else map(score, splits)), strict=True)
    winner = baseline.trials(max(degrees), Ridge(), np.zeros(1), STRAIGHT, list(scores))[0]
    held_out = hold_out(source, winner.models, baseline.rows)
    return replace(polynomials, winner=winner, held_out=held_out, is_named=False, adaptive=spec)


def _only(pieces: list[Subset], source: Source) -> Source:
    if isinstance(source, Rows):
        return source.where(_is_in(pieces, source))
    return kept_rows(source, partial(_is_in, pieces))


def _is_in(pieces: list[Subset], rows: Rows) -> Array:
    is_in = np.zeros(len(rows), bool)
    for piece in pieces:
        is_in[piece(rows)] = True
    return is_in


def learn_adaptive(spec: AdaptiveSpec, rows: Rows, splits: Iterable[Slices]) -> list[list[Point]]:
    """Errors as splits × sizes, as `learn` gives them for a polynomial."""

    def points(slices: Slices) -> list[Point]:
        *parts, held_out = slices
        trains = (_only(parts[:count], rows) for count in range(1, len(parts) + 1))
        fitted = ((train_adaptive(spec, train).predictor, train) for train in trains)
        return [(measure(predictor, train), measure(predictor, _only([held_out], rows))) for predictor, train in fitted]

    return list(spread(points, list(splits)))


def beats_polynomials(adaptive: Selection, polynomials: Selection) -> bool:
    """A simple equation wins a near tie with the adaptive model, and any other polynomial loses it."""
    terms, own, winner = polynomials.spec.terms, adaptive.winner, polynomials.winner

    def is_simple(trial: Trial) -> bool:
        return trial.degree == 1 or (terms.at_degree(trial.degree).size <= READABLE_TERMS and trial.swings_in is None)

    if not is_simple(winner):  # whose score is also the best of very many, and flatters it
        return _is_near(own, winner)
    simple = best_of(filter(is_simple, (winner, *polynomials.trials)))
    independent = adaptive.baseline.rows / dependence_of(adaptive, 0)
    is_clear = own.error < simple.error * min(np.exp(-_BY_CHANCE / independent), 1 - _WORTH_AN_EQUATION) - 1e-12
    if not (is_clear or (_is_near(own, simple) and _is_closer_row_by_row(adaptive, polynomials, independent))):
        return False
    may_be_luck = simple.error < polynomials.folds.luck * own.error
    return not may_be_luck or steadily_below(own.split_errors, simple.split_errors, standard_errors=2.5)


def _is_near(own: Trial, other: Trial) -> bool:
    """Whether it is no worse than luck could make it, and by an eighth of its error at most."""
    return own.error - other.error <= min(2 * standard_error(own.split_errors - other.split_errors), other.error / 7)


def _is_closer_row_by_row(adaptive: Selection, polynomials: Selection, independent: float) -> bool:
    """Whether its absolute errors are clearly smaller. A few large errors can hide that in the squares."""
    own, other = (abs(each.held_out.residuals[:, 0]) * each.held_out.weights**0.5 for each in (adaptive, polynomials))
    if len(own) != len(other) or polynomials.winner.error < 1e-12:
        return False
    gains = other - own
    return bool(gains.mean() > max(_CLEARLY * gains.std() / independent**0.5, _WORTH_AN_EQUATION * other.mean()))
