"""`fit`: from a table to a model, a verdict and a report. The command line calls the same."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fitline.core.cluster import connected
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.storage.atomic import PathLike, check_output, writing
from fitline.storage.file import write_document
from fitline.tables import using
from fitline.tables.fitting import Evidence, fit_table
from fitline.tables.model import TableModel
from fitline.tables.options import ColumnRef, FitOptions
from fitline.tables.reading import ReadOptions, open_table
from fitline.tables.saving import dump_table_model
from fitline.views.findings import as_json
from fitline.views.screen import fit_screen
from fitline.views.summary import as_text

if TYPE_CHECKING:
    from fitline.estimators.results import Summary


def fit(
    table: Any,
    target: ColumnRef,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = quietly,
    outputs: Sequence[PathLike] = (),
    **options: Any,
) -> TableFit:
    """Read a table, prepare its columns, choose a degree and a penalty, and fit.

    table: a path, a glob pattern, a list of paths, or a pandas or Polars data frame.
    target: the column to predict, by header or 1-based number.
    options: the flags of `fitline fit` by name, such as `degree=2`, `drop=["id"]`, `log_target=True`,
        `intercept=False` or `sep=";"`.
    outputs: files that the caller means to write, which are checked before any long work.
    """
    known = {field.name for field in fields(FitOptions)}
    fitting = FitOptions(target, **_listed({name: options.pop(name) for name in known & set(options)}))
    remote = scheduler is not None or workers is not None
    with open_table(table, read_options(options)) as opened:
        for i, output in enumerate(outputs):
            check_output(output, [*opened.paths, *outputs[:i]])
        with connected(scheduler, workers) if remote else nullcontext():
            return TableFit(*fit_table(opened, fitting, progress, remote), opened.paths)


def read_options(options: dict[str, Any]) -> ReadOptions:
    if unknown := set(options) - {field.name for field in fields(ReadOptions)}:
        raise InputError(
            f"There is no option {min(unknown)!r}. The options are the flags that `fitline fit --help` lists."
        )
    return ReadOptions(**_listed(options))


def _listed(options: dict[str, Any]) -> dict[str, Any]:
    """Options that take several values also take one, or None."""
    for name in {"features", "drop", "categorical", "na"} & set(options):
        value = options[name]
        options[name] = () if value is None else (value,) if isinstance(value, (str, int)) else tuple(value)
    return options


class TableFit:
    """The model of a table. Its methods take any table that `fit` does, and its reading options."""

    def __init__(self, model: TableModel, evidence: Evidence | None = None, inputs: Sequence[Path] = ()) -> None:
        self.table_model, self._evidence, self._inputs = model, evidence, inputs
        recipe, findings = model.model.recipe, model.findings
        self.degree, self.ridge = recipe.terms.degree, recipe.objective.alpha
        self.verdict, self.next_step = findings.verdict.verdict, findings.verdict.next_step
        self.train_r2, self.cv_r2, self.notes = findings.train_r2, findings.verdict.cv_r2, findings.notes

    def __repr__(self) -> str:
        return as_text(fit_screen(self.table_model))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_evidence": None}  # a pickle should not carry rows away

    def to_dict(self) -> dict[str, Any]:
        """What `fitline fit --json` prints."""
        return as_json(self.table_model)

    def summary(self) -> Summary:
        from fitline.estimators.results import Summary

        return Summary(**vars(self.table_model.statistics))

    def predict(self, table: Any, **reading: Any) -> Array:
        """One prediction for each row, in the target's units. A file's empty lines are not rows."""
        model, preparation = self.table_model.model, self.table_model.preparation
        with using.opened(self.table_model, table, read_options(reading), with_target=False) as opened:
            frames = opened.batches([column.name for column in preparation.columns])
            values = [model.curve(Rows(preparation.features(frame)[0]))[:, 0] for frame in frames]
        return preparation.in_target_units(np.concatenate(values))

    def predict_table(self, table: Any, level: float = 0.95, **reading: Any) -> pl.DataFrame:
        """The table's columns, then prediction, lower, upper and flag."""
        with using.opened(self.table_model, table, read_options(reading), with_target=False) as opened:
            return pl.concat(using.predictions(self.table_model, opened, level), how="vertical_relaxed")

    def predict_interval(self, table: Any, level: float = 0.95, **reading: Any) -> tuple[Array, Array]:
        predicted = self.predict_table(table, level, **reading)
        return predicted["lower"].to_numpy(), predicted["upper"].to_numpy()

    def extrapolates(self, table: Any, **reading: Any) -> Array:
        """True where `predict_table` has a flag."""
        return self.predict_table(table, **reading)["flag"].is_not_null().to_numpy()

    def score(self, table: Any, **reading: Any) -> float:
        """R², in the target's units."""
        with using.opened(self.table_model, table, read_options(reading), with_target=True) as opened:
            return using.errors(self.table_model, opened)[0].r2

    def update(self, table: Any, **reading: Any) -> TableFit:
        """A model with these rows too, under the same degree, penalty and preparation."""
        with using.opened(self.table_model, table, read_options(reading), with_target=True) as opened:
            return TableFit(using.updated(self.table_model, opened)[0], inputs=[*self._inputs, *opened.paths])

    def save(self, path: PathLike) -> None:
        check_output(path, self._inputs)
        write_document(path, "table", dump_table_model(self.table_model))

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML file with the verdict, plots, coefficients and notes."""
        from fitline.tables.exhibits import exhibits
        from fitline.views.report import report_html  # Matplotlib is slow to import

        if not self._evidence:
            raise InputError(
                "A report needs the training rows, which a loaded or updated model does not hold. Fit again."
            )
        check_output(path, self._inputs)
        page = report_html(self.table_model, exhibits(self.table_model, self._evidence))
        with writing(path) as file:
            file.write(page.encode())
