"""A fitted polynomial: held in a well-conditioned basis for prediction, and converted for reading."""

import decimal
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.core.basis import Basis
from fitline.core.types import Array

_PRECISE = decimal.Context(prec=40)
_MOST_PRECISE = 50_000  # coefficients; more come only from descent, whose own error is far larger
_decimals: Callable[[Any], Array] = np.frompyfunc(_PRECISE.create_decimal_from_float, 1, 1)


@dataclass(frozen=True, eq=False)
class Polynomial:
    basis: Basis
    theta: Array  # terms × targets
    low: Array | None = None  # what rounding took from theta
    through_origin: bool = False

    @cached_property
    def coefficients(self) -> Array:
        """The same polynomial in plain powers of the user's columns, intercept first.

        Raw powers cancel, by ten digits and more, so the conversion carries forty.
        """
        basis, theta = self.basis, self.theta
        if theta.size > _MOST_PRECISE:
            coefficients = basis.convert(theta, Basis.powers(basis.terms))
        else:
            with decimal.localcontext(_PRECISE):
                exact = _decimals(theta) if self.low is None else _decimals(theta) + _decimals(self.low)
                zeros = np.zeros(basis.a.shape, object)  # Python's integers mix with Decimals
                a, b = (zeros, zeros) if basis.is_powers else _decimals((basis.a, basis.b))
                own = Basis(basis.terms, _decimals(basis.center), _decimals(basis.scale), a, b)
                raw = Basis(basis.terms, zeros[:, 0], zeros[:, 0] + 1, zeros, zeros)
                coefficients = own.convert(exact, raw).astype(np.float64)
        if self.through_origin:
            coefficients[0] = 0
        return coefficients + 0.0  # no negative zeros
