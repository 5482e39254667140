"""Polynomials of rising degree on a noisy sine, and how the best one fails outside its training range.

Run `python examples/sine.py [FOLDER]`. The figures go to FOLDER, by default `output`.
"""

import sys
from pathlib import Path

import numpy as np

import fitline

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output")
folder.mkdir(parents=True, exist_ok=True)

X = np.linspace(-2 * np.pi, 2 * np.pi, 200)[:, None]
y = np.sin(X[:, 0]) + np.random.default_rng(0).uniform(-0.1, 0.1, 200)
models = [fitline.PolynomialRegression(degree).fit(X, y) for degree in (2, 3, 5, 10)]

print("degree     R²     MSE")
for model in models:
    print(f"{model.degree:6}  {model.score(X, y):.3f}  {2 * model.cost(X, y):.4f}")

print("\n     x   sin x   degree 10  extrapolates")
far = np.array([[3.0], [6.0], [10.0], [20.0]])
for x, predicted, flagged in zip(far[:, 0], models[-1].predict(far), models[-1].extrapolates(far), strict=True):
    print(f"{x:6g}  {np.sin(x):6.2f}  {predicted:10.2f}  {flagged}")

fitline.plot_fits(models, X, y)[0].figure.savefig(folder / "sine_fits.png")
fitline.plot_fits(models[-1], X, y, span=(-20, 20), truth=np.sin)[0].figure.savefig(folder / "sine_outside.png")
print(f"\nSaved sine_fits.png and sine_outside.png in {folder}")
