"""How far stochastic descent is from the optimum: known from a digest, or else estimated from the rows."""

from functools import partial
from operator import add

import numpy as np

from fitline.core.evaluation import Evaluator
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.solvers.coordinates import Coordinates
from fitline.solvers.descent import variance_cost
from fitline.solvers.interface import Problem
from fitline.solvers.system import System

_PROBES = 30


class DigestMonitor:
    estimated = False

    def __init__(self, system: System, coordinates: Coordinates) -> None:
        self._system, self._coordinates = system, coordinates
        self.variance = variance_cost(system)
        self._optimum = system.cost(system.best_theta())
        self.fits_exactly = self._optimum <= 1e-20 * self.variance

    def cost(self, phi: Array) -> float:
        digest, coordinates = self._system.digest, self._coordinates
        squares = digest.squared_errors(coordinates.basis, coordinates.mix @ phi).sum() / digest.weight
        return float(squares + (coordinates.penalty @ phi**2).sum()) / 2

    def arrived(self, cost: float, tol: float) -> bool:
        return cost - self._optimum <= tol * max(self._optimum, 1e-12 * self.variance)

    def optimum(self, phi: Array) -> float:
        return self._optimum

    def batch_step(self, phi: Array) -> Array:
        """One step of rate 1 on all rows so far, for whitened coordinates."""
        digest, coordinates = self._system.digest, self._coordinates
        x, y = digest.as_rows()
        x = x @ coordinates.mix
        return np.asarray(phi - x.T @ (x @ phi - y) - coordinates.penalty[:, None] * phi)


class RowMonitor:
    """Measures on the problem's new rows, in memory that grows only in step with the terms."""

    estimated = True

    def __init__(self, problem: Problem, coordinates: Coordinates, sample: Rows) -> None:
        self._source, self._coordinates = problem.source, coordinates
        y, weights = sample.targets, sample.selected_weights()
        mean = np.average(y, axis=0, weights=weights)
        self.variance = float(np.average((y - mean) ** 2, axis=0, weights=weights).sum() or mean @ mean) / 2

    def cost(self, phi: Array) -> float:
        predict = Evaluator(self._coordinates.basis, self._coordinates.mix @ phi)
        squares, weight = self._source.reduce(partial(_squares, predict), add)
        return float(squares / weight + (self._coordinates.penalty @ phi**2).sum()) / 2

    def arrived(self, cost: float, tol: float) -> bool:
        return cost <= tol**2 * self.variance  # no optimum lies below zero

    def optimum(self, phi: Array) -> float:
        """The cost that some conjugate-gradient steps reach from φ, which the optimum cannot exceed."""
        cost = self.cost(phi)
        downhill = direction = -self._gradient(phi, 1.0)
        for _ in range(_PROBES):
            curved, slope = self._gradient(direction, 0.0), np.vdot(downhill, downhill)
            if not (curvature := np.vdot(direction, curved)) > 0:
                break
            cost -= float(slope * (slope / curvature)) / 2
            downhill = downhill - slope / curvature * curved
            direction = downhill + np.vdot(downhill, downhill) / slope * direction
        # A cost far below the variance, and still falling, is on its way to an exact fit.
        return cost if cost > 1e-4 * self.variance else 0.0

    def _gradient(self, phi: Array, targets: float) -> Array:
        sums = self._source.reduce(partial(_gradient, self._coordinates, phi, targets), add)
        return np.asarray(sums[:-1] / sums[-1] + self._coordinates.penalty[:, None] * phi)


def _squares(predict: Evaluator, rows: Rows) -> Array:
    weights = rows.selected_weights()
    return np.array([(weights @ (predict(rows) - rows.targets) ** 2).sum(), weights.sum()])


def _gradient(coordinates: Coordinates, phi: Array, targets: float, rows: Rows) -> Array:
    """`X.T @ (w * (X @ φ - targets * y))`, above the weight sum."""
    sums = np.zeros((len(phi) + 1, phi.shape[1]))
    for features, y, weights in coordinates.blocks(rows):
        sums[:-1] += features.T @ (weights[:, None] * (features @ phi - targets * y))
        sums[-1] += weights.sum()
    return sums
