"""The preparation of a table's columns as part of a model file, and back."""

import numpy as np

from fitline.core.checks import one_of, whole_number
from fitline.features.encoding import CALENDAR, Category, Codes, Column, Encoding, Number
from fitline.features.preparation import Preparation
from fitline.storage.fields import Document, fields, finite, numbers, optional_text, texts, typed


def dump_preparation(preparation: Preparation) -> Document:
    return {
        **fields(preparation, "target log_target weight drop_gaps local_time target_codes"),
        "columns": [fields(column, "name kind") for column in preparation.columns],
        "encodings": [_dump_encoding(encoding) for encoding in preparation.encodings],
    }


def load_preparation(saved: Document) -> Preparation:
    columns = [load_column(column) for column in saved["columns"]]
    return Preparation(
        target=typed(saved, "target", str),
        log_target=typed(saved, "log_target", bool),
        weight=optional_text(saved, "weight"),
        drop_gaps=typed(saved, "drop_gaps", bool),
        columns=columns,
        encodings=[_load_encoding(encoding, dict(columns)[encoding["column"]]) for encoding in saved["encodings"]],
        local_time=typed(saved, "local_time", bool),
        target_codes=_load_codes(saved["target_codes"]),
    )


def _load_codes(saved: list[float]) -> tuple[float, ...]:
    return tuple(float(code) for code in saved)


def _load_bounds(saved: list[float | None] | None) -> tuple[float, float] | None:
    if saved is None:
        return None
    low, high = saved
    return -np.inf if low is None else float(low), np.inf if high is None else float(high)


def load_column(saved: Document) -> Column:
    one_of("kind", saved["kind"], ("number", "text", "date"))
    return Column(typed(saved, "name", str), saved["kind"])


def _dump_encoding(encoding: Encoding) -> Document:
    if isinstance(encoding, Number):
        return {"type": "number", **fields(encoding, "column name role origin fill indicator codes bounds")}
    return {
        "type": "codes" if isinstance(encoding, Codes) else "category",
        **fields(encoding, "column part role levels shares skipped"),
    }


def _load_encoding(saved: Document, kind: str) -> Encoding:
    column, role = typed(saved, "column", str), one_of("role", saved["role"], ("n", "i", "l"))
    if saved["type"] == "number" and kind != "text":
        return Number(
            column=column,
            name=typed(saved, "name", str),
            role=role,
            origin=finite(saved, "origin"),
            fill=finite(saved, "fill"),
            indicator=typed(saved, "indicator", bool),
            codes=_load_codes(saved["codes"]),
            bounds=_load_bounds(saved["bounds"]),
        )
    parts = {"text": [""], "date": list(CALENDAR), "number": []}[kind]
    if saved["type"] not in ("category", "codes") or saved["part"] not in parts:
        raise ValueError(f"the preparation of {column!r} does not suit its kind")
    return (Codes if saved["type"] == "codes" else Category)(
        column=column,
        part=saved["part"],
        role=role,
        levels=texts(saved, "levels"),
        shares=numbers(saved, "shares", len(saved["levels"])).tolist(),
        skipped=whole_number("skipped", saved["skipped"], 0, 1),
    )
