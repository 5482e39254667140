"""Names for the columns that repeat each other."""

from collections.abc import Sequence

import numpy as np

from fitline.fitting.fit import Fit
from fitline.notes import Note, note
from fitline.solvers.system import System

_MOST_GROUPS, _MOST_NAMES = 5, 12
_TOO_FEW_ROWS = (
    "$rows rows cannot determine $terms terms (rank $rank) of these columns: $groups. The fit is the one with the "
    "smallest coefficients. Add rows or a ridge penalty, or use fewer terms."
)
_COLUMNS = (
    "Some columns are linearly dependent (rank $rank of $terms): $groups. The fit is the one with the smallest "
    "coefficients. Drop one column of each group, or add a ridge penalty."
)
_TERMS = (
    "Some terms are linearly dependent (rank $rank of $terms), among those of: $groups. The fit is the one with the "
    "smallest coefficients. Drop repeated columns, lower the degree, or add a ridge penalty."
)


def collinearity_note(fit: Fit, names: Sequence[str]) -> Note | None:
    """A note if the data cannot tell some coefficients of an unpenalised fit apart."""
    if not (fit.has_digest and not fit.spec.penalty and len(fit.system.independent.repeats)):
        return None
    system, rows = fit.system, fit.seen.rows
    template = _COLUMNS if fit.spec.degree == 1 else _TERMS
    if system.freedom <= 0:
        template = _TOO_FEW_ROWS
    return note(
        "dependent", template, rows=rows, terms=len(system.free), rank=system.rank, groups=_groups(system, names)
    )


def _groups(system: System, names: Sequence[str]) -> str:
    part, table = system.independent, system.digest.terms.table
    groups: list[dict[str, None]] = []
    # The lowest terms first: a repeat among plain columns also shows in all their products.
    for repeat in np.argsort(part.repeats)[:200]:
        terms = system.free[np.r_[part.repeats[repeat], part.chosen[part.aliases[:, repeat] != 0]]]
        columns = set(table.columns[terms][table.powers[terms] > 0].tolist())
        group = dict.fromkeys(names[j] for j in sorted(columns))
        if group and not any(known.keys() <= group.keys() for known in groups):
            groups.append(group)
        if len(groups) > _MOST_GROUPS:
            break
    listed = "; ".join(_some(list(group), _MOST_NAMES) for group in groups[:_MOST_GROUPS])
    return f"{listed}; and others" if len(groups) > _MOST_GROUPS else listed


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
