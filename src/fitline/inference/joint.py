"""One test for several coefficients: those of a category, or all the terms of one column."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from fitline.core.types import Array
from fitline.fitting.fit import Fit
from fitline.inference.covariance import Covariance


class JointTest(NamedTuple):
    """Wald's F test that all the terms which hold a column are 0."""

    column: str
    terms: int
    f: float
    p: float


def wald(fit: Fit, covariance: Covariance, target: int, terms: Array) -> tuple[float, float]:
    """F and its p-value, or NaN where the clusters are too few for so many terms."""
    root = covariance.root[terms]
    lengths = np.linalg.norm(root, axis=1)
    if not len(terms) or not (lengths > 0).all():
        return np.nan, np.nan
    axes, sizes, _ = np.linalg.svd(root / lengths[:, None], full_matrices=False)
    if len(sizes) < len(terms) or sizes[-1] < (1e-7 if covariance.count else 1e-13):
        return np.nan, np.nan
    f = float(np.mean((fit.predictor.polynomial.theta[terms, target] / lengths @ axes / sizes) ** 2))
    return f, float(fdtrc(len(terms), covariance.freedom, f))


def joint_tests(
    fit: Fit, covariance: Covariance, target: int, sources: Sequence[Sequence[str]], is_known: Array
) -> Iterator[JointTest]:
    """For each column in several terms. `sources` names the user's columns behind each of the fit's.

    A column is out of the polynomial just when its terms are 0 in any basis, so the digest's will do.
    """
    table, kept = fit.spec.terms.table, fit.system.kept
    columns: dict[str, list[int]] = {}
    for place, names in enumerate(sources):
        for name in names:
            columns.setdefault(name, []).append(place)
    for name, places in columns.items():
        if len(places) > 1 or fit.degree > 1:
            terms = kept[(np.isin(table.columns[kept], places) & (table.powers[kept] > 0)).any(axis=1)]
            if len(terms) > 1:
                f, p = wald(fit, covariance, target, terms) if is_known[terms].all() else (np.nan, np.nan)
                yield JointTest(name, len(terms), f, p)
