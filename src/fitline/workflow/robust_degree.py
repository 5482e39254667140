"""The degree of a robust fit, which a search on all the rows would leave to the outliers."""

from dataclasses import replace

from fitline.core.rows import Rows
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.fitting.losses import Bisquare
from fitline.fitting.outlyingness import near_rows, robust_scores
from fitline.fitting.robust import weighing_of
from fitline.fitting.spec import Spec
from fitline.fitting.train import train
from fitline.outliers.pilot import flexible_terms
from fitline.selection.search import SMALL_TERMS, Candidates
from fitline.selection.validation import Splitting, cross_validate


def robust_spec(candidates: Candidates, sample: Rows, splitting: Splitting) -> Spec:
    """The named model under the bisquare, or that which does best on the rows that a flexible robust fit accepts."""
    if candidates.is_named:
        return replace(candidates.spec, loss=Bisquare())

    def accepted_by(terms: Terms) -> Array:
        fit = train(replace(candidates.spec, terms=terms, loss=Bisquare(), preparation=None), sample)
        return weighing_of(fit).weights(sample) > 0

    def best_on(is_counted: Array) -> Spec:
        rows = sample.where(is_counted)
        few_terms = replace(candidates, max_terms=min(SMALL_TERMS, len(rows) // 4))
        return cross_validate(few_terms, rows, replace(splitting, folds=min(splitting.folds, len(rows)))).spec

    accepted = accepted_by(flexible_terms(sample.matrix()))
    spec = best_on(accepted)
    if spec.degree > 1:  # a curve must not owe its bend to a few rows that lie far out
        is_bending = accepted & ~accepted_by(spec.terms.at_degree(1)) & ~near_rows(robust_scores(sample.matrix()))
        if is_bending.any() and (simpler := best_on(accepted & ~is_bending)).degree == 1:
            spec = simpler
    while spec.degree > 1 and (simpler := best_on(accepted_by(spec.terms))).degree < spec.degree:
        spec = simpler
    return replace(spec, loss=Bisquare())
