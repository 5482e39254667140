"""Choose a model, train it on all rows and calibrate it: the path of every fit that is cross-validated."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from fitline.core.progress import Progress, quietly
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.fitting.fit import Fit
from fitline.fitting.train import train
from fitline.selection.calibration import calibrate
from fitline.selection.recalibration import recalibrate
from fitline.selection.search import Candidates, Selection, select
from fitline.selection.validation import Splitting, cross_validate

_NEGLIGIBLE = 0.01  # of R²


class Sample(NamedTuple):
    """Rows that stand in for a source which is too slow to search."""

    rows: Rows
    ranges: Ranges  # of the whole source


class Choice(NamedTuple):
    fit: Fit
    selection: Selection  # whose held-out predictions describe the fit
    explored: Selection  # the same, unless a sample was searched first and its winner then scored on all rows


def choose_and_train(
    candidates: Candidates,
    source: Source,
    splitting: Splitting,
    sample: Sample | None = None,
    progress: Progress = quietly,
) -> Choice:
    if not sample:
        explored = selection = cross_validate(candidates, source, splitting, progress)
    else:
        explored = selection = cross_validate(_for_sample(candidates, source, sample), sample.rows, splitting, progress)
        # Where the sample's fits are clearly short of rows, they do not speak for the fit of all rows.
        if explored.winner.excess > _NEGLIGIBLE and _would_gain_from_rows(explored):
            folds = explored.folds.for_all_rows(source, splitting.seed)
            selection = select(_up_to_winner(candidates, explored), source, folds, progress)
    spec = candidates.spec if candidates.is_named else selection.spec
    if sample and selection is explored and not candidates.is_named and candidates.strengths:
        spec = replace(spec, penalty=candidates.penalty.of(candidates.strengths[0]))
    progress("Fitting", None)
    fit = train(spec, source)
    return Choice(fit.calibrated(calibrate(fit, selection, candidates.is_named)), selection, explored)


def _for_sample(candidates: Candidates, source: Source, sample: Sample) -> Candidates:
    """With any penalty that the user named scaled down, so that it shrinks the sample's fit as it will the whole."""
    share = len(sample.rows) / len(source)
    spec = replace(candidates.spec, penalty=candidates.penalty.of(candidates.spec.strength * share))
    strengths = candidates.strengths and [strength * share for strength in candidates.strengths]
    return replace(candidates, spec=spec, strengths=strengths, all_ranges=sample.ranges)


def _would_gain_from_rows(selection: Selection) -> bool:
    """Whether the terms are many enough to explain a gap, which groups and time also open."""
    share = selection.spec.terms.size / selection.baseline.train_rows
    return 2 * share * selection.winner.error > _NEGLIGIBLE / 2


def _up_to_winner(candidates: Candidates, explored: Selection) -> Candidates:
    """The candidates that the digests of the winner's degree can score."""
    degrees = sorted({trial.degree for trial in explored.trials if trial.degree <= explored.spec.degree})
    return replace(candidates, degrees=degrees, rules=[explored.winner.extrapolation])


class Extension(NamedTuple):
    fit: Fit
    selection: Selection  # of the further rows, each predicted by a fit of all others


def train_further(old: Fit, source: Source) -> Fit:
    """The fit of the old rows and these, not yet calibrated."""
    return train(old.spec, source, old, streaming=True)


def calibrate_further(old: Fit, new: Fit, source: Source, splitting: Splitting) -> Extension:
    """The `new` fit, calibrated by the old one's held-out errors and by those of the further rows in `source`."""
    splitting = replace(splitting, folds=min(splitting.folds, len(source)))
    candidates = replace(Candidates.named(old.spec), earlier=old.digest)
    selection = select(candidates, source, splitting.options(source, has_past=True)[-1])
    return Extension(new.calibrated(recalibrate(old, new, selection)), selection)
