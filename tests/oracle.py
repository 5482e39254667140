"""Reference answers: exact rational least squares, and NIST's certified problems."""

import re
from fractions import Fraction
from itertools import combinations_with_replacement
from math import prod
from types import SimpleNamespace

import numpy as np

NIST = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
NIST |= {f"Wampler{i}": 5 for i in range(1, 6)}


def exact_fit(X, y, degree=1, weights=None, intercept=True, alpha=0):
    """Coefficients, intercept first, correctly rounded. None if they are not unique."""
    combos = [c for d in range(not intercept, degree + 1) for c in combinations_with_replacement(range(X.shape[1]), d)]
    rows = [
        [prod(Fraction(row[j]) for j in c) for c in combos] + [Fraction(v)]
        for row, v in zip(X.tolist(), y.tolist(), strict=True)
    ]
    w = [Fraction(v) for v in (np.ones(len(y)) if weights is None else weights).tolist()]
    size = len(combos)
    a = [
        [sum(v * row[i] * row[j] for v, row in zip(w, rows, strict=True)) for j in range(size + 1)] for i in range(size)
    ]
    for i in range(intercept, size):
        a[i][i] += Fraction(alpha)
    for i in range(size):
        if not a[i][i]:
            return None
        a[i] = [value / a[i][i] for value in a[i]]
        a = [row if k == i else [v - row[i] * p for v, p in zip(row, a[i], strict=True)] for k, row in enumerate(a)]
    return np.array([0.0] * (not intercept) + [float(row[-1]) for row in a])


def nist(data, name):
    lines = (data / "nist" / f"{name}.dat").read_text().splitlines()
    header, table = "\n".join(lines[:60]), np.loadtxt(lines[60:])
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)\s*$", header, re.M), float)
    return SimpleNamespace(
        X=table[:, 1:],
        y=table[:, 0],
        options={"degree": NIST[name], "fit_intercept": not name.startswith("NoInt")},
        coef=certified[:, 0],
        std_error=certified[:, 1],
        residual_std=float(re.search(r"Residual\s+Standard Deviation\s+(\S+)", header)[1]),
        r2=float(re.search(r"R-Squared\s+(\S+)", header)[1]),
    )


def theta(model):
    return np.r_[model.intercept_, model.coef_]


def sine(seed=0):
    x = np.linspace(-2 * np.pi, 2 * np.pi, 200)
    return x[:, None], np.sin(x) + np.random.default_rng(seed).uniform(-0.1, 0.1, 200)
