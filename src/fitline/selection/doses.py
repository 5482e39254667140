"""Designed columns of a few repeated levels, such as doses, and curves that swing between them where no row objects."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.selection.folds import FEW_KEYS
from fitline.selection.trials import Trial

SAMPLED = 1000  # rows in which doses are looked for
_MOST_COLUMNS = 3  # of three values or more; with more, the table is no designed experiment
_JITTER = 0.005  # of the range: how far apart the recorded values of one level may lie
_STEPS, _BACKGROUND = 4, 8
_MOST_OVERSHOOT = 0.25  # of the target's standard deviation


@dataclass(frozen=True, eq=False)
class Dose:
    column: int
    levels: Array
    counts: Array
    is_jittered: bool  # each row records its level a little differently, as weighing does

    @property
    def is_uneven(self) -> bool:
        gaps = np.diff(self.levels)
        return bool(gaps.max() > 2.1 * gaps.min())

    def key(self, rows: Rows) -> Array:
        """The number of each row's nearest level."""
        return np.searchsorted(self.levels[1:] / 2 + self.levels[:-1] / 2, rows.column(self.column))


def doses_in(sample: Rows) -> list[Dose]:
    varied = []
    for column in range(sample.n_columns):
        ordered = np.sort(sample.column(column))
        if np.count_nonzero(np.diff(ordered)) > 1:
            varied.append((column, ordered))
        if len(varied) > _MOST_COLUMNS:
            return []
    return [dose for column, ordered in varied if (dose := _dose(column, ordered))]


def _dose(column: int, ordered: Array) -> Dose | None:
    gaps = np.diff(ordered)
    is_jittered = np.count_nonzero(gaps) >= min(FEW_KEYS, len(ordered) // 2)
    jitter = _JITTER * (ordered[-1] - ordered[0]) if is_jittered else 0.0
    starts = np.r_[0, 1 + np.flatnonzero(gaps > jitter)]
    counts = np.diff(np.r_[starts, len(ordered)])
    if not 3 <= len(starts) <= min(FEW_KEYS, len(ordered) / 2):
        return None
    lows, highs = ordered[starts], ordered[starts + counts - 1]
    if is_jittered and (counts.min() < 2 or 3 * (highs - lows).max() > (lows[1:] - highs[:-1]).min()):
        return None
    return Dose(column, lows / 2 + highs / 2, counts, bool((highs > lows).any()))


@dataclass(frozen=True, eq=False)
class Probe:
    """Some training rows, each with a dose moved from level to level in small steps."""

    column: int
    rows: Rows  # background rows × gaps × steps, end to end
    gaps: int

    def overshoot(self, predicted: Array) -> Array:
        """For each output, how far the predictions in the worst gap lie outside those at its two ends."""
        paths = predicted.reshape(-1, self.gaps, _STEPS + 1, predicted.shape[1])
        ends = paths[:, :, [0, -1]]
        outside = np.maximum(paths.max(axis=2) - ends.max(axis=2), ends.min(axis=2) - paths.min(axis=2))
        return np.asarray(outside.mean(axis=0).max(axis=0))


def probes_of(sample: Rows) -> list[Probe]:
    """One for each dose whose levels are unevenly spaced."""
    probes = []
    for dose in doses_in(sample):
        if dose.is_uneven:
            background = sample.sample(_BACKGROUND).matrix()
            steps = np.linspace(dose.levels[:-1], dose.levels[1:], _STEPS + 1, axis=1).ravel()
            rows = np.repeat(background, len(steps), axis=0)
            rows[:, dose.column] = np.tile(steps, len(background))
            probes.append(Probe(dose.column, Rows(rows), len(dose.levels) - 1))
    return probes


@np.errstate(over="ignore", invalid="ignore")
def with_swings_marked(trials: list[Trial], probes: list[Probe], variance: Array) -> list[Trial]:
    """The trials, where each that swings far between a probe's values in most splits names that column."""
    swinging: dict[int, list[Array]] = {}  # for each probe and output, by the identity of the splits' shared models
    limit = _MOST_OVERSHOOT * np.sqrt(variance)
    marked = []
    for trial in trials:
        if id(trial.shared_models) not in swinging:
            swinging[id(trial.shared_models)] = [
                np.median([probe.overshoot(model.predictor.unchecked(probe.rows)) for model in trial.shared_models], 0)
                for probe in probes
            ]
        pairs = zip(probes, swinging[id(trial.shared_models)], strict=True)
        columns = [
            probe.column
            for probe, overshoots in pairs
            # A parabola through many values has earned its peak.
            if (overshoots[trial.outputs] > limit).any() and (trial.degree > 2 or probe.gaps < 4)
        ]
        marked.append(replace(trial, swings_in=columns[0]) if columns else trial)
    return marked
