"""`cross_validate`: `select` on the folds that the rows call for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.core.keys import census, given_key
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Source
from fitline.selection.folds import GROUPS, FoldChoices, Folds, Time, forward_folds, keyed_folds, too_few_values
from fitline.selection.repeats import folds_for_repeats
from fitline.selection.search import Candidates, Selection, select
from fitline.selection.series import series_time

FOLDS = 5
_WORTH_SHARING = 0.04  # of R²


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
    coded_levels: int = 0  # in columns of codes, each of which stands for a 0/1 column

    def fold_choices(self, source: Source, has_past: bool = False) -> FoldChoices:
        """`has_past` says that earlier rows train in every split."""
        if self.given:
            return FoldChoices(self.given)
        if self.time:
            return FoldChoices(forward_folds(source, self.time, self.folds, has_past))
        if not self.group:
            return folds_for_repeats(source, self.folds, self.seed, has_past, self.coded_levels)
        groups = census(source, given_key, self.seed)
        if len(groups.keys) < 2 and not has_past:
            raise too_few_values("--group", self.group)
        return FoldChoices(keyed_folds(given_key, groups, self.folds, self.seed, GROUPS, self.group))


def cross_validate(
    candidates: Candidates, source: Source, splitting: Splitting, progress: Progress = quietly
) -> Selection:
    """The selection on folds that keep twins together and, for a series, that predict later rows from earlier ones."""
    choices = splitting.fold_choices(source)
    selection = select(candidates, source, choices.strict, progress)
    if choices.lenient:
        # If a held-out point is predicted far worse than its own rows would have it, the points are levels
        # with effects of their own, which fresh rows will share.
        lenient = select(candidates, source, choices.lenient, progress)
        on_one_scale = np.mean(selection.baseline.variance / lenient.baseline.variance)
        if selection.winner.error * on_one_scale > lenient.winner.error + _WORTH_SHARING:
            selection = lenient
    if splitting.given or splitting.time or splitting.group or splitting.shuffle:
        return selection
    if time := series_time(selection, source, splitting.names):
        return select(candidates, source, forward_folds(source, time, splitting.folds), progress)
    return selection
