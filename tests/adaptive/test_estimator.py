"""`AdaptiveRegression` against planted truths."""

import pickle
from decimal import Decimal

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import AdaptiveRegression, InputError
from fitline.adaptive.triangles import inverse_factor, times_triangle


def friedman(rng, n, k=8):
    X = rng.uniform(size=(n, k))
    return X, 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] - 12


def shop(rng, n):
    rows = pd.DataFrame({"size": rng.uniform(0, 10, n), "town": rng.choice(["north", "south", "east"], n)})
    rows["age"] = np.where(rng.random(n) < 0.2, np.nan, rng.uniform(0, 5, n))
    truth = np.sin(rows["size"]) + rows["size"] * (rows.town == "south") / 2 + rows.age.fillna(-3)
    return rows, truth + rng.normal(0, 0.3, n)


def test_the_triangles_are_those_of_numpy(rng):
    rows, other = rng.normal(size=(9, 6)), rng.normal(size=(6, 4))
    lower = inverse_factor(rows.T @ rows)
    assert_allclose(lower, np.linalg.inv(np.linalg.cholesky(rows.T @ rows + np.eye(6))), atol=1e-13)
    assert_allclose(times_triangle(lower, other), lower @ other)


def test_curves_and_a_product_are_found_and_the_useless_columns_are_not(rng):
    X, truth = friedman(rng, 3000)
    model = AdaptiveRegression().fit(X[:1000], truth[:1000] + rng.normal(size=1000))
    assert model.score(X[1000:], truth[1000:]) > 0.99
    assert {each.name for each in model.components_ if each.share > 0.01} == {"x0", "x1", "x2", "x3", "x0 × x1"}


def test_a_components_share_is_the_planted_one_and_its_band_holds_the_truth():
    covered = []
    for rng in map(np.random.default_rng, range(20)):
        X = rng.uniform(-3, 3, (400, 3))
        curve, line = 2 * np.sin(X[:, 0]), X[:, 1] / 2
        first, *_ = AdaptiveRegression().fit(X, curve + line + rng.normal(0, 0.5, 400)).components_
        assert first.share == pytest.approx(curve.var() / (curve.var() + line.var()), abs=0.04)
        truth = 2 * np.sin(first.values[0]) - curve.mean()
        covered.append(np.mean((first.lower <= truth) & (truth <= first.upper)))
    assert 0.92 < np.mean(covered) < 0.995


def test_a_product_of_columns_that_do_nothing_alone_is_found_among_a_hundred(rng):
    X = rng.normal(size=(3000, 100))
    y = X[:, 0] + 2 * X[:, 57] * X[:, 99] + rng.normal(0, 0.4, 3000)
    assert AdaptiveRegression().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.955


@pytest.mark.parametrize(("n", "k"), [(100, 500), (200, 3000)])
def test_a_few_real_columns_among_very_many_do_as_well_as_in_a_lasso(rng, n, k, tmp_path):
    X = rng.normal(size=(n + 500, k))
    y = X[:, :5].sum(axis=1) + rng.normal(0, 0.3, len(X))
    model, lasso = (each.fit(X[:n], y[:n]) for each in (AdaptiveRegression(), fitline.LassoCV()))
    assert model.score(X[n:], y[n:]) > lasso.score(X[n:], y[n:]) - 0.01
    fitline.save(model, tmp_path / "m.json")
    assert (tmp_path / "m.json").stat().st_size < 2e6
    assert_allclose(fitline.load(tmp_path / "m.json").predict_interval(X[n:]), model.predict_interval(X[n:]))


def test_a_skewed_target_gets_its_own_scale_and_predictions_of_its_mean(rng):
    X = rng.normal(size=(20_000, 2))
    model = AdaptiveRegression().fit(X, np.exp(X[:, 0] + X[:, 1] / 2 + rng.normal(0, 0.7, len(X))))
    assert model.scale_ == "logarithm"
    assert_allclose(model.predict([[0, 0], [1, 0]]), np.exp(np.array([0, 1]) + 0.7**2 / 2), rtol=0.05)


@pytest.mark.parametrize("n", [2, 12, 300])
def test_it_never_explodes(n):
    for rng in map(np.random.default_rng, range(5)):
        X = rng.lognormal(0, 2, (n, 4))
        y = np.log(X[:, 0]) + np.sqrt(X[:, 1]) + rng.normal(size=n)
        model, far = AdaptiveRegression().fit(X, y), rng.normal(size=(200, 4)) * 10.0 ** rng.integers(0, 300, (200, 1))
        predicted = model.predict(far)
        assert abs(predicted - (y.min() + y.max()) / 2).max() <= np.ptp(y) * 1.000001
        lower, upper = model.predict_interval(far)
        assert ((lower <= predicted) & (predicted <= upper)).all()


def test_units_and_offsets_change_nothing(rng):
    X, truth = friedman(rng, 200)
    y = truth + rng.normal(size=200)
    moved = AdaptiveRegression().fit(X * 1e-9 + 1e-6, y * 1e12).predict(X * 1e-9 + 1e-6)
    assert_allclose(moved / 1e12, AdaptiveRegression().fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_intervals_cover_fresh_rows_of_uneven_noise(is_weighted):
    covered = []
    for rng in map(np.random.default_rng, range(8)):
        X, truth = friedman(rng, 2400)
        noise = 0.3 + 2 * X[:, 7]
        y, weights = truth + rng.normal(0, noise), (noise**-2 if is_weighted else np.ones(2400))
        model = AdaptiveRegression().fit(X[:400], y[:400], weights[:400])
        lower, upper = model.predict_interval(X[400:], sample_weight=weights[400:])
        is_in = (lower <= y[400:]) & (y[400:] <= upper)
        covered.append([is_in.mean(), is_in[noise[400:] > 1.8].mean()])
    assert_allclose(np.mean(covered, axis=0), 0.945, atol=0.03)


def test_a_frame_with_text_and_gaps_is_the_same_in_pandas_and_polars_and_after_saving(rng, tmp_path):
    (X, y), (fresh, actual) = shop(rng, 600), shop(rng, 500)
    model = AdaptiveRegression().fit(X, y)
    assert model.score(fresh, actual) > 0.98
    assert "size × town" in [each.name for each in model.components_[:5]]
    fitline.save(model, tmp_path / "m.json")
    in_polars = pl.DataFrame(X.to_dict("list"))
    others = [
        fitline.load(tmp_path / "m.json"),
        pickle.loads(pickle.dumps(model)),
        AdaptiveRegression().fit(in_polars, y.to_numpy()),
        AdaptiveRegression().fit(X.astype({"town": "category"}), y),
    ]
    for other in others:
        assert_allclose(other.predict_interval(fresh[["town", "age", "size"]]), model.predict_interval(fresh))


def test_an_unseen_level_and_a_first_gap_are_flagged_and_get_wider_intervals(rng):
    model = AdaptiveRegression().fit(*shop(rng, 600))
    rows = pd.DataFrame({"size": [8, 8, np.nan], "town": ["south", "west", "south"], "age": 2.0})
    assert model.extrapolates(rows).tolist() == [False, True, True]
    widths = np.diff(model.predict_interval(rows), axis=0)[0]
    assert (widths[1:] > 3 * widths[0]).all()

    X, y = friedman(rng, 200)
    assert AdaptiveRegression().fit(X, y).extrapolates([X[0], X[0] * np.nan]).tolist() == [False, True]


def test_all_rows_of_a_large_source_are_fitted_in_memory_and_on_dask(rng):
    X = np.c_[rng.normal(size=(90_000, 2)), np.zeros(90_000)]
    X[np.arange(6) * 15_000 + 3, 2] = 1  # in rows that the sample misses
    y = X[:, 0] * X[:, 1] + 30 * X[:, 2] + rng.normal(0, 0.5, len(X))
    model = AdaptiveRegression().fit(X, y)
    assert np.diff(model.predict([[0, 0, 0], [0, 0, 1]])) == pytest.approx(30, abs=1)
    with dask.config.set(scheduler="synchronous"):
        on_dask = AdaptiveRegression().fit(da.from_array(X, (7000, 3)), da.from_array(y, 11_000))
        assert_allclose(on_dask.predict(da.from_array(X[:99])).compute(), model.predict(X[:99]), atol=1e-7)


def test_it_has_a_learning_curve_and_a_diagnosis(rng):
    X, truth = friedman(rng, 400, 4)
    y = truth + rng.normal(size=400)
    scores = fitline.learning_curve(AdaptiveRegression(), X, y, train_sizes=[0.1, 1.0]).test_scores.mean(axis=1)
    diagnosis = fitline.diagnose(AdaptiveRegression(), X, y)
    assert scores[0] < scores[1] == pytest.approx(diagnosis.cv_r2, abs=0.01)
    assert diagnosis.verdict == "good"


def test_bad_input_is_named(rng):
    X, y = shop(rng, 50)
    model = AdaptiveRegression().fit(X, y)
    for call, message in [
        (lambda: model.predict(X.assign(size="big")), "'size' of X holds text, but it held numbers"),
        (lambda: model.predict(X.assign(size=np.inf)), "infinity at row 0, column 'size'"),
        (lambda: model.predict(X.drop(columns="town")), r"Missing now: \['town'\]"),
        (lambda: model.fit(X, y.where(y.index != 3)), "y contains NaN at row 3"),
        (lambda: model.fit(X, np.c_[y, y]), "takes one target"),
        (lambda: model.fit(X, y[::-1]), "same index in another order"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(("n", "copies"), [(200, 3), (200, 12), (4000, 9)])
def test_copies_of_rows_change_neither_the_fit_nor_its_coverage(rng, n, copies):
    X, truth = friedman(rng, n + 3000, 5)
    y = truth + rng.normal(size=len(X))
    repeated = y[:n].repeat(copies)
    repeated[::100] += 0.01
    once, model = AdaptiveRegression().fit(X[:n], y[:n]), AdaptiveRegression().fit(X[:n].repeat(copies, 0), repeated)
    assert model.score(X[n:], y[n:]) > once.score(X[n:], y[n:]) - 0.01
    lower, upper = model.predict_interval(X[n:])
    assert np.mean((lower <= y[n:]) & (y[n:] <= upper)) > 0.92


def test_numbers_held_as_objects_are_numbers(rng):
    X, y = shop(rng, 200)
    objects = X.assign(
        size=[Decimal(value) for value in X["size"]], age=pd.Series(list(X.age.to_numpy()), dtype=object)
    )
    assert_allclose(AdaptiveRegression().fit(objects, y).predict(objects), AdaptiveRegression().fit(X, y).predict(X))
