"""A model for each group, as one table of coefficients and scores."""

import numpy as np
import polars as pl

from fitline.storage.fields import Document
from fitline.views.summary import Grid
from fitline.views.text import number, printable, score
from fitline.workflow.table_model import TableModel


def _terms(model: TableModel) -> list[tuple[int, str]]:
    return list(enumerate(["intercept", *model.term_names]))[0 if model.has_intercept else 1 :]


def group_grid(model: TableModel, most_groups: int, most_terms: int) -> Grid:
    """A row for each group, with each estimate and its standard error."""
    assert model.groups
    scores, coefficients, terms = model.groups.scores, model.groups.coefficients, _terms(model)[:most_terms]

    def cell(group: int, term: int) -> str:
        estimate, error = coefficients["estimate"][group, term], coefficients["std_error"][group, term]
        return "" if np.isnan(estimate) else f"{number(estimate)} ± {number(error, 2)}"

    rows = [
        [printable(label, 40), f"{scores['rows'][group]:,}", score(scores["r2"][group]), number(scores["rmse"][group])]
        + [cell(group, term) for term, _ in terms]
        for group, label in enumerate(model.groups.labels[:most_groups])
    ]
    names = [printable(name, 24) for _, name in terms]
    return Grid([printable(model.groups.index.column, 40), "rows", "R²", "RMSE", *names], rows)


def group_frame(model: TableModel) -> pl.DataFrame:
    """A row for each group and term."""
    assert model.groups
    places, names = map(list, zip(*_terms(model), strict=True))
    groups = np.arange(len(model.groups.index.levels)).repeat(len(places))
    columns = {
        "group": pl.Series(model.groups.labels, dtype=pl.String).gather(groups),
        "term": pl.Series(names).gather(np.resize(np.arange(len(places)), len(groups))),
        **{name: values[:, places].ravel() for name, values in model.groups.coefficients.items()},
        **{name: values[groups] for name, values in model.groups.scores.items()},
    }
    return pl.DataFrame(columns, nan_to_null=True)


def groups_json(model: TableModel) -> list[Document]:
    if not model.groups:
        return []
    scores = {name: values.tolist() for name, values in model.groups.scores.items()}
    coefficients = {name: values.tolist() for name, values in model.groups.coefficients.items()}
    return [
        {
            "group": label,
            **{key: values[group] for key, values in scores.items()},
            "coefficients": [
                {"name": name, **{key: values[group][term] for key, values in coefficients.items()}}
                for term, name in _terms(model)
            ],
        }
        for group, label in enumerate(model.groups.labels)
    ]
