"""The model file's envelope: versioned JSON that holds only data."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitline.errors import InputError
from fitline.storage.atomic import PathLike, Snapshot, writing
from fitline.storage.fields import Document, plain
from fitline.storage.migrations import MIGRATIONS

FORMAT, VERSION = "fitline-model", 2


def write_document(path: PathLike, kind: str, parts: Document, read_as: Snapshot | None = None) -> Snapshot:
    """Write a model file. If the model was `read_as` this same file, that must not have changed since."""
    document = plain({"format": FORMAT, "version": VERSION, "kind": kind, **parts})
    lines = (f"{json.dumps(key)}: {json.dumps(part, allow_nan=False)}" for key, part in document.items())
    data = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    with writing(path, read_as) as file:
        file.write(data)
    return Snapshot.of(path, data)


@contextmanager
def reading_document(path: PathLike) -> Iterator[tuple[Document, Snapshot]]:
    """The file's contents, in the present format. Whatever goes wrong while they are unpacked is reported as damage."""
    foreign = f"{path} is not a fitline model file. Make one with `fitline fit --model` or `fitline.save`."
    try:
        with Path(path).open("rb") as file:
            start = file.read(64)
            if not start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):  # spare a huge table its reading
                raise InputError(foreign if start else f"{path} is empty. Save the model again.")
            data = start + file.read()
    except OSError as error:
        raise InputError(f"Cannot read the model file {path}: {error.strerror}. Check the path.") from None
    try:
        document = json.loads(data)
    except ValueError, RecursionError:
        cut = f"{path} is truncated or damaged: it is not complete JSON. Restore it from a copy, or fit again."
        raise InputError(cut if FORMAT.encode() in data[:200] else foreign) from None
    if document.get("format") != FORMAT:
        raise InputError(foreign)
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} has format version {version}, newer than the {VERSION} that this fitline reads. Upgrade fitline."
        )
    try:
        if version != VERSION and version not in MIGRATIONS:
            raise ValueError(f"the version is {version!r}")
        for earlier in range(version, VERSION):
            document = MIGRATIONS[earlier](document)
        yield document, Snapshot.of(path, data)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged: {cause}. Restore it from a copy, or fit again.") from None
