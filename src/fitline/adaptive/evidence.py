"""The priors under which the rows are most likely, by MacKay's updates. They need only the sums."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fitline.adaptive.posterior import Overlap, Posterior, from_few_rows, from_sums
from fitline.adaptive.structure import KINDS, PAIR, USUAL_DECAY, Structure
from fitline.adaptive.sums import FIRST_TERM, FewRows, ManyLevels, Sums
from fitline.core.caching import cached_property
from fitline.core.types import Array

_POOLING = 5.0  # the degrees of freedom that the variance of its kind counts for in a component's own
_CHOOSING = 1.0  # the degrees of freedom by which a product seems the larger for having been picked from many
_LEAST_DECAY, _MOST_DECAY = 1.4, 8.0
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
        """Each is drawn toward that of its kind, unless the rows clearly set it apart from those."""
        kinds, spent = self.structure.kinds, np.maximum(self.spent, 1e-12)
        squares = squares * np.where(kinds >= PAIR, np.maximum(1 - _CHOOSING / spent, 0.3), 1)
        own = squares / spent
        is_pooled = np.ones(len(kinds), bool)
        for _ in range(3):
            totals = [np.bincount(kinds, values * is_pooled, len(KINDS)) for values in (squares, spent)]
            shared = (totals[0] / np.maximum(totals[1], 1e-12))[kinds]
            is_pooled = (self._gains(own, shared) < np.log(np.bincount(kinds)[kinds]) + 1) | (own < shared)
        pooled = (squares + _POOLING * shared) / (spent + _POOLING)
        return np.clip(np.where(is_pooled, pooled, own), self._least_variance, 1e8)

    def _gains(self, own: Array, shared: Array) -> Array:
        """The log evidence that each component gains with its best variance over the shared one.

        It is taken for so many like directions, each with one precision and one squared z-score.
        """
        variances, spent = self.structure.variances, np.maximum(self.spent, 1e-12)
        directions = np.maximum(spent**2 / np.maximum(self.structure.total(self.posterior.spent**2), 1e-24), 1)
        left = np.clip(1 - spent / directions, 1e-12, 1)
        z2 = np.maximum(own / variances / left, 1e-12)
        expected = 1 + shared * (1 - left) / left / variances
        return np.asarray(directions / 2 * (z2 / expected - 1 - np.log(z2 / expected)))

    def _decays(self) -> Array:
        """A step toward the decay that each component's coefficients show, under a unit normal prior about the usual."""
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
