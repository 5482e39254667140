"""Plain data for a model file, and the checks that each field passes on its way back.

The kernels trust the shapes that they are given, so reading checks each one.
"""

import math
from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from fitline.core.checks import whole_number
from fitline.core.types import Array

Document = dict[str, Any]


def plain(value: Any) -> Any:
    """Only what strict JSON has. A number that is not finite becomes None."""
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind != "f" or np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, range)):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def fields(source: object, names: str) -> Document:
    """The attributes with these names. They are spelled out, so that no change to a class moves the format."""
    return {name: getattr(source, name) for name in names.split()}


def typed[Kind](saved: Document, name: str, kind: type[Kind]) -> Kind:
    if not isinstance(value := saved[name], kind):
        raise ValueError(f"{name!r} is not of type {kind.__name__}")
    return value


def optional_text(saved: Document, name: str) -> str | None:
    return None if saved[name] is None else typed(saved, name, str)


def texts(saved: Document, name: str) -> list[str]:
    values = typed(saved, name, list)
    if not all(isinstance(value, str) for value in values):
        raise ValueError(f"{name!r} is not a list of texts")
    return values


def real(saved: Document, name: str) -> float:
    """A number, which is NaN where the file has null."""
    return math.nan if saved[name] is None else float(saved[name])


def finite(saved: Document, name: str) -> float:
    return float(numbers(saved, name))


def numbers(saved: Document, name: str, *shape: int) -> Array:
    """A field as finite numbers of this shape, in which -1 stands for any length."""
    array = np.array(saved[name], np.float64)
    if array.ndim != len(shape) or any(want not in (-1, have) for want, have in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name!r} has the wrong shape")
    if not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name!r} lacks a number")
    return array


def optional_numbers(saved: Document, name: str, *shape: int) -> Array | None:
    return None if saved[name] is None else numbers(saved, name, *shape)


def dump_triangle(matrix: Array) -> Document:
    return {"rows": len(matrix), "float64": b64encode(matrix[_upper(*matrix.shape)].astype("<f8").tobytes()).decode()}


def load_triangle(saved: Document, columns: int) -> Array:
    rows = whole_number("rows", saved["rows"], 1, columns)
    values = np.frombuffer(b64decode(saved["float64"], validate=True), "<f8")
    if len(values) != rows * columns - rows * (rows - 1) // 2 or not np.isfinite(values).all():
        raise ValueError("a triangle does not match the terms")
    matrix = np.zeros((rows, columns))
    matrix[_upper(rows, columns)] = values
    return matrix


def _upper(rows: int, columns: int) -> Array:
    return np.arange(rows)[:, None] <= np.arange(columns)
