"""Residuals and gradients to about 32 digits, with each number held as an unevaluated sum high + low."""

from functools import reduce
from typing import Any

import numpy as np

from fitline.core.arguments import addresses, features_of
from fitline.core.basis import Basis
from fitline.core.compiling import helper, kernel
from fitline.core.kernels import LINE, read, read_weights
from fitline.core.rows import Rows
from fitline.core.simd import STRIP, load, muladd, peek, product_error, store, strip_of, total
from fitline.core.threads import spread
from fitline.core.types import Array

PAIR = 2 * LINE


def add(x: Any, x_low: Any, y: Any, y_low: Any) -> tuple[Any, Any]:
    """For floats, arrays and vectors alike."""
    high = x + y
    part = high - x
    return high, ((x - (high - part)) + (y - part)) + (x_low + y_low)


_add = helper(add)


@helper
def _multiply(x: Any, x_low: Any, y: Any, y_low: Any) -> tuple[Any, Any]:
    high = x * y
    return high, muladd(x, y_low, muladd(x_low, y, product_error(x, y, high)))


@helper
def _put(at: int, value: tuple[Any, Any]) -> None:
    store(at, value[0])
    store(at + LINE, value[1])


@helper
def _add_product(at: int, x: int, y: Any, y_low: Any) -> None:
    """The pair at `at` += the pair at `x` * y."""
    high, low = _multiply(load(x), load(x + LINE), y, y_low)
    _put(at, _add(load(at), load(at + LINE), high, low))


@kernel
def _gradient(
    columns: Array,
    n_rows: int,
    scaling: Array,
    recipe: Array,
    factors: Array,
    theta: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """With `r = y - Z @ theta` for one target: `sums` gets `Z.T @ (w * r)`, then `sum(w * r²)`.

    `theta` has a high and a low row, `sums` a high and a low column, and `scratch` is all zeros. The other
    arguments are those of `kernels.scan`.
    """
    terms = theta.shape[1]
    k = terms - 1 - len(recipe)
    at, zero, squares = scratch.ctypes.data, strip_of(0.0), 0.0
    residual, weights = at + terms * PAIR, at + (terms + 1) * PAIR
    lanes = at + (terms + 2) * PAIR
    _put(at, (strip_of(1.0), zero))
    for row in range(0, n_rows, STRIP):
        count = n_rows - row if n_rows - row < STRIP else STRIP
        for j in range(k + 1):
            line = at + (1 + j) * PAIR if j < k else residual
            high, low = _add(read(columns, j, row, count, line), zero, strip_of(-scaling[j, 0]), zero)
            _put(line, (high * scaling[j, 1], low * scaling[j, 1]))  # exact: scales are powers of two
        for t in range(len(recipe)):
            line, column, parent = at + (1 + k + t) * PAIR, at + recipe[t, 0] * PAIR, at + recipe[t, 1] * PAIR
            high, low = load(column), load(column + LINE)
            if factors[t, 0] != 0.0:
                high, low = _add(high, low, strip_of(-factors[t, 0]), zero)
            _put(line, _multiply(load(parent), load(parent + LINE), high, low))
            if factors[t, 1] != 0.0:
                _add_product(line, at + recipe[t, 2] * PAIR, strip_of(-factors[t, 1]), zero)
                _put(line, _add(load(line), zero, load(line + LINE), zero))
        for t in range(terms):
            _add_product(residual, at + t * PAIR, strip_of(-theta[0, t]), strip_of(-theta[1, t]))
        read_weights(columns, scaling, k + 1, row, count, weights)
        rounded, low = _add(load(residual), zero, load(residual + LINE), zero)
        high, low = _multiply(rounded, low, load(weights), zero)
        squares += total(high * rounded)
        for t in range(terms):
            _add_product(lanes + t * PAIR, at + t * PAIR, high, low)
    for t in range(terms):
        for lane in range(lanes + t * PAIR, lanes + t * PAIR + LINE, 8):
            sums[t, 0], sums[t, 1] = _add(sums[t, 0], sums[t, 1], peek(lane), peek(lane + LINE))
    sums[terms, 0] = squares


def add_pairs(first: Array, second: Array) -> Array:
    """The sums of arrays whose last axis is (high, low)."""
    return np.stack(add(first[..., 0], first[..., 1], second[..., 0], second[..., 1]), axis=-1)


def exact_gradient(rows: Rows, basis: Basis, target: Basis, high: Array, low: Array) -> Array:
    """With `r = y - Z @ (high + low)`: `Z.T @ (w * r)` above `sum(w * r²)`, as targets × entries × (high, low)."""
    size, targets = high.shape

    def work(span: slice) -> Array:
        chunk = rows.chunk(span).without_zero_weights()
        x, sums = features_of(chunk), np.zeros((targets, size + 1, 2))
        for t in range(targets):
            columns = addresses(*x, chunk.targets[:, t], chunk.weights)
            scaling = np.concatenate([basis.scaling, target.scaling[t : t + 1], [[0, 1]]])
            theta, scratch = np.array([high[:, t], low[:, t]]), np.zeros((2 * size + 2, 2 * STRIP))
            recipe = basis.terms.table.recipe, basis.factors
            _gradient(columns, len(chunk), scaling, *recipe, theta, scratch, sums[t])
        return sums

    return reduce(add_pairs, spread(work, rows.spans(60 * size * targets, rows.n_columns) or [slice(0)]))
