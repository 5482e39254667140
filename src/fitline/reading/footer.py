"""Where the table ends among a file's last rows: footnotes and totals."""

import re
from collections.abc import Callable, Iterable

import polars as pl

from fitline.reading.inputs import Input, cells_of
from fitline.reading.layout import Layout, Row, is_value, is_word, value_columns
from fitline.reading.numbers import read_numbers

TAIL = 30  # rows searched for a footer

_FOOTNOTE = r"(?i)(?:sources?|notes?|quelle|fuente)\s*:|[*#†©]+\s*\w|\(\d+ rows?|注|来源|数据来源"
_TOTAL = (
    r"(?i)\W*(?:(?:grand |sub-?)?total(?:s|e|es)?|sum|summe|gesamt\w*|insgesamt|totaal|suma|somme"
    r"|average|avg|mean|all|overall|итого|всего|合计|总计|合計|總計|평균|합계|平均)\b"
)

FramesBefore = Callable[[int], Iterable[pl.DataFrame]]


def find_end(source: Input, layout: Layout, rows: list[Row], before: FramesBefore) -> int | None:
    """The first line of the footer among the last non-blank `rows`, if there is one.

    `before(line)` gives the table's cells above a line. It costs a pass, so only a suspect row calls it.
    """
    values = value_columns(rows[: (len(rows) + 1) // 2][-8:])
    count = len(rows)
    while count > 1 and _is_footnote(rows[:count], layout, values):
        count -= 1
    found = dict.fromkeys(range(count, len(rows)), "footnote")
    while count > 1 and _is_total(source, rows[:count], layout, values, before):
        count -= 1
        found[count] = "totals row"
    for index, what in sorted(found.items()):
        source.note(f"Skipped the {what} at {source.place} {rows[index].line}: {rows[index].quoted()}.")
    return rows[count].line if found else None


def _is_prose(row: Row, layout: Layout) -> bool:
    """Whether a row starts with words, and is too short or has too few values to be data."""
    cells = row.filled()
    if not cells or not is_word(cells[0]):
        return False
    if len(row.cells) < layout.width and re.match(_FOOTNOTE, cells[0]):
        return True
    return not any(map(is_value, cells)) and (len(cells) == 1 or len(row.cells) < layout.width)


def _is_footnote(rows: list[Row], layout: Layout, values: list[int]) -> bool:
    """Whether the last row is prose with more to show for it than a truncated or sparse row has."""
    last = rows[-1]
    if not _is_prose(last, layout):
        return False
    first = last.filled()[0]
    if re.match(_FOOTNOTE, first):
        return True
    if len(layout.kept) == 1 or not values:
        return False
    if layout.kept[0] in values and last.cell(layout.kept[0]):
        return True
    if len(first.split()) >= 3 + max(len(row.cell(layout.kept[0]).split()) for row in rows[: len(rows) // 2]):
        return True
    return last.line > rows[-2].line + 1 or (len(rows) > 2 and _is_footnote(rows[:-1], layout, values))


def _is_total(source: Input, rows: list[Row], layout: Layout, values: list[int], before: FramesBefore) -> bool:
    """Whether the last row sums up the others. A label is not enough: Total is also a company."""
    *above, last = rows
    labels = [index for index in layout.kept if re.match(_TOTAL, last.cell(index))]
    if any(all(row.cell(index) == last.cell(index) for row in above[-2:]) for index in labels):
        return False
    if labels and labels[0] in values and not any(is_value(last.cell(index)) for index in range(labels[0])):
        return True  # a word among numbers or dates cannot be data
    # A zero that is the sum of zeros proves nothing.
    filled = [i for i in layout.kept if i in values and is_value(last.cell(i)) and last.cell(i).strip("0.,")]
    if not filled or not (labels or _towers(last, above, filled)):
        return False
    # Under a totals row, an average describes the rows above both.
    end = above[-1].line if labels and re.match(_TOTAL, above[-1].cell(labels[0])) else last.line
    agree = _agreements(last, {source.names[layout.kept.index(i)]: i for i in filled}, before(end), bool(labels))
    if (2 * agree > len(filled)) if labels else (agree == len(filled)):
        return True
    if labels:
        source.note(f"Kept {source.place} {last.line}, {last.quoted()}, as it is not the total of the others.")
    return False


def _towers(last: Row, above: list[Row], filled: list[int]) -> bool:
    """A quick test for an unlabelled total: in two columns or more, it is twice any of its neighbours."""

    def size(row: Row, index: int) -> float:
        whole = re.sub(r"[^\d.]", "", row.cell(index))
        return float(whole) if re.fullmatch(r"\d+\.?\d*|\.\d+", whole) else 0.0

    near = above[-8:]
    tall = sum(size(last, index) > 2 * max(size(row, index) for row in near) for index in filled)
    return len(above) >= 4 and tall >= max(2, len(filled) / 2)


def _agreements(last: Row, columns: dict[str, int], frames: Iterable[pl.DataFrame], means: bool) -> int:
    """How many of a row's numbers are their column's sum (or mean), to the digits that are written."""
    sums = {(name, mark): (0.0, 0) for name in columns for mark in ".,"}
    for frame in frames:
        for (name, mark), (total, count) in sums.items():
            numbers = read_numbers(cells_of(frame, name), (), mark, None)[0].fill_nan(None)
            sums[name, mark] = total + float(numbers.sum()), count + numbers.count()
    agreed = set()
    for (name, mark), (total, count) in sums.items():
        cell = last.cell(columns[name])
        value = read_numbers(pl.Series([cell]), (), mark, None)[0][0]
        if value is None or count < 2:
            continue
        decimals = re.search(rf"[{mark}](\d+)", cell)
        slack = 0.51 * 10.0 ** -len(decimals[1] if decimals else "") + 1e-9 * abs(value)
        # A spreadsheet sums the unrounded values, so under a label each cell's rounding is allowed for.
        if abs(value - total) <= slack * (1 + 2 * count**0.5 * bool(means and decimals)) or (
            means and abs(value - total / count) <= slack
        ):
            agreed.add(name)
    return len(agreed)
