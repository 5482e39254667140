"""What every kind of input offers: its cells as written, a chunk at a time."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fitline.errors import InputError
from fitline.notes import Note, Value, note

LINE_NUMBER, FILE = " line", " file"  # cleaned names never start with a space
MOST_COLUMNS = 30_000
SMALL_FILE, JOINED_FILES = 1 << 18, 1 << 22  # bytes of a file that is joined to others, and of those together


def chunk_rows(width: int) -> int:
    """Rows per chunk: enough to hide the cost of a call, few enough to keep memory flat."""
    return max(100, min(100_000, 1_000_000 // max(width, 1)))


def pick(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The named columns. Unlike `select`, it never takes a name such as `*` or `^a$` for a pattern."""
    return pl.DataFrame([frame.get_column(name) for name in names])


def without_lines(frame: pl.DataFrame, lines: Collection[int]) -> pl.DataFrame:
    return frame.filter(~frame[LINE_NUMBER].is_in(list(lines))) if lines else frame


def cells_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """One column, under a name that Polars' own Series methods cannot take for a pattern."""
    return frame.get_column(name).alias("cells")


def read_ahead(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same frames, each made on another thread while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, frames, None)
        while (frame := following.result()) is not None:
            following = pool.submit(next, frames, None)
            yield frame


class NoRows(InputError):
    """An input is empty, which is no fault among others."""


class File(NamedTuple):
    """One of the files that an input reads as a single stream."""

    label: str
    first: int = 1  # the stream's line at which its rows start
    shift: int = 0  # how far the stream's line numbers run ahead of its own


class Input(ABC):
    """A file, several that are alike, or a data frame. It holds no open handle, so it can be pickled."""

    place = "row"
    has_header = True
    is_typed = True  # it stores numbers as numbers, which have a decimal point whatever its text has
    is_costly = False  # to read a second time
    hides_gaps = False  # an empty cell leaves no trace, so a short row may lack any of its cells
    encoding: str | None = None  # if it is text, and not Unicode
    usual_decimal: str | None = "."  # how to read 1.234 when no other number tells
    usual_thousands = False  # whether 1,234 is then a thousand, rather than a doubt

    def __init__(self, label: str) -> None:
        self.label = label
        self.files = [File(label)]
        self.is_one_of_many = False
        self.names: list[str] = []
        self.fraction: float | None = None
        self._notes: dict[str, Note] = {}

    @abstractmethod
    def chunks(
        self, columns: Sequence[str], floats: Collection[str] = (), is_sample: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Frames of `columns` and LINE_NUMBER. Those among `floats` may come already parsed as Float64.

        For a sample, the caller will probably stop after the first.
        """

    def try_append(self, label: str, path: Path) -> bool:
        """Add a small file's rows to the end, if it is laid out the same way. Returns whether it was."""
        return False

    @property
    def notes(self) -> list[Note]:
        return list(self._notes.values())

    def note(self, template: str, **values: Value) -> None:
        """Say what was skipped or assumed. It replaces an earlier note of the same template and column."""
        self._notes[f"{template}{values.get('column')}"] = note("reading", template, **values)

    def where(self, line: int) -> str:
        """Such as `line 5`, with the file's name if there are several."""
        file = self.files[bisect_right(self.files, line, lo=1, key=lambda file: file.first) - 1]
        return f"{self.place} {line - file.shift}" + (f" of {file.label}" if self.is_one_of_many else "")

    def error(self, line: int, problem: str) -> InputError:
        label = "" if self.is_one_of_many else f"{self.label}, "
        return InputError(f"{label}{self.where(line)}: {problem}")

    def no_rows(self) -> InputError:
        return NoRows(f"{self.label} has no data rows. Check that it is the right file, saved in full.")

    def check_width(self, width: int) -> None:
        if width > MOST_COLUMNS:
            raise InputError(
                f"{self.label} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
                "Save only those that you need or, if its rows run across, transpose it."
            )


@contextmanager
def readable(label: str) -> Iterator[None]:
    """Turn the many errors of the system, decompressors and format libraries into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = (getattr(error, "strerror", None) or str(error) or type(error).__name__).splitlines()[0]
        raise InputError(
            f"Cannot read {label}: {cause.rstrip('.')}. Check that it is a complete, readable table."
        ) from error
