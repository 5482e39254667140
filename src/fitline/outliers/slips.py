"""Slipped decimal points in a column. Such values mingle with its own tail and leave no break, but their rows miss the
fit by far, and meet it once the point is put back.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.fitting.losses import MEDIAN_SIZE
from fitline.fitting.outlyingness import near_rows, robust_scores
from fitline.outliers.patterns import pattern_of
from fitline.outliers.pilot import Pilot, fit_pilot

_FACTORS = 10, 100, 1000
_FEWEST_ROWS, _MOST_SLIPS = 50, 0.08
_MET, _MISSED = 3.0, 6.0  # scales
_LEAST_EVIDENCE = 8.0  # the logarithm of how much likelier the targets are, if the points have slipped


@dataclass(frozen=True, eq=False)
class Slips:
    """The test of one column."""

    column: int
    low: float  # of the inner values
    high: float
    fits: tuple[Pilot, Pilot]  # a curve and a line, of the rows whose values are all inner ones
    scale: float  # of their errors near those edges
    ordinary: tuple[float, float]  # a value outside this need not miss the fits, which so far out may be right by luck

    def __call__(self, rows: Rows) -> Array:
        """1 or more for each row with a slip."""
        values, excess = rows.column(self.column), np.zeros(len(rows))
        is_outer = ((values < self.low) | (values > self.high)) & (rows.selected_weights() > 0)
        if is_outer.any():
            outer = rows.where(is_outer)
            is_odd = (values[is_outer] < self.ordinary[0]) | (values[is_outer] > self.ordinary[1])
            excess[is_outer] = np.maximum(self.misses(outer), is_odd) * (
                self.errors_if_mended(outer).min(axis=0) < _MET
            )
        return excess

    @np.errstate(all="ignore")
    def misses(self, outer: Rows) -> Array:
        """By the nearer of the fits, over what is allowed: some noise, and half of its rise beyond the edge."""
        y, at_edge, ratios = outer.targets[:, 0], self._at_edge(outer), []
        for fit in self.fits:
            predicted = fit.predict(outer)
            rise = abs(predicted - fit.predict(at_edge))
            ratios.append(abs(y - predicted) / (_MISSED * self.scale + rise / 2))
        return np.asarray(np.nan_to_num(np.fmin(*ratios), nan=2))

    def errors_if_mended(self, outer: Rows) -> Array:
        """In scales, as factors × rows."""
        values = outer.column(self.column)
        return np.array([self._errors(self._with(outer, values / factor)) for factor in _FACTORS])

    def errors_if_level(self, outer: Rows) -> Array:
        """In scales, if the curve levels off at the edge."""
        return self._errors(self._at_edge(outer))

    def _errors(self, rows: Rows) -> Array:
        return np.asarray(abs(rows.targets[:, 0] - self.fits[0].predict(rows)) / self.scale)

    def _at_edge(self, outer: Rows) -> Rows:
        return self._with(outer, outer.column(self.column).clip(self.low, self.high))

    def _with(self, rows: Rows, values: Array) -> Rows:
        x = np.array(rows.matrix())
        x[:, self.column] = values
        return Rows(x, rows.y)


def columns_with_slips(
    sample: Rows, gap_flags: list[int], with_mistakes: Mapping[int, tuple[float, float]]
) -> list[Slips]:
    """The tests of the columns that have any. Those known to be `with_mistakes` need no further proof.

    For each of those it gives the range of ordinary values.
    """
    x = sample.matrix()
    scores = robust_scores(x)
    is_inner, outermost = near_rows(scores), abs(scores).argmax(axis=1)
    if len(x) < _FEWEST_ROWS or is_inner.all():
        return []
    inner = sample.where(is_inner)
    if not (curve := fit_pilot(inner, gap_flags)):
        return []
    is_judged = ~is_inner & ~x[:, gap_flags].any(axis=1)
    errors = abs(sample.targets[:, 0] - curve.predict(sample))
    suspects = np.bincount(outermost[is_judged & ~(errors < _MISSED * curve.scale)], minlength=x.shape[1]) > 1
    suspects[list(with_mistakes)] = True
    if not suspects.any() or not (line := fit_pilot(inner, gap_flags, highest_degree=1)):
        return []
    found = []
    for j in np.flatnonzero(suspects & scores.any(axis=0)).tolist():
        near_edges = np.argsort(abs(scores[is_inner, j]))[-max(len(inner) // 12, 10) :]
        scale = max(curve.scale, float(np.median(errors[is_inner][near_edges])) / MEDIAN_SIZE)
        low, high = x[is_inner, j].min(), x[is_inner, j].max()
        test = Slips(j, low, high, (curve, line), scale, with_mistakes.get(j, (2 * low - high, 2 * high - low)))
        outer = sample.where(is_judged & (outermost == j))
        if j in with_mistakes or _has_slips(test, outer.where(test.misses(outer) >= 1), inner):
            found.append(test)
    return found


def _has_slips(test: Slips, missed: Rows, inner: Rows) -> bool:
    """Whether one factor mends nearly all the rows that miss, and far better than a curve that levels off does."""
    if not 2 <= len(missed) <= _MOST_SLIPS * len(inner):
        return False
    distances = abs(missed.column(test.column) - (test.low + test.high) / 2)
    if np.median(distances) < 0.75 * (test.high - test.low):  # just past the edge, a curve may simply turn
        return False
    if pattern_of(*(np.delete(rows.matrix(), test.column, axis=1) for rows in (missed, inner))):
        return False
    mended = min(test.errors_if_mended(missed), key=lambda errors: np.minimum(errors, _MET).sum())
    level = test.errors_if_level(missed)
    evidence = np.sum(np.minimum(level, _MISSED) ** 2 - np.minimum(mended, _MISSED) ** 2) / 2
    are_ordinary = np.mean(mended < _MET) >= 0.8 and np.median(mended) < 1.3  # twice the median of normal errors
    return bool(are_ordinary and evidence > _LEAST_EVIDENCE * np.sqrt(len(missed)))
