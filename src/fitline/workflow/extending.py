"""Train a fit further, and calibrate it by holding out the further rows: the path of every update."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from fitline.core.rows import Source
from fitline.fitting.fit import Fit
from fitline.fitting.train import train
from fitline.selection.recalibration import recalibrate
from fitline.selection.search import Candidates, Selection, select
from fitline.selection.validation import Splitting


class Extension(NamedTuple):
    fit: Fit
    selection: Selection  # of the further rows, each predicted by a fit of all others


def train_further(old: Fit, source: Source) -> Fit:
    """The fit of the old rows and these, not yet calibrated."""
    return train(old.spec, source, old, streaming=True)


def calibrate_further(old: Fit, new: Fit, source: Source, splitting: Splitting) -> Extension:
    """The `new` fit, calibrated by the old one's held-out errors and by those of the further rows in `source`."""
    splitting = replace(splitting, folds=min(splitting.folds, len(source)))
    candidates = replace(Candidates.named(old.spec), earlier=old.digest)
    selection = select(candidates, source, splitting.fold_choices(source, has_past=True).for_one_model)
    return Extension(new.calibrated(recalibrate(old, new, selection)), selection)
