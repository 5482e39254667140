"""Curves that swing between the few values of a designed column, such as doses, where no row can object."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.subsets import sample_of
from fitline.core.types import Array
from fitline.selection.trials import Trial

_MOST_COLUMNS, _MOST_VALUES = 3, 12  # with more, the table is no designed experiment
_STEPS, _BACKGROUND = 4, 8
_MOST_OVERSHOOT = 0.25  # of the target's standard deviation


@dataclass(frozen=True, eq=False)
class Probe:
    """Some training rows, each with one column moved from value to value in small steps."""

    column: int
    rows: Rows  # background rows × gaps × steps, end to end
    gaps: int

    def overshoot(self, predicted: Array) -> Array:
        """For each output, how far the predictions in the worst gap lie outside those at its two ends."""
        paths = predicted.reshape(-1, self.gaps, _STEPS + 1, predicted.shape[1])
        ends = paths[:, :, [0, -1]]
        outside = np.maximum(paths.max(axis=2) - ends.max(axis=2), ends.min(axis=2) - paths.min(axis=2))
        return np.asarray(outside.mean(axis=0).max(axis=0))


def probes_of(source: Source, ranges: Ranges) -> list[Probe]:
    """One for each column of a few repeated values that are unevenly spaced."""
    columns = np.flatnonzero(ranges.varied).tolist()
    if not 0 < len(columns) <= _MOST_COLUMNS:
        return []
    x = sample_of(source, 1000).matrix()
    background = x[:: 1 + len(x) // _BACKGROUND]
    probes = []
    for column in columns:
        values = np.unique(x[:, column])
        gaps = np.diff(values)
        if 3 <= len(values) <= min(_MOST_VALUES, len(x) / 2) and gaps.max() > 2 * gaps.min():
            steps = np.linspace(values[:-1], values[1:], _STEPS + 1, axis=1).ravel()
            rows = np.repeat(background, len(steps), axis=0)
            rows[:, column] = np.tile(steps, len(background))
            probes.append(Probe(column, Rows(rows), len(gaps)))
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
