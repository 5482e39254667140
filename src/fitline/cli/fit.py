"""`fitline fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fitline.cli import shared
from fitline.errors import InputError


def fit(
    files: shared.Files,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to predict, by name or 1-based number.")
    ] = None,
    formula: Annotated[
        str | None, Option(metavar="F", help="The model, such as 'log(y) ~ x + I(x**2) + type'.")
    ] = None,
    method: Annotated[
        str, Option(metavar="auto|polynomial|adaptive", help="The kind of model. Default: the better of the two.")
    ] = "auto",
    degree: Annotated[
        int | None, Option(metavar="N", help="Plain least squares at this degree. Default: chosen for you.")
    ] = None,
    ridge: Annotated[
        float | None, Option(metavar="A", help="The ridge penalty. Default: chosen for you, or 0 with --degree.")
    ] = None,
    lasso: Annotated[
        str | None, Option(metavar="A|auto", help="A lasso penalty, which leaves out the terms that add little.")
    ] = None,
    positive: Annotated[bool, Option("--positive", help="Allow no negative coefficient but the intercept.")] = False,
    robust: Annotated[bool, Option("--robust", help="Give less weight to large errors, and none to far ones.")] = False,
    keep_outliers: Annotated[
        bool, Option("--keep-outliers", help="Do not set gross errors aside, or read codes such as -999 as gaps.")
    ] = False,
    model: Annotated[Path | None, Option(metavar="OUT.json", help="Save the model.")] = None,
    report: Annotated[Path | None, Option(metavar="OUT.html", help="Write a report with plots.")] = None,
    as_json: shared.Json = False,
    features: Annotated[list[str] | None, Option(metavar="A,B", help="Use only these columns.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Leave out these columns.")] = None,
    categorical: Annotated[list[str] | None, Option(metavar="A,B", help="Treat these columns as categories.")] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Weigh each row by this column.")] = None,
    group: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Rows that share a value are one cluster, in folds and errors.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Score on later rows, and give Newey–West errors.")
    ] = None,
    errors: Annotated[
        str | None,
        Option(metavar="classical|robust|cluster|hac", help="Standard errors. Default: by --group or --time if given."),
    ] = None,
    reference: Annotated[
        list[str] | None, Option(metavar="COLUMN=LEVEL", help="The level to compare others with.")
    ] = None,
    absorb: Annotated[
        list[str] | None, Option(metavar="A,B", help="Take out an effect for each level of these.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Fit the same model to each group of this column.")] = None,
    shuffle: Annotated[
        bool, Option("--shuffle", help="Score on shuffled folds, even if the rows are a series.")
    ] = False,
    missing: Annotated[str, Option(metavar="median|drop", help="Fill gaps, or drop their rows.")] = "median",
    log_target: Annotated[bool, Option("--log-target", help="Fit the logarithm of the target.")] = False,
    no_intercept: Annotated[bool, Option("--no-intercept", help="Fit through the origin.")] = False,
    solver: Annotated[
        str, Option(metavar="normal|gd|sgd", help="Exact, or by batch or stochastic descent.")
    ] = "normal",
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", help="The step of descent. Default: chosen for you.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of the folds and of any sample.")] = 0,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Read and fit on this Dask cluster.")] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Start a local Dask cluster of this size.")] = None,
    sheet: shared.Sheet = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    dates: shared.Dates = None,
    na: shared.Na = None,
) -> None:
    """Fit a table, and say how good the fit is."""
    reading = shared.reading(locals())
    if group and len(group) > 1:
        raise InputError("--group takes one column: errors are clustered one way. Choose the coarser one.")
    from fitline.api import tables

    outputs = [path for path in (model, report) if path]
    with shared.progress_bar() as progress:
        result = tables.fit(
            files,
            target,
            formula=formula,
            errors=errors,
            reference=reference,
            absorb=absorb,
            by=by,
            method=method,
            degree=degree,
            ridge=ridge,
            lasso=_number_or_word(lasso),
            positive=positive,
            robust=robust,
            keep_outliers=keep_outliers,
            features=features,
            drop=drop,
            categorical=categorical,
            weight=weight,
            group=group[0] if group else None,
            time=time,
            shuffle=shuffle,
            missing=missing,
            log_target=log_target,
            intercept=not no_intercept,
            solver=solver,
            learning_rate=learning_rate,
            seed=seed,
            scheduler=scheduler,
            workers=workers,
            progress=progress,
            outputs=outputs,
            **reading,
        )
        if model:
            result.save(model)
        if report:
            progress("Drawing the report", None)
            result.report(report)
    shared.emit_fit(result, as_json)
    shared.tell(*(f"Wrote {path}" for path in outputs))


def _number_or_word(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
