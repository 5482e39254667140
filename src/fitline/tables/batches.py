"""A table's batches, to be gone through more than once: on this machine, or file by file on a cluster."""

from __future__ import annotations

import io
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl

from fitline.core.cluster import reduce_on_workers
from fitline.core.progress import Progress, quietly
from fitline.core.rows import Rows, T
from fitline.tables.preparation import ROW, Preparation
from fitline.tables.reading import Table

Work = Callable[[int, Iterator[pl.DataFrame], Table], T]  # on one file's number, batches and table
_IN_MEMORY = 2**25  # bytes of spool


def numbered(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    done = 0
    for frame in frames:
        yield frame.hstack([pl.Series(ROW, np.arange(done + 1, done + 1 + frame.height))])
        done += frame.height


class Batches:
    """Text is parsed once: its typed batches are spooled to a nameless file, which not even a kill leaves behind."""

    def __init__(
        self, table: Table, columns: Sequence[str], progress: Progress = quietly, on_cluster: bool = False
    ) -> None:
        self.parts, self._columns = table.parts(), list(dict.fromkeys(columns))
        self._progress, self._on_cluster = progress, on_cluster
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115  # see `close`
        self._spooled: dict[int, list[tuple[int, int]]] = {}

    def close(self) -> None:
        self._spool.close()

    def where(self, part: int) -> str:
        """Words that name a row's file, if there are several."""
        return f" of {self.parts[part].label}" if len(self.parts) > 1 else ""

    def reduce(self, stage: str, work: Work[T], join: Callable[[T, T], T]) -> T:
        self._progress(stage, None)
        if self._on_cluster:
            return reduce_on_workers(
                _call, join, [partial(_work_on, work, self._columns, *item) for item in enumerate(self.parts)]
            )
        return reduce(join, (work(i, self._frames(stage, i), part) for i, part in enumerate(self.parts)))

    def _frames(self, stage: str, index: int) -> Iterator[pl.DataFrame]:
        part, spool = self.parts[index], self._spool
        if spans := self._spooled.get(index):
            for i, (start, stop) in enumerate(spans):
                spool.seek(start)
                yield pl.read_ipc(spool.read(stop - start))
                self._progress(stage, (index + (i + 1) / len(spans)) / len(self.parts))
            return
        spans = []
        for frame in numbered(part.batches(self._columns)):
            if part.is_parsed:
                start, buffer = spool.seek(0, io.SEEK_END), io.BytesIO()
                frame.write_ipc(buffer)
                spans.append((start, start + spool.write(buffer.getbuffer())))
            yield frame
            self._progress(stage, (index + (part.fraction_read() or 0)) / len(self.parts))
        self._spooled[index] = spans


def _work_on(work: Work[T], columns: list[str], index: int, part: Table) -> T:
    return work(index, numbered(part.batches(columns)), part)


def _call(task: Callable[[], T]) -> T:
    return task()


@dataclass(frozen=True)
class PreparedRows:
    """A table as a source of rows."""

    batches: Batches
    preparation: Preparation
    counts: Sequence[int]  # of admitted rows in each file

    @property
    def n_columns(self) -> int:
        return len(self.preparation.roles)

    def __len__(self) -> int:
        return sum(self.counts)

    def reduce(self, work: Callable[[Rows], T], join: Callable[[T, T], T]) -> T:
        offsets = np.cumsum([0, *self.counts]).tolist()
        return self.batches.reduce(
            "Fitting", partial(_reduce_file, self.preparation, offsets, work, join), partial(_join_any, join)
        )[0]


def _reduce_file(
    preparation: Preparation,
    offsets: list[int],
    work: Callable[[Rows], T],
    join: Callable[[T, T], T],
    index: int,
    frames: Iterator[pl.DataFrame],
    part: Table,
) -> list[T]:
    """A list of the one result, which is empty if the file has no row to admit."""
    offset, result = offsets[index], list[T]()
    for frame in frames:
        if (admitted := preparation.admission.apply(frame, Counter())).height:
            result = _join_any(join, result, [work(preparation.rows(admitted, offset))])
            offset += admitted.height
    return result


def _join_any(join: Callable[[T, T], T], first: list[T], second: list[T]) -> list[T]:
    return [join(first[0], second[0])] if first and second else first or second
