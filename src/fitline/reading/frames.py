"""Sources whose columns already have types: data frames and Parquet."""

import datetime as dt
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import polars as pl

from fitline.reading.dates import FIXED_OFFSET
from fitline.reading.inputs import JOINED_FILES, LINE_NUMBER, SMALL_FILE, File, Input, chunk_rows, pick, readable
from fitline.reading.names import clean_names
from fitline.reading.numbers import written

# Arrow allows a zone such as +05:30, at which Polars otherwise panics. `_plain` turns it into text.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

# The length of each of pandas' periods, which it counts from 1970.
_PERIODS = {"Y": (12, "mo"), "A": (12, "mo"), "Q": (3, "mo"), "M": (1, "mo"), "W": (7, "d"), "D": (1, "d")}
_PERIODS |= {"h": (1, "h"), "min": (1, "m"), "s": (1, "s")}


class Frame(Input):
    """A table in memory."""

    def __init__(self, label: str, columns: Sequence[pl.Series]) -> None:
        super().__init__(label)
        self.check_width(len(columns))
        self.names = clean_names(column.name for column in columns)
        self._columns = [_plain(column) for column in columns]

    def chunks(
        self, columns: Sequence[str], floats: Collection[str] = (), is_sample: bool = False
    ) -> Iterator[pl.DataFrame]:
        if not self._columns:
            return
        frame = pl.DataFrame(dict(zip(self.names, self._columns, strict=True))).with_row_index(LINE_NUMBER, 1)
        for chunk in pick(frame, [*columns, LINE_NUMBER]).iter_slices(chunk_rows(len(columns))):
            self.fraction = chunk[LINE_NUMBER][-1] / frame.height
            yield chunk


class DaskFrame(Input):
    """A Dask data frame, computed one partition at a time."""

    is_costly = True

    def __init__(self, label: str, frame: Any) -> None:
        super().__init__(label)
        self.names = clean_names(map(str, frame.columns))
        self._partitions = frame.to_delayed()

    def chunks(
        self, columns: Sequence[str], floats: Collection[str] = (), is_sample: bool = False
    ) -> Iterator[pl.DataFrame]:
        done = 0
        for count, partition in enumerate(self._partitions, 1):
            frame = Frame(self.label, from_pandas(partition.compute()))
            frame.names = self.names
            for chunk in frame.chunks(columns):
                self.fraction = count / len(self._partitions)
                yield chunk.with_columns(pl.int_range(done + 1, done + 1 + chunk.height).alias(LINE_NUMBER))
                done += chunk.height


class Parquet(Input):
    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label)
        self._paths, self._bytes = [path], path.stat().st_size
        self._schema = _scan([path]).collect_schema()
        stored = self._schema.names()
        self.check_width(len(stored))
        # pandas stores an unnamed index as a column of its own making.
        self._kept = [index for index, name in enumerate(stored) if not name.startswith("__index_level_")]
        self.names = clean_names(stored[index] for index in self._kept)
        self._height: int | None = None

    def try_append(self, label: str, path: Path) -> bool:
        size = path.stat().st_size
        if self._bytes >= JOINED_FILES or size > SMALL_FILE:
            return False
        if _scan([path]).collect_schema() != self._schema:
            return False
        self._paths.append(path)
        self._bytes += size
        self.files.append(File(label))
        return True

    def _count_rows(self) -> int:
        """The rows in all files, each of which now learns where its own start."""
        if len(self._paths) == 1:
            return int(_scan(self._paths).select(pl.len()).collect().item())
        heights = dict(_scan(self._paths, include_file_paths=" path").group_by(" path").len().collect().iter_rows())
        done, times_named = 0, Counter(self._paths)
        for index, path in enumerate(self._paths):
            self.files[index] = self.files[index]._replace(first=done + 1, shift=done)
            done += heights.get(str(path), 0) // times_named[path]
        return done

    def chunks(
        self, columns: Sequence[str], floats: Collection[str] = (), is_sample: bool = False
    ) -> Iterator[pl.DataFrame]:
        step = chunk_rows(len(columns)) * (1 if is_sample else 4)
        positions = dict(zip(self.names, self._kept, strict=True))
        scan = _scan(self._paths).select(pl.nth(positions[name]).alias(name) for name in columns or self.names[:1])
        with readable(self.label):
            height = self._height = self._count_rows() if self._height is None else self._height
            # One slice at a time, since `collect_batches` reads far ahead of a slow consumer.
            for start in range(0, height, step):
                frame = pl.DataFrame([_plain(column) for column in scan.slice(start, step).collect().get_columns()])
                self.fraction = (start + frame.height) / height
                yield from frame.with_row_index(LINE_NUMBER, start + 1).iter_slices(chunk_rows(len(columns)))


def _scan(paths: list[Path], **options: Any) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False, **options)


def _plain(column: pl.Series) -> pl.Series:
    """The column in a type that Polars can work with: periods as their first moments, and fixed offsets as text."""
    dtype = column.dtype
    if isinstance(dtype, pl.Extension):
        stored = column.ext.storage()
        frequency = json.loads(dtype.ext_metadata() or "{}").get("freq", "") if "period" in dtype.ext_name() else ""
        if not (period := _PERIODS.get(frequency.partition("-")[0])):
            return stored
        epoch = dt.datetime(1969, 12, 22) if frequency.startswith("W") else dt.datetime(1970, 1, 1)
        offsets = (stored * period[0]).cast(pl.String) + period[1]
        return pl.repeat(epoch, len(column), eager=True).dt.offset_by(offsets).alias(column.name)
    if isinstance(dtype, pl.Datetime) and re.fullmatch(FIXED_OFFSET, dtype.time_zone or ""):
        in_utc = column.to_physical().cast(pl.Datetime(dtype.time_unit))
        ahead = dt.datetime.strptime(dtype.time_zone or "", "%z").utcoffset()
        return (in_utc + ahead).dt.to_string(f"%F %T%.6f{dtype.time_zone}")
    return column


def from_pandas(frame: Any) -> list[pl.Series]:
    """The columns of a pandas frame, without the PyArrow that Polars' own conversion needs."""
    return [_from_pandas(column).alias(str(name)) for name, column in frame.items()]


def _from_pandas(column: Any) -> pl.Series:
    kind = column.dtype.kind
    if hasattr(column.dtype, "pyarrow_dtype"):
        return pl.Series(column.array.__arrow_array__())
    if column.dtype.name.startswith("period"):
        return _from_pandas_dates(column.dt.to_timestamp())
    if kind == "M":
        return _from_pandas_dates(column)
    if kind == "m":
        return pl.Series(column.to_numpy(dtype="timedelta64[us]"))
    if kind in "iufb" and (array := column.to_numpy()).dtype.kind != "O":
        return pl.Series(array, nan_to_null=True)
    if column.dtype.name in ("category", "str", "string"):  # each different value is converted once
        codes, distinct = column.factorize()
        values = from_objects([*distinct.tolist(), None]).cast(pl.String).gather(codes)
        return values.cast(pl.Categorical) if column.dtype.name == "category" else values
    return from_objects(column.astype(object).where(column.notna(), None))


def _from_pandas_dates(column: Any) -> pl.Series:
    zone = column.dt.tz
    if zone is None:
        return pl.Series(column.to_numpy(dtype="datetime64[us]"))
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or ("UTC" if zone == dt.UTC else None)
    if not name:  # a fixed offset, or a zone with no name, which only text can carry
        return from_objects(column.dt.strftime("%Y-%m-%d %H:%M:%S.%f%z").where(column.notna(), "").tolist())
    in_utc = pl.Series(column.dt.tz_convert(None).to_numpy(dtype="datetime64[us]")).dt.replace_time_zone("UTC")
    return in_utc.dt.convert_time_zone(name)


def from_objects(objects: Iterable[Any]) -> pl.Series:
    """Python objects as a typed column if they are of one type, and otherwise as written cells."""
    values = [None if isinstance(value, str) and not value else value for value in objects]
    types = set(map(type, values)) - {type(None)}
    if types and all(kind is not bool and issubclass(kind, Real | Decimal) for kind in types):
        numbers = pl.Series([None if value is None else float(value) for value in values])
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if types in ({bool}, {dt.date}):
        return pl.Series(values)
    return pl.Series([None if value is None else written(value) for value in values], dtype=pl.String)
