import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from oracle import NIST, nist, sine
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.stats.outliers_influence import variance_inflation_factor

from fitline import InputError, LinearRegression, PolynomialRegression, PolynomialRegressionCV, RankWarning


@pytest.mark.parametrize("name", NIST)
def test_nist_errors_have_10_digits(data, name):
    problem = nist(data, name)
    summary = PolynomialRegression(**problem.options).fit(problem.X, problem.y).summary()
    slack = 0 if problem.residual_std else 1e-9
    assert_allclose(summary.std_error, problem.std_error, rtol=1e-10, atol=slack)
    assert_allclose([summary.residual_std, summary.r2], [problem.residual_std, problem.r2], rtol=1e-10, atol=slack)


@pytest.mark.parametrize("extra", [0, 5])
def test_textbook_case_with_rows_of_weight_0(extra):
    X, y = np.arange(1, 6 + extra)[:, None], [2, 4, 5, 4, 5] + [99] * extra
    model = LinearRegression().fit(X, y, [1] * 5 + [0] * extra)
    s = model.summary()
    assert_allclose([s.coef[1], s.std_error[1], s.p[1], s.df_resid], [0.6, 0.282843, 0.124027, 3], atol=5e-7)
    assert_allclose(model.predict_interval([[6]]), [[1.675078], [9.924922]], atol=5e-7)


@pytest.mark.parametrize("n", [60, 30_000])
@pytest.mark.parametrize("intercept", [True, False])
def test_everything_equals_statsmodels(rng, n, intercept):
    X, w = rng.normal(2, 1, (n, 2)), rng.uniform(0.5, 2, n) * 1e-11
    y, design = (
        X[:, 0] ** 2 + X[:, 1] * rng.normal(size=n),
        PolynomialFeatures(2, include_bias=intercept).fit_transform(X),
    )
    model, theirs = PolynomialRegression(fit_intercept=intercept).fit(X, y, w), sm.WLS(y, design, w).fit()
    s = model.summary(level=0.9)
    assert_allclose(
        [s.coef, s.std_error, s.t, s.p], [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues], rtol=1e-7
    )
    assert_allclose([s.lower, s.upper], theirs.conf_int(0.1).T, rtol=1e-8)
    # R counts the noise variance as a parameter, and statsmodels does not.
    expected = (
        theirs.rsquared,
        theirs.rsquared_adj,
        theirs.fvalue,
        theirs.f_pvalue,
        theirs.aic + 2,
        theirs.bic + np.log(n),
    )
    assert_allclose([s.r2, s.adj_r2, s.f, s.f_p, s.aic, s.bic], expected, rtol=1e-9)
    predicted = theirs.get_prediction(design[:9], weights=w[:9])
    for kind in "prediction", "mean":
        assert_allclose(
            model.predict_interval(X[:9], 0.8, kind, w[:9]), predicted.conf_int(kind == "prediction", 0.2).T, rtol=1e-9
        )
    effects, whitened = model.influence(X, y, w), sm.OLS(y * w**0.5, design * w[:, None] ** 0.5).fit()
    assert_allclose(effects.leverage, whitened.get_influence().hat_matrix_diag, rtol=1e-8)
    assert_allclose(effects.cooks_distance, whitened.get_influence().cooks_distance[0], rtol=1e-6)
    assert_allclose(effects.hc3_std_error, whitened.HC3_se, rtol=1e-8)
    if n < 100:
        assert_allclose(effects.studentized, whitened.get_influence().resid_studentized_external, rtol=1e-8)


def test_variance_inflation(boston):
    design = sm.add_constant(boston[0])
    assert_allclose(
        LinearRegression().fit(*boston).summary().vif[1:], [variance_inflation_factor(design, j) for j in range(1, 14)]
    )


@pytest.mark.parametrize("alpha", [0, 4])
def test_leave_one_out_is_exact(rng, alpha):
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)
    model = LinearRegression(alpha=alpha, normalize=False)
    errors = [y[i] - model.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(20)]
    effects = model.fit(X, y).influence(X, y)
    assert_allclose(effects.loo_residuals, errors)
    assert effects.loo_mse == pytest.approx(np.mean(np.square(errors)))
    with pytest.raises(InputError, match="not the 20 rows"):
        model.influence(X, y + 1)


def test_unidentifiable_and_penalised_coefficients_get_no_p_value(rng):
    a, b, y = rng.normal(size=(3, 40))
    with pytest.warns(RankWarning):
        s = LinearRegression().fit(np.c_[a, b, 2 * a, np.ones(40)], y).summary()
    assert_array_equal(s.identifiable, [True, False, True, False, False])
    assert_array_equal(np.isnan(s.p), ~s.identifiable)
    assert_allclose(s.p[[0, 2]], LinearRegression().fit(np.c_[a, b], y).summary().p[[0, 2]])
    assert "not identifiable" in str(s)
    s = LinearRegression(alpha=1).fit(np.c_[a, b], y).summary()
    assert np.isnan(s.p).all()
    assert "penalty biases" in str(s)


def test_the_summary_shows_itself(rng):
    X = pd.DataFrame({"<b>[red]": rng.normal(size=9)})
    model = LinearRegression().fit(X, rng.normal(size=(9, 2)))
    s = model.summary(target=1)
    assert "<b>[red]" in str(s)
    assert "&lt;b&gt;[red]" in s._repr_html_()
    assert s.to_frame()["coef"].tolist() == [model.intercept_[1], model.coef_[1, 0]]
    with pytest.raises(InputError, match="target=0"):
        model.summary()


@pytest.mark.parametrize(
    ("model", "n", "k"),
    [
        (PolynomialRegression(), 30, 2),
        (PolynomialRegression(3, alpha=1), 80, 2),
        (LinearRegression(alpha=10), 60, 150),
        (PolynomialRegressionCV([1, 2]), 15, 1),
        (PolynomialRegressionCV([1, 2, 3]), 30, 1),
        (PolynomialRegressionCV([1, 2, 3]), 150, 2),
    ],
)
def test_intervals_cover(model, n, k):
    covered = []
    for rng in map(np.random.default_rng, range(60)):
        X = rng.uniform(-2, 2, (n + 500, k))
        y = X[:, 0] ** 2 + X[:, -1] + rng.normal(size=len(X))
        lower, upper = model.fit(X[:n], y[:n]).predict_interval(X[n:])
        covered.append(np.mean((lower <= y[n:]) & (y[n:] <= upper)))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_the_sine_model_flags_everything_beyond_its_range():
    model, x = PolynomialRegression(10).fit(*sine()), np.linspace(-20, 20, 1001)
    assert_array_equal(model.extrapolates(x[:, None]), abs(x) > 2 * np.pi)


@pytest.mark.parametrize(("n", "chunks"), [(400, 1), (400, 400), (100_000, 1), (100_000, 50)])
@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_unseen_combinations_are_flagged(rng, n, chunks, noise, is_sorted):
    X = rng.normal(size=(2 * n, 4))
    X[:, 2] = X[:, 0] + noise * X[:, 2]
    X, fresh = X[np.argsort(X[:n, 1])] if is_sorted else X[:n], X[n:]
    model = LinearRegression(alpha=1)
    for part in np.array_split(X, chunks):
        model.partial_fit(part, part[:, 0])
    assert not model.extrapolates(X).any()
    assert model.extrapolates(fresh).sum() <= 25
    assert_array_equal(model.extrapolates([[0.5, 0, -0.5, 0], [0.5, 0, 0.5, 0]]), [True, False])


def test_a_rare_value_outside_the_sample_blinds_nothing(rng):
    X = rng.normal(size=(200_000, 3))
    X[:, 1], X[:, 2] = X[:, 0] + 0.001 * X[:, 1], np.arange(200_000) == 77
    model = LinearRegression().fit(X, rng.normal(size=200_000))
    assert not model.extrapolates(X).any()
    assert model.extrapolates([[1, -1, 0]])[0]


@pytest.mark.parametrize("chunk", [5, 200])
def test_a_sorted_stream_along_the_long_axis_stays_thin(rng, chunk):
    a, model = np.linspace(-1, 1, 10_000), LinearRegression(alpha=1)
    X = np.c_[a, a + rng.normal(0, 0.03, 10_000)]
    for part in np.split(X, 10_000 // chunk):
        model.partial_fit(part, part[:, 0])
    assert not model.extrapolates(X).any()
    assert model.extrapolates([[-0.4, 0.4]])[0]


def test_calibrated_intervals_widen_far_out_and_follow_new_rows(rng):
    x = rng.uniform(0, 10, (10_100, 1))
    y = 0.2 * x[:, 0] + rng.normal(size=10_100) * np.r_[[0.1] * 100, [1] * 10_000]
    model = PolynomialRegressionCV([1]).fit(x[:100], y[:100])
    (near, far), (_, mean) = (
        np.ptp(model.predict_interval([[5], [200]], kind=kind), axis=0) for kind in ("prediction", "mean")
    )
    assert far > 4 * near
    assert far > 0.8 * mean
    lower, upper = model.partial_fit(x[100:], y[100:]).predict_interval(x[100:])
    assert np.mean((lower < y[100:]) & (y[100:] < upper)) > 0.9
