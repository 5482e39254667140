"""A `Model` as plain data, and back. Every field is named here, so that no change of code moves the format.

The kernels trust the shapes that they are given, so reading checks each one.
"""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from fitline.analysis.calibration import Calibration
from fitline.analysis.model import Model, Recipe
from fitline.core.basis import Basis
from fitline.core.checks import amount, switch, whole_number
from fitline.core.digest import Digest
from fitline.core.polynomial import Polynomial
from fitline.core.ranges import Ranges
from fitline.core.region import Region
from fitline.core.survey import Survey
from fitline.core.terms import INDICATOR, LINEAR, MAX_DEGREE, NUMERIC, Terms
from fitline.core.types import Array
from fitline.solvers import SOLVERS, solver_from
from fitline.solvers.interface import Solution, Solver
from fitline.solvers.objective import Objective
from fitline.storage.file import Document


def dump_solver(solver: Solver) -> Document:
    name = next(name for name, kind in SOLVERS.items() if isinstance(solver, kind))
    options = solver_from(solver).get_params()
    if options.get("initial") is not None:
        options["initial"] = np.asarray(options["initial"], float)
    return {"name": name, "options": options}


def load_solver(saved: Document) -> Solver:
    return solver_from(SOLVERS[saved["name"]](**saved["options"]))


def dump_model(model: Model) -> Document:
    recipe, solution, known, digest = model.recipe, model.solution, model.known, model.digest
    polynomial = solution.polynomial
    saved: Document = {
        "coefficients": polynomial.coefficients,
        "terms": _fields(recipe.terms, "n_columns degree interaction_only roles"),
        "objective": _fields(recipe.objective, "fit_intercept normalize alpha"),
        "solver": dump_solver(recipe.solver),
        "straight_beyond": recipe.straight_beyond,
        "rows": known.rows,
        "weight": known.weight,
        "ranges": _fields(known.ranges, "low high varied precision"),
        "polynomial": {"basis": _dump_basis(polynomial.basis), **_fields(polynomial, "theta low")},
        "solution": _fields(solution, "cost_history n_iter path squared_errors shortfall stream"),
        "calibration": [_fields(each, "knots spreads levels quantiles") for each in model.calibration],
        "digest": None,
    }
    if digest:
        region = digest.region
        saved["digest"] = {
            "basis": _dump_basis(digest.basis),
            "target": _dump_basis(digest.target),
            "log_weight": digest.log_weight,
            "factor": _dump_triangle(digest.factor),
            "region": region
            and {
                "basis": _dump_basis(region.basis),
                "radius": region.radius,
                "offset": region.metric[0],
                "metric": _dump_triangle(region.metric[1:]),
            },
        }
    return saved


def load_model(saved: Document) -> Model:
    given, goal = saved["terms"], saved["objective"]
    k, degree = (
        whole_number("n_columns", given["n_columns"], 1),
        whole_number("degree", given["degree"], 1, MAX_DEGREE),
    )
    terms = Terms(k, degree, switch("interaction_only", given["interaction_only"]), given["roles"])
    if len(terms.roles) not in (0, k) or terms.roles.strip(NUMERIC + INDICATOR + LINEAR):
        raise ValueError("the columns' roles are unknown")
    objective = Objective(
        switch("fit_intercept", goal["fit_intercept"]),
        switch("normalize", goal["normalize"]),
        amount("alpha", goal["alpha"]),
    )
    recipe = Recipe(terms, objective, load_solver(saved["solver"]), switch("straight_beyond", saved["straight_beyond"]))

    low, high, varied, precision = (
        numbers(saved["ranges"], name, k) for name in ("low", "high", "varied", "precision")
    )
    known: Digest | Survey = Survey(
        Ranges(low, high, varied > 0, precision),
        whole_number("rows", saved["rows"], 1),
        amount("weight", saved["weight"], positive=True),
    )
    fitted, solved = saved["polynomial"], saved["solution"]
    theta = numbers(fitted, "theta", terms.size, -1)
    targets = theta.shape[1]
    if saved["digest"] is not None:
        known = _load_digest(saved["digest"], terms, targets, known.rows, known.ranges)
    solution = Solution(
        Polynomial(
            _load_basis(fitted["basis"], terms),
            theta,
            _optional(fitted, "low", *theta.shape),
            not objective.fit_intercept,
        ),
        np.array(solved["cost_history"], float),
        whole_number("n_iter", solved["n_iter"], 0),
        _optional(solved, "path", -1, *theta.shape),
        _optional(solved, "squared_errors", targets),
        str(solved["shortfall"]),
        {
            name: numbers(solved["stream"], name, *[terms.size][: name in ("mean", "variance")])
            for name in solved["stream"]
        },
    )
    calibration = tuple(
        Calibration(
            *(numbers(each, name, len(each["knots"])) for name in ("knots", "spreads")),
            *(numbers(each, name, len(each["levels"])) for name in ("levels", "quantiles")),
        )
        for each in saved["calibration"]
    )
    if len(calibration) not in (0, targets):
        raise ValueError("the calibration does not match the targets")
    return Model(recipe, known, solution, calibration)


def numbers(saved: Document, name: str, *shape: int) -> Array:
    """A field as finite numbers of this shape, in which -1 stands for any length."""
    array = np.array(saved[name], np.float64)
    if array.ndim != len(shape) or any(want not in (-1, have) for want, have in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name!r} has the wrong shape")
    if not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name!r} lacks a number")
    return array


def _optional(saved: Document, name: str, *shape: int) -> Array | None:
    return None if saved[name] is None else numbers(saved, name, *shape)


def _fields(source: Any, names: str) -> Document:
    return {name: getattr(source, name) for name in names.split()}


def _load_digest(saved: Document, terms: Terms, targets: int, rows: int, ranges: Ranges) -> Digest:
    k, region = terms.n_columns, None
    if (shape := saved["region"]) is not None:
        metric = np.vstack([numbers(shape, "offset", k), _load_triangle(shape["metric"], k)])
        radius = np.inf if shape["radius"] is None else amount("radius", shape["radius"])
        region = Region(_load_basis(shape["basis"], terms.at_degree(1)), metric.reshape(k + 1, k), radius)
    basis, target = _load_basis(saved["basis"], terms), _load_basis(saved["target"], Terms(targets))
    factor = _load_triangle(saved["factor"], terms.size + targets)
    return Digest(basis, target, factor, rows, float(saved["log_weight"]), ranges, region)


def _dump_basis(basis: Basis) -> Document:
    return _fields(basis, "center scale" if basis.is_powers else "center scale a b")


def _load_basis(saved: Document, terms: Terms) -> Basis:
    center, scale = (numbers(saved, name, terms.n_columns) for name in ("center", "scale"))
    if not (scale > 0).all():
        raise ValueError("a scale is not positive")
    if "a" not in saved:
        return Basis.powers(terms, center, scale)
    return Basis(terms, center, scale, *(numbers(saved, name, terms.n_columns, terms.degree + 1) for name in "ab"))


def _upper(rows: int, columns: int) -> Array:
    return np.arange(rows)[:, None] <= np.arange(columns)


def _dump_triangle(matrix: Array) -> Document:
    return {"rows": len(matrix), "float64": b64encode(matrix[_upper(*matrix.shape)].astype("<f8").tobytes()).decode()}


def _load_triangle(saved: Document, columns: int) -> Array:
    rows, values = (
        whole_number("rows", saved["rows"], 1, columns),
        np.frombuffer(b64decode(saved["float64"], validate=True), "<f8"),
    )
    if len(values) != rows * columns - rows * (rows - 1) // 2 or not np.isfinite(values).all():
        raise ValueError("a triangle does not match the terms")
    matrix = np.zeros((rows, columns))
    matrix[_upper(rows, columns)] = values
    return matrix
