"""Rows in memory, read in place, and the interface that every other source of rows shares."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, Protocol

import numpy as np

from fitline.core.matrices import dense
from fitline.core.threads import spread
from fitline.core.types import EPS, Array
from fitline.errors import InputError

_NATIVE = (np.dtype(np.float64), np.dtype(np.float32))  # what the kernels read without a copy
_MOST_CELLS = 2**21  # copied at a time
_CACHED_CELLS = 2**17  # gathered at a time, so that a kernel finds them still in the cache
_LEAST_WORK, _MOST_WORK = 3e7, 4e9  # multiplications in one task
_GOLDEN = (5**0.5 - 1) / 2


class Source(Protocol):
    """Anything that can hand out its rows chunk by chunk, again and again: arrays, files, a cluster."""

    @property
    def n_columns(self) -> int: ...

    def __len__(self) -> int: ...

    def reduce[T](self, work: Callable[[Rows], T], join: Callable[[T, T], T]) -> T:
        """Run `work` on each chunk, wherever it lives, and join the results in row order."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Features `x`, and optionally targets `y` (rows × targets) and `weights`.

    `x` is a 2-D array, a CSR matrix, or a list of columns that can each be sliced and turned into an
    array. None of it is copied, except a chunk at a time where the kernels cannot read it as it is.
    """

    x: Any
    y: Array | None = None
    weights: Array | None = None
    names: Sequence[Any] | None = None
    offset: int = 0  # rows of the source that come before these
    index: Array | None = None  # if given, only these rows count
    keys: Array | None = None  # each row's group or time, where folds follow one

    def __len__(self) -> int:
        if self.index is not None:
            return len(self.index)
        return len(self.x[0]) if isinstance(self.x, list) else int(self.x.shape[0])

    @property
    def n_columns(self) -> int:
        return len(self.x) if isinstance(self.x, list) else int(self.x.shape[1])

    @property
    def targets(self) -> Array:
        assert self.y is not None
        return self.y

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.x, (list, np.ndarray))

    @property
    def stored_width(self) -> int:
        """The values that a row takes in memory."""
        return int(self.x.nnz // max(1, self.x.shape[0]) + 1) if self.is_sparse else self.n_columns

    @property
    def precision(self) -> Array:
        """The relative rounding already in each column."""
        if isinstance(self.x, list):
            return np.array([_precision(column.dtype) for column in self.x])
        return np.full(self.n_columns, _precision(self.x.dtype))

    def reduce[T](self, work: Callable[[Rows], T], join: Callable[[T, T], T]) -> T:
        return work(self)

    def take(self, index: Array) -> Rows:
        """A selection of these rows, which is gathered only as it is read."""
        return replace(self, index=index if self.index is None else self.index[index])

    def where(self, is_wanted: Array) -> Rows:
        """A chunk of the rows for which this is true."""
        return self.take(np.flatnonzero(is_wanted)).chunk(slice(None))

    def parts(self, size: int = 2**20) -> Iterator[Rows]:
        """These rows in runs, still unread, for work that makes a few numbers for each row."""
        if 0 < len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            span = slice(start, start + size)
            if self.index is not None:
                yield replace(self, index=self.index[span])
                continue
            x = [column[span] for column in self.x] if isinstance(self.x, list) else self.x[span]
            y, weights, keys = (None if each is None else each[span] for each in (self.y, self.weights, self.keys))
            yield Rows(x, y, weights, self.names, self.offset + start, keys=keys)

    def selected(self, values: Array) -> Array:
        """The entries of `y`, `weights` or `keys` for the rows that count."""
        return values if self.index is None else values[self.index]

    def selected_weights(self) -> Array:
        return np.broadcast_to(1.0, len(self)) if self.weights is None else self.selected(self.weights)

    def column(self, j: int) -> Array:
        """One feature, as float64."""
        if isinstance(self.x, list):
            values = self.x[j]
        else:
            values = dense(self.x[:, [j]])[:, 0] if self.is_sparse else self.x[:, j]
        return np.asarray(_part(values, slice(None) if self.index is None else self.index), np.float64)

    def level_codes(self, columns: range) -> Array:
        """For the 0/1 columns of one category: which of them is 1 in each row, counted from 1, or 0 for none."""
        codes = np.zeros(len(self), np.intp)
        for code, column in enumerate(columns, 1):
            codes[self.column(column) == 1] = code
        return codes

    def spans(self, cost: float = 0, cells: int | None = None, least: int = 0) -> list[slice]:
        """Chunks that are small in memory, and worth a thread each at `cost` multiplications a row.

        `cells` is what a row takes in memory if not its columns, and `least` the rows that make a task pay.
        They do not depend on the number of threads, so neither do the last digits of a sum.
        """
        n, width = len(self), cells or self.n_columns + 2
        if n * (cost + 12 * width) <= _LEAST_WORK and n * width <= _MOST_CELLS:
            return [slice(0, n)] if n else []
        size = max(n / 16, _LEAST_WORK / (cost + 12 * width))
        size = min(size, max(_MOST_WORK / (cost + 12 * width), 2048))
        if cells or not self._is_read_in_place:
            size = min(size, _MOST_CELLS / width)
        if not cells and self.index is not None and isinstance(self.x, np.ndarray):
            size = min(size, max(_CACHED_CELLS / width, 16 * width))
        size = max(size, least)
        count = min(n, 2 * math.ceil(n / size / 2))  # even, so that two threads end together
        return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]

    @cached_property
    def _is_read_in_place(self) -> bool:
        arrays = [*(self.x if isinstance(self.x, list) else [self.x]), self.y, self.weights]
        return self.index is None and all(
            a is None or (isinstance(a, np.ndarray) and a.dtype in _NATIVE) for a in arrays
        )

    def chunk(self, span: slice) -> Rows:
        """The rows in `span`, as float arrays (or still a sparse matrix)."""
        if self.index is None and span.stop == len(self) and not span.start and self._is_read_in_place:
            return self
        at = span if self.index is None else self.index[span]
        x = [_part(column, at) for column in self.x] if isinstance(self.x, list) else _part(self.x, at)
        y = None if self.y is None else _part(self.y, at)
        weights = None if self.weights is None else _part(self.weights, at)
        return Rows(x, y, weights, self.names, keys=None if self.keys is None else self.keys[at])

    def map(self, work: Callable[[Rows], Array], cost: float) -> Array:
        """`work` on each chunk, on several threads, with the results end to end."""
        spans = self.spans(cost, 8 * self.n_columns)
        if len(spans) < 2:
            return work(self.chunk(slice(None)))
        results = spread(lambda span: work(self.chunk(span)), spans)
        first = next(results)
        out = np.empty((len(self), *first.shape[1:]), first.dtype)
        for span, result in zip(spans, chain([first], results), strict=True):
            out[span] = result
        return out

    def matrix(self) -> Array:
        """The features of a chunk as one float64 array."""
        x = np.array(self.x).T if isinstance(self.x, list) else dense(self.x)
        return np.asarray(x, dtype=np.float64)

    def without_zero_weights(self) -> Rows:
        """A chunk less its rows of weight 0."""
        if self.weights is None or self.weights.all():
            return self
        return self.where(self.weights)

    def sample(self, size: int) -> Rows:
        """A chunk of at most `size` rows of positive weight, spread evenly but with no period."""
        n = len(self)
        chosen = self if n <= size else self.take(spaced(n, size))
        sample = chosen.chunk(slice(0, len(chosen))).without_zero_weights()
        if n > size and len(sample) < size // 8 and self.weights is not None:
            return self.take(np.flatnonzero(self.selected_weights())).sample(size)
        return sample

    def refuse_bad_values(self) -> None:
        """Raise an error that names the first value no fit can use, if there is one."""
        for span in self.spans(cells=self.stored_width):
            chunk = self.chunk(span)
            x = chunk.matrix() if not self.is_sparse else None if np.isfinite(chunk.x.data).all() else chunk.x
            weights = None if chunk.weights is None else chunk.weights[:, None]
            for label, values in ("X", x), ("y", chunk.y), ("sample_weight", weights):
                if values is None:
                    continue
                if cell := _first_bad(values, may_be_negative=values is not weights):
                    row, column = cell
                    value = values[row, column]
                    what = (
                        "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"a negative value ({value:g})"
                    )
                    row += span.start
                    where = f"row {self.offset + (row if self.index is None else self.index[row])}"
                    if label == "X" and self.names is not None:
                        where += f", column {self.names[column]!r}"
                    elif label == "X" or values.shape[1] > 1:
                        where += f", column {column}"
                    raise InputError(
                        f"{label} contains {what} at {where} (counting from 0). "
                        "Correct or fill in the value, or drop the row."
                    )


def spaced(n: int, size: int, seed: int = 0) -> Array:
    """At most `size` of n row numbers in rising order, spread evenly but with no period."""
    start = seed % 2**20 * 2**0.5
    return np.arange(n) if n <= size else np.sort(((np.arange(size) * _GOLDEN + start) % 1 * n).astype(np.intp))


def _first_bad(values: Any, may_be_negative: bool) -> tuple[int, int] | None:
    if not isinstance(values, np.ndarray):
        entry = np.argmin(np.isfinite(values.data))
        return int(np.searchsorted(values.indptr, entry, "right")) - 1, int(values.indices[entry])
    good = np.isfinite(values) if may_be_negative else np.isfinite(values) & (values >= 0)
    return None if good.all() else divmod(int(np.argmin(good.ravel())), values.shape[1])


@lru_cache(maxsize=64)
def _precision(dtype: Any) -> float:
    name = str(dtype).lower()  # NumPy, pandas and Polars agree on these names
    return 2.0**-23 if "float32" in name else 2.0**-10 if "float16" in name else EPS


def _part(values: Any, at: slice | Array) -> Any:
    if not isinstance(values, np.ndarray):
        part = values[at]
        return part.astype(np.float64, copy=False) if hasattr(part, "toarray") else np.asarray(part, dtype=np.float64)
    # `take` is several times faster than indexing, but would first copy all of a strided array.
    part = values.take(at, axis=0) if values.flags.c_contiguous and not isinstance(at, slice) else values[at]
    return part if part.dtype in _NATIVE else part.astype(np.float64)
