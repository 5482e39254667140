import os
import socket
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from oracle import theta
from sklearn.model_selection import KFold

import fitline
from fitline import InputError, LinearRegression, PolynomialRegression, PolynomialRegressionCV
from fitline.core.cluster import connected, reduce_on_workers

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(60_000, 3))
    X = X[np.argsort(X[:, 0])]
    return X, X[:, 0] ** 3 + X[:, 1] * X[:, 2] + rng.normal(size=60_000), rng.uniform(size=60_000)


@pytest.mark.parametrize("form", ["array", "unknown sizes", "frame"])
def test_fits_equal_those_in_memory(client, rows, form):
    X, y, w = rows
    lazy = da.from_array(X, ((9000, 0, 1, 30_999, 20_000), 2)), da.from_array(y, 7777), w
    if form == "unknown sizes":
        kept = da.from_array(X[:, 0] > -0.5, 10_000)
        lazy = [da.from_array(values, 10_000)[kept] for values in rows]
    elif form == "frame":
        frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(y=y, w=w), npartitions=6).query("a > -0.5")
        lazy = frame[list("abc")], frame["y"], frame["w"]
    X, y, w = rows if form == "array" else (values[X[:, 0] > -0.5] for values in rows)
    model, expected = PolynomialRegression(4).fit(*lazy), PolynomialRegression(4).fit(X, y, w)
    assert_allclose(theta(model), theta(expected), atol=1e-10, rtol=0)
    assert_allclose(model.summary().std_error, expected.summary().std_error, rtol=1e-9)
    assert model.score(*lazy) == pytest.approx(expected.score(X, y, w))
    predicted, (lower, _) = model.predict(lazy[0]), model.predict_interval(lazy[0])
    assert isinstance(predicted, da.Array)
    assert_array_equal(predicted.compute(), model.predict(X))
    assert_allclose(lower.compute(), model.predict_interval(X)[0])
    assert not model.extrapolates(lazy[0]).compute().any()


@pytest.mark.parametrize("cv", [5, KFold(3)])
def test_search_and_curves_equal_those_in_memory(client, rows, cv):
    X, y, _ = rows
    lazy = da.from_array(X, 17_000), da.from_array(y, 25_000)
    model, expected = (PolynomialRegressionCV([1, 3], cv=cv).fit(*each) for each in (lazy, (X, y)))
    assert_allclose(model.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], rtol=1e-8)
    assert_allclose(theta(model), theta(expected), atol=1e-10)
    assert_allclose(
        *(fitline.learning_curve(PolynomialRegression(3), *each, cv=cv)[2] for each in (lazy, (X, y))), rtol=1e-8
    )


def test_bad_values_are_located(client, rows):
    X, y, _ = rows
    X[45_678, 1] = np.nan
    with pytest.raises(InputError, match="row 45678, column 1"):
        LinearRegression().fit(da.from_array(X, 10_000), y)
    with pytest.raises(InputError, match="y has 5"):
        LinearRegression().fit(da.from_array(X, 10_000), y[:5])


def test_a_worker_dies_mid_fit(client, rows, tmp_path):
    X, y, _ = rows
    marker = tmp_path / "died"

    def fatal(block, block_id=None):
        if block_id == (7, 0) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    model = PolynomialRegression(3).fit(da.from_array(X, (5000, 3)).map_blocks(fatal, meta=X[:0]), y)
    assert marker.exists()
    assert_allclose(theta(model), theta(PolynomialRegression(3).fit(X, y)), atol=1e-10, rtol=0)
    client.wait_for_workers(2)


def test_the_command_line_on_a_cluster(client, cli, rows, tmp_path):
    frame = pd.DataFrame(rows[0], columns=list("abc")).assign(
        y=rows[1], kind=np.where(rows[0][:, 0] > 3, "late", "usual")
    )
    for i, part in enumerate([frame[:25_000], frame[:0], frame[25_000:]]):
        part.to_parquet(tmp_path / f"part{i}.parquet")
    command = "fit", "part*.parquet", "--target", "y", "--degree", 3, "--json"
    local = cli(*command)
    for flags in ("--scheduler", client.scheduler.address), ("--workers", 1):
        remote = cli(*command, *flags)
        assert (remote["rows_used"], remote["cv_r2"]) == (60_000, pytest.approx(local["cv_r2"]))
        assert_allclose(*([row["estimate"] for row in each["coefficients"]] for each in (remote, local)), atol=1e-10)


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"degree": 1}, {"lasso": "auto"}])
def test_bad_rows_are_found_on_a_cluster(client, rng, tmp_path, options):
    table = pd.DataFrame({"x": rng.normal(size=120_000)}).assign(y=lambda rows: rows.x + rng.uniform(-1, 1, len(rows)))
    table.loc[70_000, "y"] = 1e6
    table.loc[1::100, "x"] = -999
    for number in range(3):
        table[40_000 * number :][:40_000].to_parquet(tmp_path / f"{number}.parquet")
    here = fitline.fit(tmp_path / "*.parquet", "y", **options)
    there = fitline.fit(tmp_path / "*.parquet", "y", scheduler=client.scheduler.address, **options)
    assert there.outliers == here.outliers and here.outliers[0].row == 30_001
    assert_allclose(there.predict(table[2:50]), here.predict(table[2:50]), rtol=1e-6)


@pytest.mark.parametrize("restarts", [True, False])
def test_dead_workers_are_explained(monkeypatch, restarts):
    monkeypatch.setattr("fitline.core.cluster._PATIENCE", 2 if restarts else 0.5)
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(**options) as cluster,
        pytest.raises(ChildProcessError, match="workers died"),
        connected(cluster.scheduler_address, None),
    ):
        if not restarts:
            cluster.scale(0)
            cluster.sync(cluster._correct_state)
        reduce_on_workers(os._exit if restarts else abs, max, [(int,)])


def test_no_scheduler_and_no_dask_are_explained(cli, houses, monkeypatch):
    monkeypatch.setattr("fitline.core.cluster._PATIENCE", 0.5)
    with socket.socket() as silent:  # ours, and not listening
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "Cannot reach" in cli("fit", houses, "--target", "price", "--scheduler", address, code=2).err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[dask]" in cli("fit", houses, "--target", "price", "--workers", 2, code=2).err


def test_rows_stay_paired_through_a_shuffle_and_parquet(rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(2000, 2)), columns=list("ab")).assign(k=range(2000)).eval("y = a + 2 * b")
    left, right = (dd.from_pandas(frame[list(columns)], npartitions=4) for columns in ("ka", "kby"))
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    with dask.config.set(scheduler="threads"):
        for lazy in left.merge(right, on="k", shuffle_method="disk"), dd.read_parquet(tmp_path):
            model = LinearRegression().fit(lazy[["a", "b"]], lazy["y"])
            assert_allclose(model.coef_, [1, 2])
            assert_allclose(np.sort(model.predict(lazy[["a", "b"]]).compute()), np.sort(frame["y"]))


def test_masked_values_are_refused(rows):
    X, y, _ = rows
    masked = np.ma.masked_greater(y, 20)
    with dask.config.set(scheduler="threads"):
        for target in masked, da.from_array(masked, 7000, asarray=False):
            with pytest.raises(InputError, match="masked value"):
                LinearRegression().fit(da.from_array(X, 10_000), target)
