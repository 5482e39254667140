"""`fitline predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from fitline.cli import shared


def predict(
    model: shared.ModelFile,
    files: shared.Files,
    output: Annotated[
        Path | None, Option(metavar="OUT", help="A .csv, .tsv, .gz or .parquet file. Default: standard output.")
    ] = None,
    level: Annotated[float, Option(metavar="SHARE", help="How often an interval should hold the true value.")] = 0.95,
    sheet: shared.Sheet = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    dates: shared.Dates = None,
    na: shared.Na = None,
) -> None:
    """Add prediction, lower, upper and flag to each row."""
    reading = shared.reading(locals())
    from fitline.api.tables import load_table_fit
    from fitline.core.progress import quietly

    result = load_table_fit(model)
    destination = output if output and output != Path("-") else sys.stdout.buffer
    shares_terminal = destination is sys.stdout.buffer and sys.stdout.isatty()
    with nullcontext(quietly) if shares_terminal else shared.progress_bar() as progress:
        notes = result.write_predictions(files, destination, level, progress=progress, **reading)
    shared.tell(*notes)
