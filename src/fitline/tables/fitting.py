"""From a table to its model and verdict."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.analysis.calibration import Calibration, HeldOut, held_out
from fitline.analysis.folds import Folds
from fitline.analysis.model import Model, Recipe
from fitline.analysis.scores import Errors, r_squared
from fitline.analysis.search import HIGHEST_DEGREE, MAX_TERMS, SMALL_TERMS, Search, Trial
from fitline.analysis.suspects import Cell
from fitline.analysis.verdict import judge
from fitline.core.digest import MAX_BYTES
from fitline.core.progress import Progress, quietly
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows
from fitline.core.terms import INDICATOR, LINEAR, Terms
from fitline.core.types import EPS
from fitline.errors import InputError
from fitline.solvers.objective import Objective
from fitline.solvers.stochastic import MOST_DIGESTED
from fitline.tables.batches import Batches, PreparedRows
from fitline.tables.encoding import Column, Number
from fitline.tables.folding import validation
from fitline.tables.model import DegreeScore, Findings, TableModel
from fitline.tables.options import FitOptions
from fitline.tables.planning import Cast, plan, usable_columns
from fitline.tables.preparation import Admission, Preparation
from fitline.tables.profile import Profile, dropped_notes, profile
from fitline.tables.reading import Table
from fitline.tables.scrutiny import row_name, scrutinise

# Beside a named degree, a verdict tries the degrees with few terms, and the next one up if it is affordable.
_RIVAL_TERMS, _NEXT_DEGREE_TERMS = 60, 1000


@dataclass(frozen=True, eq=False)
class Evidence:
    """The rows behind the findings, which a report needs and a model file never holds."""

    sample: pl.DataFrame
    folds: Folds
    held_out: HeldOut


def fit_table(
    table: Table, options: FitOptions, progress: Progress = quietly, on_cluster: bool = False
) -> tuple[TableModel, Evidence]:
    cast = Cast.of(table, options)
    with closing(Batches(table, cast.names, progress, on_cluster)) as batches:
        found, preparation, notes = _prepare(cast, batches, options)
        sample, rows = found.sample, preparation.rows(found.sample)
        folds, label = validation(sample, cast.fold, options)
        whole = sample.height == found.rows
        search = Search(
            _recipe(preparation, options), rows, folds, None if whole else _ranges(preparation, found), progress
        )
        own = _choose(search, options, sample.height / found.rows)
        recipe = search.recipe_for(own if options.ridge is None else replace(own, alpha=options.ridge))
        progress("Fitting", None)
        model = recipe.fit(rows if whole else PreparedRows(batches, preparation, found.counts))

    def locate(cell: Cell) -> str:
        column = preparation.fitted_name if cell.column is None else preparation.names[cell.column]
        return f"{column} in {row_name(sample, cell.row, batches)}"

    predictions = held_out(search, own)
    calibration = Calibration.each_target(predictions)
    # Plain least squares keeps its classical intervals, unless many errors show that their one width is wrong.
    if options.degree is None or own.alpha or (len(predictions.weights) >= 500 and calibration[0].uneven):
        model = replace(model, calibration=calibration)
    notes += scrutinise(model, preparation, found, cast.names, batches)
    if not whole:
        notes.append(
            f"Cross-validation, medians and MAE use a uniform sample of {sample.height:,} rows. "
            f"The final fit uses all {found.rows:,}."
        )
    if not cast.fold and (dated := [name for name, kind in cast.candidates if kind == "date"]):
        notes.append(
            "If the rows follow each other in time, shuffled folds flatter the model. "
            f"--time {dated[0]!r} scores it on later rows."
        )
    scored = {trial.degree: trial for trial in (*search.best_by_degree(), own)}
    findings = Findings(
        judge(search, own, locate),
        label,
        *training_scores(model, preparation, rows),
        *_rmse_and_mae(preparation, predictions),
        [DegreeScore(d, t.alpha, t.train_r2, t.r2, float(t.errors.std())) for d, t in sorted(scored.items())],
        found.dropped.total(),
        notes,
    )
    return TableModel(model, preparation, findings, table.names, table.conventions), Evidence(
        sample, folds, predictions
    )


def _prepare(cast: Cast, batches: Batches, options: FitOptions) -> tuple[Profile, Preparation, list[str]]:
    admission, watched = (
        Admission(cast.target, cast.weight, options.log_target),
        [*cast.candidates, Column(cast.target, "number")],
    )
    found = profile(batches, watched, admission, options.seed)
    columns, notes = usable_columns(cast, found)
    if options.missing == "drop":  # only now is it known whose gaps count
        needed = (*(column.name for column in columns), *[cast.fold or cast.target])
        found = profile(batches, watched, replace(admission, complete=needed), options.seed)
    preparation, planned = plan(cast, columns, found, options)
    return found, preparation, found.notes + dropped_notes(found.dropped) + notes + planned


def _recipe(preparation: Preparation, options: FitOptions) -> Recipe:
    roles, solver = preparation.roles, options.configured_solver()
    terms = Terms(len(roles), options.degree or 1, roles=roles if set(roles) & {INDICATOR, LINEAR} else "")
    if (
        options.degree is None and terms.at_degree(2).size > MAX_TERMS
    ):  # curves come before interactions with categories
        terms = replace(terms, roles=terms.roles.replace(INDICATOR, LINEAR))
    most = int((MAX_BYTES / 8) ** 0.5) - 2 if solver.wants_digest(terms) else MOST_DIGESTED
    if terms.size - 1 > most:
        raise InputError(
            f"{len(roles):,} prepared columns at degree {terms.degree} make {terms.size - 1:,} terms, and the limit "
            f"with --solver {options.solver} is {most:,}. Lower --degree, or --drop some columns."
        )
    return Recipe(terms, Objective(options.intercept), solver, straight_beyond=options.degree is None)


def _choose(search: Search, options: FitOptions, sampled: float) -> Trial:
    """The user's degree and penalty or the best ones, scored among their rivals."""
    alphas, terms = None if options.ridge is None else [options.ridge * sampled], search.recipe.terms
    if options.degree is None:
        search.explore(None, alphas, MOST_DIGESTED if options.solver == "sgd" else MAX_TERMS)
        return search.choose()
    sizes = {degree: terms.at_degree(degree).size for degree in range(max(HIGHEST_DEGREE, terms.degree + 1) + 1)[1:]}
    rivals = [
        d
        for d, size in sizes.items()
        if size <= (_NEXT_DEGREE_TERMS if d <= terms.degree + 1 else _RIVAL_TERMS) and size != sizes.get(d - 1)
    ]
    search.prepare(max([terms.degree, *(d for d in rivals if sizes[d] <= SMALL_TERMS)]))
    own = search.attempt(terms.degree, alphas or [0.0])[0]
    if rivals:
        search.explore(rivals, None)
    return own


def _ranges(preparation: Preparation, found: Profile) -> Ranges:
    """Those of all the rows, so that a penalty chosen on the sample means the same in the final fit."""
    ends = []
    for encoding in preparation.encodings:
        own = [np.subtract(found.ranges[encoding.column], encoding.origin)] if isinstance(encoding, Number) else []
        ends += own + [np.array([0.0, 1.0])] * (len(encoding.roles) - len(own))
    low, high = np.transpose(ends)
    return Ranges(low, high, np.zeros(len(low), bool), np.full(len(low), EPS))


def training_scores(model: Model, preparation: Preparation, sample: Rows) -> tuple[float, float, float]:
    """R², RMSE and MAE. The digest gives the first two for all rows, but on the scale of the fit."""
    digest = model.system.digest
    rmse, mae = _rmse_and_mae(preparation, HeldOut(sample.targets, model.curve(sample), sample.selected_weights()))
    if not preparation.log_target:
        rmse = float(np.sqrt(model.squared_errors[0] / digest.weight))
    return r_squared(model.squared_errors, digest.total_squares, digest.rows), rmse, mae


@np.errstate(over="ignore", invalid="ignore")
def _rmse_and_mae(preparation: Preparation, rows: HeldOut) -> tuple[float, float]:
    errors = Errors.of(
        preparation.in_target_units(rows.actual), preparation.in_target_units(rows.predicted), rows.weights
    )
    assert errors
    return errors.mse**0.5, errors.mae
