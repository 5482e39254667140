"""Threads: how many to use, how to spread work over them, and how to keep BLAS from adding its own."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, so that it is found beside NumPy's
from threadpoolctl import ThreadpoolController

_local = threading.local()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_limiting = threading.Lock()
_allowed = os.cpu_count() or 1  # the threads that BLAS had when it was last limited


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread.

    Only the first caller sets the limit, and restores it. Overlapping limits would stick, and threadpoolctl
    ignores a thread that tries to lift another's.
    """
    global _allowed
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        _allowed = min((library.num_threads for library in _blas().lib_controllers), default=_allowed)
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting.release()


def blas_for(size: int) -> AbstractContextManager[None]:
    """Small matrices lose time to BLAS's threads, which also keep spinning while ours want to run."""
    return serial_blas() if size < 1200 else nullcontext()


@contextmanager
def one_thread() -> Iterator[None]:
    """For work that is already one of many running side by side."""
    before, _local.alone = getattr(_local, "alone", False), True
    try:
        with serial_blas():
            yield
    finally:
        _local.alone = before


def spread[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], most: int = 64) -> Iterator[Result]:
    """`map(work, items)` on as many threads as BLAS may use, which follows the user's and joblib's limits."""
    if len(items) < 2 or getattr(_local, "alone", False):
        yield from map(work, items)
        return
    with serial_blas():
        threads = min(_allowed, len(items), most)
        pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_local, "alone", True))
        try:
            # A short queue bounds the results that wait in memory, and lets Ctrl-C through.
            queue = []
            for item in items:
                queue.append(pool.submit(work, item))
                if len(queue) > 2 * threads:
                    yield queue.pop(0).result()
            while queue:
                yield queue.pop(0).result()
        finally:
            pool.shutdown(cancel_futures=True)
