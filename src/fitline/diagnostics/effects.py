"""How the mean prediction changes with each column of a table."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.features.encoding import MICROSECONDS_A_DAY, Category, Column, numbers_of
from fitline.features.preparation import Preparation
from fitline.fitting.predictor import BasePredictor
from fitline.reading import Kind

_MOST_EFFECTS, _MOST_LEVELS, _BACKGROUND, _STEPS = 9, 12, 300, 40


class Effect(NamedTuple):
    """The mean prediction over some training rows, with one column set to each of `values`."""

    column: str
    kind: Kind
    values: list[float] | list[str] | list[datetime]
    predictions: Array
    importance: float  # the standard deviation of that mean over the column's own distribution


def important_effects(predictor: BasePredictor, sample: pl.DataFrame) -> list[Effect]:
    """The strongest first."""
    preparation = predictor.preparation
    assert preparation
    chosen = np.sort(np.random.default_rng(0).permutation(sample.height)[:_BACKGROUND])
    background = preparation.features(sample[chosen]).columns
    used = {name for names in preparation.sources for name in names}
    columns = (column for column in preparation.columns if column.name in used)
    effects = [_effect(predictor, preparation, column, sample, sample[chosen], background) for column in columns]
    effects.sort(key=lambda effect: -effect.importance)
    return [effect for effect in effects if effect.importance >= 0.02 * effects[0].importance][:_MOST_EFFECTS]


def _effect(
    predictor: BasePredictor,
    preparation: Preparation,
    column: Column,
    sample: pl.DataFrame,
    chosen: pl.DataFrame,
    background: list[Array],
) -> Effect:
    name, kind = column
    first = next((each for each in preparation.factors if isinstance(each, Category) and each.column == name), None)
    cells, shares = _common_levels(first) if first and kind == "text" else _usual_values(column, sample)
    n, x = chosen.height, [np.tile(values, len(cells)) for values in background]
    for encoding, span in zip(preparation.encodings, preparation.spans, strict=True):
        if name in (inputs := {source for sources in encoding.sources for source in sources}):
            others = {other: np.tile(np.arange(n), len(cells)) for other in inputs - {name}}
            frame = {other: chosen.get_column(other).gather(rows) for other, rows in others.items()}
            frame[name] = cells.gather(np.arange(len(cells)).repeat(n))
            x[span.start : span.stop] = encoding.encode(pl.DataFrame(frame)).columns
    means = predictor.in_target_units(predictor(Rows(x))).reshape(len(cells), n).mean(axis=1)
    spread = np.sqrt(np.average((means - np.average(means, weights=shares)) ** 2, weights=shares))
    return Effect(name, kind, cells.to_list(), means, float(spread))


def _common_levels(category: Category) -> tuple[pl.Series, Array]:
    common = np.sort(np.argsort(category.shares, kind="stable")[-_MOST_LEVELS:])
    return pl.Series([category.levels[i] for i in common]), np.array(category.shares)[common]


def _usual_values(column: Column, sample: pl.DataFrame) -> tuple[pl.Series, Array]:
    """Values across a column's usual range, and the rows near each."""
    known = numbers_of(sample, column.name)
    known = np.zeros(1) if np.isnan(known).all() else known[~np.isnan(known)]
    values, counts = np.unique(known, return_counts=True)
    if len(values) > _STEPS:
        low, high = np.quantile(known, [0.01, 0.99])
        values = np.linspace(low, high, _STEPS)
        if column.kind == "date" and high - low > 180:  # whole weeks apart, so that the weekday adds no jitter
            values = np.arange(low, high, 7 * np.ceil((high - low) / 7 / 120))
        counts = np.bincount(np.searchsorted(values[1:], known), minlength=len(values))
    if column.kind == "date":
        return pl.Series((values * MICROSECONDS_A_DAY).astype("datetime64[us]")), counts
    return pl.Series(values), counts
