import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import fitline


def test_fit_show_score_and_predict_agree(cli, houses):
    screen = cli("fit", houses, "--target", "price", "--model", "m.json").out
    assert "The model fits well" in screen
    assert len(screen.splitlines()) <= 40
    assert cli("show", "m.json").out == screen
    fitted, scored = cli("show", "m.json", "--json"), cli("score", "m.json", houses, "--json")
    assert fitted == fitline.fit(houses, "price").to_dict()
    assert_allclose(
        [scored[key] for key in ("r2", "rmse", "mae")], [fitted[f"train_{key}"] for key in ("r2", "rmse", "mae")]
    )
    printed = pl.read_csv(cli("predict", "m.json", houses).out.encode())
    assert printed.drop("prediction", "lower", "upper", "flag").equals(pl.read_csv(houses))
    assert_allclose(((printed["price"] - printed["prediction"]) ** 2).mean(), scored["mse"])
    for name, read in ("out.csv", pl.read_csv), ("out.csv.gz", pl.read_csv), ("out.parquet", pl.read_parquet):
        cli("predict", "m.json", houses, "--output", name)
        assert read(name)["upper"].equals(printed["upper"])


@pytest.mark.parametrize("flags", [["gd"], ["sgd"], ["gd", "--learning-rate", 0.1]])
def test_solvers(cli, houses, flags):
    exact, descended = (
        cli("fit", houses, "--target", "price", "--degree", 1, "--json", *more) for more in ([], ["--solver", *flags])
    )
    assert descended["train_r2"] == pytest.approx(exact["train_r2"], abs=1e-4)


def test_the_printed_equation_gives_the_predictions(cli):
    Path("t.csv").write_text("year,y\n" + "".join(f"{1990 + i},{(i - 9) ** 3 / 7 + i % 3}\n" for i in range(30)))
    right = re.search(r"^y = (.*?)\nterm", cli("fit", "t.csv", "--target", "y", "--degree", 3).out, re.S | re.M)[1]
    value = eval(right.replace("\n", " ").replace("×", "*").replace("^", "**"), {"year": 2019})
    assert value == pytest.approx(fitline.fit("t.csv", "y", degree=3).predict("t.csv")[-1], rel=1e-3)


def test_update_equals_a_fit_on_all_rows(cli, houses):
    frame = pl.read_csv(houses).drop_nulls()
    frame[:100].write_csv("a.csv")
    frame[100:].write_csv("b.csv")
    cli("fit", "a.csv", "--target", "price", "--degree", 2, "--model", "m.json")
    grown, whole = (
        cli("update", "m.json", "b.csv", "--json"),
        cli("fit", "a.csv", "b.csv", "--target", "price", "--degree", 2, "--json"),
    )
    assert grown == cli("show", "m.json", "--json")
    assert_allclose(*(pl.DataFrame(each["coefficients"]).drop("name").to_numpy() for each in (grown, whole)), rtol=1e-8)


def test_users_text_stays_text(cli):
    levels = ["=cmd|' /C calc'!A0", "[bold]\x1b[31m", "-5"]
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["@x", "^.*$", "y"], *([i, levels[i % 3], i + i % 3 + i % 2] for i in range(30))])
    screen = cli("fit", "t.csv", "--target", "y", "--degree", 1, "--model", "m.json").out
    assert "[bold]" in screen
    assert "\x1b" not in screen
    rows = list(csv.reader(io.StringIO(cli("predict", "m.json", "t.csv").out)))
    assert [rows[0][0], rows[1][1], rows[3][1]] == ["'@x", "'" + levels[0], "-5"]


def test_no_output_replaces_an_input(cli, houses):
    Path("t.csv").write_bytes(houses.read_bytes())
    Path("link.csv").symlink_to("t.csv")
    cli("fit", "t.csv", "--target", "price", "--degree", 1, "--model", "m.json")
    for command in (
        ["fit", "t.csv", "--target", "price", "--model", "link.csv"],
        ["fit", "t.csv", "--target", "price", "--model", "same", "--report", "same"],
        ["predict", "m.json", "t.csv", "--output", "./t.csv"],
        ["predict", "m.json", "t.csv", "--output", "m.json"],
        ["update", "m.json", "t.csv", "--output", "t.csv"],
    ):
        assert "would destroy" in cli(*command, code=2).err
    assert Path("t.csv").read_bytes() == houses.read_bytes()


def test_mistakes_get_a_message(cli, houses):
    assert "Did you mean 'price'" in cli("fit", houses, "--target", "prize", code=2).err
    assert "No file is named" in cli("fit", "absent.csv", "--target", "y", code=2).err
    assert "not a fitline model" in cli("show", houses, code=2).err
    assert "no folder" in cli("fit", houses, "--target", "price", "--model", "a/b.json", code=2).err
    assert "Lower --degree" in cli("fit", houses, "--target", "price", "--degree", 90, code=2).err
    assert (
        "A rate of"
        in cli("fit", houses, "--target", "price", "--degree", 1, "--solver", "gd", "--learning-rate", 50, code=2).err
    )


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [(["--help"], {"numpy", "polars"}), (["fit", "-", "--target", "price"], {"sklearn", "matplotlib", "pandas"})],
)
def test_heavy_libraries_stay_unloaded(houses, arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "fitline", *arguments]
    done = subprocess.run(command, input=houses.read_text(), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & absent


@pytest.mark.filterwarnings("ignore::fitline.DataWarning")
def test_a_model_remembers_how_its_table_was_written(cli):
    rows = [
        f"{1 + i % 4}.500;{i},5 kg;{['NA', 'EU', 'US'][i % 3]};{1000 * (i % 4) + i + 20 * (i % 3 == 0)}"
        for i in range(40)
    ]
    Path("t.csv").write_text("\n".join(["area;mass;region;y", *rows, "-999;1,5 kg;EU;77"]))
    cli("fit", "t.csv", "--target", "y", "--degree", 1, "--na=-999", "--model", "m.json")
    assert cli("score", "m.json", "t.csv", "--json")["r2"] == pytest.approx(1)
    Path("one.csv").write_text("area\tmass\tregion\n2.500\t3\tNA\n")
    assert fitline.load("m.json").predict("one.csv") == pytest.approx(1022.5)
    Path("one.csv").write_text("area,mass,region\n2500,3 lb,EU\n")
    assert "in 'lb' here, but the model was fitted on 'kg'" in cli("predict", "m.json", "one.csv", code=2).err
    Path("one.csv").write_text("area,mass,region,y\n2500,3,UK,5\n")
    assert "unseen category: region" in cli("score", "m.json", "one.csv").err


def test_plural_units_and_a_total_of_unrounded_cells(cli, rng):
    values = rng.uniform(0, 9, (200, 2))
    rows = [f"a,{i % 3} year{'s' * (i % 3 != 1)},{x:.1f},{y:.1f}\n" for i, (x, y) in enumerate(values)]
    Path("t.csv").write_text("".join(["name,age,x,y\n", *rows, "Total,,{:.1f},{:.1f}\n".format(*values.sum(axis=0))]))
    fitted = cli("fit", "t.csv", "--target", "y", "--degree", 1, "--json")
    assert (fitted["rows_used"], fitted["features"]) == (200, ["age", "x"])


def test_two_rows_make_a_report(cli):
    Path("t.csv").write_text("x,y\n1,1\n2,3\n")
    assert "y = -1 + 2 × x" in cli("fit", "t.csv", "--target", "y", "--degree", 1, "--report", "r.html").out
