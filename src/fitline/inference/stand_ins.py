"""The doubt that remains where a typical value stood in for a gap or an unseen level."""

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.features.derived import Encoding
from fitline.features.encoding import Category, Codes
from fitline.features.preparation import Features, Preparation
from fitline.fitting.adaptive import AnyFit

_MOST_LEVELS = 24  # that are tried in the place of an unseen one


def stand_in_variance(fit: AnyFit, preparation: Preparation, features: Features) -> Array | float:
    """For each row, as a column: the variance of its prediction over the values that its doubtful cells might have."""
    doubts = [(encoding, doubt) for encoding, doubt in features.doubts if doubt.stood_in]
    if not doubts:
        return 0.0
    variance = np.zeros((len(features.columns[0]), 1))
    for encoding, doubt in doubts:
        span = preparation.spans[preparation.encodings.index(encoding)]
        columns = [column[doubt.rows] for column in features.columns]
        typical = fit.predictor(Rows(columns))
        for share, values in _possible_values(fit, encoding, span):
            columns[span.start : span.stop] = [np.full(len(typical), value) for value in values]
            variance[doubt.rows] += share * (fit.predictor(Rows(columns)) - typical) ** 2
    return variance


def _possible_values(fit: AnyFit, encoding: Encoding, span: range) -> list[tuple[float, Array]]:
    """A few values of an encoding's columns, each with its share of the training rows."""
    if isinstance(encoding, Category):
        count = len(encoding.levels)
        codes = np.linspace(0, count - 1, min(count, _MOST_LEVELS)).round().astype(int)
        # A new level is one more draw from those that there are, however many rows each has.
        share = (count + 1) / max(count - 1, 1) / len(codes)
        if isinstance(encoding, Codes):
            return [(share, np.array([float(code)])) for code in codes]
        return [(share, (np.arange(encoding.skipped, count) == code).astype(float)) for code in codes]
    margins = fit.margins
    spreads = np.sqrt(margins.column_squares[span] / margins.weight)
    points = (1 / 6, -(3**0.5)), (2 / 3, 0), (1 / 6, 3**0.5)  # Gauss and Hermite's
    return [(share, margins.column_means[span] + point * spreads) for share, point in points]
