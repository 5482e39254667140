"""One batch's predictions in the target's units, from a table's fit and any absorbed effects or groups beside it."""

import numpy as np
import polars as pl

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.features.encoding import Doubt
from fitline.features.preparation import Features
from fitline.inference.intervals import Intervals
from fitline.inference.stand_ins import stand_in_variance
from fitline.workflow.table_model import TableModel


def predictions(model: TableModel, frame: pl.DataFrame) -> tuple[Array, list[Doubt]]:
    features = model.preparation.features(frame)
    rows, doubts = Rows(features.columns), [doubt for _, doubt in features.doubts]
    predicted = model.fit.predictor(rows)[:, 0]
    if model.absorbed:
        effects, _, unseen = model.absorbed.at(frame)
        predicted, doubts = predicted + effects, doubts + unseen
    if model.groups:
        own, _, further = model.groups.at(frame, rows)
        predicted, doubts = np.where(np.isnan(own), predicted, own), doubts + further
    return model.preparation.in_target_units(predicted), doubts


def with_intervals(
    model: TableModel, frame: pl.DataFrame, features: Features, rows: Rows, intervals: Intervals
) -> tuple[Array, list[Doubt]]:
    """Rows × (lower, prediction, upper). `rows` are the features, with any weights."""
    doubts, variance = (
        [doubt for _, doubt in features.doubts],
        stand_in_variance(model.fit, model.preparation, features),
    )
    effects = np.zeros(len(rows))
    if model.absorbed:
        effects, of_effects, unseen = model.absorbed.at(frame, float(model.fit.noise_variance[0]))
        variance, doubts = variance + of_effects[:, None], doubts + unseen
    bounds = intervals(rows, variance)[:, 0] + effects[:, None]
    if model.groups:
        own, half, further = model.groups.at(frame, rows, intervals.level)
        half = np.sqrt(half**2 + intervals.reach**2 * np.ravel(variance))
        bounds = np.where(np.isnan(own)[:, None], bounds, own[:, None] + half[:, None] * np.array([-1, 0, 1]))
        doubts += further
    bounds = model.preparation.in_target_units(bounds)
    return _in_order(bounds) if model.preparation.transform else bounds, doubts


def _in_order(bounds: Array) -> Array:
    """A transform may turn an interval round, or take one end past a pole, as 1 / y does at 0. That end is open."""
    middle = bounds[:, 1]
    low, high = np.fmin(bounds[:, 0], bounds[:, 2]), np.fmax(bounds[:, 0], bounds[:, 2])
    lower = np.select([high < middle, low > middle], [high, -np.inf], low)
    upper = np.select([high < middle, low > middle], [np.inf, low], high)
    return np.column_stack([lower, middle, upper])
