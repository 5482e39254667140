"""Whether a curve can be followed beyond the training range, tested by holding out the edges of that range."""

from dataclasses import replace

import numpy as np

from fitline.core.digest import digest_rows
from fitline.core.keys import feature_key
from fitline.core.rows import Rows, Source
from fitline.core.subsets import sample_of
from fitline.core.threads import blas_for
from fitline.core.types import Array
from fitline.fitting.predictor import Predictor
from fitline.fitting.spec import STRAIGHT, Spec
from fitline.fitting.train import own_continuation, penalty_of

_INNER = 0.6  # of the different points
_MOST_ROWS = 4000


@np.errstate(over="ignore", invalid="ignore")
def curve_holds(spec: Spec, source: Source, weight: float, noise: float) -> bool:
    """Whether a fit of the inner rows predicts the outer ones clearly better by its curve than along a line.

    `weight` is that of all the rows, for which the spec's penalty is meant. `noise` is the spec's mean
    squared error within the range.
    """
    sample = sample_of(source, _MOST_ROWS)
    if not len(sample):
        return False
    is_inner = _inner_rows(sample, spec.terms.size)
    inner, outer = (sample.where(rows) for rows in (is_inner, ~is_inner))
    if not (len(inner) and (digest := digest_rows(inner, spec.terms))):
        return False
    penalty = penalty_of(spec)
    spec = replace(
        spec, penalty=penalty.at(spec.strength * penalty.scaling(digest.weight / weight)), extrapolation=STRAIGHT
    )
    with blas_for(spec.terms.size):
        polynomial = penalty.path(digest, spec.objective, np.array([spec.strength]))
        curved = _squared_errors(Predictor(polynomial), outer)
        straight = _squared_errors(Predictor(polynomial, own_continuation(spec, digest)), outer)
    # A polynomial that only mimics the truth explodes further out, so doing somewhat better nearby is not enough.
    if curved.sum() < straight.sum() / (2 * spec.degree**2):
        return True
    gains = straight - curved
    is_as_good_as_inside = curved.sum() < 2 * noise * outer.selected_weights().sum()
    return bool(is_as_good_as_inside and gains.sum() > 2 * gains.std() * len(gains) ** 0.5)


def _inner_rows(sample: Rows, fewest: int) -> Array:
    """True for the rows at the inner points: at least the `fewest` that determine the curve, but never all."""
    distance = _distance_from_middle(sample.matrix())
    of_points = np.sort(distance[np.unique(feature_key(sample), return_index=True)[1]])
    count = min(max(int(_INNER * len(of_points)), fewest), len(of_points))
    return np.asarray((distance <= of_points[count - 1]) & (distance < of_points[-1]))


def _distance_from_middle(x: Array) -> Array:
    """For each row, the most that any of its values lies from its column's middle, by rank among the values."""
    distance = np.zeros(len(x))
    for column in x.T:
        values, ranks = np.unique(column, return_inverse=True)
        if len(values) > 3:
            distance = np.maximum(distance, abs(2 * ranks - (len(values) - 1)) / len(values))
    return distance


def _squared_errors(predictor: Predictor, rows: Rows) -> Array:
    return np.asarray(((predictor.unchecked(rows) - rows.targets) ** 2).sum(axis=1) * rows.selected_weights())
