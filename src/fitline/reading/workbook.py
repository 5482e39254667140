"""One sheet of an xlsx, xls or ods workbook."""

import sys
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from fitline.notes import Option
from fitline.reading.frames import from_objects
from fitline.reading.inputs import LINE_NUMBER, chunk_rows
from fitline.reading.layout import HEAD, find_layout
from fitline.reading.names import find, listing
from fitline.reading.numbers import written
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.rows import Row, shape_of
from fitline.reading.sheet import Frames, Sheet
from fitline.reading.workbook_xml import WorkbookXml

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


class Workbook(Sheet):
    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label, options, expected)
        xml = WorkbookXml(label, path)
        rows = self._rows(self._sheet(path, options.sheet, xml), xml)
        top = options.lines_above
        filled = (row for row in rows if row.cells.count("") < len(row.cells))  # far quicker than `is_blank`
        head = [row for row in islice(filled, top + HEAD) if not row.is_blank()]
        if not head:
            raise self.no_rows()
        self.layout = find_layout(self, head, shape_of(head, top, options.na), options.header, expected)

        body, rows = self._body(), rows[self.layout.start - 1 :]
        self._data = self._frame_of(rows)
        if (skipped := body.skipped(self._data, rows)) or body.end < sys.maxsize:
            # Without its notes, a column may prove to be of one type.
            self._data = self._frame_of([row for row in rows if row.line < body.end and row.line not in skipped])
        body.report(self._data.height)

    def _frame_of(self, rows: list[Row]) -> pl.DataFrame:
        columns = [from_objects(row.cells[at] for row in rows).alias(str(at)) for at in self.layout.kept]
        return pl.DataFrame([*columns, pl.Series(LINE_NUMBER, [row.line for row in rows], pl.Int64)])

    def _frames(self, floats: Collection[str], is_sample: bool) -> Frames:
        whole = self._data.rename(dict(zip(self._data.columns, self.names, strict=False)))
        step = chunk_rows(len(self.names))
        for start in range(0, whole.height, step):
            self.fraction = min(1, (start + step) / whole.height)
            yield whole.slice(start, step), start + step >= whole.height

    def _sheet(self, path: Path, wanted: str | None, xml: WorkbookXml) -> CalamineSheet:
        """The wanted sheet, or else the first that holds a table."""
        from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)

        def load(name: str) -> CalamineSheet:
            xml.check_extent(name)
            with suppress(MergedCellsNotSupported):
                return book.get_sheet_by_name(name, load_merged_cells=True)
            return book.get_sheet_by_name(name, load_merged_cells=False)

        if wanted is not None:
            return load(find(wanted, book.sheet_names, "sheet"))
        sheets = [
            load(about.name)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
        ]
        sheets = [sheet for sheet in sheets if sheet.height]
        if not sheets:
            raise self.no_rows()
        largest = max(sheet.height * sheet.width for sheet in sheets)
        # A cover sheet is tiny beside the data.
        sheet = next(sheet for sheet in sheets if 5 * sheet.height * sheet.width >= largest)
        if others := [other.name for other in sheets if other is not sheet]:
            template = "Read the sheet $name; $option chooses among $others instead."
            self.note(template, name=repr(sheet.name), option=Option("sheet"), others=listing(others))
        return sheet

    def _rows(self, sheet: CalamineSheet, xml: WorkbookXml) -> list[Row]:
        """The cells as the sheet shows them, from row 1 on: percents as such, and a merged cell in each of its rows."""
        from python_calamine import MergedCellsNotLoaded, MergedCellsNotSupported

        if not sheet.start:
            raise self.no_rows()
        top, left = sheet.start
        grid: list[list[Any]] = [[""] * sheet.width for _ in range(top)] + sheet.to_python()
        for row, column in xml.percent_cells(sheet.name):
            with suppress(IndexError):
                if type(value := grid[row][column - left]) in (int, float):
                    grid[row][column - left] = written(float(Decimal(str(value)) * 100)) + "%"
        with suppress(MergedCellsNotLoaded, MergedCellsNotSupported):
            for (first, column), (last, _) in sheet.merged_cell_ranges:
                if top <= first < len(grid) and 0 <= column - left < sheet.width:
                    for cells in grid[first + 1 : last + 1]:
                        cells[column - left] = grid[first][column - left]
        return [Row(line, cells) for line, cells in enumerate(grid, 1)]
