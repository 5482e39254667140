"""The priors under which the rows are most likely. Their updates need only the sums."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.adaptive.pooling import Measured, pooled_variances
from fitline.adaptive.posterior import Overlap, Posterior, from_few_rows, from_sums
from fitline.adaptive.structure import PAIR, USUAL_DECAY, Structure
from fitline.adaptive.sums import FIRST_TERM, FewRows, ManyLevels, Sums
from fitline.core.types import Array

_DAMPING = 0.7  # since components that can stand in for each other would all give way at once
# By kind. Large products of inputs that move together cancel on the training rows, and on few others.
_MOST_VARIANCES = np.array([1e8, 1e8, 10, 0.4, 0.04])
_CHOOSING = 1.0  # the degrees of freedom by which a product seems the larger for having been picked from many
_LEAST_DECAY, _MOST_DECAY = 1.2, 8.0
_LEAST_NOISE = 1e-11  # of the target's variance, below which the sums are mere rounding
_INERTIA = 10.0  # the rows that the last estimate of the noise counts for, lest a fit of few rows take it for 0


@dataclass(frozen=True, eq=False)
class State:
    """Priors on a target of about unit variance, and the fit that they give."""

    structure: Structure
    sums: Sums | FewRows
    rows: float
    noise: float  # the variance of a row of the mean weight
    many: ManyLevels
    level_variances: Array  # one for each input of many levels
    overlap: Overlap | None = None
    start: Array | None = None  # the effects of those levels in an earlier fit

    @cached_property
    def shares(self) -> Array:
        """Each term's prior variance, for a component of variance 1."""
        return _shares(self.structure, self.structure.decays, self.sums)

    @property
    def term_variances(self) -> Array:
        """The inverse of each term's ridge penalty."""
        return self._per_noise(self.structure.variances[self.structure.owners] * self.shares)

    @property
    def effect_variances(self) -> Array:
        """The same for each of the many levels."""
        return self._per_noise(self.level_variances[self.many.owners])

    def _per_noise(self, variances: Array) -> Array:
        return np.asarray(variances * (self.rows / self.sums.weight / self.noise))

    @cached_property
    def posterior(self) -> Posterior:
        if isinstance(self.sums, FewRows):
            return from_few_rows(self.sums, self.term_variances)[0]
        return from_sums(self.sums, self.term_variances, self.effect_variances, self.overlap, self.start)

    @cached_property
    def spent(self) -> Array:
        """Each component's degrees of freedom."""
        return self.structure.total(self.posterior.spent)

    def improved(self, steps: int = 1) -> State:
        state = self
        for _ in range(steps):
            state = state._improved()
        return state

    def _improved(self) -> State:
        structure, posterior = self.structure, self.posterior
        decays = self._decays()
        squares = structure.total(posterior.coefficients**2 / _shares(structure, decays, self.sums))
        error = posterior.squared_error * self.rows / self.sums.weight
        freedom = max(self.rows - posterior.freedom_spent, 0.5)
        level_squares = np.bincount(self.many.owners, posterior.effects**2)
        level_spent = np.bincount(self.many.owners, posterior.spent_on_levels)
        return replace(
            self,
            structure=replace(structure, variances=self._variances(squares), decays=decays),
            noise=max((error + _INERTIA * self.noise) / (freedom + _INERTIA), _LEAST_NOISE),
            level_variances=np.maximum(level_squares / np.maximum(level_spent, 1e-300), self._least_variance),
            start=posterior.effects,
        )

    @property
    def _least_variance(self) -> float:
        return 1e-6 * self.noise / self.rows

    def _variances(self, squares: Array) -> Array:
        structure, spent = self.structure, np.maximum(self.spent, 1e-12)
        squares = squares * np.where(structure.kinds >= PAIR, np.maximum(1 - _CHOOSING / spent, 0.3), 1)
        directions = np.maximum(spent**2 / np.maximum(structure.total(self.posterior.spent**2), 1e-24), 1)
        best = pooled_variances(Measured(structure.kinds, structure.variances, squares, spent, directions))
        steps = np.maximum(best / structure.variances, 1e-3) ** _DAMPING
        return np.asarray(np.clip(structure.variances * steps, self._least_variance, _MOST_VARIANCES[structure.kinds]))

    def _decays(self) -> Array:
        """A step toward the decay that each component's coefficients show, under a prior about the usual one."""
        structure, posterior, owners = self.structure, self.posterior, self.structure.owners
        spent = np.maximum(self.spent, 1e-12)
        degrees = structure.log_degrees - (structure.total(posterior.spent * structure.log_degrees) / spent)[owners]
        squares = posterior.coefficients**2 / self.shares
        squares *= (spent / np.maximum(structure.total(squares), 1e-300))[owners]
        slope = -structure.total(degrees * squares) / 2 - (structure.decays - USUAL_DECAY)
        curvature = structure.total(degrees**2 * np.maximum(posterior.spent, squares)) / 2 + 1
        return np.clip(structure.decays + slope / curvature, _LEAST_DECAY, _MOST_DECAY)


def _shares(structure: Structure, decays: Array, sums: Sums | FewRows) -> Array:
    shares = np.exp(-decays[structure.owners] * structure.log_degrees)
    spreads = structure.total(shares * sums.squares[FIRST_TERM:]) / sums.weight
    return np.asarray(shares / np.maximum(spreads, 1e-6)[structure.owners])
