"""What a table's fit says of its codes and its outliers."""

from collections.abc import Iterator
from dataclasses import replace

from fitline.diagnostics.suspect_rows import MOST_NAMED, listing, with_suspect_rows
from fitline.diagnostics.verdict import Verdict
from fitline.features.encoding import Number
from fitline.features.preparation import Preparation
from fitline.features.row_filter import row_name
from fitline.notes import Note, Option, counted, note
from fitline.outliers.codes import as_written, may_be_code
from fitline.workflow.table_model import CODE, Outliers


def outlier_notes(outliers: Outliers, preparation: Preparation, is_robust: bool) -> Iterator[Note]:
    if not outliers.rows:
        return
    worst = _named(outliers)
    if not outliers.are_set_aside:
        template = "The fit keeps $rows far from the rest, " + listing(outliers.rows, worst)
    elif is_robust:
        template = (
            f"The robust fit gives no weight to $rows, {listing(outliers.rows, worst)} Its scores leave them out."
        )
    else:
        template = (
            f"Set aside $rows far from the rest, {listing(outliers.rows, worst)} "
            "The fit and its scores leave them out. If they are right, use $keep."
        )
    yield note(
        "outliers", template, rows=counted(outliers.rows, "row"), worst=worst, keep=Option("keep_outliers", True)
    )
    if bounded := [each.column for each in preparation.encodings if isinstance(each, Number) and each.bounds]:
        template = "In predictions, a value as far out as those counts as a gap, and is flagged: $columns."
        yield note("bounds", template, columns=bounded)


def suspect_verdict(verdict: Verdict, outliers: Outliers) -> Verdict:
    template = "Check those rows. To fit the others, use $robust."
    step = note("suspect_rows", template, robust=Option("robust", True))
    values = [each.value for each in outliers.worst]
    if isinstance(code := values[0], float) and may_be_code(code) and values.count(code) > 1:
        template += " If $code stands for a gap, use $na."
        step = note("suspect_rows", template, **step.values, code=_text(code), na=Option("na", _text(code)))
    return with_suspect_rows(verdict, outliers.rows, _named(outliers), step)


def robust_verdict(verdict: Verdict, outliers: Outliers, rows: int) -> Verdict:
    """A fit that has kept these `rows`, and rejected very many, must not pass for one of the whole table."""
    if outliers.rows < (rows + outliers.rows) / 10:
        return verdict
    template = (
        "Check the rows that it rejects: this fit and its scores hold only for the other $share. "
        "If those rows are real, fit without $robust."
    )
    share = f"{rows / (rows + outliers.rows):.0%}"
    return replace(verdict, next_step=note("many_rejected", template, share=share, robust=Option("robust", True)))


def _named(outliers: Outliers) -> list[str]:
    return [
        f"{row_name(each.row, each.file)} ({each.column} = {_text(each.value)})"
        for each in [each for each in outliers.worst if each.reason != CODE][:MOST_NAMED]
    ]


def _text(value: float | str) -> str:
    return value if isinstance(value, str) else as_written(value)
