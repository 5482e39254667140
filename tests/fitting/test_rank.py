import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import theta
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

from fitline import LinearRegression, PolynomialRegression, RankWarning


@pytest.mark.parametrize("n", [500, 200_000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_hidden_duplicate_is_named(rng, n, dtype):
    c = rng.normal(15, 8, n).astype(dtype)
    X = pd.DataFrame({"celsius": c, "wind": rng.normal(size=n), "kelvin": c + dtype(273.15)})
    with pytest.warns(RankWarning, match=r"rank 2 of 3\): celsius, kelvin\."):
        model = LinearRegression().fit(X, 2 * c + rng.normal(size=n))
    assert model.rank_ == 2
    assert_allclose(model.coef_[[0, 2]], 1, atol=0.01)


def test_more_columns_than_rows():
    with pytest.warns(RankWarning, match="x0, x1"):
        model = LinearRegression().fit([[1, 1, 5], [3, 3, 5]], [2, 6])
    assert_allclose(theta(model), [0, 1, 1, 0], atol=1e-14)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "k", "degree"), [(10, 40, 1), (12, 5, 2), (30, 3000, 1)])
def test_wide_fits_are_minimum_norm_and_ridge(rng, intercept, n, k, degree):
    X, y = rng.normal(1, 1, (n, k)) * rng.uniform(0.1, 10, k), rng.normal(size=n)
    terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    options = {"fit_intercept": intercept, "normalize": False}
    with pytest.warns(RankWarning, match="rows cannot determine"):
        model = PolynomialRegression(degree, **options).fit(X, y)
    centred = terms - intercept * terms.mean(axis=0)
    assert_allclose(model.coef_, np.linalg.lstsq(centred, y - intercept * y.mean(), rcond=1e-12)[0], atol=1e-11)
    ridge = Ridge(3, fit_intercept=intercept, solver="svd").fit(terms, y)
    assert_allclose(theta(PolynomialRegression(degree, alpha=3, **options).fit(X, y)), theta(ridge), atol=1e-11)


def test_normalized_penalty_is_on_orthonormal_legendre_terms(rng):
    x, y = rng.uniform(3, 9, 50), rng.normal(size=50)
    terms = np.polynomial.legendre.legvander(2 * (x - x.min()) / np.ptp(x) - 1, 4) * np.sqrt(2 * np.arange(5) + 1)
    expected = Ridge(7).fit(terms[:, 1:], y).predict(terms[:, 1:])
    assert_allclose(PolynomialRegression(4, alpha=7).fit(x[:, None], y).predict(x[:, None]), expected, atol=1e-12)


@pytest.mark.parametrize("n", [60, 100_000])
@pytest.mark.parametrize("k", [2, 5])
def test_powers_of_two_valued_and_constant_columns_are_left_out(rng, n, k):
    X = rng.normal(size=(n, k + 1))
    X[:, 0], X[:, -1] = rng.integers(0, 2, n), 7.3
    model = PolynomialRegression(3).fit(X, 3 * X[:, 0] + X[:, 1] ** 2)
    expected = [{"x0": 3, "x1^2": 1}.get(name, 0) for name in model.term_names_]
    assert_allclose(model.coef_, expected, atol=1e-12)


@pytest.mark.parametrize("n", [40, 50_000])
def test_a_column_two_valued_in_each_chunk_keeps_its_powers(rng, n):
    X = rng.normal(size=(2 * n, 4))
    X[:, 0] = np.r_[rng.integers(0, 2, n), rng.integers(1, 3, n)]
    y = X[:, 0] ** 2 + X[:, 1] + rng.normal(size=2 * n)
    stream = PolynomialRegression(2).partial_fit(X[:n], y[:n]).partial_fit(X[n:], y[n:])
    assert_allclose(theta(stream), theta(PolynomialRegression(2).fit(X, y)), atol=1e-11)


def test_a_column_of_ones_serves_as_the_intercept(rng):
    x = rng.normal(size=30)
    assert_allclose(LinearRegression(fit_intercept=False).fit(np.c_[np.ones(30), x], 4 + 2 * x).coef_, [4, 2])


def test_one_hot_blocks_beside_huge_and_tiny_columns(rng):
    n = 60_000
    X = np.c_[np.eye(6)[rng.integers(0, 6, n)], rng.normal(size=(n, 2)) * [1e9, 1e-9]]
    with pytest.warns(RankWarning, match=r": x0, x1, x2, x3, x4, x5\."):
        model = LinearRegression(normalize=False).fit(X, X @ [0, 1, 2, 3, 4, 5, 1e-9, 1e9])
    assert_allclose(theta(model), [2.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1e-9, 1e9], rtol=1e-11)


def test_ridge_shares_evenly_between_huge_duplicates(rng):
    x = rng.normal(size=100) * 1e16
    assert_allclose(
        LinearRegression(alpha=1, normalize=False).fit(np.c_[x, x], x * 2e-16 + rng.normal(size=100) * 1e-9).coef_,
        1e-16,
    )


def test_boston_at_degree_2_has_rank_103(boston):
    assert PolynomialRegression(2).fit(*boston).rank_ == 103


def test_degenerate_tables():
    assert_allclose(theta(PolynomialRegression(3).fit([[2.0, 1]], [5.0])), [5] + [0] * 9)
    assert_allclose(theta(LinearRegression().fit([[1], [2], [4]], [0.1] * 3)), [0.1, 0], atol=1e-17)
    assert_allclose(theta(LinearRegression(fit_intercept=False, alpha=1).fit([[0], [0]], [1, 2])), 0)
