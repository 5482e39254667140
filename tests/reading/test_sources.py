import io
import pickle
import subprocess
import sys
import tempfile
from datetime import date, datetime

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fitline.errors import InputError
from fitline.reading import CLOCK, TYPED, ReadOptions, open_table

TABLE = {
    "x": [float(np.float32(0.1)), None],
    "n": [1, None],
    "town": ["Bern", None],
    "price": [1200.5, 7],
    "lift": ["true", "false"],
    "day": [datetime(2024, 1, 2), None],
}


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "x": np.array([0.1, np.nan], dtype=np.float32),
            "n": pd.array([1, None], dtype="Int64"),
            " town": pd.Categorical([" Bern", None]),
            "price": ["$1,200.50", 7],
            "lift": [True, False],
            "day": pd.to_datetime(["2024-01-02T01:00+01:00", None]),
        }
    )


def test_frames_and_parquet(read, frame, tmp_path):
    assert read(frame)[0] == TABLE
    polars = pl.from_pandas(frame.astype({"price": str}))
    assert read(polars)[0] == TABLE
    polars.write_parquet(tmp_path / "[a].parquet")
    assert read(tmp_path / "[a].parquet")[0] == TABLE
    with pytest.raises(InputError, match="no data rows"):
        read(polars.clear())


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_workbook_formats(read, tmp_path, suffix):
    table = {"x": [1 / 8, 1.234], "day": [datetime(2024, 1, 2, 3), datetime(2024, 1, 3)], "k": [1, 2]}
    pd.DataFrame(table).to_excel(tmp_path / f"a.{suffix}", index=False, startrow=2, startcol=1)
    assert read(tmp_path / f"a.{suffix}", categorical=("k",))[0] == table | {"k": ["1", "2"]}


def test_sheets(read, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Cover"])
    for name, middle in (("Good", "n/a"), ("Bad", "oops")):
        sheet = book.create_sheet(name)
        for row in (["Title"], [], ["day", "x"], *([date(2024, 1, 2), x] for x in (1.234, middle, 2)), ["Total", 3]):
            sheet.append(row)
    book.save(path)
    assert read(path)[0]["x"] == [1.234, None, 2]
    assert "starting at row 5: 'oops'" in read(path, sheet="3")[1]
    with pytest.raises(InputError, match="Did you mean 'Good'"):
        read(path, sheet="god")


def test_a_sheet_is_read_as_it_is_shown(read, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    sheet = book.active
    for row in ["year", "rate", "price"], [2020, 0.07, 1.5], [None, 0.12345, "2,5"], [2021, 1.5, 1.234]:
        sheet.append(row)
    sheet.append(["The last row is an estimate", None, "see source"])
    sheet.merge_cells("A2:A3")
    for (cell,) in sheet["B2:B4"]:
        cell.number_format = "0.0%"
    book.save(path)
    table = {"year": [2020, 2020, 2021], "rate": [7, 12.345, 150], "price": [1.5, 2.5, 1.234]}
    assert read(path)[0] == read(path, decimal=",")[0] == table


def test_an_ods_sheet_with_one_far_cell_is_refused(read, tmp_path):
    from odf.table import Table, TableCell, TableRow

    with pd.ExcelWriter(tmp_path / "a.ods", engine="odf") as writer:
        pd.DataFrame({"x": [1, 2], "y": [3, 4]}).to_excel(writer, index=False)
    book, gap, last = writer.book, TableRow(numberrowsrepeated=200_000), TableRow()
    gap.addElement(TableCell(numbercolumnsrepeated=1024))
    last.addElement(TableCell(numbercolumnsrepeated=299))
    last.addElement(TableCell(valuetype="float", value=1))
    (sheet,) = book.getElementsByType(Table)
    sheet.addElement(gap)
    book.save(tmp_path / "padded.ods")
    assert read(tmp_path / "padded.ods")[0] == {"x": [1, 2], "y": [3, 4]}
    sheet.addElement(last)
    book.save(tmp_path / "far.ods")
    with pytest.raises(InputError, match="200,004 rows and 300 columns"):
        read(tmp_path / "far.ods")


def test_arrow_types_and_dask_frames(read, tmp_path):
    months = [datetime(2024, month, 1) for month in (1, 4, 7)]
    frame = pd.DataFrame(
        {
            "day": pd.array(months, dtype=pd.ArrowDtype(pa.date32())),
            "month": pd.PeriodIndex(months, freq="M"),
            "quarter": pd.PeriodIndex(months, freq="Q"),
            "india": pd.DatetimeIndex(months).tz_localize("+05:30"),
        }
    )
    frame.to_parquet(tmp_path / "a.parquet")
    for source in frame, tmp_path / "a.parquet", pa.Table.from_pandas(frame), dd.from_pandas(frame, npartitions=2):
        table = read(source, [*frame.columns, CLOCK + "india"])[0]
        assert table.pop("india")[0] == datetime(2023, 12, 31, 18, 30)
        assert list(table.values()) == [months] * 4


def test_several_files_match_by_name(save, tmp_path):
    paths = [save("x,day\n1,01/02/2024\n", "p9.csv"), save("Day ;X\n13/02/2024;2,5\n", "p10.csv")]
    with open_table(str(tmp_path / "p*.csv")) as table:
        assert (table.paths, table.options.dates) == (paths, "dmy")
        parts = pickle.loads(pickle.dumps(table.parts()))
        rows = [(1, datetime(2024, 2, 1)), (2.5, datetime(2024, 2, 13))]
        assert pl.concat(table.batches()).rows() == rows
        assert table.fraction_read() == 1
        assert [next(part.batches()).row(0) for part in parts] == rows
    save("x,z\n1,2\n", "p11.csv")
    with pytest.raises(InputError, match="lacks 'day' and adds 'z'"), open_table(str(tmp_path / "p*.csv")):
        pass


def test_many_files_with_no_header_lose_no_row(read, save):
    paths = [save("Exported data\n" * (not index) + "1;2\n3;4\n", f"{index}.csv") for index in range(20)]
    assert read(paths)[0]["column 1"] == [1, 3] * 20


def test_standard_input_is_reread_and_cleaned_up(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x,y\n1,2\n")))
    with open_table("-") as table:
        assert [next(table.batches()).rows() for _ in range(2)] == [[(1, 2)]] * 2
        assert table.paths == []
    assert not list(tmp_path.iterdir())


def test_originals_and_find(save):
    with open_table(save("id,Sale Price\n007,$1.50\n")) as table:
        row = next(table.batches(["Sale Price"], originals=True)).row(0, named=True)
        assert row == {"id": "007", "Sale Price": "$1.50", TYPED + "Sale Price": 1.5}
        assert table.find(" sale  PRICE") == table.find(2) == table.find("2") == "Sale Price"
        with pytest.raises(InputError, match="Did you mean 'Sale Price'"):
            table.find("sale prize")


def test_bad_sources_and_options(read, tmp_path):
    for source, message in ((tmp_path / "no.csv", "No file"), (tmp_path, "folder"), (3, "Expected a path")):
        with pytest.raises(InputError, match=message):
            read(source)
    for flag in ("sep", "encoding", "decimal", "dates"):
        with pytest.raises(InputError, match=f"--{flag}"):
            ReadOptions(**{flag: "nonsense"})
    with pytest.raises(InputError, match="--encoding"):
        read("x\né\n".encode("cp1252"), encoding="utf-8")


def test_a_clean_file_imports_nothing_heavy(save):
    script = (
        "import sys; from fitline.reading import open_table\n"
        "with open_table(sys.argv[1]) as table: list(table.batches())\n"
        "assert not {'chardet', 'python_calamine', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, save("x,y\n1,a\nNA,b\n")], check=True)
