"""A table's fit on one terminal screen."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fitline.inference.covariance import ROBUST
from fitline.selection.scores import ErrorSums
from fitline.selection.search import READABLE_TERMS
from fitline.views import findings
from fitline.views.components import component_grid
from fitline.views.groups import group_grid
from fitline.views.summary import Grid, coefficient_grid, errors_line, joint_grid
from fitline.views.text import number, printable, score
from fitline.views.wording import HEADLINES, Dialect, sentence
from fitline.workflow.options import ADAPTIVE
from fitline.workflow.table_model import TableModel

_MOST_COMPONENTS, _MOST_JOINT, _MOST_GROUPS, _MOST_GROUP_TERMS = 10, 6, 20, 4
_COLOURS = {"good": "green", "needs_more_data": "yellow", "weak": "yellow"}


def fit_screen(model: TableModel, dialect: Dialect) -> Group:
    verdict = model.findings.verdict
    headline = HEADLINES[verdict.verdict] + ". ", f"bold {_COLOURS.get(verdict.verdict, 'red')}"
    parts: list[RenderableType] = [
        Text(findings.description(model)),
        "",
        Text.assemble(headline, printable(sentence(verdict.evidence, dialect))),
        Text.assemble(("Next: ", "bold"), printable(sentence(verdict.next_step, dialect))),
        "",
        findings.score_grid(model),
        "",
    ]
    if (model.findings.by_degree or model.findings.adaptive) and not model.preparation.formula:
        parts += [findings.degree_grid(model), ""]
    if rule := findings.beyond_range(model):
        parts.append(Text(rule))
    parts += (_components if model.method == ADAPTIVE else _groups if model.groups else _coefficients)(model)
    if notes := model.findings.all_notes:
        parts += ["", Text("Notes", "bold"), _bullets([sentence(note, dialect) for note in notes])]
    return Group(*parts)


def _coefficients(model: TableModel) -> Iterator[RenderableType]:
    heading, statistics, ranked, measure = findings.readable(model)
    shown, equation = sorted(ranked[:READABLE_TERMS]), findings.equation(model)
    yield Text(equation) if equation else Text(heading, "bold")
    yield coefficient_grid(statistics, shown, brief=True)
    if hidden := len(ranked) - len(shown):
        yield Text(f"and {hidden:,} with a smaller {measure}; --json lists all", "dim")
    yield from map(Text, filter(None, [errors_line(statistics), findings.absorbed_line(model)]))
    if joint := joint_grid(statistics, _MOST_JOINT):
        yield ""
        yield joint


def _groups(model: TableModel) -> Iterator[RenderableType]:
    assert model.groups
    yield group_grid(model, _MOST_GROUPS, _MOST_GROUP_TERMS)
    errors = "robust (HC3)" if model.errors.kind == ROBUST else "classical"
    yield Text(f"Each estimate is given with its standard error, which is {errors}.")
    if len(model.groups.index.levels) > _MOST_GROUPS or len(model.term_names) + model.has_intercept > _MOST_GROUP_TERMS:
        yield Text("These are the first groups and terms; --json lists all", "dim")


def _components(model: TableModel) -> Iterator[RenderableType]:
    if not (shown := model.components[:_MOST_COMPONENTS]):
        return
    yield Text(f"What each component adds to a typical {printable(model.preparation.fitted_name)}", "bold")
    yield component_grid(shown)
    if hidden := len(model.components) - len(shown):
        yield Text(f"and {hidden:,} with a smaller share; --json lists them, and --report draws the curves", "dim")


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
