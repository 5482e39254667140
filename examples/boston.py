"""Under- and overfitting on the Boston housing table (Harrison and Rubinfeld, 1978).

Run `python examples/boston.py [FOLDER]`, with the `examples` extra installed. The figures go to FOLDER,
by default `output`.
"""

import sys
import time
import warnings
from pathlib import Path

from mlxtend.data import boston_housing_data
from sklearn.model_selection import ShuffleSplit, train_test_split

import fitline

COLUMNS = {
    "CRIM": "crimes per head in the town",
    "ZN": "share of housing land zoned for large lots",
    "INDUS": "share of land used by business other than shops",
    "CHAS": "1 if the tract lies on the Charles River",
    "NOX": "nitrogen oxides in the air",
    "RM": "mean number of rooms in a home",
    "AGE": "share of owned homes built before 1940",
    "DIS": "distance to five centres of work",
    "RAD": "index of access to radial highways",
    "TAX": "property tax per $10,000",
    "PTRATIO": "pupils per teacher",
    "B": "a function of the share of Black residents",
    "LSTAT": "share of residents of lower status",
}

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output")
folder.mkdir(parents=True, exist_ok=True)
warnings.simplefilter("ignore", fitline.RankWarning)  # degree 3 has more terms than rows, on purpose

X, y = boston_housing_data()
print(f"{X.shape[0]} rows × {X.shape[1]} columns. The target is the median value of a home, in $1,000.\n")
print("column   first row  meaning")
for (name, meaning), value in zip(COLUMNS.items(), X[0], strict=True):
    print(f"{name:8} {value:9g}  {meaning}")
print("Column B is derived from race, so this table is for teaching only.")

X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=3)
fitline.LinearRegression().fit(X_train, y_train)  # loads the kernels, which the timings should not include
print("\ndegree  terms      time  train R²     test R²")
for degree in 1, 2, 3:
    start = time.perf_counter()
    model = fitline.PolynomialRegression(degree).fit(X_train, y_train)
    spent, scores = time.perf_counter() - start, (model.score(X_train, y_train), model.score(X_test, y_test))
    print(f"{degree:6}  {len(model.coef_):5}  {1000 * spent:5.1f} ms  {scores[0]:8.6f}  {scores[1]:10.6f}")

print("\nNormalising leaves the degree-1 scores unchanged:")
for normalize in False, True:
    model = fitline.LinearRegression(normalize=normalize).fit(X_train, y_train)
    print(f"  normalize={normalize!s:5}  {model.score(X_train, y_train):.6f}  {model.score(X_test, y_test):.6f}")

splits, curves = ShuffleSplit(10, test_size=0.2, random_state=0), []
for degree in 1, 2, 3:
    model = fitline.PolynomialRegression(degree)
    curves.append(fitline.learning_curve(model, X, y, cv=splits))
    diagnosis = fitline.diagnose(model, X, y, cv=splits)
    print(f"\nDegree {degree}, {diagnosis.verdict}. {diagnosis}")

model = fitline.PolynomialRegressionCV().fit(X_train, y_train)
score = model.score(X_test, y_test)
print(f"\nChosen automatically: degree {model.degree_}, alpha {model.alpha_:.3g}, test R² {score:.3f}")

fitline.plot_learning_curves(curves)[0].figure.savefig(folder / "boston_learning_curves.png")
fitline.plot_degree_scores(model).figure.savefig(folder / "boston_degrees.png")
print(f"Saved boston_learning_curves.png and boston_degrees.png in {folder}")
