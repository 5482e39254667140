"""Threads: how many to use, how to spread work over them, and how to keep BLAS from adding its own."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, so that it is found beside NumPy's
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_local = threading.local()


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SerialBlas(ContextDecorator, AbstractContextManager[None]):
    """Holds BLAS to one thread while anyone is inside. It counts, since overlapping limits would stick."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self.threads: list[int] = []  # what each library was set to outside

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self.threads = [library.get_num_threads() for library in _libraries()]
                for library in _libraries():
                    library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for library, threads in zip(_libraries(), self.threads, strict=True):
                    library.set_num_threads(threads)


serial_blas = _SerialBlas()


def blas_for(size: int) -> AbstractContextManager[None]:
    """Small matrices lose time to BLAS's threads, which also keep spinning while ours want to run."""
    return serial_blas if size < 1200 else nullcontext()


@contextmanager
def one_thread() -> Iterator[None]:
    """For work that is already one of many running side by side."""
    before, _local.alone = getattr(_local, "alone", False), True
    try:
        with serial_blas:
            yield
    finally:
        _local.alone = before


def spread(work: Callable[[_Item], _Result], items: Sequence[_Item], most: int = 64) -> Iterator[_Result]:
    """`map(work, items)` on as many threads as BLAS may use, which follows the user's and joblib's limits."""
    if len(items) < 2 or getattr(_local, "alone", False):
        yield from map(work, items)
        return
    with serial_blas:
        threads = min(min(serial_blas.threads, default=os.cpu_count() or 1), len(items), most)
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
