"""A fitted polynomial: held in a well-conditioned basis for prediction, and in the user's units for reading."""

from __future__ import annotations

import decimal
from dataclasses import dataclass

import numpy as np

from fitline.core.basis import Basis
from fitline.core.types import Array
from fitline.errors import InputError

_PRECISE = decimal.Context(prec=40)
_MOST_PRECISE = 50_000  # coefficients; more come only from descent, whose own error is far larger
_decimals = np.frompyfunc(_PRECISE.create_decimal_from_float, 1, 1)


@dataclass(frozen=True, eq=False)
class Polynomial:
    basis: Basis
    theta: Array  # terms × targets
    coefficients: Array  # the same polynomial in plain powers of the user's columns, intercept first

    @classmethod
    def summing(cls, basis: Basis, *parts: Array, through_origin: bool = False) -> Polynomial:
        """The polynomial whose θ is the unrounded sum of `parts`.

        Raw powers cancel, by ten digits and more, so the conversion to them carries forty.
        """
        theta, raw = sum(parts[1:], parts[0]), Basis.powers(basis.terms)
        if theta.size > _MOST_PRECISE:
            coefficients = basis.convert(theta, raw)
        else:
            with decimal.localcontext(_PRECISE):
                exact = _decimals(np.array(parts)).sum(axis=0)
                coefficients = _precise(basis).convert(exact, _precise(raw)).astype(np.float64)
        if not np.isfinite(coefficients).all():
            raise InputError(
                "A coefficient is too large for float64. Rescale the columns, or lower the degree."
            )
        if through_origin:
            coefficients[0] = 0
        return cls(basis, np.ascontiguousarray(theta), coefficients + 0.0)  # no negative zeros


def _precise(basis: Basis) -> Basis:
    # Python's integers mix with Decimals, and cost nothing to make.
    a, b, center = (
        _decimals(x) if x.any() else np.zeros(x.shape, object) for x in (basis.a, basis.b, basis.center)
    )
    scale = np.ones(len(center), object) if (basis.scale == 1).all() else _decimals(basis.scale)
    return Basis(basis.terms, center, scale + decimal.Decimal(), a, b)
