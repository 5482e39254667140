import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import fitline
from fitline import GradientDescent, InputError, LinearRegression, PolynomialRegression, PolynomialRegressionCV

RELEASED = Path(__file__).with_name("models")  # never regenerate these: every later release must open them
MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False, alpha=2, solver="sgd"),
    PolynomialRegression(5),
    PolynomialRegression(interaction_only=True, solver=GradientDescent(initial=np.ones(4))),
    PolynomialRegressionCV(range(1, 4), cv=KFold(3)),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("targets", [(), (2,)])
def test_a_loaded_model_is_the_same_to_the_bit(rng, tmp_path, model, targets):
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["größe", "面积"])
    y = (rng.normal(size=(300, *targets)).T + X["größe"].to_numpy() ** 2).T
    fitline.save(model.fit(X[:200], y[:200]), tmp_path / "model.json")
    loaded = fitline.load(tmp_path / "model.json")
    assert type(loaded) is type(model)
    for method in "predict", "predict_interval", "extrapolates":
        assert_array_equal(getattr(loaded, method)(2 * X), getattr(model, method)(2 * X))
    np.testing.assert_equal(vars(loaded.summary(target=0)), vars(model.summary(target=0)))
    assert_array_equal(loaded.cost_history_, model.cost_history_)
    assert_array_equal(loaded.partial_fit(X[200:], y[200:]).coef_, model.partial_fit(X[200:], y[200:]).coef_)


def test_a_model_too_wide_for_a_digest_is_saved(rng, tmp_path):
    X, y = rng.normal(size=(40, 1200)), rng.normal(size=40)
    fitline.save(model := LinearRegression(solver="sgd").partial_fit(X, y), tmp_path / "wide.json")
    assert_array_equal(
        fitline.load(tmp_path / "wide.json").partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X)
    )


def test_the_file_holds_no_rows(rng, tmp_path):
    X, y, path, sizes = rng.normal(size=(20_000, 1)), rng.normal(size=20_000), tmp_path / "model.json", []
    for n in 200, 20_000:
        fitline.save(LinearRegression().fit(X[:n], y[:n]), path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0] + 100 < 2000
    assert not any(repr(value) in path.read_text() for value in y[:500].tolist())


@pytest.mark.parametrize("kind", ["LinearRegression", "PolynomialRegression", "PolynomialRegressionCV", "table"])
def test_version_1_files_open_whole(kind, tmp_path):
    """Each was fitted to y = 1 + 2a + b² ± 0.5, with both signs at every point of a grid."""
    model, rows = fitline.load(RELEASED / f"v1-{kind}.json"), pd.DataFrame({"a": [1.0, 9.0], "b": [2.0, 0.0]})
    assert_allclose(model.predict(rows), [5, 21] if kind == "LinearRegression" else [7, 19])
    assert_array_equal(model.extrapolates(rows), [False, True])
    lower, upper = model.predict_interval(rows)
    assert (upper - lower > 0.9).all()
    assert model.summary().rows == 50
    grown = model.update(rows.assign(y=[7, 19])) if kind == "table" else model.partial_fit(rows, [7, 19])
    assert grown.summary().rows == 52


def test_a_version_1_preparation_opens_whole():
    """It was fitted, with weights, to log y = 1 + x / 2 + [kind is c] + [in March], where a missing x acted as 5."""
    rows = pd.DataFrame(
        {"x": [2, np.nan, 2], "kind": ["a", "c", "b"], "day": ["2020-05-14", "2020-05-14", "2021-03-14"]}
    )
    predicted = fitline.load(RELEASED / "v1-prepared-table.json").predict_table(rows)
    assert_allclose(np.log(predicted["prediction"]), [2, 4.5, 3])
    assert_allclose(predicted["upper"], predicted["prediction"])


def test_a_version_1_curve_keeps_its_rule_beyond_the_range(tmp_path):
    """It was fitted to y = x² at x = 0, 1, … 7, beside a constant `c`. Version 1 went on along the line's slope, 7."""
    model, rows = fitline.load(RELEASED / "v1-curved-table.json"), pd.DataFrame({"x": [2.5, 10, -1]})
    model.save(tmp_path / "again.json")
    for each in model, fitline.load(tmp_path / "again.json"):
        assert_allclose(each.predict(rows), [6.25, 49 + 3 * 7, -7])
        assert "by 7 per unit of x" in " ".join(str(each).split())
    more = pd.DataFrame({"x": [1.5, 2.5], "c": [4, 4], "y": [2.25, 6.25]})
    assert model.update(more).summary().rows == 10
    with pytest.raises(InputError, match="'c' was constant"):
        model.update(more.assign(c=[4, 5]))


def leaves(value, path=()):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and value:
        yield from leaves(value[0], (*path, 0))
    yield path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"robust": True}, {"lasso": 99, "degree": 1}])
def test_no_edit_of_a_field_gives_anything_but_a_model_or_a_message(houses, tmp_path, options):
    rows, path = pd.read_csv(houses).assign(c=1), tmp_path / "model.json"
    rows.loc[5, "price"] *= 1000
    if "lasso" in options:  # with more terms than rows
        rows = pd.concat([rows[:50], pd.DataFrame(np.eye(50, 60).repeat(2, axis=1)).add_prefix("x")], axis=1)
    fitline.fit(rows, "price", weight="area", **options).save(path)
    text = path.read_text()
    refused = 0
    for *parents, last in filter(None, leaves(json.loads(text))):
        for wrong in None, "x", [[]]:
            part = document = json.loads(text)
            for key in parents:
                part = part[key]
            part[last] = wrong
            path.write_text(json.dumps(document))
            try:
                str(fitline.load(path))
            except InputError:
                refused += 1
    assert refused > 350


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "empty"),
        (lambda text: "a,b\n1,2\n", "not a fitline model"),
        (lambda text: '{"weights": []}', "not a fitline model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3, newer.*Upgrade"),
        (lambda text: text.replace('"degree": 2', '"degree": 3'), "damaged"),
        (lambda text: text.replace('"float64": "', '"float64": "AAAA'), "damaged"),
        (lambda text: text.replace("PolynomialRegression", "os.system"), "damaged"),
    ],
)
def test_bad_files_are_explained(tmp_path, damage, message):
    (path := tmp_path / "bad.json").write_text(damage((RELEASED / "v1-PolynomialRegression.json").read_text()))
    with pytest.raises(InputError, match=message):
        fitline.load(path)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    model, path = fitline.load(RELEASED / "v1-LinearRegression.json"), tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(InputError, match="not a Pipeline"):
        fitline.save(make_pipeline(model), path)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        fitline.save(model, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    monkeypatch.undo()
    fitline.save(model, path)
    assert json.loads(path.read_text())["version"] == 2
