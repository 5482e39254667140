"""Whether further rows are ones that a model plainly does not describe."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.preparation import Preparation
from fitline.features.profile import Profile
from fitline.fitting.adaptive import AnyFit
from fitline.inference.intervals import Intervals
from fitline.selection.recalibration import EarlierRows

_SLIGHT = 0.01  # of the target's standard deviation: an error that no model is held to
_WILD, _FAR, _ODD = 10.0, 3.0, 2.0  # times the error that the model expects
_FEWEST_FAR = 5  # rows
_FORCE = (
    "Check them for a change of units or a mistake. If they are right, fit all the rows again, or add them with "
    "--force (force=True in Python)."
)


def refuse_surprising_rows(old: AnyFit, profile: Profile, earlier: EarlierRows, learns_more: bool) -> None:
    """Raise an error if the profile's rows are far from the `old` fit's predictions, or spoil the `earlier` rows' fit.

    `learns_more` says that they vary a column which the old fit could not use.
    """
    digest, preparation = old.digest, old.spec.preparation
    assert preparation
    spread = float(np.sqrt(digest.total_squares[0] / digest.weight)) or np.inf
    slight = _SLIGHT * spread
    frame = profile.with_extremes
    rows = preparation.rows(frame)
    lower, predicted, upper = Intervals(old)(rows)[:, 0].T
    usual = np.sqrt(old.squared_errors[0] / digest.rows / rows.selected_weights())
    expected = np.maximum((upper - lower) / 2 / ndtri(0.975), np.maximum(usual, slight))
    expected[old.extrapolates(rows)] *= _FAR  # to widen the range is one reason for an update
    errors = abs(rows.targets[:, 0] - predicted)
    surprises = errors / expected
    # What the model could not know may be far off, but not by many times the target's whole spread.
    unfamiliar = _unfamiliar(preparation, frame) | learns_more
    judged = np.where(unfamiliar, errors / np.maximum(expected, _WILD * spread), surprises)
    size = float(np.sqrt(np.mean(judged**2)))
    if size > _WILD or (len(judged) >= _FEWEST_FAR and np.median(judged) > _FAR):
        row = int(judged.argmax())
        actual, guess = preparation.in_target_units(np.array([rows.targets[row, 0], predicted[row]]))
        raise InputError(
            f"The model does not describe the new rows: their errors are {size:,.0f} times what it expects. In "
            f"{profile.row_name(frame, row)}, {preparation.target} is {actual:g} where it predicts {guess:g}. {_FORCE}"
        )
    is_spoiled = earlier.after[0] > 2 * earlier.before[0] + slight**2 * digest.weight
    if is_spoiled and np.sqrt(np.mean(surprises**2)) > _ODD:
        raise InputError(
            "The model does not describe the new rows together with its own: its errors on those would become "
            f"{min(earlier.change[0], 1e6):,.1f} times as large. {_FORCE}"
        )


def _unfamiliar(preparation: Preparation, frame: pl.DataFrame) -> Array:
    """True for the rows with a new level or a first gap, which are bound to surprise."""
    unfamiliar = np.zeros(frame.height, bool)
    for _, doubt in preparation.features(frame).doubts:
        unfamiliar |= doubt.rows
    return unfamiliar
