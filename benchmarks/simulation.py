"""Tables with known noise, and how often intervals hold the fresh rows that they should."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import fitline

NOISES = [
    "even",
    "growing with the prediction",
    "growing with a minor column",
    "one noisy level",
    "a noisy level and growing",
    "heavy tails",
    "uniform",
    "lognormal target",
    "a curve",
    "rare levels",
    "weights",
    "weights that follow a column",
]
CURVES = {
    "line": lambda x: x,
    "slight bend": lambda x: x + 0.1 * x**2,
    "sine": lambda x: np.sin(2 * x),
    "fast sine": lambda x: np.sin(5 * x),
    "exponential": np.exp,
    "kink": np.abs,
    "step": np.sign,
    "peak": lambda x: 1 / (1 + 25 * x**2),
}


def table(noise, rng, n):
    x, z, errors = rng.uniform(0, 10, n), rng.normal(size=n), rng.normal(size=n)
    level = rng.choice(4, n, p=[0.4, 0.1, 0.3, 0.2])
    if noise == "rare levels":
        shares = np.arange(1, 41) ** -1.3
        level = rng.choice(40, n, p=shares / shares.sum())
    rows = pd.DataFrame({"x": x, "z": z, "g": [f"L{code}" for code in level]})
    mean = 2 * x + z + 3 * np.sin(7 * level)
    if noise.startswith("weights"):
        rows["w"] = rng.lognormal(0, 2, n) if noise == "weights" else 9 / (0.2 + x) ** 2
        return rows.assign(y=mean + errors / np.sqrt(rows.w))
    targets = {
        "growing with the prediction": mean + errors * (0.05 + x) / 2,
        "growing with a minor column": mean + errors * np.exp(z / 2),
        "one noisy level": mean + errors * np.where(level == 1, 8, 1),
        "a noisy level and growing": mean + errors * np.where(level == 0, 4, 1) * (0.3 + x / 5),
        "heavy tails": mean + rng.standard_t(3, n),
        "uniform": mean + rng.uniform(-1, 1, n),
        "lognormal target": np.exp(mean / 10 + errors / 2),
        "a curve": mean + 5 * np.sin(x) + errors * (0.3 + abs(x - 5) / 3),
    }
    return rows.assign(y=targets.get(noise, mean + errors))


class Coverage(NamedTuple):
    overall: float
    worst_fifth: float  # of the predictions
    worst_level: float  # among those with about 100 training rows or more


def table_coverage(noise, route, draws, n=1000):
    """The coverage of 95% intervals: one result, or two for weights, which fresh rows may or may not bring."""
    results = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        rows, fresh = table(noise, rng, n), table(noise, rng, 4000)
        options = {"weight": "w" if "w" in rows else None, "degree": 1 if route == "degree 1" else None}
        first = (n // 5, 3 * n // 5, 9 * n // 10)[seed % 3] if route == "updated" else n
        model = fitline.fit(rows[:first], "y", **options)
        model = model.update(rows[first:]) if first < n else model
        results.append(
            [_shares(model, each) for each in ([fresh, fresh.drop(columns="w")] if "w" in rows else [fresh])]
        )
    return [Coverage(means[0], means[1:6].min(), means[6:].min()) for means in np.mean(results, axis=0)]


def _shares(model, fresh):
    predicted = model.predict_table(fresh)
    held = ((predicted["lower"].to_numpy() <= fresh.y) & (fresh.y <= predicted["upper"].to_numpy())).to_numpy()
    fifths = np.array_split(np.argsort(predicted["prediction"].to_numpy()), 5)
    return [held.mean(), *(held[rows].mean() for rows in fifths), *(held[fresh.g == f"L{i}"].mean() for i in range(3))]


def band_coverage(curve, draws, n=300):
    """How often the 95% band holds the true mean, and its half-width over 1.96 times the fit's real error."""
    held, widths, squares = [], [], []
    for rng in map(np.random.default_rng, range(draws)):
        x, fresh = rng.uniform(-2, 2, (2, n, 1))
        model = fitline.PolynomialRegressionCV().fit(x, CURVES[curve](x[:, 0]) + rng.normal(0, 0.3, n))
        (lower, upper), truth = model.predict_interval(fresh, kind="mean"), CURVES[curve](fresh[:, 0])
        held.append((lower <= truth) & (truth <= upper))
        widths.append((upper - lower) / 3.92)
        squares.append((model.predict(fresh) - truth) ** 2)
    return np.mean(held), np.mean(widths) / np.mean(squares) ** 0.5
