"""Whether the rows beyond a break are mistakes, or have an innocent explanation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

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


def tries_among(columns: int) -> float:
    """How many times as likely luck is to make a break in one of so many columns."""
    return max(1, columns / 5)


class _Response(NamedTuple):
    """How each row's target answers its far value."""

    is_far: Array  # from what the other columns predict
    is_same_way: Array  # as the far value should take it
    is_as_predicted: Array
    defies_line: Array


@dataclass(frozen=True, eq=False)
class Judge:
    sample: Rows
    near: Rows  # some of those that are far in no column
    pilot: Pilot
    categories: Sequence[range]
    far_columns: list[int]

    def are_wrong_targets(self, suspects: Rows, found: Break) -> bool:
        """For the rows beyond a break in the sizes of errors."""
        spreads = np.median(abs(self._errors(suspects))) / self.pilot.spread
        is_clear, is_wide = found.chance < _CLEAR * (5 if spreads >= 10 else 1), found.ratio >= _WIDE
        is_few, is_large = len(suspects) <= max(3, len(self.sample) / 100), spreads >= 3
        # Many errors no larger than the target's own spread have a cause that the columns do not record.
        if not (is_wide or (is_clear and (is_few or is_large))):
            return False
        if self._suit_logarithm(suspects, _EXPECTED if is_clear else _UNEXPECTED) or self._end_a_curve(suspects):
            return False
        others = self.near.where(self.pilot.sizes(self.near) < found.limit)
        return not self._have_pattern(suspects, others, found, with_target=False)

    def are_wrong_values(self, suspects: Rows, found: Break) -> bool:
        """For the rows beyond a break in one column."""
        response = self._response(suspects)
        is_clear, is_wide = found.chance * tries_among(self.sample.n_columns) < _CLEAR, found.ratio >= _WIDE
        if _mostly(response.is_as_predicted):
            return False
        if not (is_clear and is_wide):
            curve_may_steepen = _mostly(response.is_far & response.is_same_way)
            curve_may_level_off = not (is_clear or is_wide or _mostly(response.is_far))
            is_harmless = not _mostly(response.is_far | response.defies_line)
            if curve_may_steepen or curve_may_level_off or is_harmless:
                return False
        is_target_ordinary = _mostly(abs(suspects.targets - np.median(self.near.targets)) < 3 * self.pilot.spread)
        return not self._have_pattern(suspects, self.near, found, with_target=is_target_ordinary)

    @np.errstate(all="ignore")
    def _response(self, suspects: Rows) -> _Response:
        baseline = self._without_far_columns(suspects)
        departures = suspects.targets[:, 0] - baseline
        is_far = abs(departures) > _FAR_TARGET * self._usual_departure
        # The share of its target's departure that each fit puts down to a row's far value.
        explained = np.array([fit.predict(suspects) - baseline for fit in (self._line, self.pilot)]) / departures
        is_same_way, line_sizes = (explained > 0).any(axis=0), self._line.sizes(suspects)
        is_close = (abs(explained - 1) < 0.5).any(axis=0) | (line_sizes < _EXPECTED)
        return _Response(is_far, is_same_way, is_far & is_same_way & is_close, line_sizes >= _UNEXPECTED)

    @cached_property
    def _usual_departure(self) -> float:
        departures = self.near.targets[:, 0] - self._without_far_columns(self.near)
        return float(np.median(abs(departures))) / MEDIAN_SIZE + self.pilot.slight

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
        positive = self.near.where(y > 0)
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
