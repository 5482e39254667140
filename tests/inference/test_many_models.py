"""`--by`, and `fitline compare`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.DataWarning")


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y", "features": "x,z", "degree": 1},
        {"target": "y", "features": "z", "degree": 4, "weight": "w"},
        {"target": "y", "features": "x,z", "degree": 1, "errors": "robust", "weight": "w"},
        {"formula": "log(y) ~ 0 + x + log(z)"},
    ],
)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_each_group_gets_the_model_that_its_rows_alone_would(panel, options, is_streamed, tmp_path, monkeypatch):
    expected = {str(year): fitline.fit(rows, **options) for year, rows in panel.groupby("year")}
    if is_streamed:
        monkeypatch.setattr("fitline.features.profile.sample_size", lambda _: 300)
        monkeypatch.setattr("fitline.core.subsets._MOST_HELD_CELLS", 0)
        monkeypatch.setattr("fitline.reading.frames.chunk_rows", lambda _: 200)
    fitline.fit(panel, by="year", **options).save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    for (year,), found in model.groups.group_by("group"):
        own, rows = expected[year].summary(), panel[panel.year == int(year)]
        assert found["term"].to_list() == own.names
        assert_allclose(found["estimate", "std_error", "p"], np.c_[own.coef, own.std_error, own.p], rtol=1e-8)
        assert (found["rows"][0], found["r2"][0]) == (len(rows), pytest.approx(own.r2))
        assert_allclose(model.predict(rows), expected[year].predict(rows), rtol=1e-9)


def test_a_small_group_or_a_term_that_a_group_lacks_stops_nothing(panel, cli):
    rows = panel[["industry", "x", "z", "y"]].assign(x=panel.x.mask(panel.industry == 0, 7.1))
    rows.to_csv("t.csv", index=False)
    found = cli(
        "fit", "t.csv", "--target", "y", "--by", "industry", "--model", "m.json", "--report", "r.html", "--json"
    )
    first, last = found["groups"][0], found["groups"][-1]
    expected = fitline.fit(rows[rows.industry == 0], "y", features="z", degree=1).summary().coef
    assert [each["estimate"] for each in first["coefficients"]] == [
        None,
        None,
        pytest.approx(expected[1]),
    ]
    assert (last["group"], last["rows"], last["r2"]) == ("20", 3, None)
    assert any("Too few rows to fit in 1 group" in note for note in found["notes"])
    fresh = pd.DataFrame({"industry": [20, 99, 1], "x": 0.0, "z": 1.0})
    predicted = fitline.load("m.json").predict_table(fresh)
    assert predicted["flag"].to_list() == ["no model for its group: industry"] * 2 + [None]
    assert_allclose(predicted["prediction"][:2], fitline.fit(rows, "y", features="x,z", degree=1).predict(fresh[:2]))


def test_its_score_and_intervals_hold_on_fresh_rows(rng):
    groups = np.arange(200).repeat(40)
    x, (slopes, noises) = rng.normal(size=8000), rng.uniform(0.5, 3, (2, 200))[:, groups]
    rows = pd.DataFrame({"g": groups, "x": x, "y": slopes * x * 2 + noises * rng.normal(size=8000)})
    model, fresh = fitline.fit(rows[::2], "y", by="g"), rows[1::2]
    lower, upper = model.predict_interval(fresh)
    assert np.mean((lower <= fresh.y) & (fresh.y <= upper)) == pytest.approx(0.95, abs=0.015)
    assert model.cv_r2 == pytest.approx(model.score(fresh), abs=0.025)


def test_models_are_set_side_by_side_and_names_stay_text(panel, cli):
    name = r"a|b_\input{c}%"
    rows = panel.rename(columns={"z": name})
    line = fitline.fit(rows, "y", degree=1, features=["x", name])
    line.save("line.json")
    fitline.fit(rows, formula="y ~ x + kind | firm", group="firm").save("effects.json")
    fitline.fit(rows, "y", features="x", method="adaptive").save("adaptive.json")
    files = "line.json", "effects.json", "adaptive.json"
    text, markdown, latex = (cli("compare", *files, "--format", form).out for form in ("text", "markdown", "latex"))
    slope, error = line.summary().coef[1], line.summary().std_error[1]
    for table in text, markdown, latex:
        assert all(part in table for part in (f"{slope:.4g}", f"({error:.4g})", "clustered by firm", "kind=b", "900"))
    assert r"| a\|b\_\\input{c}% |" in markdown
    assert r"a\textbar{}b\_\textbackslash{}input\{c\}\% &" in latex
    assert {row.count(" & ") for row in latex.splitlines() if row.endswith("\\\\")} == {3}
    found = cli("compare", *files, "--json")["models"]
    assert [(each["name"], each["errors"], len(each["coefficients"])) for each in found] == [
        ("line", "classical", 3),
        ("effects", "cluster", 4),
        ("adaptive", "classical", 0),
    ]


def test_a_group_without_the_reference_level_has_no_coefficients_against_it(panel):
    rows = panel[(panel.year > 2000) | (panel.kind != "a")]
    first = fitline.fit(rows, formula="y ~ kind + x", by="year").groups.head(4)
    assert first["estimate"].is_null().to_list() == [True, True, True, False]
