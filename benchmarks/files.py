"""Reading at bounded cost: many small files, and inputs past a limit."""

import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

import fitline
from benchmarks.harness import FITLINE, best_time, duration, report, table

WRITERS = {"csv": partial(pd.DataFrame.to_csv, index=False), "parquet": pd.DataFrame.to_parquet}
READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet}
MEMORY_CAP = 1 << 30


def files():
    with tempfile.TemporaryDirectory() as folder:
        for kind in WRITERS:
            many_files(Path(folder), kind)
        refusals(Path(folder))


def many_files(folder, kind):
    """A whole fit, beside pandas only reading and joining the files."""
    X, y = table(2000 * 40, 4)
    frame = pd.DataFrame(X.round(4), columns=list("abcd")).assign(y=y.round(4))
    paths = [folder / f"{index}.{kind}" for index in range(2000)]
    for path, rows in zip(paths, np.split(frame.index, 2000), strict=True):
        WRITERS[kind](frame.loc[rows], path)
    assert fitline.fit(paths, "y", degree=1).rows == len(frame)
    few, all_files = (best_time(partial(fitline.fit, some, "y", degree=1)) for some in (paths[:200], paths))
    peer = best_time(lambda: pd.concat(map(READERS[kind], paths)))
    name, growth, lead = f"2,000 {kind} files of 40 rows", all_files / few, peer / all_files
    report(name, duration(all_files), f"{lead:.1f}×", "≥ 1×", lead >= 1, f"pandas {duration(peer)}")
    report(f"{name}, against 200", duration(all_files), f"{growth:.1f}×", "≤ 12×", growth <= 12)


def refusals(folder):
    """Whole commands, with their data memory capped."""
    (folder / "a line of 10 MB").write_text("1," * 5_000_000)
    (folder / "50,000 columns").write_text(("1.5," * 50_000 + "1\n") * 100)
    book = openpyxl.Workbook()
    for row in [["x", "y"], *([x, 2 * x] for x in range(30))]:
        book.active.append(row)
    book.active.cell(200_000, 300, "note")
    book.save(folder / "a cell at row 200,000")
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    for name in "a line of 10 MB", "50,000 columns", "a cell at row 200,000":
        start = time.perf_counter()
        command = [*FITLINE, "fit", folder / name, "--target", "y"]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=60)
        seconds = time.perf_counter() - start
        is_refused = done.returncode == 2 and "limit" in done.stderr
        report(f"refusing {name}", duration(seconds), "", "≤ 2 s", is_refused and seconds <= 2)
