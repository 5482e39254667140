"""Whether a model under- or overfits, and what to do next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.analysis.search import Search, Trial, standard_error
from fitline.core.rows import Rows
from fitline.core.types import Array

_OVERFIT_GAP, _DATA_GAP = 0.25, 0.05
_CHANCE = 7.0  # a likelihood ratio that the best of all trials reaches on about 1 in 100 tables of pure noise
HEADLINES = {
    "underfit": "The model underfits",
    "overfit": "The model overfits",
    "needs_more_data": "The model needs more data",
    "no_signal": "No signal",
    "good": "The model fits well",
}


@dataclass(frozen=True)
class Verdict:
    verdict: str  # a key of HEADLINES
    evidence: str
    next_step: str
    train_r2: float
    cv_r2: float
    cv_r2_std: float  # over the splits
    gap: float  # train R² - cross-validated R²
    gain: float  # the cross-validated R² that a higher degree or a lower penalty would add
    best_degree: int
    doubling_gain: float  # the cross-validated R² that twice the rows would add, roughly


class Cell(NamedTuple):
    """A value that by itself makes up most of its column's variance."""

    share: float
    row: int
    column: int | None  # None for the target
    value: float


def judge(search: Search, own: Trial, locate: Callable[[Cell], str]) -> Verdict:
    """The verdict on `own`, given the other trials on the same splits. `locate` words the place of a suspect value."""
    best, gap = min([own, *search.trials], key=lambda trial: trial.error), own.train_r2 - own.r2
    richer = [t for t in search.trials if t.degree > own.degree or (t.degree == own.degree and t.alpha < own.alpha)]
    rival = min([own, *richer], key=lambda trial: trial.error)
    gain = own.error - rival.error
    # Held-out error exceeds the noise by as much as training error falls below it, and that excess goes as 1 / rows.
    doubling = min(max(gap, 0) / 4, own.error)
    scores = f"Across the folds, R² is {_r2(own.train_r2)} on training rows and {_r2(own.r2)} on held-out rows"
    safer = f"degree {best.degree}{' with a ridge penalty' if best.alpha else ''} scores {_r2(best.r2)}"
    helps = best.error < own.error - 0.01
    if not best.error < search.error_of_mean * np.exp(-_CHANCE / search.rows):
        verdict, evidence = (
            "no_signal",
            "No degree or penalty predicts held-out rows better than the mean does, beyond chance.",
        )
        step = "Find better columns: these do not explain the target."
        if search.rows < 20:
            step = "Collect more rows: these are too few to show a relation."
        elif cell := _dominant_cell(search):
            step = (
                f"Check {locate(cell)}: its value {cell.value:g} is so far from the rest that it can hide a relation."
            )
    elif rival.outclasses(own) and gain > gap:
        enough = min(
            (t for t in richer if t.error <= rival.error + standard_error(rival.errors)),
            key=lambda t: (t.degree, t.error),
        )
        verdict, evidence = "underfit", f"{scores}, but a richer model reaches {_r2(enough.r2)}."
        step = "Lower the ridge penalty."
        if enough.degree > own.degree:
            step = f"Raise the degree to {enough.degree}{', with a ridge penalty' if enough.alpha else ''}."
    elif gap > _OVERFIT_GAP:
        verdict, evidence = "overfit", f"{scores}: much of what it learns does not carry over."
        step = "Collect more rows, or use fewer columns."
        if helps:
            step = f"{'Lower the degree' if best.degree < own.degree else 'Add a penalty'}: {safer}."
    elif gap > _DATA_GAP:
        verdict, evidence = "needs_more_data", f"{scores}, a gap of {gap:.3f}."
        step = f"Collect more rows: doubling them would add about {doubling:.2f} to R²."
        step += f" Until then, {safer}." if helps else ""
    else:
        verdict, evidence = "good", f"{scores}, and no richer model that was tried does clearly better."
        step = (
            "Use it."
            if own.r2 >= 0.9
            else "To predict better, find better columns: more rows or a higher degree would add little."
        )
    return Verdict(
        verdict, evidence, step, own.train_r2, own.r2, float(own.errors.std()), gap, gain, best.degree, doubling
    )


def _r2(value: float) -> str:
    return f"{value:.3f}" if value > -100 else f"{value:.2g}"


def _dominant_cell(search: Search) -> Cell | None:
    """One mistyped value can hide every relation. Find it if there is one."""
    _, train, test = search.splits[0]
    digest = train.at_degree(1).merge(test.at_degree(1))
    center, scale = (np.r_[getattr(digest.basis, part), getattr(digest.target, part)] for part in ("center", "scale"))
    means, spreads = (
        center + scale * digest.factor[0, 1:] / digest.factor[0, 0],
        scale * np.linalg.norm(digest.factor[1:, 1:], axis=0),
    )
    cell = max(
        search.source.reduce(partial(_farthest, means, np.where(spreads > 0, spreads, np.inf)), add),
        key=lambda c: c.share,
    )
    return cell if cell.share > 0.5 else None


def _farthest(means: Array, spreads: Array, rows: Rows) -> list[Cell]:
    cells = []
    for span in rows.spans():
        chunk = rows.chunk(span)
        values = np.hstack([chunk.matrix(), chunk.targets])
        shares = ((values - means) / spreads) ** 2 * chunk.selected_weights()[:, None]
        features = shares[:, : rows.n_columns]
        features[:, np.isin(values[:, : rows.n_columns], (0, 1)).all(axis=0)] = 0  # a rare category is no typing error
        row, column = divmod(int(shares.argmax()), shares.shape[1])
        feature = column if column < rows.n_columns else None
        cells.append(Cell(shares[row, column], rows.offset + span.start + row, feature, values[row, column]))
    return cells
