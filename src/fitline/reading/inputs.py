"""What every kind of input offers: its cells as written, a chunk at a time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import polars as pl

from fitline.errors import InputError

LINE_NUMBER = " line"  # cleaned names never start with a space


def chunk_rows(width: int) -> int:
    """Rows per chunk: enough to hide the cost of a call, few enough to keep memory flat."""
    return max(100, min(100_000, 1_000_000 // max(width, 1)))


def pick(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The named columns. Unlike `select`, it never takes a name such as `*` or `^a$` for a pattern."""
    return pl.DataFrame([frame.get_column(name) for name in names])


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


class Input(ABC):
    """One file or data frame. It holds no open handle, so it can be pickled."""

    place = "row"
    has_header = True
    usual_decimal: str | None = "."  # how to read 1.234 when no other number tells
    usual_thousands = False  # whether 1,234 is then a thousand, rather than a doubt

    def __init__(self, label: str) -> None:
        self.label = label
        self.names: list[str] = []
        self.notes: list[str] = []
        self.fraction: float | None = None

    @abstractmethod
    def chunks(self, columns: Sequence[str], floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Frames of `columns` and LINE_NUMBER. Those among `floats` may come already parsed as Float64."""

    def samples(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Like `chunks`, for a caller that will probably stop after the first."""
        return self.chunks(columns)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.label}, {self.place} {line}: {problem}")

    def no_rows(self) -> InputError:
        return InputError(f"{self.label} has no data rows. Check that it is the right file, saved in full.")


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
