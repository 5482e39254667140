"""The spec, the predictor and the fit of the adaptive model, which stand where a polynomial's do."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fitline.adaptive.inputs import CODES, INDICATORS, Input, values_of
from fitline.adaptive.model import Model
from fitline.adaptive.parts import Part, parts_of
from fitline.adaptive.uncertainty import Uncertainty
from fitline.core.rows import Rows
from fitline.core.terms import Terms
from fitline.core.types import Array
from fitline.fitting.fit import BaseFit, Fit
from fitline.fitting.noise import Calibration
from fitline.fitting.predictor import BasePredictor
from fitline.fitting.spec import Spec

if TYPE_CHECKING:
    from fitline.features.preparation import Preparation


@dataclass(frozen=True)
class AdaptiveSpec:
    n_columns: int
    seed: int = 0  # of the sample that a large source is searched on
    preparation: Preparation | None = None
    trend: int | None = None  # the column of times, if the model is to forecast

    @property
    def line(self) -> Spec:
        """The straight line through the same columns."""
        return Spec(Terms(self.n_columns), preparation=self.preparation)

    @property
    def inputs(self) -> list[Input]:
        by_column = {
            column: Input.number(column)._replace(is_trend=column == self.trend) for column in range(self.n_columns)
        }
        if self.preparation:
            for span in self.preparation.category_spans:
                for column in span[1:]:
                    del by_column[column]
                by_column[span.start] = Input(INDICATORS, span)
            for column, levels in self.preparation.code_places.items():
                by_column[column] = Input(CODES, range(column, column + 1), levels)
        return list(by_column.values())


@dataclass(frozen=True, eq=False)
class AdaptivePredictor(BasePredictor):
    model: Model
    preparation: Preparation | None = None

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def size(self) -> int:
        return 1 + len(self.model.terms) + len(self.model.level_effects)

    def unchecked(self, rows: Rows) -> Array:
        return rows.map(self._predict, 8 * len(self.model.terms))

    @np.errstate(invalid="ignore")
    def _predict(self, chunk: Rows) -> Array:
        values = values_of(self.model.inputs, chunk)
        predicted = self.model.scale.back(self.model.fitted(values))
        # The model's bounds would hide an infinity, and a column that it does not use any bad value.
        return np.where(np.isfinite(values).all(axis=0), predicted, np.nan)[:, None]

    def outputs(self, span: slice) -> AdaptivePredictor:
        return self


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveFit(BaseFit):
    """What it has `seen` is of the columns alone, as for a straight line."""

    spec: AdaptiveSpec
    predictor: AdaptivePredictor
    uncertainty: Uncertainty
    training_squares: float  # of its errors, in the units of the rows' target

    @property
    def degree(self) -> int:
        return self.predictor.model.degree

    @property
    def is_least_squares(self) -> bool:
        return False

    @property
    def squared_errors(self) -> Array:
        return np.array([self.training_squares])

    @property
    def freedom(self) -> float:
        return max(self.seen.rows - self.uncertainty.spent, 0.5)

    @property
    def noise_variance(self) -> Array:
        return self.squared_errors / self.freedom

    def leverages(self, rows: Rows) -> Array:
        model = self.predictor.model
        if self.uncertainty.gram is None:  # among so many terms, all fresh rows are about equally far from the rest
            return np.full((len(rows), 1), self.uncertainty.spent / self.seen.weight)
        spans = rows.spans(cells=rows.n_columns + 8 * len(model.terms)) or [slice(0, 0)]
        chunks = (values_of(model.inputs, rows.chunk(span)) for span in spans)
        return np.concatenate([self.uncertainty.leverages(model, values) for values in chunks])[:, None]

    def squared_errors_of(self, earlier: BaseFit) -> Array:
        """This fit's squared errors on an earlier one's rows, whose sums give the change on the model's own scale."""
        assert isinstance(earlier, AdaptiveFit)
        sums, rounding = earlier.uncertainty.sums, 1e-6
        models = earlier.predictor.model, self.predictor.model
        before, after = (sums.squared_error(model.intercept, model.coefficients) for model in models)
        unit = (earlier.training_squares + rounding * earlier.margins.total_squares) / (before + rounding * sums.weight)
        return np.asarray(np.maximum(earlier.training_squares + unit * (after - before), 0))

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.predictor.model, self.uncertainty)

    @cached_property
    def input_spreads(self) -> Array:
        """For each input, the variance of the parts that it is in, in the units of the rows' target.

        Parts may cancel, so it is held to the target's own.
        """
        model, spreads = self.predictor.model, np.zeros(len(self.predictor.model.inputs))
        for part in self.parts:
            spreads[list(part.inputs)] += part.spread
        return np.asarray(np.minimum(spreads, 1) * model.scale.slopes(np.zeros(1)) ** 2)

    @cached_property
    def is_trusted_anywhere(self) -> Array:
        """The columns of codes, whose unseen levels have flags of their own, and a wide model's useless ones."""
        is_trusted = np.zeros(self.spec.n_columns, bool)
        is_useless = self.input_spreads < 1e-3 * self.input_spreads.sum()
        for each, useless in zip(self.predictor.model.inputs, is_useless, strict=True):
            is_trusted[each.columns] = each.kind == CODES or (useless and self.uncertainty.gram is None)
        return is_trusted

    def calibrated(self, calibration: tuple[Calibration, ...]) -> AdaptiveFit:
        return replace(self, calibration=calibration)


AnyFit = Fit | AdaptiveFit
