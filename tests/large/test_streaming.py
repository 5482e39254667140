import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fitline

FITLINE = [sys.executable, "-m", "fitline"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    """Sorted rows, whose last ones bring a new category, a gap and an extreme value."""
    rng, n = np.random.default_rng(0), 700_000
    x, z, kind = np.sort(rng.uniform(0, 10, n)), rng.normal(size=n), rng.choice(["a", "b"], n).astype("U4")
    kind[-5:], z[-9] = "late", 60
    frame = pl.DataFrame({"x": x, "z": z, "kind": kind, "y": x**2 + z + 7 * (kind == "late") + rng.normal(size=n)})
    frame[n - 20, "z"] = None
    frame.write_csv(path := tmp_path_factory.mktemp("big") / "big.csv")
    fitline.save(fitline.fit(frame[:999], "y", degree=1), path.with_name("m.json"))
    return frame, path


@pytest.mark.parametrize("solver", ["normal", "sgd"])
def test_the_final_fit_uses_every_row(big, solver):
    frame, path = big
    model = fitline.fit(path, "y", degree=1, solver=solver)
    X = frame.select(
        "x", pl.col("z").fill_null(0), gap=pl.col("z").is_null(), b=pl.col("kind") == "b", late=pl.col("kind") == "late"
    )
    expected = fitline.LinearRegression().fit(X, frame["y"])
    assert model.train_r2 == pytest.approx(expected.score(X, frame["y"]), rel=1e-12 if solver == "normal" else 1e-3)
    if solver == "normal":
        assert_allclose(model.predict(path), expected.predict(X), atol=1e-9)
    assert any("uniform sample of 50,000 rows" in note for note in model.notes)


def test_late_surprises_count_as_if_they_came_first(big):
    frame, path = big
    late, early = fitline.fit(path, "y"), fitline.fit(frame.reverse(), "y")
    assert late.degree == early.degree == 2
    assert_allclose(late.predict(frame[::999]), early.predict(frame[::999]), atol=0.01)
    assert not late.extrapolates(frame[-30:]).any()


def test_a_csv_is_parsed_once(big, monkeypatch):
    sizes, read = [], pl.read_csv
    monkeypatch.setattr(pl, "read_csv", lambda block, **options: sizes.append(len(block)) or read(block, **options))
    fitline.fit(big[1], "y", degree=1, missing="drop")
    assert 0.99 < sum(sizes) / big[1].stat().st_size < 1.05


@posix
@pytest.mark.parametrize(("stop", "code"), [("SIGHUP", 129), ("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_stopped_run_damages_nothing(big, tmp_path, stop, code):
    (out := tmp_path / "out.csv").write_text("old")
    command = [*FITLINE, "predict", big[1].with_name("m.json"), *[big[1]] * 20, "--output", out]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)],
    ) as process:
        while len(list(tmp_path.iterdir())) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, out.read_text()) == (code, "old")
    assert stop == "SIGKILL" or list(tmp_path.iterdir()) == [out]


@posix
@pytest.mark.parametrize("job", ["predict", "spool"])
def test_a_full_disk_damages_nothing(big, tmp_path, job):
    import resource

    (out := tmp_path / "out.csv").write_text("old")
    arguments = (
        ["predict", big[1].with_name("m.json"), big[1], "--output", out]
        if job == "predict"
        else ["fit", big[1], "--target", "y", "--model", out]
    )
    done = subprocess.run(
        [*FITLINE, *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert (done.returncode, done.stderr[:6], len(done.stderr.splitlines())) == (1, "Error:", 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix
def test_a_closed_pipe_ends_quietly_and_cleans_up(big, tmp_path):
    with big[1].open() as rows:
        command, pipes = (
            [*FITLINE, "predict", big[1].with_name("m.json"), "-"],
            {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE},
        )
        with subprocess.Popen(command, stdin=rows, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
            assert process.stdout.readline().startswith(b"x,z,kind,y,prediction")
            process.stdout.close()
            assert process.stderr.read() == b""
    assert not list(Path(tmp_path).glob("fitline*"))


@posix
@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/{}"])
def test_a_log_that_the_shell_appends_to_is_kept(houses, tmp_path, output):
    fitline.fit(houses, "price", degree=1).save(tmp_path / "m.json")
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        command = [*FITLINE, "predict", tmp_path / "m.json", houses, "--output", output.format(file.fileno())]
        subprocess.run(command, stdout=file if "stdout" in output else None, pass_fds=[file.fileno()], check=True)
    lines = log.read_text().splitlines()
    assert (lines[0], len(lines)) == ("earlier", 302)
