"""Stochastic gradient descent, on single rows or mini-batches."""

from dataclasses import dataclass

import numpy as np

from fitline.core.checks import amount, whole_number
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.solvers.convergence import DigestMonitor, RowMonitor
from fitline.solvers.coordinates import Coordinates, term_by_term, whitened
from fitline.solvers.descent import MOST_TRACED, diverged, fixed_rate, shortfall, user_path
from fitline.solvers.epochs import Schedule, descend, rows_in_memory, shuffled_blocks
from fitline.solvers.interface import Problem, Solution, Solver

MOST_DIGESTED = 1000  # terms; above this the solver keeps no digest
_PATIENCE = 10  # epochs without progress


@dataclass
class StochasticGradientDescent(Solver):
    """Stochastic descent: θ ← θ - α (h(x) - y) x for one row after another, in a fresh order each epoch.

    learning_rate: a constant α, or "auto" for falling steps in well-scaled coordinates.
    batch_size: the rows whose gradients are averaged in one step.
    max_epochs: the most passes over the rows. `partial_fit` makes one.
    tol: stop within this share of the optimal cost, or once ten epochs gain less. With 0, run every epoch.
    random_state: the seed of the row order, or None for a fresh one.
    """

    learning_rate: float | str = "auto"
    batch_size: int = 1
    max_epochs: int = 1000
    tol: float = 1e-4
    random_state: int | np.random.RandomState | np.random.Generator | None = 0

    def check(self) -> None:
        fixed_rate(self.learning_rate)
        whole_number("batch_size", self.batch_size, 1)
        whole_number("max_epochs", self.max_epochs, 1)
        amount("tol", self.tol)
        if isinstance(self.random_state, (np.random.RandomState, np.random.Generator)):
            self.random_state = int(self.random_state.uniform(0, 2**31))
        if self.random_state is not None:
            self.random_state = whole_number("random_state", self.random_state, 0)

    def wants_digest(self, terms: Terms) -> bool:
        return terms.size - 1 <= MOST_DIGESTED

    @np.errstate(over="ignore", invalid="ignore")  # divergence is reported as such
    def solve(self, problem: Problem) -> Solution:
        system, rate, batch = (problem.system, fixed_rate(self.learning_rate), min(self.batch_size, problem.rows))
        seen = int(problem.previous.stream.get("seen", 0)) if problem.previous else 0
        rng = np.random.default_rng([self.random_state, seen] if isinstance(self.random_state, int) else None)
        monitor: DigestMonitor | RowMonitor
        if system and not rate:
            coordinates, phi = whitened(system, problem.previous.polynomial if problem.previous else None)
            head_start, moments = len(phi) + 2 * batch, dict[str, Array]()
            schedule = Schedule(2 * batch / head_start, 1 / head_start, damped=True)
            monitor = DigestMonitor(system, coordinates)
        else:
            sample = rows_in_memory(problem.source)
            coordinates, phi, moments = term_by_term(problem, sample, standardise=not rate)
            schedule = Schedule(rate or (1 + seen / len(phi)) ** -0.5 / len(phi), damped=not rate)
            monitor = DigestMonitor(system, coordinates) if system else RowMonitor(problem, coordinates, sample)

        unit, source = problem.weight / problem.rows, problem.source
        history, path = [monitor.cost(phi)], [coordinates.mix @ phi]
        small = isinstance(source, Rows) and len(source) <= coordinates.rows_at_once(source)
        held = list(shuffled_blocks(source, coordinates, batch, rng)) if small else None
        may_stop = self.tol and not problem.streaming
        for _ in range(1 if problem.streaming else self.max_epochs):
            for block in held or shuffled_blocks(source, coordinates, batch, rng):
                order = rng.permutation(len(block.targets))
                descend(block, order, phi, coordinates.penalty, unit, batch, schedule, seen)
                seen += len(order)
                if (
                    may_stop
                    and not (held or rate or monitor.estimated)
                    and monitor.arrived(monitor.cost(phi), self.tol)
                ):
                    break
            if not rate and isinstance(monitor, DigestMonitor) and self._needs_batch_step(problem, monitor, phi):
                phi = monitor.batch_step(phi)
            history.append(cost := monitor.cost(phi))
            if path[0].size <= MOST_TRACED:
                path.append(coordinates.mix @ phi)
            if rate and not cost <= 1e3 * max(history[0], monitor.variance):
                raise diverged(rate, _safe_rate(coordinates, sample, unit), history)
            if may_stop and (monitor.arrived(cost, self.tol) or (not schedule.decay and self._stalled(history))):
                break
            if not rate and not schedule.decay:
                schedule = _slowed(schedule, history, len(phi))
        if (
            rate
            and cost > 2 * max(history[0], monitor.variance)
            and rate > 2 * (safe := _safe_rate(coordinates, sample, unit))
        ):
            raise diverged(rate, safe, history)

        warning = ""
        if not problem.streaming and not monitor.arrived(cost, 0.01):
            remedy = "Raise max_epochs" + (", or leave out the learning rate." if rate else " or add a ridge penalty.")
            warning = shortfall(cost, monitor.optimum(phi), monitor.variance, 0.01, remedy, monitor.estimated)
        return Solution(
            Polynomial(coordinates.basis, coordinates.mix @ phi, through_origin=not problem.objective.fit_intercept),
            np.array(history),
            len(history) - 1,
            user_path(coordinates.basis, path) if len(path) > 1 else None,
            shortfall=warning,
            stream={**moments, "seen": np.array(float(seen))},
        )

    def _needs_batch_step(self, problem: Problem, monitor: DigestMonitor, phi: Array) -> bool:
        cost = monitor.cost(phi)
        if problem.streaming:  # earlier rows are gone, and steps on the new ones alone may have wrecked their fit
            return not monitor.arrived(cost, 0.01)
        # An exact fit has no noise to hide the last digits, which falling steps would take for ever to reach.
        return bool(self.tol) and monitor.fits_exactly and cost <= self.tol * monitor.variance

    def _stalled(self, history: list[float]) -> bool:
        return len(history) > _PATIENCE and min(history[-_PATIENCE:]) > (1 - self.tol) * min(history[:-_PATIENCE])


def _slowed(schedule: Schedule, history: list[float], size: int) -> Schedule:
    """Halve the rate once an epoch gains little beside the jitter that this rate causes."""
    jitter = schedule.rate * size
    if history[-1] > (1 - 0.02 * jitter) * history[-2] and jitter > 1e-3:
        return schedule._replace(rate=schedule.rate / 2)
    return schedule


def _safe_rate(coordinates: Coordinates, rows: Rows, unit: float) -> float:
    """The rate at which no step overshoots its own row."""
    longest: Array = np.max([(weights * (x**2).sum(axis=1)).max() for x, _, weights in coordinates.blocks(rows)])
    return float(1 / (longest / unit + coordinates.penalty.max()))
