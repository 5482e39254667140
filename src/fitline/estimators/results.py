"""What a fitted estimator returns: the numbers of `inference`, able to show themselves through `views`."""

from typing import Any

import narwhals.stable.v2 as nw

from fitline.inference.influence import RowEffects
from fitline.inference.statistics import Statistics
from fitline.views.wording import sentence

_COLUMNS = ("coef", "std_error", "t", "p", "lower", "upper", "vif", "identifiable")


class Summary(Statistics):
    """The statistics of R's `lm`. Print it, or read its fields."""

    @property
    def notes(self) -> list[str]:
        return [sentence(remark) for remark in self.remarks]

    def __repr__(self) -> str:
        from fitline.views.summary import summary_text

        return summary_text(self)

    def _repr_html_(self) -> str:
        from fitline.views.html import summary_html

        return summary_html(self)

    def to_frame(self, backend: Any = None) -> Any:
        """One row for each coefficient: a pandas frame if pandas is installed, else Polars, or as named."""
        from importlib.util import find_spec

        columns = {"name": self.names, **{column: getattr(self, column) for column in _COLUMNS}}
        return nw.from_dict(columns, backend=backend or ("pandas" if find_spec("pandas") else "polars")).to_native()


class Influence(RowEffects):
    """Each row's effect on the fit. Every plot takes an `ax` and returns it."""

    def plot_residuals(self, ax: Any = None) -> Any:
        return _plots().residuals(self.fitted, self.residuals, ax)

    def plot_predicted(self, ax: Any = None) -> Any:
        return _plots().predicted_against_actual(self.fitted + self.residuals, self.fitted, ax)

    def plot_qq(self, ax: Any = None) -> Any:
        return _plots().quantiles(self.studentized, ax)

    def plot_influence(self, ax: Any = None) -> Any:
        return _plots().influence(self, ax)


def _plots() -> Any:
    from fitline.views.plots import rows  # Matplotlib is slow to import

    return rows
