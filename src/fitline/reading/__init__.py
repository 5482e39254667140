"""Reading: files and data frames, as people save them, to batches of numbers, text and dates.

Everything about how a table is written belongs here, and nothing about what a model does with it.
The stages, each with one rule:

1. `blocks`, `splitting`, `workbook`: bytes become rows of cells.
2. `layout`, `header`: the table is the block of rows that agree in shape and type, under its names.
3. `body`, `totals`: rows within or below it that do not agree, or that sum the others, are not data.
4. `kinds`, `formats`: a column has the type that most of its cells have.
5. `columns`, `unreadable`: cells become values, and those that cannot become counted gaps.

Parquet and data frames (`frames`) start at stage 4. `opening` and `table` join the stages.
"""

from fitline.reading.frames import from_pandas
from fitline.reading.inputs import FILE, cells_of, pick, read_ahead
from fitline.reading.names import clean_names
from fitline.reading.opening import open_table
from fitline.reading.options import Conventions, Expected, Kind, ReadOptions
from fitline.reading.remarks import Remarks
from fitline.reading.table import CLOCK, TYPED, Table

__all__ = [
    "CLOCK",
    "FILE",
    "TYPED",
    "Conventions",
    "Expected",
    "Kind",
    "ReadOptions",
    "Remarks",
    "Table",
    "cells_of",
    "clean_names",
    "from_pandas",
    "open_table",
    "pick",
    "read_ahead",
]
