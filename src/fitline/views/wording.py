"""Notes and verdicts as sentences, with flags for the command line and keywords for Python."""

import json
import shlex
from collections.abc import Callable
from string import Template

from fitline.inference.covariance import CLUSTER, HAC, ROBUST
from fitline.inference.statistics import Statistics
from fitline.notes import Note, Option, Value, counted
from fitline.selection.folds import COPIES, GROUPS, LATER, LEFT_OUT, REPLICATES, Validation
from fitline.views.text import number

Dialect = Callable[[Option], str]

_MOST_LISTED = 50

HEADLINES = {
    "suspect_rows": "A few rows decide the fit",
    "no_signal": "No signal",
    "underfit": "The model underfits",
    "overfit": "The model overfits",
    "weak": "The signal is weak",
    "needs_more_data": "The model needs more data",
    "good": "The model fits well",
}


def as_flag(option: Option) -> str:
    flag = ("--no-" if option.value is False else "--") + option.name.replace("_", "-")
    return flag if isinstance(option.value, bool | None) else f"{flag} {shlex.quote(str(option.value))}"


def as_keyword(option: Option) -> str:
    value = json.dumps(option.value, ensure_ascii=False) if isinstance(option.value, str) else option.value
    return f"{option.name}={'...' if value is None else value}"


def sentence(note: Note, dialect: Dialect = as_keyword) -> str:
    return Template(note.template).safe_substitute({name: _word(value, dialect) for name, value in note.values.items()})


def _word(value: Value, dialect: Dialect) -> str:
    if isinstance(value, Option):
        return dialect(value)
    if isinstance(value, list):
        more = f" and {len(value) - _MOST_LISTED:,} more" if len(value) > _MOST_LISTED else ""
        return ", ".join(value[:_MOST_LISTED]) + more
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3f}" if 0.001 <= abs(value) <= 1 else number(value)
    return value


def validation_label(validation: Validation) -> str:
    kind, splits, column = validation
    labels = {
        REPLICATES: f"{splits} folds, replicates together",
        COPIES: f"{splits} folds, copies together",
        GROUPS: f"{splits} folds by {column}",
        LATER: f"on later {column}",
        LEFT_OUT: "each row left out",
    }
    return labels.get(kind, f"{splits} folds")


def errors_label(statistics: Statistics) -> str:
    column = statistics.errors_column
    labels = {
        ROBUST: "robust (HC1)" if statistics.is_within else "robust (HC3)",
        CLUSTER: f"clustered by {column} ({counted(statistics.clusters, 'cluster')})",
        HAC: f"Newey–West in the order of {column} ({counted(statistics.lags, 'lag')})",
    }
    return labels.get(statistics.errors, "classical")
