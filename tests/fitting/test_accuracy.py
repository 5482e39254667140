import numpy as np
import pytest
import scipy.sparse
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import NIST, exact_fit, nist, sine, theta
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from fitline import LinearRegression, PolynomialRegression

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None, phases=[Phase.generate])


@pytest.mark.parametrize("name", NIST)
def test_nist_coefficients_have_13_digits(data, name):
    problem = nist(data, name)
    model = PolynomialRegression(**problem.options).fit(problem.X, problem.y)
    assert_allclose(theta(model)[-len(problem.coef) :], problem.coef, rtol=1e-13)


@pytest.mark.parametrize("name", NIST)
def test_nist_repeated_to_many_rows_or_streamed(data, name):
    problem = nist(data, name)
    tall = PolynomialRegression(**problem.options).fit(np.tile(problem.X, (20_000, 1)), np.tile(problem.y, 20_000))
    errors = abs(theta(tall)[-len(problem.coef) :] - problem.coef)
    assert (errors <= 1e-11 * np.maximum(abs(problem.coef), problem.std_error)).all()
    stream = PolynomialRegression(**problem.options)
    for rows in np.array_split(np.arange(len(problem.y)), 3):
        stream.partial_fit(problem.X[rows], problem.y[rows])
    assert_allclose(theta(stream)[-len(problem.coef) :], problem.coef, rtol=1e-7)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    k = draw(st.integers(1, 4))
    degree = draw(st.integers(1, {1: 6, 2: 3}.get(k, 2)))
    n = draw(st.integers(25, 70))
    u = rng.lognormal(size=(n, k)) if draw(st.booleans()) else rng.normal(size=(n, k))
    X = (u + draw(st.sampled_from([0, 3, 200]))) * 10.0 ** rng.integers(-6, 7, k)
    y = np.sin(u).sum(axis=1) + rng.normal(size=n) * draw(st.sampled_from([1e-9, 0.1, 100]))
    return X, y, degree, rng.uniform(0.1, 10, n) if draw(st.booleans()) else None


@seeded
@given(problems(), st.booleans())
def test_coefficients_equal_exact_arithmetic(problem, intercept):
    X, y, degree, weights = problem
    model = PolynomialRegression(degree, fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(theta(model), exact_fit(X, y, degree, weights, intercept), rtol=1e-15 if intercept else 1e-11)


@seeded
@given(problems(), st.booleans(), st.sampled_from([1e-6, 1.0, 1e4]))
def test_raw_ridge_equals_exact_arithmetic(problem, intercept, alpha):
    X, y, degree, weights = problem
    model = PolynomialRegression(degree, fit_intercept=intercept, normalize=False, alpha=alpha).fit(X, y, weights)
    exact = exact_fit(X, y, degree, weights, intercept, alpha)
    sizes = np.linalg.norm(PolynomialFeatures(degree).fit_transform(X), axis=0)
    assert_allclose(
        theta(model) * sizes, exact * sizes, rtol=1e-8, atol=1e-9 * max(abs(exact * sizes).max(), np.linalg.norm(y))
    )


@seeded
@given(problems(), st.sampled_from([0.0, 2.0]), st.integers(1, 9))
def test_units_order_and_chunking_change_no_prediction(problem, alpha, chunks):
    X, y, degree, weights = problem
    weights = np.ones(len(y)) if weights is None else weights
    expected = PolynomialRegression(degree, alpha=alpha).fit(X, y, weights).predict(X)
    rng = np.random.default_rng(chunks)
    moved = ((X - X.mean(axis=0) * rng.normal()) * rng.normal(size=X.shape[1]))[:, rng.permutation(X.shape[1])]
    model = PolynomialRegression(degree, alpha=alpha)
    for rows in np.array_split(np.argsort(X[:, 0]), chunks):
        model.partial_fit(moved[rows], y[rows], weights[rows])
    assert_allclose(model.predict(moved), expected, atol=1e-8 * y.std())


@seeded
@given(problems(), st.sampled_from([0.0, 2.0]))
def test_weight_0_deletes_a_row_and_weight_2_repeats_it(problem, alpha):
    X, y, degree, _ = problem
    counts = np.random.default_rng(len(y)).choice(3, len(y), p=[0.2, 0.4, 0.4])
    assume(np.count_nonzero(counts) > 17)
    X = np.where(counts[:, None] > 0, X, 1e200)
    weighted = PolynomialRegression(degree, alpha=alpha).fit(X, y, counts)
    repeated = PolynomialRegression(degree, alpha=alpha).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(theta(weighted), theta(repeated), rtol=1e-8 if alpha else 1e-15)


@pytest.mark.parametrize(("k", "degree"), [(3, 1), (40, 1), (350, 1), (1, 10), (2, 5), (5, 3), (8, 2)])
@pytest.mark.parametrize("form", ["plain", "skewed", "weighted", "close"])
def test_tall_fits_recover_a_planted_solution(rng, k, degree, form):
    n = 20_003
    X = rng.lognormal(0, 0.6, (n, k)) if form == "skewed" else rng.normal(size=(n, k))
    if form == "close" and k > 1:
        X[:, 1] = X[:, 0] + X[:, 1] * 0.02 ** (4 / degree)
    w = rng.choice([0, 0.5, 3], n) if form == "weighted" else np.ones(n)
    terms = PolynomialFeatures(degree).fit_transform(X)
    planted = rng.normal(size=terms.shape[1]) / terms.std(axis=0).clip(1)
    q, noise = np.linalg.qr(terms * np.sqrt(w)[:, None])[0], rng.normal(size=n) * (w > 0)
    noise = (noise - q @ (q.T @ noise)) / np.sqrt(w + (w == 0))  # orthogonal to every term
    model = PolynomialRegression(degree).fit(X, terms @ planted + noise, w if form == "weighted" else None)
    assert_allclose(model.predict(X), terms @ planted, atol=1e-7 if degree > 2 else 1e-9)
    assert model.summary().residual_std == pytest.approx(
        np.sqrt(w @ noise**2 / (np.count_nonzero(w) - len(planted))), rel=1e-10
    )


def test_mixed_scales(rng):
    X = np.c_[rng.normal(5e6, 2e6, 200), rng.integers(0, 2, 200)]
    assert_allclose(theta(LinearRegression().fit(X, X @ [1e-6, 10] + 3)), [3, 1e-6, 10], rtol=1e-14)


@pytest.mark.parametrize("degree", range(3, 10))
def test_units(degree):
    x = np.linspace(0, 1000, 60)[:, None]
    y = 4 * (x / 500 - 1) ** 3 - 3 * (x / 500 - 1)
    assert_allclose(PolynomialRegression(degree).fit(x, y).predict(x), y, atol=1e-14)


def test_large_offset():
    k = np.arange(50)
    model = LinearRegression().fit((1.7e9 + k)[:, None], 5 + k / 2)
    assert (model.coef_[0], model.intercept_, model.summary().df_resid) == (0.5, -849999995, 48)


def test_float32(rng):
    X = rng.integers(2000, 4000, (10**6, 2)).astype(np.float32)
    assert_allclose(theta(LinearRegression().fit(X, 2 * X[:, 0] - X[:, 1] + 7)), [7, 2, -1], rtol=1e-15)


def test_integers_do_not_overflow():
    x = np.arange(2001, dtype=np.int32)[:, None]
    assert_allclose(theta(PolynomialRegression(3).fit(x, x[:, 0].astype(float) ** 3)), [0, 0, 0, 1], atol=1e-15)


@pytest.mark.parametrize(("n", "density"), [(300, 0.3), (30_000, 0.02)])
@pytest.mark.parametrize("noise", [0, 1])
def test_sparse_gives_the_dense_answer(rng, n, density, noise):
    X = scipy.sparse.random_array((n, 30), density=density, rng=rng).tocsr() * np.geomspace(1, 1e4, 30)
    y, w = X @ rng.normal(size=30) + 2 + noise * 100 * rng.normal(size=n), rng.integers(0, 3, n)
    sparse, dense = (LinearRegression().fit(x, y, w) for x in (X, X.toarray()))
    assert_allclose(theta(sparse), theta(dense), rtol=1e-10)
    assert_allclose(sparse.predict_interval(X), dense.predict_interval(X.toarray()), rtol=1e-9, atol=1e-9)
    assert not sparse.extrapolates(X)[w > 0].any()


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_extreme_scales(rng, scale):
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    assert_allclose(
        PolynomialRegression(2).fit(X * scale, y, np.full(50, scale)).predict(X * scale),
        PolynomialRegression(2).fit(X, y).predict(X),
    )


@pytest.mark.parametrize("n", [300, 5000])
@pytest.mark.parametrize(("degree", "far"), [(2, 1e6), (3, 1e5), (5, 1e3)])
def test_one_far_row_costs_no_accuracy(rng, n, degree, far):
    x = rng.normal(size=(n, 1)).round(3)
    y = np.sin(x[:, 0]).round(3)
    x[1] = far
    assert_allclose(theta(PolynomialRegression(degree).fit(x, y)), exact_fit(x, y, degree), rtol=1e-9)


def test_degree_10_sine():
    X, y = sine()
    assert PolynomialRegression(10).fit(X, y).score(X, y) > 0.99


@pytest.mark.filterwarnings("ignore::fitline.RankWarning")
@pytest.mark.parametrize("style", ["estimator", "pipeline", "column"])
@pytest.mark.parametrize(("degree", "train", "test"), [(1, 0.723941, 0.795262), (2, 0.930547, 0.860049), (3, 1, None)])
def test_boston(boston, style, degree, train, test):
    X, y = boston
    X, X_test, y, y_test = train_test_split(X, y[:, None] if style == "column" else y, test_size=0.2, random_state=3)
    pipeline = make_pipeline(PolynomialFeatures(degree, include_bias=False), LinearRegression(normalize=True))
    model = (PolynomialRegression(degree) if style == "estimator" else pipeline).fit(X, y)
    assert model.predict(X).shape == y.shape
    assert model.score(X, y) == pytest.approx(train, abs=5e-7)
    assert (
        model.score(X_test, y_test) < 0
        if test is None
        else model.score(X_test, y_test) == pytest.approx(test, abs=5e-7)
    )


@pytest.mark.filterwarnings("ignore::fitline.RankWarning")
@pytest.mark.parametrize("degree", [4, 5, 6, 8, 10])
@pytest.mark.parametrize("far", [99, 999, 9999, 1e6])
def test_a_far_row_at_a_high_degree_never_spoils_the_fit_or_its_summary(rng, degree, far):
    x = rng.uniform(size=(500, 1))
    y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.1, 500)
    x[0] = far
    model = PolynomialRegression(degree).fit(x, y)
    assert model.score(x, y) > 0.85
    assert model.summary().r2 == pytest.approx(model.score(x, y), abs=1e-3)


def test_rows_one_at_a_time_and_again(boston):
    X, y = boston
    model = LinearRegression(alpha=1e-20)
    for rows in [*np.arange(506)[:, None], *[slice(None)] * 5]:
        model.partial_fit(X[rows], y[rows])
    assert_allclose(theta(model), theta(LinearRegression().fit(X, y)), rtol=1e-9)
    assert not model.extrapolates(X).any()


@pytest.mark.parametrize("k", range(1, 30))
def test_every_width_fills_its_tiles(rng, k):
    X, y = rng.normal(size=(3000, k)), rng.normal(size=3000)
    streamed = LinearRegression().partial_fit(X[:1500], y[:1500]).partial_fit(X[1500:], y[1500:])  # so, unrefined
    assert_allclose(theta(streamed), np.linalg.lstsq(np.c_[np.ones(3000), X], y)[0], atol=1e-14)
