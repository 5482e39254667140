"""An `AdaptiveFit` as the parts `spec`, `predictor` and `training` of a model file, and back."""

import numpy as np

from fitline.adaptive.blocks import Block, Curve, Levels, Line
from fitline.adaptive.inputs import NUMBER, Input
from fitline.adaptive.model import Model
from fitline.adaptive.products import Features
from fitline.adaptive.scales import NAMES, Scale
from fitline.adaptive.sums import FIRST_TERM
from fitline.adaptive.uncertainty import Uncertainty
from fitline.core.checks import amount, one_of, whole_number
from fitline.core.types import Array
from fitline.fitting.adaptive import AdaptiveFit, AdaptivePredictor, AdaptiveSpec
from fitline.storage.fields import Document, dump_triangle, fields, finite, load_triangle, numbers
from fitline.storage.fit import dump_rows_seen, load_calibrations, load_seen, load_weights
from fitline.storage.preparation import dump_preparation, load_preparation

_SCALE = "center spread low high floor cap shift factor"
_BLOCKS = {
    Line: ("line", "input center scale low high"),
    Curve: ("curve", "input knots images means"),
    Levels: ("levels", "input values shares"),
}


def is_adaptive(document: Document) -> bool:
    return bool(document["spec"].get("method") == "adaptive")


def dump_adaptive(fit: AdaptiveFit) -> Document:
    model, uncertainty = fit.predictor.model, fit.uncertainty
    return {
        "spec": {"method": "adaptive", **fields(fit.spec, "n_columns seed trend")},
        "predictor": {
            "blocks": [_dump_block(block) for block in model.features.blocks],
            **fields(model, "terms coefficients intercept level_effects"),
            "scale": fields(model.scale, f"name {_SCALE}"),
            "preparation": fit.spec.preparation and dump_preparation(fit.spec.preparation),
        },
        "training": {
            **dump_rows_seen(fit),
            "squared_errors": fit.training_squares,
            "uncertainty": {
                **fields(uncertainty, "noise weight spent variances squares level_weights level_leverages"),
                "gram": None if uncertainty.gram is None else dump_triangle(uncertainty.gram),
            },
        },
    }


def _dump_block(block: Block) -> Document:
    kind, names = _BLOCKS[type(block)]
    return {"type": kind, **fields(block, names)}


def load_adaptive(document: Document) -> AdaptiveFit:
    preparation = document["predictor"]["preparation"] and load_preparation(document["predictor"]["preparation"])
    training, n_columns = document["training"], whole_number("n_columns", document["spec"]["n_columns"], 1)
    if preparation and len(preparation.term_roles) != n_columns:
        raise ValueError("the preparation does not match the model")
    trend = document["spec"]["trend"] and whole_number("trend", document["spec"]["trend"], 0, n_columns - 1)
    spec = AdaptiveSpec(n_columns, whole_number("seed", document["spec"]["seed"], 0), preparation, trend)
    seen = load_seen(training, spec.line.terms, 1)
    model = _load_model(document["predictor"], spec.inputs)
    return AdaptiveFit(
        spec=spec,
        predictor=AdaptivePredictor(model, preparation),
        uncertainty=_load_uncertainty(training["uncertainty"], model),
        training_squares=amount("squared_errors", training["squared_errors"]),
        seen=seen,
        weights=load_weights(training),
        calibration=load_calibrations(training, n_columns, 1),
    )


def _load_model(saved: Document, inputs: list[Input]) -> Model:
    features = Features([_load_block(block, inputs) for block in saved["blocks"]])
    terms = _vector(saved, "terms", len(saved["terms"]), 3).astype(np.intp)
    if ((terms < 0) | (terms >= len(features.owners))).any():
        raise ValueError("a term has a feature that no block gives")
    scale = saved["scale"]
    amount("spread", scale["spread"], positive=True)
    return Model(
        inputs=inputs,
        features=features,
        terms=terms,
        coefficients=_vector(saved, "coefficients", len(terms)),
        intercept=finite(saved, "intercept"),
        level_effects=_vector(saved, "level_effects", sum(each.levels for each in inputs)),
        scale=Scale(one_of("the scale", scale["name"], NAMES), *(finite(scale, name) for name in _SCALE.split())),
    )


def _load_block(saved: Document, inputs: list[Input]) -> Block:
    place = whole_number("input", saved["input"], 0, len(inputs) - 1)
    kind = one_of("a block's type", saved["type"], ("line", "curve", "levels"))
    if kind == "line":
        scale = amount("scale", saved["scale"], positive=True)
        return Line(place, finite(saved, "center"), scale, finite(saved, "low"), finite(saved, "high"))
    if kind == "curve":
        knots = numbers(saved, "knots", -1)
        if len(knots) < 2 or (np.diff(knots) <= 0).any():
            raise ValueError("a curve's knots do not rise")
        return Curve(place, knots, numbers(saved, "images", len(knots)), numbers(saved, "means", -1))
    values = numbers(saved, "values", -1)
    if inputs[place].kind != NUMBER and not np.isin(values, np.arange(len(inputs[place].columns) + 1)).all():
        raise ValueError("a block has a level that its column lacks")
    return Levels(place, values, numbers(saved, "shares", len(values)))


def _load_uncertainty(saved: Document, model: Model) -> Uncertainty:
    size, levels = len(model.terms), len(model.level_effects)
    gram = None
    if saved["gram"] is not None:
        upper = load_triangle(saved["gram"], FIRST_TERM + size)
        if len(upper) < FIRST_TERM + size:
            raise ValueError("the sums do not match the terms")
        gram = upper + np.triu(upper, 1).T
    variances = _vector(saved, "variances", size)
    if (variances <= 0).any():
        raise ValueError("a variance is not positive")
    return Uncertainty(
        noise=amount("noise", saved["noise"]),
        weight=amount("weight", saved["weight"], positive=True),
        spent=amount("spent", saved["spent"]),
        variances=variances,
        squares=_vector(saved, "squares", size),
        gram=gram,
        level_weights=_vector(saved, "level_weights", levels),
        level_leverages=_vector(saved, "level_leverages", levels),
    )


def _vector(saved: Document, name: str, *shape: int) -> Array:
    """`numbers`, of which there may be none."""
    return numbers(saved, name, *shape) if shape[0] or saved[name] else np.zeros(shape)
