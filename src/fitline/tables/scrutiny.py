"""Warnings about the data behind a table's fit."""

import numpy as np
import polars as pl

from fitline.analysis.influence import row_effects
from fitline.analysis.model import Model
from fitline.tables.batches import Batches
from fitline.tables.preparation import ROW, Preparation
from fitline.tables.profile import FILE, Profile
from fitline.tables.reading import pick

_LEAK = 0.998  # of the target's variance, explained by one column
_SWAY = 1.0  # Cook's distance
_FEWEST_TO_SWAY = 10  # rows for each coefficient; with fewer, most rows sway a fit


def row_name(frame: pl.DataFrame, index: int, batches: Batches) -> str:
    return f"data row {frame[ROW][index]:,}{batches.where(frame[FILE][index])}"


def scrutinise(model: Model, preparation: Preparation, found: Profile, names: list[str], batches: Batches) -> list[str]:
    """`names` are all the columns that were read, since rows that differ in an id are no duplicates."""
    line = model.straight
    plain = model if not model.recipe.objective.alpha else line
    notes = list(map(str, plain.warnings(preparation.owners)))
    if plain is not model and model.solution.shortfall:
        notes.append(model.solution.shortfall)
    sample = found.sample
    if repeats := sample.height - pick(sample, list(dict.fromkeys(names))).hash_rows().n_unique():
        amount = f"{repeats:,}" if sample.height == found.rows else f"At least {repeats:,}"
        notes.append(
            f"{amount} row(s) duplicate an earlier one. If they are copies, remove them: they flatter the scores."
        )
    return (
        notes
        + _leaks(line, preparation)
        + _swaying(plain if plain.recipe.terms.size < 300 else line, preparation, found, batches)
    )


def _leaks(line: Model, preparation: Preparation) -> list[str]:
    centred = line.system.digest.factor[1:, 1:]
    squares = (centred**2).sum(axis=0)
    leaks = (centred[:, -1] @ centred[:, :-1]) ** 2 > _LEAK * squares[:-1] * squares[-1]
    return [
        f"{name} all but equals the target, up to scale. If it is not known before the target is, --drop it."
        for name, leak in zip(preparation.names, leaks, strict=True)
        if leak and len(preparation.columns) > 1
    ]


def _swaying(model: Model, preparation: Preparation, found: Profile, batches: Batches) -> list[str]:
    digest = model.system.digest
    if (
        digest.rows < _FEWEST_TO_SWAY + 2 * digest.terms.size
        or model.squared_errors[0] < 1e-20 * digest.total_squares[0]
    ):
        return []
    frame = found.sample if found.sample.height == found.rows else pl.concat([found.sample, *found.extremes])
    distance = np.nan_to_num(row_effects(model, preparation.rows(frame), whole=False).cooks_distance)
    worst = {row_name(frame, int(i), batches): distance[i] for i in np.argsort(-distance)[:3] if distance[i] > _SWAY}
    return [
        f"By itself, {row} sways the fit (Cook's distance {value:.3g}). Check it for a mistake."
        for row, value in worst.items()
    ]
