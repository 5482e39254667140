"""One sheet of an xlsx, xls or ods workbook."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from fitline.notes import Option
from fitline.reading.body import TAIL, Body
from fitline.reading.frames import from_objects
from fitline.reading.inputs import LINE_NUMBER, chunk_rows
from fitline.reading.layout import HEAD, find_layout, find_shape
from fitline.reading.names import find, listing
from fitline.reading.numbers import written
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.rows import Row
from fitline.reading.sheet import Sheet
from fitline.reading.xlsx import Package

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


class Workbook(Sheet):
    is_costly = False

    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Expected) -> None:
        super().__init__(label, path, options, expected)
        package = Package(label, path)
        rows = self._rows(self._sheet(path, options.sheet, package), package)
        filled = [row for row in rows if row.cells.count("") < len(row.cells)]  # far quicker than `is_blank`
        head = [row for row in filled[: (options.header or 0) + HEAD] if not row.is_blank()]
        self.layout = find_layout(self, head, find_shape(self, head, options), options.header, expected.names)

        self._loaded = body = super()._body()
        rows = rows[self.layout.start - 1 :]
        body.find_end([row for row in filled[-TAIL:] if row.line >= self.layout.start], is_cut=False)
        skipped = set(body.skipped(rows))
        rows = [row for row in rows if row.line < body.end and row.line not in skipped]
        columns = (from_objects(row.cells[index] for row in rows) for index in self.layout.kept)
        lines = pl.Series([row.line for row in rows], dtype=pl.Int64)
        self._data = pl.DataFrame([*(column.alias(str(i)) for i, column in enumerate(columns)), lines])

    def _body(self) -> Body:
        return self._loaded

    def _frames(self, body: Body, floats: Collection[str], is_sample: bool) -> Iterator[pl.DataFrame]:
        self._data.columns = [*self.names, LINE_NUMBER]
        for frame in self._data.iter_slices(chunk_rows(len(self.names))):
            self.fraction = frame[LINE_NUMBER][-1] / self._data[LINE_NUMBER][-1]
            yield frame

    def _sheet(self, path: Path, wanted: str | None, package: Package) -> "CalamineSheet":
        """The wanted sheet, or else the first that holds a table."""
        from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)

        def load(name: str) -> "CalamineSheet":
            package.check_extent(name)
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

    def _rows(self, sheet: "CalamineSheet", package: Package) -> list[Row]:
        """The cells as the sheet shows them, from row 1 on: percents as such, and a merged cell in each of its rows."""
        from python_calamine import MergedCellsNotLoaded, MergedCellsNotSupported

        if not sheet.start:
            raise self.no_rows()
        top, left = sheet.start
        grid: list[list[Any]] = [[] for _ in range(top)] + sheet.to_python()
        for row, column in package.percent_cells(sheet.name):
            with suppress(IndexError):
                if type(value := grid[row][column - left]) in (int, float):
                    grid[row][column - left] = written(float(Decimal(str(value)) * 100)) + "%"
        with suppress(MergedCellsNotLoaded, MergedCellsNotSupported):
            for (first, column), (last, _) in sheet.merged_cell_ranges:
                if top <= first < len(grid) and 0 <= column - left < sheet.width:
                    for cells in grid[first + 1 : last + 1]:
                        cells[column - left] = grid[first][column - left]
        return [Row(line, cells) for line, cells in enumerate(grid, 1)]
