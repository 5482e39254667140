import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import sine, theta
from sklearn import model_selection as ms
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from fitline import LinearRegression, PolynomialRegression, PolynomialRegressionCV, diagnose


@pytest.mark.filterwarnings("ignore::fitline.RankWarning")
@pytest.mark.parametrize("cv", [ms.KFold(4), ms.TimeSeriesSplit(3)])
@pytest.mark.parametrize("options", [{}, {"normalize": False}, {"fit_intercept": False}])
@pytest.mark.parametrize("k", [2, 7])
def test_scores_are_those_of_refitting_each_fold(rng, cv, options, k):
    X = rng.lognormal(0, 0.5, (60, k))
    y = X[:, 0] * X[:, 1] + rng.normal(size=60)
    results = (
        PolynomialRegressionCV([1, 3], [0, 0.1, 1, 50], cv=cv, extrapolation="polynomial", **options)
        .fit(X, y)
        .cv_results_
    )
    variance = y[np.concatenate([test for _, test in cv.split(X)])].var()
    for i, (degree, alpha) in enumerate(zip(results["degree"], results["alpha"], strict=True)):
        model = PolynomialRegression(degree, alpha=alpha, **options)
        scores = 1 + ms.cross_val_score(model, X, y, cv=cv, scoring="neg_mean_squared_error") / variance
        assert_allclose(
            [results["mean_test_score"][i], results["std_test_score"][i]], [scores.mean(), scores.std()], rtol=1e-6
        )


def test_linear_data_gets_degree_1():
    degrees = []
    for rng in map(np.random.default_rng, range(20)):
        X = rng.normal(size=(150, rng.integers(1, 3)))
        degrees.append(PolynomialRegressionCV().fit(X, X.sum(axis=1) + rng.normal(size=150)).degree_)
    assert degrees.count(1) >= 18


def test_the_sine_is_found_past_its_plateau():
    X, y = sine()
    model = PolynomialRegressionCV().fit(X, y)
    assert model.score(X, y) > 0.99
    assert model.best_score_ > 0.985
    assert_allclose(PolynomialRegression(model.degree_, alpha=model.alpha_).fit(X, y).predict(X), model.predict(X))
    far = model.predict([[10], [20], [30]])
    assert_allclose(np.diff(far) / 10, LinearRegression(alpha=model.alpha_).fit(X, y).coef_[0])
    assert abs(model.set_params(extrapolation="polynomial").fit(X, y).predict([[20]])) > 100


def test_an_exact_cubic_gets_degree_3(rng):
    x = rng.uniform(size=(50, 1))
    model = PolynomialRegressionCV().fit(x, x[:, 0] ** 3)
    assert (model.degree_, model.alpha_) == (3, 0)


def test_boston(boston):
    splits = (ms.train_test_split(*boston, test_size=0.2, random_state=seed) for seed in range(3))
    assert (
        np.mean([PolynomialRegressionCV().fit(X, y).score(X_test, y_test) for X, X_test, y, y_test in splits]) >= 0.86
    )


@pytest.mark.parametrize("seed", range(8))
def test_heavy_tails_do_not_explode(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(3000, 3))
    y = np.log1p(X) @ [1, 2, 3] + rng.normal(0, 0.3, 3000)
    assert PolynomialRegressionCV().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.6


def test_the_term_budget_holds(rng):
    X = rng.normal(size=(200, 6))
    assert PolynomialRegressionCV(max_terms=30).fit(X, X[:, 0] ** 3).cv_results_["degree"].max() == 2


def test_partial_fit_keeps_the_choice():
    (X, y), (_, more) = sine(), sine(1)
    model = PolynomialRegressionCV().fit(X, y)
    expected = PolynomialRegression(model.degree_, alpha=model.alpha_).fit(np.r_[X, X], np.r_[y, more])
    assert_allclose(theta(model.partial_fit(X, more)), theta(expected), rtol=1e-8)


@pytest.mark.filterwarnings("ignore::fitline.RankWarning")
@pytest.mark.parametrize(("degree", "verdict"), [(1, "underfit"), (2, "needs_more_data"), (3, "overfit")])
def test_boston_verdicts(boston, degree, verdict):
    found = [diagnose(PolynomialRegression(degree), *boston, random_state=seed).verdict for seed in range(10)]
    assert found.count(verdict) >= 9
    pipeline = make_pipeline(PolynomialFeatures(degree, include_bias=False), LinearRegression())
    assert diagnose(pipeline, *boston).verdict == verdict


def test_lines_and_noise():
    for rng in map(np.random.default_rng, range(10)):
        X, noise = rng.normal(size=(100, 1)), rng.normal(size=100)
        assert diagnose(LinearRegression(), X, 2 * X[:, 0] + noise).verdict == "good"
        assert diagnose(PolynomialRegression(), X, noise).verdict == "no_signal"


def test_the_luckiest_curve_is_not_taken_for_a_signal():
    verdicts = []
    for rng in map(np.random.default_rng, range(100, 130)):
        verdicts.append(diagnose(LinearRegression(), rng.normal(size=(200, 2)), rng.normal(size=200)).verdict)
    assert verdicts.count("no_signal") >= 29


def test_next_steps(rng):
    X, y = sine()
    assert diagnose(LinearRegression(solver="gd"), X, y).next_step.startswith("Raise the degree to 9")
    assert diagnose(PolynomialRegression(10, alpha=1e3), X, y).next_step == "Lower the ridge penalty."
    assert diagnose(PolynomialRegressionCV(), X, y).next_step == "Use it."
    X = rng.normal(size=(500, 2))
    y = X[:, 0] + rng.normal(0, 0.1, 500)
    y[77] = 999
    assert "namely row 77 (y = 999)" in str(diagnose(LinearRegression(), X, y))


def test_the_gain_from_doubling_is_about_right(rng):
    X = rng.normal(size=(20_000, 60))
    y = X.sum(axis=1) + rng.normal(0, 6, 20_000)
    found = diagnose(LinearRegression(), X[:500], y[:500])
    small, large = (
        np.mean([LinearRegression().fit(X[i : i + n], y[i : i + n]).score(X, y) for i in range(0, 8000, 800)])
        for n in (400, 800)
    )
    assert found.verdict == "needs_more_data"
    assert found.doubling_gain == pytest.approx(large - small, rel=0.4)


@pytest.mark.parametrize("seed", range(12))
def test_one_far_value_does_not_bring_a_crushing_penalty(seed):
    rng = np.random.default_rng(seed)
    x = np.r_[300, rng.uniform(0, 10, 199)][:, None]
    y = 3 * x[:, 0] * rng.normal(1, 0.2, 200)
    assert PolynomialRegressionCV().fit(x, y).score(x, y) > LinearRegression().fit(x, y).score(x, y) - 0.02


def test_chance_allows_for_uneven_weights_and_for_one_small_split():
    for rng in map(np.random.default_rng, range(8)):
        X, noise, w = rng.normal(size=(300, 2)), rng.normal(size=300), rng.lognormal(0, 1.5, 300)
        assert diagnose(LinearRegression(), X, noise, sample_weight=w).verdict == "no_signal"
        split = ms.ShuffleSplit(1, test_size=20, random_state=0)
        assert diagnose(LinearRegression(), X[:100, :1], (2 * X[:, 0] + noise)[:100], cv=split).verdict != "underfit"


def test_the_columns_are_not_blamed_for_other_faults(rng):
    X = rng.normal(size=(300, 70))
    assert "were not tried" in diagnose(LinearRegression(), X, X[:, 0] ** 2).next_step
    assert "intercept" in diagnose(LinearRegression(fit_intercept=False), X[:, :1], X[:, 0] + 100).next_step
    assert "constant" in diagnose(LinearRegression(), X[:, :1], np.full(300, 0.1)).next_step
