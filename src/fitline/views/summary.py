"""The statistics of a fit, laid out as cells for the terminal and for HTML."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from fitline.inference.statistics import Statistics
from fitline.views.text import number, p_value, printable, score
from fitline.views.wording import errors_label, sentence

_SHORTEST_FOLD = 12  # characters of a name


class Grid(NamedTuple):
    """A table of text. The first column names the rows, and the others hold numbers."""

    header: list[str]
    rows: list[list[str]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Names fold in a narrow terminal. Numbers never do, and run past its edge sooner than lose a digit."""
        table = Table(box=None, pad_edge=False, header_style="dim")
        for i, title in enumerate(self.header):
            table.add_column(Text(title), justify="right" if i else "left", overflow="fold", no_wrap=bool(i))
        for row in self.rows:
            table.add_row(*map(Text, row))
        names, *numbers = (max(map(cell_len, column)) for column in zip(self.header, *self.rows, strict=True))
        least = min(names, _SHORTEST_FOLD) + sum(width + 2 for width in numbers)
        yield from console.render(table, options.update_width(max(options.max_width, least)))


def coefficient_grid(statistics: Statistics, shown: Sequence[int] | None = None, brief: bool = False) -> Grid:
    s, tail = statistics, 50 * (1 - statistics.level)
    header = ["term", "estimate", "std error", "t", "p", f"{tail:g}%", f"{100 - tail:g}%", "VIF"]
    rows = [
        [
            printable(s.names[i], 60),
            number(s.coef[i], 6),
            number(s.std_error[i]) if s.identifiable[i] else "not identifiable",
            number(s.t[i], 3),
            p_value(s.p[i]),
            *(number(values[i]) for values in (s.lower, s.upper)),
            number(s.vif[i], 3),
        ]
        for i in (range(len(s.names)) if shown is None else shown)
    ]
    used = [j for j in range(5 if brief else len(header)) if any(row[j] for row in rows)]
    return Grid([header[j] for j in used], [[row[j] for j in used] for row in rows])


def joint_grid(statistics: Statistics, most: int | None = None) -> Grid | None:
    """The clearest first."""
    tests = sorted(
        (test for test in statistics.joint_tests if not np.isnan(test.p)), key=lambda test: (test.p, -test.f)
    )
    rows = [[printable(test.column, 60), f"{test.terms:,}", number(test.f, 3), p_value(test.p)] for test in tests]
    return Grid(["all the terms of", "terms", "F", "p"], rows[:most]) if rows else None


def errors_line(statistics: Statistics) -> str | None:
    return (
        f"Standard errors: {printable(errors_label(statistics))}" if np.isfinite(statistics.std_error).any() else None
    )


def fit_lines(s: Statistics) -> list[str]:
    freedom = number(s.df_resid, 10 if s.df_resid % 1 == 0 else 5)
    r2 = "within R²" if s.is_within else "R²" if s.is_centred else "R² (uncentred)"
    figures = {r2: score(s.r2), f"adjusted {r2}": score(s.adj_r2), "AIC": number(s.aic, 6), "BIC": number(s.bic, 6)}
    lines = [", ".join(f"{name} {value}" for name, value in figures.items() if value)]
    if number(s.residual_std):
        lines.append(
            f"Residual standard deviation {number(s.residual_std)} on {freedom} degrees of freedom ({s.rows:,} rows)"
        )
    if number(s.f):
        freedom = f"{s.clusters - 1:,}" if s.clusters else freedom
        lines.append(f"F {number(s.f)} on {s.df_model:g} and {freedom} degrees of freedom, p {p_value(s.f_p)}")
    return [*lines, *filter(None, [errors_line(s)]), *(printable(sentence(remark)) for remark in s.remarks)]


def as_text(*parts: RenderableType, width: int = 110) -> str:
    console = Console(file=io.StringIO(), width=width, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(*parts, sep="\n", crop=False)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def summary_text(statistics: Statistics) -> str:
    joint: list[RenderableType] = ["", grid] if (grid := joint_grid(statistics)) else []
    return as_text(coefficient_grid(statistics), *joint, Text("\n" + "\n".join(fit_lines(statistics))))
