"""An update never loses or spoils a model."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import InputError


@pytest.fixture
def rows(rng):
    def draw(n, **columns):
        frame = pd.DataFrame({"x": rng.normal(size=n), "kind": rng.choice(["a", "b"], n), "c": 3.0, "site": "north"})
        frame = frame.assign(**columns)
        effects = 10 * (frame.kind == "new") + (frame.kind == "b") + 4 * frame.c - 6 * (frame.site == "south")
        return frame.assign(y=2 * frame.x.fillna(5) + effects + rng.normal(0, 0.5, n))

    return draw


@pytest.mark.parametrize(
    "spoil", [lambda y: y * 1000, lambda y: y + 5, lambda y: y.mask(y.index == 7, 1e4), lambda y: y[::-1].to_numpy()]
)
def test_rows_that_the_model_does_not_describe_are_refused(cli, rows, spoil):
    fitline.fit(rows(500), "y").save("m.json")
    before, new = Path("m.json").read_bytes(), rows(100)
    new.assign(y=spoil(new.y)).to_csv("new.csv", index=False)
    assert "--force" in cli("update", "m.json", "new.csv", code=2).err
    assert Path("m.json").read_bytes() == before


def test_a_forced_update_is_judged_as_it_is(cli, rows):
    fitline.fit(rows(500), "y").save("m.json")
    rows(100).eval("y = y * 1000").to_csv("new.csv", index=False)
    found = cli("update", "m.json", "new.csv", "--force", "--json")
    assert found["verdict"] in ("no_signal", "weak")
    assert found["cv_r2"] < 0.05
    assert found["cv_rmse"] > 3000


@pytest.mark.parametrize("count", [1, 30, 5000])
def test_scores_describe_the_updated_model(rng, count):
    X = rng.normal(size=(26_000, 30))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=X.sum(axis=1) + rng.normal(0, 4, 26_000))
    grown = fitline.fit(frame[:300], "y", degree=1).update(frame[300 : 300 + count])
    whole = fitline.fit(frame[: 300 + count], "y", degree=1)
    assert (grown.cv_r2, grown.verdict) == (pytest.approx(whole.cv_r2, abs=0.025), whole.verdict)
    assert grown.to_dict()["cv_rmse"] == pytest.approx(whole.to_dict()["cv_rmse"], rel=0.04)


def test_rows_beyond_the_range_and_noisier_rows_are_welcome(rng):
    def frame(low, high, noise):
        x = rng.uniform(low, high, 300)
        return pd.DataFrame({"x": x, "y": 10 * np.log(x) + rng.normal(0, noise, 300)})

    model = fitline.fit(frame(1, 5, 0.3), "y").update(frame(5, 8, 0.3)).update(frame(1, 8, 0.9))
    assert model.score(frame(1, 8, 0)) > 0.99


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(
    ("change", "term"),
    [
        ({"kind": ["new", "a"] * 50}, "kind=new"),
        ({"c": np.linspace(0, 9, 100)}, "c"),
        ({"site": ["north", "south"] * 50}, "site=south"),
        ({"x": [np.nan, *np.linspace(-1, 1, 9)] * 10}, "x missing"),
    ],
)
def test_what_an_update_brings_is_learned(rows, tmp_path, degree, change, term):
    old, new = rows(400), rows(100, **change)
    fitline.fit(old, "y", degree=degree).save(tmp_path / "m.json")
    fitline.load(tmp_path / "m.json").update(new).save(tmp_path / "m.json")
    grown, both = fitline.load(tmp_path / "m.json"), pd.concat([old, new])
    whole = fitline.fit(both, "y", degree=degree)
    assert_allclose(grown.predict(both), whole.predict(both), atol=0.02 if "x" in change else 1e-8)
    assert f"It brought new terms: {term}." in grown.notes
    assert f"{term.partition('=')[0]} (constant)" not in " ".join(grown.notes)
    assert not grown.extrapolates(both).any()
    assert grown.cv_r2 == pytest.approx(whole.cv_r2, abs=0.01)


def test_a_new_month_is_learned(rng):
    days = pd.date_range("2020-01-01", periods=240)
    frame = pd.DataFrame({"day": days, "y": 9.0 * (days.month == 8) + rng.normal(size=240)})
    grown = fitline.fit(frame[:200], "y", degree=1).update(frame[200:])
    assert_allclose(grown.predict(frame), fitline.fit(frame, "y", degree=1).predict(frame), atol=1e-8)


def test_rows_are_not_counted_twice(cli, rows):
    first, second = rows(300), rows(50)
    for name, frame in {"a": first, "b": second, "shuffled": second[::-1], "both": pd.concat([first, rows(9)])}.items():
        frame.to_csv(f"{name}.csv", index=False)
    cli("fit", "a.csv", "--target", "y", "--model", "m.json")
    cli("update", "m.json", "b.csv")
    for name in "a", "b", "shuffled", "both":
        assert "count them twice" in cli("update", "m.json", f"{name}.csv", code=2).err
    rows(20).to_csv("c.csv", index=False)
    assert "twice" in cli("update", "m.json", "c.csv", "c.csv", code=2).err
    assert cli("update", "m.json", "b.csv", "--force", "--json")["rows_used"] == 400


def test_fresh_rows_of_few_values_are_not_taken_for_old_ones(rng):
    def frame():
        return pd.DataFrame({"x": rng.integers(0, 3, 100), "y": rng.integers(0, 2, 100)})

    model = fitline.fit(frame(), "y", degree=1)
    for _ in range(10):
        model = model.update(frame())
    assert model.rows == 1100


def test_of_several_updates_at_once_none_is_lost_in_silence(rows, tmp_path):
    path = tmp_path / "m.json"
    fitline.fit(rows(200), "y", degree=1).save(path)
    updates = [fitline.load(path).update(rows(10)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        errors = [future.exception() for future in [pool.submit(each.save, path) for each in updates]]
    assert errors.count(None) == 1
    assert all(isinstance(error, InputError) and "has changed" in str(error) for error in errors if error)
    saved = updates[errors.index(None)]
    saved.update(rows(10)).save(path)
    assert fitline.load(path).rows == 220
    assert list(tmp_path.iterdir()) == [path]


def test_python_keeps_the_notes(rows):
    model, new = fitline.fit(rows(200), "y", degree=1), rows(20)
    assert "Dropped 1 row with no value for y." in model.update(new.assign(y=new.y.mask(new.index == 3))).notes
    with pytest.warns(fitline.DataWarning, match="20 row.*unseen category: kind"):
        model.predict(new.assign(kind="other"))


def test_many_further_rows_can_show_a_curve_or_a_series(rng):
    x = rng.uniform(0, 10, 3030)
    frame = pd.DataFrame({"x": x, "y": 2 * x + 0.1 * (x - 5) ** 2 + rng.normal(0, 0.5, 3030)})
    grown = fitline.fit(frame[:12], "y", degree=1).update(frame[12:])
    assert (grown.verdict, grown.next_step[:21]) == ("underfit", "Raise the degree to 2")
    frame = pd.DataFrame({"day": range(1000), "y": rng.normal(size=1000).cumsum()})
    for shuffle, validation in (False, "on later day"), (True, "5 folds"):
        grown = fitline.fit(frame[:14], "y", degree=1, shuffle=shuffle).update(frame[14:], force=True)
        assert grown.to_dict()["validation"] == validation


def test_a_model_that_has_outgrown_its_search_says_so(rows):
    model = fitline.fit(rows(100), "y")
    steps = [(model := model.update(rows(30))).next_step for _ in range(4)]
    assert steps[0] == "Use it."
    assert steps[-1].startswith("Fit all the rows again")


def test_an_exact_or_constant_start_leaves_no_trace_in_the_scores(rng):
    x = rng.uniform(0, 10, 550)
    frame = pd.DataFrame({"x": x, "y": 2 * x})
    assert fitline.fit(frame[:50], "y").update(frame[50:]).to_dict()["cv_rmse"] < 1e-12
    flat = fitline.fit(frame[:50].assign(y=1), "y", degree=1)
    assert flat.update(frame[50:].assign(y=1)).verdict == "no_signal"
    grown = flat.update(frame[50:], force=True)
    assert grown.cv_r2 == pytest.approx(grown.train_r2, abs=0.02)


def test_a_new_level_does_not_excuse_a_wild_target(rows):
    with pytest.raises(InputError, match="does not describe"):
        fitline.fit(rows(200), "y").update(rows(1, kind="new").eval("y = y * 1000"))


def test_gaps_in_a_further_column_drop_their_rows_where_gaps_do(rows):
    new = rows(20, c=np.linspace(0, 9, 20))
    assert fitline.fit(rows(100), "y", missing="drop").update(new.assign(c=new.c.mask(new.index < 5))).rows == 115
