"""`fitline update`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fitline.cli import shared


def update(
    model: shared.ModelFile,
    files: shared.Files,
    output: Annotated[
        Path | None, Option("--output", "--model", metavar="OUT.json", help="Save here. Default: replace MODEL.")
    ] = None,
    as_json: shared.Json = False,
    sheet: shared.Sheet = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    dates: shared.Dates = None,
    na: shared.Na = None,
) -> None:
    """Add rows to a saved model, keeping its degree, penalty and preparation."""
    options = shared.reading(locals())
    from fitline.api.tables import TableFit
    from fitline.storage.atomic import check_output
    from fitline.tables import using

    fit, output = shared.load_table_model(model), output or model
    with using.opened(fit, files, options, with_target=True) as table, shared.progress_bar() as progress:
        check_output(output, table.paths)
        grown, notes = using.updated(fit, table, progress)
    TableFit(grown).save(output)
    shared.emit_fit(grown, as_json)
    shared.tell(*notes, f"Added {grown.model.known.rows - fit.model.known.rows:,} rows, and wrote {output}")
