"""Rows that live in Dask partitions. Work goes to them, and only its results come back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from fitline.core.rows import Rows, T
from fitline.core.threads import one_thread

_FAN_IN = 4


def run_alone(work: Callable[..., T], *arguments: Any) -> T:
    """Dask already runs one task for each of a worker's threads."""
    with one_thread():
        return work(*arguments)


def reduce_on_workers(work: Callable[[Any], T], join: Callable[[T, T], T], parts: Sequence[Any]) -> T:
    """`work` on each part, delayed or plain, with the results joined as a tree in the parts' order."""
    from dask.delayed import delayed

    first, then = (
        delayed(partial(run_alone, work), pure=False),
        delayed(partial(run_alone, reduce, join), pure=False),
    )
    level = [first(part) for part in parts]
    while len(level) > 1:
        level = [then(level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    result: T = level[0].compute()
    return result


@dataclass(frozen=True)
class Partitions:
    """A source whose `parts` are delayed `Rows`."""

    parts: list[Any]
    n_rows: int
    n_columns: int

    def __len__(self) -> int:
        return self.n_rows

    def reduce(self, work: Callable[[Rows], T], join: Callable[[T, T], T]) -> T:
        return reduce_on_workers(work, join, self.parts)
