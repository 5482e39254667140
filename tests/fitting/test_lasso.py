"""The lasso, the elastic net and non-negative fits, held to their optimality conditions and to other solvers."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn import linear_model
from sklearn.model_selection import KFold
from sklearn.preprocessing import PolynomialFeatures

import fitline
from fitline import InputError, Lasso, LassoCV, LinearRegression


def sparse_truth(rng, n, k, noise=0.3):
    X = rng.normal(size=(n, k))
    return X, X[:, :5].sum(axis=1) + noise * rng.normal(size=n)


def worst_violation(model, X, y, w):
    """Of the optimality conditions, for unit columns and a unit target."""
    w = w / w.sum()
    terms = PolynomialFeatures(model.degree, include_bias=False).fit_transform(X)
    if model.fit_intercept:
        terms -= w @ terms
    spreads = np.sqrt(w @ terms**2)
    units, theta = spreads if model.normalize else 1, model.coef_
    l1, l2 = model.alpha * model.l1_ratio * units, model.alpha * (1 - model.l1_ratio) * units**2
    pulls = terms.T @ (w * (y - model.predict(X))) - l2 * theta
    excess = np.maximum((pulls if model.positive else abs(pulls)) - l1, 0)
    return (np.where(theta != 0, abs(pulls - l1 * np.sign(theta)), excess) / spreads).max() / np.sqrt(w @ y**2)


@pytest.mark.parametrize(("n", "k", "degree"), [(200, 12, 1), (25, 150, 1), (60, 3, 3), (15, 8, 2), (200, 1, 6)])
@pytest.mark.parametrize("columns", ["plain", "correlated", "mixed units", "repeated"])
def test_the_optimality_conditions_hold(rng, n, k, degree, columns):
    X, y = sparse_truth(rng, n, k)
    if columns == "correlated":
        X = 0.02 * X + rng.normal(size=(n, 1))
    if columns == "mixed units":
        X = (X + 3) * 10.0 ** rng.uniform(-3, 3, k)
    if columns == "repeated":
        X[:, -1] = X[:, 0]
    w = rng.uniform(0, 2, n)
    for _ in range(12):
        switches = {name: rng.random() < 0.5 for name in ("positive", "fit_intercept", "normalize")}
        model = Lasso(rng.choice([0.3, 1e-2, 1e-5]), l1_ratio=rng.choice([1, 1, 0.5, 0]), degree=degree, **switches)
        assert worst_violation(model.fit(X, y, w), X, y, w) < 1e-9
        assert not model.positive or model.coef_.min() >= 0


@pytest.mark.parametrize("shape", [(120, 15), (40, 200)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.4}, {"positive": True}, {"fit_intercept": False}])
def test_in_raw_units_it_is_scikit_learns(rng, shape, options):
    X, y = sparse_truth(rng, *shape)
    X, w, options = X * rng.uniform(0.5, 4, shape[1]) + 1, rng.uniform(0, 3, len(y)), {"l1_ratio": 1, **options}
    ours = Lasso(0.1, normalize=False, **options).fit(X, np.c_[y, -y], w)
    theirs = linear_model.ElasticNet(0.1, tol=1e-15, max_iter=10**6, **options).fit(X, np.c_[y, -y], w)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)
    assert ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()


def test_no_penalty_with_positive_is_non_negative_least_squares(rng):
    X, y = rng.normal(size=(80, 12)), rng.normal(size=80)
    expected = nnls(X, y)[0]
    assert (expected == 0).any()
    assert_allclose(Lasso(0, positive=True, fit_intercept=False).fit(X, y).coef_, expected, rtol=1e-11)
    assert_allclose(Lasso(0).fit(X, y).coef_, LinearRegression().fit(X, y).coef_, rtol=1e-14)


def test_zeros_are_exact_in_the_users_powers_whatever_their_units(rng):
    X = rng.uniform(-1, 3, (300, 2))
    y = 2 * X[:, 0] * X[:, 1] + rng.normal(0, 0.01, 300)
    model, rescaled = Lasso(0.05, degree=3).fit(X, y), Lasso(0.05, degree=3).fit(X * [1e6, 1e-4], y)
    assert [name for name, value in zip(model.term_names_, model.coef_, strict=True) if value] == ["x0 x1"]
    assert_allclose(rescaled.predict(X * [1e6, 1e-4]), model.predict(X), atol=1e-10)


def test_a_product_that_is_always_zero_is_not_scaled_up(rng):
    X = np.eye(3)[rng.integers(3, size=5000), :2] * rng.uniform(1, 2, (5000, 1))
    model = Lasso(1e-6, degree=2).fit(X, X @ [1, 2] + rng.normal(size=5000))
    assert model.coef_[model.term_names_.index("x0 x1")] == 0


def test_the_search_scores_and_chooses_as_scikit_learn_does(rng):
    X, y = sparse_truth(rng, 100, 30, noise=1)
    ours = LassoCV(cv=KFold(5), normalize=False).fit(X, y)
    theirs = linear_model.LassoCV(alphas=ours.alphas_, cv=KFold(5), tol=1e-13, max_iter=10**5).fit(X, y)
    assert ours.alpha_ == theirs.alpha_
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(1 - ours.cv_results_["mean_test_score"][::-1], theirs.mse_path_.mean(axis=1) / y.var(), rtol=1e-6)
    assert_allclose(ours.coef_path_[:, ours.alphas_ == ours.alpha_].ravel(), ours.coef_, atol=1e-12)
    assert abs(ours.coef_path_[:, 0]).max() < 1e-12 < abs(ours.coef_path_[:, 1]).max()
    assert not ours.extrapolates(X).any()


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_an_elastic_nets_grid_reaches_low_enough_in_any_units(rng, l1_ratio):
    X, y = sparse_truth(rng, 200, 5, noise=0.05)
    assert LassoCV(l1_ratio=l1_ratio).fit(X, 1000 * y).best_score_ > 0.999


def test_selected_terms_get_no_p_values(rng):
    summary = Lasso(0.1).fit(*sparse_truth(rng, 100, 8)).summary()
    assert np.isnan(summary.p).all() and np.isnan(summary.std_error).all()
    assert "chose which terms" in summary.notes[0]


def test_a_wide_fit_is_right_small_and_says_that_it_takes_no_more_rows(rng, tmp_path):
    (X, y), (fresh, truth) = sparse_truth(rng, 200, 5000), sparse_truth(rng, 500, 5000)
    model = LassoCV().fit(X, y)
    assert model.score(fresh, truth) > 0.95
    fitline.save(model, tmp_path / "m.json")
    assert (tmp_path / "m.json").stat().st_size < X.nbytes / 5
    loaded = fitline.load(tmp_path / "m.json")
    assert (loaded.predict(fresh) == model.predict(fresh)).all() and (loaded.coef_path_ == model.coef_path_).all()
    for each in loaded, Lasso(model.alpha_).fit(X, y):
        lower, upper = each.predict_interval(fresh)
        assert np.mean((lower < truth) & (truth < upper)) == pytest.approx(0.95, abs=0.045)
        assert not each.extrapolates(X[:1] + 99 * (each.coef_ == 0)).any()
        with pytest.raises(InputError, match="cannot be added exactly"):
            each.partial_fit(X, y)


def test_it_takes_more_columns_than_a_square_digest_could(rng):
    X, y = sparse_truth(rng, 100, 20_000)
    assert set(np.flatnonzero(Lasso(0.3).fit(X, y).coef_)) >= set(range(5))


def test_a_stream_and_dask_give_the_same_fit(rng):
    X, y = sparse_truth(rng, 300, 120)
    expected, streamed = Lasso(0.05).fit(X, y), Lasso(0.05)
    for start in range(0, 300, 50):  # each with fewer rows than columns
        streamed.partial_fit(X[start : start + 50], y[start : start + 50])
    assert_allclose(streamed.coef_, expected.coef_, atol=1e-10)
    with dask.config.set(scheduler="synchronous"):
        assert_allclose(LassoCV().fit(da.from_array(X, (70, -1)), y).coef_, LassoCV().fit(X, y).coef_, atol=1e-10)


def test_the_path_plot_names_the_strongest_terms(rng, figures):
    model = LassoCV().fit(*sparse_truth(rng, 100, 30))
    ax = fitline.plot_lasso_path(model)
    assert {text.get_text() for text in ax.get_legend().get_texts()} >= {"x0", "x1", "x2", "x3", "x4", "this model"}
    assert ax.lines[-1].get_xdata()[0] == model.alpha_


@pytest.mark.parametrize("model", [Lasso(-1), Lasso(l1_ratio=2), Lasso(positive="yes"), LassoCV(100), LassoCV([])])
def test_bad_options_are_refused(rng, model):
    with pytest.raises(InputError):
        model.fit(*sparse_truth(rng, 30, 5))
