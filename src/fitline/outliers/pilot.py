"""A quick fit of a sample that bad rows do not spoil, and the size of any row's error beside it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fitline.core.basis import Basis
from fitline.core.evaluation import Evaluator
from fitline.core.rows import Rows
from fitline.core.terms import INDICATOR, NUMERIC, Terms
from fitline.core.types import Array
from fitline.fitting.losses import MEDIAN_SIZE
from fitline.fitting.outlyingness import LARGEST, robust_scores

_MOST_TERMS, _MOST_COLUMNS, _HIGHEST_DEGREE = 80, 400, 6
_ROWS_PER_TERM = 6
_FIRST_TRIM = 6.0  # median distances from a column's middle, beyond which a row sits out the first round
_TRIMMED, _ROUNDS = 3.5, 5  # scales
_RIDGE = 1e-6  # so that an error of up to some thousand scales is excused at a level that the fit has not seen
_SLIGHT = 1e-3  # of the target's spread


@dataclass(frozen=True, eq=False)
class Pilot:
    columns: list[int]  # that it uses
    basis: Basis
    theta: Array
    root: Array  # `|terms @ root|²` is a row's leverage
    scale: float  # of ordinary errors
    spread: float  # the standard deviation of ordinary targets
    slight: float  # an error that is never gross, however exact the other rows are
    misfit: float  # a factor on each leverage, for the error that a polynomial makes at outer rows
    usual_weight: float
    gap_flags: list[int]  # the 0/1 columns that mark a filled-in gap
    mode: float  # a target that over a third of the rows have, and that is never an error; or NaN

    def predict(self, rows: Rows) -> Array:
        return Evaluator(self.basis, self.theta)(self._own_columns(rows))[:, 0]

    @np.errstate(over="ignore", invalid="ignore")
    def sizes(self, rows: Rows) -> Array:
        """Each row's error in scales, less what the fit's own doubt of that row excuses. It is 0 at the mode."""
        y = rows.selected(rows.targets)[:, 0]
        sizes = abs(y - self.predict(rows)) / self.scale
        if rows.weights is not None:  # a great weight may say that a row matters, and not that it is precise
            sizes *= np.sqrt(np.minimum(rows.selected_weights() / self.usual_weight, 1))
        if len(large := np.flatnonzero(sizes > 2)):
            doubtful = rows.take(large)
            variances = (
                1 + self.misfit * Evaluator(self.basis, self.root, squared=True)(self._own_columns(doubtful))[:, 0]
            )
            if self.gap_flags:
                variances += np.any([doubtful.column(j) for j in self.gap_flags], 0) * (self.spread / self.scale) ** 2
            sizes[large] /= np.sqrt(variances)
        sizes = np.fmin(np.fmax(sizes, self.slight / self.scale), 1e300)
        sizes[(y == self.mode) | (rows.selected_weights() == 0)] = 0
        return np.asarray(sizes)

    def _own_columns(self, rows: Rows) -> Rows:
        return rows if len(self.columns) == rows.n_columns else Rows([rows.column(j) for j in self.columns])


def fit_pilot(sample: Rows, gap_flags: list[int], highest_degree: int = _HIGHEST_DEGREE) -> Pilot | None:
    """Least squares, trimmed of its worst rows a few times over. None if the target hardly varies."""
    values, counts = np.unique(sample.targets, return_counts=True)
    mode = values[counts.argmax()] if 3 * counts.max() > len(sample) else np.nan
    sample = sample.where(sample.targets[:, 0] != mode)
    if len(values) < 3 or len(sample) < _ROWS_PER_TERM:
        return None
    x, y, weights = sample.matrix(), sample.targets[:, 0].astype(np.float64), sample.selected_weights()
    scores = robust_scores(np.column_stack([x, y]))
    columns = _telling_columns(x, np.clip(scores[:, -1], -_FIRST_TRIM, _FIRST_TRIM), len(y) // 3)
    distances = abs(scores[:, [*columns, -1]]).max(axis=1)
    is_kept = (distances <= max(_FIRST_TRIM, float(np.median(distances)))) & (abs(scores[:, -1]) <= _FIRST_TRIM)

    basis = Basis.suited_to(flexible_terms(x[:, columns], highest_degree), x[is_kept][:, columns])
    z = np.clip(np.nan_to_num(Evaluator(basis, np.eye(basis.terms.size))(Rows(x[:, columns]))), -LARGEST, LARGEST)
    units = abs(z[is_kept]).max(axis=0)
    units[units < 1e-9] = 1
    middle, usual_weight = np.median(y), float(np.median(weights))
    roots = np.sqrt(np.minimum(weights / usual_weight, 1))
    spread = float(y[is_kept].std() or y.std())
    slight = max(_SLIGHT * spread, float(np.diff(values).min()) / 2)  # counts and ratings cannot help but jump
    fit = _trimmed_fit(z / units * roots[:, None], (y - middle) * roots, is_kept, basis.terms, slight)

    units, is_complete = units[: len(fit.theta)], ~x[:, gap_flags].any(axis=1)
    theta = fit.theta / units
    theta[0] += middle
    return Pilot(
        columns=columns,
        basis=basis.at_degree(fit.degree),
        theta=theta[:, None],
        root=fit.root / units[:, None],
        scale=max(fit.scale, slight),
        spread=float(y[fit.is_kept].std()) or spread,
        slight=slight,
        misfit=_misfit(fit.sizes[is_complete] / max(fit.scale, slight), fit.leverages[is_complete]),
        usual_weight=usual_weight,
        gap_flags=gap_flags,
        mode=mode,
    )


class _Fit(NamedTuple):
    """Of the kept rows. `sizes` and `leverages` are those of every row."""

    is_kept: Array
    degree: int
    theta: Array
    root: Array
    sizes: Array  # of the studentised errors
    leverages: Array

    @property
    def scale(self) -> float:
        return float(np.median(self.sizes[self.is_kept])) / MEDIAN_SIZE


def _trimmed_fit(z: Array, y: Array, is_kept: Array, terms: Terms, least_scale: float) -> _Fit:
    for _ in range(_ROUNDS):
        fit = _best_fit(z, y, is_kept, terms)
        is_kept = fit.sizes <= _TRIMMED * max(fit.scale, least_scale)
        if np.count_nonzero(is_kept != fit.is_kept) <= len(y) // 500:
            break
    return fit


def _best_fit(z: Array, y: Array, is_kept: Array, terms: Terms) -> _Fit:
    """At the lowest degree that predicts about as well as any."""
    kept = z[is_kept]
    gram = kept.T @ kept
    gram[np.diag_indices_from(gram)] += _RIDGE + 1e-13 * gram.diagonal()
    root = lapack.dtrtri(lapack.dpotrf(gram)[0])[0]
    whitened = z @ root  # orthonormal on the kept rows, so each degree only adds to the fit of the last
    pulls = (y * is_kept) @ whitened
    errors, leverages, fits, held_out = y, np.zeros(len(y)), [], []
    for degree, (start, stop) in enumerate(pairwise([0, *terms.table.ends[1:]]), 1):
        further, own_root = whitened[:, start:stop], root[:stop, :stop]
        errors, leverages = errors - further @ pulls[start:stop], leverages + np.vecdot(further, further)
        variances = np.maximum(1 + np.where(is_kept, -leverages, leverages), 1e-9)
        fits.append(
            _Fit(is_kept, degree, own_root @ pulls[:stop], own_root, abs(errors) / np.sqrt(variances), leverages)
        )
        held_out.append(abs(errors) / np.where(is_kept, variances, 1))
    losses = np.minimum(held_out, 10 * np.median(held_out, axis=1).min()).mean(axis=1)
    return fits[np.argmax(losses <= 1.02 * losses.min())]


def _misfit(sizes: Array, leverages: Array) -> float:
    """From the rows of most leverage, at which a polynomial that only mimics the truth errs most."""
    if len(sizes) < _ROWS_PER_TERM:
        return 1.0
    outer = np.argsort(leverages)[-max(len(sizes) // 25, min(len(sizes) // 3, 12)) :]
    excess = (np.median(sizes[outer]) / MEDIAN_SIZE) ** 2 - 2
    return 1 + float(np.clip(excess, 0, 10) / np.median(leverages[outer]))


def flexible_terms(x: Array, highest_degree: int = _HIGHEST_DEGREE) -> Terms:
    """The richest terms that these rows can well afford."""
    is_varied = ((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0)
    terms = Terms(x.shape[1], roles="".join(np.where(is_varied, NUMERIC, INDICATOR)))
    most = min(_MOST_TERMS, len(x) / _ROWS_PER_TERM)
    while terms.degree < highest_degree and terms.size < (richer := terms.at_degree(terms.degree + 1)).size <= most:
        terms = richer
    return terms


def _telling_columns(x: Array, y: Array, most: int) -> list[int]:
    """All columns or, of too many, those that go most with the target."""
    if x.shape[1] <= min(most, _MOST_COLUMNS):
        return list(range(x.shape[1]))
    sides = np.sign(x - np.median(x, axis=0))
    sides -= sides.mean(axis=0)
    strengths = abs(y @ sides) / np.sqrt(np.vecdot(sides.T, sides.T) + 1e-9)
    return sorted(np.argsort(-strengths)[: max(min(most // 2, _MOST_COLUMNS // 2), 1)].tolist())
