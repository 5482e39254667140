"""One reading of a table, and the plan for its columns that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.core.digest import refuse_oversize
from fitline.core.ranges import Ranges
from fitline.core.rows import Rows, Source
from fitline.core.types import EPS
from fitline.errors import InputError
from fitline.features.batches import Batches, PreparedRows
from fitline.features.derived import Computed, Derived, Encoding, Product
from fitline.features.encoding import Category, Column, Number
from fitline.features.exclusions import Usable, usable_columns, with_many_levels
from fitline.features.formula import Formula
from fitline.features.formula_terms import encodings_of, large_categories
from fitline.features.planning import plan
from fitline.features.preparation import Keys, Preparation
from fitline.features.profile import Profile, profile_table
from fitline.features.roles import ColumnRoles
from fitline.features.row_filter import RowFilter
from fitline.workflow.candidates import terms_of
from fitline.workflow.options import FitOptions


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table that has been read, and whose columns have been planned."""

    batches: Batches
    row_filter: RowFilter
    profile: Profile  # of the rows that pass the filter
    usable: Usable
    preparation: Preparation
    absorbed: Sequence[str] = ()  # the columns whose effects are to be taken out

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
            elif isinstance(encoding, Derived):  # of which only the sample tells
                for column in span:
                    low[column], high[column] = self._sample.column(column).min(), self._sample.column(column).max()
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
        roles, formula = self.roles, self.roles.formula
        complete = [column.name for column in roles.absorbed]
        if formula:  # which drops the rows with a gap, as in R
            complete = [name for name in roles.named if name not in (roles.target, roles.weight)]
        defined = formula.computed if formula else {}
        return RowFilter(roles.target, roles.weight, bool(self.options.log_target), tuple(complete), defined=defined)

    def filtered(self, prepared: Prepared, row_filter: RowFilter) -> Prepared:
        """Fewer rows, under the same plan."""
        return replace(prepared, row_filter=row_filter, profile=self._profile(row_filter))

    def _profile(self, row_filter: RowFilter) -> Profile:
        watched = [*self.roles.candidates, Column(self.roles.target, "number")]
        if formula := self.roles.formula:
            watched += [Column(factor.label, "text") for factor in formula.factors if factor.is_category]
        return profile_table(self.batches, watched, row_filter, self.options.seed)

    def prepare(self, row_filter: RowFilter | None = None) -> Prepared:
        """Read the table, and decide which columns to use and how. A later reading passes a stricter filter."""
        roles, options = self.roles, self.options
        row_filter = row_filter or self.row_filter
        profile = self._profile(row_filter)
        profile.remarks.check(roles.named)
        if roles.formula:
            return self._finished(self._by_formula(roles.formula, row_filter, profile))
        if options.is_least_squares and not roles.by and (large := with_many_levels(roles, profile)):
            others = [column for column in roles.candidates if column not in large]
            roles = replace(roles, candidates=others, absorbed=[*roles.absorbed, *large])
        usable = usable_columns(roles, profile, options.intercept)
        profile.remarks.check(column.name for column in usable.columns)
        if options.missing == "drop":  # only now is it known whose gaps count
            used = [*usable.columns, *roles.absorbed, roles.by, roles.key]
            complete = tuple(column.name for column in used if column)
            if complete != row_filter.complete:
                row_filter = replace(row_filter, complete=complete)
                profile = self._profile(row_filter)
                still = usable_columns(replace(roles, candidates=usable.columns), profile, options.intercept)
                usable = Usable(still.columns, usable.left_out | still.left_out)
        _refuse_one_row(profile)
        preparation = plan(
            roles,
            usable.columns,
            profile,
            log_target=bool(options.log_target),
            drop_gaps=options.missing == "drop",
            intercept=options.intercept or bool(roles.absorbed),
            as_codes=options.tries_adaptive,
        )
        absorbed = [column.name for column in roles.absorbed]
        preparation = preparation.with_codes(row_filter.codes)
        if absorbed and options.degree and options.degree > 1:  # each term has effects to be taken out
            terms = terms_of(preparation, options.degree, interacting=True)
            refuse_oversize(terms)
            encodings = [*preparation.encodings, Product.of_terms(preparation.encodings, terms)]
            preparation = replace(preparation, encodings=encodings, degree=options.degree)
        return self._finished(Prepared(self.batches, row_filter, profile, usable, preparation, absorbed))

    def _by_formula(self, formula: Formula, row_filter: RowFilter, profile: Profile) -> Prepared:
        roles, options = self.roles, self.options
        _refuse_one_row(profile)
        large = (
            large_categories(formula, roles.candidates, profile) if options.is_least_squares and not roles.by else []
        )
        if len(large) == len(formula.terms):
            raise InputError("The formula has only categories of very many levels. Add a column, or use --target.")
        absorbed = list(dict.fromkeys([*(column.name for column in roles.absorbed), *(each.label for each in large)]))
        terms = [term for term in formula.terms if len(term) > 1 or term[0] not in large]
        formula = formula._replace(terms=terms, has_intercept=options.intercept or bool(absorbed), absorbed=absorbed)
        bare = Preparation(roles.target, bool(options.log_target), roles.weight, True, roles.candidates, [])

        def rows_of(encoding: Encoding) -> Source:
            return Prepared(
                self.batches, row_filter, profile, Usable([], {}), replace(bare, encodings=[encoding])
            ).source()

        encodings = encodings_of(formula, roles.candidates, profile, roles.target, roles.references, rows_of)
        preparation = replace(bare, encodings=encodings, formula=formula.text)
        if formula.target and formula.target.expression != roles.target and not options.log_target:
            preparation = replace(preparation, transform=Computed(formula.target.label, formula.target.expression, 0.0))
            ends = np.array(profile.ranges[roles.target])
            if not np.allclose(
                preparation.in_target_units(preparation.on_fitted_scale(ends)), ends, 1e-6, 1e-6 * np.ptp(ends)
            ):
                raise InputError(
                    f"{formula.target.label} cannot be turned back into {roles.target}. Transform it otherwise."
                )
        return Prepared(self.batches, row_filter, profile, Usable(roles.candidates, {}), preparation, absorbed)

    def _finished(self, prepared: Prepared) -> Prepared:
        """With the absorbed columns and that of the groups among those that a prediction needs."""
        roles, preparation = self.roles, prepared.preparation
        categories = {each.column for each in preparation.factors if isinstance(each, Category) and not each.part}
        if unused := set(roles.references) - categories:
            raise InputError(
                f"--reference names {min(unused)!r}, which is no category of the model. See --categorical."
            )
        large = [column for column in roles.candidates if column.name in prepared.absorbed]
        columns = list(dict.fromkeys(filter(None, [*preparation.columns, *roles.absorbed, *large, roles.by])))
        return replace(prepared, preparation=replace(preparation, columns=columns))


def _refuse_one_row(profile: Profile) -> None:
    if profile.rows < 2:
        raise InputError("The table has only one usable row, and a fit needs at least two. Add rows.")
