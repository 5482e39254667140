"""Predictions as a file."""

import gzip
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from fitline.errors import InputError
from fitline.storage.atomic import writing

# A spreadsheet runs a cell that starts with one of these, unless the cell is just a number or a dash.
_FORMULA, _HARMLESS = r"^\s*[=+\-@]|^[\t\r]", r"^\s*[+\-][$€£¥]?[\d\s.,]*([eE][+\-]?\d+)?\s*[%€]?\s*$"


def write_table(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """CSV, TSV, gzip or Parquet, as the name says."""
    name = path.name.lower()
    if name.endswith((".xlsx", ".xls", ".ods")):
        raise InputError(
            f"Cannot write a workbook ({path}). Name a .csv file, which spreadsheets open, or a .parquet one."
        )
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with writing(path) as file:
        if name.endswith(".parquet"):
            _write_parquet(frames, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, file) as packed:
                write_csv(frames, packed, separator)
        else:
            write_csv(frames, file, separator)


def write_csv(frames: Iterable[pl.DataFrame], file: Any, separator: str = ",") -> None:
    for index, frame in enumerate(frames):
        if not index:
            file.write(_csv([_as_text(pl.Series([name])) for name in frame.columns], separator))
        file.write(_csv([_as_text(column.alias("cells")) for column in frame.get_columns()], separator))


def _csv(columns: list[pl.Series], separator: str) -> bytes:
    frame = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    return frame.write_csv(include_header=False, separator=separator).encode()


def _as_text(cells: pl.Series) -> pl.Series:
    """With an apostrophe before whatever a spreadsheet would take for a formula."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return cells
    if cells.dtype != pl.String:
        plain = cells.dtype in (pl.Categorical, pl.Enum, pl.Null)
        cells = (
            cells.cast(pl.String)
            if plain
            else pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
        )
    if cells.cast(pl.Float64, strict=False).null_count() == cells.null_count():
        return cells
    risky = (cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + cells).zip_with(risky, cells) if risky.any() else cells


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Polars streams only from files, so the batches pass through a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="fitline-") as folder:
        scans = []
        for index, frame in enumerate(frames):
            path = Path(folder) / f"{index}.arrow"
            with _as_system_error(f"cannot spool it in {tempfile.gettempdir()}, which TMPDIR changes"):
                frame.write_ipc(path)
            scans.append(pl.scan_ipc(path, glob=False))
        with _as_system_error("cannot write it"):
            pl.concat(scans, how="vertical_relaxed").sink_parquet(file)


@contextmanager
def _as_system_error(problem: str) -> Iterator[None]:
    """Polars reports a full disk under several types of its own."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise OSError(None, f"{problem} ({str(error).splitlines()[0]})") from None
