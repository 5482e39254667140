"""Which products of columns a model contains."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import comb
from typing import TYPE_CHECKING

import numpy as np

from fitline.core.types import Array

if TYPE_CHECKING:
    from collections.abc import Sequence

MAX_DEGREE = 100

# A column's role: it takes any power, multiplies products of numeric columns once, or only stands alone.
NUMERIC, INDICATOR, LINEAR = "n", "i", "l"


@dataclass(frozen=True)
class Terms:
    """The constant, then all products of columns by rising degree, in scikit-learn's order.

    Every divisor of a term is a term too. So any family of polynomials spans the same functions on
    these terms, and a lower degree is a prefix of a higher one.
    """

    n_columns: int
    degree: int = 1
    interaction_only: bool = False
    roles: str = ""  # one letter a column; empty if all are numeric

    @cached_property
    def size(self) -> int:
        """The number of terms with the constant, counted without listing them."""
        indicators, linear = self.roles.count(INDICATOR), self.roles.count(LINEAR)
        k = self.n_columns - indicators - linear

        def products(degree: int) -> int:
            return sum(comb(k, d) for d in range(degree + 1)) if self.interaction_only else comb(k + degree, k)

        return products(self.degree) + indicators * products(self.degree - 1) + linear

    @cached_property
    def table(self) -> TermTable:
        return _table(self)

    def at_degree(self, degree: int) -> Terms:
        return replace(self, degree=degree)

    def listed(self) -> list[list[tuple[int, int]]]:
        """Each term as its (column, power) pairs. The constant comes first, and has none."""
        columns, powers = self.table.columns[:, ::-1].tolist(), self.table.powers[:, ::-1].tolist()
        return [
            [(column, power) for column, power in zip(own_columns, own_powers, strict=True) if power]
            for own_columns, own_powers in zip(columns, powers, strict=True)
        ]

    def names(self, columns: Sequence[str], times: str = " ") -> list[str]:
        """Such as `a^2 b`, for every term but the constant."""
        return [
            times.join(columns[column] if power == 1 else f"{columns[column]}^{power}" for column, power in term)
            for term in self.listed()[1:]
        ]


class TermTable:
    """The terms listed. Term t is `parent[t]` times `column[t]`, which it holds to the power `power[t]`."""

    def __init__(self, terms: Terms) -> None:
        k = terms.n_columns
        roles = np.array(list(terms.roles)) if terms.roles else np.full(k, NUMERIC)
        may_multiply = np.flatnonzero(roles != LINEAR)
        parent, column = np.zeros(k + 1, np.intp), np.r_[0, np.arange(k)]
        power, rest = np.r_[0, np.ones(k, np.intp)], parent  # rest: the term without its last column
        has_indicator = np.r_[False, roles == INDICATOR]
        self.ends = [1, k + 1]  # where each degree stops
        level = 1 + may_multiply
        for _ in range(1, terms.degree):
            first = np.searchsorted(may_multiply, column[level] + terms.interaction_only)
            owner, step = _ranges(len(may_multiply) - first)
            old, new = level[owner], may_multiply[first[owner] + step]
            allowed = ~(has_indicator[old] & has_indicator[1 + new])
            old, new = old[allowed], new[allowed]
            again = column[old] == new
            level = len(parent) + np.arange(len(new))
            parent, column = np.r_[parent, old], np.r_[column, new]
            power, rest = (
                np.r_[power, np.where(again, power[old] + 1, 1)],
                np.r_[rest, np.where(again, rest[old], old)],
            )
            has_indicator = np.r_[has_indicator, has_indicator[old] | has_indicator[1 + new]]
            self.ends.append(len(parent))
        self.parent, self.column, self.power, self._degree = parent, column, power, terms.degree
        self.recipe = np.column_stack([1 + column, parent, parent[parent]])[k + 1 :].copy()
        slots = [np.arange(len(parent))]
        while rest[slots[-1]].any():
            slots.append(rest[slots[-1]])
        self.columns, self.powers = column[np.column_stack(slots)], power[np.column_stack(slots)]
        # Random 64-bit tags that add up as terms multiply, to find a product or a divisor by one look-up.
        self._tags = np.random.default_rng(0).integers(2**63, size=k).astype(np.uint64) * np.uint64(2) + np.uint64(1)
        self.keys = (self._tags[self.columns] * self.powers.astype(np.uint64)).sum(axis=1)

    @cached_property
    def divisors(self) -> tuple[Array, Array, Array]:
        """Every pair (divisor, term), sorted by divisor, with its entries in per-column (power, power) tables."""
        side = self._degree + 1
        term = np.arange(len(self.keys))
        key, cells = np.zeros(len(term), np.uint64), np.zeros((len(term), 0), np.intp)
        for slot in range(self.columns.shape[1]):
            owner, lower = _ranges(self.powers[term, slot] + 1)
            term = term[owner]
            column = self.columns[term, slot]
            key = key[owner] + self._tags[column] * lower.astype(np.uint64)
            cells = np.column_stack([cells[owner], (column * side + lower) * side + self.powers[term, slot]])
        divisor = locate(key, self.keys)
        order = np.argsort(divisor, kind="stable")
        return divisor[order], term[order], cells[order]


_table = lru_cache(maxsize=32)(TermTable)


def locate(wanted: Array, keys: Array) -> Array:
    """Where each wanted key stands among `keys`."""
    order = np.argsort(keys, kind="stable")
    return order[np.searchsorted(keys[order], wanted)]


def _ranges(counts: Array) -> tuple[Array, Array]:
    """All (i, j) with j < counts[i]."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
