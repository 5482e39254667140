"""The only place that fits a polynomial. Estimators, `fit`, the commands, folds and updates all come here."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from fitline.core.digest import Digest, digest_rows, merge, refuse_oversize, require_rows
from fitline.core.extent import Extent, extent_of
from fitline.core.margins import Margins
from fitline.core.polynomial import Polynomial
from fitline.core.ranges import Ranges
from fitline.core.region import Region
from fitline.core.rows import Rows, Source
from fitline.core.terms import Terms
from fitline.core.threads import blas_for
from fitline.core.widening import Widening
from fitline.errors import InputError
from fitline.fitting.adaptive import AdaptiveFit, AnyFit
from fitline.fitting.fit import Fit
from fitline.fitting.noise import WeightMix
from fitline.fitting.penalties import Penalty, Ridge
from fitline.fitting.predictor import Continuation, Predictor
from fitline.fitting.robust import robust_fit
from fitline.fitting.spec import CURVE, Spec
from fitline.solvers.interface import Problem, Solution
from fitline.solvers.normal import NormalEquation
from fitline.solvers.system import System

# With more terms than rows, a lasso keeps no digest above this many terms, nor a table's ridge above this many columns.
_MOST_KEPT_SPARSE, _MOST_KEPT = 100, 1000
NO_ROBUST_UPDATE = (
    "Rows cannot be added exactly to a robust fit, since they would change the weights of the earlier ones"
)
_NO_CODED_UPDATE = "Rows cannot be added exactly to an adaptive model with very many levels, which keeps no digest"
_NO_WIDE_UPDATE = "Rows cannot be added exactly to this model: with more terms than rows, it keeps no digest of them"


def train(
    spec: Spec, source: Source, previous: Fit | None = None, streaming: bool = False, digest: Digest | None = None
) -> Fit:
    """The fit of the rows in `source`, together with those that a `previous` fit has seen.

    `streaming` says that more rows may follow, so stochastic descent makes one pass.
    A `digest` of just the source's rows, if there is one already, spares most of the work.
    """
    if previous:
        refuse_inexact_update(previous)
    if spec.loss:
        refuse_oversize(spec.terms)
        with blas_for(spec.terms.size):
            fit = robust_fit(spec, source)
            predictor = replace(fit.predictor, continuation=own_continuation(spec, fit.digest))
        return replace(fit, predictor=predictor).with_system(fit.system)
    if not (previous or streaming) and _is_too_wide_to_keep(spec, len(source)):
        return _wide_fit(spec, source)
    digesting = spec.solver.wants_digest(spec.terms)
    if previous and digesting and not previous.has_digest:
        raise InputError("This model keeps no digest, so only solver='sgd' can go on with it. Or call fit.")
    if previous:
        digesting = previous.has_digest
    if digesting:
        refuse_oversize(spec.terms)
    with blas_for(spec.terms.size):
        read = (
            _read_around(digest, source)
            if digest
            else source.reduce(partial(read_rows, spec.terms, digesting, True), merge)
        )
        if previous and not read:
            return previous
        if previous:
            read = merge(Read(previous.seen, previous.weights), read)
        read = require_rows(read)
        seen = read.seen
        system = System(seen, spec.objective) if isinstance(seen, Digest) else None
        problem = Problem(
            source=source,
            terms=spec.terms,
            objective=spec.objective,
            ranges=seen.ranges,
            rows=seen.rows,
            weight=seen.weight,
            system=system,
            previous=previous.solution if previous else None,
            streaming=streaming,
        )
        solution = spec.penalty.solve(problem, spec.solver) if spec.penalty else spec.solver.solve(problem)
        continuation = own_continuation(spec, seen) if isinstance(seen, Digest) else None
    predictor = Predictor(solution.polynomial, continuation, spec.preparation)
    fit = Fit(spec=spec, predictor=predictor, seen=seen, weights=read.weights, solution=solution)
    return fit.with_system(system) if system else fit


def refuse_inexact_update(fit: AnyFit) -> None:
    if isinstance(fit, Fit) and fit.spec.loss:
        reason = NO_ROBUST_UPDATE
    elif fit.spec.preparation and fit.spec.preparation.code_places:
        reason = _NO_CODED_UPDATE
    elif isinstance(fit.seen, Margins):
        reason = _NO_WIDE_UPDATE
    else:
        return
    raise InputError(f"{reason}. Fit all the rows again, old and new together.")


def _is_too_wide_to_keep(spec: Spec, rows: int) -> bool:
    if spec.is_sparse:
        return spec.terms.size > max(rows, _MOST_KEPT_SPARSE)
    return bool(spec.preparation and spec.penalty and spec.is_exact) and spec.terms.n_columns > max(rows, _MOST_KEPT)


def _wide_fit(spec: Spec, source: Source) -> Fit:
    """A penalised fit at a cost that follows the rows, and whose size does not."""
    assert spec.penalty
    refuse_oversize(spec.terms, rows=len(source))
    with blas_for(len(source)):
        read = require_rows(source.reduce(partial(read_rows, spec.terms, True, False), merge))
        assert isinstance(read.seen, Digest)
        solution = spec.penalty.solve_digest(read.seen, spec.objective)
        margins = Margins.of(read.seen, spec.penalty.freedom(read.seen, spec.objective, solution.polynomial))
        predictor = Predictor(solution.polynomial, own_continuation(spec, read.seen), spec.preparation)
    return Fit(spec=spec, predictor=predictor, seen=margins, weights=read.weights, solution=solution)


@dataclass(frozen=True, eq=False)
class Read:
    seen: Digest | Extent
    weights: WeightMix

    def merge(self, other: Read) -> Read:
        seen = self.seen.merge(other.seen)  # type: ignore[arg-type]  # both are of one kind
        return Read(seen, self.weights.merge(other.weights))


def read_rows(terms: Terms, digesting: bool, with_region: bool, rows: Rows) -> Read | None:
    seen = digest_rows(rows, terms, with_region) if digesting else extent_of(rows, terms)
    return Read(seen, WeightMix.of(rows, seen.rows)) if seen else None


def _read_around(digest: Digest, source: Source) -> Read | None:
    """What `read_rows` gives beside the digest: the region that holds the rows, and their weights."""
    shape = Region.shaped_by(digest.basis, digest.factor, cheap=len(source) * source.n_columns**2 > 1e7)
    parts = source.reduce(partial(_reach_and_weights, shape), add)
    region = replace(shape, radius=max(reach for reach, _ in parts))
    return Read(replace(digest, region=region), reduce(WeightMix.merge, (weights for _, weights in parts)))


def _reach_and_weights(shape: Region, rows: Rows) -> list[tuple[float, WeightMix]]:
    count = np.count_nonzero(rows.selected_weights())
    return [(shape.around(rows).radius, WeightMix.of(rows, int(count)))] if count else []


def continuation_of(spec: Spec, line: Polynomial, ranges: Ranges) -> Continuation:
    """The rule that goes on along a straight-line fit beyond these ranges."""
    ranges = ranges if spec.fit_intercept else ranges.with_origin()
    return Continuation(ranges.low, ranges.high, line.theta[1:] / line.basis.scale[:, None])


def own_continuation(spec: Spec, digest: Digest) -> Continuation | None:
    """A spec's rule beyond the range. Its line is the degree-1 fit of the same rows, under the same penalty."""
    if not spec.leaves_curve:
        return None
    line = penalty_of(spec).path(digest.at_degree(1), spec.objective, np.array([spec.strength]))
    return continuation_of(spec, line, digest.ranges)


def penalty_of(spec: Spec) -> Penalty:
    """Plain least squares is a ridge of strength 0."""
    return spec.penalty or Ridge()


def least_squares(fit: AnyFit, degree: int) -> Fit:
    """The exact, unpenalised fit of the same rows at this degree or a lower one, from the digest alone."""
    if isinstance(fit, AdaptiveFit):
        spec = fit.spec.line
    elif degree == fit.spec.degree and fit.is_least_squares and fit.spec.is_exact:
        return fit
    else:
        spec = replace(
            fit.spec.at_degree(degree), penalty=None, loss=None, extrapolation=CURVE, solver=NormalEquation()
        )
    system = System(fit.digest.at_degree(degree), spec.objective)
    polynomial = Polynomial(system.digest.basis, system.best_theta(), through_origin=not spec.fit_intercept)
    solution = Solution(polynomial, np.array([system.cost(polynomial.theta)]))
    predictor = Predictor(polynomial, None, spec.preparation)
    return Fit(spec=spec, predictor=predictor, seen=system.digest, weights=fit.weights, solution=solution).with_system(
        system
    )


def widened(fit: Fit, spec: Spec, widening: Widening) -> Fit:
    """The same predictions under a spec with further columns, which rows to come can give coefficients."""
    digest = widening.digest(fit.digest)
    polynomial = widening.polynomial(fit.predictor.polynomial)
    return Fit(
        spec=spec,
        predictor=Predictor(polynomial, own_continuation(spec, digest), spec.preparation),
        seen=digest,
        weights=fit.weights,
        solution=Solution(polynomial, fit.solution.cost_history),
        calibration=tuple(each.moved(widening.places) for each in fit.calibration),
    )
