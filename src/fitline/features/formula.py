"""A parsed formula."""

from typing import NamedTuple

from fitline.features.expressions import Expression, columns_in


class Factor(NamedTuple):
    label: str
    expression: Expression
    is_category: bool = False  # though its column holds numbers or dates
    degree: int = 0  # of a `poly`
    is_raw: bool = False

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(columns_in(self.expression)))


class Formula(NamedTuple):
    text: str
    target: Factor | None
    terms: list[tuple[Factor, ...]]  # the simplest first, and without the intercept
    has_intercept: bool
    absorbed: list[str]

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @property
    def computed(self) -> dict[str, Expression]:
        """All that needs a value in every row, by its label."""
        factors = [*filter(None, [self.target]), *self.factors]
        return {each.label: each.expression for each in factors if not isinstance(each.expression, str)}
