"""Robust regression, against statsmodels, planted fits and simulation."""

import dask
import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import fitline
from fitline import InputError, LinearRegression, RobustRegression
from fitline.core.medians import NearMedian

losses = pytest.mark.parametrize("loss", ["huber", "bisquare"])


def test_hubers_known_values_on_stack_loss():
    plant = sm.datasets.stackloss.load()
    model = RobustRegression(loss="huber").fit(plant.exog, plant.endog)
    assert_allclose([model.intercept_, *model.coef_], [-41.0265, 0.8294, 0.9261, -0.1278], atol=5e-5)


@pytest.mark.parametrize("n", [40, 2000, 60_000])
@pytest.mark.parametrize("noise", ["normal", "skewed", "mistyped"])
def test_huber_agrees_with_statsmodels(rng, n, noise):
    X = rng.normal(size=(n, 3))
    errors = rng.lognormal(0, 1.5, n) if noise == "skewed" else rng.normal(size=n)
    y = 1 + X.sum(axis=1) + errors + 1e4 * (noise == "mistyped") * (rng.random(n) < 0.1)
    ours = RobustRegression(loss="huber").fit(X, y)
    theirs = sm.RLM(y, sm.add_constant(X)).fit(tol=1e-13, maxiter=300, conv="coefs")
    summary = ours.summary()
    assert_allclose([*summary.coef, *summary.std_error, ours.scale_], [*theirs.params, *theirs.bse, theirs.scale], 1e-6)
    assert_allclose(ours.weights_, theirs.weights, atol=1e-5)


@pytest.mark.parametrize(("n", "k", "degree"), [(60, 1, 1), (400, 20, 1), (200, 1, 3), (400, 3, 2), (50_000, 4, 1)])
@pytest.mark.parametrize("damage", ["shifted", "one point", "other units", "y alone"])
def test_the_bisquare_holds_with_a_quarter_of_the_rows_far_out(rng, n, k, degree, damage):
    clean = rng.normal(size=(n, k))
    truth = clean.sum(axis=1) + (degree > 1) * clean[:, 0] ** degree
    X, y, bad = clean.copy(), truth + rng.normal(0, 0.5, n), rng.permutation(n)[: n // 4]
    if damage == "shifted":
        X[bad], y[bad] = X[bad] + 10, y[bad] - 50
    elif damage == "one point":
        X[bad], y[bad] = 20, -100
    elif damage == "other units":
        X[bad] *= 1000
    else:
        y[bad] += 8
    model = RobustRegression(degree).fit(X, y)
    assert np.mean((model.predict(clean) - truth) ** 2) < 0.25 * 4 * len(model.coef_) / n + 0.02
    assert model.outliers_[bad].mean() > 0.98 and np.delete(model.outliers_, bad).mean() < 0.01
    assert model.scale_ == pytest.approx(0.5, rel=0.3)


@losses
def test_on_normal_rows_it_costs_a_twentieth_and_its_tests_and_intervals_hold(rng, loss):
    squares, rejected, covered = np.zeros(2), [], []
    for _ in range(150):
        X, y, fresh = rng.normal(size=(150, 4)), rng.normal(size=150), rng.normal(size=(100, 5))
        robust = RobustRegression(loss=loss).fit(X, y)
        squares += [np.sum(model.coef_**2) for model in (LinearRegression().fit(X, y), robust)]
        rejected.append(robust.summary().p < 0.05)
        lower, upper = robust.predict_interval(fresh[:, :4])
        covered.append((lower < fresh[:, 4]) & (fresh[:, 4] < upper))
    assert squares[0] / squares[1] == pytest.approx(0.95, abs=0.04)
    assert np.mean(rejected) == pytest.approx(0.05, abs=0.02)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.01)


def test_with_weights_and_bad_rows_its_tests_and_intervals_still_hold(rng):
    rejected, covered, in_band = [], [], []
    for _ in range(100):
        X, w = rng.normal(size=(300, 4)), rng.lognormal(0, 1, 300)
        y = rng.normal(size=300) / np.sqrt(w)
        X[:30], y[:30] = X[:30] + 15, 80
        model = RobustRegression().fit(X[:200], y[:200], w[:200])
        rejected.append(model.summary().p < 0.05)
        lower, upper = model.predict_interval(X[200:], sample_weight=w[200:])
        covered.append((lower < y[200:]) & (y[200:] < upper))
        in_band.append(np.prod(model.predict_interval(X[200:], kind="mean"), axis=0) < 0)
    assert np.mean(rejected) == pytest.approx(0.05, abs=0.025)
    assert_allclose([np.mean(covered), np.mean(in_band)], 0.95, atol=0.025)


@losses
def test_a_weight_of_zero_deletes_a_row_and_units_do_not_matter(rng, loss):
    X, y, w = rng.normal(size=(90, 2)), rng.standard_t(2, 90), np.r_[np.zeros(20), rng.uniform(1, 3, 70)]
    expected = RobustRegression(2, loss=loss).fit(X[20:], y[20:], w[20:]).predict(X)
    model = RobustRegression(2, loss=loss).fit(X * [1e6, 1e-3] + [1e9, 0], 1e-8 * y, 50 * w)
    assert_allclose(model.predict(X * [1e6, 1e-3] + [1e9, 0]), 1e-8 * expected, atol=1e-15)


def test_a_level_that_the_sample_misses_is_fitted_and_not_rejected(rng):
    X = np.c_[rng.normal(size=100_000), np.zeros(100_000)]
    X[[11, 50_001, 70_003, 90_007], 1] = 1
    model = RobustRegression().fit(X, X @ [1, 500] + rng.normal(size=100_000))
    assert model.coef_[1] == pytest.approx(500, abs=2)


def test_an_exact_line_is_found_among_bad_rows():
    x = np.arange(30.0)[:, None]
    y = 3 * x[:, 0]
    y[[4, 20]] = 1000, -5
    for model in RobustRegression(), RobustRegression(fit_intercept=False):
        assert_allclose([model.fit(x, y).intercept_, *model.coef_], [0, 3], atol=1e-10)
        assert np.flatnonzero(model.outliers_).tolist() == [4, 20]


@losses
def test_dask_and_a_saved_model_give_the_same_fit_and_weights(rng, loss, tmp_path):
    X, y = rng.normal(size=(60_000, 2)), rng.standard_t(2, 60_000)
    expected = RobustRegression(loss=loss).fit(X, y)
    with dask.config.set(scheduler="synchronous"):
        lazy = da.from_array(X, (13_000, 2)), da.from_array(y, 25_000)
        model = RobustRegression(loss=loss).fit(*lazy)
        assert_allclose(model.row_weights(*lazy).compute(), expected.weights_, atol=1e-6)
    assert_allclose(model.coef_, expected.coef_, atol=1e-8)
    fitline.save(expected, tmp_path / "m.json")
    loaded = fitline.load(tmp_path / "m.json")
    assert str(loaded.summary()) == str(expected.summary())
    assert (loaded.row_weights(X, y) == expected.weights_).all()
    with pytest.raises(AttributeError, match="row_weights"):
        _ = loaded.weights_
    with pytest.raises(AttributeError, match="cannot be added exactly"):
        loaded.partial_fit(X, y)


@pytest.mark.parametrize("row", [0, 54_321])
def test_a_bad_value_is_named(rng, row):
    X = rng.normal(size=(60_000, 2))
    X[row, 1] = np.nan
    with pytest.raises(InputError, match=f"NaN at row {row}, column 1"):
        RobustRegression().fit(X, rng.normal(size=60_000))


def test_a_median_of_chunks_is_exact_in_its_window_and_bounded_in_size(rng):
    sizes = rng.exponential(size=400_000)
    wide, narrow = (
        NearMedian.of(sizes[:150_001], *window).merge(NearMedian.of(sizes[150_001:], *window))
        for window in ((0, 99), (0.68, 0.71))
    )
    assert narrow.median() == np.median(sizes)
    assert wide.median() == pytest.approx(np.median(sizes), rel=1e-3) and len(wide.sizes) < 40_000
