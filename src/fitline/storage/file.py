"""The model file's envelope: versioned JSON that holds only data."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fitline.errors import InputError
from fitline.storage.atomic import PathLike, writing

FORMAT, VERSION = "fitline-model", 1
Document = dict[str, Any]


def plain(value: Any) -> Any:
    """Only what strict JSON has. A number that is not finite becomes None."""
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind != "f" or np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, range)):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_document(path: PathLike, kind: str, parts: Document) -> None:
    document = plain({"format": FORMAT, "version": VERSION, "kind": kind, **parts})
    lines = (f"{json.dumps(key)}: {json.dumps(part, allow_nan=False)}" for key, part in document.items())
    with writing(path) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


@contextmanager
def reading_document(path: PathLike) -> Iterator[Document]:
    """The file's contents. Whatever goes wrong while they are unpacked is reported as damage."""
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
    except (ValueError, RecursionError):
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
        if version != VERSION:
            raise ValueError(f"the version is {version!r}")
        yield document
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged: {cause}. Restore it from a copy, or fit again.") from None
