"""A model taken apart for reading: what each input does alone, and what each two or three do together.

Users meet a part as a component. It joins the search's components of the same inputs, such as a line and a curve.
"""

from typing import NamedTuple

import numpy as np

from fitline.adaptive.blocks import Curve, Levels
from fitline.adaptive.inputs import NUMBER
from fitline.adaptive.model import Model
from fitline.adaptive.products import ONE
from fitline.adaptive.sums import FIRST_TERM
from fitline.adaptive.uncertainty import Uncertainty
from fitline.core.ranges import Ranges
from fitline.core.types import Array

_POINTS = {1: 49, 2: 17, 3: 5}  # along a number, by how many inputs a part has
_MOST_LEVELS = {1: 20_000, 2: 60, 3: 12}


class Part(NamedTuple):
    inputs: tuple[int, ...]
    terms: Array  # their places in the model; none for an input of many levels
    spread: float  # its variance over the training rows, on the model's own scale


class Shape(NamedTuple):
    """A part on a grid, with an axis for each of its inputs. It is on the model's own scale, and has a mean of 0."""

    axes: list[Array]
    effects: Array
    errors: Array  # standard errors


def parts_of(model: Model, uncertainty: Uncertainty) -> list[Part]:
    """The largest first."""
    input_of = np.array([*(block.input for block in model.features.blocks), -1])[model.features.owners]
    places: dict[tuple[int, ...], list[int]] = {}
    for place, term in enumerate(model.terms.tolist()):
        places.setdefault(tuple(int(input_of[feature]) for feature in term if feature != ONE), []).append(place)
    parts = [
        Part(inputs, np.array(terms), uncertainty.spread_of(np.array(terms), model.coefficients[terms]))
        for inputs, terms in places.items()
    ]
    for place in model.design.many.places:
        weights, effects, _ = _levels(model, uncertainty, place)
        parts.append(Part((place,), np.zeros(0, np.intp), float(np.average(effects**2, weights=weights))))
    return sorted(parts, key=lambda part: -part.spread)


def _levels(model: Model, uncertainty: Uncertainty, place: int) -> tuple[Array, Array, Array]:
    """For an input of many levels: the weight, the centred effect and its variance at each."""
    is_own = model.design.many.owners == model.design.many.places.index(place)
    weights, effects = uncertainty.level_weights[is_own], model.level_effects[is_own]
    return weights, effects - np.average(effects, weights=weights), uncertainty.level_leverages[is_own]


def shape_of(part: Part, model: Model, uncertainty: Uncertainty, ranges: Ranges) -> Shape:
    if not len(part.terms):
        _, effects, variances = _levels(model, uncertainty, part.inputs[0])
        return Shape([np.arange(len(effects))], effects, np.sqrt(uncertainty.noise * variances))
    axes = [_axis(model, ranges, place, len(part.inputs)) for place in part.inputs]
    grid = np.meshgrid(*axes, indexing="ij")
    values = np.zeros((len(model.inputs), grid[0].size))
    values[list(part.inputs)] = [each.ravel() for each in grid]
    terms = model.features.terms(values, model.terms[part.terms])
    effects = model.coefficients[part.terms] @ uncertainty.centred(part.terms, terms)
    errors = np.sqrt(uncertainty.noise * uncertainty.variances_of(part.terms, terms))
    return Shape(axes, effects.reshape(grid[0].shape), errors.reshape(grid[0].shape))


def _axis(model: Model, ranges: Ranges, place: int, dimensions: int) -> Array:
    """The commonest levels, or a number's values at even steps through its ranks."""
    blocks = [block for block in model.features.blocks if block.input == place]
    levels = [block for block in blocks if isinstance(block, Levels)]
    kind, columns, *_ = model.inputs[place]
    if levels:
        values, shares = np.hstack([[block.values, block.shares] for block in levels])
        if kind != NUMBER:
            commonest = np.argsort(-shares, kind="stable")[: _MOST_LEVELS[dimensions]]
            return np.sort(np.asarray(values[commonest]))
        count = len(values) if dimensions == 1 else _POINTS[dimensions]
        return np.unique(values[np.linspace(0, len(values) - 1, count).round().astype(int)])
    curve = next((block for block in blocks if isinstance(block, Curve)), None)
    if not curve:
        return np.array([ranges.low[columns.start], ranges.high[columns.start]])
    steps = np.arange(len(curve.knots))
    has_few_values = curve.size < len(curve.knots) and len(curve.knots) <= _POINTS[dimensions]
    if has_few_values:
        return curve.knots
    margin = 0.5 if dimensions > 1 else 0  # no row lies at the corners of a product's whole range
    ranks = np.linspace(margin, steps[-1] - margin, _POINTS[dimensions])
    return np.asarray(np.interp(ranks, steps, curve.knots))


def mean_fitted(model: Model, uncertainty: Uncertainty) -> float:
    """The value on the model's own scale to which the parts add."""
    return 0.0 if uncertainty.gram is None else float(uncertainty.sums.means[FIRST_TERM - 1])
