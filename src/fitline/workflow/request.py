"""What a user asks of a table, in that table's own names."""

from dataclasses import replace

from fitline.errors import InputError
from fitline.features.formula import Formula
from fitline.features.roles import ColumnRoles, assign_roles
from fitline.reading import Table
from fitline.workflow.options import FitOptions


def resolve(table: Table, options: FitOptions) -> tuple[ColumnRoles, FitOptions]:
    """Each column's role, and the options with all that a formula, absorbed effects or groups imply."""
    formula = None
    if options.formula is not None:
        formula = _formula(table, options)
        options = _implied(formula, table, options)
    elif options.absorb or options.by is not None:
        options = replace(options, degree=options.degree or 1)
    assert options.target is not None
    roles = assign_roles(
        table,
        target=options.target,
        weight=options.weight,
        group=options.group,
        time=options.time,
        features=formula.columns if formula else options.features,
        drop=() if formula else options.drop,
        absorb=options.absorb,
        by=options.by,
    )
    references = {table.find(column): level for column, level in options.references}
    return replace(roles, formula=formula, references=references), options


def _formula(table: Table, options: FitOptions) -> Formula:
    from fitline.features.formula_parser import parse_formula  # whose parser is slow to import

    assert options.formula is not None
    others = [options.target, options.weight, options.group, options.by]
    taken = {
        *table.find_each([*options.drop, *options.absorb]),
        *(table.find(ref) for ref in others if ref is not None),
    }
    rest = [name for name in table.names if name not in taken]
    formula = parse_formula(options.formula, table, rest)
    if formula.absorbed:  # which a dot does not stand for either
        return parse_formula(options.formula, table, [name for name in rest if name not in formula.absorbed])
    return formula


def _implied(formula: Formula, table: Table, options: FitOptions) -> FitOptions:
    named = None if options.target is None else table.find(options.target)
    target = formula.target.columns[0] if formula.target else named
    if target is None:
        raise InputError(f"The formula {formula.text} has no target. Put it before a ~, as in y ~ x.")
    if named not in (None, target):
        raise InputError(f"The formula's target is {target!r}, but --target is {named!r}. Leave out --target.")
    is_log = bool(formula.target and formula.target.expression == ("log", target))
    if options.log_target and formula.target and formula.target.expression != target:
        raise InputError("The formula transforms the target already. Leave out --log-target.")
    return replace(
        options,
        formula=None,
        target=target,
        degree=1,
        missing="drop",
        log_target=options.log_target or is_log,
        intercept=options.intercept and (formula.has_intercept or bool(options.absorb or formula.absorbed)),
        absorb=(*options.absorb, *formula.absorbed),
    )
