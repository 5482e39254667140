"""How much less held-out rows say when twins, or neighbours in time, err alike."""

import numpy as np

from fitline.core.keys import means_by_key, sums_by_key
from fitline.selection.search import Selection
from fitline.selection.series import lagged_correlation


def dependence_of(selection: Selection, target: int) -> float:
    """The held-out rows that it takes to say as much as one independent row."""
    folds, held_out = selection.folds, selection.held_out
    errors = held_out.residuals[:, target] * np.sqrt(held_out.weights)
    if not folds.key or not 0 < errors @ errors < np.inf:
        return 1.0
    keys = folds.key(held_out.rows)
    sums = sums_by_key(keys, errors)
    dependence = float(sums @ sums / (errors @ errors))
    if folds.time:
        correlation = np.clip(lagged_correlation(means_by_key(keys, errors), 1), 0, 0.999)
        dependence *= (1 + correlation) / (1 - correlation)
    return float(np.clip(dependence, 1, max(len(errors) / len(folds.training), 1)))
