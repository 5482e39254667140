"""From Dask arrays and data frames to a source of rows, and back to lazy results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fitline.core.cluster import Partitions, run_alone
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.estimators.inputs import as_rows, refuse_mismatch


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


def layout(X: Any, order: Sequence[str] | None) -> Rows:
    """No rows, but X's columns: enough to check their types, number and names on the client."""
    return as_rows(X._meta if hasattr(X, "columns") else np.empty((0, *X.shape[1:]), X.dtype), order=order)


def as_partitions(X: Any, y: Any, weights: Any, order: Sequence[str] | None) -> Partitions:
    """X's partitions, with y and the weights cut to match."""
    from dask.delayed import delayed

    n_columns = layout(X, order).n_columns
    if hasattr(X, "columns"):
        lengths, blocks = tuple(X.map_partitions(len).compute()), X.to_delayed()
    else:
        X = _sized(X).rechunk({1: -1})
        lengths, blocks = X.chunks[0], X.to_delayed().ravel()
    beside = [_cut(values, label, lengths) for label, values in (("y", y), ("sample_weight", weights))]
    offsets, build = np.cumsum([0, *lengths]).tolist(), delayed(partial(as_rows, order=order), pure=False)
    parts = [build(*block, offset=offset) for offset, *block in zip(offsets, blocks, *beside, strict=False)]
    return Partitions(parts, offsets[-1], n_columns)


def _sized(values: Any) -> Any:
    import dask.array

    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    array = values if is_dask(values) else dask.array.from_array(np.asarray(values), name=False)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _cut(values: Any, label: str, lengths: tuple[int, ...]) -> Sequence[Any]:
    if values is None or np.isscalar(values):
        return [values] * len(lengths)
    array = _sized(values)
    refuse_mismatch(label, len(array), sum(lengths))
    return list(array.rechunk((lengths, *array.shape[1:])).to_delayed().ravel())


def map_lazily(work: Callable[[Rows], Array], X: Any, order: Sequence[str] | None, empty: Array) -> Any:
    """A Dask array of `work` on each partition. `empty` is its result for no rows."""
    import dask.array
    from dask.delayed import delayed

    if hasattr(X, "columns"):
        lengths, blocks = [np.nan] * X.npartitions, X.to_delayed()
    else:
        X = X.rechunk({1: -1})
        lengths, blocks = X.chunks[0], X.to_delayed().ravel()
    task = delayed(partial(run_alone, _on_block, work, order, empty), pure=False)
    shapes = [(length, *empty.shape[1:]) for length in lengths]
    return dask.array.concatenate(
        [dask.array.from_delayed(task(block), shape, meta=empty) for block, shape in zip(blocks, shapes, strict=True)]
    )


def _on_block(work: Callable[[Rows], Array], order: Sequence[str] | None, empty: Array, block: Any) -> Array:
    return work(as_rows(block, order=order)) if block.shape[0] else empty
