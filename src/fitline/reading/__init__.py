"""Reading: files and data frames, as people save them, to batches of numbers, text and dates.

Everything about how a table is written belongs here, and nothing about what a model does with it.
An input (`delimited`, `workbook`, `frames`) yields cells as written, `columns` decides what they
mean, and `table` joins the two.
"""

from fitline.reading.inputs import cells_of, pick, read_ahead
from fitline.reading.opening import Expected, open_table
from fitline.reading.options import Conventions, Kind, ReadOptions
from fitline.reading.table import CLOCK, TYPED, Table

__all__ = [
    "CLOCK",
    "TYPED",
    "Conventions",
    "Expected",
    "Kind",
    "ReadOptions",
    "Table",
    "cells_of",
    "open_table",
    "pick",
    "read_ahead",
]
