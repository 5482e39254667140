"""What a table's fit found, worded once for the terminal, the report and JSON."""

import numpy as np

from fitline.inference.statistics import Statistics
from fitline.notes import counted
from fitline.selection.search import READABLE_TERMS
from fitline.storage.fields import Document, plain
from fitline.views.summary import Grid
from fitline.views.text import number, printable, score
from fitline.views.wording import as_flag, sentence, validation_label
from fitline.workflow.table_model import TableModel

_MOST_IN_EQUATION = 11


def description(model: TableModel) -> str:
    spec, preparation = model.fit.spec, model.preparation
    dropped = f" ({model.findings.rows_dropped:,} dropped)" if model.findings.rows_dropped else ""
    penalty = f"{spec.penalty.name} {number(spec.strength, 3)}" if spec.penalty else "no penalty"
    return (
        f"{printable(preparation.fitted_name)} from {counted(len(preparation.columns), 'column')} and "
        f"{counted(model.fit.seen.rows, 'row')}{dropped}: degree {spec.degree}, "
        f"{counted(spec.terms.size - 1, 'term')}, {penalty}"
    )


def score_grid(model: TableModel) -> Grid:
    found = model.findings
    training, held_out, verdict = found.training, found.held_out.in_units, found.verdict
    return Grid(
        ["", "R² (log scale)" if model.preparation.log_target else "R²", "RMSE", "MAE"],
        [
            ["training", score(training.r2), number(training.rmse), number(training.mae)],
            [
                f"cross-validated ({printable(validation_label(found.validation))})",
                f"{score(verdict.cv_r2)} ± {score(verdict.cv_r2_std)}",
                number(held_out.rmse),
                number(held_out.mae),
            ],
        ],
    )


def degree_grid(model: TableModel) -> Grid:
    """Degrees run across, to take little height."""
    rows, own = model.findings.by_degree, model.fit.spec.degree

    def short(value: float) -> str:
        return f"{value:.3f}" if value > -1 else "< -1"

    return Grid(
        ["degree", *(f"[{row.degree}]" if row.degree == own else str(row.degree) for row in rows)],
        [["train R²", *(short(row.train_r2) for row in rows)], ["CV R²", *(short(row.cv_r2) for row in rows)]],
    )


def readable(model: TableModel) -> tuple[str, Statistics]:
    """The coefficients worth showing a person, and their heading."""
    spec = model.fit.spec
    is_short = spec.degree == 1 or spec.terms.size <= READABLE_TERMS
    if is_short and model.fit.is_least_squares:
        return "Coefficients", model.statistics
    why = "is penalised" if is_short else "has too many terms to read"
    return f"Coefficients of the plain degree-1 fit, as a guide (the model itself {why})", model.line_statistics


def strongest(statistics: Statistics, most: int) -> list[int]:
    """The intercept and the terms with the largest |t|, in their own order."""
    strength = np.nan_to_num(abs(statistics.t), nan=-1)
    strength[0] = np.inf
    return sorted(np.argsort(-strength, kind="stable")[:most].tolist())


def _has_equation(model: TableModel) -> bool:
    return model.fit.is_least_squares and model.fit.spec.terms.size <= _MOST_IN_EQUATION


def equation(model: TableModel) -> str | None:
    if not _has_equation(model):
        return None
    names = ["", *(f" × {printable(name)}" for name in model.term_names)]
    parts = [
        f"{'-' if coefficient < 0 else '+'} {abs(coefficient):.{model.equation_digits}g}{name}"
        for name, coefficient in zip(names, model.fit.predictor.coefficients[:, 0], strict=True)
        if coefficient
    ]
    right = " ".join(parts) or "+ 0"
    right = right[2:] if right.startswith("+") else "-" + right[2:]
    return f"{printable(model.preparation.fitted_name)} = {right}"


def beyond_range(model: TableModel) -> str | None:
    """What a curved model does beyond its training range, in full where there is an equation to complete."""
    if model.fit.spec.degree == 1:
        return None
    if not (continuation := model.fit.predictor.continuation):
        return "Beyond the training range, the curve is followed."
    if not _has_equation(model):
        return "Beyond the training range, the model goes on from the nearest end along a straight line."
    digits, names = model.equation_digits, model.preparation.names
    columns = [(printable(names[j]), j) for j in model.preparation.number_places.values()]
    spans = [
        f"{name} from {continuation.low[j]:.{digits}g} to {continuation.high[j]:.{digits}g}" for name, j in columns
    ]
    slopes = [f"{continuation.slopes[j, 0]:.6g} per unit of {name}" for name, j in columns]
    return (
        f"The equation holds for {' and '.join(spans)}. Beyond that range, the model goes on from the nearest end "
        f"along a straight line, by {' and '.join(slopes)}."
    )


def as_json(model: TableModel) -> Document:
    spec, found, verdict = model.fit.spec, model.findings, model.findings.verdict
    document: Document = plain(
        {
            "target": model.preparation.target,
            "log_target": model.preparation.log_target,
            "features": [column.name for column in model.preparation.columns],
            "rows_used": model.fit.seen.rows,
            "rows_dropped": found.rows_dropped,
            "degree": spec.degree,
            "ridge": float(spec.objective.alpha),
            "terms": spec.terms.size - 1,
            "extrapolation": spec.extrapolation if spec.degree > 1 else "polynomial",
            "continuation": _continuation(model),
            "verdict": verdict.verdict,
            "evidence": sentence(verdict.evidence, as_flag),
            "next_step": sentence(verdict.next_step, as_flag),
            "validation": validation_label(found.validation),
            "train_r2": found.training.r2,
            "train_rmse": found.training.rmse,
            "train_mae": found.training.mae,
            "cv_r2": verdict.cv_r2,
            "cv_r2_std": verdict.cv_r2_std,
            "cv_rmse": found.held_out.in_units.rmse,
            "cv_mae": found.held_out.in_units.mae,
            "scores_by_degree": [row._asdict() for row in found.by_degree],
            "notes": [sentence(note, as_flag) for note in found.all_notes],
            "coefficients": _coefficients(model.statistics),
            "linear_coefficients": _coefficients(model.line_statistics),
        }
    )
    return document


def _continuation(model: TableModel) -> list[Document] | None:
    if not (line := model.fit.predictor.continuation):
        return None
    rows = zip(model.preparation.names, line.low, line.high, line.slopes[:, 0], strict=True)
    return [{"name": name, "low": low, "high": high, "slope": slope} for name, low, high, slope in rows]


def _coefficients(statistics: Statistics) -> list[Document]:
    rows = zip(statistics.names, statistics.coef, statistics.std_error, statistics.t, statistics.p, strict=True)
    return [{"name": name, "estimate": b, "std_error": error, "t": t, "p": p} for name, b, error, t, p in rows]
