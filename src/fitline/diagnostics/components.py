"""The adaptive model in the user's terms: each column's curve and each product, with its share and its band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fitline.adaptive.blocks import Curve, Levels
from fitline.adaptive.inputs import NUMBER
from fitline.adaptive.parts import mean_fitted, shape_of
from fitline.adaptive.products import ONE
from fitline.core.types import Array
from fitline.fitting.adaptive import AdaptiveFit

_LEAST_SHARE, _MOST_LISTED = 0.001, 100
_BAND = float(ndtri(0.975))  # standard errors


class Component(NamedTuple):
    """What one column adds to a typical prediction, or what two or three add together beyond that.

    The arrays have an axis for each column, along which it takes its `values`. The band is a 95% one.
    """

    columns: tuple[str, ...]
    share: float  # its variance, over the sum of those of all components
    values: tuple[Array, ...]  # numbers, or the names of levels
    effect: Array
    lower: Array
    upper: Array

    @property
    def name(self) -> str:
        return " × ".join(self.columns)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.share:.1%}, from {self.effect.min():+.4g} to {self.effect.max():+.4g}>"


class Labels(NamedTuple):
    """Of one input."""

    name: str
    levels: Sequence[str] | None = None


def _labels_of(fit: AdaptiveFit, names: Sequence[str]) -> list[Labels]:
    """`names` are those of the fit's columns of numbers."""
    categories = fit.spec.preparation.categories if fit.spec.preparation else {}
    return [
        Labels(names[first]) if kind == NUMBER else Labels(categories[first].title, categories[first].levels)
        for kind, (first, *_), *_ in fit.predictor.model.inputs
    ]


def components_of(fit: AdaptiveFit, names: Sequence[str]) -> list[Component]:
    """The largest first, down to a share of 0.1%."""
    model, labels = fit.predictor.model, _labels_of(fit, names)
    total, middle = sum(part.spread for part in fit.parts), mean_fitted(model, fit.uncertainty)
    dependence = fit.calibration[0].dependence if fit.calibration else 1.0

    def in_units(effects: Array) -> Array:
        return np.asarray(model.scale.unbounded(middle + effects) - model.scale.unbounded(np.array(middle)))

    components = []
    for part in fit.parts[:_MOST_LISTED]:
        if not part.spread > _LEAST_SHARE * total:
            break
        axes, effects, errors = shape_of(part, model, fit.uncertainty, fit.seen.ranges)
        own, reach = [labels[place] for place in part.inputs], _BAND * errors * dependence**0.5
        values = (
            axis if levels is None else np.array(levels, object)[axis.astype(int)]
            for axis, (_, levels) in zip(axes, own, strict=True)
        )
        components.append(
            Component(
                columns=tuple(name for name, _ in own),
                share=part.spread / total,
                values=tuple(values),
                effect=in_units(effects),
                lower=in_units(effects - reach),
                upper=in_units(effects + reach),
            )
        )
    return components


def term_names(fit: AdaptiveFit, names: Sequence[str]) -> list[str]:
    """A line has its column's name, a curve's polynomial of degree 3 is `P3(name)`, and a level is `name=level`."""
    model, labels = fit.predictor.model, _labels_of(fit, names)
    features = [""]
    for block in model.features.blocks:
        name, levels = labels[block.input]
        if isinstance(block, Curve):
            features += [f"P{degree}({name})" for degree in range(1, block.size + 1)]
        elif isinstance(block, Levels):
            features += [f"{name}={levels[int(value)] if levels else format(value, 'g')}" for value in block.values]
        else:
            features.append(name)
    terms = ["*".join(features[feature] for feature in term if feature != ONE) for term in model.terms.tolist()]
    coded = (labels[place] for place in model.design.many.places)
    return terms + [f"{name}={level}" for name, levels in coded for level in levels or ()]
