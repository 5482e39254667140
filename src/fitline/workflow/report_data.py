"""The numbers behind a report's plots."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from fitline.core.types import Array
from fitline.diagnostics.effects import Effect, important_effects
from fitline.fitting.adaptive import AdaptiveFit, AdaptiveSpec
from fitline.fitting.spec import CURVE, Spec
from fitline.selection.adaptive import learn_adaptive
from fitline.selection.learning import DEFAULT_SIZES, Scores, learn, listed_slices, scores_of
from fitline.selection.search import SMALL_TERMS
from fitline.solvers.normal import NormalEquation
from fitline.workflow.fit_table import TrainingRows

_FEW_ROWS = 2000


class ReportData(NamedTuple):
    curves: list[Scores]
    actual: Array
    predicted: Array  # out of fold
    effects: list[Effect]


def report_data(training: TrainingRows) -> ReportData:
    fit, held_out = training.choice.fit, training.choice.selection.held_out
    specs: list[Spec | AdaptiveSpec] = [fit.spec]
    if isinstance(fit, AdaptiveFit):
        specs += [fit.spec.line] if fit.has_digest else []
    elif fit.degree > 1:
        specs.append(_line(fit.spec))
    return ReportData(
        curves=[_learning_curve(spec, training) for spec in specs],
        actual=fit.predictor.in_target_units(held_out.actual[:, 0]),
        predicted=fit.predictor.in_target_units(held_out.predicted[:, 0]),
        effects=[] if isinstance(fit, AdaptiveFit) else important_effects(fit.predictor, training.sample),
    )


def _line(spec: Spec) -> Spec:
    """The plain straight line, unless the columns are too many for anything but a lasso."""
    line = replace(spec.at_degree(1), loss=None, extrapolation=CURVE, solver=NormalEquation())
    return line if spec.is_sparse else replace(line, penalty=None)


def _learning_curve(spec: Spec | AdaptiveSpec, training: TrainingRows) -> Scores:
    selection = training.choice.on_sample or training.choice.selection
    splits = selection.folds.row_numbers(training.rows)
    sizes, slices = listed_slices(splits, DEFAULT_SIZES, np.random.default_rng(0))
    if isinstance(spec, AdaptiveSpec):  # each point of which is a whole search
        slices = islice(slices, 2 if len(training.rows) > _FEW_ROWS else None)
        return scores_of(learn_adaptive(spec, training.rows, slices), sizes, "r2", None, pooled=True)
    rough = bool(spec.penalty and not spec.is_sparse) and spec.terms.size > SMALL_TERMS
    return scores_of(learn(spec, training.rows, slices, rough), sizes, "r2", spec.degree, pooled=True)
