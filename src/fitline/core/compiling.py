"""Compiling kernels with Numba, and keeping their machine code between processes.

This reaches into Numba's private names, which is why pyproject.toml bounds its version.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

from numba import config, njit
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

# Kernels allocate nothing, so Numba need not count references.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SHARED_SOURCES = (
    "compiling.py",
    "simd.py",
    "double_double.py",
    "kernels.py",
)  # what kernels in other files are built from


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code for later processes."""
    compiled = _dispatcher(function, nogil=True)
    with suppress(RuntimeError):  # Numba found no writable folder
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, _dispatcher(function, forceinline=True, no_cpython_wrapper=True))


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    with _jit_enabled():
        dispatcher = njit(**options, **_OPTIONS)(function)
    dispatcher.compile = _jit_enabled()(dispatcher.compile)
    return dispatcher


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Users set NUMBA_DISABLE_JIT to debug their own code. Kernels use addresses, so they cannot run as Python."""
    with global_compiler_lock:
        was_disabled = config.DISABLE_JIT
        config.DISABLE_JIT = False
        try:
            yield
        finally:
            config.DISABLE_JIT = was_disabled


class _Cache(FunctionCache):  # type: ignore[misc]
    """A cache that is only ever a saving: what is stale, damaged or cannot be written is compiled afresh."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only the kernel's own file.
        self._cache_file._source_stamp = self._cache_file._source_stamp, _shared_checksum()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # it reads the index too, which may be damaged and read-only
            super().save_overload(signature, compiled)


@cache
def _shared_checksum() -> int:
    return zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED_SOURCES))
