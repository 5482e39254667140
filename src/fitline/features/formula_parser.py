"""A formula's text as terms. formulaic parses its operators, and Python's parser what stands within a call.

Nothing in it is ever run as code: a call becomes an `Expression`, or is refused.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize

from fitline.errors import InputError
from fitline.features.expressions import FUNCTIONS, Expression, columns_in, is_invertible
from fitline.features.formula import Factor, Formula
from fitline.reading import Table

_LONGEST, _MOST_EXPANDED, _HIGHEST_POLY = 20_000, 200_000, 20
_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_KNOWN = f"Use C(), I(), poly(), or one of {', '.join(FUNCTIONS)}."


def parse_formula(text: str, table: Table, rest: Sequence[str]) -> Formula:
    """`rest` are the columns that a `.` may stand for."""
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise InputError(f"--formula takes text of up to {_LONGEST:,} characters, such as 'y ~ x + I(x**2)'.")
    try:
        return _Parser(" ".join(text.split()), table).formula(rest)
    except FormulaicError as error:
        raise _pointing(error, text) from None
    except RecursionError:
        raise InputError("The formula is nested too deeply. Simplify it.") from None


def _pointing(error: FormulaicError, text: str, written: Mapping[str, str] | None = None) -> InputError:
    """formulaic's error in our form, with what was `written` in place of each name that stood in for it."""
    message = re.sub(r"\x1b\[[\d;]*m", "", str(error)).replace("⧛", ">>").replace("⧚", "<<")
    if written:
        message = re.sub(r"\bf\d+\b", lambda name: written.get(name[0], name[0]), message)
    cause, _, place = message.partition("\n\n")
    if "literal" in cause or "scaling" in cause:
        cause = "a number or a quoted text cannot be a term. For arithmetic, use I()."
    return InputError(f"In the formula, at {' '.join(place.split()) or text}: {cause}")


class _Call(NamedTuple):
    """What stands between two of a formula's operators."""

    text: str
    start: int
    stop: int


@dataclass(frozen=True)
class _Parser:
    text: str
    table: Table

    def formula(self, rest: Sequence[str]) -> Formula:
        factors = self._factors()
        self._refuse_huge(len(factors) + len(rest) * ("." in self.text))
        if len(left := [call for call in factors if call.stop <= self.text.find("~")]) > 1:
            raise self._at(left[1].start, left[1].stop, "put one target before the ~. For arithmetic, use I().")
        in_target = {name for call in left for name in factors[call].columns}
        others = [Factor(column, column) for column in rest if column not in in_target]
        # Each factor stands in under a plain name, so that formulaic has only the operators to read.
        names = {factor: f"f{number}" for number, factor in enumerate(dict.fromkeys([*factors.values(), *others]))}
        plain = self.text
        for call in reversed(factors):
            plain = f"{plain[: call.start]} {names[factors[call]]} {plain[call.stop :]}"
        try:
            context = {"__formulaic_variables_available__": [names[factor] for factor in others]}
            parsed = DefaultFormulaParser().get_terms(plain, context=context)
        except FormulaicError as error:
            raise _pointing(error, self.text, {names[factor]: call.text for call, factor in factors.items()}) from None
        return self._from_parts(parsed._to_dict(), {name: factor for factor, name in names.items()})

    def _from_parts(self, parts: dict[str, Any], by_name: dict[str, Factor]) -> Formula:
        def terms_of(part: Any) -> list[tuple[Factor, ...]]:
            """The intercept has no factors."""
            found = [[factor.expr for factor in term.factors if factor.expr != "1"] for term in part]
            if any(name not in by_name for term in found for name in term):
                raise InputError(f"In the formula {self.text}: a number cannot be a term. For arithmetic, use I().")
            return [tuple(by_name[name] for name in term) for term in found]

        right, left = parts.get("rhs", parts.get("root", [])), parts.get("lhs")
        right, *after_bars = right if isinstance(right, tuple) else [right]
        absorbed = [term for part in after_bars for term in terms_of(part) if term]
        if len(after_bars) > 1 or any(len(term) > 1 or not isinstance(term[0].expression, str) for term in absorbed):
            raise InputError(f"In the formula {self.text}: after one |, list only the columns to absorb, with +.")
        targets = [] if left is None or isinstance(left, tuple) else terms_of(left)
        if left is not None and [len(term) for term in targets] != [1]:
            raise InputError(f"In the formula {self.text}: put one target before the ~. For arithmetic, use I().")
        target = targets[0][0] if targets else None
        if target and (target.is_category or target.degree or not is_invertible(target.expression)):
            raise InputError(
                f"In the formula, {target.label} cannot be turned back into one column's units. "
                "Transform a single column, as in log(y + 1), or add the target to the table."
            )
        terms = terms_of(right)
        if not any(terms):
            raise InputError(f"The formula {self.text} names no column to predict from. Add one after the ~.")
        return Formula(
            text=self.text,
            target=target,
            terms=sorted(filter(None, terms), key=len),
            has_intercept=() in terms,
            absorbed=[term[0].columns[0] for term in absorbed],
        )

    def _at(self, start: int, stop: int, cause: str) -> InputError:
        return InputError(
            f"In the formula, at {self.text[:start]}>>{self.text[start:stop]}<<{self.text[stop:]}: {cause}"
        )

    def _factors(self) -> dict[_Call, Factor]:
        factors: dict[_Call, Factor] = {}
        by_meaning: dict[Factor, Factor] = {}  # one factor may be spelled in several ways
        for token in tokenize(self.text):
            if token.kind.value not in ("name", "python"):
                continue
            start, last = token.source_loc
            stop = last + (2 if self.text[start] in "`{" else 1)  # a token's place leaves out its closing quote
            if self.text[stop:].lstrip().startswith(("**", "^")):
                raise self._at(start, stop, "a power here only crosses terms. For a square, write I(x**2).")
            try:
                factor = self._column(token.token) if token.kind.value == "name" else self._call(token.token)
            except InputError as error:
                raise self._at(start, stop, str(error)) from None
            factors[_Call(self.text[start:stop], start, stop)] = by_meaning.setdefault(
                factor._replace(label=""), factor
            )
        return factors

    def _refuse_huge(self, factors: int) -> None:
        """Such a formula would take for ever to expand."""
        tokens = [token.token for token in tokenize(self.text) if token.kind.value in ("operator", "value")]
        power = max((int(b) for a, b in pairwise(tokens) if a in ("**", "^") and b.isdecimal()), default=1)
        runs = groupby(token for token in tokens if token in ("+", "*"))
        crossed = max((len(list(run)) for sign, run in runs if sign == "*"), default=0)
        if max(factors, 2) ** min(power, 99) > _MOST_EXPANDED or 2**crossed > _MOST_EXPANDED:
            raise InputError("The formula expands to too many terms. Use a lower power, or cross fewer columns.")

    def _column(self, name: str) -> Factor:
        found = self.table.find(name)
        return Factor(found, found)

    def _call(self, source: str) -> Factor:
        quoted: dict[str, str] = {}

        def unquote(match: re.Match[str]) -> str:
            quoted[name := f"_quoted_{len(quoted)}"] = match[1]
            return name

        try:
            node = ast.parse(
                re.sub("`([^`]*)`", unquote, source.removeprefix("as.")).replace("^", "**").strip(), mode="eval"
            ).body
        except SyntaxError, ValueError, MemoryError:
            raise InputError("this is not valid arithmetic. Put a name with spaces or signs in backquotes.") from None

        def column(node: ast.expr) -> str:
            name = ast.unparse(node)
            return self.table.find(quoted.get(name, name))

        label, function = source.strip(), ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if function in ("C", "factor"):
            assert isinstance(node, ast.Call)
            if len(node.args) != 1 or node.keywords or not isinstance(node.args[0], ast.Name | ast.Attribute):
                raise InputError("C() takes one column. For a test, use I(x > 3), and to pick a level, --reference.")
            name = column(node.args[0])
            return Factor(name, name, is_category=self.table.kinds[name] != "text")
        if function == "poly":
            assert isinstance(node, ast.Call)
            return self._poly(label, node, column)
        expression = _expression(node, column)
        self._require_numbers(expression)
        return Factor(expression if isinstance(expression, str) else label, expression)

    def _poly(self, label: str, node: ast.Call, column: Callable[[ast.expr], str]) -> Factor:
        options = dict(zip(("x", "degree"), node.args, strict=False)) | {each.arg: each.value for each in node.keywords}
        degree = ast.unparse(options.get("degree", ast.Constant(1)))
        is_raw = ast.unparse(options.get("raw", ast.Constant(False))) in ("True", "TRUE", "T")
        is_known = {"x"} <= set(options) <= {"x", "degree", "raw"} and len(options) == len(node.args + node.keywords)
        if not (is_known and degree.isdecimal() and 1 <= int(degree) <= _HIGHEST_POLY):
            raise InputError(f"poly() takes one column, a degree from 1 to {_HIGHEST_POLY}, and perhaps raw=True.")
        expression = _expression(options["x"], column)
        if is_raw or not isinstance(expression, str) or self.table.kinds[expression] != "date":
            self._require_numbers(expression)
        return Factor(label, expression, degree=int(degree), is_raw=is_raw)

    def _require_numbers(self, expression: Expression) -> None:
        if not (names := list(columns_in(expression))):
            raise InputError("this holds no column.")
        for name in names:
            if self.table.kinds[name] == "text":
                raise InputError(f"{name!r} holds text, which takes no arithmetic. Use it by itself, as a category.")
            if self.table.kinds[name] == "date":
                raise InputError(f"{name!r} holds dates, which take no arithmetic. Use it by itself, or in poly().")


def _expression(node: ast.expr, column: Callable[[ast.expr], str]) -> Expression:
    match node:
        case ast.Name() | ast.Attribute():  # R's names may hold dots
            return column(node)
        case ast.Constant(int() | float() as value) if abs(value) < 1e300:
            return float(value)
        case ast.UnaryOp(ast.USub(), operand):
            return ("-", 0.0, _expression(operand, column))
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if type(operator) in _OPERATORS:
            return (_OPERATORS[type(operator)], _expression(left, column), _expression(right, column))
        case ast.Call(function, arguments, keywords):
            name = re.sub(r"^(np|numpy)\.", "", ast.unparse(function))
            if name != "I" and name not in FUNCTIONS:
                raise InputError(f"{name}() is not known here. {_KNOWN}")
            if len(arguments) != 1 or keywords:
                raise InputError(f"{name}() takes one argument.")
            return _expression(arguments[0], column) if name == "I" else (name, _expression(arguments[0], column))
    raise InputError("only columns of numbers, numbers, + - * / ** and comparisons of those can stand here.")
