"""The columns that a fit leaves out, and why."""

import re
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.encoding import GAP, Column, keys_of, numbers_of
from fitline.features.levels import level_counts
from fitline.features.names import names_a_counter, names_a_time, names_an_id
from fitline.features.profile import Profile
from fitline.features.roles import ColumnRoles
from fitline.notes import Note, note
from fitline.reading import cells_of

MOST_LEVELS = 300  # that become 0/1 columns
CONSTANT = "constant"
_FEW_LEVELS = 12
_FEWEST_SORTED = 10  # rows, below which a target may rise from row to row by chance


class Usable(NamedTuple):
    columns: list[Column]
    left_out: dict[Column, str]  # with the reason

    @property
    def notes(self) -> list[Note]:
        listed = [f"{column.name} ({reason})" for column, reason in self.left_out.items()]
        return [note("left_out", "Left out: $columns.", columns=listed)] if listed else []


def usable_columns(roles: ColumnRoles, profile: Profile, intercept: bool) -> Usable:
    """The candidates that can predict anything, and the rest."""
    reasons = {column: _why_not(column, roles, profile) for column in roles.candidates}
    if not intercept and (own := own_intercept(roles.candidates, profile)):
        reasons[own] = ""
    if not roles.listed:
        reasons |= _renamings([column for column, reason in reasons.items() if not reason], roles, profile)
    usable = Usable(
        columns=[column for column, reason in reasons.items() if not reason],
        left_out={column: reason for column, reason in reasons.items() if reason},
    )
    if not usable.columns:
        listed = ", ".join(f"{column.name} ({reason})" for column, reason in usable.left_out.items())
        detail = f" Left out: {listed}." if listed else ""
        raise InputError(
            f"No column is left to predict {roles.target} from.{detail} Check the table, --features and --drop."
        )
    return usable


def with_many_levels(roles: ColumnRoles, profile: Profile) -> list[Column]:
    """The categories that have too many levels for 0/1 columns, unless no other column is left."""
    large = [
        column for column in roles.candidates if column.kind == "text" and _has_many_levels(column, roles, profile)
    ]
    others = (column for column in roles.candidates if column not in large)
    return large if large and any(not _why_not(column, roles, profile) for column in others) else []


def _has_many_levels(column: Column, roles: ColumnRoles, profile: Profile) -> bool:
    if (counts := profile.levels[column.name, ""]) is not None:
        is_large = len(counts) > MOST_LEVELS and len(level_counts(profile, column.name, roles.target)) > MOST_LEVELS
        return is_large and not _why_not(column, roles, profile)
    # The rows that the sample holds of one level tell how many others a row shares its level with.
    sampled = cells_of(profile.sample, column.name).drop_nulls().unique_counts().cast(float)
    return float((sampled * (sampled - 1)).sum()) * profile.rows / profile.sample.height**2 >= 1


def own_intercept(columns: list[Column], profile: Profile) -> Column | None:
    """The first constant other than 0, which in a fit through the origin does the intercept's job."""
    constants = (column for column in columns if column.kind == "number" and _is_constant(column.name, profile))
    return next((column for column in constants if profile.ranges[column.name][0]), None)


def _is_constant(name: str, profile: Profile) -> bool:
    return not profile.gaps[name] and profile.ranges[name][0] == profile.ranges[name][1]


def _why_not(column: Column, roles: ColumnRoles, profile: Profile) -> str:
    """The reason to leave a column out, whatever the others hold, or nothing."""
    if profile.gaps[column.name] == profile.rows:
        return "empty"
    if column.kind == "text":
        return _why_not_text(column.name, roles, profile)
    if _is_constant(column.name, profile):
        return CONSTANT
    if column.kind == "date" or roles.listed or profile.gaps[column.name] or names_a_time(column.name):
        return ""
    return _why_not_number(column.name, roles, profile)


def _why_not_text(name: str, roles: ColumnRoles, profile: Profile) -> str:
    counts = profile.levels[name, ""]
    if counts is None:
        return "too many different texts"
    levels = len(level_counts(profile, name, roles.target))
    filled = profile.rows - profile.gaps[name]
    if levels == 1:
        return CONSTANT
    nearly_unique = levels > filled / 2 and (levels > _FEW_LEVELS or levels >= filled > 3)
    if not nearly_unique or name in roles.categorical:
        return ""
    words = [text for text in counts if text != GAP and not re.fullmatch(r"[-+]?[\d.,]+", text)]
    if 0 < 2 * len(words) < len(counts):
        return f"numbers mixed with text such as {min(words)!r}"
    return "nearly all different"


def _why_not_number(name: str, roles: ColumnRoles, profile: Profile) -> str:
    values = numbers_of(profile.sample, name)
    low, high = profile.ranges[name]
    if low % 1 or high % 1 or (values % 1).any():
        return ""
    # A blank header over whole numbers is how pandas and R write their index.
    is_labelled = names_an_id(name) or (roles.has_header and name.lower() in ("column 1", "unnamed: 0"))
    is_named = is_labelled or names_a_counter(name)
    rows = profile.rows + profile.tally.rows
    is_alone = len(roles.candidates) == 1
    could_count = profile.rows - 1 <= high - low < 2 * rows
    if could_count and (is_named or not is_alone) and _ranks_target(values, numbers_of(profile.sample, roles.target)):
        return "a row index"
    if is_alone or not is_named:
        return ""
    if low in (0, 1) and high - low < rows and (np.diff(values) > 0).all():
        return "a row index"
    return "an id" if is_labelled and len(np.unique(values)) > 0.9 * len(values) else ""


def _ranks_target(counter: Array, target: Array) -> bool:
    """Whether the rows were sorted by their target, and then numbered.

    A target that truly follows a column rises by smooth steps. The steps between sorted draws are ragged.
    """
    order = np.argsort(counter, kind="stable")
    steps = np.diff(target[order])
    if len(counter) < _FEWEST_SORTED or not np.diff(counter[order]).all() or steps.min() < 0 < steps.max():
        return False
    pairs = abs(steps[1:] + steps[:-1])
    changes = abs(np.diff(steps))
    return bool(pairs.any() and np.mean(changes[pairs > 0] / pairs[pairs > 0]) > 0.3)


def _renamings(columns: list[Column], roles: ColumnRoles, profile: Profile) -> dict[Column, str]:
    """Of each pair of columns that match value for value, the one to leave out."""
    texts = [column for column in columns if column.kind == "text"]
    if not texts:
        return {}
    sizes = {column: profile.sample.get_column(column.name).n_unique() for column in columns}
    reasons: dict[Column, str] = {}
    for label, other in permutations(reversed(columns), 2):
        if label not in texts or label in reasons or other in reasons or sizes[label] != sizes[other]:
            continue
        # The sample can speak only for levels that it holds, and that it holds more than once.
        if sizes[label] != len(profile.levels[label.name, ""] or ()) or 2 * sizes[label] > profile.sample.height:
            continue
        codes = np.unique(keys_of(profile.sample, label.name), return_inverse=True)[1]
        keys = keys_of(profile.sample, other.name)
        first_rows = np.unique(codes, return_index=True)[1]
        if len(np.unique(keys[first_rows])) != sizes[label] or (keys != keys[first_rows][codes]).any():
            continue
        if other.kind == "text" or _measures_levels(other.name, codes, first_rows, roles.target, profile):
            reasons[label] = f"another name for {other.name}"
        else:
            reasons[other] = f"another name for {label.name}"
    return reasons


def _measures_levels(name: str, codes: Array, first_rows: Array, target: str, profile: Profile) -> bool:
    """Whether a number says what its labels say of the target, as a dose does and a postal code does not."""
    values = numbers_of(profile.sample, name)[first_rows]
    y = numbers_of(profile.sample, target)
    if np.isnan(values).any():
        return False
    if len(values) < 3:
        return True
    counts = np.bincount(codes)
    means = np.bincount(codes, y - y.mean()) / counts
    degree = 1 if len(values) < 5 else 2
    powers = np.vander((values - values.mean()) / np.ptp(values), degree + 1) * np.sqrt(counts)[:, None]
    weighted = means * np.sqrt(counts)
    freedom = len(values) - degree - 1
    missed = ((weighted - powers @ np.linalg.lstsq(powers, weighted)[0]) ** 2).sum() / freedom
    if missed <= 0.1 * (weighted**2).sum() / (len(values) - 1):
        return True
    noise = ((y - y.mean() - means[codes]) ** 2).sum() / (len(y) - len(values))
    return bool(noise and fdtrc(freedom, len(y) - len(values), missed / noise) > 1e-3)
