"""How far rows lie from the middle of each column, by measures that far rows do not move."""

import numpy as np

from fitline.core.types import Array

LARGEST = 1e100  # of any value, so that its square does not overflow
_FAR = 4.5  # typical distances, or three standard deviations of a normal column
_LEAST_NEAR = 0.6  # of the rows


def robust_scores(values: Array) -> Array:
    """Each column's distances from its median, over their typical size. A column that is mostly one value has none."""
    shifts = values - np.median(values, axis=0)
    sizes = np.median(abs(shifts), axis=0)
    is_spread = (sizes > 0) & ((shifts > 0).any(axis=0) & (shifts < 0).any(axis=0))
    return np.asarray(np.clip(shifts / np.where(is_spread, sizes, np.inf), -LARGEST, LARGEST))


def near_rows(scores: Array) -> Array:
    """True for the rows that are far in no column."""
    distances = abs(scores).max(axis=1)
    return np.asarray(distances <= max(_FAR, float(np.quantile(distances, _LEAST_NEAR))))
