"""The fits for many penalties, for little more than the price of one."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from fitline.core.digest import Digest
from fitline.core.types import Array
from fitline.solvers.objective import Objective
from fitline.solvers.system import System

_SMALLEST = 1e-12  # of the Gram matrix's trace; a smaller penalty would drown in that matrix's rounding


def ridge_path(digest: Digest, objective: Objective, alphas: Array) -> Array:
    """θ as terms × penalties × targets. One tridiagonal form of the Gram matrix serves every penalty."""
    system = System(digest, objective)
    free, thetas = len(system.free), {}
    if np.count_nonzero(alphas) > 2 and min(free, len(system.reduced)) > 2:
        x, y = system.reduced[:, :free] @ system.from_units, system.reduced[:, free:]
        wide = len(x) < free
        gram = x @ x.T if wide else x.T @ x
        large = np.flatnonzero(alphas > _SMALLEST * gram.trace())
        if len(large):
            solved = _shifted_solves(gram, y if wide else x.T @ y, alphas[large])
            parts = np.hsplit(x.T @ solved if wide else solved, len(large))
            thetas = dict(zip(large, map(system.theta_from_units, parts), strict=True))
    for i, alpha in enumerate(alphas):
        if i not in thetas:
            thetas[i] = (
                system if alpha == objective.alpha else System(digest, replace(objective, alpha=alpha))
            ).best_theta()
    return np.stack([thetas[i] for i in range(len(alphas))], axis=1)


def _shifted_solves(gram: Array, rhs: Array, shifts: Array) -> Array:
    """`inv(gram + shift * I) @ rhs` for each shift, side by side."""
    packed, diagonal, beside, scalars, _ = lapack.dsytrd(
        gram.T, lower=True, lwork=64 * len(gram), overwrite_a=True
    )
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(vectors: Array, how: str) -> Array:
        return np.vstack(
            [
                vectors[:1],
                lapack.dormqr("L", how, reflectors, scalars, vectors[1:], 64 * vectors.shape[1] + 4160)[0],
            ]
        )

    rotated = rotate(rhs, "T")
    return rotate(np.hstack([lapack.dptsv(diagonal + shift, beside, rotated)[2] for shift in shifts]), "N")
