"""One sheet of an xlsx, xls or ods workbook."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from fitline.reading.footer import TAIL, find_end
from fitline.reading.frames import Frame, from_objects, written
from fitline.reading.layout import Row, find_layout
from fitline.reading.names import find, listing
from fitline.reading.options import ReadOptions


class Workbook(Frame):
    def __init__(self, label: str, path: Path, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(label, [])
        grid = self._grid(path, options.sheet)
        rows = [Row(line, list(map(written, cells))) for line, cells in enumerate(grid, 1)]
        rows = [row for row in rows if row.filled()]
        layout = find_layout(self, rows, options, expected)
        rows = [row for row in rows if row.line >= layout.start]

        def before(line: int) -> Iterator[pl.DataFrame]:
            cells = ([row.cell(index) for row in rows if row.line < line] for index in layout.kept)
            yield pl.DataFrame(dict(zip(self.names, cells, strict=True)))

        end = find_end(self, layout, rows[-TAIL:], before)
        lines = [row.line for row in rows if end is None or row.line < end]
        if lines[-1] - lines[0] >= len(lines):
            self.note("Skipped empty rows.")
        self.lines = pl.Series(lines)
        self.columns = [from_objects(grid[line - 1][index] for line in lines) for index in layout.kept]

    def _grid(self, path: Path, wanted: str | None) -> list[list[Any]]:
        """The cells of the wanted sheet, or else of the first that holds a table, from row 1 on."""
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        if wanted is not None:
            sheet = load(find(wanted, book.sheet_names, "sheet"))
        else:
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
                self.note(f"Read the sheet {sheet.name!r}; --sheet chooses among {listing(others)} instead.")
        margin = sheet.start[1] if sheet.start else 0
        return [cells[margin:] for cells in sheet.to_python(skip_empty_area=False)]
