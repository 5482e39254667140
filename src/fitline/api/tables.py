"""`fit`: from a table to a model, a verdict and a report. The command line calls the same."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import polars as pl

from fitline.core.checks import switch
from fitline.core.cluster import connected
from fitline.core.progress import Progress, quietly
from fitline.core.types import Array
from fitline.diagnostics.components import Component
from fitline.errors import DataWarning, InputError
from fitline.features.roles import ColumnRef
from fitline.notes import Note
from fitline.reading import Expected, ReadOptions, open_table
from fitline.storage.atomic import PathLike, Snapshot, check_output, writing
from fitline.storage.fields import Document
from fitline.storage.file import reading_document, write_document
from fitline.storage.predictions import write_csv, write_table
from fitline.storage.table import dump_table_model, load_table_model
from fitline.views.findings import as_json
from fitline.views.groups import group_frame
from fitline.views.screen import fit_screen
from fitline.views.summary import as_text
from fitline.views.wording import as_keyword, sentence
from fitline.workflow import use_table
from fitline.workflow.fit_table import TrainingRows, fit_table
from fitline.workflow.options import FitOptions
from fitline.workflow.table_model import TableModel

if TYPE_CHECKING:
    from fitline.estimators.results import Summary


def fit(
    table: Any,
    target: ColumnRef | None = None,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = quietly,
    outputs: Sequence[PathLike] = (),
    **options: Any,
) -> TableFit:
    """Read a table, prepare its columns, choose a polynomial or the adaptive model, and fit.

    table: a path, a glob pattern, a list of paths, or a pandas, Polars, Arrow or Dask data frame.
    target: the column to predict, by header or 1-based number. A `formula` names its own.
    options: the flags of `fitline fit` by name, such as `degree=2`, `drop=["id"]`, `log_target=True`,
        `intercept=False` or `sep=";"`.
    outputs: files that the caller means to write, which are checked before any long work.
    """
    known = {field.name for field in fields(FitOptions)}
    fitting = FitOptions(target, **_listed({name: options.pop(name) for name in known & set(options)}))
    remote = scheduler is not None or workers is not None
    measures = [name for name in (target, fitting.weight) if name is not None]
    with open_table(table, read_options(options), Expected(measures)) as opened:
        _check_outputs(outputs, opened.paths)
        with connected(scheduler, workers) if remote else nullcontext():
            model, training = fit_table(opened, fitting, progress, remote)
    return TableFit(model, training=training, inputs=opened.paths)


def load_table_fit(path: PathLike) -> TableFit:
    with reading_document(path) as (document, snapshot):
        kind = document["kind"]
        if kind == "table":
            return TableFit.from_document(document, snapshot)
    raise InputError(f"{path} holds a {kind}, which takes arrays and not tables. Open it with fitline.load in Python.")


def _check_outputs(outputs: Sequence[PathLike], inputs: Sequence[Path]) -> None:
    for i, output in enumerate(outputs):
        check_output(output, [*inputs, *outputs[:i]])


def read_options(options: dict[str, Any]) -> ReadOptions:
    if unknown := set(options) - {field.name for field in fields(ReadOptions)}:
        raise InputError(
            f"There is no option {min(unknown)!r}. The options are the flags that `fitline fit --help` lists."
        )
    return ReadOptions(**_listed(options))


def _listed(options: dict[str, Any]) -> dict[str, Any]:
    """Options that take several values also take one, or None."""
    for name in {"features", "drop", "categorical", "na", "absorb", "reference"} & set(options):
        value = options[name]
        if isinstance(value, Mapping):
            value = [f"{column}={level}" for column, level in value.items()]
        options[name] = () if value is None else (value,) if isinstance(value, (str, int)) else tuple(value)
    return options


def _warn_of(notes: list[Note]) -> None:
    for note in notes:
        warnings.warn(sentence(note), DataWarning, stacklevel=3)


class TableFit:
    """The model of a table. Its methods take any table that `fit` does, and its reading options."""

    def __init__(
        self,
        model: TableModel,
        *,
        training: TrainingRows | None = None,
        inputs: Sequence[Path] = (),
        file: Snapshot | None = None,
        is_updated: bool = False,
    ) -> None:
        self.model = model
        self._training = training
        self._inputs = inputs  # the tables that it was fitted on, which no output may replace
        self._file = file  # that it, or the model that it updates, was last read from or saved to
        self._is_updated = is_updated
        findings = model.findings
        self.rows = model.fit.seen.rows
        self.method = model.method
        self.degree = model.degree
        self.ridge, self.lasso = model.strengths
        self.outliers = list(findings.outliers.worst)
        self.verdict = findings.verdict.verdict
        self.next_step = sentence(findings.verdict.next_step)
        self.train_r2 = findings.training.r2
        self.cv_r2 = findings.verdict.cv_r2
        self.notes = [sentence(note) for note in findings.all_notes]

    @classmethod
    def from_document(cls, document: Document, file: Snapshot) -> TableFit:
        return cls(load_table_model(document), file=file)

    def __repr__(self) -> str:
        return as_text(fit_screen(self.model, as_keyword))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_training": None}  # a pickle should not carry rows away

    def to_dict(self) -> dict[str, Any]:
        """What `fitline fit --json` prints."""
        return as_json(self.model)

    @property
    def components(self) -> list[Component]:
        """Each curve and product of an adaptive model, the largest first. A polynomial has none."""
        return list(self.model.components)

    @property
    def groups(self) -> pl.DataFrame | None:
        """With `by`, a row for each group and term: its estimate, standard error and tests, and its group's scores."""
        return group_frame(self.model) if self.model.groups else None

    def summary(self) -> Summary:
        from fitline.estimators.results import Summary

        if self.model.groups:
            raise InputError("This model has coefficients for each group. Read them from its `groups`.")
        return Summary(**vars(self.model.statistics))

    def predict(self, table: Any, **reading: Any) -> Array:
        """One prediction for each row, in the target's units. A file's empty lines are not rows."""
        with use_table.opened(self.model, table, read_options(reading), with_target=False) as opened:
            values, notes = use_table.predict(self.model, opened)
        _warn_of(notes)
        return values

    def predict_table(self, table: Any, level: float = 0.95, **reading: Any) -> pl.DataFrame:
        """The table's columns, then prediction, lower, upper and flag."""
        with use_table.opened(self.model, table, read_options(reading), with_target=False) as opened:
            predicted = pl.concat(use_table.prediction_frames(self.model, opened, level), how="vertical_relaxed")
        _warn_of(opened.remarks.notes)
        return predicted

    def write_predictions(
        self, table: Any, output: Path | BinaryIO, level: float = 0.95, *, progress: Progress = quietly, **reading: Any
    ) -> list[Note]:
        """Stream what `predict_table` gives to a file, or as CSV to an open one. Returns the notes on the table."""
        with use_table.opened(self.model, table, read_options(reading), with_target=False) as opened:
            frames = use_table.prediction_frames(self.model, opened, level, progress)
            if isinstance(output, Path):
                check_output(output, [self._file.path, *opened.paths] if self._file else opened.paths)
                write_table(frames, output)
            else:
                write_csv(frames, output)
                output.flush()
        return opened.remarks.notes

    def predict_interval(self, table: Any, level: float = 0.95, **reading: Any) -> tuple[Array, Array]:
        predicted = self.predict_table(table, level, **reading)
        return predicted["lower"].fill_null(-inf).to_numpy(), predicted["upper"].fill_null(inf).to_numpy()

    def extrapolates(self, table: Any, **reading: Any) -> Array:
        """True where `predict_table` has a flag."""
        return self.predict_table(table, **reading)["flag"].is_not_null().to_numpy()

    def measure(self, table: Any, *, progress: Progress = quietly, **reading: Any) -> use_table.Measured:
        """The errors in the target's units, and the notes on the table."""
        with use_table.opened(self.model, table, read_options(reading), with_target=True) as opened:
            return use_table.measure(self.model, opened, progress)

    def score(self, table: Any, **reading: Any) -> float:
        """R², in the target's units."""
        errors, notes = self.measure(table, **reading)
        _warn_of(notes)
        return errors.r2

    def update(
        self,
        table: Any,
        *,
        force: bool = False,
        progress: Progress = quietly,
        outputs: Sequence[PathLike] = (),
        **reading: Any,
    ) -> TableFit:
        """A model with these rows too, at the same degree and penalty.

        force: add even rows that the model plainly does not describe, or seems to hold already.
        """
        from fitline.workflow.update_table import update_table  # which the other commands need not wait for

        constants = [constant.column for constant in self.model.origin.constants]
        with use_table.opened(self.model, table, read_options(reading), with_target=True, optional=constants) as opened:
            _check_outputs(outputs, opened.paths)
            model = update_table(self.model, opened, switch("force", force), progress)
        return TableFit(model, inputs=[*self._inputs, *opened.paths], file=self._file, is_updated=True)

    def save(self, path: PathLike) -> None:
        """Write the model file. An update never replaces its own file if another has changed that meanwhile."""
        check_output(path, self._inputs)
        saved = write_document(path, "table", dump_table_model(self.model), self._file if self._is_updated else None)
        if not self._file or self._file.path == saved.path:
            self._file = saved

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML file with the verdict, plots, coefficients and notes."""
        from fitline.views.report import report_html  # Matplotlib is slow to import
        from fitline.workflow.report_data import report_data

        if not self._training:
            raise InputError(
                "A report needs the training rows, which a loaded or updated model does not hold. Fit again."
            )
        check_output(path, self._inputs)
        page = report_html(self.model, report_data(self.model, self._training))
        with writing(path) as file:
            file.write(page.encode())
