"""Which components to try next: each is tested alone against the errors that the present ones leave."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fitline.adaptive.blocks import Curve, Levels
from fitline.adaptive.evidence import State
from fitline.adaptive.inputs import Sample
from fitline.adaptive.products import ONE, Features, alone
from fitline.adaptive.structure import PAIR, STEPS, Component, Proposal
from fitline.adaptive.sums import FIRST_TERM, chunks_of
from fitline.core.threads import spread
from fitline.core.types import Array

_MOST_CROSSED_LEVELS, _MOST_TERMS = 60, 200  # of a new product
_FEATURES = 450  # that are crossed with each other, unless one for each input takes more
_MOST_FEATURES = 1200
_DEGREE = 3  # up to which a curve stands in for itself
_FEW_INPUTS = 5  # beyond which the doubt of a product grows faster, since so many could seem real by chance
_PARENTS = 6  # pairs that are crossed with a third input
_ADDED = 10  # components in a round
_LEAST_GAIN = 1.5  # of log evidence
_RANK_DOUBT, _TRIPLE_DOUBT = 0.6, 1.0
_LEADING, _HEAD_START = 5, 0.005  # inputs, and the gain for each row that their pairs are granted
_SATURATED = 0.1  # the share of a component's highest terms that the rows must decide, before it gets more


class _Group(NamedTuple):
    """The lowest terms of a component, which stand in for it."""

    blocks: tuple[int, ...]
    terms: Array
    doubt: float  # the log odds against it, from how little its inputs do by themselves


def new_components(state: State, sample: Sample, errors: Array, tried: set[tuple[int, ...]]) -> Iterator[Proposal]:
    """The most promising first."""
    structure, features = state.structure, state.structure.features
    singles = _singles(state)
    if not singles:
        return
    pairs = [place for place in np.argsort(-structure.variances * state.spent) if structure.kinds[place] == PAIR]
    parents = [_Group((), alone(np.array([ONE])), 0.0), *singles]
    for place in pairs[:_PARENTS]:
        terms = structure.components[place]._replace(degree=4).terms(features)
        if len(terms) <= _MOST_CROSSED_LEVELS:
            parents.append(_Group(structure.components[place].blocks, terms, _TRIPLE_DOUBT))
    gains, variances = _gains(features, parents, singles, sample, errors)
    gains -= np.add.outer([group.doubt for group in parents], [group.doubt for group in singles])
    # Where two inputs move together, their own curves hide most of their product from this test.
    leading = np.arange(min(_LEADING, len(singles)))
    gains[np.ix_(1 + leading, leading)] += _HEAD_START * sample.size
    seen, count = tried | {component.blocks for component in structure.components}, 0
    promising = np.flatnonzero(gains > _LEAST_GAIN)
    for cell in promising[np.argsort(-gains.flat[promising], kind="stable")].tolist():
        left, right = divmod(cell, len(singles))
        blocks = tuple(sorted(parents[left].blocks + singles[right].blocks))
        if blocks in seen or len({features.blocks[block].input for block in blocks}) < len(blocks):
            continue
        seen.add(blocks)
        component = Component.of(features, blocks)
        while len(terms := component.terms(features)) > _MOST_TERMS and component.degree > len(blocks):
            component = component._replace(degree=component.degree - 1)
        if len(terms) <= _MOST_TERMS:
            yield Proposal(
                component, terms, max(float(variances[left, right]), 1e-3 * state.noise), float(gains[left, right])
            )
            if (count := count + 1) == _ADDED:
                return


def _singles(state: State) -> list[_Group]:
    """The blocks that may be crossed, by the falling effect of their inputs."""
    structure, features = state.structure, state.structure.features
    sizes = structure.total(state.posterior.coefficients**2 * state.sums.squares[FIRST_TERM:])
    effects: dict[int, float] = {}
    for component, size in zip(structure.components, sizes.tolist(), strict=True):
        for block in component.blocks:
            effects[features.blocks[block].input] = effects.get(features.blocks[block].input, 0.0) + size
    crossed = [
        place
        for place, block in enumerate(features.blocks)
        if isinstance(block, Curve) or (isinstance(block, Levels) and block.size <= _MOST_CROSSED_LEVELS)
    ]
    crossed.sort(key=lambda place: -effects.get(features.blocks[place].input, 0.0))
    groups, count = [], 0
    for rank, place in enumerate(crossed[:_MOST_FEATURES]):
        has_room = count + len(crossed) - rank < _FEATURES
        terms = Component.of(features, (place,), _DEGREE if has_room else 1).terms(features)
        if (has_room or len(terms) <= 4) and (count := count + len(terms)) <= _MOST_FEATURES:
            groups.append(_Group((place,), terms, _RANK_DOUBT * np.log((1 + rank) * max(1, rank / _FEW_INPUTS))))
    return groups


def _gains(
    features: Features, left: list[_Group], right: list[_Group], sample: Sample, errors: Array
) -> tuple[Array, Array]:
    """For each product of two groups: the log evidence that it would gain, and at what variance.

    The `right` groups follow the first of the `left` ones, and are among them.
    """
    terms = np.concatenate([group.terms for group in left])
    bounds = np.cumsum([0, *(len(group.terms) for group in left)])
    inner = slice(bounds[1], bounds[1 + len(right)])
    priors = 1 / np.maximum(features.degrees[terms], 1).prod(axis=1)
    if sample.weights is not None:
        sample = sample._replace(weights=sample.weights / sample.weights.mean())
    noise = float(np.mean(sample.weighed(errors**2)))

    def sums(chunk: Sample) -> Array:
        z = features.sums(chunk.values, terms, priors, np.arange(len(terms) + 1)).astype(np.float32)
        pulls = chunk.weighed(chunk.y)
        # A product must not owe its score to a few rows of large errors.
        doubts = (pulls**2 + chunk.weighed(np.ones(chunk.size))) / 2
        scores = z @ (z[inner] * pulls.astype(np.float32)).T
        z *= z
        return np.array([scores, z @ (z[inner] * doubts.astype(np.float32)).T], np.float64)

    def by_group(values: Array) -> Array:
        return np.add.reduceat(np.add.reduceat(values, bounds[:-1]), bounds[1 : 1 + len(right)] - bounds[1], axis=1)

    scores, doubts = sum(spread(sums, list(chunks_of(sample._replace(y=errors / (noise**0.5 or 1))))))  # type: ignore[misc]
    total = by_group(doubts) + 1e-30
    directions = total**2 / (by_group(doubts**2) + 1e-60)
    ratios = np.maximum(by_group(scores**2) / total, 1)
    return directions / 2 * (ratios - 1 - np.log(ratios)), (ratios - 1) * directions * noise / sample.size


def higher_degrees(state: State) -> Iterator[Proposal]:
    """The components whose highest terms are put to use, at their next degree."""
    structure, features = state.structure, state.structure.features
    degrees = features.degrees[structure.terms].sum(axis=1)
    is_high = degrees > 0.6 * np.array([component.degree for component in structure.components])[structure.owners]
    spent, counts = structure.total(state.posterior.spent * is_high), structure.total(is_high)
    for place in np.flatnonzero(spent > _SATURATED * counts).tolist():
        component = structure.components[place]
        if STEPS[component.kind] and len(terms := component.raised.terms(features, above=component.degree)):
            yield Proposal(component.raised, terms, float(structure.variances[place]), float(spent[place]))
