"""One reading of a table, and the plan for its columns that follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.types import EPS
from fitline.errors import InputError
from fitline.features.batches import Batches, PreparedRows
from fitline.features.encoding import Column, Number
from fitline.features.exclusions import Usable, usable_columns
from fitline.features.planning import plan
from fitline.features.preparation import Keys, Preparation
from fitline.features.profile import Profile, profile_table
from fitline.features.roles import ColumnRoles
from fitline.features.row_filter import RowFilter
from fitline.workflow.options import FitOptions


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table that has been read, and whose columns have been planned."""

    batches: Batches
    row_filter: RowFilter
    profile: Profile  # of the rows that pass the filter
    usable: Usable
    preparation: Preparation

    def sample(self, key: Keys | None = None) -> Rows:
        return replace(self._sample, keys=key.keys(self.profile.sample) if key else None)

    @cached_property
    def _sample(self) -> Rows:
        return self.preparation.rows(self.profile.sample)

    def source(self, key: Keys | None = None, stage: str = "Fitting") -> Source:
        """All the rows, which are in memory if the sample holds them."""
        if self.profile.is_whole:
            return self.sample(key)
        return PreparedRows(self.batches, self.row_filter, self.preparation, self.profile.counts, key, stage)

    @property
    def ranges(self) -> Ranges:
        """Each prepared column's range over all the rows."""
        preparation = self.preparation
        k = len(preparation.term_roles)
        low, high = np.zeros(k), np.ones(k)
        for encoding, span in zip(preparation.encodings, preparation.spans, strict=True):
            if isinstance(encoding, Number):
                low[span[0]], high[span[0]] = (end - encoding.origin for end in self.profile.ranges[encoding.column])
        return Ranges(low, high, np.zeros(k, bool), np.full(k, EPS))


@dataclass(frozen=True, eq=False)
class Preparer:
    """Reads one table, as often as its filter changes."""

    roles: ColumnRoles
    batches: Batches
    options: FitOptions

    @property
    def row_filter(self) -> RowFilter:
        """That of a first reading."""
        return RowFilter(self.roles.target, self.roles.weight, bool(self.options.log_target))

    def filtered(self, prepared: Prepared, row_filter: RowFilter) -> Prepared:
        """Fewer rows, under the same plan."""
        return replace(prepared, row_filter=row_filter, profile=self._profile(row_filter))

    def _profile(self, row_filter: RowFilter) -> Profile:
        watched = [*self.roles.candidates, Column(self.roles.target, "number")]
        return profile_table(self.batches, watched, row_filter, self.options.seed)

    def prepare(self, row_filter: RowFilter | None = None) -> Prepared:
        """Read the table, and decide which columns to use and how. A later reading passes a stricter filter."""
        roles, options = self.roles, self.options
        row_filter = row_filter or self.row_filter
        profile = self._profile(row_filter)
        profile.remarks.check(roles.named)
        usable = usable_columns(roles, profile, options.intercept)
        profile.remarks.check(column.name for column in usable.columns)
        if options.missing == "drop":  # only now is it known whose gaps count
            complete = (*(column.name for column in usable.columns), *([roles.key.name] if roles.key else []))
            if complete != row_filter.complete:
                row_filter = replace(row_filter, complete=complete)
                profile = self._profile(row_filter)
                still = usable_columns(replace(roles, candidates=usable.columns), profile, options.intercept)
                usable = Usable(still.columns, usable.left_out | still.left_out)
        if profile.rows < 2:
            raise InputError("The table has only one usable row, and a fit needs at least two. Add rows.")
        preparation = plan(
            roles,
            usable.columns,
            profile,
            log_target=bool(options.log_target),
            drop_gaps=options.missing == "drop",
            intercept=options.intercept,
            as_codes=options.tries_adaptive,
        )
        return Prepared(self.batches, row_filter, profile, usable, preparation.with_codes(row_filter.codes))
