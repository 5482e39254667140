"""A `Fit` as the parts `spec`, `predictor` and `training` of a model file, and back."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.core.basis import Basis
from fitline.core.checks import amount, switch, whole_number
from fitline.core.digest import Digest
from fitline.core.extent import Extent
from fitline.core.margins import Margins
from fitline.core.polynomial import Polynomial
from fitline.core.ranges import Ranges
from fitline.core.region import Region
from fitline.core.terms import INDICATOR, LINEAR, MAX_DEGREE, NUMERIC, Terms
from fitline.fitting.fit import BaseFit, Fit
from fitline.fitting.losses import loss_named
from fitline.fitting.noise import Calibration, ErrorModel, Factor, Horizon, RobustNoise, WeightMix
from fitline.fitting.penalties import Penalty, penalty_named
from fitline.fitting.predictor import Continuation, Predictor
from fitline.fitting.spec import Spec
from fitline.solvers import SOLVERS, solver_from
from fitline.solvers.interface import Solution, Solver
from fitline.storage.fields import (
    Document,
    dump_triangle,
    fields,
    finite,
    load_triangle,
    numbers,
    optional_numbers,
    real,
    typed,
)

if TYPE_CHECKING:
    from fitline.features.preparation import Preparation

_MARGINS = "log_weight column_means column_squares target_mean total_squares freedom"


def dump_fit(fit: Fit) -> Document:
    return {"spec": _dump_spec(fit.spec), "predictor": _dump_predictor(fit.predictor), "training": _dump_training(fit)}


def load_fit(document: Document, preparation: Preparation | None = None) -> Fit:
    spec = load_spec(document["spec"], preparation)
    predictor = _load_predictor(document["predictor"], spec)
    training, targets = document["training"], predictor.n_outputs
    return Fit(
        spec=spec,
        predictor=predictor,
        seen=load_seen(training, spec.terms, targets),
        weights=load_weights(training),
        solution=_load_solution(training["solution"], predictor.polynomial),
        calibration=load_calibrations(training, spec.terms.n_columns, targets),
        absorbed=whole_number("absorbed", training.get("absorbed", 0), 0),
        robust=_load_robust_noise(training["robust"]) if spec.loss else None,
    )


def load_weights(training: Document) -> WeightMix:
    weights = numbers(training["weights"], "weights", -1)
    counts = numbers(training["weights"], "counts", len(weights))
    if min(weights.min(), counts.min()) <= 0:
        raise ValueError("a weight is not positive")
    return WeightMix(weights, counts)


def load_calibrations(training: Document, n_columns: int, targets: int) -> tuple[Calibration, ...]:
    if len(training["calibration"]) not in (0, targets):
        raise ValueError("the calibration does not match the targets")
    return tuple(_load_calibration(each, n_columns) for each in training["calibration"])


def _load_robust_noise(saved: Document) -> RobustNoise:
    return RobustNoise(amount("scale", saved["scale"], positive=True), real(saved, "variance"))


def dump_solver(solver: Solver) -> Document:
    name = next(name for name, kind in SOLVERS.items() if isinstance(solver, kind))
    options = solver_from(solver).get_params()
    if options.get("initial") is not None:
        options["initial"] = np.asarray(options["initial"], float)
    return {"name": name, "options": options}


def load_solver(saved: Document) -> Solver:
    return solver_from(SOLVERS[saved["name"]](**saved["options"]))


def _dump_spec(spec: Spec) -> Document:
    return {
        **fields(spec.terms, "n_columns degree interaction_only roles"),
        **fields(spec, "fit_intercept normalize extrapolation"),
        "penalty": spec.penalty and {"name": spec.penalty.name, **asdict(spec.penalty)},
        "loss": spec.loss and spec.loss.name,
        "solver": dump_solver(spec.solver),
    }


def load_spec(saved: Document, preparation: Preparation | None = None) -> Spec:
    terms = Terms(
        n_columns=whole_number("n_columns", saved["n_columns"], 1),
        degree=whole_number("degree", saved["degree"], 1, MAX_DEGREE),
        interaction_only=switch("interaction_only", saved["interaction_only"]),
        roles=typed(saved, "roles", str),
    )
    if len(terms.roles) not in (0, terms.n_columns) or terms.roles.strip(NUMERIC + INDICATOR + LINEAR):
        raise ValueError("the columns' roles are unknown")
    return Spec(
        terms=terms,
        fit_intercept=saved["fit_intercept"],
        normalize=saved["normalize"],
        penalty=None if saved["penalty"] is None else _load_penalty(**saved["penalty"]),
        loss=None if saved["loss"] is None else loss_named(saved["loss"]),
        extrapolation=saved["extrapolation"],
        solver=load_solver(saved["solver"]),
        preparation=preparation,
    )


def _load_penalty(name: str, strength: float, **options: Any) -> Penalty | None:
    return penalty_named(name)(**options).at(strength)


def _dump_predictor(predictor: Predictor) -> Document:
    return {
        "terms": predictor.terms.listed(),
        "coefficients": predictor.coefficients,
        "continuation": dump_continuation(predictor.continuation),
        "basis": dump_basis(predictor.polynomial.basis),
        **fields(predictor.polynomial, "theta low"),
    }


def dump_continuation(continuation: Continuation | None) -> Document | None:
    return fields(continuation, "low high slopes") if continuation else None


def _load_predictor(saved: Document, spec: Spec) -> Predictor:
    k = spec.terms.n_columns
    theta = numbers(saved, "theta", spec.terms.size, -1)
    if [[tuple(pair) for pair in term] for term in saved["terms"]] != spec.terms.listed():
        raise ValueError("the terms do not match the spec")
    polynomial = Polynomial(
        basis=load_basis(saved["basis"], spec.terms),
        theta=theta,
        low=optional_numbers(saved, "low", *theta.shape),
        through_origin=not spec.fit_intercept,
    )
    if (line := saved["continuation"]) is None:
        return Predictor(polynomial, None, spec.preparation)
    slopes = numbers(line, "slopes", k, theta.shape[1])
    return Predictor(
        polynomial, Continuation(numbers(line, "low", k), numbers(line, "high", k), slopes), spec.preparation
    )


def _dump_training(fit: Fit) -> Document:
    return {
        **dump_rows_seen(fit),
        "robust": fit.robust and fields(fit.robust, "scale variance"),
        "absorbed": fit.absorbed,
        "solution": fields(fit.solution, "cost_history n_iter path squared_errors shortfall stream"),
    }


def dump_rows_seen(fit: BaseFit) -> Document:
    return {
        **fields(fit.seen, "rows weight"),
        "ranges": fields(fit.seen.ranges, "low high varied precision"),
        "weights": fields(fit.weights, "weights counts"),
        "digest": _dump_digest(fit.digest) if fit.has_digest else None,
        "margins": fields(fit.seen, _MARGINS) if isinstance(fit.seen, Margins) else None,
        "calibration": [_dump_calibration(each) for each in fit.calibration],
    }


def _dump_digest(digest: Digest) -> Document:
    region = digest.region
    return {
        "basis": dump_basis(digest.basis),
        "target": dump_basis(digest.target),
        "log_weight": digest.log_weight,
        "factor": dump_triangle(digest.factor),
        "region": region
        and {
            "basis": dump_basis(region.basis),
            "radius": region.radius,
            "offset": region.metric[0],
            "metric": dump_triangle(region.metric[1:]),
        },
    }


def load_seen(training: Document, terms: Terms, targets: int) -> Digest | Extent:
    k = terms.n_columns
    low, high, varied, precision = (
        numbers(training["ranges"], name, k) for name in ("low", "high", "varied", "precision")
    )
    if (precision > 1).any():
        raise ValueError("a precision is above 1")
    ranges = Ranges(low, high, varied > 0, precision)
    rows = whole_number("rows", training["rows"], 1)
    if (saved := training["digest"]) is None:
        extent = Extent(ranges, rows, amount("weight", training["weight"], positive=True))
        return extent if training["margins"] is None else _load_margins(training["margins"], extent, targets)
    region = None
    if (shape := saved["region"]) is not None:
        metric = np.vstack([numbers(shape, "offset", k), load_triangle(shape["metric"], k)])
        radius = np.inf if shape["radius"] is None else amount("radius", shape["radius"])
        region = Region(load_basis(shape["basis"], terms.at_degree(1)), metric.reshape(k + 1, k), radius)
    return Digest(
        basis=load_basis(saved["basis"], terms),
        target=load_basis(saved["target"], Terms(targets)),
        factor=load_triangle(saved["factor"], terms.size + targets),
        rows=rows,
        log_weight=float(saved["log_weight"]),
        ranges=ranges,
        region=region,
    )


def _load_margins(saved: Document, extent: Extent, targets: int) -> Margins:
    k = len(extent.ranges.low)
    return Margins(
        ranges=extent.ranges,
        rows=extent.rows,
        weight=extent.weight,
        log_weight=finite(saved, "log_weight"),
        column_means=numbers(saved, "column_means", k),
        column_squares=numbers(saved, "column_squares", k),
        target_mean=numbers(saved, "target_mean", targets),
        total_squares=numbers(saved, "total_squares", targets),
        freedom=finite(saved, "freedom"),
    )


def dump_basis(basis: Basis) -> Document:
    return fields(basis, "center scale" if basis.is_powers else "center scale a b")


def load_basis(saved: Document, terms: Terms) -> Basis:
    center, scale = (numbers(saved, name, terms.n_columns) for name in ("center", "scale"))
    if not (scale > 0).all():
        raise ValueError("a scale is not positive")
    if "a" not in saved:
        return Basis.powers(terms, center, scale)
    a, b = (numbers(saved, name, terms.n_columns, terms.degree + 1) for name in ("a", "b"))
    return Basis(terms, center, scale, a, b)


def _load_solution(saved: Document, polynomial: Polynomial) -> Solution:
    size, targets = polynomial.theta.shape
    shapes = {"mean": [size], "variance": [size], "weight": [], "seen": []}
    return Solution(
        polynomial=polynomial,
        cost_history=np.array(saved["cost_history"], float),
        n_iter=whole_number("n_iter", saved["n_iter"], 0),
        path=optional_numbers(saved, "path", -1, size, targets),
        squared_errors=optional_numbers(saved, "squared_errors", targets),
        shortfall=typed(saved, "shortfall", str),
        stream={name: numbers(saved["stream"], name, *shapes[name]) for name in saved["stream"]},
    )


def _dump_calibration(calibration: Calibration) -> Document:
    return {
        "errors": _dump_error_model(calibration.error_model),
        "unweighted": _dump_error_model(calibration.unweighted),
        "horizon": calibration.horizon and fields(calibration.horizon, "column rate"),
        **fields(calibration, "ignores_weights leverage bias dependence"),
    }


def _load_calibration(saved: Document, k: int) -> Calibration:
    horizon = saved["horizon"]
    return Calibration(
        error_model=_load_error_model(saved["errors"], k),
        unweighted=_load_error_model(saved["unweighted"], k),
        ignores_weights=typed(saved, "ignores_weights", bool),
        leverage=amount("leverage", saved["leverage"]),
        horizon=None if horizon is None else Horizon(_column(horizon, k), amount("rate", horizon["rate"])),
        bias=amount("bias", saved["bias"]),
        dependence=amount("dependence", saved["dependence"], positive=True),
    )


def _dump_error_model(model: ErrorModel | None) -> Document | None:
    if not model:
        return None
    return {
        "factors": [fields(each, "column knots sizes") for each in model.factors],
        **fields(model, "levels quantiles"),
    }


def _load_error_model(saved: Document | None, k: int) -> ErrorModel | None:
    if saved is None:
        return None
    factors = tuple(
        Factor(
            column=None if each["column"] is None else _column(each, k),
            knots=numbers(each, "knots", -1),
            sizes=numbers(each, "sizes", len(each["knots"])),
        )
        for each in saved["factors"]
    )
    return ErrorModel(factors, numbers(saved, "levels", -1), numbers(saved, "quantiles", len(saved["levels"])))


def _column(saved: Document, k: int) -> int:
    return whole_number("column", saved["column"], 0, k - 1)
