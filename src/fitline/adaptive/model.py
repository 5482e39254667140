"""The adaptive model, as plain data that predicts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.adaptive.blocks import Levels
from fitline.adaptive.inputs import Input
from fitline.adaptive.products import Features
from fitline.adaptive.scales import Scale
from fitline.adaptive.sums import Design, ManyLevels
from fitline.core.pickling import Picklable
from fitline.core.types import Array


@dataclass(frozen=True, eq=False)
class Model(Picklable):
    """`scale.back(intercept + coefficients @ terms + the effects of a row's many levels)`"""

    inputs: list[Input]
    features: Features
    terms: Array
    coefficients: Array
    intercept: float
    level_effects: Array
    scale: Scale

    @cached_property
    def design(self) -> Design:
        return Design(self.features, self.terms, ManyLevels.of(self.inputs))

    @property
    def degree(self) -> int:
        """The highest of any term."""
        return int(self.features.degrees[self.terms].sum(axis=1).max(initial=1))

    def fitted(self, values: Array) -> Array:
        """On the model's own scale, from inputs × rows."""
        fitted = self.intercept + self.features.sum(values, self.terms, self.coefficients)
        if self.design.many.places:
            fitted += self.design.many.indicators(values) @ self.level_effects
        return np.asarray(fitted)

    def compact(self) -> Model:
        """Without the blocks that no term uses. Levels stay, since they tell which ones the model has met."""
        blocks, owners = self.features.blocks, self.features.owners
        is_kept = np.array([*(isinstance(block, Levels) for block in blocks), True])  # the constant's owner is -1
        is_kept[owners[self.terms]] = True
        numbers = np.cumsum(is_kept[owners]) - 1
        features = Features([block for block, keep in zip(blocks, is_kept, strict=False) if keep])
        return replace(self, features=features, terms=numbers[self.terms])

    def moved(self, inputs: list[Input], places: Array) -> Model:
        """For inputs whose columns now stand at these places, among those of further inputs."""
        by_column = {each.columns.start: place for place, each in enumerate(inputs)}
        now = [by_column[int(places[each.columns.start])] for each in self.inputs]
        blocks = [block._replace(input=now[block.input]) for block in self.features.blocks]
        return replace(self, inputs=inputs, features=Features(blocks))
