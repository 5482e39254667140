"""Absorbed effects, against pyfixest and the full 0/1 fit."""

import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fitline
from fitline import InputError

pytestmark = pytest.mark.filterwarnings("ignore::fitline.DataWarning", "ignore:.*singleton")
ERRORS = {
    "classical": ({}, {"vcov": "iid"}),
    "robust": ({"errors": "robust"}, {"vcov": "hetero"}),
    "by the effects": ({"group": "firm"}, {"vcov": {"CRV1": "firm"}}),
    "by nests of them": ({"group": "industry"}, {"vcov": {"CRV1": "industry"}}),
    "across them": ({"group": "lot"}, {"vcov": {"CRV1": "lot"}}),
    "in time": ({"time": "day"}, {"vcov": "NW", "vcov_kwargs": {"time_id": "day", "lag": 5}}),
}


@pytest.mark.parametrize(("absorbed", "weight"), [("firm", None), ("firm + year", "w"), ("firm + year + kind", None)])
@pytest.mark.parametrize("errors", ERRORS)
def test_estimates_errors_and_the_within_score_are_pyfixests(panel, rng, absorbed, weight, errors):
    rows, (options, theirs) = panel.assign(lot=panel.index % 31, day=rng.permutation(len(panel))), ERRORS[errors]
    formula = f"y ~ x + log(z) | {absorbed}"
    expected, model = (
        pyfixest.feols(formula, rows, weights=weight, **theirs),
        fitline.fit(rows, formula=formula, weight=weight, **options),
    )
    summary = model.summary()
    found = np.c_[summary.coef, summary.std_error, summary.lower][1:]
    assert_allclose(found, expected.tidy()[["Estimate", "Std. Error", "2.5%"]], rtol=1e-6)
    dummies = (
        smf.wls(f"y ~ {terms}C({absorbed.replace(' + ', ') + C(')})", rows, weights=rows.w if weight else 1.0)
        for terms in ("x + np.log(z) + ", "")
    )
    full, bare = (each.fit() for each in dummies)
    assert model.to_dict()["within_r2"] == pytest.approx(1 - full.ssr / bare.ssr)
    assert model.train_r2 == pytest.approx(full.rsquared)
    assert_allclose(model.predict(rows), full.fittedvalues, rtol=1e-8)
    assert model.to_dict()["singletons"] == 3


def firms(rng, count, rows):
    effects = rng.normal(size=count).repeat(rows)
    x = effects + rng.normal(size=len(effects))
    labels = np.char.add("f", np.arange(count).repeat(rows).astype(str))
    return pd.DataFrame({"firm": labels, "x": x, "y": x + 3 * effects + rng.normal(size=len(x))})


@pytest.mark.parametrize(("count", "degree"), [(600, 1), (600, 2), (30_000, 1)])
def test_a_plain_fit_absorbs_a_large_category_by_itself(rng, count, degree):
    rows = firms(rng, count, 5)
    expected = pyfixest.feols("y ~ x" + " + I(x**2)" * (degree - 1) + " | firm", rows, vcov="iid")
    model = fitline.fit(rows, "y", degree=degree)
    assert_allclose(np.c_[model.summary().coef, model.summary().std_error][1:], np.c_[expected.coef(), expected.se()])
    assert (model.degree, model.to_dict()["absorbed"]) == (degree, [{"column": "firm", "levels": count}])
    assert fitline.fit(rows, formula="y ~ x + firm").summary().coef[1] == pytest.approx(1, abs=0.1)


def test_its_score_and_intervals_hold_for_known_levels_and_others_are_flagged(rng, tmp_path):
    rows = firms(rng, 800, 8)
    known, fresh = rows[rows.index % 8 < 4], rows[rows.index % 8 >= 4]
    fitline.fit(known, "y", absorb="firm").save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    assert model.cv_r2 == pytest.approx(model.score(fresh), abs=0.015)
    for table, flag in (fresh, None), (fresh.assign(firm="new"), "unseen category: firm"):
        predicted = model.predict_table(table).to_pandas()
        assert np.mean((predicted.lower <= predicted.y) & (predicted.y <= predicted.upper)) == pytest.approx(
            0.95, abs=0.02
        )
        assert np.mean(predicted.flag.fillna("") == (flag or "")) > 0.99
    with pytest.raises(InputError, match="absorbed effects"):
        model.update(fresh)


def test_a_column_that_the_effects_explain_is_named_and_spoils_nothing(panel):
    rows = panel.assign(size=panel.industry * 1.7, age=panel.year - panel.industry, twice=2 * panel.x + panel.industry)
    model = fitline.fit(rows, "y", features="size,x,age,twice,z", absorb="firm,year", group="firm")
    summary, expected = model.summary(), pyfixest.feols("y ~ x + z | firm + year", rows, vcov={"CRV1": "firm"})
    assert summary.identifiable[1:].tolist() == [False, True, False, False, True]
    assert_allclose(np.c_[summary.coef, summary.std_error][[2, 5]], np.c_[expected.coef(), expected.se()], rtol=1e-6)
    assert any("wholly explain size, age, twice" in note for note in model.notes)


def test_files_that_are_streamed_give_the_same_model(panel, cli, tmp_path, monkeypatch):
    expected = fitline.fit(panel, "y", features="x,kind", absorb="firm,year", group="industry", weight="w")
    monkeypatch.setattr("fitline.features.profile.sample_size", lambda _: 300)
    monkeypatch.setattr("fitline.core.subsets._MOST_HELD_CELLS", 0)
    for part in range(3):
        panel[part::3].to_csv(f"part{part}.csv", index=False)
    flags = "--target y --features x,kind --absorb firm,year --group industry --weight w --model m.json --report r.html"
    screen = cli("fit", "part*.csv", *flags.split()).out
    assert "Absorbed: firm (63 levels), year (12 levels)" in screen
    model = fitline.load("m.json")
    assert_allclose(model.summary().std_error, expected.summary().std_error, rtol=1e-8)
    assert_allclose(model.predict(panel), expected.predict(panel), rtol=1e-8)


def test_ids_are_never_merged(rng):
    rows, numbers = firms(rng, 30, 5), np.arange(30).repeat(5)
    cased = rows.assign(firm=["Kk"[each % 2] + str(each // 2) for each in numbers])
    assert fitline.fit(cased, formula="y ~ x | firm").to_dict()["absorbed"][0]["levels"] == 30
    with pytest.raises(InputError, match="too long to tell apart"):
        fitline.fit(rows.assign(firm=numbers + 10**18), formula="y ~ x | firm")
