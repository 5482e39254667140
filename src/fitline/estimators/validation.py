"""Learning curves and verdicts for estimators and pipelines."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import _safe_indexing, indexable

from fitline.core.checks import one_of, switch
from fitline.core.rows import Rows
from fitline.core.subsets import kept_rows, sample_size, weighted_sample_of
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.diagnostics.evidence import weigh
from fitline.diagnostics.suspect_rows import MOST_NAMED, suspects_of, with_suspect_rows
from fitline.diagnostics.verdict import Verdict, judge
from fitline.errors import InputError
from fitline.estimators.adaptive import AdaptiveRegression, with_one_target
from fitline.estimators.dataset import Dataset
from fitline.estimators.fixed import LinearRegression
from fitline.estimators.regressor import Regressor
from fitline.estimators.search import Search
from fitline.estimators.splitting import estimator_splitting, fold_count, listed_splits, seed_of
from fitline.fitting.adaptive import AdaptiveSpec
from fitline.fitting.spec import Spec
from fitline.fitting.train import train
from fitline.notes import note
from fitline.outliers.rule import OutlierRule
from fitline.outliers.search import find_rule
from fitline.selection.adaptive import select_adaptive
from fitline.selection.learning import SCORINGS, Point, Scores, Slices, learn, listed_slices, scores_of, shuffled_slices
from fitline.selection.scores import ErrorSums
from fitline.selection.search import SMALL_TERMS, Candidates, rescored
from fitline.selection.validation import cross_validate
from fitline.solvers.normal import NormalEquation


class Equivalent(NamedTuple):
    """The polynomial that a model fits."""

    spec: Spec
    is_same: bool  # training the spec gives the very fit that the model would make


def equivalent_of(model: Any, n_columns: int) -> Equivalent:
    if isinstance(model, Regressor):
        return Equivalent(model._spec(n_columns), True)
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else []
    if len(steps) == 1:
        return equivalent_of(steps[0], n_columns)
    if (
        len(steps) != 2
        or type(steps[0]) is not PolynomialFeatures
        or not isinstance(steps[1], LinearRegression)
        or not np.isscalar(steps[0].degree)
    ):
        raise InputError(
            "The model must be a fitline estimator, or a Pipeline of PolynomialFeatures and fitline's "
            "LinearRegression. For other models, use scikit-learn's model_selection."
        )
    expansion, line = steps[0], steps[1]._spec(n_columns)
    # A pipeline measures its penalty and its steps on the expanded columns, which is the same only in raw units.
    in_raw_units = not line.normalize and (line.fit_intercept or not expansion.include_bias)
    spec = replace(
        line,
        terms=Terms(n_columns, expansion.degree, expansion.interaction_only),
        fit_intercept=line.fit_intercept or expansion.include_bias,
    )
    return Equivalent(spec, line.is_exact and (line.penalty is None or in_raw_units))


class Refits:
    """Fits a model on rows as its user would, for the few models that digests cannot stand in for."""

    def __init__(self, model: Any, data: Dataset) -> None:
        if not isinstance(data.source, Rows):
            raise InputError("On Dask data, use LinearRegression or PolynomialRegression with the default solver here.")
        self._model = model
        self._rows = data.source
        self._X, self._y = indexable(data.X, data.y)
        has_splitter = isinstance(model, Search) and not fold_count(model.cv)
        takes_groups = has_splitter and data.groups is not None  # as in scikit-learn, other searches get none
        self._groups = np.asarray(data.groups) if takes_groups else None

    def __call__(self, train: Array, test: Array) -> Point:
        model = clone(self._model)
        extras = {}
        if self._rows.weights is not None:
            prefix = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
            extras[prefix + "sample_weight"] = self._rows.weights[train]
        if self._groups is not None:
            extras["groups"] = self._groups[train]
        with config_context(enable_metadata_routing=False):  # which has no `step__argument`
            model.fit(_safe_indexing(self._X, train), _safe_indexing(self._y, train), **extras)
        train_errors, test_errors = self._errors(model, train), self._errors(model, test)
        return (train_errors, test_errors) if train_errors and test_errors else None

    def _errors(self, model: Any, part: Array) -> ErrorSums | None:
        predicted = model.predict(_safe_indexing(self._X, part)).reshape(len(part), -1)
        return ErrorSums.of(self._rows.targets[part], predicted, self._rows.selected_weights()[part])

    def learn(self, splits: Iterable[Slices]) -> list[list[Point]]:
        points = []
        for slices in splits:
            *parts, test = (subset(self._rows) for subset in slices)
            points.append([self(np.concatenate(parts[: i + 1]), test) for i in range(len(parts))])
        return points


def curve_scores(
    model: Any, data: Dataset, *, cv: Any, train_sizes: Any, scoring: str | None, shuffle: bool, random_state: Any
) -> Scores:
    scoring = one_of("scoring", scoring or "r2", SCORINGS)
    seed = seed_of(random_state)
    if switch("shuffle", shuffle) and fold_count(cv):
        folds = estimator_splitting(cv, data, seed).fold_choices(data.source).for_one_model
        sizes, splits = shuffled_slices(folds, data.source, seed, train_sizes)
    else:
        rng = np.random.default_rng(seed) if shuffle else None
        sizes, splits = listed_slices(listed_splits(cv, data), train_sizes, rng)
    if isinstance(model, Search | AdaptiveRegression):
        return scores_of(Refits(model, data).learn(splits), sizes, scoring, None)
    spec, is_same = equivalent_of(model, data.source.n_columns)
    points = learn(spec, data.source, splits) if is_same and spec.is_exact else Refits(model, data).learn(splits)
    return scores_of(points, sizes, scoring, spec.degree)


def verdict_on(model: Any, data: Dataset, cv: Any, random_state: Any) -> Verdict:
    if isinstance(model, AdaptiveRegression):
        return _adaptive_verdict(model, data, cv, random_state)
    if isinstance(model, Search) and not model.__sklearn_is_fitted__():
        model = clone(model).fit(data.X, data.y, data.sample_weight, data.groups)
    spec, is_same = equivalent_of(model, data.source.n_columns)
    is_robust = spec.loss is not None
    source = data.source
    if is_robust:  # it is judged on the rows that it takes for ordinary
        source = kept_rows(source, OutlierRule.of_robust_fit(train(spec, source)).passes)
    refits = None if is_robust or (is_same and spec.is_exact) else Refits(model, data)
    optimum = replace(spec, solver=NormalEquation())
    selection = cross_validate(Candidates.named(optimum, None), source, estimator_splitting(cv, data, random_state))
    if refits:
        selection = rescored(selection, source, refits)
    verdict = judge(weigh(selection))
    return verdict if is_robust or data.n_targets > 1 else _with_any_suspects(verdict, optimum, data)


def _adaptive_verdict(model: AdaptiveRegression, data: Dataset, cv: Any, random_state: Any) -> Verdict:
    source = with_one_target(data).source
    adaptive = AdaptiveSpec(source.n_columns, seed_of(model.random_state))
    candidates = Candidates(adaptive.line, max_terms=SMALL_TERMS)
    polynomials = cross_validate(candidates, source, estimator_splitting(cv, data, random_state))
    return judge(weigh(select_adaptive(adaptive, source, polynomials)))


def _with_any_suspects(verdict: Verdict, spec: Spec, data: Dataset) -> Verdict:
    source = data.source
    sample = weighted_sample_of(source, sample_size(source.n_columns))
    fit = train(spec, source)
    suspects = suspects_of(fit, [find_rule(source, sample, fit.seen.ranges)], source, sample)
    if not (suspects and suspects.are_decisive):
        return verdict
    catch, names = suspects.rule.catch(source), data.form.names(source.n_columns)
    worst = [
        f"row {cell.row} ({'y' if cell.column is None else names[cell.column]} = {cell.value:.7g})"
        for cell in catch.worst[:MOST_NAMED]
    ]
    step = note("suspect_rows", "Check those rows, which count from 0. To fit the others, use RobustRegression.")
    return with_suspect_rows(verdict, catch.rows, worst, step)
