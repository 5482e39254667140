"""From what a user names (paths, patterns, standard input, a data frame) to an open table."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import polars as pl

from fitline.errors import InputError
from fitline.reading.delimited import Delimited
from fitline.reading.frames import Frame, Parquet, from_pandas
from fitline.reading.inputs import Input, readable
from fitline.reading.kinds import infer
from fitline.reading.names import find_each, listing, matches
from fitline.reading.options import Conventions, Kind, ReadOptions
from fitline.reading.table import Part, Table
from fitline.reading.workbook import Workbook


@dataclass(frozen=True)
class Expected:
    """What a saved model knows of its tables."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)  # these override inference
    layouts: Sequence[Sequence[str]] = ()  # names for the columns of a file with no header, by their number
    conventions: Conventions | None = None


_DEFAULTS, _NOTHING = ReadOptions(), Expected()


@contextmanager
def open_table(source: Any, options: ReadOptions = _DEFAULTS, expected: Expected = _NOTHING) -> Iterator[Table]:
    """Open a path, a glob pattern, "-" for standard input, a list of those, or a data frame.

    Temporary files last as long as the context.
    """
    _refuse_after_fork()
    if expected.conventions:
        options = replace(options, na=tuple(dict.fromkeys([*expected.conventions.na, *options.na])))
    with ExitStack() as cleanup:
        opened = [_open(item, options, expected.kinds, cleanup) for item in _inputs(source)]
        sources = [source for source, _ in opened]
        for each in sources:
            if expected.layouts and not each.has_header:
                _name_by_position(each, expected.layouts)
        names = sources[0].names
        for other in sources[1:]:
            _align(other, sources[0])
        kinds: dict[str, Kind] = dict.fromkeys(find_each(options.categorical, names), "text")
        kinds |= {found[0]: kind for name, kind in expected.kinds.items() if len(found := matches(name, names)) == 1}
        with readable(sources[0].label if len(sources) == 1 else "the files"):
            columns = infer(sources, options, kinds, expected.conventions)
        parts = [Part(source, found, path) for (source, path), found in zip(opened, columns, strict=True)]
        yield Table(parts, names, options)


@cache
def _first_process() -> int:
    return os.getpid()


def _refuse_after_fork() -> None:
    """Polars' threads do not survive a fork, and the child would wait for them for ever."""
    if _first_process() != os.getpid():
        raise InputError(
            "This process was forked from one that had read a table, and cannot read another. "
            'Start workers with multiprocessing.get_context("spawn"), or use threads or joblib.'
        )


def _inputs(source: Any) -> list[Any]:
    """Single inputs, with patterns expanded."""
    if isinstance(source, list | tuple):
        if not source:
            raise InputError("No file was given. Name at least one.")
        return [single for item in source for single in _inputs(item)]
    if not isinstance(source, str | os.PathLike):
        return [source]
    name = os.fspath(source)
    if name == "-" or os.path.lexists(name):
        return [name]
    found = glob.glob(os.path.expanduser(name), recursive=True)  # noqa: PTH111, PTH207 (may be absolute)
    if not found:
        raise InputError(f"No file is named or matches {name!r}. Check the path.")
    # In natural order, so that part 10 follows part 9.
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path))


def _open(item: Any, options: ReadOptions, expected: Collection[str], cleanup: ExitStack) -> tuple[Input, Path | None]:
    if not isinstance(item, str):
        return _open_frame(item), None
    label = "standard input" if item == "-" else item
    with readable(label):
        if item == "-":
            return _open_file(label, _spool(sys.stdin.buffer, cleanup), options, expected), None
        path = stored = Path(item).absolute()
        if path.is_dir():
            raise InputError(f"{item} is a folder. Name its files, as in '{Path(item) / '*.csv'}'.")
        if not path.is_file():  # a pipe can be read only once
            with path.open("rb") as pipe:
                stored = _spool(pipe, cleanup)
        return _open_file(label, stored, options, expected), path


def _open_frame(frame: Any) -> Input:
    label = "the data frame"
    with readable(label):
        if isinstance(frame, pl.DataFrame | pl.LazyFrame):
            source = Frame(label, frame.lazy().collect().get_columns())
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            source = Frame(label, from_pandas(frame))
        else:
            raise InputError(f"Expected a path or a pandas or Polars data frame, not {type(frame).__name__}.")
    return source


def _open_file(label: str, path: Path, options: ReadOptions, expected: Collection[str]) -> Input:
    """The content tells the format, since a name may mislead and standard input has none."""
    with path.open("rb") as file:
        magic = file.read(5)
    if magic == b"PAR1\x15" or (magic.startswith(b"PAR1") and path.suffix == ".parquet"):
        return Parquet(label, path)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(label, path, options, expected)
    return Delimited(label, path, options, expected)


def _spool(stream: IO[bytes], cleanup: ExitStack) -> Path:
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fitline-"))) / "input"
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return path


def _name_by_position(source: Input, layouts: Sequence[Sequence[str]]) -> None:
    fitting = [layout for layout in layouts if len(layout) == len(source.names)]
    if not fitting:
        raise InputError(
            f"{source.label} has no header and {len(source.names)} column(s), while the model was fitted on "
            f"{len(layouts[0])}: {listing(layouts[0])}. Give the same columns, or add a header line."
        )
    source.names = list(fitting[0])


def _align(source: Input, first: Input) -> None:
    """Give a later source's columns the names that they have in the first."""
    renamed = [found[0] if len(found := matches(name, first.names)) == 1 else name for name in source.names]
    if sorted(renamed) != sorted(first.names):
        lacks = [name for name in first.names if name not in renamed]
        adds = [name for name in renamed if name not in first.names or renamed.count(name) > 1]
        faults = [f"{verb} {listing(names)}" for verb, names in (("lacks", lacks), ("adds", adds)) if names]
        raise InputError(
            f"Beside {first.label}, {source.label} {' and '.join(faults)}. "
            "Files that are read together need the same columns."
        )
    source.names = renamed
