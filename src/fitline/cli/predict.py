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
    options = shared.reading(locals())
    from fitline.core.progress import quietly
    from fitline.storage.atomic import check_output
    from fitline.tables import using, writing

    fit, output = shared.load_table_model(model), None if output == Path("-") else output
    bar = shared.progress_bar() if output or not sys.stdout.isatty() else nullcontext(quietly)
    with using.opened(fit, files, options, with_target=False) as table, bar as progress:
        frames = using.predictions(fit, table, level, progress)
        if output:
            check_output(output, [model, *table.paths])
            writing.write_table(frames, output)
        else:
            writing.write_csv(frames, sys.stdout.buffer)
            sys.stdout.flush()
    shared.tell(*table.notes)
