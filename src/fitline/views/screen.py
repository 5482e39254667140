"""A table's fit on one terminal screen."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fitline.selection.scores import ErrorSums
from fitline.selection.search import READABLE_TERMS
from fitline.views import findings
from fitline.views.summary import Grid, coefficient_grid
from fitline.views.text import number, printable, score
from fitline.views.wording import HEADLINES, Dialect, sentence
from fitline.workflow.table_model import TableModel

_COLOURS = {"good": "green", "needs_more_data": "yellow", "weak": "yellow"}


def fit_screen(model: TableModel, dialect: Dialect) -> Group:
    verdict = model.findings.verdict
    heading, statistics, ranked, measure = findings.readable(model)
    shown = sorted(ranked[:READABLE_TERMS])
    headline = HEADLINES[verdict.verdict] + ". ", f"bold {_COLOURS.get(verdict.verdict, 'red')}"
    parts: list[RenderableType] = [
        Text(findings.description(model)),
        "",
        Text.assemble(headline, printable(sentence(verdict.evidence, dialect))),
        Text.assemble(("Next: ", "bold"), printable(sentence(verdict.next_step, dialect))),
        "",
        findings.score_grid(model),
        "",
        findings.degree_grid(model),
        "",
    ]
    if rule := findings.beyond_range(model):
        parts.append(Text(rule))
    equation = findings.equation(model)
    parts.append(Text(equation) if equation else Text(heading, "bold"))
    parts.append(coefficient_grid(statistics, shown, brief=True))
    if hidden := len(ranked) - len(shown):
        parts.append(Text(f"and {hidden:,} with a smaller {measure}; --json lists all", "dim"))
    if notes := model.findings.all_notes:
        parts += ["", Text("Notes", "bold"), _bullets([sentence(note, dialect) for note in notes])]
    return Group(*parts)


def _bullets(sentences: list[str]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column()
    table.add_column(overflow="fold")
    for each in sentences:
        table.add_row("-", Text(printable(each)))
    return table


def score_screen(errors: ErrorSums) -> Grid:
    figures = [score(errors.r2), number(errors.mse), number(errors.rmse), number(errors.mae)]
    return Grid(["rows", "R²", "MSE", "RMSE", "MAE"], [[f"{errors.rows:,}", *figures]])


def score_json(errors: ErrorSums) -> dict[str, float]:
    return {"rows": errors.rows, "r2": errors.r2, "mse": errors.mse, "rmse": errors.rmse, "mae": errors.mae}
