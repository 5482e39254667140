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
    if sample:
        explored, selection = _validate_on_sample(candidates, source, splitting, sample, progress)
    else:
        explored = selection = cross_validate(candidates, source, splitting, progress)
    progress("Fitting", None)
    fit = train(selection.spec, source)
    return Choice(fit.calibrated(calibrate(fit, selection, candidates.is_named)), selection, explored)


def _validate_on_sample(
    candidates: Candidates, source: Source, splitting: Splitting, sample: Sample, progress: Progress
) -> tuple[Selection, Selection]:
    """The selection on the sample, and the one that describes a fit of all rows, which may be the same."""
    on_sample = replace(candidates, all_ranges=sample.ranges, share=len(sample.rows) / len(source))
    explored = cross_validate(on_sample, sample.rows, splitting, progress)
    if not _is_short_of_rows(explored):
        return explored, explored
    # One digest of all rows at the winner's degree also scores the lower degrees.
    degrees = sorted({trial.degree for trial in explored.trials if trial.degree <= explored.spec.degree})
    candidates = replace(candidates, degrees=degrees, rules=[explored.winner.extrapolation])
    return explored, select(candidates, source, explored.folds.for_all_rows(source, splitting.seed), progress)


def _is_short_of_rows(selection: Selection) -> bool:
    """Whether the winner has a gap that more rows would close, unlike one that groups or time open."""
    winner = selection.winner
    from_terms = 2 * winner.error * selection.spec.terms.size / selection.baseline.train_rows
    return winner.excess > _NEGLIGIBLE and from_terms > _NEGLIGIBLE / 2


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
