"""The exact minimum of a least-squares problem under an L1 penalty or a sign constraint.

For unit columns `a`, with a price on each coefficient, it minimises

    |b - a @ x|² / 2  +  l1 * sum(price * |x|)  +  l2 * sum((price * x)²) / 2

The active columns are those with x ≠ 0. With their signs fixed the problem is quadratic, so a Newton step solves it,
unless a coefficient reaches 0 first and leaves. Then the columns that pull hardest on the residual join, until none
pulls harder than its price. The steps use a Cholesky factor of the active columns, but the gradient comes from the
residual itself, so that each step mends the rounding of the last.
"""

import math
from typing import NamedTuple

import numpy as np

from fitline.core.compiling import helper, kernel
from fitline.core.simd import LANES, load_register, muladd, peek, register_of, store, total
from fitline.core.types import Array

_TOLERANCE = 1e-14  # of a pull, over the sizes that make up the residual
_REPEATED = 1e-14  # of a column's square: what is taken to remain of one that the active columns explain
_NEARLY_REPEATED = 1e-6
_MOST_REFINEMENTS = 30


class _Active(NamedTuple):
    """The active columns, in the order in which they joined. The kernels pass their count beside this."""

    columns: Array
    signs: Array
    factor: Array  # the rows of a lower triangle, end to end
    gradient: Array
    step: Array


class _Rest(NamedTuple):
    """What is known of every column."""

    x: Array
    pulls: Array  # its product with the residual, when that was last worked out
    safe_until: Array  # how far the residual may travel in all, plus the L1 penalty on it, before it can pull too hard
    is_active: Array


def solve_path(a: Array, b: Array, prices: Array, l1: Array, l2: Array, positive: bool) -> Array:
    """x for each pair of penalties, as penalties × columns. `a` is columns × rows. Each solve starts from the last."""
    n_columns, n_rows = a.shape
    most = n_columns if l2.any() else min(n_columns, n_rows + 1)
    signs, gradient, step = np.zeros((3, most))
    active = _Active(np.zeros(most, np.intp), signs, np.empty(most * (most + 1) // 2), gradient, step)
    x, pulls, safe_until = np.zeros((3, n_columns))
    rest = _Rest(x, pulls, safe_until, np.zeros(n_columns, bool))
    solutions = np.zeros((len(l1), n_columns))
    residual, change = np.array(b), np.zeros(n_rows)
    _path(np.ascontiguousarray(a), residual, change, prices, l1, l2, positive, active, rest, solutions)
    return solutions


@helper
def _dot(first: int, second: int, length: int) -> float:
    """The product of the vectors at two addresses."""
    even = odd = register_of(0.0)
    width = 8 * LANES
    whole = 8 * length // (2 * width) * (2 * width)
    for at in range(0, whole, 2 * width):
        even = muladd(load_register(first + at), load_register(second + at), even)
        odd = muladd(load_register(first + at + width), load_register(second + at + width), odd)
    result: float = total(even + odd)
    for at in range(whole, 8 * length, 8):
        result += peek(first + at) * peek(second + at)
    return result


@helper
def _add(target: int, times: float, source: int, length: int) -> None:
    """`target += times * source`, for the vectors at two addresses."""
    whole = 8 * (length // LANES * LANES)
    for at in range(0, whole, 8 * LANES):
        store(target + at, muladd(times, load_register(source + at), load_register(target + at)))
    for at in range(whole, 8 * length, 8):
        store(target + at, peek(target + at) + times * peek(source + at))


@helper
def _column(a: Array, j: int) -> int:
    n_rows: int = a.shape[1]
    return a.ctypes.data + 8 * j * n_rows


@helper
def _row(factor: Array, i: int) -> int:
    return factor.ctypes.data + 4 * i * (i + 1)


@helper
def _solve_forward(factor: Array, vector: int, count: int) -> None:
    for i in range(count):
        row = _row(factor, i)
        store(vector + 8 * i, (peek(vector + 8 * i) - _dot(row, vector, i)) / peek(row + 8 * i))


@helper
def _solve_backward(factor: Array, vector: int, count: int) -> None:
    for i in range(count - 1, -1, -1):
        row = _row(factor, i)
        value = peek(vector + 8 * i) / peek(row + 8 * i)
        store(vector + 8 * i, value)
        _add(vector, -value, row, i)


@helper
def _factor_row(a: Array, prices: Array, l2: float, active: _Active, i: int) -> float:
    """Work out row i of the factor. Returns the square of what the columns before leave of that column."""
    j, row = active.columns[i], _row(active.factor, i)
    for earlier in range(i):
        store(row + 8 * earlier, _dot(_column(a, active.columns[earlier]), _column(a, j), a.shape[1]))
    _solve_forward(active.factor, row, i)
    remainder: float = 1.0 + l2 * prices[j] * prices[j] - _dot(row, row, i)
    # With this floor the next step swaps a repeated column for one of those that it repeats.
    store(row + 8 * i, math.sqrt(remainder if remainder > _REPEATED else _REPEATED))
    return remainder


@helper
def _leave(active: _Active, rest: _Rest, count: int, place: int) -> None:
    """Take a column out of the active ones. Rotations, kept in `gradient` and `step`, make the factor whole again."""
    j = active.columns[place]
    rest.x[j], rest.is_active[j], rest.safe_until[j] = 0.0, False, -math.inf
    cosines, sines = active.gradient, active.step
    for i in range(place, count - 1):
        active.columns[i], active.signs[i] = active.columns[i + 1], active.signs[i + 1]
        new, old = _row(active.factor, i), _row(active.factor, i + 1)
        for at in range(0, 8 * place, 8):
            store(new + at, peek(old + at))
        carried = peek(old + 8 * place)
        for k in range(place, i):
            value = peek(old + 8 * k + 8)
            store(new + 8 * k, cosines[k] * carried + sines[k] * value)
            carried = cosines[k] * value - sines[k] * carried
        value = peek(old + 8 * i + 8)
        length = math.sqrt(carried * carried + value * value)
        cosines[i], sines[i] = carried / length, value / length
        store(new + 8 * i, length)


@helper
def _gradient(
    a: Array, residual: Array, prices: Array, l1: float, l2: float, active: _Active, x: Array, count: int
) -> float:
    """Work out the downhill gradient of the active coefficients, and return its largest entry."""
    largest = 0.0
    for i in range(count):
        j = active.columns[i]
        pull = _dot(_column(a, j), residual.ctypes.data, len(residual))
        active.gradient[i] = active.step[i] = pull - prices[j] * (l1 * active.signs[i] + l2 * prices[j] * x[j])
        largest = abs(active.step[i]) if abs(active.step[i]) > largest else largest
    return largest


@helper
def _step(
    a: Array, residual: Array, change: Array, prices: Array, l2: float, active: _Active, x: Array, count: int
) -> tuple[float, int]:
    """Go along the Newton direction to its lowest point, or until a coefficient reaches 0.

    Returns how far the residual moved, and the place of that coefficient or -1.
    """
    step, n_rows = active.step, len(residual)
    _solve_forward(active.factor, step.ctypes.data, count)
    _solve_backward(active.factor, step.ctypes.data, count)
    for row in range(n_rows):
        change[row] = 0.0
    curvature = 1e-300
    for i in range(count):
        j = active.columns[i]
        _add(change.ctypes.data, step[i], _column(a, j), n_rows)
        curvature += l2 * (prices[j] * step[i]) * (prices[j] * step[i])
    squared_change = _dot(change.ctypes.data, change.ctypes.data, n_rows)
    length, leaving = _dot(active.gradient.ctypes.data, step.ctypes.data, count) / (curvature + squared_change), -1
    for i in range(count):
        to_zero = -x[active.columns[i]] / step[i]
        if active.signs[i] * step[i] < 0.0 and to_zero <= length:
            length, leaving = to_zero, i
    for i in range(count):
        x[active.columns[i]] += length * step[i]
    _add(residual.ctypes.data, -length, change.ctypes.data, n_rows)
    return abs(length) * math.sqrt(squared_change), leaving


@helper
def _worst_excess(
    a: Array, residual: Array, prices: Array, l1: float, positive: bool, rest: _Rest, travelled: float
) -> float:
    """Bring `pulls` up to date for each column that may pull harder than its price, and return the most that one does.

    A unit column's pull changes by no more than the residual has travelled, which spares most of the products.
    """
    worst = 0.0
    for j in range(len(prices)):
        if rest.is_active[j] or travelled <= rest.safe_until[j] + l1 * prices[j]:
            rest.pulls[j] = 0.0
            continue
        pull = _dot(_column(a, j), residual.ctypes.data, len(residual))
        useful = pull if positive else abs(pull)
        rest.pulls[j], rest.safe_until[j] = pull if useful > 0.0 else 0.0, travelled - useful
        worst = useful - l1 * prices[j] if useful - l1 * prices[j] > worst else worst
    return worst


@helper
def _join(a: Array, prices: Array, l1: float, l2: float, active: _Active, rest: _Rest, count: int, worst: float) -> int:
    """Let in some of the columns whose excess is near the `worst`, the largest first. Returns the new count."""
    first = count
    while count < len(active.columns) and count <= first + first // 4:
        best, excess = -1, worst / 2
        for j in range(len(prices)):
            # Of columns that repeat each other, the first is taken, whatever rounding says.
            if abs(rest.pulls[j]) - l1 * prices[j] > excess * (1 + 1e-10):
                best, excess = j, abs(rest.pulls[j]) - l1 * prices[j]
        if best < 0:
            break
        active.columns[count], active.signs[count] = best, math.copysign(1.0, rest.pulls[best])
        is_repeated = _factor_row(a, prices, l2, active, count) < _NEARLY_REPEATED
        if count == first or not is_repeated:
            rest.pulls[best], rest.is_active[best] = 0.0, True
            count += 1
        if is_repeated:  # a swap must end before others join
            break
    return count


@kernel
def _path(
    a: Array,
    residual: Array,
    change: Array,
    prices: Array,
    l1s: Array,
    l2s: Array,
    positive: bool,
    active: _Active,
    rest: _Rest,
    solutions: Array,
) -> None:
    size = math.sqrt(_dot(residual.ctypes.data, residual.ctypes.data, len(residual)))
    count, travelled, factored_l2 = 0, 0.0, l2s[0]
    for j in range(len(prices)):
        rest.safe_until[j] = -math.inf
    for number in range(len(l1s)):
        l1, l2 = l1s[number], l2s[number]
        for _ in range(100 + 20 * len(active.columns)):  # rounding could make a few columns take turns for ever
            tolerance = _TOLERANCE * size
            for i in range(count):
                tolerance += _TOLERANCE * abs(rest.x[active.columns[i]])
            refinements, before = 0, math.inf
            while refinements < _MOST_REFINEMENTS:
                largest = _gradient(a, residual, prices, l1, l2, active, rest.x, count)
                if largest <= tolerance:
                    break
                if largest > before / 10 and factored_l2 != l2:  # until then, an earlier factor serves
                    factored_l2 = l2
                    for i in range(count):
                        _factor_row(a, prices, l2, active, i)
                moved, leaving = _step(a, residual, change, prices, l2, active, rest.x, count)
                travelled, refinements, before = travelled + moved, refinements + 1, largest
                if leaving >= 0:
                    _leave(active, rest, count, leaving)
                    count, refinements, before = count - 1, 0, math.inf
            worst = _worst_excess(a, residual, prices, l1, positive, rest, travelled)
            if worst <= 4 * tolerance or count == len(active.columns):
                break
            count = _join(a, prices, l1, factored_l2, active, rest, count, worst)
        for i in range(count):
            j = active.columns[i]
            solutions[number, j] = rest.x[j] if active.signs[i] * rest.x[j] > 0.0 else 0.0
