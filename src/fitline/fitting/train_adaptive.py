"""The only place that fits the adaptive model, as `train` is for polynomials."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from fitline.adaptive.training import Target, Trained, fit_further, fit_model
from fitline.core.digest import Digest, merge, require_rows
from fitline.core.margins import Margins
from fitline.core.rows import Rows, Source
from fitline.core.threads import serial_blas
from fitline.core.types import Array
from fitline.core.widening import Widening
from fitline.fitting.adaptive import AdaptiveFit, AdaptivePredictor, AdaptiveSpec
from fitline.fitting.train import Read, read_rows, refuse_inexact_update

_MOST_KEPT = 100  # inputs, above which a model with fewer rows keeps no sums of products


@serial_blas()
def train_adaptive(spec: AdaptiveSpec, source: Source, previous: AdaptiveFit | None = None) -> AdaptiveFit:
    """The fit of the rows in `source`. With a `previous` fit, of its rows too, at its terms and penalties."""
    if previous:
        refuse_inexact_update(previous)
    inputs = spec.inputs
    is_wide = not previous and len(inputs) > max(len(source), _MOST_KEPT)
    keeps_digest = not (is_wide or (spec.preparation and spec.preparation.code_places))
    further, ends = source.reduce(partial(_read, spec, keeps_digest), _join)
    if previous and not further:
        return previous
    read = require_rows(merge(Read(previous.seen, previous.weights) if previous else None, further))
    assert isinstance(read.seen, Digest)
    target = Target(min(ends), max(ends), may_transform=not (spec.preparation and spec.preparation.log_target))
    if previous:
        old = Trained(previous.predictor.model, previous.uncertainty)
        model, uncertainty = fit_further(old, previous.digest, source, read.seen, target)
    else:
        model, uncertainty = fit_model(inputs, source, read.seen, target, spec.seed, is_wide)
    predictor = AdaptivePredictor(model, spec.preparation)
    fit = AdaptiveFit(
        spec=spec,
        predictor=predictor,
        uncertainty=uncertainty,
        training_squares=source.reduce(partial(_squared_errors, predictor), add),
        seen=read.seen if keeps_digest else Margins.of(read.seen, read.seen.rows - uncertainty.spent),
        weights=read.weights,
    )
    if previous:
        return replace(fit, training_squares=fit.training_squares + float(fit.squared_errors_of(previous)[0]))
    return fit


_Found = tuple[Read | None, list[float]]  # and the lowest and highest target


def _read(spec: AdaptiveSpec, with_region: bool, rows: Rows) -> _Found:
    if not (read := read_rows(spec.line.terms, True, with_region, rows)):
        return None, []
    y = rows.selected(rows.targets)[:, 0]
    y = y if rows.weights is None else y[rows.selected_weights() > 0]
    return read, [float(y.min()), float(y.max())]


def _join(first: _Found, second: _Found) -> _Found:
    ends = first[1] + second[1]
    return merge(first[0], second[0]), [min(ends), max(ends)] if ends else []


def _squared_errors(predictor: AdaptivePredictor, rows: Rows) -> float:
    total = 0.0
    for part in rows.parts():
        errors: Array = part.selected(part.targets)[:, 0] - predictor(part)[:, 0]
        total += float(np.dot(part.selected_weights(), errors**2))
    return total


def widened_adaptive(fit: AdaptiveFit, spec: AdaptiveSpec, widening: Widening) -> AdaptiveFit:
    """The same predictions under a spec with further columns, which rows to come can give terms."""
    return replace(
        fit,
        spec=spec,
        predictor=AdaptivePredictor(fit.predictor.model.moved(spec.inputs, widening.places), spec.preparation),
        seen=widening.digest(fit.digest),
        calibration=tuple(each.moved(widening.places) for each in fit.calibration),
    )
