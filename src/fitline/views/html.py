"""HTML, in which every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fitline.inference.statistics import Statistics
from fitline.views.summary import coefficient_grid, fit_lines, joint_grid

_TEMPLATES = Environment(
    loader=PackageLoader("fitline.views"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def summary_html(statistics: Statistics) -> str:
    return render(
        "summary.html",
        coefficients=coefficient_grid(statistics),
        lines=fit_lines(statistics),
        joint=joint_grid(statistics),
    )
