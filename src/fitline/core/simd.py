"""Vectors of float64 for Numba kernels.

Numba's own vectoriser gives up on strided loads, running minima and register tiles, and it may not
touch double-double code. A `Vector` is a plain LLVM vector, which LLVM splits into whatever registers
the processor has. Every operation rounds as IEEE 754 says, lane by lane, so a row's result never
depends on its neighbours.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, overload, register_model

STRIP = 32  # rows that move through a kernel together
LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4  # float64 values in one register

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

_F64, _I8, _I32 = ir.DoubleType(), ir.IntType(8), ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        self.llvm = ir.VectorType(_F64, width)
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _operation(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """What `intrinsic` expects: a signature, and a function that emits the instructions."""
    return result(*arguments), lambda context, builder, signature, values: emit(builder, *values)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes)))


def _spread(builder: Any, value: Any, like: Vector) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    return _pick(builder, builder.insert_element(like.llvm(None), value, _I32(0)), [0] * like.width)


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f64")
    return builder.call(function, values)


def _lanewise(emit: Callable[..., Any], *arguments: Any) -> Any:
    """An operation on vectors, in which a float stands for a vector of equal lanes."""
    vector = next(argument for argument in arguments if isinstance(argument, Vector))
    return _operation(vector, arguments, lambda b, *xs: emit(b, *(_spread(b, x, vector) for x in xs)))


def _arithmetic(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(context: Any, left: Any, right: Any) -> Any:
        return _lanewise(lambda b, x, y: getattr(b, instruction)(x, y), left, right)

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)


for _symbol, _instruction in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
    _arithmetic(_symbol, _instruction)


@intrinsic
def muladd(context: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z, fused where the processor can."""
    return _lanewise(lambda b, *xs: _call(b, "fmuladd", *xs), x, y, z)


@intrinsic
def product_error(context: Any, x: Any, y: Any, rounded: Any) -> Any:
    """Exactly what rounding took from `rounded = x * y`."""
    return _lanewise(lambda b, p, q, r: _call(b, "fma", p, q, b.fneg(r)), x, y, rounded)


@intrinsic
def root(context: Any, x: Any) -> Any:
    return _lanewise(lambda b, v: _call(b, "sqrt", v), x)


@intrinsic
def where_positive(context: Any, test: Any, yes: Any, no: Any) -> Any:
    return _lanewise(lambda b, t, y, n: b.select(b.fcmp_ordered(">", t, t.type(None)), y, n), test, yes, no)


def _folding(join: Callable[..., Any]) -> Any:
    """An operation that joins all lanes into one float, pairwise."""

    def emit(builder: Any, vector: Any) -> Any:
        while half := vector.type.count // 2:
            halves = _pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half))
            vector = join(builder, *halves)
        return builder.extract_element(vector, _I32(0))

    return intrinsic(lambda context, x: _operation(types.float64, (x,), emit))


total = _folding(lambda b, x, y: b.fadd(x, y))
product = _folding(lambda b, x, y: b.fmul(x, y))
lowest = _folding(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
highest = _folding(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


# Memory is reached by address, so that one compiled kernel serves every layout, read-only or not.


def _read(builder: Any, kind: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _widen(builder: Any, value: Any, kind: Any) -> Any:
    return value if value.type == kind else builder.fpext(value, kind)


def _loading(width: int, element: Any) -> Any:
    vector = Vector(width)

    def emit(builder: Any, address: Any) -> Any:
        return _widen(builder, _read(builder, ir.VectorType(element, width), address), vector.llvm)

    return intrinsic(lambda context, address: _operation(vector, (types.int64,), emit))


def _gathering(element: Any) -> Any:
    strip = Vector(STRIP)

    def emit(builder: Any, address: Any, stride: Any) -> Any:
        values = ir.VectorType(element, STRIP)(None)
        for lane in range(STRIP):
            values = builder.insert_element(values, _read(builder, element, address), _I32(lane))
            address = builder.add(address, stride)
        return _widen(builder, values, strip.llvm)

    return intrinsic(lambda context, address, stride: _operation(strip, (types.int64, types.int64), emit))


def _peeking(element: Any) -> Any:
    def emit(builder: Any, address: Any) -> Any:
        return _widen(builder, _read(builder, element, address), _F64)

    return intrinsic(lambda context, address: _operation(types.float64, (types.int64,), emit))


def _filling(width: int) -> Any:
    vector = Vector(width)
    return intrinsic(lambda context, x: _operation(vector, (types.float64,), lambda b, v: _spread(b, v, vector)))


load, load_single = _loading(STRIP, _F64), _loading(STRIP, ir.FloatType())
gather, gather_single = _gathering(_F64), _gathering(ir.FloatType())
peek, peek_single = _peeking(_F64), _peeking(ir.FloatType())
load_register = _loading(LANES, _F64)
strip_of, register_of = _filling(STRIP), _filling(LANES)


@intrinsic
def store(context: Any, address: Any, value: Any) -> Any:
    """Write a vector or a float."""

    def emit(builder: Any, target: Any, data: Any) -> None:
        builder.store(data, builder.inttoptr(target, data.type.as_pointer()), align=1)

    return _operation(types.void, (types.int64, value), emit)


@intrinsic
def prefetch(context: Any, address: Any) -> Any:
    """Ask for a cache line ahead of its use. Any address is safe."""

    def emit(builder: Any, target: Any) -> None:
        signature = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
        function = get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(target, _I8.as_pointer()), _I32(0), _I32(2), _I32(1)])

    return _operation(types.void, (types.int64,), emit)
