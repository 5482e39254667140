"""The gradient of a robust loss, in one read of the rows. Near the minimum it stands in for a whole digest."""

from typing import Any

import numpy as np

from fitline.core.arguments import addresses, features_of
from fitline.core.basis import Basis
from fitline.core.compiling import helper, kernel
from fitline.core.kernels import LINE, fetch, read, read_weights, term_of
from fitline.core.rows import Rows
from fitline.core.simd import STRIP, load, muladd, peek, root, store, strip_of, total, where_positive
from fitline.core.types import Array
from fitline.fitting.losses import Loss


def pulls_and_sizes(rows: Rows, basis: Basis, theta: Array, scale: float, loss: Loss) -> tuple[Array, Array]:
    """`terms.T @ (w * loss.weights(sizes) * errors)`, and those sizes: the errors times `sqrt(w) / scale`."""
    size = basis.terms.size
    sums, sizes, scratch = np.zeros(size), np.empty(len(rows)), np.empty((2 * size + 3) * STRIP)
    scaling = np.concatenate([basis.scaling, [[0, 1 / scale], [0, 1]]])
    recipe = basis.terms.table.recipe, basis.factors
    for span in rows.spans():
        chunk = rows.chunk(span)
        x = features_of(chunk)
        columns = addresses(*x, chunk.y, chunk.weights)
        _pulls(columns, scaling, *recipe, theta, loss.bend, loss.rejects, scratch, sums, sizes[span])
    return sums * scale, sizes


@helper
def _pull(errors: Any, bend: float, rejects: bool) -> Any:
    """The errors times the weights of `Bisquare` or of `Huber`."""
    if rejects:
        nearness = 1.0 - errors * errors * (1.0 / (bend * bend))
        return where_positive(nearness, errors * nearness * nearness, 0.0)
    return where_positive(errors - bend, bend, where_positive(errors + bend, errors, -bend))


@kernel
def _pulls(
    columns: Array,
    scaling: Array,
    recipe: Array,
    factors: Array,
    theta: Array,
    bend: float,
    rejects: bool,
    scratch: Array,
    sums: Array,
    sizes: Array,
) -> None:
    """The first four arguments are those of `kernels.scan`."""
    terms = len(theta)
    k, at = terms - 1 - len(recipe), (scratch.ctypes.data + 63) // 64 * 64
    lanes, spare = at + terms * LINE, at + 2 * terms * LINE
    store(at, strip_of(1.0))
    for t in range(terms):
        store(lanes + t * LINE, strip_of(0.0))
    for row in range(0, len(sizes), STRIP):
        count = len(sizes) - row if len(sizes) - row < STRIP else STRIP
        for j in range(k):
            fetch(columns, j, row + 2 * STRIP)
            store(at + (1 + j) * LINE, (read(columns, j, row, count, spare) - scaling[j, 0]) * scaling[j, 1])
        for t in range(len(recipe)):
            store(at + (1 + k + t) * LINE, term_of(recipe, factors, t, at, LINE))
        errors = read(columns, k, row, count, spare)
        for t in range(terms):
            errors = muladd(-theta[t], load(at + t * LINE), errors)
        read_weights(columns, scaling, k + 1, row, count, spare)
        roots = root(load(spare))
        errors = errors * roots * scaling[k, 1]
        pulls = _pull(errors, bend, rejects) * roots
        for t in range(terms):
            store(lanes + t * LINE, muladd(load(at + t * LINE), pulls, load(lanes + t * LINE)))
        store(spare, where_positive(errors, errors, 0.0 - errors))
        for i in range(count):
            sizes[row + i] = peek(spare + 8 * i)
    for t in range(terms):
        sums[t] += total(load(lanes + t * LINE))
