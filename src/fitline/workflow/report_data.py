"""The numbers behind a report's plots."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from fitline.core.rows import Rows
from fitline.core.types import Array
from fitline.diagnostics.effects import Effect, important_effects
from fitline.fitting.adaptive import AdaptiveFit, AdaptiveSpec
from fitline.fitting.spec import CURVE, Spec
from fitline.selection.adaptive import learn_adaptive
from fitline.selection.learning import DEFAULT_SIZES, Scores, learn, listed_slices, scores_of
from fitline.selection.search import SMALL_TERMS
from fitline.solvers.normal import NormalEquation
from fitline.workflow.choosing import Choice
from fitline.workflow.fit_table import TrainingRows
from fitline.workflow.table_model import TableModel

_MOST_SEARCHED = 10_000  # rows, over all the splits of an adaptive learning curve


class ReportData(NamedTuple):
    curves: list[Scores]
    actual: Array
    predicted: Array  # out of fold
    effects: list[Effect]


def report_data(model: TableModel, training: TrainingRows) -> ReportData:
    fit = model.fit
    specs: list[Spec | AdaptiveSpec] = [fit.spec]
    if isinstance(fit, AdaptiveFit):
        specs += [fit.spec.line] if fit.has_digest else []
    elif fit.degree > 1:
        specs.append(_line(fit.spec))
    has_own_effects = isinstance(fit, AdaptiveFit) or model.groups
    return ReportData(
        curves=[_learning_curve(spec, training.rows, training.choice) for spec in specs] if training.choice else [],
        actual=fit.predictor.in_target_units(training.actual),
        predicted=fit.predictor.in_target_units(training.held_out),
        effects=[] if has_own_effects else important_effects(fit.predictor, training.sample),
    )


def _line(spec: Spec) -> Spec:
    """The plain straight line, unless the columns are too many for anything but a lasso."""
    line = replace(spec.at_degree(1), loss=None, extrapolation=CURVE, solver=NormalEquation())
    return line if spec.is_sparse else replace(line, penalty=None)


def _learning_curve(spec: Spec | AdaptiveSpec, rows: Rows, choice: Choice) -> Scores:
    selection = choice.on_sample or choice.selection
    splits = selection.folds.row_numbers(rows)
    sizes, slices = listed_slices(splits, DEFAULT_SIZES, np.random.default_rng(0))
    if isinstance(spec, AdaptiveSpec):  # each point of which is a whole search
        slices = islice(slices, max(_MOST_SEARCHED // len(rows), 1))
        return scores_of(learn_adaptive(spec, rows, slices), sizes, "r2", None, pooled=True)
    rough = bool(spec.penalty and not spec.is_sparse) and spec.terms.size > SMALL_TERMS
    return scores_of(learn(spec, rows, slices, rough), sizes, "r2", spec.degree, pooled=True)
