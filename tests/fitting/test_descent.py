import re

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import sine, theta

from fitline import (
    ConvergenceWarning,
    DivergenceError,
    GradientDescent,
    InputError,
    LinearRegression,
    PolynomialRegression,
    StochasticGradientDescent,
)

pytestmark = pytest.mark.filterwarnings("ignore::fitline.RankWarning")
stops_early = pytest.mark.filterwarnings("ignore::fitline.ConvergenceWarning")
X4, Y4 = np.arange(1.0, 5)[:, None], np.array([4.0, 6, 10, 15])


@pytest.mark.parametrize(
    ("solver", "slack"), [("normal", 0), ("gd", 1e-9), (GradientDescent(0.1), 1e-7), ("sgd", 0.03)]
)
def test_worked_example(solver, slack):
    model = LinearRegression(solver=solver, normalize=False).fit(X4, Y4)
    assert_allclose(theta(model), [-0.5, 3.7], atol=slack, rtol=1e-15)
    assert model.cost(X4, Y4) == pytest.approx(0.2875, rel=1e-4)
    assert model.cost_history_[-1] == pytest.approx(model.cost(X4, Y4))


@pytest.mark.parametrize("rate", ["auto", 0.05])
@pytest.mark.parametrize("normalize", [True, False])
def test_initial_is_in_the_users_units(rate, normalize):
    model = LinearRegression(solver=GradientDescent(rate, initial=[1, 3]), normalize=normalize).fit(X4, Y4)
    assert model.cost_history_[0] == pytest.approx(0.625)
    assert_allclose(model.theta_path_[[0, -1]], [[1, 3], [-0.5, 3.7]], atol=1e-6)
    assert len(model.cost_history_) == len(model.theta_path_) == model.n_iter_ + 1


@stops_early
@pytest.mark.parametrize("intercept", [True, False])
def test_batch_steps_are_the_textbooks(rng, intercept):
    x, y, w = rng.normal(1, 1, 50), rng.normal(size=50), rng.uniform(0, 2, 50)
    terms = np.vander(x, 3, increasing=True)[:, not intercept :]
    steps, penalised = [np.ones(terms.shape[1])], np.array([0, 1, 1])[not intercept :]
    for _ in range(30):
        steps.append(steps[-1] - 0.02 / w.sum() * (terms.T @ (w * (terms @ steps[-1] - y)) + 3 * penalised * steps[-1]))
    solver = GradientDescent(0.02, initial=steps[0], tol=0, max_iter=30)
    model = PolynomialRegression(solver=solver, normalize=False, alpha=3, fit_intercept=intercept).fit(x[:, None], y, w)
    assert_allclose(model.theta_path_, steps, atol=1e-13)


def test_stochastic_steps_are_the_textbooks():
    model, expected = LinearRegression(solver=StochasticGradientDescent(0.03), normalize=False), np.zeros(2)
    for x, y in zip(X4, Y4, strict=True):
        expected -= 0.03 * (expected @ np.r_[1, x] - y) * np.r_[1, x]
        assert_allclose(theta(model.partial_fit([x], [y])), expected)


@stops_early
def test_a_batch_of_all_rows_is_batch_descent():
    solvers = (StochasticGradientDescent(0.05, batch_size=4, max_epochs=9, tol=0), GradientDescent(0.05, max_iter=9))
    assert_allclose(*(LinearRegression(solver=s, normalize=False, alpha=1).fit(X4, Y4).theta_path_ for s in solvers))


@pytest.mark.parametrize(
    ("solver", "slack"), [("gd", 1e-6), ("sgd", 0.01), (StochasticGradientDescent(batch_size=32), 0.01)]
)
@pytest.mark.parametrize("case", ["boston", "boston 2", "california", "sine", "line"])
@pytest.mark.parametrize("form", ["plain", "sorted and rescaled", "ridge", "raw, no intercept"])
def test_defaults_reach_the_optimum(request, solver, slack, case, form):
    line = np.linspace(50, 250, 100)
    X, y = {"sine": sine(), "line": (line[:, None], 3 * line + 20)}.get(case) or request.getfixturevalue(
        case.split()[0]
    )
    options = {"degree": {"sine": 10, "boston 2": 2}.get(case, 1), "alpha": 5.0 * (form == "ridge")}
    options |= {"normalize": False, "fit_intercept": False} if form.startswith("raw") else {}
    w = None
    if form.startswith("sorted"):
        X, y, w = X[np.argsort(y)] * 1e6 + 1e9, np.sort(y), 1e9 * (1 + np.arange(len(y)) % 5)
    best = PolynomialRegression(**options).fit(X, y, w).cost_history_[-1]
    model = PolynomialRegression(solver=solver, **options).fit(X, y, w)
    assert -1e-9 * y.var() <= model.cost_history_[-1] - best <= slack * max(best, 1e-6 * y.var())
    assert form == "ridge" or model.cost(X, y, w) == pytest.approx(model.cost_history_[-1], abs=1e-12 * y.var())


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_solvers_agree_on_wide_data_and_several_targets(rng, solver):
    X, y = rng.normal(size=(10, 30)), rng.normal(size=(10, 2))
    assert_allclose(LinearRegression(solver=solver).fit(X, y).coef_, LinearRegression().fit(X, y).coef_, atol=1e-3)


@pytest.mark.parametrize("solver", [GradientDescent, StochasticGradientDescent])
def test_divergence_names_a_rate_that_works(solver):
    with pytest.raises(DivergenceError, match="diverges") as caught:
        LinearRegression(solver=solver(0.5), normalize=False).fit(X4, Y4)
    assert caught.value.cost_history[-1] > caught.value.cost_history[0]
    rate = float(re.search(r"A rate of (\S+) would", str(caught.value))[1])
    with pytest.warns(ConvergenceWarning) if solver is StochasticGradientDescent else np.errstate():
        assert LinearRegression(solver=solver(rate), normalize=False).fit(X4, Y4).score(X4, Y4) > 0.9


@pytest.mark.parametrize(
    "solver", [GradientDescent(1e-7, tol=1e-3), GradientDescent(max_iter=1), StochasticGradientDescent(1e-12)]
)
def test_a_crawl_is_not_convergence(boston, solver):
    with pytest.warns(ConvergenceWarning, match=r"% above the optimal 10\.9474"):
        LinearRegression(solver=solver).fit(*boston)


def test_the_seed_fixes_the_result(boston):
    a, b, c = (LinearRegression(solver=StochasticGradientDescent(random_state=s)).fit(*boston).coef_ for s in (1, 1, 2))
    assert_array_equal(a, b)
    assert (a != c).any()


@pytest.mark.parametrize(("k", "rows"), [(5, 20_000), (1100, 30_000)])
def test_streams(rng, k, rows):
    planted, model = rng.normal(size=k), LinearRegression(solver="sgd")
    for _ in range(rows // 500):
        X = rng.normal(100, 10, (500, k))
        model.partial_fit(X, X @ planted + rng.normal(size=500))
    X = rng.normal(100, 10, (500, k))
    assert model.score(X, X @ planted) > 0.999


@pytest.mark.parametrize("alpha", [0.0, 50.0])
@pytest.mark.parametrize("sparse", [False, True])
def test_without_a_digest_it_still_reaches_the_optimum(rng, sparse, alpha):
    X = (
        scipy.sparse.random_array((6000, 1100), density=0.02, rng=rng).tocsr()
        if sparse
        else rng.normal(50, 3, (6000, 1100))
    )
    y = X @ rng.normal(size=1100) + rng.normal(size=6000)
    model = LinearRegression(solver="sgd", alpha=alpha).fit(X, y)
    assert model.cost_history_[-1] < 1.01 * LinearRegression(alpha=alpha).fit(X, y).cost_history_[-1]
    with pytest.raises(InputError, match="no digest"):
        model.summary()


def test_too_wide_for_a_digest(rng):
    X = scipy.sparse.random_array((3000, 200_000), density=1e-4, rng=rng).tocsr()
    y = X @ rng.normal(size=200_000)
    assert LinearRegression(solver="sgd").fit(X, y).score(X, y) > 0.999
    with pytest.warns(ConvergenceWarning, match="an estimated"):
        LinearRegression(solver=StochasticGradientDescent(max_epochs=1)).fit(X, y)


@pytest.mark.parametrize("degree", [5, 10])
def test_a_sorted_stream_stays_near_the_optimum(rng, degree):
    x = np.linspace(-6, 6, 5000)[:, None]
    y, model = np.sin(x[:, 0]) + rng.normal(0, 0.1, 5000), PolynomialRegression(degree, solver="sgd")
    for rows in np.split(np.arange(5000), 50):
        model.partial_fit(x[rows], y[rows])
    assert model.cost(x, y) <= 1.01 * PolynomialRegression(degree).fit(x, y).cost(x, y)


def test_p_values_do_not_depend_on_where_descent_stopped(rng):
    X = rng.normal(size=(300_000, 5))
    y = X[:, 0] + rng.normal(size=300_000)
    descended, exact = (LinearRegression(solver=solver).fit(X, y).summary() for solver in ("sgd", "normal"))
    assert_allclose(descended.p, exact.p, rtol=1e-8)
    assert "where descent stopped" in str(descended)
