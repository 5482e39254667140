"""What a table's fit found, worded once for the terminal, the report and JSON."""

from typing import NamedTuple

import numpy as np

from fitline.adaptive.scales import PLAIN
from fitline.features.preparation import Preparation
from fitline.features.row_filter import row_name
from fitline.fitting.adaptive import AdaptiveFit
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.inference.covariance import CLUSTER, HAC
from fitline.inference.statistics import Statistics
from fitline.notes import counted
from fitline.selection.search import READABLE_TERMS
from fitline.storage.fields import Document, plain
from fitline.views.components import component_json
from fitline.views.groups import groups_json
from fitline.views.summary import Grid
from fitline.views.text import number, printable, score
from fitline.views.wording import as_flag, sentence, validation_label
from fitline.workflow.options import ADAPTIVE
from fitline.workflow.table_model import CODE, Outlier, TableModel

_MOST_IN_EQUATION = 11
_ADAPTIVE_SCORES = "train_r2", "cv_r2", "cv_r2_std"


def description(model: TableModel) -> str:
    preparation = model.preparation
    set_aside = model.findings.outliers.left_out
    counts = {"dropped": model.findings.rows_dropped - set_aside, "set aside": set_aside}
    unused = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return (
        f"{printable(preparation.fitted_name)} from {counted(len(preparation.columns), 'column')} and "
        f"{counted(model.fit.seen.rows, 'row')}{f' ({unused})' if unused else ''}: "
        f"{kind_of(model)}"
    )


def kind_of(model: TableModel) -> str:
    fit, terms = model.fit, counted(model.fit.predictor.size - 1, "term")
    if isinstance(fit, AdaptiveFit):
        scale = fit.predictor.model.scale.name
        return f"adaptive, {counted(len(model.components), 'component')}" + (
            "" if scale == PLAIN else f" on its {scale}"
        )
    if fit.spec.is_sparse:
        terms = f"{len(model.used_terms):,} of {terms}"
    shape = "a formula" if model.preparation.formula else f"degree {model.degree}"
    if model.groups:
        return f"{shape}, {terms} for each of {counted(len(model.groups.index.levels), 'group')}"
    return f"{shape}, {terms}, {_method(fit.spec)}"


def absorbed_line(model: TableModel) -> str | None:
    if not model.absorbed:
        return None
    listed = [f"{index.column} ({counted(len(index.levels), 'level')})" for index, *_ in model.absorbed.categories]
    return printable(f"Absorbed: {', '.join(listed)}. Within R² is {score(model.within_r2) or 'undefined'}.")


def _method(spec: Spec) -> str:
    parts = [f"{spec.penalty.name} {number(spec.strength, 3)}"] if spec.penalty and spec.strength else []
    if spec.penalty and spec.penalty.is_constraint:
        parts.append("none negative")
    if spec.loss:
        parts.append(f"robust ({spec.loss.name})")
    return ", ".join(parts) or "no penalty"


def outlier_grid(model: TableModel, most: int = 20) -> Grid | None:
    rows = [
        [
            printable(row_name(each.row, each.file)),
            printable(each.column, 60),
            each.value if isinstance(each.value, str) else number(each.value, 7),
            each.reason,
            _treatment(model, each),
        ]
        for each in model.findings.outliers.worst[:most]
    ]
    return Grid(["row", "column", "value", "reason", "treatment"], rows) if rows else None


def _treatment(model: TableModel, outlier: Outlier) -> str:
    if outlier.reason == CODE:
        return "read as a gap"
    return "set aside" if model.findings.outliers.are_set_aside else "kept"


def score_grid(model: TableModel) -> Grid:
    found = model.findings
    training, held_out, verdict = found.training, found.held_out.in_units, found.verdict
    which = f"without the {found.outliers.left_out:,} set aside" if found.outliers.left_out else ""
    return Grid(
        [which, _r2_heading(model.preparation), "RMSE", "MAE"],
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


def _r2_heading(preparation: Preparation) -> str:
    if preparation.transform:
        return f"R² of {printable(preparation.fitted_name, 30)}"
    return "R² (log scale)" if preparation.log_target else "R²"


def degree_grid(model: TableModel) -> Grid:
    """Degrees run across, to take little height."""
    scores = {str(row.degree): row for row in model.findings.by_degree}
    if model.findings.adaptive:
        scores[ADAPTIVE] = model.findings.adaptive
    rows, own = scores.values(), ADAPTIVE if model.method == ADAPTIVE else str(model.fit.degree)

    def short(value: float) -> str:
        return f"{value:.3f}" if value > -1 else "< -1"

    return Grid(
        ["degree", *(f"[{name}]" if name == own else name for name in scores)],
        [["train R²", *(short(row.train_r2) for row in rows)], ["CV R²", *(short(row.cv_r2) for row in rows)]],
    )


class Readable(NamedTuple):
    """The coefficients worth showing a person."""

    heading: str
    statistics: Statistics
    ranked: list[int]  # the places of those worth showing: the intercept, then the strongest first
    measure: str  # of that strength


def readable(model: TableModel) -> Readable:
    """For a polynomial."""
    assert isinstance(model.fit, Fit)
    spec = model.fit.spec
    is_short = spec.degree == 1 or spec.terms.size <= READABLE_TERMS
    if spec.is_sparse or not model.line_statistics:
        heading = "Coefficients that are not zero" if spec.is_sparse else "Coefficients"
        # Without an intercept, a term's place among the coefficients is one less.
        ranked = [0, *model.used_terms] if spec.fit_intercept else [term - 1 for term in model.used_terms]
        return Readable(heading, model.statistics, ranked, "effect")
    heading, statistics = "Coefficients", model.statistics
    if spec.penalty or not is_short:
        why = "is penalised" if is_short else "has too many terms to read"
        heading = f"Coefficients of the plain degree-1 fit, as a guide (the model itself {why})"
        statistics = model.line_statistics
    strength = np.nan_to_num(abs(statistics.t), nan=-1)
    strength[0] = np.inf
    ranked = np.argsort(-strength, kind="stable").tolist()
    if model.absorbed:  # the intercept says nothing then, and a note names the terms that the effects explain
        ranked = [place for place in ranked[1:] if statistics.identifiable[place]] or ranked[1:]
    return Readable(heading, statistics, ranked, "|t|")


def _has_equation(model: TableModel, spec: Spec) -> bool:
    if spec.is_sparse:
        return len(model.used_terms) < _MOST_IN_EQUATION
    return not spec.penalty and spec.terms.size <= _MOST_IN_EQUATION


def equation(model: TableModel) -> str | None:
    if isinstance(model.fit, AdaptiveFit) or model.absorbed or not _has_equation(model, model.fit.spec):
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
    if isinstance(model.fit, AdaptiveFit):
        return "Beyond the training range, curves level off, and only the straight part of each goes on for a while."
    if model.fit.spec.degree == 1:
        return None
    if not (continuation := model.fit.predictor.continuation):
        return "Beyond the training range, the curve is followed."
    if not _has_equation(model, model.fit.spec):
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
    fit, found, verdict = model.fit, model.findings, model.findings.verdict
    spec = fit.spec.line if isinstance(fit, AdaptiveFit) else fit.spec
    document: Document = plain(
        {
            "target": model.preparation.target,
            "log_target": model.preparation.log_target,
            "features": [column.name for column in model.preparation.columns],
            "rows_used": model.fit.seen.rows,
            "rows_dropped": found.rows_dropped,
            "rows_set_aside": found.outliers.left_out,
            "outliers": [
                {**each._asdict(), "file": each.file or None, "treatment": _treatment(model, each)}
                for each in found.outliers.worst
            ],
            "method": model.method,
            "formula": model.preparation.formula,
            "degree": model.degree,
            "ridge": model.strengths[0],
            "lasso": model.strengths[1],
            "positive": bool(spec.penalty and spec.penalty.is_constraint),
            "robust": spec.loss is not None,
            "terms": fit.predictor.size - 1,
            "extrapolation": _extrapolation(model),
            "scale": fit.predictor.model.scale.name if isinstance(fit, AdaptiveFit) else PLAIN,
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
            "adaptive_score": found.adaptive and {name: getattr(found.adaptive, name) for name in _ADAPTIVE_SCORES},
            "components": [component_json(component) for component in model.components],
            "notes": [sentence(note, as_flag) for note in found.all_notes],
            **_inference(model),
            "coefficients": _coefficients(model.statistics),
            "linear_coefficients": _coefficients(model.line_statistics) if model.line_statistics else [],
        }
    )
    return document


def _inference(model: TableModel) -> Document:
    tested = model.statistics if model.fit.is_least_squares else model.line_statistics or model.statistics
    categories = model.absorbed.categories if model.absorbed else []
    return {
        "errors": model.errors.kind,
        "errors_column": model.errors.column,
        "clusters": tested.clusters if model.errors.kind == CLUSTER else None,
        "lags": tested.lags if model.errors.kind == HAC else None,
        "joint_tests": [test._asdict() for test in tested.joint_tests],
        "absorbed": [{"column": index.column, "levels": len(index.levels)} for index, *_ in categories],
        "singletons": model.absorbed.singletons if model.absorbed else 0,
        "within_r2": model.within_r2,
        "by": model.groups.index.column if model.groups else None,
        "groups": groups_json(model),
    }


def _extrapolation(model: TableModel) -> str:
    if isinstance(model.fit, AdaptiveFit):
        return "bounded"
    return model.fit.spec.extrapolation if model.fit.degree > 1 else "polynomial"


def _continuation(model: TableModel) -> list[Document] | None:
    if isinstance(model.fit, AdaptiveFit) or not (line := model.fit.predictor.continuation):
        return None
    rows = zip(model.preparation.names, line.low, line.high, line.slopes[:, 0], strict=True)
    return [{"name": name, "low": low, "high": high, "slope": slope} for name, low, high, slope in rows]


def _coefficients(statistics: Statistics) -> list[Document]:
    rows = zip(statistics.names, statistics.coef, statistics.std_error, statistics.t, statistics.p, strict=True)
    return [{"name": name, "estimate": b, "std_error": error, "t": t, "p": p} for name, b, error, t, p in rows]
