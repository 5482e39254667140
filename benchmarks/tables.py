"""Public tables: the quality of the search among polynomials, and whole-process times. They need the reference data."""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

import fitline
from benchmarks.harness import DATA, FITLINE, compare, duration, report, run
from fitline.reading import open_table

SCRIPT = Path(__file__).with_name("peer_script.py")
TABLES = {  # the target, and the mean test R² to stay within 0.02 of
    "boston_house_prices.csv": ("MEDV", 0.88),
    "california_housing.csv": ("median_house_value", 0.75),
    "insurance.csv": ("charges", 0.865),
    "Advertising.csv": ("Sales", 0.985),
    "Concrete_Data.xls": (9, 0.87),
    "SeoulBikeData.csv": ("Rented Bike Count", 0.825),
    "auto-mpg.data": (1, 0.88),
    "winequality-red.csv": ("quality", 0.33),
}


def quality():
    for name, (target, reference) in TABLES.items():
        with open_table(DATA / name) as table:
            frame = pl.concat(table.batches())
        start, scores, degrees = time.perf_counter(), [], []
        for seed in range(3):
            train, test = train_test_split(np.arange(frame.height), test_size=0.2, random_state=seed)
            # Shuffled, since the test rows lie between the training rows.
            model = fitline.fit(frame[train], target, shuffle=True, method="polynomial")
            scores.append(model.score(frame[test]))
            degrees.append(model.degree)
        goal, mean = reference - 0.02, np.mean(scores)
        report(
            f"test R², {name}",
            duration((time.perf_counter() - start) / 3),
            f"{mean:.3f}",
            f"≥ {goal:.3f}",
            mean >= goal,
            f"degrees {degrees}",
        )


def command(path, target, key, *flags):
    return json.loads(run(*FITLINE, "fit", path, "--target", target, "--json", *flags))[key]


def script(job, *arguments):
    return float(run(sys.executable, SCRIPT, job, *arguments))


def commands():
    imports = partial(run, sys.executable, "-c", "import pandas, sklearn.linear_model")
    compare(
        "fitline --help",
        partial(run, *FITLINE, "--help"),
        {"importing pandas and scikit-learn": imports},
        4,
        lambda text, _: "predict" in text,
    )
    for name in "insurance.csv", "california_housing.csv":
        case = DATA / name, TABLES[name][0]
        compare(
            f"fit --degree 1, {name}",
            partial(command, *case, "train_r2", "--degree", 1),
            {"pandas script": partial(script, "line", *case)},
            1,
        )
    polynomials = ("--method", "polynomial")
    highest = len(command(*case, "scores_by_degree", *polynomials))
    search = {"GridSearchCV": partial(script, "search", *case, highest)}
    ours = partial(command, *case, "cv_r2", *polynomials)
    compare(f"search among polynomials, California, degrees 1 to {highest}", ours, search, 10, rtol=0.05)
