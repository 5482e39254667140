"""Past memory and past one machine."""

import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from benchmarks.harness import FITLINE, compare, duration, label, report, table
from benchmarks.tables import command, script
from fitline import LinearRegression

# A child's peak starts from its parent's size, so a small process does the measuring.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def metered(*arguments):
    """The seconds and the peak resident megabytes of a fitline command."""
    output = subprocess.run(
        [sys.executable, "-c", _METER, *FITLINE, *map(str, arguments)], check=True, capture_output=True
    )
    seconds, peak = map(float, output.stdout.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def write_csv(path, rows, decimals=7):
    X, y = table(rows, 9, 2)
    pl.DataFrame(X).with_columns(y=y).write_csv(path, float_precision=decimals)


def streaming():
    with tempfile.TemporaryDirectory() as folder:
        csv, parquet, model, out = (Path(folder) / name for name in ("big.csv", "big.parquet", "model.json", "out.csv"))
        for size, rows in ("100 MB", 950_000), ("1 GB", 9_500_000):
            write_csv(csv, rows)
            pl.scan_csv(csv).sink_parquet(parquet)
            jobs = {
                "fit --degree 1": ("fit", csv, "--target", "y", "--degree", 1),
                "fit": ("fit", csv, "--target", "y", "--model", model),
                "fit, as Parquet": ("fit", parquet, "--target", "y"),
                "score": ("score", model, csv),
                "predict": ("predict", model, csv, "--output", out),
            }
            for name, arguments in jobs.items():
                seconds, peak = metered(*arguments)
                report(f"{size} CSV: {name}", duration(seconds), f"{peak:.0f} MB", "< 600 MB", peak < 600)

        def ours():
            return command(csv, "y", "coefficients", "--degree", 1)[1]["estimate"]

        compare(
            "1 GB CSV at degree 1, against pandas",
            ours,
            {"pandas and scikit-learn": partial(script, "big", "pandas", csv, "y")},
            2,
        )
        readers = ["Ridge"] + ["intelex"] * bool(find_spec("sklearnex"))
        compare(
            "1 GB CSV at degree 1, against Polars",
            ours,
            {f"Polars and {r}": partial(script, "big", r, csv, "y") for r in readers},
            1,
        )


def cluster():
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for n, k, goal in (4 * 10**6, 20, 15), (80_000, 3, 1), (8 * 10**6, 3, 1), (160_000, 300, 1):
            _on_workers(n, k, goal)


def _on_workers(n, k, goal):
    import dask.array as da
    from dask_ml.linear_model import LinearRegression as DaskRegression
    from distributed import wait

    rng = da.random.default_rng(0)
    X = rng.normal(size=(n, k), chunks=(n // 8, k)).persist()
    y = (X.sum(axis=1) + rng.normal(size=n, chunks=n // 8)).persist()
    wait([X, y])
    design = da.hstack([X, da.ones_like(X[:, :1])]).rechunk({1: -1})
    peers = {
        "lstsq": lambda: da.linalg.lstsq(design, y)[0].compute()[:k],
        "dask-ml": lambda: DaskRegression(solver="newton", C=1e12).fit(X, y).coef_,
    }
    compare(f"{label(n, k)} on two workers", lambda: LinearRegression().fit(X, y).coef_, peers, goal, rtol=1e-4)
