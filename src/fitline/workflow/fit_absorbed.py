"""A table's least-squares fit beside the effects of categories of any size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.core.rows import Rows, Source
from fitline.core.subsets import in_memory, kept_rows, mapped
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.features.level_index import LevelKeys, index_levels
from fitline.fitting.absorbing import Absorption, Categories, absorb
from fitline.fitting.fit import Fit
from fitline.fitting.noise import Calibration
from fitline.fitting.singletons import are_shared, shared_counts
from fitline.fitting.spec import Spec
from fitline.inference.covariance import CLASSICAL, CLUSTER, HAC, Counts, Errors, sandwich
from fitline.notes import Note, counted, note
from fitline.selection.calibration import error_model_of
from fitline.workflow.by_level import Absorbed, LevelEffects
from fitline.workflow.left_out_findings import Predictions, left_out_findings
from fitline.workflow.preparing import Prepared
from fitline.workflow.standard_errors import keys_for
from fitline.workflow.table_model import Findings


class AbsorbedFit(NamedTuple):
    fit: Fit
    absorbed: Absorbed
    errors: Errors
    findings: Findings
    predictions: Predictions


def fit_absorbed(prepared: Prepared, wanted: Errors, notes: list[Note]) -> AbsorbedFit:
    indexes = index_levels(prepared.batches, prepared.row_filter, prepared.absorbed, labelled=False)
    categories = Categories(np.cumsum([0, *(len(index.levels) for index in indexes)]))
    keys = LevelKeys(indexes, keys_for(wanted))
    source = in_memory(prepared.source(keys), prepared.batches.is_local)
    found = absorb(Spec(Terms(source.n_columns), preparation=prepared.preparation), source, categories)

    counts = shared_counts(categories, source)
    levels = [int(np.count_nonzero(own)) for own in categories.each(counts)]
    rows, slopes = int(categories.each(counts)[0].sum()), found.fit.system.rank
    coefficients = slopes + sum(levels) - (len(levels) - 1)  # the intercept is among them
    freedom = max(rows - coefficients, 0)
    fit = _for_raw_rows(found, absorbed=int(found.fit.freedom) - freedom)

    errors = wanted
    if wanted.kind != CLASSICAL:
        shared = (
            found.rows if rows == found.raw.rows else kept_rows(found.rows, partial(are_shared, categories, counts > 0))
        )
        counted_in_factors = coefficients
        if wanted.kind == CLUSTER:  # as in fixest, effects within clusters cost no degree of freedom
            is_nested = _are_nested(categories, source, [index.column == wanted.column for index in indexes])
            counted_in_factors -= sum(count - 1 for count, nested in zip(levels, is_nested, strict=True) if nested)
        keyed = mapped(shared, partial(_with_last_key, np.float64 if wanted.kind == HAC else np.uint64))
        errors = sandwich(found.fit, keyed, wanted, absorbed=Counts(rows, counted_in_factors))

    effects = zip(indexes, categories.each(found.effects), categories.each(found.weights), strict=True)
    absorbed = Absorbed([LevelEffects(*each) for each in effects], singletons=found.raw.rows - rows)
    predictions, calibration = _left_out(fit, found, prepared.sample(keys))
    notes = [*notes, *_notes(absorbed, found, prepared.preparation.names)]
    findings = left_out_findings(prepared, predictions, float(fit.squared_errors[0]), found.raw, notes)
    return AbsorbedFit(fit.calibrated((calibration,)), absorbed, errors, findings, predictions)


def _for_raw_rows(found: Absorption, absorbed: int) -> Fit:
    """The fit with the ranges of the rows as they are, since those are what it is to flag."""
    digest = found.fit.digest
    ranges = replace(digest.ranges, low=found.raw.ranges.low, high=found.raw.ranges.high)
    return replace(found.fit, seen=replace(digest, ranges=ranges, region=None), absorbed=absorbed)


def _with_last_key(dtype: type, rows: Rows) -> Rows:
    assert rows.keys is not None
    return replace(rows, keys=np.ascontiguousarray(rows.keys[:, -1], np.int64).view(dtype))


def _are_nested(categories: Categories, source: Source, are_clusters: list[bool]) -> list[bool]:
    """For each category, whether each of its levels lies within one cluster."""
    if all(are_clusters):
        return are_clusters
    ends = source.reduce(partial(_cluster_ends, categories, are_clusters), _higher)
    return [
        is_cluster or bool((own[0] == ~own[1]).all())
        for is_cluster, own in zip(are_clusters, categories.each(ends), strict=True)
    ]


def _higher(first: Array, second: Array) -> Array:
    return np.asarray(np.maximum(first, second))


def _cluster_ends(categories: Categories, are_skipped: list[bool], rows: Rows) -> Array:
    """At each level, the highest key of a cluster, and the complement of the lowest."""
    assert rows.keys is not None
    ends = np.full((2, categories.starts[-1]), np.iinfo(np.int64).min)
    for category in np.flatnonzero(np.logical_not(are_skipped)):
        codes, keys = rows.keys[:, category] + categories.starts[category], rows.keys[:, -1].copy()
        np.maximum.at(ends[0], codes, keys)
        np.maximum.at(ends[1], codes, ~keys)
    return ends


def _left_out(fit: Fit, found: Absorption, sample: Rows) -> tuple[Predictions, Calibration]:
    """Exact for one category. With more, a row's leverage is taken as the sum of that in each."""
    y, weights = sample.targets[:, 0], sample.selected_weights()
    codes, bare = found.within.categories.codes(sample).T, fit.predictor(sample)[:, 0]
    effects, shares = found.effects[codes], weights[:, None] / found.weights[codes]
    within = weights * (found.fit.leverages(found.within(sample))[:, 0] - codes.shape[1] / found.raw.weight)
    rest, is_alone = np.maximum(1 - shares.sum(axis=1) - within, 1e-3), shares > 1 - 1e-9
    errors, has_others = y - bare - effects.sum(axis=1), ~is_alone.any(axis=1)
    left_out = np.where(has_others, y - errors / rest, bare + (effects * ~is_alone).sum(axis=1))
    if np.count_nonzero(has_others) < 2:
        return Predictions(y - errors, left_out), Calibration(error_model=None)
    sizes = (errors * np.sqrt(weights / rest))[has_others]
    model = error_model_of(fit, sample.where(has_others), bare[has_others], sizes, 1.0)[0]
    return Predictions(y - errors, left_out), Calibration(model)


def _notes(absorbed: Absorbed, found: Absorption, names: list[str]) -> Iterator[Note]:
    if explained := [names[column] for column in found.within.explained]:
        template = "The absorbed effects, with any earlier terms, wholly explain $terms. That leaves no coefficient."
        yield note("explained", template, terms=explained)
    if absorbed.singletons:
        template = "$rows had an absorbed level to itself, and so says nothing of the coefficients."
        if absorbed.singletons > 1:
            template = "$rows each had an absorbed level to themselves, and so say nothing of the coefficients."
        yield note("singletons", template, rows=counted(absorbed.singletons, "row"))
