"""The scale on which the target is fitted, and the way back to a mean in its own units."""

from typing import NamedTuple

import numpy as np

from fitline.adaptive.inputs import Sample
from fitline.core.types import Array
from fitline.errors import InputError

PLAIN, ROOT, LOG = NAMES = "plain", "square root", "logarithm"
_MARGIN = 0.5  # of the target's range: how far beyond it a prediction may lie
_COMMON = 0.02  # of the rows: so many at one end make it a floor or a cap


class Scale(NamedTuple):
    """The terms fit `(transform(y) - center) / spread`. A prediction is `shift + factor * inverse(that)`."""

    name: str
    center: float
    spread: float
    low: float  # of the target, beyond which the inverse goes on straight
    high: float
    floor: float  # of predictions
    cap: float
    shift: float = 0.0
    factor: float = 1.0

    @classmethod
    def of(cls, name: str, sample: Sample, low: float, high: float) -> Scale:
        """`low` and `high` are those of all the rows."""
        margin, common = _MARGIN * (high - low), max(_COMMON * sample.size, 3)
        floor = low if np.count_nonzero(sample.y == low) >= common else _below(low, margin)
        cap = high if np.count_nonzero(sample.y == high) >= common else high + margin
        values = cls(name, 0.0, 1.0, low, high, floor, cap).forward(sample.y)
        center = float(np.clip(sample.mean(values), values.min(), values.max()))
        size = float(abs(values - center).max()) or 1.0
        spread = size * sample.mean(((values - center) / size) ** 2) ** 0.5 or 1.0
        return cls(name, center, spread, low, high, floor, cap)

    @classmethod
    def candidates(cls, sample: Sample, low: float, high: float, may_transform: bool) -> list[Scale]:
        """The scales that suit a target of this range. Within a narrow one, all are alike."""
        names = [PLAIN]
        if may_transform and 0 <= 1.5 * low < high:
            names += [ROOT, LOG] if low > 0 else [ROOT]
        return [cls.of(name, sample, low, high) for name in names]

    def covering(self, low: float, high: float) -> Scale:
        """For further rows of this range. The earlier ones keep their values."""
        if (self.name == ROOT and low < 0) or (self.name == LOG and low <= 0):
            raise InputError(
                f"The model fits the {self.name} of its target, which cannot take the new rows' {low:g}. "
                "Fit all the rows again, old and new together."
            )
        margin = _MARGIN * (max(high, self.high) - min(low, self.low))
        return self._replace(
            low=min(low, self.low),
            high=max(high, self.high),
            floor=min(self.floor, _below(low, margin)) if low < self.low else self.floor,
            cap=max(self.cap, high + margin) if high > self.high else self.cap,
        )

    def forward(self, y: Array) -> Array:
        values = y if self.name == PLAIN else (np.sqrt if self.name == ROOT else np.log)(y)
        return np.asarray((values - self.center) / self.spread)

    def back(self, fitted: Array) -> Array:
        return np.asarray(np.clip(self.unbounded(fitted), self.floor, self.cap))

    def unbounded(self, fitted: Array) -> Array:
        return np.asarray(self.shift + self.factor * self._inverse(fitted))

    def slopes(self, fitted: Array) -> Array:
        """How fast a prediction moves with the fitted value, if no floor or cap holds it."""
        inside = np.clip(self._inverse(fitted), self.low, self.high)
        return np.asarray(self.factor * self.spread * self._slope(inside) * np.ones(len(fitted)))

    def _slope(self, y: Array | float) -> Array | float:
        if self.name == PLAIN:
            return 1.0
        return y if self.name == LOG else 2 * np.sqrt(np.maximum(y, 1e-4 * self.high))

    def _inverse(self, fitted: Array) -> Array:
        values = self.center + self.spread * fitted
        if self.name == PLAIN:
            return np.asarray(values)
        inside = np.clip(values, *(np.sqrt if self.name == ROOT else np.log)([self.low, self.high]))
        y = inside**2 if self.name == ROOT else np.exp(inside)
        return np.asarray(y + (values - inside) * self._slope(y))

    def for_the_mean(self, sample: Sample, fitted: Array) -> Scale:
        """A square root's errors add to the mean, and a logarithm's multiply it."""
        actual, predicted = sample.mean(sample.y), sample.mean(self._inverse(fitted))
        if self.name == ROOT:
            return self._replace(shift=actual - predicted)
        return self._replace(factor=actual / predicted) if self.name == LOG and predicted > 0 else self


def _below(low: float, margin: float) -> float:
    """A target that is never negative stays so."""
    return max(low - margin, 0.0) if low >= 0 else low - margin
