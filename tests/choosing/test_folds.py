"""Folds respect the data unasked, so that a score is one that fresh rows bear out."""

import numpy as np
import pandas as pd
import pytest

import fitline
from fitline import InputError, LinearRegression, PolynomialRegressionCV, diagnose


def draws(count):
    return map(np.random.default_rng, range(count))


def validation(model):
    return model.to_dict()["validation"]


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("replicates", [3, 25])
def test_replicates_of_a_calibration_line_give_the_line(labelled, replicates):
    x, degrees = np.repeat([0, 1, 2, 5, 10, 20], replicates), []
    for rng in draws(15):
        y = 2 + 3 * x + rng.normal(0, 0.5, 6).repeat(replicates) + rng.normal(0, 0.02, len(x))
        rows = pd.DataFrame({"x": x, "y": y})
        model = fitline.fit(rows.assign(label=[f"L{v}" for v in x]) if labelled else rows, "y")
        assert model.predict(pd.DataFrame({"x": [15]})) == pytest.approx(47, abs=2)
        assert validation(model) == "4 folds, replicates together"  # the two ends always train
        degrees.append(model.degree)
    assert degrees.count(1) >= 12


def test_replicates_of_a_curve_give_the_curve(rng):
    x = np.repeat([0, 1, 2, 5, 10, 20], 3)
    model = PolynomialRegressionCV().fit(x[:, None], 3 * x - 0.1 * x**2 + rng.normal(0, 0.05, 18))
    assert model.degree_ == 2


@pytest.mark.parametrize("columns", ["numbers", "text"])
def test_copies_of_noise_have_no_signal(columns):
    verdicts = []
    for rng in draws(10):
        rows = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcy"))
        if columns == "text":
            rows = rows[["y"]].assign(a=rng.choice(list("abcdefghijklmnopqrst"), 60))
        verdicts.append(fitline.fit(pd.concat([rows] * 5).assign(id=range(300)), "y").verdict)
    assert verdicts.count("no_signal") >= 9


@pytest.mark.parametrize("design", ["ratings", "doses", "two categories", "many levels", "zeros", "gaps"])
def test_points_that_fresh_rows_share_are_not_held_out_whole(rng, design):
    def rows(n):
        x = {
            "ratings": rng.integers(1, 6, n),
            "doses": rng.choice([0, 3, 6, 9], n),
            "zeros": np.where(rng.random(n) < 0.5, 0, rng.uniform(5, 6, n)),
        }.get(design, rng.integers(0, 4 if design == "two categories" else 50, n))
        y = 3 * np.cos(2.5 * np.round(x)) + rng.normal(size=n)
        if design == "gaps":
            x = np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n))
            y = np.nan_to_num(x, nan=6) + rng.normal(size=n)
        if design == "two categories":
            return pd.DataFrame({"a": np.where(x % 2, "u", "v"), "b": np.where(x // 2, "u", "v"), "y": y})
        return pd.DataFrame({"x": [f"L{v}" for v in x] if design == "many levels" else x, "y": y})

    model = fitline.fit(rows(1000), "y")
    assert model.cv_r2 == pytest.approx(model.score(rows(20_000)), abs=0.04)
    assert model.cv_r2 > 0.3


@pytest.mark.parametrize("runs", [1, 8])
def test_no_curve_swings_between_doses(rng, runs):
    def response(dose):
        return 2 * dose / (3 + dose)

    dose = np.tile(0.05 * 2.0 ** np.array([0, 2, 3, 4, 5, 6, 7, 8]), 2 * runs)
    rows = pd.DataFrame({"dose": dose, "run": np.arange(len(dose)) // 16})
    model = fitline.fit(rows.assign(y=response(dose) + rng.normal(0, 0.02, len(dose))), "y")
    between = pd.DataFrame({"dose": np.linspace(0.05, 12.8, 50), "run": 0})
    assert abs(model.predict(between) - response(between.dose)).max() < 0.25


def test_the_remedy_for_a_swinging_curve_is_named(rng):
    dose = rng.choice([0, 1, 10, 100], 400)
    rows = pd.DataFrame({"dose": dose, "y": np.log1p(dose) ** 0.5 + rng.normal(0, 0.1, 400)})
    model = fitline.fit(rows, "y", method="polynomial")
    assert (model.verdict, 'categorical="dose"' in model.next_step) == ("underfit", True)


def walk(rng, n):
    return pd.DataFrame({"month": pd.date_range("1990", periods=n, freq="MS"), "y": rng.normal(size=n).cumsum()})


def test_a_random_walk_is_scored_on_later_rows_and_its_intervals_widen():
    covered, verdicts = [], []
    for rng in draws(20):
        rows = walk(rng, 216)
        model = fitline.fit(rows[:180], "y")
        assert validation(model) == "on later month"
        lower, upper = model.predict_interval(rows[180:])
        assert (np.diff((upper - lower)[::12]) > 0).all()
        covered.append(np.mean((lower < rows.y[180:]) & (rows.y[180:] < upper)))
        verdicts.append(model.verdict)
    assert np.mean(covered) > 0.9
    assert verdicts.count("good") <= 3


@pytest.mark.parametrize("order", ["unit", "year"])
def test_a_panel_is_a_series(rng, order):
    rows = pd.DataFrame({"unit": np.repeat([f"U{i}" for i in range(20)], 30), "year": np.tile(range(1990, 2020), 20)})
    rows = rows.assign(y=rng.normal(size=(20, 30)).cumsum(axis=1).ravel()).sort_values(order, kind="stable")
    assert validation(fitline.fit(rows, "y")) == "on later year"


def test_seasons_that_the_model_lacks_make_a_series(rng):
    rows = pd.DataFrame({"time": np.arange(80) / 4, "y": np.tile([3, -1, -3, 1], 20) + rng.normal(size=80)})
    assert validation(fitline.fit(rows.eval("y = y + time"), "y")) == "on later time"


def test_a_series_in_any_target_counts(rng):
    X, Y = pd.DataFrame({"day": range(200)}), np.c_[rng.normal(size=200), rng.normal(size=200).cumsum()]
    assert {PolynomialRegressionCV().fit(X, each).validation_ for each in (Y, Y[:, ::-1])} == {"on later day"}


def test_a_degree_that_is_too_low_makes_no_series(rng):
    t = np.linspace(0, 6, 100)
    model = fitline.fit(pd.DataFrame({"t": t, "y": np.sin(t) + rng.normal(0, 0.1, 100)}), "y", degree=1)
    assert (validation(model), model.verdict) == ("5 folds", "underfit")


def test_shuffle_overrides_a_series(rng, cli):
    walk(rng, 180).to_csv("walk.csv", index=False)
    assert "use --shuffle" in " ".join(cli("fit", "walk.csv", "--target", "y").out.split())
    assert "shuffle=True" in fitline.fit("walk.csv", "y").notes[-1]
    assert cli("fit", "walk.csv", "--target", "y", "--shuffle", "--json")["validation"] == "5 folds"
    with pytest.raises(InputError, match="--time and --shuffle"):
        fitline.fit("walk.csv", "y", time="month", shuffle=True)


def test_dated_rows_with_independent_errors_are_shuffled():
    for rng in draws(8):
        rows = walk(rng, 180).assign(y=np.arange(180) / 30 + rng.normal(size=180))
        assert validation(fitline.fit(rows, "y")) == "5 folds"


def test_a_parabola_in_time_has_one_score(rng):
    t = np.arange(200)
    y = (t - 100) ** 2 + rng.normal(0, 50, 200)
    found = fitline.fit(pd.DataFrame({"t": t, "y": y}), "y", time="t").to_dict()
    assert found["cv_r2"] == pytest.approx(1 - found["cv_rmse"] ** 2 / y[100:].var())
    assert found["cv_r2"] > 0.999


def test_the_rule_beyond_the_range_is_chosen_by_the_edges(rng):
    square = fitline.fit(pd.DataFrame({"x": range(8), "y": np.arange(8) ** 2}), "y")
    assert square.predict(pd.DataFrame({"x": [10]})) == pytest.approx(100)
    assert "the curve is followed" in str(square)
    x = rng.uniform(-2, 2, (200, 1))
    for curve, rule in (np.square, "polynomial"), (np.abs, "linear"), (lambda x: np.sin(2 * x), "linear"):
        assert PolynomialRegressionCV().fit(x, curve(x[:, 0]) + rng.normal(0, 0.2, 200)).extrapolation_ == rule


def test_a_real_signal_that_explains_little_is_weak(rng):
    x = rng.normal(size=5000)
    y = 0.15 * x + rng.normal(size=5000)
    assert fitline.fit(pd.DataFrame({"x": x, "y": y}), "y").verdict == "weak"
    assert diagnose(LinearRegression(), x[:, None], y).verdict == "weak"
    assert diagnose(LinearRegression(), x[:, None], y + x).verdict == "good"


def test_the_verdict_describes_the_fit_of_all_rows_and_not_of_the_sample(rng, monkeypatch):
    monkeypatch.setattr("fitline.features.profile.sample_size", lambda columns: 500)
    X = rng.normal(size=(40_000, 60))
    rows = pd.DataFrame(X).add_prefix("x").assign(y=X.sum(axis=1) + rng.normal(0, 8, 40_000))
    assert fitline.fit(rows[:500], "y", degree=1).verdict == "needs_more_data"
    for options in {}, {"degree": 1}, {"ridge": 2.0}:
        model = fitline.fit(rows[:20_000], "y", **options)
        assert (model.verdict, model.cv_r2) == ("good", pytest.approx(model.score(rows[20_000:]), abs=0.02))
        assert model.ridge == options.get("ridge", model.ridge)


@pytest.mark.parametrize("differing", ["source", "exported"])
def test_copies_that_differ_in_one_column_stay_together(rng, differing):
    rows = pd.DataFrame(rng.normal(size=(80, 4)), columns=list("abcy"))
    stamps = list("pqrs") if differing == "source" else pd.date_range("2024", periods=4)
    model = fitline.fit(pd.concat([rows.assign(**{differing: stamp}) for stamp in stamps]), "y")
    assert (validation(model), model.verdict) == ("5 folds, copies together", "no_signal")


def test_rounded_values_are_no_copies(boston):
    assert PolynomialRegressionCV([1]).fit(*boston).validation_ == "5 folds"


@pytest.mark.parametrize("form", ["as weighed", "numbered"])
def test_replicates_that_are_not_quite_equal_stay_together(form):
    x = np.repeat([1, 2, 5, 10, 20, 50, 100], 3)
    for rng in draws(8):
        rows = pd.DataFrame(
            {"x": x * rng.normal(1, 1e-3, 21)} if form == "as weighed" else {"x": x, "rep": [1, 2, 3] * 7}
        )
        model = fitline.fit(rows.assign(y=2 + 3 * x + rng.normal(0, 0.5, 7).repeat(3) + rng.normal(0, 0.02, 21)), "y")
        assert model.predict(pd.DataFrame({"x": [75], "rep": 2})) == pytest.approx(227, abs=4)


@pytest.mark.parametrize("time", [np.repeat(np.arange(0, 48, 2.0), 3), np.arange(0, 48, 0.5)])
def test_the_smooth_course_of_an_experiment_is_no_series(rng, time):
    truth = 100 * (np.exp(-0.1 * time) - np.exp(-0.8 * time))
    rows = pd.DataFrame({"time": time, "y": truth + rng.normal(size=len(time))})
    assert fitline.fit(rows, "y").score(rows.assign(y=truth)) > 0.95


@pytest.mark.parametrize("layout", ["year", "yyyymm", "elapsed_s"])
def test_usual_ways_to_write_a_time(rng, layout):
    year, month = 2000 + np.arange(144) // 12, 1 + np.arange(144) % 12
    columns = {"year": {"year": year, "month": month}, "yyyymm": {"yyyymm": 100 * year + month}}
    rows = pd.DataFrame(columns.get(layout, {"elapsed_s": 5.0 * np.arange(144)}))
    assert validation(fitline.fit(rows.assign(y=rng.normal(size=144).cumsum()), "y")) == f"on later {layout}"
