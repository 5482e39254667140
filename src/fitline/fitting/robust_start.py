"""A first fit that up to half of the rows cannot spoil: an S-estimate, whose errors have the least robust scale.

That scale has many local minima, so the search sets out from several subsets of the rows that are likely to be clean.
"""

import numpy as np

from fitline.core.basis import Basis
from fitline.core.evaluation import Evaluator
from fitline.core.polynomial import Polynomial
from fitline.core.rows import Rows, spaced
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.fitting.losses import MEDIAN_SIZE, OUTLYING, Bisquare
from fitline.fitting.outlyingness import LARGEST, near_rows, robust_scores

_LOSS = Bisquare()
_NARROWING = OUTLYING / 1.5476  # with this, the loss of normal errors averages a half
_MOST_TERMS_DRAWN = 25  # with more, a random subset is seldom clean
_DRAWS, _BEST_DRAWS = 300, 4
_FIRST_STEPS, _FINALISTS, _LAST_STEPS = 2, 2, 8


def high_breakdown_fit(sample: Rows, terms: Terms, has_intercept: bool) -> tuple[Polynomial, float]:
    """The fit of a chunk of rows, and the scale of its errors."""
    x = sample.matrix()
    scores = robust_scores(np.column_stack([x, sample.targets]))
    distances = abs(scores[:, :-1]).max(axis=1)
    basis = Basis.suited_to(terms, x[distances <= np.median(distances)])
    z = np.clip(np.nan_to_num(Evaluator(basis, np.eye(terms.size))(sample)), -LARGEST, LARGEST)
    at_origin = basis.terms_at(np.zeros(terms.n_columns))
    shift = float(np.median(sample.targets)) if has_intercept else 0.0
    roots = np.sqrt(sample.selected_weights())
    z, y = (z if has_intercept else z - at_origin) * roots[:, None], (sample.targets[:, 0] - shift) * roots

    # A curve can reach a far cluster at little cost to half of the rows, so far rows have no say at first.
    is_near = near_rows(scores[:, :-1]) | (len(z) <= 4 * terms.size)
    near = _Design(z[is_near], y[is_near])
    thetas, scales = near.improved(
        np.vstack([near.fits(_likely_clean(scores[is_near])), near.best_draws()]), _FIRST_STEPS
    )
    thetas, scales = near.improved(thetas[np.argsort(scales)[:_FINALISTS]], _LAST_STEPS)
    theta, scale = thetas[scales.argmin()], float(scales.min())
    if not is_near.all():
        theta = _with_far_rows(z, y, is_near, theta, scale)
    theta[0] += shift if has_intercept else -at_origin @ theta
    return Polynomial(basis, theta[:, None]), scale


def _likely_clean(scores: Array) -> Array:
    """Subsets × rows of 0 and 1: all the rows, and the halves that lie innermost by several measures."""
    lengths = np.linalg.norm(scores, axis=1)
    directions = scores / np.maximum(lengths, 1e-300)[:, None]
    # These axes follow the columns' correlations, and the last points at any cluster of outliers.
    along_axes = scores @ np.linalg.eigh(directions.T @ directions)[1]
    measures = np.array(
        [
            np.zeros(len(scores)),
            lengths,
            np.linalg.norm(scores[:, :-1], axis=1),
            abs(scores[:, -1]),
            np.linalg.norm(robust_scores(along_axes), axis=1),
            along_axes[:, -1],
            -along_axes[:, -1],
        ]
    )
    return np.asarray(measures <= np.median(measures, axis=1, keepdims=True), np.float64)


class _Design:
    """Terms and targets in memory. Several fits go side by side, as fits × terms."""

    def __init__(self, z: Array, y: Array) -> None:
        self._z, self._y = z, y
        # A fit can zero as many errors as it has terms, which must not count toward its half of the rows.
        self._mean_loss = max(1 - z.shape[1] / len(z), 1 / len(z)) / 2

    def fits(self, weights: Array) -> Array:
        weighted = (self._z.T * own for own in weights)
        grams, pulls = zip(*((rows @ self._z, rows @ self._y) for rows in weighted), strict=True)
        return _solved(np.array(grams), np.array(pulls)[:, :, None])[:, :, 0]

    def best_draws(self) -> Array:
        """Exact fits through random sets of as many rows as terms: those with the least median error."""
        n, size = self._z.shape
        if size > _MOST_TERMS_DRAWN:
            return np.zeros((0, size))
        drawn = np.random.default_rng(0).integers(n, size=(_DRAWS, size))
        z = self._z[drawn]
        thetas = _solved(z.mT @ z, z.mT @ self._y[drawn][:, :, None])[:, :, 0]
        judges = spaced(n, 200)
        medians = np.median(abs(self._y[judges] - thetas @ self._z[judges].T), axis=1)
        return thetas[np.argsort(medians)[:_BEST_DRAWS]]

    def improved(self, thetas: Array, steps: int) -> tuple[Array, Array]:
        """The fits after some steps of reweighting, and their scales."""
        sizes = self._sizes(thetas)
        scales = self._scales(sizes, np.quantile(sizes, 1 - self._mean_loss, axis=1) / MEDIAN_SIZE)
        for _ in range(steps):
            thetas = self.fits(_LOSS.weights(_NARROWING * sizes / scales[:, None]))
            sizes = self._sizes(thetas)
            scales = self._scales(sizes, scales)
        return thetas, scales

    def _sizes(self, thetas: Array) -> Array:
        return np.asarray(np.fmin(abs(self._y - thetas @ self._z.T), LARGEST))

    def _scales(self, sizes: Array, scales: Array) -> Array:
        """Nearer to the scales at which the loss has its set mean."""
        for _ in range(3):
            scales = np.maximum(scales, 1 / LARGEST)
            scales = scales * _LOSS.values(_NARROWING * sizes / scales[:, None]).mean(axis=1) / self._mean_loss
        return np.maximum(scales, 1 / LARGEST)


def _with_far_rows(z: Array, y: Array, is_near: Array, theta: Array, scale: float) -> Array:
    """The near rows' fit, made again with the far rows that agree with it as closely as it can predict them."""
    sizes = abs(y - z @ theta) / scale
    is_ordinary = is_near & (sizes <= 3)
    inflations = np.sqrt(1 + _leverages(z, z[is_ordinary]))
    agrees = is_ordinary | (~is_near & (sizes <= 3 * inflations))
    is_vague = ~is_near & (inflations > 3)
    if 2 * np.count_nonzero(agrees & is_vague) < np.count_nonzero(is_vague):  # then these few agree by chance
        agrees &= ~is_vague
    thetas = _Design(z, y).fits(np.array([is_ordinary, agrees]))
    shift = np.sum((z[is_ordinary] @ (thetas[1] - thetas[0]) / scale) ** 2)
    return np.asarray(thetas[1] if shift <= 3 * len(theta) + 10 else thetas[0])


def _leverages(z: Array, fitted: Array) -> Array:
    """Of each row of z, in a fit of other rows."""
    return np.asarray(np.maximum(np.vecdot(z, _solved((fitted.T @ fitted)[None], z.T[None])[0].T), 0))


def _solved(grams: Array, pulls: Array) -> Array:
    """The normal equations of several fits. A slight ridge settles those that their rows leave open."""
    norms = np.sqrt(grams.diagonal(axis1=1, axis2=2))
    norms[norms == 0] = 1
    scaled = grams / norms[:, None] / norms[:, :, None] + 1e-11 * np.eye(grams.shape[1])
    return np.asarray(np.linalg.solve(scaled, pulls / norms[:, :, None]) / norms[:, :, None])
