"""A table's model as the parts of a model file, and back."""

import numpy as np

from fitline.core.checks import amount, one_of, whole_number
from fitline.diagnostics.verdict import VERDICTS, Verdict
from fitline.features.growth import Constant
from fitline.features.markers import Intake, Markers
from fitline.fitting.adaptive import AdaptiveFit
from fitline.notes import Note, Option, Value
from fitline.reading import Conventions
from fitline.selection.folds import Validation
from fitline.selection.scores import ErrorSums
from fitline.storage.adaptive import dump_adaptive, is_adaptive, load_adaptive
from fitline.storage.by_level import dump_absorbed, dump_errors, dump_groups, load_absorbed, load_errors, load_groups
from fitline.storage.fields import Document, fields, finite, numbers, optional_text, real, texts, typed
from fitline.storage.fit import dump_fit, load_fit
from fitline.storage.preparation import dump_preparation, load_column, load_preparation
from fitline.workflow.table_model import (
    REASONS,
    DegreeScore,
    Findings,
    HeldOutSums,
    Origin,
    Outlier,
    Outliers,
    TableModel,
    TrainingScores,
)

_VERDICT_SCORES = "train_r2 cv_r2 cv_r2_std gap gain doubling_gain"
_DEGREE_SCORES = "ridge lasso train_r2 cv_r2 cv_r2_std"
_SUMS = "mean total_squares squares absolute"


def dump_table_model(model: TableModel) -> Document:
    document = dump_adaptive(model.fit) if isinstance(model.fit, AdaptiveFit) else dump_fit(model.fit)
    document["predictor"]["preparation"] = dump_preparation(model.preparation)
    return document | {
        "findings": _dump_findings(model.findings),
        "origin": _dump_origin(model.origin),
        "errors": dump_errors(model.errors),
        "line_errors": dump_errors(model.line_errors),
        "absorbed": model.absorbed and dump_absorbed(model.absorbed),
        "groups": model.groups and dump_groups(model.groups),
    }


def load_table_model(document: Document) -> TableModel:
    preparation = load_preparation(document["predictor"]["preparation"])
    fit = load_adaptive(document) if is_adaptive(document) else load_fit(document, preparation)
    if len(preparation.term_roles) != len(fit.seen.ranges.low) or len(fit.margins.target_mean) != 1:
        raise ValueError("the preparation does not match the model")
    return TableModel(
        fit=fit,
        findings=_load_findings(document["findings"]),
        origin=_load_origin(document["origin"]),
        errors=load_errors(document.get("errors"), fit.predictor.size),
        line_errors=load_errors(document.get("line_errors"), 1 + len(preparation.term_roles)),
        absorbed=load_absorbed(document["absorbed"], fit) if document.get("absorbed") else None,
        groups=load_groups(document["groups"], fit) if document.get("groups") else None,
    )


def _dump_findings(findings: Findings) -> Document:
    verdict = findings.verdict
    return {
        "verdict": {
            **fields(verdict, f"verdict best_degree {_VERDICT_SCORES}"),
            "evidence": _dump_note(verdict.evidence),
            "next_step": _dump_note(verdict.next_step),
        },
        "validation": fields(findings.validation, "kind splits column"),
        "training": fields(findings.training, "r2 rmse mae"),
        "held_out": fields(findings.held_out.fitted, f"rows weight {_SUMS}"),
        "held_out_in_units": fields(findings.held_out.in_units, f"rows weight {_SUMS}"),
        "by_degree": [fields(row, f"degree {_DEGREE_SCORES}") for row in findings.by_degree],
        "adaptive": findings.adaptive and fields(findings.adaptive, f"degree {_DEGREE_SCORES}"),
        **fields(findings, "rows_searched rows_dropped"),
        "outliers": {
            **fields(findings.outliers, "rows are_set_aside"),
            "worst": [fields(each, "row file column value reason") for each in findings.outliers.worst],
        },
        "notes": [_dump_note(note) for note in findings.notes],
        "update_notes": [_dump_note(note) for note in findings.update_notes],
    }


def _load_findings(saved: Document) -> Findings:
    verdict, validation = saved["verdict"], saved["validation"]
    return Findings(
        verdict=Verdict(
            verdict=one_of("the verdict", verdict["verdict"], VERDICTS),
            evidence=_load_note(verdict["evidence"]),
            next_step=_load_note(verdict["next_step"]),
            best_degree=typed(verdict, "best_degree", int),
            **_reals(verdict, _VERDICT_SCORES),
        ),
        validation=Validation(
            typed(validation, "kind", str), typed(validation, "splits", int), optional_text(validation, "column")
        ),
        training=TrainingScores(**_reals(saved["training"], "r2 rmse mae")),
        held_out=HeldOutSums(_load_errors(saved["held_out"]), _load_errors(saved["held_out_in_units"])),
        rows_searched=whole_number("rows_searched", saved["rows_searched"], 1),
        by_degree=[_load_score(row) for row in saved["by_degree"]],
        adaptive=_load_score(saved["adaptive"]) if saved.get("adaptive") else None,
        rows_dropped=whole_number("rows_dropped", saved["rows_dropped"], 0),
        outliers=_load_outliers(saved["outliers"]),
        notes=[_load_note(note) for note in saved["notes"]],
        update_notes=[_load_note(note) for note in saved["update_notes"]],
    )


def _load_score(saved: Document) -> DegreeScore:
    return DegreeScore(typed(saved, "degree", int), **_reals(saved, _DEGREE_SCORES))


def _load_outliers(saved: Document) -> Outliers:
    worst = [
        Outlier(
            row=whole_number("row", each["row"], 1),
            file=typed(each, "file", str),
            column=typed(each, "column", str),
            value=each["value"] if isinstance(each["value"], str) else finite(each, "value"),
            reason=one_of("reason", each["reason"], REASONS),
        )
        for each in saved["worst"]
    ]
    return Outliers(whole_number("rows", saved["rows"], 0), worst, typed(saved, "are_set_aside", bool))


def _reals(saved: Document, names: str) -> dict[str, float]:
    return {name: real(saved, name) for name in names.split()}


def _load_errors(saved: Document) -> ErrorSums:
    sums = {name: np.array(saved[name], float).reshape(1) for name in _SUMS.split()}
    return ErrorSums(typed(saved, "rows", int), amount("weight", saved["weight"], positive=True), **sums)


def _dump_note(note: Note) -> Document:
    values = {
        name: fields(value, "name value") if isinstance(value, Option) else value for name, value in note.values.items()
    }
    return {"code": note.code, "template": note.template, "values": values}


def _load_note(saved: Document) -> Note:
    values = typed(saved, "values", dict)
    return Note(typed(saved, "code", str), typed(saved, "template", str), {n: _load_value(values, n) for n in values})


def _load_value(values: Document, name: str) -> Value:
    value = values[name]
    if isinstance(value, dict):
        return Option(typed(value, "name", str), value["value"])
    if isinstance(value, list):
        return texts(values, name)
    return value if isinstance(value, str | int) else real(values, name)


def _dump_origin(origin: Origin) -> Document:
    return {
        **fields(origin, "layout shuffle"),
        "conventions": fields(origin.conventions, "dates decimal na units codes zones first_years encoding"),
        "constants": [{**fields(each.column, "name kind"), "value": each.value} for each in origin.constants],
        "markers": {
            "columns": origin.markers.columns,
            "intakes": [fields(intake, "checksum hashes repeat_chance") for intake in origin.markers.intakes],
        },
    }


def _load_origin(saved: Document) -> Origin:
    conventions, markers = saved["conventions"], saved["markers"]
    return Origin(
        layout=texts(saved, "layout"),
        shuffle=typed(saved, "shuffle", bool),
        conventions=Conventions(
            dates=optional_text(conventions, "dates"),
            decimal=optional_text(conventions, "decimal"),
            na=texts(conventions, "na"),
            units=_texts_by_name(conventions["units"]),
            codes=texts(conventions, "codes"),
            zones=_texts_by_name(conventions["zones"]),
            first_years={name: whole_number(name, year, 1, 9999) for name, year in conventions["first_years"].items()},
            encoding=optional_text(conventions, "encoding"),
        ),
        constants=[_load_constant(each) for each in saved["constants"]],
        markers=Markers(texts(markers, "columns"), [_load_intake(each) for each in markers["intakes"]]),
    )


def _texts_by_name(saved: Document) -> dict[str, str]:
    return {name: typed(saved, name, str) for name in saved}


def _load_constant(saved: Document) -> Constant:
    column = load_column(saved)
    is_number = saved["value"] is not None and column.kind != "text"
    return Constant(column, finite(saved, "value") if is_number else optional_text(saved, "value"))


def _load_intake(saved: Document) -> Intake:
    hashes = [whole_number("a hash", value, 0, 2**48) for value in numbers(saved, "hashes", -1).astype(int)]
    return Intake(typed(saved, "checksum", int), hashes, finite(saved, "repeat_chance"))
