"""A table's batches, to be gone through more than once: on this machine, or file by file on a cluster."""

import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import IO

import numpy as np
import polars as pl

from fitline.core.cluster import reduce_on_workers
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Rows
from fitline.features.preparation import Keys, Preparation
from fitline.features.row_filter import ROW, RowFilter, Tally
from fitline.reading import FILE, Table, read_ahead

type Work[T] = Callable[[int, Iterator[pl.DataFrame], Table], T]  # on one part's number, batches and table
_Saved = pl.DataFrame | tuple[int, int]  # a batch, or its place in the spool
_IN_MEMORY = 2**24  # bytes of batches, past which they go to the spool


def numbered(frames: Iterator[pl.DataFrame], first_file: int = 0) -> Iterator[pl.DataFrame]:
    """The frames with each row's FILE among all of the table's, and its ROW there.

    Those of several files come with a FILE that counts from the first of them.
    """
    file, done = 0, 0  # the last row's
    for frame in frames:
        rows = np.arange(1, 1 + frame.height)
        if FILE in frame:
            files = frame[FILE].to_numpy().astype(np.int64)
            rows += np.where(files == file, done, -np.searchsorted(files, files))
            file, tags = files[-1], pl.Series(FILE, files + first_file)
        else:
            rows += done
            tags = pl.repeat(first_file, frame.height, dtype=pl.Int64, eager=True).alias(FILE)
        done = rows[-1]
        yield pl.DataFrame(
            [*(column for column in frame.get_columns() if column.name != FILE), tags, pl.Series(ROW, rows)]
        )


class Batches:
    """Text is parsed once: its typed batches are spooled to a nameless file, which not even a kill leaves behind."""

    def __init__(
        self, table: Table, columns: Sequence[str], progress: Progress = quietly, on_cluster: bool = False
    ) -> None:
        self.parts, self._columns = table.parts(), list(dict.fromkeys(columns))
        self._first_files = np.cumsum([0, *(len(part.labels) for part in self.parts)]).tolist()
        self.files = list(table.labels) if len(table.labels) > 1 else [""]  # a lone file needs no name
        self._progress, self._on_cluster = progress, on_cluster
        self._spool: IO[bytes] | None = None
        self._saved: dict[int, list[_Saved]] = {}
        self._bytes = 0

    @property
    def is_local(self) -> bool:
        return not self._on_cluster

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def reduce[T](self, stage: str, work: Work[T], join: Callable[[T, T], T]) -> T:
        self._progress(stage, None)
        if self._on_cluster:
            files = [
                (partial(_opened, self._columns, index, self._first_files[index], part),)
                for index, part in enumerate(self.parts)
            ]
            return reduce_on_workers(lambda file: work(*file), join, files)
        return reduce(join, (work(i, self._frames(stage, i), part) for i, part in enumerate(self.parts)))

    def _frames(self, stage: str, index: int) -> Iterator[pl.DataFrame]:
        part, saved = self.parts[index], self._saved.get(index)
        kept: list[_Saved] = []
        frames = read_ahead(map(self._restore, saved)) if saved else _read(part, self._columns)
        if part.is_costly and not saved:
            frames = self._keeping(frames, kept)
        for count, frame in enumerate(numbered(frames, self._first_files[index]), 1):
            yield frame
            self._progress(
                stage, (index + (count / len(saved) if saved else part.fraction_read() or 0)) / len(self.parts)
            )
        self._saved[index] = saved or kept

    def _keeping(self, frames: Iterator[pl.DataFrame], kept: list[_Saved]) -> Iterator[pl.DataFrame]:
        for frame in frames:
            kept.append(self._keep(frame))
            yield frame

    def _keep(self, frame: pl.DataFrame) -> _Saved:
        self._bytes += int(frame.estimated_size())
        if self._bytes <= _IN_MEMORY:
            return frame
        self._spool = self._spool or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  # see `close`
        start = self._spool.seek(0, io.SEEK_END)
        try:
            frame.write_ipc(self._spool)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise OSError(
                None, f"cannot spool the table there ({error}); TMPDIR moves it", tempfile.gettempdir()
            ) from None
        return start, self._spool.seek(0, io.SEEK_END) - start

    def _restore(self, kept: _Saved) -> pl.DataFrame:
        if isinstance(kept, pl.DataFrame):
            return kept
        assert self._spool
        self._spool.seek(kept[0])
        return pl.read_ipc(self._spool.read(kept[1]))


def _read(part: Table, columns: list[str]) -> Iterator[pl.DataFrame]:
    return part.batches([*columns, FILE] if len(part.labels) > 1 else columns, checked=False)


def _opened(columns: list[str], index: int, first_file: int, part: Table) -> tuple[int, Iterator[pl.DataFrame], Table]:
    return index, numbered(_read(part, columns), first_file), part


@dataclass(frozen=True)
class PreparedRows:
    """A table as a source of rows."""

    batches: Batches
    row_filter: RowFilter
    preparation: Preparation
    counts: Sequence[int]  # of the rows in each part that pass the filter
    key: Keys | None = None
    stage: str = "Fitting"

    @property
    def n_columns(self) -> int:
        return len(self.preparation.term_roles)

    def __len__(self) -> int:
        return sum(self.counts)

    def reduce[T](self, work: Callable[[Rows], T], join: Callable[[T, T], T]) -> T:
        offsets = np.cumsum([0, *self.counts]).tolist()
        on_file = partial(_reduce_file, self.row_filter, self.preparation, self.key, offsets, work, join)
        results: list[T] = self.batches.reduce(self.stage, on_file, partial(_join_any, join))
        return results[0]


def _reduce_file[T](
    row_filter: RowFilter,
    preparation: Preparation,
    key: Keys | None,
    offsets: list[int],
    work: Callable[[Rows], T],
    join: Callable[[T, T], T],
    index: int,
    frames: Iterator[pl.DataFrame],
    part: Table,
) -> list[T]:
    """A list of the one result, which is empty if the file has no row to keep."""
    offset = offsets[index]
    result: list[T] = []
    for frame in frames:
        if (kept := row_filter.apply(frame, Tally())).height:
            result = _join_any(join, result, [work(preparation.rows(kept, offset, key))])
            offset += kept.height
    return result


def _join_any[T](join: Callable[[T, T], T], first: list[T], second: list[T]) -> list[T]:
    return [join(first[0], second[0])] if first and second else first or second
