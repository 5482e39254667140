"""The numbers behind a report's plots."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fitline.analysis.learning import DEFAULT_SIZES, Scores, learn, listed_slices
from fitline.analysis.search import SMALL_TERMS
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.tables.encoding import MICROSECONDS_A_DAY, Category, Column, numbers_of
from fitline.tables.fitting import Evidence
from fitline.tables.model import TableModel
from fitline.tables.reading import Kind

_MOST_EFFECTS, _MOST_LEVELS, _BACKGROUND, _STEPS = 9, 12, 300, 40


class Effect(NamedTuple):
    """The mean prediction over some training rows, with one column set to each of `values`."""

    column: str
    kind: Kind
    values: Any
    predictions: Array
    importance: float  # the standard deviation of that mean over the column's own distribution


class Exhibits(NamedTuple):
    curves: list[Scores]
    actual: Array
    predicted: Array  # out of fold
    effects: list[Effect]


def exhibits(fit: TableModel, evidence: Evidence) -> Exhibits:
    preparation, rng = fit.preparation, np.random.default_rng(0)
    rows = preparation.rows(evidence.sample)
    splits = [(rng.permutation(train), test) for train, test in evidence.folds.row_numbers(rows)]
    curves = []
    for recipe in [fit.model.recipe, fit.model.straight.recipe][: min(fit.model.recipe.terms.degree, 2)]:
        rough = recipe.objective.alpha > 0 and recipe.terms.size > SMALL_TERMS
        curves.append(learn(recipe, rows, *listed_slices(splits, DEFAULT_SIZES), "r2", rough))
    background = evidence.sample[np.sort(rng.permutation(evidence.sample.height)[:_BACKGROUND])]
    effects = sorted(
        (_effect(fit, column, evidence.sample, background) for column in preparation.columns),
        key=lambda e: -e.importance,
    )
    important = [effect for effect in effects if effect.importance >= 0.02 * effects[0].importance][:_MOST_EFFECTS]
    actual, predicted = (preparation.in_target_units(values[:, 0]) for values in evidence.held_out[:2])
    return Exhibits(curves, actual, predicted, important)


def _effect(fit: TableModel, column: Column, sample: pl.DataFrame, background: pl.DataFrame) -> Effect:
    preparation, (name, kind) = fit.preparation, column
    if kind == "text":
        category = next(e for e in preparation.encodings if isinstance(e, Category) and e.column == name)
        common = np.sort(np.argsort(category.shares, kind="stable")[-_MOST_LEVELS:])
        cells, shares = pl.Series([category.levels[i] for i in common]), np.array(category.shares)[common]
    else:
        known = numbers_of(sample, name)
        known = known[~np.isnan(known)] if not np.isnan(known).all() else np.zeros(1)
        values, counts = np.unique(known, return_counts=True)
        shares = counts.astype(float)
        if len(values) > _STEPS:  # whole weeks apart for dates, so that the weekday adds no jitter
            low, high = np.quantile(known, [0.01, 0.99])
            weeks = kind == "date" and high - low > 180
            values = (
                np.arange(low, high, 7 * np.ceil((high - low) / 7 / 120)) if weeks else np.linspace(low, high, _STEPS)
            )
            shares = np.bincount(np.searchsorted(values[1:], known), minlength=len(values)).astype(float)
        cells = (
            pl.Series(values) if kind == "number" else pl.Series((values * MICROSECONDS_A_DAY).astype("datetime64[us]"))
        )
    own = replace(preparation, encodings=[e for e in preparation.encodings if e.column == name])
    changed, n = iter(own.features(pl.DataFrame({name: cells}))[0]), background.height
    pairs = zip(preparation.owners, preparation.features(background)[0], strict=True)
    x = [np.repeat(next(changed), n) if owner == name else np.tile(values, len(cells)) for owner, values in pairs]
    means = preparation.in_target_units(fit.model.curve(Rows(x))).reshape(len(cells), n).mean(axis=1)
    spread = np.sqrt(np.average((means - np.average(means, weights=shares)) ** 2, weights=shares))
    return Effect(name, kind, cells.to_list(), means, float(spread))
