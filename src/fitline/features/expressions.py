"""Arithmetic on columns, as plain data. Only the operations that are listed here can ever be run."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fitline.core.types import Array

# A column's name, a number, or an operation's name followed by its operands.
type Expression = str | float | tuple[Any, ...]

FUNCTIONS: dict[str, Callable[..., Array]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
OPERATORS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
# From a result, and any constant operand, back to the other operand: where that stands first, and where second.
_INVERSES: dict[str, tuple[Callable[..., Array], ...]] = {
    "log": (np.exp,),
    "log2": (np.exp2,),
    "log10": (lambda value: 10**value,),
    "log1p": (np.expm1,),
    "exp": (np.log,),
    "sqrt": (lambda value: np.maximum(value, 0) ** 2,),
    "+": (np.subtract, np.subtract),
    "-": (np.add, lambda value, constant: constant - value),
    "*": (np.divide, np.divide),
    "/": (np.multiply, lambda value, constant: constant / value),
    "**": (
        lambda value, constant: np.maximum(value, 0) ** (1 / constant),
        lambda value, constant: np.log(value) / np.log(constant),
    ),
}


def columns_in(expression: Expression) -> Iterator[str]:
    if isinstance(expression, str):
        yield expression
    elif isinstance(expression, tuple):
        for operand in expression[1:]:
            yield from columns_in(operand)


@np.errstate(all="ignore")
def evaluate(expression: Expression, column: Callable[[str], Array]) -> Array:
    """NaN or infinite where an operation has no value, and NaN where an operand is a gap."""
    if not isinstance(expression, tuple):
        return column(expression) if isinstance(expression, str) else np.array(expression)
    name, *operands = expression
    values = [evaluate(operand, column) for operand in operands]
    result = (FUNCTIONS | OPERATORS)[name](*values)
    return np.where(np.isnan(sum(values)), np.nan, result) if result.dtype == bool else result


def is_invertible(expression: Expression) -> bool:
    """Whether it holds just one column, once, under operations that can be undone."""
    if not isinstance(expression, tuple):
        return isinstance(expression, str)
    varying = [operand for operand in expression[1:] if any(columns_in(operand))]
    return expression[0] in _INVERSES and len(varying) == 1 and is_invertible(varying[0])


@np.errstate(all="ignore")
def invert(expression: Expression, values: Array) -> Array:
    """The values of its column at which an invertible expression has these."""
    if not isinstance(expression, tuple):
        return values
    name, *operands = expression
    place = next(place for place, operand in enumerate(operands) if any(columns_in(operand)))
    varying = operands.pop(place)
    return invert(varying, _INVERSES[name][place](values, *(evaluate(each, np.asarray) for each in operands)))


def expression_from(saved: Any) -> Expression:
    """From JSON, which has lists for tuples."""
    if not isinstance(saved, list):
        return saved if isinstance(saved, str) else float(saved)
    name, *operands = saved
    if name not in {1: FUNCTIONS, 2: OPERATORS}.get(len(operands), ()):
        raise ValueError(f"{name!r} is no operation of a formula")
    return (name, *map(expression_from, operands))
