"""Reading: files and data frames, as people save them, to batches of numbers, text and dates.

Everything about how a table is written belongs here, and nothing about what a model does with it.
A source (`delimited`, `workbook`, `frames`) yields cells as written, `columns` decides what they
mean, and `table` joins the two.
"""

from fitline.tables.reading.names import match_key
from fitline.tables.reading.opening import open_table
from fitline.tables.reading.options import Kind, ReadOptions
from fitline.tables.reading.table import TYPED, Table

__all__ = ["TYPED", "Kind", "ReadOptions", "Table", "match_key", "open_table"]
