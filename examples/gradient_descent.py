"""Gradient descent on four points: the solvers agree, the rate matters, and scaling saves steps.

Run `python examples/gradient_descent.py [FOLDER]`. The figures go to FOLDER, by default `output`.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import fitline
from fitline import GradientDescent, LinearRegression

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output")
folder.mkdir(parents=True, exist_ok=True)
warnings.simplefilter("ignore", fitline.ConvergenceWarning)  # some runs stop short on purpose

X, y = [[1], [2], [3], [4]], [4, 6, 10, 15]
textbook = LinearRegression(solver=GradientDescent(0.2, initial=[1, 3]), normalize=False).fit(X, y)
print(f"θ = (1, 3) costs {textbook.cost_history_[0]:.4g}\n\nsolver       θ₀      θ₁    cost")
for solver in "normal", "gd", "sgd":
    model = LinearRegression(solver=solver).fit(X, y)
    print(f"{solver:7} {model.intercept_:7.3f} {model.coef_[0]:7.3f}  {model.cost(X, y):.4f}")

print("\n50 steps from θ = (1, 1):")
runs = {}
for verdict, rate in ("too small", 0.002), ("right", 0.1), ("too large", 0.25):
    solver, label = GradientDescent(rate, initial=[1, 1], max_iter=50), f"rate {rate}, {verdict}"
    try:
        runs[label] = LinearRegression(solver=solver, normalize=False).fit(X, y)
        print(f"  {label}: cost {runs[label].cost(X, y):.4f}")
    except fitline.DivergenceError as error:
        runs[label] = error
        print(f"  {label}: {error}")

rng = np.random.default_rng(0)
houses = np.column_stack([rng.uniform(1, 4, 100), rng.uniform(1, 2000, 100)])
prices = houses @ [20, 0.1] + rng.normal(50, 10, 100)
optimum = LinearRegression().fit(houses, prices).cost(houses, prices)
print("\nColumns on [1, 4] and [1, 2000], at the largest round rate that is stable:")
for normalize, rate in (False, 1e-6), (True, 1.0):
    solver = GradientDescent(rate, max_iter=100_000)
    costs = LinearRegression(solver=solver, normalize=normalize).fit(houses, prices).cost_history_
    close = np.flatnonzero(costs < 1.001 * optimum)
    result = (
        f"within 0.1% of the optimal cost after {close[0]} steps"
        if len(close)
        else f"still {costs[-1] / optimum:.0f} times the optimal cost after {len(costs) - 1:,} steps"
    )
    print(f"  {'scaled' if normalize else 'raw'}, rate {rate:g}: {result}")

figure = pyplot.figure(figsize=(14, 4.4), layout="constrained")
fitline.plot_cost(runs, figure.add_subplot(131))
fitline.plot_cost_surface(textbook, figure.add_subplot(132, projection="3d"), kind="surface")
fitline.plot_cost_surface(textbook, figure.add_subplot(133))
figure.savefig(folder / "gradient_descent.png")
print(f"\nSaved gradient_descent.png in {folder}")
