"""Names for the columns that repeat each other."""

from collections.abc import Sequence

import numpy as np

from fitline.solvers.system import System

_MOST_GROUPS, _MOST_NAMES = 5, 12


def describe_dependence(system: System, names: Sequence[str] | None) -> str:
    digest, part = system.digest, system.independent
    names = names or [f"x{j}" for j in range(digest.terms.n_columns)]
    table, groups = digest.terms.table, list[dict[str, None]]()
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
    listed += "; and others" if len(groups) > _MOST_GROUPS else ""
    size, ending = len(system.free), "The fit is the one with the smallest coefficients."
    if digest.rows <= system.rank + system.objective.fit_intercept:
        return (
            f"{digest.rows:,} rows cannot determine {size:,} terms (rank {system.rank:,}) of these columns: {listed}. "
            f"{ending} Add rows or a ridge penalty, or use fewer terms."
        )
    if digest.terms.degree == 1:
        return (
            f"Some columns are linearly dependent (rank {system.rank:,} of {size:,}): {listed}. "
            f"{ending} Drop one column of each group, or add a ridge penalty."
        )
    return (
        f"Some terms are linearly dependent (rank {system.rank:,} of {size:,}), among those of: {listed}. "
        f"{ending} Drop repeated columns, lower the degree, or add a ridge penalty."
    )


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
