"""The models that a table's options name, or leave open."""

from dataclasses import replace

from fitline.core.digest import MOST_LINES
from fitline.core.terms import INDICATOR, LINEAR, Terms
from fitline.errors import InputError
from fitline.features.preparation import Preparation
from fitline.fitting.penalties import ElasticNet, Penalty, Ridge
from fitline.fitting.spec import Spec
from fitline.selection.search import MAX_TERMS, SMALL_TERMS, Candidates, rival_degrees
from fitline.solvers.stochastic import MOST_DIGESTED
from fitline.workflow.options import AUTO, FitOptions

_FEWEST_TO_SELECT, _ROWS_PER_COLUMN = 15, 10  # columns; with more rows for each, a lasso has little to gain


def terms_of(preparation: Preparation, degree: int, interacting: bool) -> Terms:
    """The terms of a table's columns. If `interacting`, small categories multiply the numeric terms."""
    letters = preparation.term_roles if interacting else preparation.term_roles.replace(INDICATOR, LINEAR)
    return Terms(len(letters), degree, roles=letters if set(letters) & {INDICATOR, LINEAR} else "")


def candidates_of(preparation: Preparation, options: FitOptions, rows: int) -> Candidates:
    """The model that the options name and its rivals, or all that they leave open."""
    solver = options.configured_solver()
    # In a search, curves come before interactions with categories.
    interacting = options.degree is not None or terms_of(preparation, 2, True).size <= MAX_TERMS
    terms = terms_of(preparation, options.degree or 1, interacting)
    penalty, strength = _penalty(options)
    is_open = strength is None and not penalty.is_sparse and options.solver == "normal"
    if is_open and terms.size >= MOST_LINES:  # which only a lasso can take
        penalty, is_open = ElasticNet(), False
    most = MOST_LINES - 2 if solver.wants_digest(terms) else MOST_DIGESTED
    if terms.size - 1 > most and not (penalty.is_sparse and rows < terms.size):
        raise InputError(
            f"{terms.n_columns:,} prepared columns at degree {terms.degree} make {terms.size - 1:,} terms, and the "
            f"limit with --solver {options.solver} is {most:,}. Lower --degree, or --drop some columns."
        )
    spec = Spec(terms, fit_intercept=options.intercept, solver=solver, preparation=preparation)
    if options.degree is None:
        has_many_columns = terms.n_columns >= max(_FEWEST_TO_SELECT, rows / _ROWS_PER_COLUMN)
        return Candidates(
            spec,
            strengths=None if strength is None else [strength],
            penalty=penalty,
            line_penalty=ElasticNet() if is_open and has_many_columns else None,
            max_terms=MOST_DIGESTED if options.solver == "sgd" else SMALL_TERMS if penalty.is_sparse else MAX_TERMS,
        )
    rivals = rival_degrees(terms)
    if strength is None:
        degrees = sorted({terms.degree, *rivals})
        return Candidates(spec, degrees, rules=[spec.extrapolation], penalty=penalty, keeps_degree=True)
    return Candidates.named(replace(spec, penalty=penalty.at(strength)), rivals)


def _penalty(options: FitOptions) -> tuple[Penalty, float | None]:
    """The kind of penalty, and its strength unless that is to be chosen."""
    if options.lasso is not None or options.positive:
        return ElasticNet(positive=options.positive), None if options.lasso == AUTO else float(options.lasso or 0)
    if options.ridge is None and (options.degree is not None or options.robust):
        return Ridge(), 0.0
    return Ridge(), options.ridge
