"""The adaptive model in a table's automatic fit."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import InputError

pytestmark = pytest.mark.filterwarnings("ignore::fitline.DataWarning")


def curved(rng, n, towns="abc"):
    rows = pd.DataFrame({"x": rng.uniform(0, 10, n), "z": rng.normal(size=n), "town": rng.choice(list(towns), n)})
    rise = rows.town.map({"a": 0, "b": 1, "c": 2, "d": 5})
    return rows.assign(y=20 + 2 * np.sin(2 * rows.x) + abs(rows.z) + rise + rng.normal(0, 0.3, n))


def by_level(rng, n, effects):
    codes = [rng.integers(len(each), size=n) for each in effects]
    rows = pd.DataFrame({f"c{j}": np.char.add("shop ", each.astype(str)) for j, each in enumerate(codes)})
    total = sum(each[own] for each, own in zip(effects, codes, strict=True))
    x = total + rng.normal(size=n)  # so a fit that pooled the levels would get its slope wrong
    return rows.assign(x=x, y=x + total + rng.normal(size=n))


@pytest.mark.parametrize(("degree", "n", "k"), [(1, 40, 1), (1, 300, 4), (2, 150, 1)])
def test_a_simple_equation_stays_one(degree, n, k):
    kept = 0
    for rng in map(np.random.default_rng, range(20)):
        rows = pd.DataFrame(rng.uniform(0, 5, (n, k))).add_prefix("x")
        model = fitline.fit(rows.assign(y=10 + (rows**degree).sum(axis=1) + rng.normal(size=n)), "y")
        kept += (model.method, model.degree) == ("polynomial", degree) and "y = " in str(model)
    assert kept >= 18


def test_levels_cross_with_levels(rng):
    rows = pd.DataFrame({"a": rng.choice(["u", "v"], 400), "b": rng.choice(["p", "q"], 400)})
    model = fitline.fit(rows.assign(y=5.0 * ((rows.a == "u") != (rows.b == "p")) + rng.normal(size=400)), "y")
    assert (model.verdict, model.cv_r2) == ("good", pytest.approx(0.86, abs=0.03))
    assert np.diff(np.diff(model.components[0].effect, axis=0)) == pytest.approx(-10, abs=0.6)


def test_its_scores_and_intervals_hold_on_fresh_rows_among_useless_columns():
    found = []
    for rng in map(np.random.default_rng, range(6)):
        rows = curved(rng, 2300).join(pd.DataFrame(rng.normal(size=(2300, 12))).add_prefix("noise"))
        rows["y"] += rng.normal(size=2300)
        model, fresh = fitline.fit(rows[:300], "y", method="adaptive"), rows[300:]
        lower, upper = model.predict_interval(fresh)
        found.append([model.cv_r2 - model.score(fresh), np.mean((lower <= fresh.y) & (fresh.y <= upper))])
    optimism, coverage = np.mean(found, axis=0)
    assert -0.05 < optimism < 0.01
    assert 0.935 < coverage < 0.975


def test_the_screen_the_json_and_the_report_describe_it(rng, cli, tmp_path):
    curved(rng, 500).replace({"town": {"c": "<b>$c$"}}).to_csv("t.csv", index=False)
    screen = cli("fit", "t.csv", "--target", "y", "--model", "m.json", "--report", "r.html").out
    assert "[adaptive]" in screen
    assert cli("show", "m.json").out == screen
    found = cli("show", "m.json", "--json")
    assert (found["method"], found["adaptive_score"]["cv_r2"]) == ("adaptive", found["cv_r2"])
    assert found["cv_r2"] > max(row["cv_r2"] for row in found["scores_by_degree"])
    assert len(found["coefficients"]) == found["terms"] + 1
    assert f"P{found['degree']}(" in json.dumps(found["coefficients"])
    assert [each["columns"] for each in found["components"][:3]] == [["x"], ["town"], ["z"]]
    assert found["components"][1]["values"] == [["<b>$c$", "a", "b"]]
    page = (tmp_path / "r.html").read_text()
    assert 'alt="Effect of town"' in page
    assert "<b>$c$" not in page


def test_a_flag_for_polynomials_rules_it_out(rng):
    rows = curved(rng, 200)
    for options in {"method": "polynomial"}, {"ridge": 1}, {"intercept": False}:
        assert fitline.fit(rows, "y", **options).to_dict()["adaptive_score"] is None
    with pytest.raises(InputError, match="--method adaptive cannot be combined with --degree"):
        fitline.fit(rows, "y", method="adaptive", degree=2)


@pytest.mark.parametrize(("n", "levels"), [(9000, [2000]), (6000, [200] * 5), (70_000, [3000, 400])])
def test_very_many_levels_each_get_their_own_effect(rng, tmp_path, n, levels):
    effects = [rng.normal(size=count) for count in levels]
    by_level(rng, n, effects).to_parquet(tmp_path / "t.parquet")
    fitline.fit(tmp_path / "t.parquet", "y").save(tmp_path / "m.json")
    model, fresh = fitline.load(tmp_path / "m.json"), by_level(rng, 3000, effects)
    noise_alone = 1 - 1 / fresh.y.var()
    assert model.score(fresh) > noise_alone - 0.07
    assert model.cv_r2 == pytest.approx(model.score(fresh), abs=0.03)
    lower, upper = model.predict_interval(fresh)
    assert np.mean((lower <= fresh.y) & (fresh.y <= upper)) == pytest.approx(0.955, abs=0.02)
    assert model.predict_table(fresh[:1].assign(c0="a new shop"))["flag"][0] == "unseen category: c0"
    assert (tmp_path / "m.json").stat().st_size < 1e6
    with pytest.raises(InputError, match="very many levels"):
        model.update(fresh)


def test_a_rare_level_with_a_far_effect_is_no_outlier_but_a_typo_is(rng):
    effects = rng.normal(size=500)
    effects[7] = 100
    rows = by_level(rng, 5000, [effects]).assign(x=rng.normal(size=5000))
    rows.loc[10, "y"] = 1e6
    assert [each.row for each in fitline.fit(rows, "y").outliers] == [11]
    kept = fitline.fit(rows, "y", keep_outliers=True)
    assert (kept.verdict, kept.outliers[0].row) == ("suspect_rows", 11)


def test_a_wild_row_outside_the_sample_shows_in_the_score(rng):
    rows = curved(rng, 120_000)
    rows.loc[4, "y"] = 1e4
    model = fitline.fit(rows, "y", keep_outliers=True, method="adaptive")
    assert model.cv_r2 < 0.1


def test_an_update_takes_far_smaller_targets_on_the_logarithms_scale(rng):
    def prices(n, towns):
        rows = curved(rng, n, towns)
        return rows.assign(y=np.exp(rows.x / 3 + rows.z / 2 - 3 * (rows.town == "d") + rng.normal(0, 0.1, n)))

    model, cheap = fitline.fit(prices(300, "ab"), "y", method="adaptive"), prices(500, "d")
    assert model.update(prices(200, "ad")).score(cheap) > 0.9
    with pytest.raises(InputError, match="logarithm of its target, which cannot take the new rows' 0"):
        model.update(cheap.assign(y=0.0))


def test_an_update_learns_a_new_level_a_first_gap_and_a_constant_that_varies(rng, tmp_path):
    def later(n):
        rows = curved(rng, n, "abcd").assign(shift=rng.integers(2, size=n))
        is_gap = rng.random(n) < 0.1
        return rows.assign(y=rows.y + 3 * rows["shift"], z=rows.z.mask(is_gap))

    first = curved(rng, 400).assign(shift=0)
    fitline.fit(first, "y").save(tmp_path / "m.json")
    fitline.load(tmp_path / "m.json").update(later(400)).save(tmp_path / "m.json")
    model, fresh = fitline.load(tmp_path / "m.json"), later(2000)
    assert model.method == "adaptive"
    assert model.score(fresh) > 0.97
    assert model.score(first) > 0.95
    lower, upper = model.predict_interval(fresh)
    assert np.mean((lower <= fresh.y) & (fresh.y <= upper)) > 0.92
    with pytest.raises(InputError, match="does not describe"):
        model.update(fresh.assign(y=fresh.y * 1000))


def test_updates_in_parts_give_the_model_of_one(rng):
    model, further, fresh = fitline.fit(curved(rng, 300), "y"), curved(rng, 400), curved(rng, 50)
    at_once, in_parts = model.update(further), model.update(further[:150]).update(further[150:])
    assert_allclose(in_parts.predict(fresh), at_once.predict(fresh), rtol=1e-9)
    assert in_parts.cv_r2 == pytest.approx(at_once.cv_r2, abs=0.005)


@pytest.mark.parametrize(
    ("path", "value"), [(["terms", 0, 0], 10**6), (["blocks", 0, "input"], 9), (["blocks", 1, "knots"], [1.0])]
)
def test_a_damaged_file_is_refused_before_a_kernel_reads_it(rng, tmp_path, path, value):
    fitline.fit(curved(rng, 100), "y", method="adaptive").save(tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    document["predictor"][path[0]][path[1]][path[2]] = value
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        fitline.load(tmp_path / "m.json")
