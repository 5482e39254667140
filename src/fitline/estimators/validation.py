"""Learning curves and verdicts for estimators and pipelines."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import _safe_indexing, indexable

from fitline.analysis.learning import SCORINGS, Scores, Slices, learn, listed_slices, shuffled_slices
from fitline.analysis.model import Recipe
from fitline.analysis.scores import Errors
from fitline.analysis.search import Search, Trial
from fitline.analysis.suspects import Cell
from fitline.analysis.verdict import Verdict, judge
from fitline.core.rows import Rows
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.estimators.automatic import PolynomialRegressionCV
from fitline.estimators.base import Regressor, Training
from fitline.estimators.fixed import LinearRegression
from fitline.estimators.splitting import fold_count, folds_of, listed_splits, seed_of
from fitline.solvers.normal import NormalEquation


def recipe_of(model: Any, n_columns: int) -> tuple[Recipe, bool]:
    """The polynomial that a model fits, and whether digests give the very fits that it would make."""
    if isinstance(model, Regressor):
        recipe = model._recipe(n_columns)
        return recipe, isinstance(recipe.solver, NormalEquation)
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else []
    if len(steps) == 1:
        return recipe_of(steps[0], n_columns)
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
    (recipe, exact), expand = recipe_of(steps[1], n_columns), steps[0]
    objective = recipe.objective
    # A pipeline measures its penalty on the expanded columns, which is the same only in raw units.
    exact &= not objective.alpha or (not objective.normalize and (objective.fit_intercept or not expand.include_bias))
    objective = replace(objective, fit_intercept=objective.fit_intercept or expand.include_bias)
    return replace(recipe, terms=Terms(n_columns, expand.degree, expand.interaction_only), objective=objective), exact


class Refits:
    """Fits a model on rows as its user would, for the few models that digests cannot stand in for."""

    def __init__(self, model: Any, X: Any, y: Any, data: Training, groups: Any = None) -> None:
        if not isinstance(data.source, Rows):
            raise InputError("On Dask data, use LinearRegression or PolynomialRegression with the default solver here.")
        self._model, (self._X, self._y), self._rows = model, indexable(X, y), data.source
        self._groups = groups

    def errors(self, train: Array, test: Array) -> list[Errors | None]:
        rows, model = self._rows, clone(self._model)
        key = f"{model.steps[-1][0]}__sample_weight" if isinstance(model, Pipeline) else "sample_weight"
        extras = {} if rows.weights is None else {key: rows.weights[train]}
        extras |= {} if self._groups is None else {"groups": np.asarray(self._groups)[train]}
        model.fit(_safe_indexing(self._X, train), _safe_indexing(self._y, train), **extras)
        return [
            Errors.of(
                rows.targets[part],
                model.predict(_safe_indexing(self._X, part)).reshape(len(part), -1),
                rows.selected_weights()[part],
            )
            for part in (train, test)
        ]

    def learn(self, sizes: Array, splits: list[Slices], scoring: str) -> Scores:
        def score(errors: Errors | None) -> float:
            return (
                np.nan if not errors else errors.r2 if scoring == "r2" else errors.mse * (1 if scoring == "mse" else -1)
            )

        scores = []
        for slices in splits:
            *parts, test = (piece(self._rows) for piece in slices)
            scores.append(
                [list(map(score, self.errors(np.concatenate(parts[: i + 1]), test))) for i in range(len(parts))]
            )
        train_scores, test_scores = np.transpose(scores)
        return Scores(sizes, train_scores, test_scores, scoring, None)

    def trial(self, search: Search) -> Trial:
        splits, errors = search.folds.row_numbers(self._rows), []
        for i, _, _ in search.splits:
            train, test = self.errors(*splits[i])
            assert train and test
            errors.append([1 - train.r2, np.mean(test.squares / search.variance) / test.weight])
        train_errors, test_errors = np.transpose(errors)
        return Trial(search.recipe.terms.degree, search.recipe.objective.alpha, train_errors, test_errors, [])


def curve_scores(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    cv: Any,
    train_sizes: Any,
    scoring: Any,
    shuffle: bool,
    random_state: Any,
) -> Scores:
    if (scoring := scoring or "r2") not in SCORINGS:
        raise InputError(f"scoring must be one of {', '.join(map(repr, SCORINGS))}, not {scoring!r}.")
    data, seed = Training(X, y, sample_weight), seed_of(random_state)
    splits: Any
    if shuffle and groups is None and (folds := fold_count(cv)):
        sizes, splits = shuffled_slices(len(data.source), folds, seed, train_sizes)
    else:
        listed, rng = listed_splits(cv, data.source, groups), np.random.default_rng(seed)
        sizes, splits = listed_slices(
            [(rng.permutation(train) if shuffle else train, test) for train, test in listed], train_sizes
        )
    if isinstance(model, PolynomialRegressionCV):
        return Refits(model, X, y, data, None if fold_count(model.cv) else groups).learn(sizes, splits, scoring)
    recipe, exact = recipe_of(model, data.source.n_columns)
    if exact:
        return learn(recipe, data.source, sizes, splits, scoring)
    return replace(Refits(model, X, y, data).learn(sizes, splits, scoring), degree=recipe.terms.degree)


def verdict_on(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any, cv: Any, random_state: Any) -> Verdict:
    if isinstance(model, PolynomialRegressionCV) and not model.__sklearn_is_fitted__():
        model = clone(model).fit(X, y, sample_weight, groups)
    data = Training(X, y, sample_weight)
    recipe, exact = recipe_of(model, data.source.n_columns)
    rivals = replace(recipe, objective=replace(recipe.objective, normalize=True))
    search = Search(recipe, data.source, folds_of(cv, data.source, groups, random_state))
    search.prepare(recipe.terms.degree)
    own = (
        search.attempt(recipe.terms.degree, [recipe.objective.alpha])[0]
        if exact
        else Refits(model, X, y, data).trial(search)
    )
    search.recipe = rivals
    search.explore(None, None)

    def locate(cell: Cell) -> str:
        column = (
            "y"
            if cell.column is None
            else f"column {data.form.columns[cell.column] if data.form.columns else cell.column}"
        )
        return f"row {cell.row} (counting from 0) of {column}"

    return judge(search, own, locate)
