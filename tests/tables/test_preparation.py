import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import InputError


@pytest.fixture
def table(rng):
    frame = pd.DataFrame({"x": rng.normal(size=200), "kind": rng.choice(["b", "a", "c"], 200)})
    return frame.assign(y=1 + 2 * frame["x"] + 3 * (frame["kind"] == "c"))


def coefficients(model):
    return {row["name"]: pytest.approx(row["estimate"], abs=1e-9) for row in model.to_dict()["coefficients"]}


def noted(model, words):
    return any(words in note for note in model.notes)


def test_categories_ignore_case_and_useless_columns_are_left_out(table, rng):
    table.loc[:20, "kind"] = table["kind"].str.upper()
    table = table.assign(
        row=range(200), customer_id=rng.permutation(9999)[:200], same=5, name=[f"n{i}" for i in range(200)]
    )
    model = fitline.fit(table, "y", degree=1)
    assert coefficients(model) == {"intercept": 1, "x": 2, "kind=b": 0, "kind=c": 3}
    assert noted(model, "row (a row index), customer_id (an id), same (constant), name (nearly all different)")


def test_a_counting_column_with_a_real_name_is_kept(table):
    table["day"] = range(1, 201)
    assert coefficients(fitline.fit(table.assign(y=table["y"] + table["day"]), "y", degree=1))["day"] == 1


def test_categories_interact_with_numbers(table):
    table["y"] += table["x"] * (table["kind"] == "b")
    model = fitline.fit(table, "y")
    assert (model.degree, coefficients(model)["x*kind=b"]) == (2, 1)


def test_gaps(table):
    table.loc[:9, "x"], table.loc[:9, "y"], table.loc[195:, "y"] = (np.nan, 100 + 3 * (table["kind"] == "c"), np.nan)
    model = fitline.fit(table, "y", degree=1)
    assert coefficients(model)["x missing"] == 99 - 2 * table["x"][:195].median()
    assert (model.to_dict()["rows_used"], model.to_dict()["rows_dropped"]) == (195, 5)
    dropped = fitline.fit(table.assign(empty=np.nan), "y", degree=1, missing="drop").to_dict()
    assert (dropped["rows_used"], dropped["rows_dropped"], dropped["terms"]) == (185, 15, 3)


def test_dates(rng):
    days = pd.date_range("2020-01-01", periods=800)
    frame = pd.DataFrame({"day": days, "y": np.arange(800) / 10 + 5 * (days.month == 3) - 2 * (days.day_of_week == 6)})
    model = fitline.fit(frame.assign(x=rng.normal(size=800)), "y", degree=2)
    found = coefficients(model)
    assert (found["day days"], found["day month=Mar"], found["day weekday=Sun"]) == (0.1, 5, -2)
    assert "day days^2" not in found
    assert coefficients(fitline.fit(frame.assign(y=np.arange(800) ** 2), "y"))["day days^2"] == 1


def test_overrides(table, rng):
    table["w"], table["code"] = rng.integers(0, 4, 200), rng.integers(1, 4, 200)
    table["y"] = np.exp(table["x"] + (table["code"] == 2) + rng.normal(0, 0.1, 200))
    model = fitline.fit(
        table, "y", degree=1, features="x,code", categorical="code", weight="w", log_target=True, intercept=False
    )
    X = np.c_[table["x"], pd.get_dummies(table["code"])]
    expected = fitline.LinearRegression(fit_intercept=False).fit(X, np.log(table["y"]), table["w"])
    assert_allclose(model.summary().std_error, expected.summary().std_error)
    assert_allclose(model.predict(table), np.exp(expected.predict(X)))
    assert fitline.fit(table, "y", degree=1, drop=["kind", 4], ridge=3).to_dict()["features"] == ["x", "code"]


def test_warnings(table, rng):
    table["y"] += rng.normal(size=200)
    assert noted(fitline.fit(table.assign(twice=2 * table["x"]), "y", degree=1), "dependent (rank 3 of 4): x, twice")
    assert noted(fitline.fit(pd.concat([table, table[:7]]), "y", degree=1), "7 row(s) duplicate")
    assert noted(
        fitline.fit(table.assign(cents=table["y"].round(2) * 100), "y", degree=1), "cents all but equals the target"
    )
    table.loc[41, ["x", "y"]] = table["x"].max() * 1.6, table["y"].max() * 2.5  # far, but not apart from the rest
    assert noted(fitline.fit(table[20:50], "y", degree=1), "data row 22 sways the fit")


def test_groups_and_time_do_not_flatter(rng):
    site = np.arange(600) // 20
    frame = pd.DataFrame(rng.normal(size=(30, 4))[site] + rng.normal(0, 0.01, (600, 4))).add_prefix("x")
    frame = frame.assign(y=rng.normal(size=30)[site], site=site)
    assert fitline.fit(frame, "y", degree=3, drop="site").cv_r2 > 0.9
    assert fitline.fit(frame, "y", degree=3, group="site").cv_r2 < 0.1
    assert fitline.fit(frame.sample(frac=1, random_state=0), "y", degree=3, drop="site", time="site").cv_r2 < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "kind"}, "holds text"),
        ({"target": "y", "features": "knd"}, "Did you mean 'kind'"),
        ({"target": "y", "features": "y"}, "is the target"),
        ({"target": "y", "drop": "x,kind"}, "No column is left"),
        ({"target": "y", "log_target": True}, r"Data row \d+ has -.* above 0"),
        ({"target": "y", "weight": "x"}, "cannot be negative"),
        ({"target": "y", "learning_rate": 0.1}, "--solver gd"),
        ({"target": "y", "degree": 0}, "--degree"),
        ({"target": "y", "colour": 1}, "no option 'colour'"),
    ],
)
def test_mistakes_are_explained(table, options, message):
    with pytest.raises(InputError, match=message):
        fitline.fit(table, **options)


def test_flags_say_why(table, rng):
    table["near"] = table["x"] + rng.normal(0, 0.01, 200)
    model = fitline.fit(table, "y", degree=1)
    rows = pd.DataFrame({"NEAR": [0, 9, -1, 0, 0], "kind": ["a", "a", "a", "z", "C"], "x": [0, 9, 1, 0, np.nan]})
    predicted = model.predict_table(rows)
    assert predicted.columns == ["NEAR", "kind", "x", "prediction", "lower", "upper", "flag"]
    assert predicted["flag"].to_list() == [
        None,
        "out of range: x; out of range: near",
        "unseen combination",
        "unseen category: kind",
        "missing value: x",
    ]
    assert predicted["prediction"][3] == pytest.approx(1 + 3 * (table["kind"] == "c").mean())
    with pytest.raises(InputError, match=r"needs the column.*'near'"):
        model.predict(rows.drop(columns="NEAR"))


def test_only_calendar_parts_that_repeat_are_used():
    year = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=13, freq="MS"), "y": 100 + 10.0 * np.arange(13)})
    assert fitline.fit(year[:12], "y", degree=1).predict(year)[-1] == pytest.approx(220, abs=0.5)
    hours = pd.date_range("2020-01-01", periods=500, freq="h")
    assert fitline.fit(pd.DataFrame({"at": hours, "y": np.sin(hours.hour / 4)}), "y", degree=1).cv_r2 == pytest.approx(
        1
    )


def test_a_rare_category_gets_wide_intervals(rng):
    frame = pd.DataFrame({"x": rng.uniform(-3, 3, 2000), "g": ["rare"] * 2 + ["a", "b"] * 999})
    model = fitline.fit(frame.assign(y=frame["x"] ** 2 + rng.normal(size=2000)), "y")
    usual, rare = np.ptp(model.predict_interval(pd.DataFrame({"x": 2.5, "g": ["a", "rare"]})), axis=0)
    assert rare > 1.3 * usual


def test_labels_that_are_numbers(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 3)))
    assert fitline.fit(frame, 2, degree=1).to_dict()["features"] == ["0", "1"]
    frame[0] = ["1.1", "1.10", "2.0"] * 10
    assert list(coefficients(fitline.fit(frame, 2, degree=1, categorical=0)))[1:3] == ["0=1.10", "0=2"]


def test_letter_case_counts_where_the_target_says_so(table, rng):
    table["gene"], table["smokes"] = rng.choice(["AA", "Aa", "aa"], 200), rng.choice(["Yes", "yes ", "YES", "no"], 200)
    table["y"] += table["gene"].map({"AA": 0, "Aa": 5, "aa": 10}) + 2 * (table["smokes"] != "no")
    found = coefficients(fitline.fit(table, "y", degree=1))
    assert (found["gene=Aa"], found["gene=aa"]) == (5, 10)
    assert [found[name] for name in found if name.startswith("smokes")] == [2]


def test_of_two_names_for_one_thing_the_more_useful_is_kept(table, rng):
    city = rng.integers(0, 12, 200)
    table = table.assign(city=[f"C{i}" for i in city], code=1000 + 7 * city, sort=table["kind"] + "!")
    model = fitline.fit(table.assign(y=table["y"] + 5 * np.cos(3 * city)), "y", degree=1)
    assert noted(model, "code (another name for city), sort (another name for kind)")
    assert model.cv_r2 == pytest.approx(1)


@pytest.mark.parametrize("name", ["rownames", "Order", "instant", "anything"])
def test_a_counter_of_sorted_rows_is_left_out(rng, name):
    frame = pd.DataFrame({name: range(1, 201), "x": rng.normal(size=200), "y": np.sort(rng.normal(size=200))})
    for rows in frame, frame.sample(frac=0.8, random_state=0):
        assert fitline.fit(rows, "y").to_dict()["features"] == ["x"]
    assert fitline.fit(frame.rename(columns={name: "day"}), "y").to_dict()["validation"] == "on later day"


def test_a_column_that_counts_and_causes_is_kept(rng):
    frame = pd.DataFrame({"x": range(1, 41), "z": rng.uniform(size=40)}).eval("y = 5 + 2 * x - z")
    assert coefficients(fitline.fit(frame, "y", degree=1)) == {"intercept": 5, "x": 2, "z": -1}


def test_a_column_of_ones_is_the_intercept_of_a_fit_with_none(table):
    model = fitline.fit(table.assign(one=1), "y", degree=1, intercept=False)
    assert coefficients(model) == {"one": 1, "x": 2, "kind=b": 0, "kind=c": 3}
    assert "R² (uncentred)" in str(model.summary())


@pytest.mark.parametrize("form", ["zone", "offsets"])
def test_the_calendar_follows_the_local_clock(form):
    times = pd.date_range("2021-02-01", periods=24 * 90, freq="h", tz="America/New_York")
    elapsed = (times - times[0]).total_seconds() / 1e6
    frame = pd.DataFrame({"at": times, "y": np.sin(times.hour) + (times.day_of_week > 4) + elapsed})
    written = frame.assign(at=times.astype(str))
    model = fitline.fit(frame if form == "zone" else written, "y", degree=1)
    for rows in frame, written, *([frame.assign(at=times.tz_convert("UTC"))] if form == "zone" else []):
        assert_allclose(model.predict(rows), frame["y"], atol=1e-8)


@pytest.mark.parametrize("disguise", [np.log, lambda y: y.mask(y.index % 3 == 0)])
def test_a_leak_cannot_hide_behind_a_logarithm_or_gaps(table, rng, disguise):
    table["y"] = np.exp(table["y"] + rng.normal(size=200))
    assert noted(fitline.fit(table.assign(leak=disguise(table["y"])), "y", degree=1), "leak all but equals the target")


@pytest.mark.parametrize("option", ["log_target", "intercept", "shuffle"])
def test_a_switch_takes_only_true_or_false(table, option):
    with pytest.raises(InputError, match=f"{option} must be True or False"):
        fitline.fit(table, "y", **{option: "no"})


def test_letter_case_counts_where_only_slopes_differ(table, rng):
    table["gene"] = rng.choice(["BB", "Bb", "bb"], 200)
    table["y"] += table["x"] * table["gene"].map({"BB": 3, "Bb": 0, "bb": -3})
    assert fitline.fit(table, "y").cv_r2 == pytest.approx(1)


def test_a_column_that_dropped_rows_leave_constant_is_left_out(table):
    model = fitline.fit(table.assign(flag=np.where(table.index % 5, "yes", None)), "y", degree=1, missing="drop")
    assert noted(model, "flag (constant)")
