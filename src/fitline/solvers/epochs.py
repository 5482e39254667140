"""The inner loop of stochastic descent, and the order in which it meets the rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fitline.core.compiling import kernel
from fitline.core.rows import Rows, Source
from fitline.core.subsets import Shuffled, collect
from fitline.core.types import Array
from fitline.solvers.coordinates import Coordinates

_RUN = 32  # neighbouring rows of a large table that are fetched together, then shuffled among other runs
_IN_MEMORY = 2**22  # cells drawn at a time from a source that is not in memory


class Schedule(NamedTuple):
    """After t rows the rate is `rate / (1 + decay * t)`. A `damped` step never overshoots its own row."""

    rate: float
    decay: float = 0.0
    damped: bool = False


class Block(NamedTuple):
    features: Any
    targets: Array
    weights: Array


def rows_in_memory(source: Source, seed: int = 0, part: int = 0) -> Rows:
    """Rows in memory as they are; of any other source, one part of a shuffle."""
    if isinstance(source, Rows):
        return source
    n, size = len(source), _part_size(source)
    return collect(source, Shuffled(n, seed, part * size, min(n, (part + 1) * size)))


def _part_size(source: Source) -> int:
    return len(source) if isinstance(source, Rows) else max(1, _IN_MEMORY // source.n_columns)


def shuffled_blocks(source: Source, coordinates: Coordinates, batch: int, rng: np.random.Generator) -> Iterator[Block]:
    """Every row once, in blocks that each draw on the whole table."""
    seed = int(rng.integers(2**31))
    for part in range(-(-len(source) // _part_size(source))):
        rows = rows_in_memory(source, seed, part)
        n, size = len(rows), -(-coordinates.rows_at_once(rows) // batch) * batch
        run = _RUN if size > 256 * _RUN and n > size else 1
        starts, per_block = rng.permutation(-(-n // run)) * run, -(-size // run)
        for first in range(0, len(starts), per_block):
            index = (np.sort(starts[first : first + per_block])[:, None] + np.arange(run)).ravel()
            chunk = rows.take(index[index < n]).chunk(slice(None)).without_zero_weights()
            if len(chunk):
                yield Block(
                    coordinates.features(chunk), chunk.targets, np.asarray(chunk.selected_weights(), np.float64)
                )


def descend(
    block: Block, order: Array, phi: Array, penalty: Array, unit: float, batch: int, schedule: Schedule, seen: int
) -> None:
    """Step through a block's rows in the given order, changing φ in place. `unit` is the mean weight."""
    x, (n, width) = block.features, block.features.shape
    if isinstance(x, np.ndarray):
        matrix, period = (x.ravel(), np.zeros(0, np.intp), np.arange(n + 1) * width), 1
    else:  # shrinking all of φ at every step would cost more than a sparse row does
        matrix, period = (
            (x.data, x.indices.astype(np.intp), x.indptr.astype(np.intp)),
            1 + n * width // (x.nnz + 1) // batch,
        )
    for target in range(phi.shape[1]):
        column, y = phi[:, target].copy(), np.array(block.targets[:, target], np.float64)
        arguments: tuple[Any, ...] = (
            column,
            penalty,
            period if penalty.any() else 0,
            np.empty(min(batch, n)),
            *schedule,
            seen,
        )
        _steps(*matrix, y, block.weights / unit, order, *arguments)
        phi[:, target] = column


@kernel
def _steps(
    values: Array,
    indices: Array,
    starts: Array,
    y: Array,
    weights: Array,
    order: Array,
    phi: Array,
    penalty: Array,
    period: int,
    errors: Array,
    rate: float,
    decay: float,
    damped: bool,
    seen: int,
) -> None:
    """φ ← φ - rate * (mean(w * error * x) + penalty * φ) for each batch. Dense rows come with no indices."""
    dense, batch, owed, waiting = len(indices) == 0, len(errors), 0.0, 0
    for first in range(0, len(order), batch):
        size = batch if first + batch <= len(order) else len(order) - first
        step = rate / (1.0 + decay * (seen + first))
        # A short last batch counts in full for the textbook, and by its size where the rates are chosen.
        share = step / (batch if damped else size)
        for i in range(size):
            row = order[first + i]
            start, error, length = starts[row], -y[row], 0.0
            for entry in range(np.uint64(start), np.uint64(starts[row + 1])):
                x = values[entry]
                error += x * phi[entry - np.uint64(start) if dense else np.uint64(indices[entry])]
                length += x * x
            pull = share * weights[row]
            errors[i] = pull * error / (1.0 + pull * length if damped else 1.0)
        owed, waiting = owed + share * size, waiting + 1
        if period and (waiting == period or first + size == len(order)):
            for j in range(len(phi)):
                phi[j] *= 1.0 - owed * penalty[j] if period == 1 and not damped else 1.0 / (1.0 + owed * penalty[j])
            owed, waiting = 0.0, 0
        for i in range(size):
            row = order[first + i]
            start, error = starts[row], errors[i]
            for entry in range(np.uint64(start), np.uint64(starts[row + 1])):
                phi[entry - np.uint64(start) if dense else np.uint64(indices[entry])] -= error * values[entry]
