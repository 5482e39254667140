"""Saved models side by side, for the terminal, Markdown, LaTeX and JSON."""

import re
from collections.abc import Sequence

import numpy as np

from fitline.storage.fields import Document
from fitline.views.findings import as_json, kind_of
from fitline.views.summary import Grid
from fitline.views.text import number, printable, score
from fitline.views.wording import errors_label, validation_label
from fitline.workflow.options import POLYNOMIAL
from fitline.workflow.table_model import TableModel

type Named = Sequence[tuple[str, TableModel]]

_JSON_KEYS = (
    *("target", "formula", "method", "degree", "rows_used", "errors", "errors_column", "absorbed", "by"),
    *("train_r2", "within_r2", "cv_r2", "cv_rmse", "validation"),
)
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
}


def _has_coefficients(model: TableModel) -> bool:
    """An adaptive model's mean nothing beside another's, and a model of groups has a set for each."""
    return model.method == POLYNOMIAL and not model.groups


def comparison(models: Named) -> tuple[Grid, Grid]:
    """The coefficients, each over its standard error, and then the facts of each model."""
    header = ["", *(printable(name) for name, _ in models)]
    columns = [_coefficients(model) for _, model in models]
    rows = []
    for term in dict.fromkeys(term for column in columns for term in column):
        estimates, errors = zip(*(column.get(term, ("", "")) for column in columns), strict=True)
        rows += [[printable(term), *estimates], *([["", *errors]] if any(errors) else [])]
    facts = [_facts(model) for _, model in models]
    listed = [[name, *(printable(each[name]) for each in facts)] for name in facts[0]]
    return Grid(header, rows), Grid(header, [row for row in listed if any(row[1:])])


def _coefficients(model: TableModel) -> dict[str, tuple[str, str]]:
    if not _has_coefficients(model):
        return {}
    statistics = model.statistics
    rows = zip(statistics.names, statistics.coef, statistics.std_error, statistics.identifiable, strict=True)
    cells = {
        name: (number(estimate), "" if np.isnan(error) else f"({number(error)})")
        if is_known
        else ("not identifiable", "")
        for name, estimate, error, is_known in rows
    }
    if model.absorbed:
        del cells["intercept"]
    return cells


def _facts(model: TableModel) -> dict[str, str]:
    found = model.findings
    has_errors = _has_coefficients(model) and np.isfinite(model.statistics.std_error).any()
    return {
        "target": model.preparation.fitted_name,
        "model": kind_of(model),
        "absorbed": ", ".join(each.category.column for each in model.absorbed.categories) if model.absorbed else "",
        "errors": errors_label(model.statistics) if has_errors else "",
        "rows": f"{model.fit.seen.rows:,}",
        "R²": score(found.training.r2),
        "within R²": score(model.within_r2),
        "held-out R²": score(found.verdict.cv_r2),
        "held-out RMSE": number(found.held_out.in_units.rmse),
        "held out": validation_label(found.validation),
    }


def comparison_json(models: Named) -> Document:
    def described(name: str, model: TableModel) -> Document:
        found = as_json(model)
        coefficients = found["coefficients"] if _has_coefficients(model) else []
        return {"name": name, **{key: found[key] for key in _JSON_KEYS}, "coefficients": coefficients}

    return {"models": [described(name, model) for name, model in models]}


def as_markdown(coefficients: Grid, facts: Grid) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", cell) for cell in cells) + " |"

    rule = "|---|" + "--:|" * (len(facts.header) - 1)
    return "\n".join([line(facts.header), rule, *map(line, coefficients.rows + facts.rows)])


def as_latex(coefficients: Grid, facts: Grid) -> str:
    def cell(text: str) -> str:
        escaped = text.translate(str.maketrans(_LATEX))
        return "$-$" + escaped[1:] if re.match(r"-\d", text) else escaped

    lines = [rf"\begin{{tabular}}{{l{'r' * (len(facts.header) - 1)}}}", r"\hline"]
    for rows in filter(None, ([facts.header], coefficients.rows, facts.rows)):
        lines += [*(" & ".join(map(cell, row)) + r" \\" for row in rows), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])
