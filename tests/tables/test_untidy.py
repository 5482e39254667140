"""Untidy tables through a whole fit and its predictions."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import InputError

pytestmark = pytest.mark.filterwarnings("ignore::fitline.DataWarning")


@pytest.fixture
def frame(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pd.DataFrame({"x": rng.integers(5, 120, 40) / 2, "z": rng.integers(0, 40, 40)}).eval("y = 5 + 2 * x - z")


def saved(frame, name="t.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def estimates(model):
    return [row["estimate"] for row in model.to_dict()["coefficients"]]


def test_a_column_that_is_left_out_stops_nothing(frame):
    untidy = frame.assign(printed="01/02/2024", tags=[[1]] * 40)
    assert_allclose(estimates(fitline.fit(untidy, "y", degree=1)), [5, 2, -1])
    untidy.loc[0, "printed"] = "03/04/2024"
    with pytest.raises(InputError, match="--dates"):
        fitline.fit(untidy, "y", degree=1)


def test_unreadable_cells_give_the_fit_of_gaps(frame):
    gappy, untidy = frame.astype(object), frame.astype(object)
    for row, name, cell in (3, "x", "see note"), (9, "x", "12 lb"), (20, "y", "lost"):
        gappy.loc[row, name], untidy.loc[row, name] = None, cell
    model = fitline.fit(saved(untidy), "y", degree=1)
    assert model.rows == 39
    assert_allclose(estimates(model), estimates(fitline.fit(gappy, "y", degree=1)))
    assert "Took 2 unreadable cells of 'x' for gaps, starting at line 5" in " ".join(model.notes)
    assert len(model.predict("t.csv")) == 40


def test_a_target_is_never_a_date(frame):
    model = fitline.fit(frame.assign(y=201101 + 100 * frame.z), "y", degree=1)
    assert_allclose(estimates(model), [201101, 0, 100], atol=1e-6)


def test_percents_mean_the_same_however_they_are_stored(frame):
    shown, fractions = saved(frame.assign(x=frame.x.astype(str) + "%")), frame.assign(x=frame.x / 100)
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as writer:
        fractions.to_excel(writer, index=False)
        for cell in writer.book.active["A"]:
            cell.number_format = "0.0%"
    tables = shown, "t.xlsx", fractions, frame
    for fitted in tables:
        model = fitline.fit(fitted, "y", degree=1)
        are_bare = [table is fractions or table is frame for table in (fitted, *tables)]
        for table, is_bare in zip(tables, are_bare[1:], strict=True):
            if table is fitted or not (is_bare and are_bare[0]):
                assert model.score(table) == pytest.approx(1)
    with pytest.raises(InputError, match=r"could be the model's 0\.3 or 30"):
        fitline.fit(frame.assign(x=(frame.x - 10).astype(str) + "%"), "y").predict(pd.DataFrame({"x": [0.3], "z": [1]}))


@pytest.mark.parametrize(("fitted", "given"), [("{}", "{}%"), ("{:%}", "{}"), ("{}", "{:%}")])
def test_percents_of_any_size_follow_the_model(fitted, given):
    def table(spelling):
        return pd.DataFrame({"x": [spelling.format(x) for x in (0.5, 0.8, 1, 1.2, 3, 5)], "y": [5, 8, 10, 12, 30, 50]})

    assert_allclose(fitline.fit(table(fitted), "y", degree=1).predict(table(given)[1:3]), [8, 10])


@pytest.mark.parametrize(("fitted", "cell", "x"), [("{}%", "2", 2), ("{}%", "30", 30), ("{}e-2", "1%", 1)])
def test_one_small_number_is_not_taken_for_a_fraction(frame, fitted, cell, x):
    model = fitline.fit(frame.assign(x=frame.x.map(fitted.format)), "y", degree=1)
    assert model.predict(pd.DataFrame({"x": [cell], "z": [0]})) == pytest.approx(5 + 2 * x)


def test_magnitudes_follow_the_model(frame):
    model = fitline.fit(saved(frame.assign(x=frame.x.astype(str) + "k")), "y", degree=1)
    for cell in "2000000", "2000k", "2M", "0.002B":
        assert model.predict(pd.DataFrame({"x": [cell], "z": [0]})) == pytest.approx(4005)


def test_a_model_remembers_its_encoding_and_its_century(frame):
    born = pd.Timestamp("1920-01-13") + pd.to_timedelta(np.arange(40) * 500, "D")
    table = pd.DataFrame({"town": ["Орёл", "Казань", "Я", "Москва"] * 10, "born": born})
    table["y"] = np.arange(40) + 50 * (table.town == "Я")
    fitline.fit(saved(table, encoding="cp1251"), "y", degree=1).save("m.json")
    saved(table[2:3], "one.csv", encoding="cp1251", date_format="%d-%b-%y")
    assert fitline.load("m.json").predict("one.csv") == pytest.approx(52)


def test_a_list_of_columns_may_have_full_width_commas(frame):
    assert fitline.fit(frame.assign(w=frame.x**2), "y", degree=1, features="x，z").to_dict()["features"] == ["x", "z"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_many_small_files_are_each_still_known(frame, rng, monkeypatch, suffix):
    parts = [frame.assign(y=frame.y + rng.normal(size=40), w=1.0) for _ in range(30)]

    def write(index):
        parts[index].to_parquet(f"{index}.parquet") if suffix == "parquet" else saved(parts[index], f"{index}.csv")

    for index in range(30):
        write(index)
    if suffix == "csv":
        Path("empty.csv").write_text("x,z,y,w\n")
        Path("7.csv").write_text(Path("7.csv").read_text() + "Source: rig 7\n")
    joined = fitline.fit(f"*.{suffix}", "y", degree=1)
    with monkeypatch.context() as patch:
        patch.setattr("fitline.reading.opening._FEW_FILES", 99)
        apart = fitline.fit(f"*.{suffix}", "y", degree=1)
    assert joined.rows == 1200
    assert_allclose(estimates(joined), estimates(apart), rtol=1e-12)
    assert joined.model.origin.markers == apart.model.origin.markers
    with pytest.raises(InputError, match="already holds these rows"):
        joined.update(f"21.{suffix}")
    parts[21].loc[4, ["x", "w"]] = np.inf, -1
    write(21)
    assert f"{'line 6' if suffix == 'csv' else 'row 5'} of 21.{suffix}" in str(fitline.fit(f"*.{suffix}", "y").notes)
    with pytest.raises(InputError, match=f"Data row 5 of 21.{suffix}"):
        fitline.fit(f"*.{suffix}", "y", weight="w")


CAPPED = """
import json, sys
import fitline.api.tables
try:
    print(json.dumps(fitline.fit(sys.argv[1], "y", degree=1).rows))
except fitline.InputError as error:
    print(json.dumps(str(error)))
print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) >> 10)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
@pytest.mark.parametrize(("name", "message"), [("line.csv", "4 MB"), ("wide.csv", "30,000"), ("far.xlsx", "5,000,000")])
def test_past_a_limit_the_refusal_names_it_and_takes_little_memory(tmp_path, name, message):
    path = tmp_path / name
    if name == "far.xlsx":
        book = openpyxl.Workbook()
        for row in ["x", "y"], [1, 2], [2, 4]:
            book.active.append(row)
        book.active.cell(200_000, 300, "note")
        book.save(path)
    else:
        path.write_text("1," * 5_000_000 if name == "line.csv" else ("1," * 50_000 + "1\n") * 20)
    done = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True, check=True, timeout=60)
    refusal, megabytes = map(json.loads, done.stdout.splitlines())
    assert message in refusal
    assert megabytes < 500
