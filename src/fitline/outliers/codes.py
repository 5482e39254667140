"""Numbers such as -999 or 9999 that stand for a gap."""

import re

import numpy as np

from fitline.core.types import Array

_NINES = re.compile(r"-?(9+[6-9]|7{3,}|8{3,})(\.9+)?|-9(\.9+)?")
_ROUND_NEGATIVE = re.compile(r"-[1-9](00+)?")
_LIMITS_OF_INTEGERS = {2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, -(2**15), 1 - 2**15, -(2**31), 1 - 2**31}
_FEWEST_REPEATS, _FEWEST_OTHERS = 3, 5
_OUTERMOST = 12  # different values at each end of a column, since a few typos may lie beyond a code


def as_written(value: float) -> str:
    """Seven digits make -999.9 of what a float32 holds for it."""
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.7g}"


def is_customary(value: float) -> bool:
    """Whether it is a code wherever it stands apart, while -100 or -1 may be a real floor."""
    return bool(_NINES.fullmatch(as_written(value))) or value in _LIMITS_OF_INTEGERS or abs(value) >= 1e20


def may_be_code(value: float) -> bool:
    return is_customary(value) or bool(_ROUND_NEGATIVE.fullmatch(as_written(value)))


def codes_in(values: Array, low: float, high: float) -> list[float]:
    """The codes at the two ends of a column, from a sample of its values and the range of all."""
    distinct, counts = np.unique(np.append(values[~np.isnan(values)], [low, high]), return_counts=True)
    counts[[0, -1]] -= 1
    places = np.arange(len(distinct))
    depths = np.minimum(places, places[::-1])
    is_tried = (depths == 0) | ((depths < _OUTERMOST) & (counts >= _FEWEST_REPEATS))
    suspects = [place for place in places[is_tried].tolist() if may_be_code(distinct[place])]
    codes: set[float] = set()
    for place in suspects:
        for is_beyond in places <= place, places >= place:
            outer = [each for each in suspects if is_beyond[each]]
            typos = counts[is_beyond].sum() - counts[outer].sum()
            # A code at the other end must not widen the values that this one is held against.
            is_other = ~is_beyond & ~np.isin(places, [each for each in suspects if is_customary(distinct[each])])
            if 3 * typos <= counts[outer].sum() and _stands_apart(
                distinct[place], counts[place], np.repeat(distinct[is_other], counts[is_other])
            ):
                codes.update(float(distinct[each]) for each in outer if _is_enough(distinct[each], counts[each]))
    return sorted(codes)


def _is_enough(value: float, count: int) -> bool:
    return count >= _FEWEST_REPEATS or is_customary(value)


def _stands_apart(value: float, count: int, others: Array) -> bool:
    """The `others` are in rising order, and all on one side of the value."""
    if len(others) < _FEWEST_OTHERS or others[0] == others[-1] or (value > 0) != (value > others[0]):
        return False
    trimmed = len(others) // 100  # so that a mistyped value does not hide a code at the other end
    width = others[-1 - trimmed] - others[trimmed] or others[-1] - others[0]
    if value > 0:
        is_price = np.mean([f"{each:g}".endswith("9") for each in others[:: 1 + len(others) // 50]]) > 0.4
        # One such number may be chance, and 99 beside a few levels may be one more of them.
        is_doubtful = count < _FEWEST_REPEATS or (value < 100 and len(np.unique(others)) < _FEWEST_OTHERS)
        return not is_price and bool(value - others[-1] >= (5 if is_doubtful else 1) * width)
    if not _is_enough(value, count):
        return False
    distance = others[0] - value
    if others[0] < 0:
        return bool(distance > width)
    # Where nothing else is negative, only a small number could be the next on the scale.
    lowest_tenth = others[len(others) // 10] - others[0] or np.diff(np.unique(others)).min()
    return bool(value <= -99 or distance > 3 * lowest_tenth)
