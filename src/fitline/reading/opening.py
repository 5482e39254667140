"""From what a user names (paths, patterns, standard input, a data frame) to an open table."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import polars as pl

from fitline.errors import InputError
from fitline.reading.delimited import Delimited
from fitline.reading.formats import find_formats
from fitline.reading.frames import DaskFrame, Frame, Parquet, from_pandas
from fitline.reading.inputs import Input, NoRows, readable
from fitline.reading.names import listing, matches
from fitline.reading.options import Expected, ReadOptions
from fitline.reading.table import Part, Table
from fitline.reading.workbook import Workbook

_FEW_FILES = 16  # each of which may be written in its own way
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
        sources, paths = _open_all(_inputs(source), options, expected, cleanup)
        for each in sources:
            each.is_one_of_many = len(sources) > 1 or len(each.files) > 1
            if expected.layouts and not each.has_header:
                _name_by_position(each, expected.layouts)
        for other in sources[1:]:
            _align(other, sources[0])
        with readable(sources[0].label if len(sources) == 1 else "the files"):
            formats = find_formats(sources, options, expected)
        yield Table([Part(*pair) for pair in zip(sources, formats, strict=True)], sources[0].names, options, paths)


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


def _open_all(
    items: Sequence[Any], options: ReadOptions, expected: Expected, cleanup: ExitStack
) -> tuple[list[Input], list[Path]]:
    """The inputs, and the user's files among them. Many small files are joined, since each input has a fixed cost."""
    sources: list[Input] = []
    paths: list[Path] = []
    empty: list[tuple[str, NoRows]] = []
    for item in items:
        if not isinstance(item, str):
            sources.append(_open_frame(item))
            continue
        label = "standard input" if item == "-" else item
        with readable(label):
            if item == "-":
                path = _spool(sys.stdin.buffer, cleanup)
            else:
                paths.append(Path(item).absolute())
                path = _stored(item, paths[-1], cleanup)
            kind = _kind_of(path)
            may_join = len(items) > _FEW_FILES and sources and type(sources[-1]) is kind
            try:
                if not (may_join and sources[-1].try_append(label, path)):
                    sources.append(Parquet(label, path) if kind is Parquet else kind(label, path, options, expected))
            except NoRows as error:
                empty.append((label, error))
    if not sources:
        raise empty[0][1]
    if empty:
        sources[0].note("Skipped files that have no rows: $labels.", labels=[label for label, _ in empty])
    return sources, paths


def _stored(name: str, path: Path, cleanup: ExitStack) -> Path:
    """A file that can be read more than once, as a pipe cannot."""
    if path.is_file():
        return path
    if path.is_dir():
        raise InputError(f"{name} is a folder. Name its files, as in {Path(name) / '*.csv'}.")
    with path.open("rb") as pipe:
        return _spool(pipe, cleanup)


def _open_frame(frame: Any) -> Input:
    label = "the data frame"
    with readable(label):
        if isinstance(frame, pl.DataFrame | pl.LazyFrame):
            return Frame(label, frame.lazy().collect().get_columns())
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            return DaskFrame(label, frame) if hasattr(frame, "to_delayed") else Frame(label, from_pandas(frame))
        if hasattr(frame, "__arrow_c_stream__"):
            return Frame(label, pl.DataFrame(frame).get_columns())
    raise InputError(f"Expected a path or a pandas, Polars, Arrow or Dask data frame, not {type(frame).__name__}.")


def _kind_of(path: Path) -> Any:
    """The content tells the format, since a name may mislead and standard input has none."""
    with path.open("rb", buffering=0) as file:
        magic = file.read(5)
    if magic == b"PAR1\x15" or (magic.startswith(b"PAR1") and path.suffix == ".parquet"):
        return Parquet
    return Workbook if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else Delimited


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
    if source.names == first.names:
        return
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
