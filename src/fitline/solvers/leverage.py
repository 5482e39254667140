"""How far a fit's predictions move with the noise in its rows."""

from typing import NamedTuple

from fitline.core.basis import Basis
from fitline.core.evaluation import Evaluator
from fitline.core.types import Array
from fitline.solvers.system import System


class Leverage(NamedTuple):
    """`|terms @ root|²` is a row's leverage: the variance of its prediction, over that of the noise."""

    basis: Basis
    root: Array
    freedom: float  # rows less the coefficients that the fit spends

    @classmethod
    def of(cls, system: System) -> Leverage:
        return cls(system.digest.basis, system.root, system.freedom)

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.basis, self.root, squared=True)
