"""The arguments and the output that several commands have in common."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from rich.console import RenderableType

    from fitline.api.tables import TableFit
    from fitline.core.progress import Progress
    from fitline.notes import Note

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...",
        help="CSV, TSV, text, gzip, Parquet, xlsx, xls or ods; a quoted pattern; - for standard input.",
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by `fitline fit --model`.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet, by name or number.")]
Sep = Annotated[str | None, Option(metavar="CHAR", help="The separator: a character, tab or space.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1252.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")]
Header = Annotated[int | None, Option(metavar="LINE", help="The line of the column names, or 0 for none.")]
Dates = Annotated[str | None, Option(metavar="dmy|mdy", help="The order of day and month.")]
Na = Annotated[list[str] | None, Option(metavar="MARK", help="Another mark for a missing value. Repeatable.")]


def reading(arguments: dict[str, Any]) -> dict[str, Any]:
    """The reading options among a command's arguments."""
    return {name: arguments[name] for name in ("sheet", "sep", "encoding", "decimal", "header", "dates", "na")}


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, and only at a terminal."""
    from fitline.core.progress import quietly

    if not sys.stderr.isatty():
        yield quietly
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:

        def show(stage: str, done: float | None) -> None:
            if not bar.tasks or bar.tasks[0].description != stage:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(stage, total=None)
            if done is not None:
                bar.update(bar.task_ids[0], total=1, completed=done)

        yield show


def emit(screen: RenderableType | dict[str, Any]) -> None:
    """A dict as JSON, or anything else through Rich."""
    from rich.console import Console

    from fitline.storage.fields import plain
    from fitline.views.summary import as_text

    if isinstance(screen, dict):
        print(json.dumps(plain(screen), indent=2, allow_nan=False), flush=True)
    elif sys.stdout.isatty():
        Console(highlight=False).print(screen, crop=False)
    else:
        print(as_text(screen), flush=True)


def emit_fit(result: TableFit, as_json: bool) -> None:
    from fitline.views.screen import fit_screen
    from fitline.views.wording import as_flag

    emit(result.to_dict() if as_json else fit_screen(result.model, as_flag))


def tell(*remarks: Note | str) -> None:
    """Remarks go to standard error, which keeps standard output fit for a pipe."""
    from fitline.views.text import printable
    from fitline.views.wording import as_flag, sentence

    for remark in remarks:
        print(printable(remark if isinstance(remark, str) else sentence(remark, as_flag)), file=sys.stderr)
