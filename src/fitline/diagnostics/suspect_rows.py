"""Whether a few outliers decide a fit that keeps them, and the verdict that then says so."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitline.core.rows import Rows, Source
from fitline.core.subsets import kept_rows
from fitline.diagnostics.verdict import Verdict
from fitline.fitting.adaptive import AdaptiveFit, AnyFit
from fitline.fitting.train import train
from fitline.fitting.train_adaptive import train_adaptive
from fitline.notes import Note, counted, note
from fitline.outliers.rule import OutlierRule
from fitline.outliers.search import far_cluster
from fitline.selection.scores import measure
from fitline.solvers.normal import NormalEquation

MOST_NAMED = 5
_ROWS_PER_TERM = 5
_SHARE_OF_ERROR = 1 / 3
_HARM, _HARM_OF_CLUSTER = 1.1, 1.5  # the factor on the other rows' squared errors


class Suspects(NamedTuple):
    rule: OutlierRule
    are_decisive: bool


def suspects_of(fit: AnyFit, rules: list[OutlierRule | None], source: Source, sample: Rows) -> Suspects | None:
    """The first of the rules whose rows decide the fit, or else any. With none, a far cluster that decides it."""
    found = [Suspects(rule, _decide(rule, fit, source, sample)) for rule in rules if rule]
    if found:
        return max(found, key=lambda suspects: suspects.are_decisive)
    if isinstance(fit, AdaptiveFit):  # whose curves give a far cluster its own values
        return None
    cluster = far_cluster(sample, fit.seen.ranges) if len(sample) >= _ROWS_PER_TERM * fit.spec.terms.size else None
    return Suspects(cluster, True) if cluster and _harm(cluster, fit, sample) > _HARM_OF_CLUSTER else None


def _decide(rule: OutlierRule, fit: AnyFit, source: Source, sample: Rows) -> bool:
    others = measure(fit.predictor, kept_rows(source, rule.passes))
    return bool(others.squares[0] < (1 - _SHARE_OF_ERROR) * fit.squared_errors[0]) or _harm(rule, fit, sample) > _HARM


def _harm(rule: OutlierRule, fit: AnyFit, sample: Rows) -> float:
    """How many times as large the other rows' squared errors are as without the suspects."""
    others = sample.take(np.flatnonzero(rule.passes(sample)))
    if len(others) < len(sample) / 2:
        return 1.0
    without: AnyFit
    if isinstance(fit, AdaptiveFit):
        without = train_adaptive(fit.spec, others)
    else:
        without = train(replace(fit.spec, solver=NormalEquation()), others)
    rounding = 1e-12 * without.margins.total_squares[0] + 1e-300
    return float(measure(fit.predictor, others).squares[0] / (without.squared_errors[0] + rounding))


def with_suspect_rows(verdict: Verdict, count: int, worst: list[str], next_step: Note) -> Verdict:
    """`worst` names some of the `count` rows."""
    template = f"It hangs on $rows far from the rest, {listing(count, worst)}"
    evidence = note("suspect_rows", template, rows=counted(count, "row"), worst=worst)
    return replace(verdict, verdict="suspect_rows", evidence=evidence, next_step=next_step)


def listing(count: int, worst: list[str]) -> str:
    """The end of a template that names the `$worst` of so many rows."""
    return "namely $worst." if count == len(worst) else "above all $worst."
