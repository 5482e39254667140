"""What the workbook library does not tell of a sheet: its extent before it is loaded, and its percent cells."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from fitline.errors import InputError

MOST_CELLS = 5_000_000  # in a sheet's extent, unless it is well filled
_SPARSEST = 20  # cells in a larger extent for each that is filled
_PIECE = 1 << 20
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"(?: s="(\d+)")?[^>/]*>')
_ODS_SHEET = rb'(?s)<table:table [^>]*?table:name="(.*?)"(.*?)</table:table>'
_BUILT_IN_PERCENTS = {"9", "10"}


class WorkbookXml:
    """The XML within an xlsx or ods file. Of an xls, whose sheets are small, it knows nothing."""

    def __init__(self, label: str, path: Path) -> None:
        self._label, self._path = label, path
        self._parts: dict[str | None, str] = {}  # by the sheet's name
        self._percent_styles: set[int] = set()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if "xl/workbook.xml" in archive.namelist():
                    self._read_contents(archive)
                elif "content.xml" in archive.namelist():
                    # An ods file loads all its sheets as it opens.
                    for name, xml in re.findall(_ODS_SHEET, archive.read("content.xml")):
                        self._refuse_sparse(name.decode(), *_ods_extent(xml))

    def _read_contents(self, archive: zipfile.ZipFile) -> None:
        def elements(part: str, path: str) -> list[ElementTree.Element]:
            return ElementTree.fromstring(archive.read(part)).findall(path) if part in archive.namelist() else []

        targets = {each.get("Id"): each.get("Target", "") for each in elements("xl/_rels/workbook.xml.rels", "*")}
        for sheet in elements("xl/workbook.xml", "{*}sheets/*"):
            target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
            self._parts[sheet.get("name")] = target[1:] if target.startswith("/") else f"xl/{target}"
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in elements("xl/styles.xml", "{*}numFmts/*")}
        # A % in quotes or after a backslash is only shown, and does not scale the number.
        percents = _BUILT_IN_PERCENTS | {key for key, code in codes.items() if "%" in re.sub(r'".*?"|\\.', "", code)}
        styles = elements("xl/styles.xml", "{*}cellXfs/*")
        self._percent_styles = {index for index, style in enumerate(styles) if style.get("numFmtId") in percents}

    def check_extent(self, sheet: str) -> None:
        """Refuse a sheet that one far cell makes huge, since it is loaded as a full grid."""
        filled, height, width = 0, 0, 0
        claimed = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', next(self._pieces(sheet), b""))
        if claimed and (_column_index(claimed[1]) + 1) * int(claimed[2]) <= MOST_CELLS:
            return
        for cells in filter(None, map(_FILLED_CELL.findall, self._pieces(sheet))):  # the claim counts styled cells too
            filled, height = filled + len(cells), int(cells[-1][1])
            width = max(width, *(_column_index(letters) + 1 for letters in {cell[0] for cell in cells}))
        self._refuse_sparse(sheet, filled, height, width)

    def _refuse_sparse(self, sheet: str, filled: int, height: int, width: int) -> None:
        if height * width > max(MOST_CELLS, _SPARSEST * filled):
            raise InputError(
                f"{self._label}: the sheet {sheet!r} has {filled:,} cells scattered over {height:,} rows and {width:,} "
                f"columns, and the limit for so empty a sheet is {MOST_CELLS:,} cells. Delete the stray ones far from "
                "the table (Ctrl+End finds the last), or copy the table to a new sheet."
            )

    def percent_cells(self, sheet: str) -> Iterator[tuple[int, int]]:
        """The row and column, from 0, of each cell that shows a hundred times what it stores."""
        for piece in self._pieces(sheet) if self._percent_styles else ():
            for letters, row, style in _FILLED_CELL.findall(piece):
                if int(style or 0) in self._percent_styles:
                    yield int(row) - 1, _column_index(letters)

    def _pieces(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML, cut between tags."""
        if sheet not in self._parts:
            return
        with zipfile.ZipFile(self._path) as archive, archive.open(self._parts[sheet]) as xml:
            rest = b""
            while piece := xml.read(_PIECE):
                whole, mark, rest = (rest + piece).rpartition(b">")
                yield whole + mark


def _ods_extent(xml: bytes) -> tuple[int, int, int]:
    """Roughly a sheet's filled cells, rows and columns, from the empty runs that come before a filled cell."""
    xml = xml[: xml.find(b">", xml.rfind(b"office:value-type"))] if b"office:value-type" in xml else b""
    filled, rows = xml.count(b"office:value-type"), xml.count(b"<table:table-row")
    gaps = re.findall(rb'columns-repeated="(\d+)"[^>]*/><table:table-cell[^>]*office:value-type', xml)
    height = rows + sum(int(count) - 1 for count in re.findall(rb'rows-repeated="(\d+)"', xml))
    return filled, height, max([filled // max(rows, 1), *(int(gap) + 1 for gap in gaps)])


def _column_index(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1
