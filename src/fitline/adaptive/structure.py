"""Which components a model has, their terms, and the prior on each term's coefficient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.adaptive.blocks import Levels, Line
from fitline.adaptive.products import ONE, Features, alone
from fitline.core.types import Array

LINE, LEVELS, CURVE, PAIR, TRIPLE = KINDS = range(5)
# The degrees through which a component rises, for as long as its highest terms are put to use.
STEPS = {LINE: (), LEVELS: (), CURVE: (8, 16, 32), PAIR: (6, 10, 16, 24, 34), TRIPLE: (5, 8)}
USUAL_DECAY = 1.6


class Component(NamedTuple):
    """The products of one feature from each of some blocks, up to a total degree."""

    kind: int
    blocks: tuple[int, ...]
    degree: int

    @classmethod
    def of(cls, features: Features, blocks: tuple[int, ...], most: int = 99) -> Component:
        """At the first degree of its kind, or at the `most`."""
        block = features.blocks[blocks[0]]
        single = LINE if isinstance(block, Line) else LEVELS if isinstance(block, Levels) else CURVE
        kind = (single, PAIR, TRIPLE)[len(blocks) - 1]
        return cls(kind, blocks, min(STEPS[kind][0], most) if STEPS[kind] else 1)

    @property
    def raised(self) -> Component:
        return self._replace(degree=next((step for step in STEPS[self.kind] if step > self.degree), self.degree))

    def terms(self, features: Features, above: int = 0) -> Array:
        """Those of a degree `above` some other."""
        if len(self.blocks) == 1:
            own = _distinct_features(features, self.blocks[0])
            return alone(own[: self.degree][above:] if self.kind == CURVE else own)
        terms, degrees = np.full((1, 3), ONE, np.intp), np.zeros(1, np.intp)
        for place, block in enumerate(self.blocks):
            own = _distinct_features(features, block)
            still_to_come = len(self.blocks) - place - 1
            left, right = np.nonzero(degrees[:, None] + features.degrees[own] + still_to_come <= self.degree)
            terms, degrees = terms[left], degrees[left] + features.degrees[own[right]]
            terms[:, place] = own[right]
        return terms[degrees > above]


def _distinct_features(features: Features, block: int) -> Array:
    """A block's features. Each of just two indicators says all that the other does."""
    own = np.arange(features.starts[block], features.starts[block + 1])
    return own[1:] if len(own) == 2 and isinstance(features.blocks[block], Levels) else own


class Proposal(NamedTuple):
    """A new component, or one that is there already at a higher degree."""

    component: Component
    terms: Array  # that it adds
    variance: float
    gain: float = 0.0  # of log evidence, roughly


@dataclass(frozen=True, eq=False)
class Structure:
    """A component's `variance` is shared among its terms, where each gets a share of `degree ** -decay`."""

    features: Features
    components: list[Component]
    terms: Array  # in the order in which they came
    owners: Array  # each term's component
    variances: Array
    decays: Array

    @classmethod
    def empty(cls, features: Features) -> Structure:
        return cls(features, [], np.zeros((0, 3), np.intp), np.zeros(0, np.intp), np.zeros(0), np.zeros(0))

    @cached_property
    def kinds(self) -> Array:
        return np.array([component.kind for component in self.components], np.intp)

    @property
    def is_basic(self) -> Array:
        """True for each term that is a line or a level, which a model always keeps."""
        return np.asarray((self.kinds <= LEVELS)[self.owners])

    @cached_property
    def log_degrees(self) -> Array:
        return np.asarray(np.log(np.maximum(self.features.degrees[self.terms], 1)).sum(axis=1))

    def total(self, values: Array) -> Array:
        """For each component, the sum over its terms."""
        return np.bincount(self.owners, values, len(self.components))

    def with_proposals(self, proposals: Sequence[Proposal]) -> Structure:
        """With their terms after the present ones."""
        components, owners = list(self.components), [self.owners]
        places = {component.blocks: place for place, component in enumerate(components)}
        variances = []
        for proposal in proposals:
            place = places.setdefault(proposal.component.blocks, len(components))
            if place == len(components):
                variances.append(proposal.variance)
            components[place : place + 1] = [proposal.component]
            owners.append(np.full(len(proposal.terms), place))
        return replace(
            self,
            components=components,
            terms=np.concatenate([self.terms, *(proposal.terms for proposal in proposals)]),
            owners=np.concatenate(owners),
            variances=np.append(self.variances, variances),
            decays=np.append(self.decays, np.full(len(variances), USUAL_DECAY)),
        )

    def only(self, is_kept: Array) -> Structure:
        """With just the terms for which this is true, and the components that still have any."""
        kept, owners = np.unique(self.owners[is_kept], return_inverse=True)
        components = [self.components[place] for place in kept]
        return Structure(
            self.features, components, self.terms[is_kept], owners, self.variances[kept], self.decays[kept]
        )
