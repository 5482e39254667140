"""Choose a model, train it on all rows and calibrate it: the path of every fit that is cross-validated."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from fitline.core.digest import Digest
from fitline.core.progress import Progress, quietly
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.fit import Fit
from fitline.fitting.train import train
from fitline.selection.calibration import calibrate
from fitline.selection.scores import measure
from fitline.selection.search import Candidates, Selection, select
from fitline.selection.trials import Trial
from fitline.selection.validation import Splitting, cross_validate

_NEGLIGIBLE = 0.01  # of R²


class Sample(NamedTuple):
    """Rows that stand in for a source which is too slow to search."""

    rows: Rows
    ranges: Ranges  # of the whole source


class Choice(NamedTuple):
    fit: AnyFit
    selection: Selection  # whose held-out predictions describe the fit
    on_sample: Selection | None = None  # the first search, if its sample could not speak for all rows
    adaptive: Trial | None = None  # if that model was tried, whether or not it won


def choose_and_train(
    candidates: Candidates,
    source: Source,
    splitting: Splitting,
    sample: Sample | None = None,
    progress: Progress = quietly,
    trained: Fit | None = None,
) -> Choice:
    """`trained` is the fit of a named spec, if that has been made already."""
    if not trained:
        selection = search_polynomials(candidates, source, splitting, sample, progress)
        return train_winner(candidates, selection, source, splitting, sample, progress)
    selection = cross_validate(candidates, sample.rows if sample else source, splitting, progress)
    return _calibrated(Choice(trained, selection), candidates)


def search_polynomials(
    candidates: Candidates, source: Source, splitting: Splitting, sample: Sample | None, progress: Progress
) -> Selection:
    if not sample:
        return cross_validate(candidates, source, splitting, progress)
    scaled = replace(candidates, all_ranges=sample.ranges, share=len(sample.rows) / len(source))
    return cross_validate(scaled, sample.rows, splitting, progress)


def train_winner(
    candidates: Candidates,
    selection: Selection,
    source: Source,
    splitting: Splitting,
    sample: Sample | None,
    progress: Progress,
) -> Choice:
    if sample:
        return _calibrated(_beyond_sample(candidates, selection, source, splitting, sample, progress), candidates)
    progress("Fitting", None)
    return _calibrated(Choice(train(selection.spec, source, digest=_ready_digest(selection)), selection), candidates)


def _calibrated(choice: Choice, candidates: Candidates) -> Choice:
    return choice._replace(fit=choice.fit.calibrated(calibrate(choice.fit, choice.selection, candidates.is_named)))


def _ready_digest(selection: Selection) -> Digest | None:
    """For a lasso, the folds' digests together. Other fits are held to more digits than a search's digests may have."""
    spec = selection.spec
    if not (spec.is_sparse and selection.digests and selection.digests[0].terms == spec.terms):
        return None
    return reduce(Digest.merge, selection.digests) if selection.digests[0].rows > spec.terms.size else None


def _beyond_sample(
    candidates: Candidates,
    on_sample: Selection,
    source: Source,
    splitting: Splitting,
    sample: Sample,
    progress: Progress,
) -> Choice:
    """Fit all rows. Where the search of the sample does not describe that fit, score its winner again on those."""
    if not _is_short_of_rows(on_sample):
        fit = train(on_sample.spec, source)
        if is_typical(sample.rows, fit):
            return Choice(fit, on_sample)
    # One digest of all rows at the winner's degree also scores the lower degrees.
    degrees = sorted({trial.degree for trial in on_sample.trials if trial.degree <= on_sample.spec.degree})
    candidates = replace(candidates, degrees=degrees, rules=[on_sample.winner.extrapolation])
    selection = select(candidates, source, on_sample.folds.for_all_rows(source, splitting.seed), progress)
    return Choice(train(selection.spec, source), selection, on_sample)


def _is_short_of_rows(selection: Selection) -> bool:
    """Whether the winner has a gap that more rows would close, unlike one that groups or time open."""
    winner = selection.winner
    from_terms = 2 * winner.error * selection.spec.terms.size / selection.baseline.train_rows
    return winner.excess > _NEGLIGIBLE and from_terms > _NEGLIGIBLE / 2


def is_typical(sample: Rows, fit: AnyFit) -> bool:
    """Whether the fit errs on the sample as it does on all rows. One wild row in either is enough to part them."""
    digest = fit.margins
    smaller, larger = sorted([measure(fit.predictor, sample).mse, fit.squared_errors.mean() / digest.weight])
    return bool(larger <= 1.2 * smaller + 1e-12 * digest.total_squares.mean() / digest.weight)
