"""Gross errors are set aside or named, and heavy tails and real effects are left alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import InputError
from fitline.outliers.codes import codes_in

pytestmark = pytest.mark.filterwarnings("ignore::fitline.DataWarning")


def table(rng, n=500):
    rows = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return rows.assign(y=10 + rows.sum(axis=1) + 0.5 * rng.normal(size=n))


def named(model):
    return {(each.row - 1, each.column) for each in model.outliers}


@pytest.mark.parametrize(
    ("column", "count", "times", "plus"),
    [("y", 5, 1000, 0), ("y", 75, 10, 0), ("y", 1, 1, 15), ("y", 15, 0, 0), ("b", 5, 1, 1e6), ("a", 25, 1, 20)],
)
def test_gross_errors_are_named_and_the_model_is_one_that_never_saw_them(rng, column, count, times, plus):
    rows, fresh, bad = table(rng), table(rng), rng.permutation(500)[:count]
    rows.loc[bad, column] = rows.loc[bad, column] * times + plus
    model, unseen = fitline.fit(rows, "y"), fitline.fit(rows.drop(index=bad), "y")
    assert named(model) == {(row, column) for row in bad}
    assert_allclose(model.predict(fresh), unseen.predict(fresh))
    found, worst = model.to_dict(), model.outliers[0]
    assert (found["rows_used"], found["rows_set_aside"], found["verdict"]) == (500 - count, count, "good")
    assert worst.value == pytest.approx(rows.loc[worst.row - 1, column])
    assert f"data row {worst.row} ({column} = " in model.notes[0] and f"without the {count} set aside" in str(model)


@pytest.mark.parametrize(("column", "value"), [("y", 1e6), ("y", 25), ("c", -1e6)])
def test_one_bad_row_is_found_outside_the_sample_and_in_its_file(rng, monkeypatch, tmp_path, column, value):
    monkeypatch.setattr("fitline.features.profile.sample_size", lambda columns: 1000)
    rows = table(rng, 60_000)
    rows.loc[37_776, column] = value
    rows[:30_000].to_parquet(tmp_path / "first.parquet")
    rows[30_000:].to_parquet(tmp_path / "second.parquet")
    model = fitline.fit(tmp_path / "*.parquet", "y")
    ((row, file, name, found, _),) = model.outliers
    assert (row, file.endswith("second.parquet"), name, found) == (7777, True, column, value)
    assert model.rows == 59_999 and model.score(table(rng)) > 0.9


def test_errors_are_found_beside_a_curve_levels_gaps_and_a_log_target(rng):
    rows = table(rng).assign(kind=rng.choice(list("pqr"), 500))
    rows["y"] = np.exp(np.sin(2 * rows.a) + rows.b + (rows.kind == "q") + 0.1 * rng.normal(size=500))
    rows.loc[rng.random(500) < 0.1, "b"] = np.nan
    bad = rows.dropna().index[[5, 200, 301]]
    rows.loc[bad, "y"] *= 1e4
    for options in {}, {"log_target": True}, {"missing": "drop"}:
        assert named(fitline.fit(rows, "y", **options)) == {(row, "y") for row in bad}


@pytest.mark.parametrize(("draw", "factor"), [("lognormal", 10), ("lognormal", 100), ("normal", 100)])
def test_slipped_decimal_points_that_mingle_with_a_columns_tail_are_found(rng, draw, factor):
    x = pd.DataFrame(getattr(rng, draw)(size=(4000, 3)), columns=list("abc"))
    rows = x.assign(y=x.sum(axis=1) + 2 * (draw == "normal") * x.b * x.c + 0.5 * rng.normal(size=4000))
    rows, fresh = rows[:1000].copy(), rows[1000:]
    rows.loc[:19, "b"] *= factor
    model = fitline.fit(rows, "y")
    assert named(model) <= {(row, "b") for row in range(20)}
    assert model.score(fresh) > fitline.fit(rows[20:], "y").score(fresh) - 0.01


def test_a_log_target_does_not_hide_a_mistyped_charge(data):
    rows = pd.read_csv(data / "tables" / "insurance.csv")
    rows.loc[[17, 500], "charges"] *= 1000
    assert named(fitline.fit(rows, "charges", log_target=True)) == {(17, "charges"), (500, "charges")}


REAL = {
    "lognormal": lambda x, rng: np.exp(x.a + rng.normal(size=len(x))),
    "very lognormal": lambda x, rng: np.exp(x.a + 2 * rng.normal(size=len(x))),
    "heavy tails": lambda x, rng: x.a + rng.standard_t(3, len(x)),
    "rare claims": lambda x, rng: (rng.random(len(x)) < 0.1) * rng.lognormal(5, 1, len(x)),
    "rare counts": lambda x, rng: rng.poisson(np.exp(x.a - 2)),
    "a rare level": lambda x, rng: x.y + 1000 * (x.kind == "rare"),
    "a noisy level": lambda x, rng: x.y + 50 * (x.kind == "odd") * rng.normal(size=len(x)),
    "a threshold": lambda x, rng: x.y + 30 * (x.a > 1.8),
    "a giant that follows": lambda x, rng: x.y + 2 * x.size_,
}


@pytest.mark.parametrize("kind", REAL)
def test_real_rows_are_left_alone(rng, kind):
    for _ in range(4):
        rows = table(rng).assign(kind=rng.choice(["usual", "odd", "rare"], 500, p=[0.88, 0.1, 0.02]))
        rows["size_"] = np.r_[1e4 if "giant" in kind else 1, rng.uniform(0, 5, 499)]
        assert not fitline.fit(rows.assign(y=REAL[kind](rows, rng)), "y", ridge=1).outliers


def test_the_insurance_charges_are_left_alone(data):
    rows = pd.read_csv(data / "tables" / "insurance.csv")
    model = fitline.fit(rows, "charges")
    assert not model.outliers and model.predict(rows).mean() == pytest.approx(rows.charges.mean())
    assert fitline.fit(rows, "charges", degree=1).verdict != "suspect_rows"


@pytest.mark.parametrize("code", [-999, -200, 9999, -99.99])
def test_codes_are_gaps_in_the_fit_and_ever_after(rng, code, tmp_path):
    def with_gaps(rows):
        return rows.mask(rng.random(rows.shape) < [0.05, 0.6, 0, 0.05])

    rows, more = with_gaps(table(rng)), with_gaps(table(rng))
    expected = fitline.fit(rows, "y")
    fitline.fit(rows.fillna(code), "y").save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    assert f"{code} in a ({rows.a.isna().sum()} cells)" in model.notes[0]
    assert {(each.column, each.reason) for each in model.outliers} == {(name, "code") for name in "aby"}
    assert_allclose(model.predict(more.fillna(code)), expected.predict(more))
    assert model.score(more.fillna(code)) == pytest.approx(expected.score(more))
    assert_allclose(model.update(more.fillna(code)).predict(more), expected.update(more).predict(more))


@pytest.mark.parametrize(
    ("others", "ends", "codes"),
    [
        (range(1, 6), [98, 99] * 5, [98, 99]),
        (range(2, 1500, 7), [-200] * 9, [-200]),
        (range(18, 80), [-1] * 4 + [999], [-1, 999]),
        (np.linspace(0, 1, 50), [np.float32(-999.9)] * 3, [np.float32(-999.9)]),
        (range(18, 80), [-999] * 40 + [-2000, 1e6], [-999]),
        ([20, 22, 25], [-20] * 5, []),  # a freezer
        ([10, 20, 30], [99] * 5, []),  # a dose
        (range(18, 80), [99] * 5, []),  # an age
        ([9, 19, 29, 49, 59, 79], [999] * 3, []),  # a price
        ([0, 1], [-1] * 20, []),  # a sign
        (range(-80, 200), [-100] * 5, []),  # a total loss
        ([1], [999] * 9, []),  # a level
    ],
)
def test_what_is_a_code(others, ends, codes):
    values = np.r_[np.tile(others, 5), ends].astype(float)
    assert codes_in(values, values.min(), values.max()) == codes


def test_codes_come_before_the_logarithm_and_a_real_floor_is_none(rng):
    rows = table(rng)
    assert fitline.fit(rows.assign(y=rows.y.mask(rows.index < 4, -999)), "y", log_target=True).rows == 496
    with pytest.raises(InputError, match="row 1 has -3"):
        fitline.fit(rows.assign(y=rows.y.mask(rows.index < 1, -3)), "y", log_target=True)
    assert fitline.fit(rows.assign(y=rows.y.mask(rows.a < -0.5, -100)), "y").rows == 500
    with pytest.raises(InputError, match="So many rows have y = 0"):
        fitline.fit(rows.assign(y=np.maximum(rows.a - 0.5, 0)), "y", robust=True)


def test_a_value_as_far_out_as_a_mistake_is_predicted_as_a_gap(rng, tmp_path):
    rows = table(rng)
    rows.loc[9, "a"] = 5e4
    fitline.fit(rows, "y").save(tmp_path / "m.json")
    predicted = fitline.load(tmp_path / "m.json").predict_table(pd.DataFrame({"a": [4e4, 6, -4e4], "b": 0, "c": 0}))
    assert predicted["flag"].to_list() == ["far value taken for a gap: a", "out of range: a", "out of range: a"]
    assert_allclose(predicted["prediction"], [10, 16, -4e4], rtol=0.05)


@pytest.mark.parametrize("options", [["--degree", 1], ["--keep-outliers"]])
def test_a_plain_fit_keeps_bad_rows_and_says_that_they_decide_it(rng, cli, options):
    rows = table(rng)
    rows.loc[[6, 70], "y"] *= 1000
    rows.to_csv("t.csv", index=False)
    found = cli("fit", "t.csv", "--target", "y", *options, "--model", "m.json", "--json")
    assert (found["verdict"], found["rows_used"], found["rows_set_aside"]) == ("suspect_rows", 500, 0)
    assert "data row 7 (y = " in found["evidence"] and "--robust" in found["next_step"]
    assert [each["treatment"] for each in found["outliers"]] == ["kept", "kept"]
    X = rows[["a", "b", "c"]]
    assert_allclose(
        [each["estimate"] for each in found["linear_coefficients"][1:]], np.linalg.lstsq(X - X.mean(), rows.y)[0]
    )
    assert fitline.diagnose(fitline.LinearRegression(), X, rows.y).verdict == "suspect_rows"
    assert fitline.diagnose(fitline.RobustRegression(), X, rows.y).verdict == "good"


@pytest.mark.parametrize("column", ["a", "y"])
def test_a_plain_fit_points_at_codes_however_many(rng, column):
    rows = table(rng)
    rows.loc[:149, column] = -999
    model = fitline.fit(rows, "y", degree=1)
    assert model.verdict == "suspect_rows" and 'na="-999"' in model.next_step and "150 rows" in str(model)


def test_codes_that_decide_nothing_do_not_hide_typos_that_do(rng):
    rows = table(rng, 5000)
    rows.loc[:49, "a"], rows.loc[100:104, "y"] = -999, 1e5
    model = fitline.fit(rows, "y", degree=1)
    assert model.verdict == "suspect_rows" and (100, "y") in named(model)


def test_a_far_row_that_decides_nothing_is_only_named(rng):
    rows = table(rng, 20_000)
    rows.loc[41, "y"] += 15
    model = fitline.fit(rows, "y", degree=1)
    assert model.verdict == "good" and "data row 42" in model.notes[0]


def test_a_far_cluster_that_turns_a_slope_is_suspect_and_the_robust_fit_ignores_it(rng):
    x = np.r_[rng.normal(4.4, 0.1, 43), rng.normal(3.5, 0.01, 4)]
    rows = pd.DataFrame({"x": x, "y": np.r_[5 + 3 * (x[:43] - 4.4), [6] * 4] + rng.normal(0, 0.25, 47)})
    assert fitline.fit(rows, "y", degree=1).verdict == "suspect_rows"
    model = fitline.fit(rows, "y", robust=True)
    assert model.degree == 1 and {row for row, _ in named(model)} == {43, 44, 45, 46}


def test_the_robust_command_chooses_a_degree_shows_weights_and_takes_no_more_rows(rng, cli):
    rows = table(rng).assign(y=lambda rows: rows.y + rows.a**2)
    rows.loc[:124, ["a", "y"]] += [12, -80]
    rows.to_csv("t.csv", index=False)
    found = cli("fit", "t.csv", "--target", "y", "--robust", "--model", "m.json", "--report", "r.html", "--json")
    assert (found["degree"], found["rows_set_aside"], found["robust"], found["verdict"]) == (2, 125, True, "good")
    assert "only for the other 75%" in found["next_step"]
    expected = fitline.RobustRegression(2).fit(rows[["a", "b", "c"]], rows.y)
    assert_allclose([each["std_error"] for each in found["coefficients"]], expected.summary().std_error, rtol=1e-6)
    cli("predict", "m.json", "t.csv", "--output", "out.csv")
    assert_allclose(pd.read_csv("out.csv").robust_weight, expected.weights_, atol=1e-6)
    assert "cannot be added exactly" in cli("update", "m.json", "t.csv", code=2).err


def test_the_report_lists_the_rows(rng, tmp_path):
    rows = table(rng).rename(columns={"a": "<b>a"})
    rows.loc[76, "<b>a"] = 123456
    fitline.fit(rows, "y").report(tmp_path / "r.html")
    assert "data row 77</th><td>&lt;b&gt;a</td><td>123,456</td>" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "options",
    [
        {"robust": True, "lasso": 1},
        {"robust": True, "keep_outliers": True},
        {"lasso": 1, "ridge": 1},
        {"lasso": "best"},
    ],
)
def test_options_that_clash_are_refused(rng, options):
    with pytest.raises(InputError, match=r"--robust|--lasso"):
        fitline.fit(table(rng), "y", **options)
