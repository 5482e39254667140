"""The part that each column of a table plays in a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fitline.errors import InputError
from fitline.features.encoding import Column
from fitline.features.formula import Formula
from fitline.features.preparation import KeyColumn, inputs_of
from fitline.reading import Table

ColumnRef = str | int  # a header, or a 1-based number


@dataclass(frozen=True)
class ColumnRoles:
    target: str
    weight: str | None
    key: KeyColumn | None  # the group or the time
    candidates: list[Column]  # for features
    listed: bool  # the user named the features
    categorical: frozenset[str]
    has_header: bool
    absorbed: Sequence[Column] = ()
    by: Column | None = None
    formula: Formula | None = None
    references: Mapping[str, str] = field(default_factory=dict)  # the level that comes first in some categories

    @property
    def inputs(self) -> list[str]:
        """What the fit asks of the table."""
        return list(
            dict.fromkeys(
                [*self.named, *inputs_of(self.candidates), *inputs_of(filter(None, [*self.absorbed, self.by]))]
            )
        )

    @property
    def named(self) -> list[str]:
        """The columns that the user gave a part, which the fit cannot leave out."""
        others = [self.target, self.weight, self.key.name if self.key else None]
        others += [column.name for column in (*self.absorbed, self.by) if column]
        return [name for name in others if name] + ([column.name for column in self.candidates] if self.listed else [])


def assign_roles(
    table: Table,
    *,
    target: ColumnRef,
    weight: ColumnRef | None,
    group: ColumnRef | None,
    time: ColumnRef | None,
    features: Sequence[ColumnRef],
    drop: Sequence[ColumnRef],
    absorb: Sequence[ColumnRef],
    by: ColumnRef | None,
) -> ColumnRoles:
    """The roles that the user's options give the table's columns."""
    target = table.find(target)
    weight_name, group_name, time_name = (None if ref is None else table.find(ref) for ref in (weight, group, time))
    _require_numbers(table, "--target", target)
    if weight_name:
        _require_numbers(table, "--weight", weight_name)
    if time_name and table.kinds[time_name] == "text":
        raise InputError(
            f"--time must be a column of dates or numbers, but {time_name!r} holds text. "
            "Choose another, or use --group."
        )
    listed = table.find_each(features)
    absorbed, by_name = table.find_each(absorb), None if by is None else table.find(by)
    if target in (*absorbed, by_name):
        raise InputError(f"{target!r} is the target, so it cannot also be in --absorb or --by.")
    dropped = table.find_each(drop)
    if target in (*listed, weight_name, group_name, time_name):
        raise InputError(
            f"{target!r} is the target, so it cannot also be a feature, the weight, the group or the time."
        )
    names = listed or [
        name for name in table.names if name not in (target, weight_name, group_name, by_name, *absorbed)
    ]
    key_name = group_name or time_name
    return ColumnRoles(
        target=target,
        weight=weight_name,
        key=KeyColumn(key_name, is_time=time_name is not None) if key_name else None,
        candidates=[Column(name, table.kinds[name]) for name in names if name not in dropped],
        listed=bool(listed),
        categorical=frozenset(table.find_each(table.options.categorical)),
        has_header=table.has_header,
        absorbed=[Column(name, table.kinds[name]) for name in absorbed],
        by=Column(by_name, table.kinds[by_name]) if by_name else None,
    )


def _require_numbers(table: Table, flag: str, name: str) -> None:
    if table.kinds[name] != "number":
        held = "dates" if table.kinds[name] == "date" else "text"
        raise InputError(f"{flag} must be a column of numbers, but {name!r} holds {held}. Choose another column.")
