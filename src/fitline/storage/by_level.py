"""Absorbed effects, groups and standard errors as parts of a model file, and back."""

import numpy as np
import polars as pl

from fitline.core.checks import amount, one_of, whole_number
from fitline.features.level_index import LevelIndex
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.by_group import GroupFits
from fitline.fitting.fit import Fit
from fitline.inference.covariance import KINDS, Covariance, Errors
from fitline.storage.fields import Document, fields, numbers, optional_numbers, optional_text, real, texts, typed
from fitline.storage.fit import dump_basis, load_basis
from fitline.workflow.by_level import Absorbed, Groups, LevelEffects


def dump_errors(errors: Errors) -> Document:
    covariance = errors.covariance and fields(errors.covariance, "root freedom count lags")
    return {**fields(errors, "kind column"), "covariance": covariance}


def load_errors(saved: Document | None, size: int) -> Errors:
    """`size` is the number of terms."""
    if not saved:
        return Errors()
    covariance = None
    if (own := saved["covariance"]) is not None:
        root = np.array(own["root"], float).reshape(size, -1)  # NaN, where no row is left to tell the noise
        count, lags = (whole_number(name, own[name], 0) for name in ("count", "lags"))
        covariance = Covariance(root, real(own, "freedom"), count, lags)
    return Errors(one_of("the kind of errors", saved["kind"], KINDS), optional_text(saved, "column"), covariance)


def _dump_index(index: LevelIndex) -> Document:
    labels = None if index.labels is None else index.labels.to_list()
    return {"column": index.column, "levels": index.levels.to_list(), "labels": labels}


def _load_index(saved: Document, fit: AnyFit) -> LevelIndex:
    assert fit.spec.preparation
    column = typed(saved, "column", str)
    if dict(fit.spec.preparation.columns)[column] == "text":
        levels = pl.Series(texts(saved, "levels"), dtype=pl.String)
    else:
        levels = pl.Series(np.array(saved["levels"], float)).fill_nan(np.inf)
    labels = None if saved["labels"] is None else pl.Series(texts(saved, "labels"), dtype=pl.String)
    if (
        levels.n_unique() != len(levels)
        or not levels.is_sorted()
        or (labels is not None and len(labels) != len(levels))
    ):
        raise ValueError(f"the levels of {column!r} do not rise, or do not match their labels")
    return LevelIndex(column, levels, labels)


def dump_absorbed(absorbed: Absorbed) -> Document:
    categories = [_dump_index(each.category) | fields(each, "effects weights") for each in absorbed.categories]
    return {"categories": categories, "singletons": absorbed.singletons}


def load_absorbed(saved: Document, fit: AnyFit) -> Absorbed:
    categories = [
        LevelEffects(
            _load_index(each, fit), *(numbers(each, name, len(each["levels"])) for name in ("effects", "weights"))
        )
        for each in saved["categories"]
    ]
    amount("a level's weight", min(each.weights.min() for each in categories), positive=True)
    return Absorbed(categories, whole_number("singletons", saved["singletons"], 0))


def dump_groups(groups: Groups) -> Document:
    arrays = fields(groups.fits, "rows weights low high theta is_identified roots squares total_squares robust_errors")
    return {**_dump_index(groups.index), "basis": dump_basis(groups.fits.basis), **arrays}


def load_groups(saved: Document, fit: AnyFit) -> Groups:
    if not isinstance(fit, Fit):
        raise ValueError("an adaptive model has groups")
    count, terms = len(saved["labels"]), fit.spec.terms
    fits = GroupFits(
        basis=load_basis(saved["basis"], terms),
        rows=numbers(saved, "rows", count).astype(np.intp),
        weights=numbers(saved, "weights", count),
        low=numbers(saved, "low", count, terms.n_columns),
        high=numbers(saved, "high", count, terms.n_columns),
        theta=numbers(saved, "theta", count, terms.size),
        is_identified=numbers(saved, "is_identified", count, terms.size) > 0,
        roots=numbers(saved, "roots", count, terms.size, terms.size),
        squares=numbers(saved, "squares", count),
        total_squares=numbers(saved, "total_squares", count),
        robust_errors=optional_numbers(saved, "robust_errors", count, terms.size),
    )
    return Groups(_load_index(saved, fit), fits)
