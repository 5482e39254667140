"""The choice between the polynomials and the adaptive model, for a table's automatic fit."""

from dataclasses import replace

from fitline.core.progress import Progress
from fitline.core.rows import Source
from fitline.fitting.adaptive import AdaptiveSpec
from fitline.fitting.train_adaptive import train_adaptive
from fitline.selection.adaptive import beats_polynomials, select_adaptive
from fitline.selection.calibration import calibrate
from fitline.selection.search import SMALL_TERMS, Candidates, select
from fitline.selection.validation import Splitting
from fitline.workflow.choosing import Choice, Sample, is_typical, search_polynomials, train_winner

_SLIGHT_GAP = 0.02  # of R²: a gap on the sample, of which all the rows would close half at most


def choose_method(
    candidates: Candidates,
    is_forced: bool,
    source: Source,
    splitting: Splitting,
    sample: Sample | None,
    progress: Progress,
) -> Choice:
    """The best of the `candidates` or the adaptive model, trained and calibrated. It wins anyway if it `is_forced`."""
    preparation = candidates.spec.preparation
    spec = AdaptiveSpec(source.n_columns, splitting.seed, preparation)
    has_codes = bool(preparation and preparation.code_places)  # in which no polynomial makes sense
    if is_forced or has_codes:  # the polynomials then only tell which folds the rows call for
        candidates = replace(candidates, max_terms=SMALL_TERMS)
    polynomials = search_polynomials(candidates, source, splitting, sample, progress)
    progress("Cross-validating the adaptive model", None)
    selection = select_adaptive(spec, sample.rows if sample else source, polynomials)
    if not (is_forced or has_codes or beats_polynomials(selection, polynomials)):
        choice = train_winner(candidates, polynomials, source, splitting, sample, progress)
        return choice._replace(adaptive=selection.winner)
    if has_codes:
        selection = replace(selection, trials=[])
    progress("Fitting", None)
    assert selection.adaptive
    fit, on_sample = train_adaptive(selection.adaptive, source), None
    if sample and (selection.winner.excess > _SLIGHT_GAP or not is_typical(sample.rows, fit)):
        folds = selection.folds.for_all_rows(source, splitting.seed)  # since the sample cannot speak for that fit
        line = select(Candidates.named(spec.line), source, folds, progress)
        selection, on_sample = replace(select_adaptive(spec, source, line), trials=[]), selection
    return Choice(fit.calibrated(calibrate(fit, selection)), selection, on_sample, selection.winner)
