"""Sources whose columns already have types: data frames and Parquet."""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fitline.reading.inputs import LINE_NUMBER, Input, chunk_rows, pick, readable
from fitline.reading.names import clean_names


class Frame(Input):
    """A table in memory."""

    def __init__(self, label: str, columns: Sequence[pl.Series]) -> None:
        super().__init__(label)
        self.names = clean_names(column.name for column in columns)
        self.columns = list(columns)
        self.lines = pl.int_range(1, 1 + (len(columns[0]) if columns else 0), eager=True)

    def chunks(self, columns: Sequence[str], floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        frame = pl.DataFrame(dict(zip([*self.names, LINE_NUMBER], [*self.columns, self.lines], strict=True)))
        done = 0
        for chunk in pick(frame, [*columns, LINE_NUMBER]).iter_slices(chunk_rows(len(columns))):
            done += chunk.height
            self.fraction = done / frame.height
            yield chunk


class Parquet(Input):
    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label)
        self.path = path
        scan = self._scan()
        written = scan.collect_schema().names()
        # pandas stores an unnamed index as a column of its own making.
        self.kept = [index for index, name in enumerate(written) if not name.startswith("__index_level_")]
        self.names = clean_names(written[index] for index in self.kept)
        self.height: int = scan.select(pl.len()).collect().item()

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False, hive_partitioning=False)

    def chunks(self, columns: Sequence[str], floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        return self._chunks(columns, 4 * chunk_rows(len(columns)))

    def samples(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._chunks(columns, chunk_rows(len(columns)))

    def _chunks(self, columns: Sequence[str], step: int) -> Iterator[pl.DataFrame]:
        positions = dict(zip(self.names, self.kept, strict=True))
        scan = self._scan().select(pl.nth(positions[name]).alias(name) for name in columns or self.names[:1])
        with readable(self.label):
            # One slice at a time, since `collect_batches` reads far ahead of a slow consumer.
            for start in range(0, self.height, step):
                frame = scan.slice(start, step).collect().with_row_index(LINE_NUMBER, start + 1)
                self.fraction = (start + frame.height) / self.height
                yield from frame.iter_slices(chunk_rows(len(columns)))


def from_pandas(frame: Any) -> list[pl.Series]:
    """The columns of a pandas frame, without the PyArrow that Polars' own conversion needs."""
    return [_from_pandas(column).alias(str(name)) for name, column in frame.items()]


def _from_pandas(column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind == "M":
        return _from_pandas_dates(column)
    if kind == "m":
        return pl.Series(column.to_numpy(dtype="timedelta64[us]"))
    if kind in "iufb" and (array := column.to_numpy()).dtype.kind != "O":
        return pl.Series(array, nan_to_null=True)
    values = from_objects(column.astype(object).where(column.notna(), None))
    return values.cast(pl.String).cast(pl.Categorical) if column.dtype.name == "category" else values


def _from_pandas_dates(column: Any) -> pl.Series:
    zone = column.dt.tz
    if zone is None:
        return pl.Series(column.to_numpy(dtype="datetime64[us]"))
    in_utc = pl.Series(column.dt.tz_convert(None).to_numpy(dtype="datetime64[us]")).dt.replace_time_zone("UTC")
    try:
        return in_utc.dt.convert_time_zone(str(zone))
    except pl.exceptions.ComputeError:  # a fixed offset, or a zone with no name, which only text can carry
        return from_objects(column.dt.strftime("%Y-%m-%d %H:%M:%S.%f%z").where(column.notna(), "").tolist())


def from_objects(objects: Iterable[Any]) -> pl.Series:
    """Python objects as a typed column if they are of one type, and otherwise as written cells."""
    values = [None if isinstance(value, str) and not value else value for value in objects]
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        numbers = pl.Series([None if value is None else float(value) for value in values])
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if types in ({bool}, {dt.date}):
        return pl.Series(values)
    return pl.Series([None if value is None else written(value) for value in values], dtype=pl.String)


def written(value: Any) -> str:
    """A value as a text file would hold it."""
    if not isinstance(value, float):
        return str(value)
    cell = str(value).removesuffix(".0")
    # A fourth decimal keeps 1.234 from being taken for a thousand.
    return cell + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) else cell
