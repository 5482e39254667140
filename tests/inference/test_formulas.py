"""Formulas, against statsmodels and formulaic's own model matrices."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy import exp, log, sqrt  # noqa: F401  # for statsmodels' formulas
from numpy.testing import assert_allclose

import fitline
from fitline import InputError

pytestmark = pytest.mark.filterwarnings("ignore::fitline.DataWarning")


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + I(x**2) + log(z)",
        "y ~ x * kind",
        "y ~ kind + kind:x",
        "y ~ 0 + kind + x",
        "y ~ x + z - 1",
        "y ~ (x + z + kind)**2 - x:z",
        "y ~ C(year) + sqrt(z):x + exp(x / 10)",
        "y ~ C(year) * kind",
        "log(y) ~ x + np.log(z + 1) + I(z > 1)",
    ],
)
def test_estimates_and_errors_are_those_of_statsmodels(panel, formula):
    found, expected = fitline.fit(panel, formula=formula).summary(), smf.ols(formula, panel).fit()
    order, theirs = np.argsort(found.coef), np.argsort(expected.params.to_numpy())
    assert_allclose(found.coef[order], expected.params.iloc[theirs], rtol=1e-8)
    assert_allclose(found.std_error[order], expected.bse.iloc[theirs], rtol=1e-8)


def test_poly_is_rs_orthonormal_one(panel):
    y, X = formulaic.model_matrix("y ~ poly(z, 4) + poly(x, 2, raw=True)", panel)
    found = fitline.fit(panel, formula="y ~ poly(z, 4) + poly(x, degree=2, raw=TRUE)").summary()
    assert_allclose(found.coef, np.linalg.lstsq(X, y)[0].ravel(), rtol=1e-8)
    assert [test.terms for test in found.joint_tests] == [4, 2]


def test_a_dot_backquotes_case_and_rs_power(panel):
    rows = panel[["x", "z", "y", "w"]].rename(columns={"x": "x (in m²)", "z": "z.cm"})
    found = fitline.fit(rows, formula="Y ~ . + I(`x (in m²)`^2 + 1) + log(z.cm) - z.cm", weight="w").summary()
    expected = smf.wls("y ~ x + I(x**2 + 1) + log(z)", panel, weights=panel.w).fit()
    assert found.names == ["intercept", "x (in m²)", "I(`x (in m²)`^2 + 1)", "log(z.cm)"]
    assert_allclose(found.coef, expected.params)


@pytest.mark.parametrize(
    ("target", "back"),
    [("log(y)", np.exp), ("sqrt(y)", np.square), ("I(1 / y)", np.reciprocal), ("log(y + 1)", np.expm1)],
)
def test_a_transformed_target_is_predicted_in_its_own_units(panel, tmp_path, target, back):
    fitline.fit(panel, formula=f"{target} ~ x + poly(z, 2):kind").save(tmp_path / "m.json")
    model, expected = (
        fitline.load(tmp_path / "m.json"),
        smf.ols(f"{target} ~ x + (z + I(z**2)):kind + kind", panel).fit(),
    )
    assert_allclose(model.predict(panel), back(expected.fittedvalues), rtol=0.1)
    exact = fitline.fit(panel, formula=f"{target} ~ x").predict(panel)
    assert_allclose(exact, back(smf.ols(f"{target} ~ x", panel).fit().fittedvalues))
    lower, upper = model.predict_interval(panel)
    assert np.mean((lower <= panel.y) & (panel.y <= upper)) == pytest.approx(0.95, abs=0.025)


def test_rows_with_gaps_are_dropped_and_flagged_when_predicted(panel):
    rows = panel.assign(z=panel.z.mask(panel.index % 9 == 0), kind=panel.kind.mask(panel.index % 13 == 0))
    model = fitline.fit(rows, formula="y ~ log(z) * kind")
    assert_allclose(sorted(model.summary().coef), sorted(smf.ols("y ~ log(z) * kind", rows).fit().params))
    flags = model.predict_table(pd.DataFrame({"z": [1.0, -1.0, 1.0, 1e9], "kind": ["a", "a", "new", "a"]}))["flag"]
    assert flags.to_list() == [None, "no value: log(z)", "unseen category: kind", "out of range: z"]


def test_cells_of_two_categories_are_all_identified_and_spelling_does_not_matter(panel):
    found = fitline.fit(panel, formula="y ~ as.factor(year):kind + log(z) + x - np.log( z )").summary()
    expected = smf.ols("y ~ C(year):kind + x", panel).fit()
    assert (found.identifiable.all(), len(found.coef), found.r2) == (True, 37, pytest.approx(expected.rsquared))


def test_an_interval_past_a_pole_is_open(rng):
    rows = pd.DataFrame({"x": rng.uniform(size=500)}).assign(y=lambda rows: np.exp(rows.x + rng.normal(size=500)))
    lower, upper = fitline.fit(rows, formula="I(1 / y) ~ x").predict_interval(rows)
    assert np.mean((lower <= rows.y) & (rows.y <= upper)) > 0.92


def test_a_reference_level_is_picked(panel):
    for options in {"formula": "y ~ x + kind"}, {"target": "y", "degree": 1, "features": "x,kind"}:
        found = fitline.fit(panel, reference={"kind": "c"}, **options).summary()
        assert found.names[2:] == ["kind=a", "kind=b"]
        assert_allclose(found.coef[2:], smf.ols("y ~ C(kind, Treatment('c')) + x", panel).fit().params[1:3])


def test_an_update_with_new_levels_gives_the_fit_of_all_rows(panel):
    formula, is_early = "log(y) ~ x * kind + C(year) + I(z**2)", (panel.kind != "c") & (panel.year < 2010)
    updated = fitline.fit(panel[is_early], formula=formula).update(panel[~is_early])
    whole = fitline.fit(panel, formula=formula)
    assert updated.summary().names == whole.summary().names
    assert_allclose(updated.summary().std_error, whole.summary().std_error, rtol=1e-8)
    assert_allclose(updated.predict(panel), whole.predict(panel), rtol=1e-10)


def test_the_command_fits_streams_and_reports_a_formula(panel, cli, tmp_path, monkeypatch):
    formula = "y ~ poly(x, 2) + log(z) * kind + C(year)"
    expected = fitline.fit(panel, formula=formula, group="firm").summary()
    monkeypatch.setattr("fitline.features.profile.sample_size", lambda _: 300)
    for part in range(3):
        panel[part::3].to_csv(f"part{part}.csv", index=False)
    found = cli("fit", "part*.csv", "--formula", formula, "--group", "firm", "--report", "r.html", "--json")
    assert_allclose([each["std_error"] for each in found["coefficients"]], expected.std_error)
    assert found["formula"] == formula
    assert "clustered by firm (63 clusters)" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + zz", r"at y ~ x \+ >>zz<<: There is no column 'zz'"),
        ("y ~ x +", r"at y ~ x >>\+<<"),
        ("y ~ (x + z", r">>\(<<"),
        ("y ~ x + sin(z)", r">>sin\(z\)<<: sin\(\) is not known"),
        ("y ~ I(x +* 2)", "not valid arithmetic"),
        ("y ~ log(kind)", "'kind' holds text"),
        ("y ~ 2 * x", "For arithmetic, use I"),
        ("y ~ log(x)", r"Data row \d+ has -[\d.]+ for x, but log\(x\) has no value there"),
        ("I(y / z) ~ x", "cannot be turned back"),
        ("I(x**2) ~ z", "cannot be turned back"),
        ("y + z ~ x", "one target"),
        ("y - z ~ x", "one target"),
        ("y ~ x + x^2", r"write I\(x\*\*2\)"),
        ("y ~ poly(x, z, degree=2)", "takes one column"),
        ("x + z", "has no target"),
        ("y ~ 1", "names no column"),
        ("y ~ C(kind, Treatment('b'))", "--reference"),
        ("y ~ poly(I(x > 0), 2)", "more different values"),
        ("y ~ (x + z + w + kind)**40", "too many terms"),
        ("y ~ I(open('ran', 'w'))", r"open\(\) is not known"),
        ("y ~ {__import__('pathlib').Path('ran').touch()}", "is not known"),
    ],
)
def test_a_mistake_is_pointed_at_and_nothing_is_run(panel, formula, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        fitline.fit(panel, formula=formula)
    assert not list(tmp_path.iterdir())


def test_a_model_file_holds_only_the_listed_operations(panel, tmp_path):
    fitline.fit(panel, formula="y ~ log(z)").save(tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    document["predictor"]["preparation"]["encodings"][0]["expression"][0] = "eval"
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="'eval' is no operation"):
        fitline.load(tmp_path / "m.json")
