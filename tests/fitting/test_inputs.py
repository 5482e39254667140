import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import theta
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from fitline import (
    AdaptiveRegression,
    GradientDescent,
    InputError,
    Lasso,
    LassoCV,
    LinearRegression,
    PolynomialRegression,
    PolynomialRegressionCV,
    RobustRegression,
    load,
    save,
)


@pytest.mark.filterwarnings("ignore::fitline.RankWarning")
@parametrize_with_checks(
    [
        AdaptiveRegression(),
        LinearRegression(),
        PolynomialRegression(),
        PolynomialRegressionCV(max_terms=200),
        LinearRegression(solver="gd"),
        LinearRegression(solver="sgd"),
        Lasso(),
        LassoCV(),
        RobustRegression(),
        RobustRegression(loss="huber"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def read_only(X):
    X = X.astype(float)
    X.flags.writeable = False
    return X


FORMS = {
    **{name: lambda X, name=name: X.astype(name) for name in ("f2", "f4", ">f8", "i1", "u8", "g", "O")},
    "fortran": lambda X: np.asfortranarray(X, float),
    "fortran float32": lambda X: np.asfortranarray(X, np.float32),
    "reversed": lambda X: X[::-1, ::-1].astype(float)[::-1, ::-1],
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1).astype(float)[::2, ::3],
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X).astype({0: "f4", 1: "Int64", 2: "Float64"}),
    "polars": lambda X: pl.concat([pl.DataFrame(X[:9]), pl.DataFrame(X[9:])]).cast({"column_0": pl.Float64}),
    "csr": scipy.sparse.csr_matrix,
    "csc": scipy.sparse.csc_array,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n", [70, 40_001])
def test_every_form_of_input_gives_the_same_fit(rng, form, n):
    X, y = rng.integers(0, 100, (n, 3)), rng.normal(size=n)
    expected, model = (PolynomialRegression().fit(x, y) for x in (X.astype(float), FORMS[form](X)))
    assert_allclose(theta(model), theta(expected), rtol=1e-10)
    assert_array_equal(expected.predict(FORMS[form](X)), expected.predict(X))


def test_memory_mapped_input_is_neither_copied_nor_expanded(rng, tmp_path):
    np.save(tmp_path / "x.npy", rng.normal(size=(1_000_000, 6)))
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    y = X[:, 0] ** 3 + rng.normal(size=len(X))
    PolynomialRegression(3).fit(X[:9999], y[:9999])
    tracemalloc.start()
    model = PolynomialRegression(3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert model.coef_[model.term_names_.index("x0^3")] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("n", [100, 30_000])
def test_terms_are_in_scikit_learns_order_for_several_targets(rng, interaction_only, n):
    X, expand = (rng.normal(size=(n, 4)), PolynomialFeatures(3, interaction_only=interaction_only, include_bias=False))
    terms = expand.fit_transform(X)
    planted = rng.normal(size=(5, terms.shape[1]))
    model = PolynomialRegression(3, interaction_only=interaction_only).fit(X, terms @ planted.T + np.arange(5))
    assert model.term_names_ == list(expand.get_feature_names_out())
    assert_allclose(model.coef_, planted, atol=1e-13)
    assert_allclose(model.intercept_, np.arange(5), atol=1e-13)


def test_frames_are_matched_by_name(rng):
    X = pd.DataFrame(rng.normal(size=(20, 3)), columns=list("abc"))
    model = LinearRegression().fit(X, X["a"] - 2 * X["c"])
    assert_array_equal(model.predict(X[["c", "a", "b"]]), model.predict(X))
    with pytest.raises(InputError, match=r"Missing now: \['c'\]. Unseen at fit time: \['d'\]"):
        model.predict(X.rename(columns={"c": "d"}))


@pytest.mark.parametrize("n", [20, 300_000])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_bad_values_are_located_and_the_model_survives(rng, n, value, word):
    X, y, w = rng.normal(size=(n, 3)), rng.normal(size=n), np.ones(n)
    model = PolynomialRegression().fit(X, y)
    before, row = theta(model), n - 3
    bad_X, bad_y, bad_w = X.copy(), y.copy(), w.copy()
    bad_X[row, 2], bad_y[row], bad_w[row] = value, value, -1
    for method in model.fit, model.partial_fit, model.score, LinearRegression(solver="sgd").fit:
        with pytest.raises(InputError, match=f"X contains {word} at row {row}, column 2"):
            method(bad_X, y)
        with pytest.raises(InputError, match=f"y contains {word} at row {row}"):
            method(X, bad_y)
        with pytest.raises(InputError, match=rf"sample_weight contains a negative value \(-1\) at row {row}"):
            method(X, y, bad_w)
    for method in model.predict, model.extrapolates, model.predict_interval:
        with pytest.raises(InputError, match=f"row {row}, column 2"):
            method(scipy.sparse.csr_array(bad_X))
    assert_array_equal(theta(model), before)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, "red"], [2, "blue"]], [1, 2], "text 'red' at row 0, column 1"),
        (pd.DataFrame({"colour": ["red", "blue"]}), [1, 2], "Column 'colour'"),
        (pl.DataFrame({"size": [1, None]}), [1, 2], "NaN at row 1, column 'size'"),
        (np.zeros((0, 2)), [], "no rows"),
        ([[1], [2]], [1, 2, 3], "X has 2 rows but y has 3"),
        ([[1], [2, 3]], [1, 2], "same length"),
        ([1, 2], [1, 2], "Reshape"),
        (np.ma.masked_equal([[1], [2]], 2), [1, 2], "masked"),
        (np.zeros((10_000, 100)), np.zeros(10_000), "4,598,125 terms.*solver='sgd'"),
    ],
)
def test_bad_input_is_explained(X, y, message):
    with pytest.raises(InputError, match=message):
        PolynomialRegression(4).fit(X, y)


@pytest.mark.parametrize(
    "option", [{"degree": 0}, {"degree": 2.5}, {"alpha": -1}, {"solver": "qr"}, {"normalize": "no"}]
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        PolynomialRegression(**option).fit([[1], [2]], [1, 2])


def test_threads_change_no_digit_and_blas_is_restored(rng):
    X, y = rng.normal(size=(400_000, 8)), rng.normal(size=400_000)
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: theta(PolynomialRegression().fit(X, y)), range(8)))
    assert threadpool_info() == before
    with threadpool_limits(1):
        assert_array_equal(fits, [theta(PolynomialRegression().fit(X, y))] * 8)


def test_grid_search_in_processes_and_pickle(rng):
    X = rng.normal(size=(90, 2))
    grid = {"degree": [1, 2], "solver__max_iter": [500]}
    search = GridSearchCV(PolynomialRegression(solver=GradientDescent()), grid, n_jobs=2).fit(X, X[:, 0] ** 2)
    assert search.best_params_["degree"] == 2
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def run(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


FIT = "from fitline import LinearRegression as L; print(L().fit([[0], [1], [2]], [1, 3, 5]).predict([[3]])[0])"


def test_a_later_process_compiles_nothing():
    LinearRegression().fit([[0], [1]], [0, 1]).predict([[0]])
    output = run(FIT, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in output
    assert "saved" not in output


def test_it_works_where_no_folder_is_writable():
    assert run("import numba.core.caching as c; c.CacheImpl._locator_classes = []\n" + FIT) == "7.0\n"


def test_numbered_columns_and_targets_are_matched_too(rng):
    X = pd.DataFrame(rng.normal(size=(20, 3)))
    y = pd.DataFrame({"up": X[0], "down": -X[2]})
    model = LinearRegression().fit(X, y).partial_fit(X[[2, 0, 1]], y[["down", "up"]])
    assert_allclose(model.coef_, [[1, 0, 0], [0, 0, -1]], atol=1e-14)
    model.summary(target=0).coef[:] = 9
    assert model.coef_[0, 0] == pytest.approx(1)


def test_pandas_rows_are_not_paired_across_a_reordered_index(rng):
    X = pd.DataFrame({"a": rng.normal(size=20)})
    y = 2 * X["a"]
    for arguments in (X, y[::-1]), (X, y, y.abs()[::-1]), (X, y, None, y.round()[::-1]):
        with pytest.raises(InputError, match="same index in another order"):
            PolynomialRegressionCV().fit(*arguments)
    assert_allclose(LinearRegression().fit(X, y.set_axis(range(100, 120))).coef_, [2])


@pytest.mark.parametrize("labels", [[0.5, 1.5], [("a", 1), ("a", 2)], pd.to_datetime(["2020", "2021"]), [1, "b"]])
def test_columns_are_matched_by_any_label(rng, tmp_path, labels):
    X = pd.DataFrame(rng.normal(size=(20, 2)), columns=pd.Index(labels))
    y = 2 * X.iloc[:, 0]
    save(LinearRegression().fit(X, y), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert_allclose(model.predict(X.iloc[:, ::-1]), y)
    with pytest.raises(InputError, match="should match"):
        model.predict(X.set_axis([7.5, 8.5], axis=1))


@pytest.mark.parametrize("index", [-5, 10**6])
def test_a_sparse_index_out_of_bounds_is_refused(index):
    X = scipy.sparse.csr_array(np.eye(50))
    X.indices[7] = index
    with pytest.raises(InputError, match="not a valid sparse matrix"):
        LinearRegression().fit(X, np.arange(50))
