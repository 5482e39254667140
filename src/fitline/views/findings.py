"""What a table's fit found, worded once for the terminal, the report and JSON."""

from typing import Any

import numpy as np

from fitline.analysis.inference import Statistics
from fitline.analysis.search import READABLE_TERMS
from fitline.storage.file import plain
from fitline.tables.model import TableModel
from fitline.views.summary import Grid
from fitline.views.text import number, printable, score

_MOST_IN_EQUATION = 11


def description(fit: TableModel) -> str:
    recipe, found = fit.model.recipe, fit.findings
    alpha, terms = recipe.objective.alpha, recipe.terms.size - 1
    dropped = f" ({found.rows_dropped:,} dropped)" if found.rows_dropped else ""
    return (
        f"{printable(fit.preparation.fitted_name)} from {_count(len(fit.preparation.columns), 'column')} and "
        f"{_count(fit.model.known.rows, 'row')}{dropped}: degree {recipe.terms.degree}, {_count(terms, 'term')}, "
        f"{f'ridge {number(alpha, 3)}' if alpha else 'no penalty'}"
    )


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def score_grid(fit: TableModel) -> Grid:
    found = fit.findings
    verdict = found.verdict
    return Grid(
        ["", "R² (log scale)" if fit.preparation.log_target else "R²", "RMSE", "MAE"],
        [
            ["training", score(found.train_r2), number(found.train_rmse), number(found.train_mae)],
            [
                f"cross-validated ({printable(found.validation)})",
                f"{score(verdict.cv_r2)} ± {score(verdict.cv_r2_std)}",
                number(found.cv_rmse),
                number(found.cv_mae),
            ],
        ],
    )


def degree_grid(fit: TableModel) -> Grid:
    """Degrees run across, to take little height."""
    rows, own = fit.findings.by_degree, fit.model.recipe.terms.degree

    def short(value: float) -> str:
        return f"{value:.3f}" if value > -1 else "< -1"

    return Grid(
        ["degree", *(f"[{row.degree}]" if row.degree == own else str(row.degree) for row in rows)],
        [["train R²", *(short(row.train_r2) for row in rows)], ["CV R²", *(short(row.cv_r2) for row in rows)]],
    )


def readable(fit: TableModel) -> tuple[str, Statistics]:
    """The coefficients worth showing a person, and their heading."""
    recipe = fit.model.recipe
    if not recipe.objective.alpha and (recipe.terms.degree == 1 or recipe.terms.size <= READABLE_TERMS):
        return "Coefficients", fit.statistics
    why = (
        "is penalised"
        if recipe.terms.size <= READABLE_TERMS or recipe.terms.degree == 1
        else "has too many terms to read"
    )
    return f"Coefficients of the plain degree-1 fit, as a guide (the model itself {why})", fit.line_statistics


def strongest(statistics: Statistics, most: int) -> list[int]:
    """The intercept and the terms with the largest |t|, in their own order."""
    strength = np.nan_to_num(abs(statistics.t), nan=-1)
    strength[0] = np.inf
    return sorted(np.argsort(-strength, kind="stable")[:most].tolist())


def equation(fit: TableModel) -> str | None:
    recipe = fit.model.recipe
    if recipe.objective.alpha or recipe.terms.size > _MOST_IN_EQUATION:
        return None
    names = ["", *(f" × {printable(name)}" for name in fit.term_names)]
    coefficients = fit.model.solution.polynomial.coefficients[:, 0]
    parts = [
        f"{'-' if c < 0 else '+'} {abs(c):.{fit.equation_digits}g}{name}"
        for name, c in zip(names, coefficients, strict=True)
        if c
    ]
    right = " ".join(parts) or "+ 0"
    return f"{printable(fit.preparation.fitted_name)} = {right[2:] if right[0] == '+' else '-' + right[2:]}"


def as_json(fit: TableModel) -> dict[str, Any]:
    found, recipe = fit.findings, fit.model.recipe
    verdict = found.verdict

    def coefficients(s: Statistics) -> list[dict[str, Any]]:
        keys = "name", "estimate", "std_error", "t", "p"
        return [dict(zip(keys, row, strict=True)) for row in zip(s.names, s.coef, s.std_error, s.t, s.p, strict=True)]

    result: dict[str, Any] = plain(
        {
            "target": fit.preparation.target,
            "log_target": fit.preparation.log_target,
            "features": [column.name for column in fit.preparation.columns],
            "rows_used": fit.model.known.rows,
            "rows_dropped": found.rows_dropped,
            "degree": recipe.terms.degree,
            "ridge": recipe.objective.alpha,
            "terms": recipe.terms.size - 1,
            "verdict": verdict.verdict,
            "evidence": verdict.evidence,
            "next_step": verdict.next_step,
            "validation": found.validation,
            "train_r2": found.train_r2,
            "train_rmse": found.train_rmse,
            "train_mae": found.train_mae,
            "cv_r2": verdict.cv_r2,
            "cv_r2_std": verdict.cv_r2_std,
            "cv_rmse": found.cv_rmse,
            "cv_mae": found.cv_mae,
            "scores_by_degree": [row._asdict() for row in found.by_degree],
            "notes": found.notes,
            "coefficients": coefficients(fit.statistics),
            "linear_coefficients": coefficients(fit.line_statistics),
        }
    )
    return result
