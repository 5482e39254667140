"""`select`: cross-validated scores for each candidate, and the choice among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fitline.core.digest import Digest, refuse_oversize
from fitline.core.progress import Progress, quietly
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.subsets import sample_of
from fitline.core.terms import Terms
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.fitting.adaptive import AdaptiveSpec
from fitline.fitting.penalties import Penalty, Ridge
from fitline.fitting.spec import CURVE, STRAIGHT, Spec
from fitline.fitting.train import penalty_of, train
from fitline.selection.doses import SAMPLED, probes_of, with_swings_marked
from fitline.selection.edges import curve_holds
from fitline.selection.folds import LATER, Folds
from fitline.selection.held_out import HeldOut, hold_out
from fitline.selection.scores import ErrorSums, measure
from fitline.selection.scoring import Scored, Scorer
from fitline.selection.splits import Split, digest_folds
from fitline.selection.trials import Baseline, Trial, best_by_degree, best_of, standard_error, steadily_below

MAX_TERMS = 2000
HIGHEST_DEGREE = 10
SMALL_TERMS = 300
READABLE_TERMS = 15
_RIVAL_TERMS, _NEXT_DEGREE_TERMS = 60, 1000
LOOK_AHEAD = 3  # degrees past the best, since a curve such as a sine gains only every few degrees


@dataclass(frozen=True)
class Candidates:
    """Models like `spec`, at other degrees, penalties and rules beyond the range."""

    spec: Spec
    degrees: Sequence[int] | None = None  # None: rising, until the score stops improving or `max_terms` is reached
    strengths: Sequence[float] | None = None  # None: each penalty's own grid
    rules: Sequence[str] = (STRAIGHT, CURVE)
    penalty: Penalty = field(default_factory=Ridge)
    line_penalty: Penalty | None = None  # another to try, at degree 1 only
    max_terms: int = MAX_TERMS
    is_named: bool = False  # `spec` itself wins, and the others are only its rivals
    keeps_degree: bool = False  # so does its degree, at the best strength
    takes_best: bool = False  # the best score wins, and not the simplest model that comes close
    # If the source is a sample: the ranges of all rows, and its share of them. With these, a penalty that
    # the user named shrinks the sample's fit as it will that of all rows.
    all_ranges: Ranges | None = None
    share: float = 1.0
    earlier: Digest | None = None  # rows that train in every split

    @classmethod
    def named(cls, spec: Spec, rivals: Sequence[int] | None = ()) -> Candidates:
        return cls(spec, rivals, rules=(spec.extrapolation,), penalty=penalty_of(spec), is_named=True)

    @property
    def rivals(self) -> Candidates:
        """The candidates other than a named spec. Their penalties are normalised, so that one grid suits any units."""
        return replace(self, spec=replace(self.spec, normalize=True)) if self.is_named else self

    def spec_of(self, trial: Trial) -> Spec:
        return replace(
            self.spec.at_degree(trial.degree),
            penalty=trial.penalty.at(trial.strength),
            extrapolation=trial.extrapolation if trial.degree > 1 else CURVE,
        )

    def is_large(self, degree: int) -> bool:
        return degree > 1 and self.spec.terms.at_degree(degree).size > SMALL_TERMS


@dataclass(frozen=True, eq=False)
class Selection:
    spec: Spec  # of the winner
    winner: Trial
    held_out: HeldOut  # the winner's predictions, of which its scores are the sums
    trials: list[Trial]  # under the winner's rule beyond the range
    is_named: bool  # the winner was given, and not chosen
    folds: Folds
    baseline: Baseline
    train_ranges: list[Ranges]  # of each split
    digests: list[Digest]  # that together are of all the rows, once each; or none
    adaptive: AdaptiveSpec | None = None  # if that is the winner; `spec` is then the best polynomial's


def select(candidates: Candidates, source: Source, folds: Folds, progress: Progress = quietly) -> Selection:
    """Score the candidates from one digest of each fold, pick the winner, and predict the held-out rows with it."""
    trials, splits, baseline = _explore(candidates, source, folds, progress)
    if any(trial.degree > 1 for trial in trials[1:]) and (probes := probes_of(sample_of(source, SAMPLED))):
        trials = with_swings_marked(trials, probes, baseline.variance)
    if candidates.is_named:
        spec = candidates.spec
        winner, trials = trials[0], trials[1:]
    else:
        rule = _choose_rule(candidates, trials, source, folds, baseline)
        trials = [trial for trial in trials if trial.extrapolation == rule]
        eligible = [trial for trial in trials if trial.degree == candidates.spec.degree or not candidates.keeps_degree]
        winner = best_of(eligible) if candidates.takes_best else _choose(candidates, eligible, folds)
        spec = candidates.spec_of(winner)
    if not spec.is_exact and isinstance(source, Rows) and not candidates.earlier:
        on_sample = replace(spec, penalty=winner.penalty.at(spec.strength * winner.penalty.scaling(candidates.share)))
        winner = replace(_descended(on_sample, winner, source, folds, baseline), strength=winner.strength)
    held_out = hold_out(source, winner.models, sum(split.test.rows for split in splits))
    return Selection(
        spec=spec,
        winner=winner,
        held_out=held_out,
        trials=trials,
        is_named=candidates.is_named or candidates.keeps_degree,
        folds=folds,
        baseline=baseline,
        train_ranges=[split.train.ranges for split in splits],
        digests=_of_all_rows(splits[0], folds, len(source)),
    )


def _of_all_rows(split: Split, folds: Folds, rows: int) -> list[Digest]:
    has_every_piece = sorted([split.number, *folds.training[split.number]]) == list(range(len(folds.pieces)))
    return [split.train, split.test] if has_every_piece and split.train.rows + split.test.rows == rows else []


def _explore(
    candidates: Candidates, source: Source, folds: Folds, progress: Progress
) -> tuple[list[Trial], list[Split], Baseline]:
    """The trials, with a named spec's first. Also the last digests of the folds, and their baseline.

    Small models come first. Large ones are digested only if they still look promising, and only roughly.
    """
    spec = candidates.spec
    degrees = degrees_within(spec.terms, candidates.max_terms) if candidates.degrees is None else candidates.degrees
    all_are_given = candidates.strengths is not None and candidates.degrees is not None
    small = [degree for degree in degrees if all_are_given or degree <= spec.degree or not candidates.is_large(degree)]
    large = [degree for degree in degrees if degree not in small]
    trials: list[Trial] = []
    if small or candidates.is_named:
        splits = _digests(candidates, source, folds, max([spec.degree, *small]), False, progress)
        baseline = Baseline.of(splits)
        if candidates.is_named:
            own = replace(candidates, strengths=[spec.strength], penalty=penalty_of(spec))
            trials += _score(own, source, splits, baseline, [spec.degree], rough=False)
        trials += _score(candidates.rivals, source, splits, baseline, small, rough=False)
        if candidates.line_penalty:
            trials += _score(replace(candidates, penalty=candidates.line_penalty), source, splits, baseline, [1], False)
    rough = candidates.strengths is None and not candidates.penalty.is_sparse
    while promising := [d for d in large if candidates.degrees or d <= best_of(trials).degree + LOOK_AHEAD]:
        splits = []  # frees the last digests first
        splits = _digests(candidates, source, folds, max(promising), rough, progress)
        baseline = Baseline.of(splits)
        trials += _score(candidates.rivals, source, splits, baseline, promising, rough)
        large = large[len(promising) :]
    return trials, splits, baseline


def _digests(
    candidates: Candidates, source: Source, folds: Folds, degree: int, rough: bool, progress: Progress
) -> list[Split]:
    progress(f"Cross-validating up to degree {degree}", None)
    terms = candidates.spec.terms.at_degree(degree)
    if not candidates.penalty.is_sparse:
        refuse_oversize(terms)
    with blas_for(min(terms.size, len(source))):
        return digest_folds(source, folds, terms, rough, candidates.earlier)


def _score(
    candidates: Candidates, source: Source, splits: list[Split], baseline: Baseline, degrees: list[int], rough: bool
) -> list[Trial]:
    if not degrees:
        return []
    with blas_for(min(candidates.spec.terms.n_columns, baseline.train_rows)):
        if candidates.strengths is None:
            fullest = max(splits, key=lambda split: split.train.weight + split.test.weight)
            digests = [digest.at_degree(max(degrees)) for digest in (fullest.train, fullest.test)]
            grid = candidates.penalty.grid(digests, candidates.spec.objective)
            is_wide = candidates.spec.terms.n_columns > max(SMALL_TERMS, baseline.train_rows)
            strengths = applied = grid[grid > 0] if rough or is_wide else grid  # where the smallest stands in for none
        else:
            strengths = np.array(candidates.strengths, float)
            applied = strengths * candidates.penalty.scaling(candidates.share)
        scorer = Scorer.of(
            candidates.spec, source, splits, candidates.penalty, applied, candidates.rules, candidates.all_ranges
        )
    return [
        trial
        for degree in degrees
        for rule, scores in scorer.score(degree).items()
        for trial in baseline.trials(degree, candidates.penalty, strengths, rule, scores)
    ]


def degrees_within(terms: Terms, budget: int, highest: int = HIGHEST_DEGREE) -> list[int]:
    """Degree 1, and the higher ones that add terms and stay within the budget."""
    sizes = {degree: terms.at_degree(degree).size - 1 for degree in range(1, highest + 1)}
    return [degree for degree, size in sizes.items() if degree == 1 or sizes[degree - 1] < size <= budget]


def rival_degrees(terms: Terms) -> list[int]:
    """The degrees that are cheap to try beside a named one: those with few terms, and the next if it is affordable."""
    if terms.n_columns > _NEXT_DEGREE_TERMS:
        return []
    return sorted({*degrees_within(terms, _NEXT_DEGREE_TERMS, terms.degree + 1), *degrees_within(terms, _RIVAL_TERMS)})


def _choose(candidates: Candidates, trials: list[Trial], folds: Folds) -> Trial:
    """The lowest degree within one standard error of the best, with its best penalty."""
    trials = [trial for trial in trials if trial.swings_in is None and trial.comparable] or trials
    best = best_of(trials)
    margin = standard_error(best.split_errors) + 1e-18  # exact fits differ only by rounding

    def is_close(trial: Trial) -> bool:
        if trial.error < folds.luck * best.error and not steadily_below(
            best.split_errors, trial.split_errors, standard_errors=2.5
        ):
            return True
        return trial.error <= best.error + margin and not best.outclasses(trial)

    close = [trial for trial in best_by_degree(trials) if is_close(trial)]

    def is_far_behind(trial: Trial) -> bool:
        """In most splits, though one that holds out an extreme row hides that in the total."""
        return any(steadily_below(other.split_errors, trial.split_errors, 2, times=2) for other in close)

    chosen = next((trial for trial in close if not is_far_behind(trial)), best)
    is_readable = chosen.degree == 1 or candidates.spec.terms.at_degree(chosen.degree).size <= READABLE_TERMS
    if candidates.strengths is None and is_readable:
        # Plain least squares has an equation and p-values, so it wins a near tie.
        plain = (t for t in trials if t.degree == chosen.degree and not t.strength)
        return next((trial for trial in plain if trial.error <= chosen.error + margin / 4), chosen)
    return chosen


def _choose_rule(candidates: Candidates, trials: list[Trial], source: Source, folds: Folds, baseline: Baseline) -> str:
    """The line is the safe rule. The curve is followed only where it predicted rows beyond a range clearly better."""
    if len(candidates.rules) == 1:
        return candidates.rules[0]
    chosen = _choose(candidates, trials, folds)
    if chosen.degree == 1:
        return STRAIGHT
    twins = {t.extrapolation: t for t in trials if (t.degree, t.strength) == (chosen.degree, chosen.strength)}
    curved, straight = twins[CURVE], twins[STRAIGHT]
    if folds.kind == LATER:  # these folds hold out the edge themselves
        return CURVE if curved.error < straight.error / chosen.degree**2 else STRAIGHT
    if curved.outclasses(straight):
        return CURVE
    if candidates.is_large(chosen.degree) or curved.error > 1.1 * straight.error + 1e-18:
        return STRAIGHT
    return (
        CURVE
        if curve_holds(candidates.spec_of(chosen), source, baseline.weight, chosen.error * baseline.variance.sum())
        else STRAIGHT
    )


def _descended(spec: Spec, optimum: Trial, rows: Rows, folds: Folds, baseline: Baseline) -> Trial:
    """The trial of a robust loss, or of a solver that may stop short, which only training on each fold can tell."""
    numbers = folds.row_numbers(rows)
    scores = []
    for split, exact in zip(baseline.splits, optimum.models, strict=True):
        training, testing = (rows.take(part) for part in numbers[split])
        fit = train(spec, training)
        model = exact._replace(predictor=fit.predictor)
        train_errors = measure(fit.predictor, training)
        errors = measure(partial(model.novelty.predict, fit.predictor), testing)
        scores.append(Scored(model, train_errors.squares[None], errors.squares[None]))
    return baseline.trials(spec.degree, optimum.penalty, np.array([spec.strength]), optimum.extrapolation, scores)[0]


def rescored(
    selection: Selection, source: Source, refit: Callable[[Array, Array], tuple[ErrorSums, ErrorSums] | None]
) -> Selection:
    """With the winner scored by a model that no spec describes: `refit` gives its training and held-out errors."""
    numbers, winner = selection.folds.row_numbers(source), selection.winner
    scores = []
    for split, model in zip(selection.baseline.splits, winner.models, strict=True):
        errors = refit(*numbers[split])
        assert errors
        scores.append(Scored(model, errors[0].squares[None], errors[1].squares[None]))
    trial = selection.baseline.trials(
        winner.degree, winner.penalty, np.array([winner.strength]), winner.extrapolation, scores
    )[0]
    return replace(selection, winner=trial)
