"""The preparation of a table's columns as part of a model file, and back."""

from collections.abc import Mapping

import numpy as np

from fitline.core.checks import one_of, whole_number
from fitline.features.derived import Computed, Encoding, Poly, Product
from fitline.features.encoding import CALENDAR, Category, Codes, Column, Number
from fitline.features.expressions import columns_in, expression_from, is_invertible
from fitline.features.preparation import Preparation
from fitline.storage.fields import Document, fields, finite, numbers, optional_text, texts, typed


def dump_preparation(preparation: Preparation) -> Document:
    return {
        **fields(preparation, "target log_target weight drop_gaps local_time target_codes formula degree"),
        "transform": preparation.transform and _dump_encoding(preparation.transform),
        "columns": [fields(column, "name kind") for column in preparation.columns],
        "encodings": [_dump_encoding(encoding) for encoding in preparation.encodings],
    }


def load_preparation(saved: Document) -> Preparation:
    columns = [load_column(column) for column in saved["columns"]]
    transform = _load_computed(saved["transform"], {saved["target"]: "number"}) if saved.get("transform") else None
    if transform and not is_invertible(transform.expression):
        raise ValueError("the target's transform cannot be undone")
    return Preparation(
        formula=typed(saved, "formula", str) if saved.get("formula") else None,
        transform=transform,
        degree=whole_number("degree", saved.get("degree", 1), 1),
        target=typed(saved, "target", str),
        log_target=typed(saved, "log_target", bool),
        weight=optional_text(saved, "weight"),
        drop_gaps=typed(saved, "drop_gaps", bool),
        columns=columns,
        encodings=[_load_encoding(encoding, dict(columns)) for encoding in saved["encodings"]],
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
    if isinstance(encoding, Computed):
        return {"type": "computed", **fields(encoding, "label expression fill")}
    if isinstance(encoding, Poly):
        return {"type": "poly", "x": _dump_encoding(encoding.x), **fields(encoding, "centers lengths is_raw")}
    if isinstance(encoding, Product):
        factors = [_dump_encoding(factor) for factor in encoding.factors]
        return {"type": "product", "factors": factors, **fields(encoding, "picks times")}
    if isinstance(encoding, Number):
        return {"type": "number", **fields(encoding, "column name role origin fill indicator codes bounds")}
    return {
        "type": "codes" if isinstance(encoding, Codes) else "category",
        **fields(encoding, "column part role levels shares skipped"),
    }


def _load_computed(saved: Document, kinds: Mapping[str, str]) -> Computed:
    expression = expression_from(saved["expression"])
    if {kinds[name] != "text" for name in columns_in(expression)} != {True}:
        raise ValueError("a formula's arithmetic holds text, or no column")
    return Computed(typed(saved, "label", str), expression, finite(saved, "fill"))


def _load_encoding(saved: Document, kinds: Mapping[str, str]) -> Encoding:
    if saved["type"] == "computed":
        return _load_computed(saved, kinds)
    if saved["type"] == "poly":
        centers, is_raw = numbers(saved, "centers", -1).tolist(), typed(saved, "is_raw", bool)
        return Poly(
            _load_computed(saved["x"], kinds), centers, numbers(saved, "lengths", len(centers) + 1).tolist(), is_raw
        )
    if saved["type"] == "product":
        factors = [_load_encoding(factor, kinds) for factor in saved["factors"]]
        last = sum(len(factor.names) for factor in factors) - 1
        picks = [tuple(whole_number("a pick", j, 0, last) for j in pick or [-1]) for pick in saved["picks"]]
        return Product(factors, picks, typed(saved, "times", str))
    return _load_own_encoding(saved, kinds[saved["column"]])


def _load_own_encoding(saved: Document, kind: str) -> Number | Category:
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
    parts = ["", *CALENDAR] if kind == "date" else [""]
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
