"""The report: one HTML file that needs nothing else."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from fitline.analysis.verdict import HEADLINES
from fitline.tables.exhibits import Exhibits
from fitline.tables.model import TableModel
from fitline.views import findings
from fitline.views.html import render
from fitline.views.plots import fits, rows, scores
from fitline.views.summary import coefficient_grid, fit_lines
from fitline.views.text import printable


def report_html(fit: TableModel, exhibits: Exhibits) -> str:
    found, target, (heading, statistics) = fit.findings, fit.preparation.target, findings.readable(fit)
    degrees, _, train, test, spread = np.array(found.by_degree, float).T
    actual, predicted = exhibits.actual, exhibits.predicted
    return render(
        "report.html",
        target=printable(target),
        description=findings.description(fit),
        verdict=found.verdict,
        headline=HEADLINES[found.verdict.verdict],
        scores=findings.score_grid(fit),
        by_degree=_image(partial(scores.by_degree, degrees, train, test, spread, fit.model.recipe.terms.degree)),
        curves=[(curve.degree, _image(partial(scores.learning, curve))) for curve in exhibits.curves],
        predicted=_image(partial(rows.predicted_against_actual, actual, predicted)),
        residuals=_image(partial(rows.residuals, predicted, actual - predicted)),
        effects=[
            (printable(each.column), _image(partial(fits.effect, each, target), 3.6, 2.7)) for each in exhibits.effects
        ],
        heading=heading,
        equation=findings.equation(fit),
        coefficients=coefficient_grid(statistics),
        lines=fit_lines(statistics),
        notes=[printable(note) for note in found.notes],
    )


def _image(draw: Callable[[Any], Any], width: float = 5.0, height: float = 3.5) -> str:
    """An SVG as a data URL. Its text stays text, so the browser's fonts draw any script."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fitline"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(file.getvalue()).decode()
