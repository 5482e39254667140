"""Train a fit further, and calibrate it by holding out the further rows: the path of every update."""

from dataclasses import replace
from typing import NamedTuple

from fitline.core.rows import Source
from fitline.fitting.adaptive import AdaptiveFit, AnyFit
from fitline.fitting.train import train
from fitline.fitting.train_adaptive import train_adaptive
from fitline.selection.adaptive import select_adaptive
from fitline.selection.recalibration import recalibrate
from fitline.selection.search import Candidates, Selection, select
from fitline.selection.validation import Splitting


class Extension(NamedTuple):
    fit: AnyFit
    selection: Selection  # of the further rows, each predicted by a fit of all others


def train_further(old: AnyFit, source: Source) -> AnyFit:
    """The fit of the old rows and these, not yet calibrated."""
    if isinstance(old, AdaptiveFit):
        return train_adaptive(old.spec, source, old)
    return train(old.spec, source, old, streaming=True)


def calibrate_further(old: AnyFit, new: AnyFit, source: Source, splitting: Splitting) -> Extension:
    """The `new` fit, calibrated by the old one's held-out errors and by those of the further rows in `source`."""
    splitting = replace(splitting, folds=min(splitting.folds, len(source)))
    candidates = replace(
        Candidates.named(old.spec.line if isinstance(old, AdaptiveFit) else old.spec), earlier=old.digest
    )
    selection = select(candidates, source, splitting.fold_choices(source, has_past=True).for_one_model)
    if isinstance(old, AdaptiveFit):
        selection = select_adaptive(old.spec, source, selection, old)
    return Extension(new.calibrated(recalibrate(old, new, selection)), selection)
