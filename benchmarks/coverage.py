"""How often 95% intervals hold fresh rows, in the tests' simulations with more draws."""

from benchmarks.harness import report
from benchmarks.simulation import CURVES, NOISES, band_coverage, table_coverage


def coverage():
    for noise in NOISES:
        for route in "chosen", "degree 1", "updated":
            for found, weights in zip(table_coverage(noise, route, draws=21), ("", ", unknown"), strict=False):
                met = 0.93 <= found.overall <= 0.97 and min(found.worst_fifth, found.worst_level) >= 0.9
                worst = f"worst fifth {found.worst_fifth:.1%}, worst level {found.worst_level:.1%}"
                report(f"{noise}{weights}, {route}", "", f"{found.overall:.1%}", "93-97%", met, worst)
    for curve in CURVES:
        held, width = band_coverage(curve, draws=60)
        report(
            f"band for the mean, {curve}", "", f"{held:.1%}", "≥ 92%", held >= 0.92, f"{width:.1f}× as wide as needed"
        )
