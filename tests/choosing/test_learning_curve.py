import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from fitline import InputError, LinearRegression, PolynomialRegression, PolynomialRegressionCV, learning_curve
from fitline.core.rows import Rows
from fitline.core.subsets import Shuffled

MODELS = {
    "line": LinearRegression(fit_intercept=False),
    "cubic": PolynomialRegression(3),
    "ridge": PolynomialRegression(2, alpha=3),
    "descent": LinearRegression(solver="gd"),
    "search": PolynomialRegressionCV([1, 2], [1.0]),
    "pipeline": make_pipeline(PolynomialFeatures(2, include_bias=False), LinearRegression()),
    "pipeline with ones": make_pipeline(PolynomialFeatures(2), LinearRegression(fit_intercept=False)),
    "penalised pipeline": make_pipeline(PolynomialFeatures(2), LinearRegression(alpha=9)),
}


@pytest.fixture
def table(rng):
    X = rng.normal(size=(400, 2))
    X = X[np.argsort(X[:, 0])]
    return X, np.sin(X[:, 0]) * X[:, 1] + X[:, 0] + rng.normal(0, 0.3, 400)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("cv", "scoring"),
    [
        (ms.ShuffleSplit(4, random_state=0), "r2"),
        (ms.KFold(3), "neg_mean_squared_error"),
        (ms.GroupKFold(3), "r2"),
        (ms.TimeSeriesSplit(3), "r2"),
        (3, "r2"),
    ],
)
def test_scores_equal_scikit_learns(table, model, cv, scoring):
    options = {"cv": cv, "scoring": scoring, "train_sizes": [0.3, 0.6, 1.0], "shuffle": False}
    options |= {"groups": np.arange(400) % 7} if isinstance(cv, ms.GroupKFold) else {}
    for ours, theirs in zip(
        *(f(MODELS[model], *table, **options) for f in (learning_curve, ms.learning_curve)), strict=True
    ):
        assert_allclose(ours, theirs, rtol=1e-8)


def test_weights_count_in_fit_and_score(table, rng):
    (X, y), w = table, rng.integers(0, 4, 400)
    train, test = np.arange(0, 400, 2), np.arange(1, 400, 2)
    curve = learning_curve(
        PolynomialRegression(), X, y, cv=[(train, test)], train_sizes=[200], sample_weight=w, scoring="mse"
    )
    model = PolynomialRegression().fit(X[train], y[train], w[train])
    assert curve.test_scores[0, 0] == pytest.approx(2 * model.cost(X[test], y[test], w[test]))


def test_sorted_rows_do_no_harm(rng):
    x = np.linspace(-1, 1, 200)
    arguments = PolynomialRegression(3), x[:, None], x**3 + rng.normal(0, 0.1, 200)
    sizes, _, test = learning_curve(*arguments, scoring="mse")
    assert_array_equal(sizes, [16, 52, 88, 124, 160])
    assert_allclose(test.mean(axis=1)[1:], 0.01, atol=0.003)
    assert_array_equal(test, learning_curve(*arguments, scoring="mse").test_scores)


@pytest.mark.parametrize("n", [2, 7, 1000])
def test_the_shuffle_is_a_permutation_whatever_the_chunks(n):
    rows = Rows(np.zeros((n, 1)))
    assert_array_equal(np.sort(np.concatenate([Shuffled(n, 3, i, i + 1)(rows) for i in range(n)])), np.arange(n))
    half = Shuffled(n, 3, n - 1, n - 1 + n // 2)
    assert_array_equal(np.concatenate([half(part) + part.offset for part in rows.parts(3)]), half(rows))


@pytest.mark.parametrize("options", [{"train_sizes": [999]}, {"scoring": "mae"}, {"cv": 1}])
def test_bad_options_are_named(table, options):
    with pytest.raises(InputError, match=next(iter(options))):
        learning_curve(LinearRegression(), *table, **options)


def test_other_models_are_refused(table):
    with pytest.raises(InputError, match="fitline estimator"):
        learning_curve(Ridge(), *table)


def test_leave_one_out_scores_are_pooled(table):
    X, y = (values[::10] for values in table)
    scores = learning_curve(LinearRegression(), X, y, cv=ms.LeaveOneOut(), train_sizes=[1.0]).test_scores
    predicted = ms.cross_val_predict(LinearRegression(), X, y, cv=ms.LeaveOneOut())
    assert scores.mean() == pytest.approx(1 - np.mean((y - predicted) ** 2) / y.var())


def test_copies_stay_on_one_side(rng):
    X, y = np.tile(rng.normal(size=(40, 4)), (5, 1)), np.tile(rng.normal(size=40), 5)
    assert learning_curve(PolynomialRegression(2), X, y).test_scores[-1].mean() < 0
