"""From whatever holds a user's numbers to `Rows`, without copying them."""

import copy
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from fitline.core.keys import bits_of, text_keys
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.names import folded

Label = str | int | float
Labels = Sequence[Label] | None  # of a data frame's columns

_ENCODE = "Turn it into numbers first, or call fitline.fit(table, target=...), which prepares text and dates."


def as_rows(
    X: Any, y: Any = None, weights: Any = None, keys: Array | None = None, order: Labels = None, offset: int = 0
) -> Rows:
    """`order` names the columns that a model was fitted on, by which a data frame's are then arranged."""
    refuse_reordered(X, y=y, sample_weight=weights)
    x, names = _features(X, order)
    n = len(x[0]) if isinstance(x, list) else x.shape[0]
    if y is not None:
        y = _numbers(y, "y")
        if y.ndim not in (1, 2) or y.shape[1:] == (0,):
            raise InputError(f"y must be a vector, or have one column for each target, but its shape is {y.shape}.")
        y = y[:, None] if y.ndim == 1 else y
    if weights is not None:
        weights = _numbers(weights, "sample_weight")
        weights = np.broadcast_to(weights, n) if weights.ndim == 0 else weights
        if weights.ndim != 1:
            raise InputError(f"sample_weight must have one number for each row, but its shape is {weights.shape}.")
    for label, values in ("y", y), ("sample_weight", weights), ("groups", keys):
        if values is not None:
            refuse_mismatch(label, len(values), n)
    return Rows(x, y, weights, names, offset, keys=keys)


def refuse_reordered(X: Any, **others: Any) -> None:
    """Rows are paired by position, so pandas objects with the same index in another order would be paired wrongly."""
    if not hasattr(X, "iloc"):
        return
    for label, values in others.items():
        if not hasattr(values, "iloc") or len(values) != len(X) or values.index.equals(X.index):
            continue
        if values.index.isin(X.index).all() and X.index.isin(values.index).all():
            raise InputError(
                f"X and {label} have the same index in another order, and their rows would be paired wrongly. "
                f"Align them with {label}.loc[X.index], or pass {label}.to_numpy() to pair them by position."
            )


def group_keys(groups: Any) -> Array:
    """A key for each row's group."""
    values = np.asarray(groups)
    if values.ndim != 1:
        raise InputError(f"groups must have one value for each row, but its shape is {values.shape}.")
    if values.dtype.kind in "fb" or (values.dtype.kind in "iu" and abs(values).max(initial=0) < 2**53):
        return bits_of(values)
    labels, codes = np.unique(values.astype(str), return_inverse=True)
    return np.asarray(text_keys(map(folded, labels.tolist()))[codes])


def refuse_mismatch(label: str, length: int, n: int) -> None:
    if length != n:
        raise InputError(
            f"X has {n:,} rows but {label} has {length:,}: inconsistent numbers of samples. Give one for each row."
        )


def are_names(labels: Labels) -> bool:
    """Whether scikit-learn would take these for feature names."""
    return labels is not None and all(isinstance(label, str) for label in labels)


def labels_of(frame: Any) -> Labels:
    """A frame's column labels, in a form that a model file can hold."""
    labels = list(getattr(frame, "columns", ())) if len(getattr(frame, "shape", ())) == 2 else []
    return [_plain_label(label) for label in labels] or None


def _plain_label(label: Any) -> Label:
    label = label.item() if isinstance(label, np.number) else label
    is_plain = isinstance(label, str | int) or (isinstance(label, float) and np.isfinite(label))
    return label if is_plain else str(label)


def places_in(order: Labels, labels: Labels) -> list[int] | None:
    """Where each of the labels in `order` stands among `labels`, if they are the same ones."""
    if order is None or labels is None or set(order) != set(labels):
        return None
    places = {label: place for place, label in enumerate(labels)}
    return [places[label] for label in order]


def _features(X: Any, order: Labels) -> tuple[Any, Labels]:
    if type(X) is not np.ndarray and nw.dependencies.is_into_dataframe(X) and X.shape[1]:
        return _frame_columns(X, order)
    if hasattr(X, "collect"):
        raise InputError("X is a lazy frame. Collect it first, or pass the file to fitline.fit, which streams it.")
    x = X if type(X) is not np.ndarray and scipy.sparse.issparse(X) else _numbers(X, "X")
    if x.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {x.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if not x.shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={x.shape}) while a minimum of 1 is required. Give it a column.")
    if not isinstance(x, np.ndarray):
        _refuse_broken_sparse(x)
        x = scipy.sparse.csr_array(x)
        _numbers(x.data, "X")
        if not x.has_canonical_format:
            x = x.copy()
            x.sum_duplicates()
    return x, None


def _refuse_broken_sparse(x: Any) -> None:
    """SciPy checks the indices of a compressed matrix only when asked, and the kernels never do."""
    if x.format in ("csr", "csc", "bsr"):
        try:
            copy.copy(x).check_format(full_check=True)  # the check may rebind the arrays of the matrix that it is given
        except ValueError as error:
            raise InputError(f"X is not a valid sparse matrix: {error}. Build it again.") from None


def _frame_columns(X: Any, order: Labels) -> tuple[list[Any], Labels]:
    try:
        frame = nw.from_native(X, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"X has columns with the same name. Rename them. {error}") from None
    labels = [_plain_label(label) for label in frame.columns]
    places = places_for(labels, order)
    columns = list(frame.iter_columns())
    return [_column(columns[place], labels[place]) for place in places], [labels[place] for place in places]


def places_for(labels: Sequence[Label], order: Labels) -> list[int]:
    """Where the columns that a model was fitted on stand among these."""
    places = places_in(order, labels)
    # Columns that are only numbered, as an array's are, are matched by position.
    if order is not None and places is None and not (_are_numbered(order) or _are_numbered(labels)):
        missing, extra = sorted(set(order) - set(labels), key=str), sorted(set(labels) - set(order), key=str)
        raise InputError(
            "The feature names should match those that were passed during fit. "
            f"Missing now: {missing or 'none'}. Unseen at fit time: {extra or 'none'}."
        )
    return places or list(range(len(labels)))


def _are_numbered(labels: Sequence[Label]) -> bool:
    return list(labels) == list(range(len(labels)))


def _column(series: Any, label: Any) -> Any:
    """A view where the frame has one, or else the column itself, to be converted a chunk at a time."""
    native = series.to_native()
    if isinstance(native.dtype, np.dtype) and native.dtype.kind not in "mM":
        return _numbers(native.to_numpy(), f"Column {label!r} of X")
    if not (series.dtype.is_numeric() or series.dtype == nw.Boolean or getattr(native.dtype, "kind", "O") in "fiub"):
        raise InputError(
            f"Column {label!r} of X holds {series.dtype} values (text, categories or dates), not numbers. {_ENCODE}"
        )
    if hasattr(native, "n_chunks") and native.n_chunks() == 1 and series.dtype.is_float() and not native.null_count():
        return native.to_numpy()
    return getattr(native, "array", native)


def _numbers(values: Any, label: str) -> Array:
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    if np.ma.is_masked(values):
        raise InputError(
            f"{label} has a masked value at {tuple(np.argwhere(values.mask)[0].tolist())}. Fill it in, or drop the row."
        )
    if scipy.sparse.issparse(values):
        values = values.toarray()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {label} are not all of the same length. Give each the same columns.") from None
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported in {label}. Pass the real and imaginary parts as columns.")
    if array.dtype.kind in "mM":
        raise InputError(f"{label} holds dates or durations, not numbers. {_ENCODE}")
    try:
        return array.astype(np.float64)
    except TypeError, ValueError:
        for index, value in np.ndenumerate(array):
            if isinstance(value, (str, bytes)) or type(value).__name__ == "NAType":
                try:
                    float(value)
                except TypeError, ValueError:
                    where = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), index, strict=False))
                    raise InputError(
                        f"{label} holds the text {str(value)!r} at {where} (counting from 0). {_ENCODE}"
                    ) from None
        raise
