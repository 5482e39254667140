"""`fitline compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fitline.cli import shared


def compare(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Files written by `fitline fit --model`.")],
    form: Annotated[
        str, Option("--format", metavar="text|markdown|latex|json", help="How to print the table.")
    ] = "text",
    as_json: shared.Json = False,
) -> None:
    """Set saved models side by side: coefficients, errors, rows and scores."""
    from fitline.api.tables import load_table_fit
    from fitline.core.checks import one_of
    from fitline.views import comparison
    from fitline.views.summary import Grid

    one_of("--format", form, ("text", "markdown", "latex", "json"))
    stems = [path.stem for path in models]
    names = stems if len(set(stems)) == len(stems) else map(str, models)
    named = [(name, load_table_fit(path).model) for name, path in zip(names, models, strict=True)]
    if as_json or form == "json":
        shared.emit(comparison.comparison_json(named))
        return
    coefficients, facts = comparison.comparison(named)
    if form == "text":
        gap = [[""] * len(facts.header)] if coefficients.rows else []
        shared.emit(Grid(facts.header, coefficients.rows + gap + facts.rows))
    else:
        print((comparison.as_markdown if form == "markdown" else comparison.as_latex)(coefficients, facts), flush=True)
