"""Columns of numbers that are worked out from others: a formula's arithmetic, polynomials and products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate, groupby, pairwise, product

import numpy as np
import polars as pl

from fitline.core.digest import MOST_LINES
from fitline.core.terms import LINEAR, Terms
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.encoding import Category, Doubt, Encoded, Number, numbers_of
from fitline.features.expressions import Expression, columns_in, evaluate


class Derived:
    """Its columns take no further powers."""

    @property
    def names(self) -> list[str]:
        raise NotImplementedError

    @property
    def term_roles(self) -> str:
        return LINEAR * len(self.names)


@dataclass(frozen=True)
class Computed(Derived):
    """Where the expression has no value, `fill` stands in."""

    label: str
    expression: Expression
    fill: float

    @property
    def names(self) -> list[str]:
        return [self.label]

    @property
    def sources(self) -> list[tuple[str, ...]]:
        return [tuple(dict.fromkeys(columns_in(self.expression)))]

    def encode(self, frame: pl.DataFrame) -> Encoded:
        values = evaluate(self.expression, partial(numbers_of, frame))
        if (is_finite := np.isfinite(values)).all():
            return Encoded([values], [])
        return Encoded([np.where(is_finite, values, self.fill)], [Doubt(f"no value: {self.label}", ~is_finite)])


@dataclass(frozen=True)
class Poly(Derived):
    """With p₀ = 1 / lengths[0]: pₖ₊₁ = ((x - centers[k]) pₖ - lengths[k] pₖ₋₁) / lengths[k + 1]. Or raw powers."""

    x: Computed
    centers: list[float]
    lengths: list[float]
    is_raw: bool = False

    @property
    def names(self) -> list[str]:
        return [f"{self.x.label}[{degree}]" for degree in range(1, len(self.centers) + 1)]

    @property
    def sources(self) -> list[tuple[str, ...]]:
        return self.x.sources * len(self.centers)

    def at(self, x: Array) -> list[Array]:
        if self.is_raw:
            return [x**degree for degree in range(1, len(self.centers) + 1)]
        values = [np.zeros(len(x)), np.full(len(x), 1 / self.lengths[0])]
        for center, (length, following) in zip(self.centers, pairwise(self.lengths), strict=True):
            values.append(((x - center) * values[-1] - length * values[-2]) / following)
        return values[2:]

    def encode(self, frame: pl.DataFrame) -> Encoded:
        (x,), doubts = self.x.encode(frame)
        return Encoded(self.at(x), doubts)


@dataclass(frozen=True)
class Product(Derived):
    """Each of its columns multiplies some of its factors' columns, which are numbered end to end."""

    factors: list[Encoding]
    picks: list[tuple[int, ...]]
    times: str  # the sign between them in a name

    @classmethod
    def crossing(cls, factors: Sequence[Encoding]) -> Product:
        """Each column of each factor with each of the others'."""
        sizes = [len(factor.names) for factor in factors]
        if np.prod(sizes, dtype=float) > MOST_LINES:
            raise InputError(f"A term of the formula would make over {MOST_LINES:,} columns. Cross fewer levels.")
        spans = (range(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0)))
        return cls(list(factors), list(product(*spans)), ":")

    @classmethod
    def of_terms(cls, factors: Sequence[Encoding], terms: Terms) -> Product:
        """A polynomial's terms above degree 1."""
        higher = terms.listed()[1 + terms.n_columns :]
        return cls(list(factors), [tuple(j for j, power in term for _ in range(power)) for term in higher], "*")

    def without_first(self) -> Product:
        return replace(self, picks=self.picks[1:])

    @cached_property
    def names(self) -> list[str]:
        names = [name for factor in self.factors for name in factor.names]
        powers = (((names[j], len(list(run))) for j, run in groupby(pick)) for pick in self.picks)
        return [self.times.join(name + (f"^{power}" if power > 1 else "") for name, power in each) for each in powers]

    @cached_property
    def sources(self) -> list[tuple[str, ...]]:
        sources = [names for factor in self.factors for names in factor.sources]
        return [tuple(dict.fromkeys(name for j in pick for name in sources[j])) for pick in self.picks]

    def encode(self, frame: pl.DataFrame) -> Encoded:
        parts = [factor.encode(frame) for factor in self.factors]
        columns = [column for part in parts for column in part.columns]
        products = [reduce(np.multiply, (columns[j] for j in pick)) for pick in self.picks]
        return Encoded(products, [doubt for part in parts for doubt in part.doubts])


Encoding = Number | Category | Computed | Poly | Product
