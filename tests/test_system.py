"""What fitline assumes of its libraries, the user's settings and the system."""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.model_selection import BaseCrossValidator, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from threadpoolctl import threadpool_info, threadpool_limits

import fitline
from fitline.core.threads import serial_blas
from fitline.views.screen import fit_screen
from fitline.views.summary import as_text
from fitline.views.wording import as_flag

# A script with one small kernel, which is quick to compile.
DOUBLING = """
import sys
import numpy as np
from fitline.core import compiling
from fitline.core.simd import peek

compiling._SHARED_SOURCES += (sys.argv[1],)

@compiling.kernel
def doubled(address):
    return 2 * peek(address)

value = np.array([21.0])
print(doubled(value.ctypes.data), sum(doubled.stats.cache_hits.values()))
"""


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_kernels_survive_any_state_of_the_cache(tmp_path):
    cache, script = tmp_path / "cache", tmp_path / "doubling.py"
    script.write_text(DOUBLING)

    def run(shared="simd.py", **environment):
        return run_python(script, shared, NUMBA_CACHE_DIR=str(cache), **environment).split()

    compiled, loaded = ["42.0", "0"], ["42.0", "1"]
    assert run(NUMBA_DISABLE_JIT="1") == compiled
    assert run() == loaded
    for suffix in "nbc", "nbi":
        next(cache.rglob(f"*.{suffix}")).write_bytes(b"damaged")
        assert run() == compiled
    assert run() == loaded
    assert run(shared="types.py") == compiled  # as if a shared source had changed
    index = next(cache.rglob("*.nbi"))
    index.unlink()
    index.mkdir()  # which not even root can read or replace
    assert run() == compiled


def test_blas_is_restored_when_fits_overlap():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    has_entered, may_leave = threading.Event(), threading.Event()

    def overlap():
        with serial_blas():
            has_entered.set()
            may_leave.wait()

    with threadpool_limits(2):
        other = threading.Thread(target=overlap)
        with serial_blas():
            assert threads() == {1}
            other.start()
            has_entered.wait()
        may_leave.set()
        other.join()
        assert threads() == {2}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_is_told_to_spawn_and_does_not_hang(houses):
    script = (
        "import fitline, multiprocessing, sys\n"
        "fitline.fit(sys.argv[1], 'price', degree=1)\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.apply_async(fitline.LinearRegression().fit, ([[1], [2]], [3, 5])).get(30).coef_)\n"
        "    try: pool.apply_async(fitline.fit, (sys.argv[1], 'price')).get(30)\n"
        "    except fitline.InputError as error: print(error)\n"
    )
    slope, message = run_python("-c", script, houses).splitlines()
    assert slope == "[2.]"
    assert "spawn" in message


def test_a_report_ignores_the_users_matplotlib_settings(houses, tmp_path):
    settings, report = tmp_path / "matplotlibrc", tmp_path / "r.html"
    settings.write_text("text.usetex: True\naxes.facecolor: 123456\n")
    command = "-m", "fitline", "fit", houses, "--target", "price", "--degree", 1, "--report"
    run_python(*command, report, MPLBACKEND="absent", MATPLOTLIBRC=str(settings))
    fitline.fit(houses, "price", degree=1).report(tmp_path / "plain.html")
    assert report.read_text() == (tmp_path / "plain.html").read_text()


def test_a_narrow_terminal_loses_no_digit(houses):
    screen = fit_screen(fitline.fit(houses, "price").model, as_flag)
    wide, narrow = (as_text(screen, width=width).split() for width in (200, 24))
    assert {word for word in wide if word[-1].isdigit()} <= set(narrow)
    assert "intercept" in narrow


def test_parquet_is_written_under_any_temporary_folder(cli, houses, monkeypatch):
    Path("[a]*").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("[a]*").absolute()))
    cli("fit", houses, "--target", "price", "--degree", 1, "--model", "m.json")
    cli("predict", "m.json", houses, "--output", "out.parquet")
    assert len(fitline.load("m.json").predict("out.parquet")) == 300


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.csv.gz"])
def test_a_full_disk_is_a_system_error(houses, tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        fitline.fit(houses, "price", degree=1).write_predictions(houses, tmp_path / name)


def test_splitters_see_the_rows(rng):
    class BySign(BaseCrossValidator):
        def get_n_splits(self, X=None, y=None, groups=None):
            return 2

        def _iter_test_masks(self, X, y, groups):
            yield from (X[:, 0] > 0, X[:, 0] <= 0)

    X = rng.normal(size=(80, 1))
    y = X[:, 0] + rng.normal(size=80)
    by_splitter, by_list = (fitline.PolynomialRegressionCV(cv=cv).fit(X, y) for cv in (BySign(), [*BySign().split(X)]))
    assert by_splitter.best_score_ == by_list.best_score_


def test_metadata_routing(rng):
    X, weights, groups = rng.normal(size=(80, 1)), rng.uniform(1, 2, 80), np.arange(80) // 4
    y = X[:, 0] + rng.normal(size=80)
    search = fitline.PolynomialRegressionCV(cv=GroupKFold(3))
    penalised = make_pipeline(PolynomialFeatures(2), fitline.LinearRegression(alpha=1))
    expected = search.fit(X, y, groups=groups).best_score_
    curve = fitline.learning_curve(penalised, X, y, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(sklearn.clone(search)).fit(X, y, groups=groups)[-1].best_score_ == expected
        assert_allclose(fitline.learning_curve(penalised, X, y, sample_weight=weights).test_scores, curve.test_scores)
