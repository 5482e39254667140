"""A table's fit on one terminal screen."""

from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from fitline.analysis.scores import Errors
from fitline.analysis.search import READABLE_TERMS
from fitline.analysis.verdict import HEADLINES
from fitline.tables.model import TableModel
from fitline.views import findings
from fitline.views.summary import Grid, coefficient_grid
from fitline.views.text import number, printable, score


def fit_screen(fit: TableModel) -> Group:
    verdict, (heading, statistics) = fit.findings.verdict, findings.readable(fit)
    colour = {"good": "green", "needs_more_data": "yellow"}.get(verdict.verdict, "red")
    shown = findings.strongest(statistics, READABLE_TERMS)
    parts: list[Any] = [
        Text(findings.description(fit)),
        "",
        Text.assemble((HEADLINES[verdict.verdict] + ". ", f"bold {colour}"), verdict.evidence),
        Text.assemble(("Next: ", "bold"), printable(verdict.next_step)),
        "",
        findings.score_grid(fit).for_terminal(),
        "",
        findings.degree_grid(fit).for_terminal(),
        "",
        Text(equation) if (equation := findings.equation(fit)) else Text(heading, "bold"),
        coefficient_grid(statistics, shown, brief=True).for_terminal(),
    ]
    if hidden := len(statistics.names) - len(shown):
        parts.append(Text(f"and {hidden:,} with a smaller |t|; --json lists all", "dim"))
    if fit.findings.notes:
        notes = Table.grid(padding=(0, 1))
        notes.add_column()
        notes.add_column(overflow="fold")
        for note in fit.findings.notes:
            notes.add_row("-", Text(printable(note)))
        parts += ["", Text("Notes", "bold"), notes]
    return Group(*parts)


def score_screen(errors: Errors) -> Table:
    figures = [score(errors.r2), *map(number, (errors.mse, errors.mse**0.5, errors.mae))]
    return Grid(["rows", "R²", "MSE", "RMSE", "MAE"], [[f"{errors.rows:,}", *figures]]).for_terminal()
