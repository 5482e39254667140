"""Robust, clustered and Newey–West errors, against pyfixest, statsmodels and true nulls."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fitline
from fitline import InputError

KINDS = {
    "classical": ({}, {"vcov": "iid"}),
    "robust": ({"errors": "robust"}, {"vcov": "HC3"}),
    "cluster": ({"group": "firm"}, {"vcov": {"CRV1": "firm"}}),
    "hac": ({"time": "day"}, {"vcov": "NW", "vcov_kwargs": {"time_id": "day", "lag": 5}}),
}


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_pyfixests_through_every_face(panel, rng, kind, weight, tmp_path):
    rows, (options, theirs) = panel.assign(day=rng.permutation(len(panel))), KINDS[kind]
    expected = pyfixest.feols("y ~ x + z", rows, weights=weight, **theirs).tidy()
    fitline.fit(rows, "y", degree=1, features="x,z", weight=weight, **options).save(tmp_path / "m.json")
    table = fitline.load(tmp_path / "m.json")
    assert table.to_dict()["errors"] == kind

    X, y, w = rows[["x", "z"]].to_numpy(), rows.y.to_numpy(), weight and rows.w.to_numpy()
    model, given = fitline.LinearRegression().fit(X, y, w), {"y": y, "sample_weight": w, "errors": kind}
    given |= {"groups": rows.firm, "time": rows.day}
    with dask.config.set(scheduler="synchronous"):
        summaries = table.summary(), model.summary(X=X, **given), model.summary(X=da.from_array(X, (250, 2)), **given)
    for summary in summaries:
        found = np.c_[summary.coef, summary.std_error, summary.t, summary.lower, summary.upper]
        assert_allclose(found, expected[["Estimate", "Std. Error", "t value", "2.5%", "97.5%"]], rtol=1e-8)
        assert_allclose(summary.p, expected["Pr(>|t|)"], rtol=1e-6, atol=1e-14)
        assert {"hac": "Newey–West"}.get(kind, kind) in str(summary)


@pytest.mark.parametrize("options", [{}, {"group": "firm"}])
def test_a_category_and_a_columns_terms_each_get_one_test(panel, options):
    found = fitline.fit(panel, "y", degree=2, features="x,kind", **options).summary()
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(panel.firm)[0]}, "use_t": True}
    expected = smf.ols("y ~ x * kind + I(x**2)", panel).fit(**clustered if options else {})
    for column, terms, f, p in found.joint_tests:
        test = expected.f_test(np.eye(7)[[column in name for name in expected.params.index]])
        assert (terms, f, p) == (4, pytest.approx(test.fvalue), pytest.approx(test.pvalue))
    assert [test.column for test in found.joint_tests] == ["x", "kind"]
    assert found.f == pytest.approx(float(expected.fvalue))


def test_a_true_null_is_rejected_about_one_time_in_twenty_with_thirty_clusters(rng):
    groups, rejected = np.arange(30).repeat(40), []
    for _ in range(1000):
        X, y = rng.normal(size=(30, 1))[groups], rng.normal(size=30)[groups] + rng.normal(size=1200)
        rejected.append(fitline.LinearRegression().fit(X, y).summary(X=X, y=y, groups=groups).p[1] < 0.05)
    assert 0.03 < np.mean(rejected) < 0.09


def test_the_guide_to_a_chosen_model_is_clustered_too_and_few_clusters_are_said_to_be_few(panel):
    rows = panel.assign(region=panel.industry % 5)[["x", "z", "region", "y"]]
    found = fitline.fit(rows, "y", group="region").to_dict()
    expected = pyfixest.feols("y ~ x + z", rows, vcov={"CRV1": "region"}).se()
    assert_allclose([each["std_error"] for each in found["linear_coefficients"]], expected)
    assert any("only 5 values of region" in note and "cannot be trusted" in note for note in found["notes"])


def test_errors_that_would_not_hold_are_withheld(panel):
    options = {"degree": 1, "features": "x,z", "group": "firm"}
    updated = fitline.fit(panel[:600], "y", **options).update(panel[600:])
    for model in updated, fitline.fit(panel, "y", robust=True, **options):
        assert np.isnan(model.summary().std_error).all()
        assert any("No standard errors are given" in note for note in model.notes)


def test_what_a_kind_needs_is_named(panel):
    X, y = panel[["x"]], panel.y
    model = fitline.LinearRegression().fit(X, y)
    for call, message in [
        (lambda: fitline.fit(panel, "y", errors="cluster"), "Name it with --group"),
        (lambda: fitline.fit(panel, "y", errors="HC3"), "--errors must be"),
        (lambda: model.summary(errors="robust"), "needs the training rows again"),
        (lambda: model.summary(errors="robust", X=X[1:], y=y[1:]), "not the 900 rows"),
        (lambda: model.summary(X=X, y=y, groups=panel.firm[::-1]), "same index in another order"),
        (lambda: model.summary(errors="cluster", X=X, y=y), "Pass groups="),
        (lambda: fitline.Lasso().fit(X, y).summary(errors="robust", X=X, y=y), "only for plain least squares"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_level_of_one_row_is_rejected_no_more_often_than_others(rng):
    X, rejected = np.c_[rng.normal(size=40), np.arange(40) == 0], []
    for y in rng.normal(size=(400, 40)):
        rejected.append(fitline.LinearRegression().fit(X, y).summary(errors="robust", X=X, y=y).p[2] < 0.05)
    assert np.mean(rejected) < 0.08
