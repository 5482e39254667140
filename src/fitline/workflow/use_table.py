"""A table's model at work on further tables: predicting and scoring."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fitline.core.digest import merge
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.batches import numbered
from fitline.features.encoding import Column, Doubt, numbers_of
from fitline.features.preparation import Features, Preparation
from fitline.features.row_filter import Tally
from fitline.fitting.fit import Fit
from fitline.fitting.robust import weighing_of
from fitline.inference.intervals import Intervals
from fitline.notes import Note, note
from fitline.reading import TYPED, Expected, Kind, ReadOptions, Table, open_table
from fitline.selection.scores import ErrorSums
from fitline.workflow.predicting import predictions, with_intervals
from fitline.workflow.table_model import TableModel

RESULTS = ("prediction", "lower", "upper", "flag")


@contextmanager
def opened(
    model: TableModel, source: Any, options: ReadOptions, with_target: bool, optional: Iterable[Column] = ()
) -> Iterator[Table]:
    """The table, once it is known to have the columns that the model needs."""
    preparation, layout = model.preparation, model.origin.layout
    features = [column.name for column in preparation.columns]
    kinds: dict[str, Kind] = {name: "number" for name in (preparation.target, preparation.weight) if name}
    kinds.update([*optional, *preparation.columns])
    feature_set = set(features)
    layouts = [
        layout,
        [name for name in layout if name != preparation.target],
        [name for name in layout if name in feature_set],
    ]
    needed = [*features, preparation.target] if with_target else features
    expected = Expected(
        kinds=kinds,
        ranges=_ranges(model),
        layouts=layouts,
        conventions=model.origin.conventions,
        every_row=not with_target,
    )
    with open_table(source, options, expected) as table:
        if lacking := [name for name in needed if not table.has(name)]:
            raise InputError(
                f"The model needs the column(s) {', '.join(map(repr, lacking))}, but {table.label} has only "
                f"{', '.join(map(repr, table.names[:30]))}. Add or rename them."
            )
        yield table


def _ranges(model: TableModel) -> dict[str, tuple[float, float]]:
    """Each column's low and high. The target's are not kept, so its spread stands in."""
    preparation, margins = model.preparation, model.fit.margins
    places = preparation.number_places.items()
    ranges = {name: (margins.ranges.low[place], margins.ranges.high[place]) for name, place in places}
    reach = 2 * np.sqrt(margins.total_squares[0] / margins.weight)
    low, high = np.sort(preparation.in_target_units(margins.target_mean[0] + np.array([-reach, reach])))
    return ranges | {preparation.target: (low, high)}


class Predicted(NamedTuple):
    values: Array
    notes: list[Note]


def predict(model: TableModel, table: Table) -> Predicted:
    """One prediction for each row, in the target's units."""
    values, doubtful = [np.zeros(0)], Counter[str]()
    for frame in table.batches(model.preparation.feature_inputs):
        predicted, doubts = predictions(model, frame)
        doubtful.update(_doubt_counts(doubts))
        values.append(predicted)
    notes = table.remarks.notes + _doubt_notes(doubtful)
    return Predicted(np.concatenate(values), notes)


def prediction_frames(
    model: TableModel, table: Table, level: float = 0.95, progress: Progress = quietly
) -> Iterator[pl.DataFrame]:
    """The table's columns as written, then the RESULTS, and for a robust fit each known target's weight."""
    preparation = model.preparation
    intervals = Intervals(model.fit, level)
    weight = _weight_in(table, model)
    names = [*preparation.feature_inputs, weight] if weight else preparation.feature_inputs
    robust = model.fit if isinstance(model.fit, Fit) and model.fit.spec.loss else None
    is_weighed = robust and table.has(preparation.target)
    if is_weighed:
        names = [*names, preparation.target]
    for batch in table.batches(names, originals=True):
        frame = pl.DataFrame({name: batch.get_column(TYPED + name) for name in names})
        features = preparation.features(frame)
        weights = np.where(numbers_of(frame, weight) > 0, numbers_of(frame, weight), np.nan) if weight else None
        rows = Rows(features.columns, weights=weights)
        bounds, doubts = with_intervals(model, frame, features, rows, intervals)
        lower, middle, upper = map(_finite_or_null, bounds.T)
        results = dict(zip(RESULTS, (middle, lower, upper, _flags(model, features, doubts)), strict=True))
        if robust and is_weighed:
            results["robust_weight"] = _robust_weights(robust, preparation, frame, rows)
        echoed = {f"{name} (input)" if name in results else name: batch.get_column(name) for name in table.names}
        yield pl.DataFrame(echoed | results)
        progress("Predicting", table.fraction_read())


@np.errstate(divide="ignore", invalid="ignore")
def _robust_weights(fit: Fit, preparation: Preparation, frame: pl.DataFrame, rows: Rows) -> pl.Series:
    actual = numbers_of(frame, preparation.target)
    y = preparation.on_fitted_scale(actual)
    precisions = np.ones(len(y)) if rows.weights is None else rows.weights
    is_known = np.isfinite(y + precisions) & ~np.isin(actual, preparation.target_codes)
    weights = np.full(len(y), np.nan)
    weights[is_known] = weighing_of(fit).weights(Rows(rows.x, y[:, None], precisions).take(np.flatnonzero(is_known)))
    return _finite_or_null(weights)


def _weight_in(table: Table, model: TableModel) -> str | None:
    weight = model.preparation.weight
    return weight if weight and table.has(weight) else None


def _finite_or_null(values: Array) -> pl.Series:
    return pl.Series(np.where(np.isfinite(values), values, np.nan)).fill_nan(None)


def _flags(model: TableModel, features: Features, doubts: list[Doubt]) -> pl.Series:
    """Why each row is doubtful, or null. A reason starts with our words, so that no name can start a formula."""
    ranges = model.fit.trusted_ranges
    reasons = {doubt.reason: doubt.rows for doubt in doubts}
    for owner, values, low, high in zip(
        model.preparation.owners, features.columns, ranges.low, ranges.high, strict=True
    ):
        if (outside := (values < low) | (values > high)).any():
            reasons[f"out of range: {owner}"] = outside | reasons.get(f"out of range: {owner}", False)
    is_flagged = np.any(list(reasons.values()), axis=0)
    reasons["unseen combination"] = model.fit.unseen_combination(Rows(features.columns)) & ~is_flagged
    words = [pl.when(pl.Series(flagged)).then(pl.lit(reason)) for reason, flagged in reasons.items()]
    return pl.select(pl.concat_str(words, separator="; ", ignore_nulls=True).replace("", None)).to_series()


class Measured(NamedTuple):
    errors: ErrorSums
    notes: list[Note]


def measure(model: TableModel, table: Table, progress: Progress = quietly) -> Measured:
    """The errors in the target's own units, and notes on rows that were dropped or doubtful."""
    preparation = replace(model.preparation, weight=_weight_in(table, model))
    row_filter = replace(preparation.row_filter, positive_target=False, defined={})
    total: ErrorSums | None = None
    tally, doubtful = Tally(), Counter[str]()
    for frame in numbered(table.batches(preparation.inputs)):
        if (kept := row_filter.apply(frame, tally)).height:
            predicted, doubts = predictions(model, kept)
            doubtful.update(_doubt_counts(doubts))
            actual = numbers_of(kept, preparation.target)[:, None]
            weights = numbers_of(kept, preparation.weight) if preparation.weight else np.ones(kept.height)
            total = merge(total, ErrorSums.of(actual, predicted[:, None], weights))
        progress("Scoring", table.fraction_read())
    if total is None:
        raise InputError(f"No row is left to score: {', '.join(tally.reasons)}. Check the table.")
    return Measured(total, table.remarks.notes + tally.notes + _doubt_notes(doubtful))


def _doubt_counts(doubts: list[Doubt]) -> dict[str, int]:
    return {doubt.reason: int(doubt.rows.sum()) for doubt in doubts}


def _doubt_notes(doubtful: Counter[str]) -> list[Note]:
    template = "$count row(s) have a doubtful cell ($reason)."
    return [note("doubtful_cells", template, count=count, reason=reason) for reason, count in doubtful.items()]
