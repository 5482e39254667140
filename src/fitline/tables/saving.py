"""A table's model as the parts of a model file, and back."""

from typing import Any

import numpy as np

from fitline.analysis.verdict import HEADLINES, Verdict
from fitline.storage.file import Document
from fitline.storage.model import dump_model, load_model
from fitline.tables.encoding import CALENDAR, Category, Column, Number
from fitline.tables.model import DegreeScore, Findings, TableModel
from fitline.tables.preparation import Preparation
from fitline.tables.reading import Conventions

_ENCODINGS: dict[str, type[Number | Category]] = {"number": Number, "category": Category}


def dump_table_model(fit: TableModel) -> Document:
    preparation, findings = fit.preparation, fit.findings
    encodings = [{"type": type(encoding).__name__.lower(), **vars(encoding)} for encoding in preparation.encodings]
    return {
        "preparation": {
            **vars(preparation),
            "encodings": encodings,
            "layout": fit.layout,
            "conventions": vars(fit.conventions),
        },
        "findings": {
            **vars(findings),
            "verdict": vars(findings.verdict),
            "by_degree": [row._asdict() for row in findings.by_degree],
        },
        "model": dump_model(fit.model),
    }


def load_table_model(document: Document) -> TableModel:
    prepared, found, model = (
        dict(document["preparation"]),
        _with_nan(document["findings"]),
        load_model(document["model"]),
    )
    layout, conventions = prepared.pop("layout"), Conventions(**prepared.pop("conventions"))
    prepared["columns"] = [Column(*column) for column in prepared["columns"]]
    prepared["encodings"] = [_ENCODINGS[fields.pop("type")](**fields) for fields in map(dict, prepared["encodings"])]
    preparation = Preparation(**prepared)
    kinds = dict(preparation.columns)
    for encoding in preparation.encodings:
        if isinstance(encoding, Number):
            sound = kinds[encoding.column] in ("number", "date") and np.isfinite(encoding.fill + encoding.origin)
        else:
            sound = kinds[encoding.column] == ("date" if encoding.part in CALENDAR else "text") and len(
                encoding.shares
            ) == len(encoding.levels)
        if not sound:
            raise ValueError(f"the preparation of {encoding.column!r} is incomplete")
    if not len(preparation.names) == len(preparation.roles) == model.recipe.terms.n_columns or not model.digest:
        raise ValueError("the preparation does not match the model")
    found["verdict"] = Verdict(**_with_nan(found["verdict"]))
    found["by_degree"] = [DegreeScore(**_with_nan(row)) for row in found["by_degree"]]
    if found["verdict"].verdict not in HEADLINES:
        raise ValueError("the verdict is unknown")
    return TableModel(model, preparation, Findings(**found), layout, conventions)


def _with_nan(fields: Document) -> dict[str, Any]:
    return {name: np.nan if value is None else value for name, value in fields.items()}
