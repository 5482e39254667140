"""However a table is dressed, its rows come back: all of them, in order, and no others."""

import csv
import io
import random

import openpyxl
import pytest

GAPS = ["", "", "NA", "n/a", "#N/A", "#DIV/0!", "?", "oops"]
LABELS = ["red", "New York", "2 stops", "#7", "Smith, J", "Total Recall", "note: late", "Average", '5" nail', "ü"]
TITLES = [[], [["Sales by shop"]], [["Exported", "2024-01-05"], []], [["# rig 4"], ["# gain 1"]]]
FOOTERS = [[], [[]], [["Source: survey"]], [[], ["Figures for the last year are provisional."]], [["end"]]]


def random_table(rng):
    """Names, rows as written, and the id of each, which no gap hides."""
    kinds = ["id", *rng.choices(["number", "number", "text", "date"], k=rng.randint(1, 5))]
    rng.shuffle(kinds)
    ids = rng.sample(range(1, 1500), rng.choice([3, 5, 12, 40]))
    gappy = rng.choice([0, 0.1])

    def cell(kind, row_id):
        if kind == "id":
            return row_id
        if rng.random() < gappy:
            return rng.choice(GAPS)
        if kind == "text":
            return rng.choice(LABELS)
        return round(rng.gauss(50, 30), 2) if kind == "number" else f"2024-03-{rng.randint(10, 28)}"

    names = [kind if kind == "id" else f"{kind} {'abcdef'[index]}" for index, kind in enumerate(kinds)]
    return names, [[cell(kind, row_id) for kind in kinds] for row_id in ids], ids


@pytest.mark.parametrize("form", [",", ";", "\t", "xlsx"])
def test_no_row_is_lost_or_added(read, save, form):
    for seed in range(60):
        rng = random.Random(f"{form}{seed}")
        names, rows, ids = random_table(rng)
        dressed = [*rng.choice(TITLES), names, *rows, *rng.choice(FOOTERS)]
        if form == "xlsx":
            book, content = openpyxl.Workbook(), io.BytesIO()
            for row in dressed:
                book.active.append(row)
            book.save(content)
        else:
            content = io.StringIO()
            csv.writer(content, delimiter=form).writerows(dressed)
        for every_row in False, True:
            table, _ = read(save(content.getvalue()), ["id"], {"id": "number"}, every_row)
            found = table["id"][: -1 if dressed[-1] == ["end"] and table["id"][-1] is None else None]
            assert found == ids, dressed
