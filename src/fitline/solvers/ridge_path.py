"""The fits for many penalties, for little more than the price of one."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from fitline.core.digest import Digest
from fitline.core.types import Array
from fitline.solvers.objective import Objective
from fitline.solvers.system import System

_SMALLEST = 1e-12  # of the Gram matrix's trace; a smaller penalty would drown in that matrix's rounding
_TINY = 12  # terms, up to which separate solves are quicker


def ridge_path(digest: Digest, objective: Objective, alphas: Array) -> Array:
    """θ as terms × penalties × targets. One tridiagonal form of the Gram matrix serves every penalty."""
    system = System(digest, objective)
    free, targets = len(system.free), len(digest.target.scale)
    thetas, large = np.empty((digest.terms.size, len(alphas), targets)), np.zeros(len(alphas), bool)
    if np.count_nonzero(alphas) > 2 or 2 * len(system.reduced) < free - _TINY:
        x, y = system.reduced[:, :free] @ system.from_units, system.reduced[:, free:]
        wide = len(x) < free
        gram = x @ x.T if wide else x.T @ x
        if (large := alphas > _SMALLEST * gram.trace()).any():
            solved = _shifted_solves(gram, y if wide else x.T @ y, alphas[large])
            thetas[:, large] = system.thetas_from_units(x.T @ solved if wide else solved)
    for i in np.flatnonzero(~large):
        own = system if alphas[i] == objective.alpha else System(digest, replace(objective, alpha=alphas[i]))
        thetas[:, i] = own.best_theta()
    return thetas


def ridge_freedom(digest: Digest, objective: Objective) -> float:
    """`System.freedom`, at a cost that follows the rows where those are fewer than the terms."""
    system = System(digest, objective)
    x = system.reduced[:, : len(system.free)] @ system.from_units
    squares = np.maximum(np.linalg.eigvalsh(x @ x.T), 0)
    return digest.rows - float((squares / (squares + objective.alpha)).sum()) - int(objective.fit_intercept)


def _shifted_solves(gram: Array, rhs: Array, shifts: Array) -> Array:
    """`inv(gram + shift * I) @ rhs` for each shift, side by side."""
    if len(gram) <= _TINY:
        return np.hstack(list(np.linalg.solve(gram + shifts[:, None, None] * np.eye(len(gram)), rhs)))
    packed, diagonal, beside, scalars, _ = lapack.dsytrd(gram.T, lower=True, lwork=64 * len(gram), overwrite_a=True)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(vectors: Array, how: str) -> Array:
        return np.vstack(
            [vectors[:1], lapack.dormqr("L", how, reflectors, scalars, vectors[1:], 64 * vectors.shape[1] + 4160)[0]]
        )

    rotated = rotate(rhs, "T")
    return rotate(np.hstack([lapack.dptsv(diagonal + shift, beside, rotated)[2] for shift in shifts]), "N")
