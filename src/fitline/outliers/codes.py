"""Numbers such as -999 or 9999 that stand for a gap."""

from __future__ import annotations

import re

import numpy as np

from fitline.core.types import Array

_NINES = re.compile(r"-?(9+[6-9]|7{3,}|8{3,})(\.9+)?|-9(\.9+)?")
_LIMITS_OF_INTEGERS = {2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, -(2**15), 1 - 2**15, -(2**31), 1 - 2**31}
_FEWEST_REPEATS, _FEWEST_OTHERS = 3, 5
_MOST_CODES = 4


def may_be_code(value: float) -> bool:
    return _is_customary(value) or _is_round_negative(value)


def codes_in(values: Array, low: float, high: float) -> list[float]:
    """The codes at the two ends of a column, from a sample of its values and the range of all."""
    distinct, counts = np.unique(np.r_[values[~np.isnan(values)], low, high], return_counts=True)
    counts[[0, -1]] -= 1
    # One code must not hide another, such as 9998 beside 9999, so all that may be one are held against the rest.
    first = next((i for i in range(min(_MOST_CODES, len(distinct))) if not may_be_code(distinct[i])), 1)
    last = next((i for i in range(min(_MOST_CODES, len(distinct))) if not may_be_code(distinct[-1 - i])), 1)
    for inner_first, inner_last in ((a, b) for a in range(first, -1, -1) for b in range(last, -1, -1) if a or b):
        inner = slice(inner_first, len(distinct) - inner_last)
        ends = [*range(inner_first), *range(len(distinct) - inner_last, len(distinct))]
        others = np.repeat(distinct[inner], counts[inner])
        has_others = len(distinct[inner]) > 1 and len(others) >= _FEWEST_OTHERS
        if has_others and all(_is_code(distinct[i], counts[i], others) for i in ends):
            return [float(distinct[i]) for i in ends]
    return []


def _is_customary(value: float) -> bool:
    # Seven digits make -999.9 of what a float32 holds for it.
    text = f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}"
    return bool(_NINES.fullmatch(text)) or value in _LIMITS_OF_INTEGERS or abs(value) >= 1e20


def _is_round_negative(value: float) -> bool:
    """Such as -1, -7 or -200."""
    return bool(re.fullmatch(r"-[1-9]0*\.0", repr(float(value))))


def _is_code(value: float, count: int, others: Array) -> bool:
    """Whether the value stands apart from the `others`, which are in rising order."""
    trimmed = len(others) // 100  # so that a mistyped value does not hide a code at the other end
    width = others[-1 - trimmed] - others[trimmed] or others[-1] - others[0]
    distance = others[0] - value if value < others[0] else value - others[-1]
    if value > 0:
        is_price = np.mean([f"{each:g}".endswith("9") for each in others[:: 1 + len(others) // 50]]) > 0.4
        # One such number may be chance, and a few a cap.
        least = (1 if count >= _FEWEST_REPEATS else 5) * width
        return _is_customary(value) and not is_price and distance >= least
    if count < _FEWEST_REPEATS and not _is_customary(value):
        return False
    if others[0] < 0:
        return bool(distance > width)
    # Where nothing else is negative, only a small number could be the next on the scale.
    lowest_tenth = others[len(others) // 10] - others[0] or np.diff(np.unique(others)).min()
    return bool(value <= -99 or distance > 3 * lowest_tenth)
