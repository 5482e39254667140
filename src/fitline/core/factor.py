"""The triangular factor R of a design, with the accuracy of QR at nearly the cost of a Gram matrix.

Cholesky of `Z.T @ Z` loses digits only for the columns that the others all but explain. So another pass
replaces just those columns by what is left of them, and the loss shrinks with them. Householder QR
takes over where it costs next to nothing, and for the few problems on which that does not settle.
"""

from functools import reduce

import numpy as np
from scipy.linalg import lapack

from fitline.core.basis import term_matrix
from fitline.core.design import Design, Totals
from fitline.core.sparse import stays_sparse
from fitline.core.types import EPS, Array

INFLATION_LIMIT = 1e5  # of a term's variance; a Gram matrix keeps 11 digits up to here
RESIDUAL_LIMIT = 1e-6  # of a target's variance, below which a Gram matrix blurs its residual
_NEGLIGIBLE = 1e-8  # a remainder this small beside its column is resolved to the last bit by any Gram matrix
_ROUNDS, _PROBES = 3, 24


def factorize(design: Design, metric: Array | None = None, rough: bool = False) -> tuple[Array, Totals]:
    """R with `R.T @ R = Z.T @ Z`, upper triangular and with no more rows than it needs.

    A `rough` R has only the accuracy of a Gram matrix, which is enough to score penalised fits.
    """
    n, lines = len(design.rows), design.lines
    small = n * lines**2 < 2e6
    if n < (1 if rough else 2) * lines and (small or not stays_sparse(design.rows, design.basis.terms.degree)):
        return _householder(design)
    totals = design.products(metric=metric)
    gram, terms = totals.products, design.basis.terms
    if not np.isfinite(gram.trace()) or not totals.rows:
        return gram, totals
    informative = totals.ranges.informative(terms)
    kept = np.concatenate([informative, np.arange(terms.size, lines)])
    gram = gram if len(kept) == lines else gram[np.ix_(kept, kept)]
    factor = _shifted_cholesky(gram) if rough else _cholesky(gram, len(informative), strictness=1e3 if small else 1)
    if factor is None and not small:
        factor = _by_remainders(design, gram, kept)
    if factor is None:
        return _householder(design)[0], totals
    if len(kept) == lines:
        return factor, totals
    others = term_matrix(terms, totals.ranges.interpolation(design.basis))[informative]
    return np.hstack([factor[:, : len(informative)] @ others, factor[:, len(informative) :]]), totals


def triangle(matrix: Array) -> Array:
    """The R of a QR factorisation."""
    block = min(*matrix.shape, 32)
    packed = lapack.dgeqrt(block, matrix)[0] if block == 32 else lapack.dgeqrf(matrix)[0]
    return np.triu(np.asarray(packed)[: matrix.shape[1]])


def solve_triangle(matrix: Array, rhs: Array, transposed: bool = False) -> Array:
    """`inv(matrix) @ rhs` for an upper triangle, where either may be empty."""
    return np.asarray(lapack.dtrtrs(matrix, rhs, trans=transposed)[0]) if rhs.size else rhs.copy()


def inverse_squares(matrix: Array) -> Array:
    """The squared length of each row of a triangle's inverse. For a large one, within about a factor of 2."""
    if not matrix.diagonal().all():
        return np.full(len(matrix), np.inf)
    if 0 < len(matrix) <= 8 * _PROBES:
        rows = lapack.dtrtri(matrix)[0]
    else:
        rows = solve_triangle(matrix, np.random.default_rng(0).normal(0, _PROBES**-0.5, (len(matrix), _PROBES)))
    with np.errstate(over="ignore"):
        return np.asarray(np.vecdot(rows, rows))


def stack(first: Array, second: Array) -> Array:
    """The R of two upper triangles, one above the other."""
    first, second = (first, second) if len(first) >= len(second) else (second, first)
    size = first.shape[1]
    if len(first) + len(second) < size:
        return triangle(np.vstack([first, second]))
    square = np.zeros((size, size), order="F")
    square[: len(first)] = first
    if not len(second):
        return square
    return np.asarray(lapack.dtpqrt(len(second), min(size, 32), square, second, overwrite_a=True)[0])


def _householder(design: Design) -> tuple[Array, Totals]:
    def join(left: tuple[Array, Totals], right: tuple[Array, Totals]) -> tuple[Array, Totals]:
        return stack(left[0], right[0]), left[1].merge(right[1])

    return reduce(join, ((triangle(block), totals._replace(reach=np.nan)) for totals, block in design.blocks()))


def _cholesky(gram: Array, terms: int, strictness: float) -> Array | None:
    """The Cholesky factor, if it is `strictness` times within the limits."""
    factor, failed = lapack.dpotrf(gram.T)
    variances = gram.diagonal()
    if failed or (factor.diagonal()[terms:] ** 2 < strictness * RESIDUAL_LIMIT * variances[terms:]).any():
        return None
    inflation = inverse_squares(factor[:terms, :terms]) * variances[:terms]
    return factor if inflation.max() < INFLATION_LIMIT / strictness else None


def _shifted_cholesky(gram: Array) -> Array | None:
    """The diagonal is raised by more than rounding can have lowered it."""
    factor, failed = lapack.dpotrf(gram.T + np.diag(gram.diagonal() * (len(gram) * EPS) + 1e-300))
    return None if failed else factor


def _by_remainders(design: Design, gram: Array, kept: Array) -> Array | None:
    size, original = len(gram), np.sqrt(gram.diagonal())
    gram, changed = gram.copy(), np.zeros(size, bool)
    mix = np.eye(size)  # the current columns are Z @ mix
    steps: list[tuple[Array, Array, Array]] = []
    for attempt in range(_ROUNDS + 1):
        norms = np.sqrt(gram.diagonal())
        negligible = norms <= _NEGLIGIBLE * original
        # Pivoting on these scales leaves the negligible columns for last.
        scales = np.where(negligible, np.where(original > 0, original, 1), norms)
        packed, order, rank, _ = lapack.dpstrf(gram / scales / scales[:, None], tol=1e-34)
        factor, order = np.triu(packed[:rank]) * scales[order - 1], order - 1
        n_strong = int((packed.diagonal()[:rank] ** 2 * INFLATION_LIMIT > 1).sum())
        weak = n_strong + np.flatnonzero(~negligible[order[n_strong:]])
        if not len(weak):
            factor = factor[:, np.argsort(order)]
            for strong, remade, shares in reversed(steps):
                factor[:, remade] += factor[:, strong] @ shares
            return triangle(factor)
        if attempt < _ROUNDS:
            shares = solve_triangle(factor[:n_strong, :n_strong], factor[:n_strong, weak])
            strong, remade = order[:n_strong], order[weak]
            steps.append((strong, remade, shares))
            mix[:, remade] -= mix[:, strong] @ shares
            changed[remade] = True
            wide = np.zeros((design.lines, changed.sum()))
            wide[kept] = mix[:, changed]
            products = design.products(wide).products
            columns = products[kept]
            columns[changed] = products[design.lines :]
            gram[:, changed], gram[changed] = columns, columns.T
    return None
