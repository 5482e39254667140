"""The search for a model's structure: each input by itself, then the target's scale, then products in rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from fitline.adaptive.blocks import HIGHEST_DEGREE, Curve, blocks_of
from fitline.adaptive.evidence import State
from fitline.adaptive.inputs import Input, Sample
from fitline.adaptive.model import Model
from fitline.adaptive.posterior import few_rows_leverages
from fitline.adaptive.products import Features, centred
from fitline.adaptive.scales import LOG, PLAIN, ROOT, Scale
from fitline.adaptive.screening import higher_degrees, new_components
from fitline.adaptive.structure import LINE, Component, Proposal, Structure
from fitline.adaptive.sums import FIRST_TERM, Design, FewRows, ManyLevels, Sums
from fitline.adaptive.triangles import times_triangle
from fitline.core.matrices import column_squares
from fitline.core.ranges import Ranges
from fitline.core.rows import spaced
from fitline.core.types import Array

_ROUNDS = 4
_MOST_TERMS = 1400
_FIRST_TERMS = 600  # of all curves together
_LEAST_SPENT, _LEAST_SPENT_ON_TERM = 0.1, 0.02  # degrees of freedom, with fewer of which one is dropped
_MOST_JUDGED = 3000  # rows
_MOST_SCREENED = 8000
_FIRST_STEPS, _MOST_STEPS = 3, 25
_CROWDED = 0.4  # degrees of freedom for each row
_SETTLED = 1e-4  # of the target's variance
_HANDICAPS = {PLAIN: 0.03, ROOT: 0.0, LOG: 0.02}  # shares of the error: of three near ties, the middle is the safest


@dataclass(frozen=True, eq=False)
class Search:
    """A state, and the rows behind it."""

    inputs: list[Input]
    state: State
    sample: Sample
    scale: Scale

    @property
    def design(self) -> Design:
        return Design(self.state.structure.features, self.state.structure.terms, self.state.many)

    @property
    def scaled(self) -> Sample:
        return self.sample._replace(y=self.scale.forward(self.sample.y))

    def improved(self, steps: int) -> Search:
        return replace(self, state=self.state.improved(steps))

    @property
    def model(self) -> Model:
        structure, posterior = self.state.structure, self.state.posterior
        return Model(
            inputs=self.inputs,
            features=structure.features,
            terms=structure.terms,
            coefficients=posterior.coefficients,
            intercept=posterior.intercept,
            level_effects=posterior.effects,
            scale=self.scale,
        )

    def settled(self) -> Search:
        """Improved for as long as that moves the coefficients. Where terms are many for the rows, that is long."""
        state = self.state
        for _ in range(_MOST_STEPS if state.posterior.freedom_spent > _CROWDED * state.rows else 0):
            before, state = state.posterior, state.improved()
            change = (state.posterior.coefficients - before.coefficients) ** 2 @ state.sums.squares[FIRST_TERM:]
            if change < _SETTLED * state.sums.weight:
                break
        return replace(self, state=state)

    def left_out(self) -> tuple[Sample, Array]:
        """Some of the rows, and what the fit would give each without it, at the same priors."""
        state, sample = self.state, self.sample
        if isinstance(state.sums, FewRows):
            leverages = few_rows_leverages(state.sums, state.term_variances, sample)
        else:
            sample = sample.take(spaced(sample.size, _MOST_JUDGED))
            terms = self.design.lines(sample)[FIRST_TERM:] - state.sums.means[FIRST_TERM:, None]
            assert state.posterior.root is not None
            terms = times_triangle(state.posterior.root, terms)
            leverages = column_squares(terms) + 1 / state.sums.weight
            if state.many.places:
                per_weight = state.posterior.spent_on_levels / np.maximum(state.sums.by_level[:, 0], 1e-300)
                leverages += state.many.indicators(sample.values) @ per_weight
            leverages = sample.weighed(leverages)
        y = self.scale.forward(sample.y)
        return sample, y - (y - self.model.fitted(sample.values)) / np.maximum(1 - leverages, 1e-3)

    def on(self, scale: Scale) -> Search:
        moved, sums = replace(self, scale=scale), self.state.sums
        if isinstance(sums, Sums):
            sums = sums.with_line(1, self.design.sums(moved.scaled, slice(1, 2)))
        else:
            sums = self.design.few_rows(moved.scaled)
        return replace(moved, state=replace(self.state, sums=sums))

    def changed(self, is_kept: Array, proposals: Sequence[Proposal]) -> Search:
        """With just the terms that are kept, and those proposed."""
        state = self.state
        structure = state.structure.only(is_kept).with_proposals(proposals)
        design = replace(self.design, terms=structure.terms)
        if isinstance(state.sums, FewRows) or _has_few_rows(design, self.sample):
            return replace(self, state=replace(state, structure=structure, sums=_sums(design, self.scaled)))
        sums = state.sums.only(is_kept)
        if proposals:
            sums = sums.followed_by(design.sums(self.scaled, slice(len(sums.gram), None)))
        return replace(self, state=replace(state, structure=structure, sums=sums))


def search(inputs: list[Input], sample: Sample, ranges: Ranges, scales: list[Scale]) -> Search:
    """`ranges` are those of the columns in all the rows."""
    found = _start(inputs, sample, ranges, scales[len(scales) // 2]).improved(_FIRST_STEPS).settled()
    if len(scales) > 1:
        found = min(((found if each is found.scale else found.on(each)).improved(1) for each in scales), key=_error)
    tried: set[tuple[int, ...]] = set()
    for _ in range(_ROUNDS):
        is_kept = _in_use(found.state)
        if not (proposals := _proposals(found, is_kept, tried)):
            break
        tried |= {proposal.component.blocks for proposal in proposals}
        found = found.improved(1).changed(is_kept, proposals).improved(1)
    return found.improved(1).changed(_in_use(found.state), []).improved(1)


def _start(inputs: list[Input], sample: Sample, ranges: Ranges, scale: Scale) -> Search:
    highest = int(np.clip(40_000 // len(inputs), 8, HIGHEST_DEGREE))
    blocks = blocks_of(inputs, sample.values, ranges, highest)
    features = centred(blocks, sample.take(spaced(sample.size, _MOST_JUDGED)).values)
    structure = Structure.empty(features).with_proposals(_each_alone(features))
    many = ManyLevels.of(inputs)
    sums = _sums(Design(features, structure.terms, many), sample._replace(y=scale.forward(sample.y)))
    overlap = partial(overlap_in, many.indicators(sample.values), sample.weights) if many.places else None
    level_variances = np.full(len(many.places), 0.1 / len(inputs) ** 0.5)
    return Search(inputs, State(structure, sums, sample.size, 0.3, many, level_variances, overlap), sample, scale)


def overlap_in(indicators: csr_array, weights: Array | None, effects: Array) -> Array:
    totals = indicators @ effects
    return np.asarray((totals if weights is None else totals * weights) @ indicators)


def _each_alone(features: Features) -> list[Proposal]:
    """Lines and levels, and curves if there are not too many. Screening finds any others."""
    curves = sum(isinstance(block, Curve) and block.size > 1 for block in features.blocks)
    degree, proposals = _FIRST_TERMS // max(curves, 1), []
    for place, block in enumerate(features.blocks):
        if not isinstance(block, Curve) or min(block.size, degree) > 1:
            component = Component.of(features, (place,), degree)
            proposals.append(Proposal(component, component.terms(features), min(0.05, 1 / len(features.blocks))))
    return proposals


def _has_few_rows(design: Design, sample: Sample) -> bool:
    return len(design.terms) > 1.6 * sample.size and not design.many.places


def _sums(design: Design, sample: Sample) -> Sums | FewRows:
    return design.few_rows(sample) if _has_few_rows(design, sample) else design.sums(sample)


def _error(found: Search) -> float:
    """The logarithm of the squared error on rows that are left out, in the target's own units."""
    sample, fitted = found.left_out()
    errors = (sample.y - found.scale.for_the_mean(sample, fitted).back(fitted)) / (found.scale.high - found.scale.low)
    return float(np.log(sample.mean(errors**2) + 1e-30)) + _HANDICAPS[found.scale.name]


def _in_use(state: State) -> Array:
    """True for each term that is worth keeping."""
    structure = state.structure
    is_used = (state.spent >= _LEAST_SPENT)[structure.owners] & (state.posterior.spent >= _LEAST_SPENT_ON_TERM)
    return np.asarray(structure.is_basic | is_used)


def _proposals(found: Search, is_kept: Array, tried: set[tuple[int, ...]]) -> list[Proposal]:
    """Those that gain most for each of their terms, as far as there is room."""
    sample = found.scaled.take(spaced(found.sample.size, _MOST_SCREENED))
    offered = [
        *new_components(found.state, sample, sample.y - found.model.fitted(sample.values), tried),
        *higher_degrees(found.state),
    ]
    structure = found.state.structure
    room = _MOST_TERMS - np.count_nonzero(is_kept & (structure.kinds != LINE)[structure.owners])
    proposals = []
    for proposal in sorted(offered, key=lambda proposal: -proposal.gain / len(proposal.terms)):
        if len(proposal.terms) <= room:
            proposals.append(proposal)
            room -= len(proposal.terms)
    return proposals
