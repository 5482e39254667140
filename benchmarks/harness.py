"""Timing, agreement checks and the printed table."""

import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"
FITLINE = [sys.executable, "-m", "fitline"]
missed = []


def best_time(work, budget=1.0, most=300):
    """The fastest of several runs: as many as fit in the budget, and two if a run takes under five seconds."""
    time.sleep(0.15)  # let the last contender's threads stop spinning
    times = []
    while not times or (len(times) < most and (sum(times) < budget or (len(times) < 2 and times[0] < 5))):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(name, ours, peers, goal, agree=None, rtol=1e-6):
    """Time `ours` against the fastest of the `peers` whose result agrees with it. Returns our time."""
    expected, first_runs = ours(), {}
    agree = agree or (lambda a, b: np.abs(np.subtract(a, b)).max() <= rtol * np.abs(a).max())
    for peer, work in peers.items():
        start = time.perf_counter()
        result = work()
        if agree(expected, result):
            first_runs[peer] = time.perf_counter() - start
    wrong = [peer for peer in peers if peer not in first_runs]
    if not first_runs:
        raise AssertionError(f"{name}: no peer agrees with fitline")
    # A first run may include warming up, so every peer that is at all close runs again.
    close = {peer: t for peer, t in first_runs.items() if t < 3 * min(first_runs.values()) + 0.3}
    times = {peer: t if t > 5 else best_time(peers[peer]) for peer, t in close.items()}
    own, fastest = best_time(ours), min(times, key=times.get)
    ratio = times[fastest] / own
    note = f"{fastest} {duration(times[fastest])}" + (f"; another answer: {', '.join(wrong)}" if wrong else "")
    report(name, duration(own), f"{ratio:.1f}×", f"≥ {goal}×", ratio >= goal, note)
    return own


def report(name, measured, figure, goal, met, note=""):
    if not met:
        missed.append(name)
    print(f"{name:<50}{measured:>10}{figure:>9}{goal:>10} {'' if met else 'MISSED':<7}{note}", flush=True)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


def table(n, k, degree=1, draw="normal", seed=0):
    """Random columns, and a noisy target that is curved if the degree is above 1."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (n, k)).astype(float) if draw == "binary" else getattr(rng, draw)(size=(n, k))
    return X, 1 + X @ rng.normal(size=k) + (degree > 1) * X[:, 0] * X[:, -1] + rng.normal(size=n)


def label(n, k, degree=1):
    rows = f"{n // 10**6}M" if n >= 10**6 else f"{n // 1000}k" if n >= 1000 else n
    return f"{rows} × {k:,}" + (f", degree {degree}" if degree > 1 else "")
