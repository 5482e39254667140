"""Losses that grow more slowly than the square. Each takes the sizes of errors, in units of their scale.

The constants are those at which each keeps 95% of the efficiency of least squares on normal errors.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fitline.core.checks import one_of
from fitline.core.types import Array

MEDIAN_SIZE = 0.6744897501960817  # of a standard normal error
OUTLYING = 4.685  # scales


@dataclass(frozen=True)
class Loss(ABC):
    name: ClassVar[str]
    bend: ClassVar[float]  # the size at which it changes its form
    rejects: ClassVar[bool]  # it gives far rows no weight at all, so it has several minima

    @abstractmethod
    def weights(self, sizes: Array) -> Array:
        """The share of its least-squares pull that each error keeps."""

    @abstractmethod
    def curvatures(self, sizes: Array) -> Array:
        """The loss's second derivative, which is 1 for least squares."""


class Huber(Loss):
    """The square of small errors, and the size of large ones."""

    name = "huber"
    rejects = False
    bend = 1.345

    def weights(self, sizes: Array) -> Array:
        return np.asarray(self.bend / np.maximum(sizes, self.bend))

    def curvatures(self, sizes: Array) -> Array:
        return sizes <= self.bend


class Bisquare(Loss):
    """Tukey's loss, which levels off at OUTLYING."""

    name = "bisquare"
    rejects = True
    bend = OUTLYING

    def weights(self, sizes: Array) -> Array:
        return np.square(self._nearness(sizes))

    def curvatures(self, sizes: Array) -> Array:
        nearness = self._nearness(sizes)
        return np.asarray(nearness * (5 * nearness - 4))

    def values(self, sizes: Array) -> Array:
        """The loss itself, from 0 to 1."""
        nearness = self._nearness(sizes)
        return np.asarray(1 - nearness * nearness * nearness)

    def _nearness(self, sizes: Array) -> Array:
        return np.asarray(1 - np.square(np.minimum(sizes / self.bend, 1)))


def loss_named(name: object) -> Loss:
    losses = {loss.name: loss for loss in (Bisquare(), Huber())}
    return losses[one_of("loss", name, losses)]
