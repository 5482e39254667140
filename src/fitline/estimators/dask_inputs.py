"""From Dask arrays and data frames to a source of rows, and back to lazy results."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fitline.core.cluster import Partitions, run_alone, work_on
from fitline.core.rows import Rows, Source
from fitline.core.types import Array
from fitline.estimators.inputs import Labels, as_rows, refuse_mismatch


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


def layout(X: Any, order: Labels) -> Rows:
    """X's columns with hardly a row: enough to check their types, number and names on the client."""
    return as_rows(X._meta if hasattr(X, "columns") else np.empty((1, *X.shape[1:]), X.dtype), order=order)


def as_partitions(X: Any, y: Any, weights: Any, keys: Array | None, order: Labels) -> Partitions:
    """X's partitions, with y, the weights and the keys cut to match."""
    from dask.base import compute
    from dask.delayed import delayed

    n_columns = layout(X, order).n_columns
    blocks = [_blocks(values) for values in (X, y, weights, keys)]
    counted = [[delayed(len)(block) if np.isnan(n) else n for block, n in each] for each in blocks]
    lengths = compute(*counted) if any(is_dask(n) for each in counted for n in each) else counted
    bounds = [0, *accumulate(lengths[0])]
    beside = []
    others = {"y": y, "sample_weight": weights, "groups": keys}
    for (label, values), own, sizes in zip(others.items(), blocks[1:], lengths[1:], strict=True):
        if own:
            refuse_mismatch(label, sum(sizes), bounds[-1])
        beside.append(_cut([block for block, _ in own], sizes, bounds) if own else [values] * len(blocks[0]))
    rows = zip(blocks[0], *beside, bounds, strict=False)
    parts = [(partial(as_rows, order=order, offset=offset), x, *rest) for (x, _), *rest, offset in rows]
    return Partitions(parts, bounds[-1], n_columns)


def _blocks(values: Any) -> list[tuple[Any, Any]]:
    """Blocks of whole rows, each with its length or NaN.

    The graphs stay unoptimised: optimised apart, X and y would each run a shuffle that they share, in
    different row orders.
    """
    if values is None or np.isscalar(values):
        return []
    if not is_dask(values):
        return [(np.asanyarray(values), len(values))]
    if not hasattr(values, "chunks"):
        return [(block, np.nan) for block in values.to_delayed(optimize_graph=False)]
    values = values.rechunk({1: -1}) if values.ndim > 1 and values.numblocks[1] > 1 else values
    return list(zip(values.to_delayed(optimize_graph=False).ravel(), values.chunks[0], strict=True))


def _cut(blocks: list[Any], lengths: Sequence[int], bounds: list[int]) -> list[Any]:
    """The same rows, in blocks that start at `bounds`."""
    from dask.delayed import delayed

    starts, result = [0, *accumulate(lengths)], []
    if starts == bounds:
        return blocks
    for start, stop in pairwise(bounds):
        first = min(bisect_right(starts, start), len(blocks)) - 1
        last = max(first, min(bisect_right(starts, stop - 1), len(blocks)) - 1)
        take = partial(_rows_between, start - starts[first], stop - starts[first])
        result.append((delayed(take, pure=False) if is_dask(blocks[0]) else take)(*blocks[first : last + 1]))
    return result


def _rows_between(start: int, stop: int, *blocks: Any) -> Array:
    """A masked array keeps its mask, so that `as_rows` refuses it."""
    join = np.ma.concatenate if any(map(np.ma.isMaskedArray, blocks)) else np.concatenate
    return np.asanyarray(blocks[0] if len(blocks) == 1 else join(blocks))[start:stop]


def map_lazily(work: Callable[[Rows], Array], X: Any, order: Labels, empty: Array) -> Any:
    """A Dask array of `work` on each partition. `empty` is its result for no rows."""
    import dask.array
    from dask.delayed import delayed

    task, results, offset = delayed(partial(run_alone, _on_block, work, order, empty), pure=False), [], 0
    for block, length in _blocks(X):
        results.append(dask.array.from_delayed(task(block, offset), (length, *empty.shape[1:]), meta=empty))
        offset += 0 if np.isnan(length) else length
    return dask.array.concatenate(results)


def map_partitions(work: Callable[[Rows], Array], source: Source) -> Any:
    """A Dask array of the one number that `work` gives for each row, where it needs the targets too."""
    import dask.array
    from dask.delayed import delayed

    assert isinstance(source, Partitions)
    task = delayed(partial(run_alone, work_on, work), pure=False)
    return dask.array.concatenate([dask.array.from_delayed(task(*part), (np.nan,), float) for part in source.parts])


def _on_block(work: Callable[[Rows], Array], order: Labels, empty: Array, block: Any, offset: int) -> Array:
    return work(as_rows(block, order=order, offset=offset)) if block.shape[0] else empty
