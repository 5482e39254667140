"""The features of some blocks, and the kernel that multiplies them into terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.adaptive.blocks import Block, Curve, Levels, Line
from fitline.core.arguments import addresses
from fitline.core.compiling import helper, kernel
from fitline.core.kernels import LINE, read
from fitline.core.pickling import Picklable
from fitline.core.simd import STRIP, load, muladd, store, strip_of, where_positive
from fitline.core.types import Array

ONE = 0  # the constant feature, which fills the places that a term leaves empty
_LINE, _CURVE, _LEVELS = range(3)  # kinds of block, while the kernels' LINE is the bytes of one feature in a strip


@dataclass(frozen=True, eq=False)
class Features(Picklable):
    """The constant, and then each block's features, numbered end to end. A term is three such numbers."""

    blocks: Sequence[Block]

    @cached_property
    def starts(self) -> Array:
        """Each block's first feature, and last the number of all."""
        return np.cumsum([1, *(block.size for block in self.blocks)])

    @cached_property
    def owners(self) -> Array:
        """Each feature's block. That of the constant is -1."""
        return np.append(-1, np.repeat(np.arange(len(self.blocks)), np.diff(self.starts)))

    @cached_property
    def degrees(self) -> Array:
        """Each feature's degree, which is 1 for a line or a level."""
        is_curve = np.array([*(isinstance(block, Curve) for block in self.blocks), False])[self.owners]
        degrees = np.where(is_curve, 1 + np.arange(len(self.owners)) - self.starts[self.owners], 1)
        degrees[ONE] = 0
        return degrees

    def terms(self, values: Array, terms: Array) -> Array:
        """Terms × rows, from inputs × rows."""
        return self.sums(values, terms, np.ones(len(terms)), np.arange(len(terms) + 1))

    def sum(self, values: Array, terms: Array, coefficients: Array) -> Array:
        """`coefficients @ self.terms(values, terms)`"""
        return np.asarray(self.sums(values, terms, coefficients, np.array([0, len(terms)]))[0])

    def sums(self, values: Array, terms: Array, coefficients: Array, bounds: Array) -> Array:
        """The same for each run of terms between two `bounds`, as runs × rows."""
        plan, numbers = self._packed
        used = np.zeros(len(self.owners), np.intp)
        used[terms] = terms + 1
        ends = np.maximum.reduceat(used, self.starts[:-1]) if self.blocks else used[:0]
        n = values.shape[1]
        out = np.empty((len(bounds) - 1, -(-n // STRIP) * STRIP + 8))  # no power of two, which would crowd the cache
        scratch = np.empty((len(used) + 2) * STRIP)
        terms, coefficients = np.ascontiguousarray(terms), np.ascontiguousarray(coefficients)
        _sums(addresses(values.T), n, plan, ends, numbers, terms, coefficients, bounds, scratch, out)
        return out[:, :n]

    @cached_property
    def _packed(self) -> tuple[Array, Array]:
        """For each block (kind, input, first feature, first number, knots or levels), and all their numbers."""
        plan, numbers, count = [], [np.zeros(0)], 0
        for block, start in zip(self.blocks, self.starts.tolist(), strict=False):
            kind, length, own = _numbers_of(block)
            plan.append((kind, block.input, start, count, length))
            numbers.append(own)
            count += len(own)
        return np.array(plan, np.intp).reshape(-1, 5), np.concatenate(numbers)


def _numbers_of(block: Block) -> tuple[int, int, Array]:
    if isinstance(block, Line):
        return _LINE, 0, np.array([block.center, 1 / block.scale, block.low, block.high])
    if isinstance(block, Levels):
        return _LEVELS, block.size, np.concatenate([block.values, block.shares])
    knots, images = block.knots, block.images
    slopes = (images[1:] - images[:-1]) / (knots[1:] - knots[:-1])
    return _CURVE, len(knots), np.concatenate([knots, slopes, block.means])


@helper
def _clipped(x: Any, low: float, high: float) -> Any:
    return where_positive(x - high, high, where_positive(low - x, low, x))


@helper
def _put_curve(x: Any, numbers: Array, first: int, knots: int, at: int, degree: int) -> None:
    warped = strip_of(-1.0)
    for i in range(first, first + knots - 1):
        warped = muladd(_clipped(x, numbers[i], numbers[i + 1]) - numbers[i], numbers[i + knots], warped)
    before, current = strip_of(1.0), warped
    for d in range(1, degree + 1):
        store(at + (d - 1) * LINE, muladd(current, (2.0 * d + 1.0) ** 0.5, -numbers[first + 2 * knots + d - 2]))
        before, current = current, warped * current * ((2.0 * d + 1.0) / (d + 1.0)) - before * (d / (d + 1.0))


@helper
def _put_levels(x: Any, numbers: Array, first: int, count: int, at: int) -> None:
    is_known = strip_of(0.0)
    for i in range(count):
        distance = x - numbers[first + i]
        indicator = where_positive(distance * distance, 0.0, 1.0)
        store(at + i * LINE, indicator)
        is_known = is_known + indicator
    for i in range(count):
        store(at + i * LINE, muladd(is_known, -numbers[first + count + i], load(at + i * LINE)))


@kernel
def _sums(
    columns: Array,
    n_rows: int,
    plan: Array,
    ends: Array,
    numbers: Array,
    terms: Array,
    coefficients: Array,
    bounds: Array,
    scratch: Array,
    out: Array,
) -> None:
    """`out[run] = coefficients[span] @ features[terms[span]].prod(axis=1)` for the span of each run.

    Of each block, only the features before its entry in `ends` are needed.
    """
    at = (scratch.ctypes.data + 63) // 64 * 64
    for row in range(0, n_rows, STRIP):
        count = n_rows - row if n_rows - row < STRIP else STRIP
        for b in range(len(plan)):
            if not ends[b]:
                continue
            kind, start, first, length = plan[b, 0], plan[b, 2], plan[b, 3], plan[b, 4]
            x = read(columns, plan[b, 1], row, count, at)
            if kind == _LINE:
                held = _clipped(x, numbers[first + 2], numbers[first + 3])
                store(at + start * LINE, (held - numbers[first]) * numbers[first + 1])
            elif kind == _CURVE:
                _put_curve(x, numbers, first, length, at + start * LINE, ends[b] - start)
            else:
                _put_levels(x, numbers, first, length, at + start * LINE)
        store(at, strip_of(1.0))
        for run in range(len(bounds) - 1):
            total = strip_of(0.0)
            for t in range(bounds[run], bounds[run + 1]):
                term = load(at + terms[t, 0] * LINE)
                if terms[t, 1]:
                    term = term * load(at + terms[t, 1] * LINE) * load(at + terms[t, 2] * LINE)
                total = muladd(term, coefficients[t], total)
            store(out.ctypes.data + 8 * (run * out.shape[1] + row), total)


def centred(blocks: Sequence[Block], values: Array) -> Features:
    """The features of these blocks, where each curve has its means over these rows."""
    features = Features(blocks)
    curves = np.flatnonzero(np.array([*(isinstance(block, Curve) for block in blocks), False])[features.owners])
    means = np.zeros(len(features.owners))
    means[curves] = features.terms(values, alone(curves)).mean(axis=1)
    spans = zip(blocks, features.starts, features.starts[1:], strict=False)
    return Features([b._replace(means=means[start:stop]) if isinstance(b, Curve) else b for b, start, stop in spans])


def alone(features: Array) -> Array:
    """The terms that are just these features."""
    terms = np.full((len(features), 3), ONE, np.intp)
    terms[:, 0] = features
    return terms
