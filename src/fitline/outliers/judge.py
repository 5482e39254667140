"""Whether the rows beyond a break are mistakes, or have an innocent explanation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.core.caching import cached_property
from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.fitting.losses import MEDIAN_SIZE
from fitline.outliers.patterns import pattern_of
from fitline.outliers.pilot import Pilot, fit_pilot
from fitline.outliers.tails import Break

LIKELY, _CLEAR = 0.03, 1e-3  # chances of a break: one that needs further evidence, and one that does not
_WIDE = 10.0  # the ratio of a break's ends
_BEYOND_DOUBT = 100.0  # the emptiness of a break that not even a pattern along a column excuses
_EXPECTED, _UNEXPECTED = 4.5, 5.5  # sizes of errors, in scales
_FAR_TARGET = 5.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Judge:
    sample: Rows
    near: Rows  # some of those that are far in no column
    pilot: Pilot
    categories: Sequence[range]
    far_columns: list[int]

    @property
    def _tries(self) -> float:
        """Among many columns, luck has more tries at a break."""
        return max(1, self.sample.n_columns / 5)

    def are_wrong_targets(self, suspects: Rows, found: Break) -> bool:
        """For the rows beyond a break in the sizes of errors."""
        is_clear, is_wide = found.chance < _CLEAR, found.ratio >= _WIDE
        is_few = len(suspects) <= max(3, len(self.sample) / 100)
        is_large = np.median(abs(self._errors(suspects))) >= 3 * self.pilot.spread
        # Many errors no larger than the target's own spread have a cause that the columns do not record.
        if not (is_wide or (is_clear and (is_few or is_large))):
            return False
        if self._suit_logarithm(suspects, _EXPECTED if is_clear else _UNEXPECTED) or self._end_a_curve(suspects):
            return False
        others = self.near.take(np.flatnonzero(self.pilot.sizes(self.near) < found.limit)).chunk(slice(None))
        return not self._have_pattern(suspects, others, found, with_target=False)

    @np.errstate(all="ignore")
    def are_wrong_values(self, suspects: Rows, found: Break) -> bool:
        """For the rows beyond a break in one column. A far value is real if the target goes out with it."""
        ordinary = self._without_far_columns(self.near)
        usual = np.median(abs(self.near.targets[:, 0] - ordinary)) / MEDIAN_SIZE + self.pilot.slight
        baseline = self._without_far_columns(suspects)
        departures = suspects.targets[:, 0] - baseline
        is_target_far = abs(departures) > _FAR_TARGET * usual
        # The share of its target's departure that each fit puts down to a row's far value.
        explained = np.array([fit.predict(suspects) - baseline for fit in (self._line, self.pilot)]) / departures
        goes_further = is_target_far & (explained > 0).any(axis=0)
        surprises = self._line.sizes(suspects)
        if _mostly(goes_further & ((abs(explained - 1) < 0.5).any(axis=0) | (surprises < _EXPECTED))):
            return False
        is_clear, is_wide = found.chance * self._tries < _CLEAR, found.ratio >= _WIDE
        if not (is_clear and is_wide):  # then a slight effect, or a curve that steepens or levels off, may explain it
            may_level_off = ~is_target_far & ((surprises < _UNEXPECTED) | (not (is_clear or is_wide)))
            if _mostly(goes_further | may_level_off):
                return False
        is_target_ordinary = _mostly(abs(suspects.targets - np.median(self.near.targets)) < 3 * self.pilot.spread)
        return not self._have_pattern(suspects, self.near, found, with_target=is_target_ordinary)

    def _without_far_columns(self, rows: Rows) -> Array:
        """The predictions if those columns were at their medians."""
        x = np.array(rows.matrix())
        x[:, self.far_columns] = np.median(self.near.matrix()[:, self.far_columns], axis=0)
        return self.pilot.predict(Rows(x))

    @cached_property
    def _line(self) -> Pilot:
        return fit_pilot(self.near, self.pilot.gap_flags, highest_degree=1) or self.pilot

    def _errors(self, rows: Rows) -> Array:
        return np.asarray(rows.targets[:, 0] - self.pilot.predict(rows))

    def _suit_logarithm(self, suspects: Rows, most: float) -> bool:
        """Whether the target's errors may be shares of it, and on that scale the suspects' are below the `most`."""
        y = self.near.targets[:, 0]
        if np.mean((y > 0) | (y == self.pilot.mode)) < 0.8 or not _mostly(suspects.targets > 0):
            return False
        positive = self.near.take(np.flatnonzero(y > 0)).chunk(slice(None))
        if not (pilot := fit_pilot(_logged(positive), self.pilot.gap_flags)):
            return False
        fits_about_as_well = pilot.scale * np.median(positive.targets) < 4 * self.pilot.scale
        return bool(fits_about_as_well and _mostly(pilot.sizes(_logged(suspects)) < most))

    def _end_a_curve(self, suspects: Rows) -> bool:
        """Whether the suspects lie past the end of a column, where the target was already heading their way."""
        side = np.sign(np.median(self._errors(suspects)))
        heights, own_heights = side * self.near.targets[:, 0], side * suspects.targets[:, 0]
        is_lower = heights < own_heights.min()
        x, heights = self.near.matrix()[is_lower], heights[is_lower]
        if len(heights) < 3 or np.median(own_heights) - heights.max() > 5 * np.ptp(heights):
            return False
        highest_rows, own = np.argsort(heights)[-2:], np.median(suspects.matrix(), axis=0)
        for end in 1, -1:
            is_past_end = own * end > (x * end).max(axis=0)
            is_highest_at_end = np.isin((x * end).argmax(axis=0), highest_rows)
            if (is_past_end & is_highest_at_end).any():
                return True
        return False

    def _have_pattern(self, suspects: Rows, others: Rows, found: Break, with_target: bool) -> bool:
        def places(rows: Rows) -> Array:
            levels = [rows.level_codes(span) for span in self.categories]
            x = np.delete(rows.matrix(), self.far_columns, axis=1)
            return np.column_stack([x, *levels, *([rows.targets] if with_target else [])])

        pattern = pattern_of(places(suspects), places(others))
        return bool(pattern and (pattern.is_level or found.emptiness < _BEYOND_DOUBT))


def _mostly(flags: Array) -> bool:
    return bool(np.mean(flags) >= 0.5)


def _logged(rows: Rows) -> Rows:
    return replace(rows, y=np.log(np.maximum(rows.targets, 1e-300)))
