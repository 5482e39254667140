"""The cost of a straight line over its two coefficients."""

from typing import NamedTuple

import numpy as np

from fitline.core.basis import Basis
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.fitting.fit import Fit

_GRID = 121


class Surface(NamedTuple):
    intercepts: Array
    slopes: Array
    costs: Array
    optimum: Array
    path: Array  # rows of (intercept, slope, cost)


def cost_surface(fit: Fit) -> Surface:
    """J on a grid around the optimum and the path of descent."""
    system, polynomial = fit.system, fit.predictor.polynomial
    if polynomial.theta.shape != (2, 1) or not system.objective.fit_intercept:
        raise InputError("The cost surface needs two coefficients: fit one feature and one target, with an intercept.")
    digest, raw = system.digest, Basis.powers(fit.spec.terms)
    optimum = digest.basis.convert(system.best_theta(), raw)[:, 0]
    path = polynomial.coefficients.T if fit.solution.path is None else fit.solution.path[:, :, 0]
    natural = np.sqrt(digest.total_squares) * system.raw_norms(system.root)
    reach = np.maximum(1.25 * abs(path - optimum).max(axis=0), 0.25 * natural + 1e-9)
    grid = np.array(np.meshgrid(*(optimum + np.linspace(-reach, reach, _GRID)).T))
    costs = system.costs(raw.convert(grid.reshape(2, -1), digest.basis)).reshape(_GRID, _GRID)
    return Surface(
        grid[0], grid[1], costs, optimum, np.column_stack([path, system.costs(raw.convert(path.T, digest.basis))])
    )
