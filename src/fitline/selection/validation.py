"""`cross_validate`: `select` on the folds that the rows call for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.core.keys import census, given_key, sums_by_key
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Source
from fitline.selection.folds import GROUPS, Folds, Time, forward_folds, keyed_folds, too_few_values
from fitline.selection.repeats import folds_for_repeats
from fitline.selection.search import Candidates, Selection, select
from fitline.selection.series import serial_dependence, series_time

FOLDS = 5
_WORTH_SHARING = 0.02  # of R²


@dataclass(frozen=True)
class Splitting:
    """What the user said about the folds. The rows decide the rest."""

    folds: int = FOLDS
    seed: int = 0
    group: str | None = None  # the name of the groups that the rows carry as keys
    time: Time | None = None
    shuffle: bool = False  # even a series
    given: Folds | None = None
    names: Sequence[object] | None = None  # of the features, where no preparation has them

    def options(self, source: Source, has_past: bool = False) -> list[Folds]:
        """The folds to use, and perhaps others that are less strict. `has_past`: earlier rows train in every split."""
        if self.given:
            return [self.given]
        if self.time:
            return [forward_folds(source, self.time, self.folds, has_past)]
        if not self.group:
            return folds_for_repeats(source, self.folds, self.seed)
        groups = census(source, given_key, self.seed)
        if len(groups.keys) < 2 and not has_past:
            raise too_few_values("--group", self.group)
        return [keyed_folds(given_key, groups, self.folds, self.seed, GROUPS, self.group)]


def cross_validate(
    candidates: Candidates, source: Source, splitting: Splitting, progress: Progress = quietly
) -> Selection:
    """The selection on folds that keep twins together and, for a series, that predict later rows from earlier ones."""
    selection, *lenient = (select(candidates, source, folds, progress) for folds in splitting.options(source))
    # If a held-out point is predicted far worse than its own rows would have it, the points are levels
    # with effects of their own, which fresh rows will share.
    if lenient and lenient[0].winner.r2 > selection.winner.r2 + _WORTH_SHARING:
        selection = lenient[0]
    if splitting.given or splitting.time or splitting.group or splitting.shuffle:
        return selection
    if time := series_time(selection, splitting.names):
        return select(candidates, source, forward_folds(source, time, splitting.folds), progress)
    return selection


def dependence_of(selection: Selection) -> float:
    """The held-out rows that it takes to say as much as one independent row, since twins and neighbours err alike."""
    folds, held_out = selection.folds, selection.held_out
    errors = held_out.errors[:, 0] * np.sqrt(held_out.weights)
    if not folds.key or not 0 < errors @ errors < np.inf:
        return 1.0
    keys = folds.key(held_out.rows)
    sums = sums_by_key(keys, errors)
    dependence = float(sums @ sums / (errors @ errors))
    if folds.time:
        dependence *= serial_dependence(keys, errors)
    return float(np.clip(dependence, 1, max(len(errors) / len(folds.training), 1)))
