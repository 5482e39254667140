"""Tables with many useless columns, and the flags that select among them."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import InputError


def table(rng, n, k, real=5):
    rows = pd.DataFrame(rng.normal(size=(n, k))).add_prefix("x")
    return pd.concat([rows, (rows.iloc[:, :real].sum(axis=1) + 0.3 * rng.normal(size=n)).rename("y")], axis=1)


def test_the_automatic_fit_finds_five_columns_among_five_hundred(rng, tmp_path):
    rows, fresh = table(rng, 100, 500), table(rng, 1000, 500)
    assert fitline.fit(rows, "y").score(fresh) > 0.95
    model = fitline.fit(rows, "y", method="polynomial")
    assert model.lasso > 0 and model.score(fresh) > 0.93
    assert model.cv_r2 == pytest.approx(model.score(fresh), abs=0.03)
    assert all(each["p"] is None for each in model.to_dict()["coefficients"])
    assert all(f"\nx{j} " in str(model) for j in range(5)) and "std error" not in str(model)
    model.report(tmp_path / "r.html")
    assert "Coefficients that are not zero" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("real", [5, 1500])
def test_a_wide_model_is_small_whichever_penalty_wins(rng, tmp_path, real):
    rows = table(rng, 120, 1500, real)
    model = fitline.fit(rows, "y", **({} if real == 5 else {"ridge": 1}))
    model.save(tmp_path / "m.json")
    assert (tmp_path / "m.json").stat().st_size < 700_000
    loaded = fitline.load(tmp_path / "m.json")
    assert loaded.predict_table(rows[:5]).equals(model.predict_table(rows[:5])) and str(loaded) == str(model)
    with pytest.raises(InputError, match="cannot be added exactly"):
        loaded.update(table(rng, 20, 1500))


def test_the_flags_give_the_estimators_fits_and_update_exactly(rng, cli):
    rows = table(rng, 400, 8).assign(x0=lambda rows: -rows.x0)
    rows[:300].to_csv("old.csv", index=False)
    rows[300:].to_csv("new.csv", index=False)
    X, y = rows.drop(columns="y"), rows.y
    for flags, expected in [
        (["--lasso", 0.1], fitline.Lasso(0.1)),
        (["--positive"], fitline.Lasso(0, positive=True)),
        (["--lasso", 0.05, "--positive"], fitline.Lasso(0.05, positive=True)),
    ]:
        cli("fit", "old.csv", "--target", "y", "--degree", 1, "--model", "m.json", *flags)
        found = cli("update", "m.json", "new.csv", "--json")
        assert_allclose([each["estimate"] for each in found["coefficients"][1:]], expected.fit(X, y).coef_, rtol=1e-9)


def test_a_chosen_lasso_keeps_a_named_degree_and_says_if_that_underfits(rng):
    rows = table(rng, 300, 6).assign(y=lambda rows: rows.y + 3 * rows.x1 * rows.x2)
    line, chosen = fitline.fit(rows, "y", lasso="auto", degree=1), fitline.fit(rows, "y", lasso="auto")
    assert (line.degree, line.verdict, chosen.degree, chosen.verdict) == (1, "underfit", 2, "good")
    assert "with a lasso penalty" in line.next_step
