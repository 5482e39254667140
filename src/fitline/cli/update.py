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
    force: Annotated[
        bool, Option("--force", help="Add rows that the model does not describe, or seems to hold already.")
    ] = False,
    as_json: shared.Json = False,
    sheet: shared.Sheet = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    dates: shared.Dates = None,
    na: shared.Na = None,
) -> None:
    """Add rows to a saved model, keeping its degree and penalty."""
    reading = shared.reading(locals())
    from fitline.api.tables import load_table_fit

    before = load_table_fit(model)
    output = output or model
    with shared.progress_bar() as progress:
        after = before.update(files, force=force, progress=progress, outputs=[output], **reading)
    after.save(output)
    shared.emit_fit(after, as_json)
    shared.tell(f"Added {after.rows - before.rows:,} rows, and wrote {output}")
