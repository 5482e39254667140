"""The levels of a column of text: which spellings are one level, and in what order they come."""

import re
from collections import Counter, defaultdict

import numpy as np
from scipy.special import fdtrc

from fitline.core.types import Array
from fitline.features.encoding import GAP, OTHER, labels_of, numbers_of
from fitline.features.names import folded
from fitline.features.profile import Profile

_BY_CHANCE = 1e-3
_MOST_SLOPES, _FEWEST_FOR_SLOPE = 8, 20
_MOST_ADJUSTED = 50  # columns of numbers whose effect is taken out before spellings are compared


def level_counts(profile: Profile, name: str, target: str) -> Counter[str]:
    """The rows at each level, under its commonest spelling.

    Spellings that differ only in case are one level, unless the target tells them apart: `Yes` and `YES`
    are slips, but `AA`, `Aa` and `aa` are three genotypes.
    """
    counts = profile.levels[name, ""] or Counter()
    if len({folded(label) for label in counts}) == len(counts):
        return Counter(counts)
    return merge_spellings(counts, _distinct_cases(profile, name, target))


def merge_spellings(counts: Counter[str], cased: frozenset[str] = frozenset()) -> Counter[str]:
    """Counts by level. For the folded labels in `cased`, letter case matters."""
    commonest: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        level = label.removesuffix(".") if folded(label) in cased else folded(label)
        merged[commonest.setdefault(level, label)] += counts[label]
    return merged


def _distinct_cases(profile: Profile, name: str, target: str) -> frozenset[str]:
    """The folded labels whose spellings have clearly different targets, or different slopes."""
    labels = labels_of(profile.sample, name).str.strip_suffix(".")
    spellings = labels.unique().sort()
    codes = labels.replace_strict(spellings, range(len(spellings))).to_numpy()
    codes_of_level = defaultdict(list)
    for code, spelling in enumerate(spellings):
        codes_of_level[folded(spelling)].append(code)
    varied = {level: own for level, own in codes_of_level.items() if len(own) > 1}
    residuals, x = _unexplained(profile, target)
    rounding = 1e-20 * float(np.mean(numbers_of(profile.sample, target) ** 2))
    counts = np.bincount(codes)
    tested = [residuals, *(residuals * column for column in x.T[:_MOST_SLOPES])]
    distinct: set[str] = set()
    for values in tested:
        means = np.bincount(codes, values) / counts
        sums = np.array([counts, means, np.bincount(codes, (values - means[codes]) ** 2)])
        for level, own in varied.items():
            # A product has long tails, so a rare spelling could differ in it by chance.
            compared = own if values is residuals else [code for code in own if counts[code] >= _FEWEST_FOR_SLOPE]
            if _chance_of_equal_means(sums[:, compared], rounding) * len(varied) * len(tested) < _BY_CHANCE:
                distinct.add(level)
    return frozenset(distinct)


def _unexplained(profile: Profile, target: str) -> tuple[Array, Array]:
    """The sample's target, less what a straight line through its complete numbers explains. Also those, centred."""
    y = numbers_of(profile.sample, target)
    names = [name for name in profile.ranges if name != target and not profile.gaps[name]]
    if not names or len(names) > min(_MOST_ADJUSTED, len(y) / 10):
        return y, np.zeros((len(y), 0))
    x = np.column_stack([numbers_of(profile.sample, name) for name in names])
    x = (x - x.mean(axis=0)) / np.maximum(np.ptp(x, axis=0), 1e-300)
    return y - y.mean() - x @ np.linalg.lstsq(x, y - y.mean())[0], x


def _chance_of_equal_means(sums: Array, rounding: float) -> float:
    """The p-value of an analysis of variance, from each group's count, mean and sum of squares."""
    counts, means, squares = sums
    freedom = counts.sum() - len(counts)
    if len(counts) < 2 or freedom < 1:
        return 1.0
    between = counts @ (means - np.average(means, weights=counts)) ** 2 / (len(counts) - 1)
    within = squares.sum() / freedom + rounding + 1e-300
    return float(fdtrc(len(counts) - 1, freedom, min(between, 1e30 * within) / within))


def level_order(level: str) -> tuple[bool, float, str, str]:
    """Numbers by value, then words by alphabet, and last the gaps and the pooled rest."""
    value = float(level) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", level) else np.inf
    return level in (GAP, OTHER), value, level.lower(), level
