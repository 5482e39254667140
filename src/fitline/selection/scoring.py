"""Squared errors of fits on the splits of a source: what training each and calling `predict` would give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.subsets import Subset
from fitline.core.threads import blas_for, spread
from fitline.core.types import Array
from fitline.fitting.penalties import Penalty
from fitline.fitting.predictor import BasePredictor, Continuation, Predictor
from fitline.fitting.spec import CURVE, STRAIGHT, Spec
from fitline.fitting.train import continuation_of
from fitline.selection.novel_rows import Novelty, novel_rows
from fitline.selection.splits import Split

_MOST_CANCELLED = 1e5  # by a subtraction, which then keeps 6 of a digest's 11 digits


class FoldModel(NamedTuple):
    """A split's fit, ready for that split's held-out rows."""

    held_out: Subset
    novelty: Novelty
    predictor: BasePredictor

    def __call__(self, rows: Rows) -> Array:
        return self.novelty.predict(self.predictor, rows)


class Scored(NamedTuple):
    """One split under one rule beyond the range. Sums of squared errors are strengths × targets."""

    model: FoldModel  # with outputs for each strength in turn
    train_squares: Array
    squares: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores fits like `spec` at any degree up to that of the splits' digests, for these strengths of a penalty."""

    spec: Spec
    source: Source
    splits: list[Split]
    penalty: Penalty
    strengths: Array
    rules: Sequence[str]
    all_ranges: Ranges | None  # if the source is a sample, the ranges in which the final fit measures its penalty
    novelties: list[Novelty]
    novel: list[Rows | None]
    continuations: list[Continuation | None]

    @classmethod
    def of(
        cls,
        spec: Spec,
        source: Source,
        splits: list[Split],
        penalty: Penalty,
        strengths: Array,
        rules: Sequence[str],
        all_ranges: Ranges | None = None,
    ) -> Scorer:
        goes_straight = STRAIGHT in rules and splits[0].train.terms.degree > 1
        novelties = [Novelty.of(split, spec, goes_straight) for split in splits]
        novel = novel_rows(source, splits, novelties)
        scorer = cls(
            spec, source, splits, penalty, strengths, rules, all_ranges, novelties, novel, [None] * len(splits)
        )
        if not goes_straight:
            return scorer
        lines = [scorer._fitted(split, 1)[0].polynomial for split in splits]
        ranges = [split.train.ranges for split in splits]
        return replace(scorer, continuations=list(map(partial(continuation_of, spec), lines, ranges, strict=False)))

    def score(self, degree: int) -> dict[str, list[Scored]]:
        """For each rule, the scores of each split."""
        size = self.spec.terms.at_degree(degree).size
        numbers = range(len(self.splits))
        with blas_for(min(size, self.splits[0].train.rows)):
            work = partial(self._score_split, degree)
            worth_threads = size > (100 if len(self.strengths) > 2 else 300)
            by_split = list(spread(work, numbers) if worth_threads else map(work, numbers))
            if unsettled := [each for by_rule in by_split for each in by_rule.values() if np.isnan(each.squares).any()]:
                sums = self.source.reduce(partial(_held_out_squares, [each.model for each in unsettled]), add)
                for each, squares in zip(unsettled, sums, strict=True):
                    each.squares[:] = np.where(np.isnan(squares), np.inf, squares).reshape(each.squares.shape)
        return {rule: [by_rule[rule] for by_rule in by_split] for rule in self.rules}

    def _fitted(self, split: Split, degree: int) -> tuple[Predictor, Array]:
        """A split's polynomials, and their squared errors in training."""
        train = split.train.at_degree(degree)
        if self.all_ranges:
            train = replace(train, ranges=train.ranges.merge(self.all_ranges))
        polynomial = self.penalty.path(train, self.spec.objective, self.strengths)
        thetas = polynomial.theta.reshape(len(polynomial.theta), len(self.strengths), -1)
        return Predictor(polynomial), train.squared_errors(polynomial.basis, thetas)

    def _score_split(self, degree: int, number: int) -> dict[str, Scored]:
        """From the digests, corrected for the novel rows. Squares are NaN where only a pass over the rows can tell."""
        split, novelty, novel = self.splits[number], self.novelties[number], self.novel[number]
        bare, train_squares = self._fitted(split, degree)
        polynomial = bare.polynomial
        digested = split.test.squared_errors(polynomial.basis, polynomial.theta.reshape(-1, *train_squares.shape))
        scores = {}
        for rule in self.rules:
            continuation = self.continuations[number] if rule != CURVE and degree > 1 else None
            model = FoldModel(split.held_out, novelty, Predictor(polynomial, continuation) if continuation else bare)
            squares = digested
            if novelty.unseen or (continuation and novelty):
                squares = np.full(digested.shape, np.nan) if novel is None else _corrected(digested, bare, model, novel)
            scores[rule] = Scored(model, train_squares, squares)
        return scores


@np.errstate(over="ignore", invalid="ignore")
def _corrected(digested: Array, bare: Predictor, model: FoldModel, novel: Rows) -> Array:
    change = _squares(model(novel), novel) - _squares(bare.unchecked(novel), novel)
    squares = digested + change.reshape(digested.shape)
    # Where the bare polynomial explodes, the other rows' errors are lost in its rounding.
    return np.where(_MOST_CANCELLED * squares >= digested, squares, np.nan)


def _squares(predicted: Array, rows: Rows) -> Array:
    """The weighted sum of squared errors of each output, where the outputs go round the targets."""
    errors = predicted.reshape(len(rows), -1, rows.targets.shape[1]) - rows.targets[:, None]
    return np.asarray(rows.selected_weights() @ (errors**2).reshape(len(rows), -1))


@np.errstate(over="ignore", invalid="ignore")
def _held_out_squares(models: list[FoldModel], rows: Rows) -> Array:
    sums = np.zeros((len(models), models[0].predictor.n_outputs))
    for part in rows.parts():
        for i, model in enumerate(models):
            held_out = part.take(model.held_out(part))
            for span in held_out.spans(cells=rows.n_columns + 4 * sums.shape[1]):
                if len(chunk := held_out.chunk(span).without_zero_weights()):
                    sums[i] += _squares(model(chunk), chunk)
    return sums
