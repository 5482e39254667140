"""The encodings that a formula's terms become."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from fitline.core.rows import Rows, Source
from fitline.core.terms import LINEAR
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.derived import Computed, Encoding, Poly, Product
from fitline.features.encoding import Category, Column, numbers_of
from fitline.features.exclusions import MOST_LEVELS
from fitline.features.expressions import evaluate
from fitline.features.formula import Factor, Formula
from fitline.features.levels import level_counts
from fitline.features.planning import category_of, days_of, number_of, with_reference
from fitline.features.profile import Profile


def is_category(factor: Factor, kinds: dict[str, str]) -> bool:
    return factor.is_category or kinds[factor.columns[0]] == "text"


def large_categories(formula: Formula, columns: list[Column], profile: Profile) -> list[Factor]:
    """Those that stand alone, and have too many levels for 0/1 columns."""
    categories = (each for each in formula.factors if is_category(each, dict(columns)))
    levels = {each: profile.levels[each.label, ""] for each in categories}
    return [
        each for each, counts in levels.items() if (each,) in formula.terms and not 0 < len(counts or ()) <= MOST_LEVELS
    ]


def encodings_of(
    formula: Formula,
    columns: list[Column],
    profile: Profile,
    target: str,
    references: Mapping[str, str],
    rows_of: Callable[[Encoding], Source],
) -> list[Encoding]:
    """One for each term. `rows_of` gives the table's rows under any encoding."""
    kinds: dict[str, str] = dict(columns)
    by_factor: dict[Factor, Encoding] = {}
    for factor in formula.factors:
        if is_category(factor, kinds):
            by_factor[factor] = with_reference(_category(factor.label, profile, target), references)
        elif isinstance(factor.expression, str) and not factor.degree:
            number = number_of(factor.label, profile, LINEAR)
            is_date = kinds[factor.label] == "date"
            by_factor[factor] = days_of(number, profile.ranges[factor.label][0]) if is_date else number
        else:
            fill = float(np.median(evaluate(factor.expression, partial(numbers_of, profile.sample))))
            computed = Computed(factor.label, factor.expression, fill)
            by_factor[factor] = _poly(factor, computed, rows_of) if factor.degree else computed
    return list(_terms(formula, by_factor))


def _category(name: str, profile: Profile, target: str) -> Category:
    counts: Counter[str] = level_counts(profile, name, target)
    if not 1 < len(counts) <= MOST_LEVELS:
        remedy = "Leave it out." if len(counts) == 1 else "Use it only by itself, in a fit with no penalty."
        raise InputError(f"A category in a formula needs 2 to {MOST_LEVELS} levels, which {name} has not. {remedy}")
    return replace(category_of(name, "", counts), role=LINEAR)


def _terms(formula: Formula, by_factor: dict[Factor, Encoding]) -> Iterator[Encoding]:
    """As in R, a category keeps its first level too in a term that is not there without it."""
    present = {frozenset(term) for term in formula.terms} | ({frozenset[Factor]()} if formula.has_intercept else set())
    for term in formula.terms:
        factors = []
        for factor in term:
            encoding, without = by_factor[factor], frozenset(term) - {factor}
            if isinstance(encoding, Category) and without not in present:
                encoding = replace(encoding, skipped=0)
                present.add(without)  # which its levels now span
            factors.append(encoding)
        if len(factors) == 1:
            yield factors[0]
            continue
        product = Product.crossing(factors)
        if all(isinstance(each, Category) and not each.skipped for each in factors):  # whose cells add up to 1
            product = product.without_first() if frozenset() in present else product
            present.add(frozenset())
        yield product


def _poly(factor: Factor, x: Computed, rows_of: Callable[[Encoding], Source]) -> Poly:
    """Orthonormal over the rows, as R's are. Each degree takes a pass, by the Stieltjes procedure."""
    if factor.is_raw:
        return Poly(x, centers=[0.0] * factor.degree, lengths=[1.0] * (factor.degree + 1), is_raw=True)
    source = rows_of(x)
    poly = Poly(x, [], [len(source) ** 0.5])
    poly.centers.append(float(source.reduce(partial(_moments, None), add)[1] / len(source)))
    for _ in range(factor.degree):
        squares, moment = source.reduce(partial(_moments, replace(poly, lengths=[*poly.lengths, 1.0])), add)
        rounding = 1e-20 * poly.lengths[-1] ** 2 if len(poly.lengths) > 1 else 0
        if squares <= rounding:
            raise InputError(f"{factor.label} needs more different values than its degree. Lower the degree.")
        poly = Poly(x, [*poly.centers, float(moment / squares)], [*poly.lengths, float(squares**0.5)])
    return replace(poly, centers=poly.centers[:-1])


def _moments(poly: Poly | None, rows: Rows) -> Array:
    """The sums of p² and of x p², where p is the last polynomial, or 1."""
    x = rows.column(0)
    squares = poly.at(x)[-1] ** 2 if poly else np.ones(len(x))
    return np.array([squares.sum(), squares @ x])
