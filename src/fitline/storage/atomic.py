"""Output files that appear whole or not at all, and never in place of an input."""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from fitline.errors import InputError

PathLike = str | os.PathLike[str]
_PATIENCE = 5.0  # seconds to wait for another writer, who needs a fraction of one


class Snapshot(NamedTuple):
    """What a file held when it was read."""

    path: Path
    checksum: bytes

    @classmethod
    def of(cls, path: PathLike, data: bytes) -> Self:
        return cls(Path(path).resolve(), hashlib.sha256(data).digest())


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it, or choose another.")
    for other in map(Path, inputs):
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise InputError(f"Writing {path} would destroy a file that this command uses. Choose another name.")


@contextmanager
def writing(path: PathLike, read_as: Snapshot | None = None) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once all of it is on disk.

    If it replaces the file that was `read_as`, and another writer has changed that since, it is refused.
    """
    check_output(path)
    if (descriptor := _descriptor_of(Path(path))) is not None:  # the shell has opened it, perhaps to append
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream
        return
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device, which cannot be replaced
        with Path(path).open("wb") as file:
            yield file
        return
    final = Path(path).resolve()
    draft = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if read_as and read_as.path == final:
            _replace_unchanged(read_as, draft)
        else:
            draft.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _descriptor_of(path: Path) -> int | None:
    """The open file that a path such as /dev/stdout or /dev/fd/3 stands for, if it does."""
    if not path.exists():
        return None
    if path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    for descriptor in 1, 2:
        with suppress(OSError):  # it may be closed
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _replace_unchanged(read_as: Snapshot, draft: Path) -> None:
    path = read_as.path
    with _locked(path):
        if path.exists() and Snapshot.of(path, path.read_bytes()) != read_as:
            raise InputError(
                f"{path.name} has changed since it was read, and saving would lose that change. "
                "Nothing was written. Run the update again."
            )
        draft.replace(path)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """One writer at a time, by a file that only one can create."""
    lock = path.with_name(f".{path.name[:100]}.lock")
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            lock.touch(exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise InputError(f"Another update is writing {path.name}. If none is running, delete {lock}.") from None
            time.sleep(0.02)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)
