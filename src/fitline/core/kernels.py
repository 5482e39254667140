"""The compiled loops over rows.

Rows move in strips of 32. A strip lives in scratch memory at address `at`, one line of 32 values
every `step` bytes, in this order: the constant, the terms, the targets, any mixed lines, the weights.

Arguments that several kernels share:

    columns   (address, stride, item size) of each feature, then each target, then the weights if any
    scaling   (centre, 1 / scale) of each of those
    recipe    for each term of degree 2 or more, the lines of (its column, its parent, its grandparent)
    factors   and its (a, b): term = (column - a) * parent - b * grandparent
    a mix     a sparse matrix as (starts, lines, values), each of whose columns is a sum of lines
"""

import math
from typing import Any

from fitline.core.compiling import helper, kernel
from fitline.core.simd import (
    LANES,
    STRIP,
    gather,
    gather_single,
    highest,
    load,
    load_register,
    load_single,
    lowest,
    muladd,
    peek,
    peek_single,
    prefetch,
    product,
    register_of,
    root,
    store,
    strip_of,
    total,
    where_positive,
)
from fitline.core.types import Array

LINE = 8 * STRIP  # bytes
TILE = (4, 3)  # 12 sums and their operands fill the 16 registers of AVX2
_FETCHING_TILES = 12  # with fewer, the sums end too soon to hide the wait, and rows are fetched as they are read
Mix = tuple[Array, Array, Array]


@helper
def read(columns: Array, j: int, row: int, count: int, spare: int) -> Any:
    """`column[row : row + 32]` as float64. A short strip repeats its last value, by way of line `spare`."""
    stride, size = columns[j, 1], columns[j, 2]
    address = columns[j, 0] + row * stride
    if count < STRIP:
        for i in range(STRIP):
            cell = address + (i if i < count else count - 1) * stride
            store(spare + 8 * i, peek(cell) if size == 8 else peek_single(cell))
        return load(spare)
    if size == 8:
        return load(address) if stride == 8 else gather(address, stride)
    return load_single(address) if stride == 4 else gather_single(address, stride)


@helper
def fetch(columns: Array, j: int, row: int) -> None:
    """Start bringing a strip of column j into the cache. Interleaved columns each fetch a share of it."""
    stride, size = columns[j, 1], columns[j, 2]
    address = columns[j, 0] + row * stride + (0 if stride == size else j * (STRIP - 1) * size)
    for line in range(0, LINE, 64):
        prefetch(address + line)


@helper
def read_weights(columns: Array, scaling: Array, j: int, row: int, count: int, line: int) -> None:
    """Put the weights in `line`: ones if there is no column `j`, and zeros past the last row."""
    store(line, read(columns, j, row, count, line) * scaling[j, 1] if j < len(columns) else strip_of(1.0))
    for i in range(count, STRIP):
        store(line + 8 * i, 0.0)


@helper
def _log_sum(line: int) -> float:
    """The sum of the logarithms of a line's positive values, with one logarithm where that is safe."""
    joint = product(where_positive(load(line), load(line), 1.0))
    if 1e-150 < joint < 1e150:
        return math.log(joint)
    result = 0.0
    for address in range(line, line + LINE, 8):
        result += math.log(peek(address)) if peek(address) > 0.0 else 0.0
    return result


@helper
def term_of(recipe: Array, factors: Array, t: int, at: int, step: int) -> Any:
    column, parent = load(at + recipe[t, 0] * step), load(at + recipe[t, 1] * step)
    a, b = factors[t, 0], factors[t, 1]
    if a == 0.0 and b == 0.0:
        return column * parent
    return muladd(column - a, parent, load(at + recipe[t, 2] * step) * -b)


@helper
def _mixed(starts: Array, lines: Array, values: Array, m: int, at: int, step: int) -> Any:
    """`strip @ mix[:, m]`"""
    result = strip_of(0.0)
    for entry in range(starts[m], starts[m + 1]):
        result = muladd(values[entry], load(at + lines[entry] * step), result)
    return result


@helper
def _track(ranges: Array, j: int, x: Any, count_values: bool) -> None:
    """Widen column j's (low, high), and set its third entry once a value lies strictly between them."""
    old_low, old_high, low, high = ranges[j, 0], ranges[j, 1], lowest(x), highest(x)
    low, high = low if low < old_low else old_low, high if high > old_high else old_high
    ranges[j, 0], ranges[j, 1] = low, high
    if count_values and ranges[j, 2] == 0.0:
        between = highest(where_positive(x - low, high - x, 0.0)) > 0.0
        if between or low < old_low < high or low < old_high < high:
            ranges[j, 2] = 1.0


@helper
def _add_tiles(tiles: Array, sums: Array, start: int, strips: int, size: int, columns: Array, row: int) -> None:
    """`sums[t] += left @ right.T` for each tile t, which names four left lines and three right ones.

    Meanwhile the next block, which starts at `row`, is fetched from memory.
    """
    for t in range(len(tiles)):
        s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = s30 = s31 = s32 = register_of(0.0)
        l0, l1, l2, l3 = tiles[t, 0] * LINE, tiles[t, 1] * LINE, tiles[t, 2] * LINE, tiles[t, 3] * LINE
        r0, r1, r2 = tiles[t, 4] * LINE, tiles[t, 5] * LINE, tiles[t, 6] * LINE
        for strip in range(strips):
            j = t
            while j < len(columns) and len(tiles) >= _FETCHING_TILES:
                fetch(columns, j, row + strip * STRIP)
                j += len(tiles)
            for lane in range(STRIP // LANES):
                at = start + strip * size + lane * 8 * LANES
                y0, y1, y2 = load_register(at + r0), load_register(at + r1), load_register(at + r2)
                x = load_register(at + l0)
                s00, s01, s02 = muladd(x, y0, s00), muladd(x, y1, s01), muladd(x, y2, s02)
                x = load_register(at + l1)
                s10, s11, s12 = muladd(x, y0, s10), muladd(x, y1, s11), muladd(x, y2, s12)
                x = load_register(at + l2)
                s20, s21, s22 = muladd(x, y0, s20), muladd(x, y1, s21), muladd(x, y2, s22)
                x = load_register(at + l3)
                s30, s31, s32 = muladd(x, y0, s30), muladd(x, y1, s31), muladd(x, y2, s32)
        out = sums.ctypes.data + t * 96
        for value in s00, s01, s02, s10, s11, s12, s20, s21, s22, s30, s31, s32:
            store(out, peek(out) + total(value))
            out += 8


@kernel
def scan(
    columns: Array,
    n_rows: int,
    scaling: Array,
    shape: tuple[int, int],
    recipe: Array,
    factors: Array,
    stand_in: Array,
    metric: Mix,
    mix: Mix,
    tiles: Array,
    block: tuple[int, int, int, int],
    sums: Array,
    ranges: Array,
) -> tuple[int, float, float]:
    """Build `Z = sqrt(w) * [1, terms, y]` and `Z @ mix` block by block, and add up the products in `tiles`.

    `shape` is (features, targets) and `block` is (address, strips, bytes between strips, bytes between
    lines). Rows of weight 0 take the values in `stand_in`, so that they count for no range. Returns the
    number of other rows, the sum of their log weights, and the largest `|[1, terms] @ metric|²`.
    """
    k, targets = shape
    start, strips, size, step = block
    terms = 1 + k + len(recipe)
    lines, mixes, directions = terms + targets, len(mix[0]) - 1, len(metric[0]) - 1
    counted, logs, reach, strip = 0.0, 0.0, 0.0, 0
    for row in range(0, n_rows, STRIP):
        at, count = start + strip * size, n_rows - row if n_rows - row < STRIP else STRIP
        weights = at + (lines + mixes) * step
        weighted = len(columns) > k + targets or count < STRIP
        live = float(STRIP)
        if weighted:
            read_weights(columns, scaling, k + targets, row, count, weights)
            live = total(where_positive(load(weights), 1.0, 0.0))
            logs += _log_sum(weights)
        counted += live
        for j in range(k + targets):
            line = at + (1 + j if j < k else terms + j - k) * step
            if len(tiles) < _FETCHING_TILES:
                fetch(columns, j, row + 4 * STRIP)
            x = read(columns, j, row, count, line)
            if live < STRIP:
                x = where_positive(load(weights), x, muladd(x, 0.0, stand_in[j]))  # a NaN stays one
            if j < k:
                _track(ranges, j, x, terms > 1 + k)
            store(line, muladd(x, scaling[j, 1], -scaling[j, 0] * scaling[j, 1]))  # rounds as x - centre does
        store(at, strip_of(1.0))
        for t in range(len(recipe)):
            store(at + (1 + k + t) * step, term_of(recipe, factors, t, at, step))
        distance = strip_of(0.0)
        for m in range(directions):
            along = _mixed(metric[0], metric[1], metric[2], m, at, step)
            distance = muladd(along, along, distance)
        farthest = highest(distance)
        reach = farthest if farthest > reach else reach
        if weighted:
            scale = root(load(weights))
            for line in range(at, at + lines * step, step):
                store(line, load(line) * scale)
        for m in range(mixes):
            store(at + (lines + m) * step, _mixed(mix[0], mix[1], mix[2], m, at, step))
        strip += 1
        if strip == strips or row + STRIP >= n_rows:
            _add_tiles(tiles, sums, start, strip, size, columns, row + STRIP)
            strip = 0
    return int(counted), logs, reach


@kernel
def evaluate(
    columns: Array,
    scaling: Array,
    recipe: Array,
    factors: Array,
    mix: Mix,
    squared: bool,
    stored: int,
    scratch: Array,
    out: Array,
) -> None:
    """`out[:] = [1, terms] @ mix`, or if `squared` the sum of squares of each row of that.

    Only the first `stored` terms are kept. The rest are made where they are used, which spares the cache.
    """
    k, (n_rows, width) = len(columns), out.shape
    at = (scratch.ctypes.data + 63) // 64 * 64
    spare = at + (1 + k + len(recipe)) * LINE
    store(at, strip_of(1.0))
    for row in range(0, n_rows, STRIP):
        count = n_rows - row if n_rows - row < STRIP else STRIP
        for j in range(k):
            fetch(columns, j, row + 2 * STRIP)
            store(at + (1 + j) * LINE, (read(columns, j, row, count, spare) - scaling[j, 0]) * scaling[j, 1])
        for t in range(stored - 1 - k):
            store(at + (1 + k + t) * LINE, term_of(recipe, factors, t, at, LINE))
        for m in range(width):
            result = strip_of(0.0)
            for part in range(m, len(mix[0]) - 1 if squared else m + 1):
                value = strip_of(0.0)
                for entry in range(mix[0][part], mix[0][part + 1]):
                    line = mix[1][entry]
                    term = load(at + line * LINE) if line < stored else term_of(recipe, factors, line - 1 - k, at, LINE)
                    value = muladd(mix[2][entry], term, value)
                result = muladd(value, value, result) if squared else value
            target = out.ctypes.data + 8 * (row * width + m)
            if width == 1 and count == STRIP:
                store(target, result)
            else:
                store(spare, result)
                for i in range(count):
                    store(target + 8 * i * width, peek(spare + 8 * i))
