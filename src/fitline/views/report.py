"""The report: one HTML file that needs nothing else."""

import io
import os
import sys
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from fitline.diagnostics.components import Component
from fitline.views import findings
from fitline.views.components import component_grid
from fitline.views.groups import group_grid
from fitline.views.html import render
from fitline.views.plots import components, fits, rows, scores
from fitline.views.summary import coefficient_grid, fit_lines, joint_grid
from fitline.views.text import printable
from fitline.views.wording import HEADLINES, as_flag, sentence
from fitline.workflow.options import ADAPTIVE
from fitline.workflow.report_data import ReportData
from fitline.workflow.table_model import TableModel

_MOST_DRAWN, _MOST_GROUPS, _MOST_TERMS = 12, 1000, 30


def report_html(model: TableModel, data: ReportData) -> str:
    found, target = model.findings, model.preparation.target
    return render(
        "report.html",
        target=printable(target),
        description=findings.description(model),
        verdict=found.verdict.verdict,
        headline=HEADLINES[found.verdict.verdict],
        evidence=printable(sentence(found.verdict.evidence, as_flag)),
        next_step=printable(sentence(found.verdict.next_step, as_flag)),
        scores=findings.score_grid(model),
        by_degree=_by_degree(model),
        curves=[(curve.degree, _image(partial(scores.learning, curve))) for curve in data.curves],
        predicted=_image(partial(rows.predicted_against_actual, data.actual, data.predicted)),
        residuals=_image(partial(rows.residuals, data.predicted, data.actual - data.predicted)),
        effects=[
            (printable(each.column), _image(partial(fits.effect, each, target), 3.6, 2.7)) for each in data.effects
        ],
        beyond_range=findings.beyond_range(model),
        polynomial=None if model.method == ADAPTIVE or model.groups else _polynomial(model),
        groups=group_grid(model, _MOST_GROUPS, _MOST_TERMS) if model.groups else None,
        components=component_grid(model.components) if model.components else None,
        drawn=[_drawn(each, model.preparation.fitted_name) for each in model.components[:_MOST_DRAWN]],
        outliers=findings.outlier_grid(model),
        notes=[printable(sentence(note, as_flag)) for note in found.all_notes],
    )


def _by_degree(model: TableModel) -> str | None:
    found = model.findings
    if not found.by_degree or model.preparation.formula:
        return None
    degrees, _, _, train, test, spread = np.array(found.by_degree, float).T
    chosen = None if model.method == ADAPTIVE else model.fit.degree
    adaptive = found.adaptive.cv_r2 if found.adaptive else None
    return _image(partial(scores.by_degree, degrees, train, test, spread, chosen, adaptive=adaptive))


def _polynomial(model: TableModel) -> dict[str, Any]:
    heading, statistics, ranked, _ = findings.readable(model)
    return {
        "heading": heading,
        "equation": findings.equation(model),
        "coefficients": coefficient_grid(statistics, sorted(ranked)),
        "joint": joint_grid(statistics),
        "lines": [*fit_lines(statistics), *filter(None, [findings.absorbed_line(model)])],
    }


def _drawn(component: Component, target: str) -> tuple[str, str]:
    return printable(component.name), _image(partial(components.draw, component, target), 3.6, 2.9)


def _image(draw: Callable[[Any], Any], width: float = 5.0, height: float = 3.5) -> str:
    """An SVG as a data URL. Its text stays text, so the browser's fonts draw any script."""
    with _any_backend():
        from matplotlib import style
        from matplotlib.figure import Figure

    file = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "fitline"}
    # The user's own settings, such as text.usetex, are for their figures.
    with style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(file.getvalue()).decode()


@contextmanager
def _any_backend() -> Iterator[None]:
    """Matplotlib's import fails if MPLBACKEND names one that it lacks, such as a notebook's. A report needs none."""
    if "matplotlib" in sys.modules or not (backend := os.environ.pop("MPLBACKEND", "")):
        yield
        return
    try:
        yield
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        sys.modules["matplotlib"].use(backend)
