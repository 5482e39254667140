"""Rows that live in Dask partitions. Work goes to them, and only its results come back."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from fitline.core.checks import whole_number
from fitline.core.rows import Rows
from fitline.core.threads import one_thread, serial_blas
from fitline.errors import InputError

Part = tuple[Any, ...]  # a function that makes it on a worker, then any delayed values to give that function

_FAN_IN = 8
_PATIENCE = 5  # seconds to wait for a scheduler


def run_alone[T](work: Callable[..., T], *arguments: Any) -> T:
    """Dask already runs one task for each of a worker's threads."""
    with one_thread():
        return work(*arguments)


def reduce_on_workers[T](work: Callable[[Any], T], join: Callable[[T, T], T], parts: Sequence[Part]) -> T:
    """`work` on each part, with the results joined as a tree in the parts' order."""
    from dask.delayed import delayed

    # Delayed values go in as plain arguments: Dask would optimise the graph of any that a list holds.
    first, then = (
        delayed(partial(run_alone, work_on, work), pure=False),
        delayed(partial(run_alone, _join, join), pure=False),
    )
    level = [first(*part) for part in parts]
    while len(level) > 1:
        level = [then(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    with serial_blas():  # once for all tasks, should they run on this process's threads
        result: T = level[0].compute()
    return result


def work_on[T](work: Callable[[Any], T], make: Callable[..., Any], *blocks: Any) -> T:
    return work(make(*blocks))


def _join[T](join: Callable[[T, T], T], *results: T) -> T:
    return reduce(join, results)


@dataclass(frozen=True)
class Partitions:
    """A source whose parts each make `Rows`."""

    parts: list[Part]
    n_rows: int
    n_columns: int

    def __len__(self) -> int:
        return self.n_rows

    def reduce[T](self, work: Callable[[Rows], T], join: Callable[[T, T], T]) -> T:
        return reduce_on_workers(work, join, self.parts)


@contextmanager
def connected(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """Run Dask work on an existing scheduler, or on new worker processes that listen only on loopback."""
    if scheduler is not None and workers is not None:
        raise InputError("--scheduler joins a cluster and --workers starts one. Give only one of them.")
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("A cluster needs Dask. Install fitline with its extra: pip install '.[dask]'.") from None
    with ExitStack() as cleanup:
        address: Any = scheduler
        if scheduler is None:
            count = whole_number("--workers", workers, 1, 8 * (os.cpu_count() or 1))
            options = {
                "dashboard_address": None,
                "env": {"POLARS_MAX_THREADS": "1"},
                "silence_logs": logging.CRITICAL,
                "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
            }
            address = cleanup.enter_context(
                LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", **options)
            )
        try:
            client = cleanup.enter_context(Client(address, timeout=_PATIENCE))
            client.wait_for_workers(1, timeout=2 * _PATIENCE)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler with workers at {scheduler} ({error}). "
                "Start `dask scheduler` and `dask worker`, check the address, or use --workers."
            ) from None
        with _while_workers_live(client):
            yield


@contextmanager
def _while_workers_live(client: Any) -> Iterator[None]:
    """Turn the loss of a cluster into an error. Dask itself would wait for new workers for ever."""
    from distributed import KilledWorker

    done = threading.Event()

    def watch() -> None:
        with suppress(Exception):  # the wait timed out, or the client has gone
            while not done.wait(_PATIENCE / 10):
                client.wait_for_workers(1, timeout=4 * _PATIENCE)
        if not done.is_set():
            client.close()  # which cancels the work

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except KilledWorker, CancelledError, ConnectionError:
        raise ChildProcessError(
            "The cluster's workers died or were cut off, most often for lack of memory. "
            "Check their logs, start fewer of them, or fit without a cluster."
        ) from None
    finally:
        done.set()
