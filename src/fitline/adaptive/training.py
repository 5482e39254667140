"""From a source of rows to a model: search a sample for the structure, and then fit every row."""

from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.adaptive.copies import without_copies
from fitline.adaptive.evidence import State
from fitline.adaptive.growth import further_blocks, with_wider_lines
from fitline.adaptive.inputs import Input, Sample
from fitline.adaptive.model import Model
from fitline.adaptive.posterior import from_sums
from fitline.adaptive.products import Features, alone
from fitline.adaptive.scales import Scale
from fitline.adaptive.search import Search, overlap_in, search
from fitline.adaptive.structure import Component, Proposal
from fitline.adaptive.sums import FIRST_TERM, ManyLevels, Sums
from fitline.adaptive.uncertainty import Uncertainty
from fitline.core.digest import Digest, merge, require_rows
from fitline.core.keys import census, row_key
from fitline.core.rows import Rows, Source
from fitline.core.subsets import weighted_sample_of
from fitline.core.types import Array

_MOST_SEARCHED = 30_000  # rows
_MOST_SEARCHED_CELLS = 6_000_000
_SLIGHT = 0.002  # of the noise: what terms may explain together, and still not be worth summing over very many rows
_FLAT = 100.0  # the prior variance of a term that only further rows bring


class Trained(NamedTuple):
    model: Model
    uncertainty: Uncertainty


class Target(NamedTuple):
    """Its range over all the rows, and whether it may be transformed."""

    low: float
    high: float
    may_transform: bool = True


def fit_model(inputs: list[Input], source: Source, seen: Digest, target: Target, seed: int, is_wide: bool) -> Trained:
    """`seen` is the digest of the source's columns. A model that `is_wide` keeps no sums of products."""
    rows = searched_rows(source, seed)
    distinct = without_copies(rows, inputs)
    sample = Sample.of(inputs, distinct.merged)
    found = search(inputs, sample, seen.ranges, Scale.candidates(sample, *target))
    if len(rows) < seen.rows:
        copies = 1.0 if distinct.totals is None else census(source, row_key, seed).rows_per_key
        found = _on_all_rows(found, source, seen, seen.rows / copies)
    state, model = found.state, found.model
    model = replace(model, scale=model.scale.for_the_mean(sample, model.fitted(sample.values)))
    gram = None
    if not is_wide:
        gram = (state.sums if isinstance(state.sums, Sums) else model.design.sums(found.scaled)).gram
    level_weights = state.sums.by_level[:, 0] if isinstance(state.sums, Sums) else np.zeros(0)
    uncertainty = Uncertainty(
        noise=state.noise * state.sums.weight / state.rows,
        weight=state.sums.weight,
        spent=state.posterior.freedom_spent,
        variances=state.term_variances,
        squares=state.sums.squares[FIRST_TERM:].clip(0),
        gram=gram,
        level_weights=level_weights,
        level_leverages=1 / (level_weights + 1 / state.effect_variances),
    )
    return Trained(model.compact(), uncertainty)


def searched_rows(source: Source, seed: int) -> Rows:
    return weighted_sample_of(source, min(_MOST_SEARCHED, max(_MOST_SEARCHED_CELLS // source.n_columns, 5000)), seed)


def _on_all_rows(found: Search, source: Source, seen: Digest, distinct: float) -> Search:
    """The structure that the sample gave, with terms for any rare values that it missed, fitted to every row."""
    state, inputs = found.state, found.inputs
    structure = state.structure.only(_worth_summing(state))
    values = found.sample.values
    further = further_blocks(inputs, structure.features, values.min(axis=1), values.max(axis=1), seen)
    features = Features([*structure.features.blocks, *further])
    components = [
        Component.of(features, (block,)) for block in range(len(structure.features.blocks), len(features.blocks))
    ]
    proposals = [Proposal(component, component.terms(features), 1 / seen.rows) for component in components]
    structure = replace(structure, features=features).with_proposals(proposals)
    model = replace(found.model, features=features, terms=structure.terms)
    sums = sums_of(model, source)
    is_crossed = len(state.many.places) > 1  # each step toward the levels' effects then takes a pass
    overlap = partial(_overlap, model, source) if is_crossed else partial(np.multiply, sums.by_level[:, 0])
    state = replace(
        state,
        structure=structure,
        sums=sums,
        rows=distinct,
        overlap=overlap if state.many.places else None,
        start=state.posterior.effects,
    )
    return replace(found, state=state.improved(0 if is_crossed else 3))


def _worth_summing(state: State) -> Array:
    """True for each term but those that together explain next to nothing."""
    sizes = state.posterior.coefficients**2 * state.sums.squares[FIRST_TERM:] / state.sums.weight
    sizes[state.structure.is_basic] = np.inf
    order = np.argsort(sizes, kind="stable")
    is_kept = np.empty(len(sizes), bool)
    is_kept[order] = np.cumsum(sizes[order]) > _SLIGHT * state.noise
    return is_kept


def sums_of(model: Model, source: Source) -> Sums:
    return require_rows(source.reduce(partial(_sums, model), merge))


def _sums(model: Model, rows: Rows) -> Sums | None:
    total = None
    for sample in Sample.each_of(model.inputs, rows):
        total = merge(total, model.design.sums(sample._replace(y=model.scale.forward(sample.y))))
    return total


def _overlap(model: Model, source: Source, effects: Array) -> Array:
    coded = [model.inputs[place] for place in model.design.many.places]
    return source.reduce(partial(_overlap_in_rows, coded, effects), add)


def _overlap_in_rows(coded: list[Input], effects: Array, rows: Rows) -> Array:
    many, total = ManyLevels.of(coded), np.zeros(len(effects))
    for sample in Sample.each_of(coded, rows):
        total += overlap_in(many.indicators(sample.values), sample.weights, effects)
    return total


def fit_further(old: Trained, before: Digest, source: Source, seen: Digest, target: Target) -> Trained:
    """The model of the rows `before` and those in the source, with its terms and penalties as they were.

    It gains a term for each new level, and for each column that only now varies. `seen` digests all the rows.
    """
    model, uncertainty = old
    firsts = [each.columns.start for each in model.inputs]
    further = further_blocks(model.inputs, model.features, before.ranges.low[firsts], before.ranges.high[firsts], seen)
    features = Features([*with_wider_lines(model.inputs, model.features, seen.ranges), *further])
    terms = alone(np.arange(len(model.features.owners), len(features.owners)))
    scale = model.scale.covering(target.low, target.high)
    model = replace(model, features=features, terms=np.concatenate([model.terms, terms]), scale=scale)
    gram = np.pad(uncertainty.sums.gram, (0, len(terms)))  # each further term was 0 in the earlier rows
    sums = Sums(gram, np.zeros((0, len(gram)))).merge(sums_of(model, source))
    variances = np.append(uncertainty.variances, np.full(len(terms), _FLAT * seen.rows / seen.weight))
    posterior = from_sums(sums, variances, np.zeros(0))
    uncertainty = replace(
        uncertainty,
        noise=posterior.squared_error / max(seen.rows - posterior.freedom_spent, 0.5),
        weight=sums.weight,
        spent=posterior.freedom_spent,
        variances=variances,
        squares=sums.squares[FIRST_TERM:].clip(0),
        gram=sums.gram,
    )
    return Trained(replace(model, coefficients=posterior.coefficients, intercept=posterior.intercept), uncertainty)
