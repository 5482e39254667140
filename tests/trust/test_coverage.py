"""Intervals keep their word, by simulation. `python -m benchmarks coverage` runs the same with more draws."""

import numpy as np
import pandas as pd
import pytest

import fitline
from benchmarks.simulation import CURVES, NOISES, band_coverage, table, table_coverage
from fitline import LinearRegression, PolynomialRegression, PolynomialRegressionCV


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("route", ["chosen", "degree 1", "updated"])
def test_prediction_intervals(noise, route):
    for coverage in table_coverage(noise, route, draws=3):
        assert 0.93 <= coverage.overall <= 0.97
        assert min(coverage.worst_fifth, coverage.worst_level) >= 0.9


@pytest.mark.parametrize("curve", CURVES)
def test_bands_for_the_mean(curve):
    coverage, width = band_coverage(curve, draws=12)
    assert coverage >= 0.92
    assert width < 3  # times what the fit's real error calls for


def test_a_penalty_does_not_push_the_mean_out_of_its_band(rng):
    X = rng.normal(size=(1000, 2))
    lower, upper = (
        PolynomialRegression(alpha=100).fit(X, X[:, 0] + rng.normal(size=1000)).predict_interval(X, kind="mean")
    )
    assert np.mean((lower < X[:, 0]) & (X[:, 0] < upper)) >= 0.92


@pytest.mark.parametrize("model", [LinearRegression(), PolynomialRegressionCV([1, 2])], ids=str)
def test_rows_of_unknown_weight_are_like_the_training_rows(rng, model):
    x, w = rng.normal(size=(24_000, 1)), rng.lognormal(0, 2, 24_000)
    y = 2 * x[:, 0] + rng.normal(size=24_000) / w**0.5
    model.fit(x[:2000], y[:2000], w[:2000]).partial_fit(x[2000:4000], y[2000:4000], w[2000:4000])
    for weights in None, w[4000:]:
        lower, upper = model.predict_interval(x[4000:], sample_weight=weights)
        assert 0.93 <= np.mean((lower < y[4000:]) & (y[4000:] < upper)) <= 0.97


def test_even_errors_keep_the_classical_interval(rng):
    rows = table("even", rng, 1000)[["x", "z", "y"]].assign(y=lambda rows: rows.x + rng.normal(size=1000))
    expected = LinearRegression().fit(rows[["x", "z"]], rows.y).predict_interval(rows[["x", "z"]])
    np.testing.assert_allclose(fitline.fit(rows, "y", degree=1).predict_interval(rows), expected)


@pytest.mark.parametrize("cell", [{"g": "new"}, {"x": np.nan}])
def test_a_stand_in_for_an_unseen_level_or_a_gap_widens_the_interval(rng, cell):
    rows = table("rare levels", rng, 12_000)
    lower, upper = fitline.fit(rows[:2000], "y").predict_interval(rows[2000:].assign(**cell))
    assert np.mean((lower < rows.y[2000:]) & (rows.y[2000:] < upper)) >= 0.92


def held(model, rows):
    lower, upper = model.predict_interval(rows)
    return (lower < rows.y) & (rows.y < upper)


@pytest.mark.parametrize("degree", [None, 1])
@pytest.mark.parametrize("count", [200, 2000])
def test_a_new_level_brings_its_own_noise(rng, degree, count):
    def rows(n, levels):
        frame = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(levels, n)})
        return frame.assign(y=5 * frame.x + rng.normal(size=n) * np.where(frame.g == "new", 6, 1))

    model = fitline.fit(rows(1000, ["a", "b"]), "y", degree=degree).update(rows(count, ["new"]))
    fresh = rows(9000, ["a", "b", "new"])
    assert held(model, fresh).groupby(fresh.g).mean().between(0.92, 0.98).all()


def test_a_noisy_level_that_is_written_as_a_number(rng):
    rows = pd.DataFrame({"x": rng.normal(size=22_600), "site": rng.integers(0, 20, 22_600)})
    rows["y"] = rows.x + rng.normal(size=22_600) * np.where(rows.site == 7, 5, 1)
    assert held(fitline.fit(rows[:2600], "y"), rows[2600:]).groupby(rows.site).mean().min() >= 0.9


def test_weights_that_say_nothing_of_the_noise(rng):
    rows = pd.DataFrame({"x": rng.normal(size=22_000), "w": rng.lognormal(2, 1, 22_000)})
    rows["y"] = rows.x + rng.normal(size=22_000)
    shares = held(fitline.fit(rows[:2000], "y", weight="w"), rows[2000:]).groupby(rows.w > 30).mean()
    assert shares.between(0.93, 0.97).all()
