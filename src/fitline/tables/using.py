"""A table's model at work on further tables: predicting, scoring and taking in more rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fitline.analysis.intervals import Intervals
from fitline.analysis.scores import Errors
from fitline.core.digest import merge
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.tables.batches import Batches, PreparedRows, numbered
from fitline.tables.encoding import Category, Column, Number, level_keys, numbers_of
from fitline.tables.fitting import training_scores
from fitline.tables.model import TableModel
from fitline.tables.profile import Profile, dropped_notes, dropped_rows, profile
from fitline.tables.reading import TYPED, Expected, Kind, ReadOptions, Table, open_table

RESULTS = ("prediction", "lower", "upper", "flag")


@contextmanager
def opened(fit: TableModel, source: Any, options: ReadOptions, with_target: bool) -> Iterator[Table]:
    """The table, once it is known to have the columns that the model needs."""
    preparation = fit.preparation
    features = [column.name for column in preparation.columns]
    kinds: dict[str, Kind] = dict.fromkeys(preparation.needed, "number")
    kinds.update(preparation.columns)
    layouts = [
        fit.layout,
        [name for name in fit.layout if name != preparation.target],
        [name for name in fit.layout if name in features],
    ]
    with open_table(source, options, Expected(kinds, layouts, fit.conventions)) as table:
        if lacking := [name for name in features + [preparation.target] * with_target if not table.has(name)]:
            raise InputError(
                f"The model needs the column(s) {', '.join(map(repr, lacking))}, but {table.label} has only "
                f"{', '.join(map(repr, table.names[:30]))}. Add or rename them."
            )
        yield table


def predictions(
    fit: TableModel, table: Table, level: float = 0.95, progress: Progress = quietly
) -> Iterator[pl.DataFrame]:
    """The table's columns as written, then the RESULTS."""
    preparation, known = fit.preparation, fit.model.known
    intervals, weight = Intervals(fit.model, level), preparation.weight
    names = [column.name for column in preparation.columns] + ([weight] if weight and table.has(weight) else [])
    for batch in table.batches(names, originals=True):
        frame = pl.DataFrame({name: batch.get_column(TYPED + name) for name in names})
        columns, doubts = preparation.features(frame)
        weights = numbers_of(frame, weight) if weight and weight in names else np.zeros(frame.height)
        rows = Rows(columns, weights=np.where(weights > 0, weights, known.weight / known.rows) if weight else None)
        lower, middle, upper = preparation.in_target_units(intervals(rows)[:, 0]).T
        results = [
            *(pl.Series(np.where(np.isfinite(v), v, np.nan)).fill_nan(None) for v in (middle, lower, upper)),
            _flags(fit, rows, doubts),
        ]
        echoed = {name + " (input)" * (name in RESULTS): batch.get_column(name) for name in table.names}
        yield pl.DataFrame(echoed | dict(zip(RESULTS, results, strict=True)))
        progress("Predicting", table.fraction_read())


def _flags(fit: TableModel, rows: Rows, doubts: dict[str, Array]) -> pl.Series:
    """Why each row is doubtful, or null. A reason starts with our words, so that no name can start a formula."""
    ranges, reasons = fit.model.known.ranges, dict(doubts)
    for owner, values, low, high in zip(fit.preparation.owners, rows.x, ranges.low, ranges.high, strict=True):
        if (outside := (values < low) | (values > high)).any():
            reasons[f"out of range: {owner}"] = outside | reasons.get(f"out of range: {owner}", False)
    reasons["unseen combination"] = fit.model.unseen_combination(rows) & ~np.any(list(reasons.values()), axis=0)
    words = [pl.when(pl.Series(flagged)).then(pl.lit(reason)) for reason, flagged in reasons.items()]
    return pl.select(pl.concat_str(words, separator="; ", ignore_nulls=True).replace("", None)).to_series()


def errors(fit: TableModel, table: Table, progress: Progress = quietly) -> tuple[Errors, list[str]]:
    """The errors in the target's own units, and notes on rows that were dropped or doubtful."""
    preparation = fit.preparation
    preparation = replace(
        preparation, weight=preparation.weight if preparation.weight and table.has(preparation.weight) else None
    )
    untransformed = replace(preparation, log_target=False)
    total: Errors | None = None
    dropped, doubtful = Counter[str](), Counter[str]()
    for frame in numbered(table.batches(preparation.needed)):
        if (admitted := untransformed.admission.apply(frame, dropped)).height:
            rows, doubts = untransformed.rows_and_doubts(admitted)
            doubtful.update({reason: int(flagged.sum()) for reason, flagged in doubts.items()})
            predicted = preparation.in_target_units(fit.model.curve(rows))
            total = merge(total, Errors.of(rows.targets, predicted, rows.selected_weights()))
        progress("Scoring", table.fraction_read())
    if total is None:
        raise InputError(f"No row is left to score: {dropped_rows(dropped)}. Check the table.")
    notes = [f"{count:,} row(s) have a doubtful cell ({reason})." for reason, count in doubtful.items()]
    return total, table.notes + dropped_notes(dropped) + notes


def updated(fit: TableModel, table: Table, progress: Progress = quietly) -> tuple[TableModel, list[str]]:
    """The model with these rows too, under the same degree, penalty and preparation. Also notes on them."""
    preparation, before = fit.preparation, fit.findings
    if preparation.weight and not table.has(preparation.weight):
        raise InputError(
            f"The model was fitted with the weights in {preparation.weight!r}, which {table.label} lacks. Add them."
        )
    with closing(Batches(table, preparation.needed, progress)) as batches:
        found = profile(batches, [*preparation.columns, Column(preparation.target, "number")], preparation.admission)
        model = fit.model.recipe.fit(PreparedRows(batches, preparation, found.counts), fit.model, streaming=True)
    notes = found.notes + dropped_notes(found.dropped)
    if strange := [encoding.column for encoding in preparation.encodings if _is_surprised(encoding, found)]:
        notes.append(
            f"New gaps or categories in {', '.join(dict.fromkeys(strange))} were treated as typical values. "
            "Fit all the rows again to give them coefficients."
        )
    r2, rmse, _ = training_scores(model, preparation, preparation.rows(found.sample))
    stale = (
        "Rows were added later. The verdict, the cross-validated scores and the other notes are those of the first fit."
    )
    findings = replace(
        before,
        train_r2=r2,
        train_rmse=np.nan if preparation.log_target else rmse,
        train_mae=np.nan,
        rows_dropped=before.rows_dropped + found.dropped.total(),
        notes=list(dict.fromkeys([*before.notes, stale])),
    )
    return replace(fit, model=model, findings=findings), notes


def _is_surprised(encoding: Number | Category, found: Profile) -> bool:
    if isinstance(encoding, Number):
        return bool(found.gaps[encoding.column]) and not encoding.indicator
    labels = found.levels[encoding.column, encoding.part]
    return labels is None or not set(level_keys(pl.Series(list(labels)))) <= set(level_keys(pl.Series(encoding.levels)))
