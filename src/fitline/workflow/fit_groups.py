"""A table's least-squares model, fitted to each group of its rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fitline.core.basis import Basis
from fitline.core.subsets import in_memory
from fitline.features.level_index import LevelKeys, index_levels
from fitline.fitting.by_group import fit_by_group, with_robust_errors
from fitline.fitting.fit import Fit
from fitline.fitting.spec import Spec
from fitline.fitting.train import train
from fitline.inference.covariance import ROBUST, Errors
from fitline.notes import Note, counted, note
from fitline.workflow.by_level import Groups
from fitline.workflow.left_out_findings import Predictions, left_out_findings
from fitline.workflow.preparing import Prepared
from fitline.workflow.table_model import Findings


class GroupedFit(NamedTuple):
    pooled: Fit
    groups: Groups
    findings: Findings
    predictions: Predictions


def fit_each_group(prepared: Prepared, spec: Spec, column: str, errors: Errors, notes: list[Note]) -> GroupedFit:
    (index,) = index_levels(prepared.batches, prepared.row_filter, [column], labelled=True)
    source = in_memory(prepared.source(LevelKeys([index])), prepared.batches.is_local)
    pooled = train(spec, source)
    basis = pooled.digest.basis if spec.fit_intercept else Basis.powers(spec.terms)
    fits = fit_by_group(basis, spec.fit_intercept, source, len(index.levels))
    groups = Groups(index, with_robust_errors(fits, source) if errors.kind == ROBUST else fits)

    sample, codes = prepared.sample(), index.codes(prepared.profile.sample)
    y, weights, overall = sample.targets[:, 0], sample.selected_weights(), pooled.predictor(sample)[:, 0]
    own, directions = fits.at(sample, codes)
    rest, has_model = 1 - weights * np.vecdot(directions, directions), fits.is_fitted[codes]
    # Without it, a row's group might have had no model, or none that could tell its terms.
    stays = has_model & (fits.freedom[codes] > 1) & (rest > 1e-9)
    left_out = np.where(stays, y - (y - own) / np.maximum(rest, 1e-9), overall)
    predictions = Predictions(np.where(has_model, own, overall), left_out)
    in_small = weights * ~has_model @ (y - overall) ** 2 * pooled.seen.weight / weights.sum()
    squares = float(fits.squares[fits.is_fitted].sum() + in_small)
    findings = left_out_findings(prepared, predictions, squares, pooled.digest, [*notes, *_notes(groups)])
    return GroupedFit(pooled, groups, findings, predictions)


def _notes(groups: Groups) -> Iterator[Note]:
    if len(small := np.flatnonzero(~groups.fits.is_fitted)):
        template = "Too few rows to fit in $count, for which the fit of all rows together predicts: $groups."
        labels = groups.labels
        yield note("small_groups", template, count=counted(len(small), "group"), groups=[labels[i] for i in small])
