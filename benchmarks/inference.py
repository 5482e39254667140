"""From a frame to the table of coefficients, with absorbed effects, robust errors, and a model for each group."""

import numpy as np
import polars as pl
import polars_ds as pds
import pyfixest
import statsmodels.api as sm

import fitline
from benchmarks.harness import compare

FEATURES = [f"x{j}" for j in range(5)]
RIGHT = " + ".join(FEATURES)


def panel(n, firms, seed=0):
    rng = np.random.default_rng(seed)
    firm, region, effects = rng.integers(firms, size=n), rng.integers(200, size=n), rng.normal(size=firms)
    X = rng.normal(size=(5, n)) + effects[firm]
    y = np.arange(1, 6) @ X + 3 * effects[firm] + np.sin(region) + rng.normal(size=n)
    return pl.DataFrame(dict(zip(FEATURES, X, strict=True)) | {"firm": firm, "region": region, "y": y})


def table_of(summary):
    return np.c_[summary.coef, summary.std_error][1:]


def inference():
    frame = panel(2_000_000, 50_000)
    in_pandas = frame.to_pandas()

    def feols(formula, vcov):
        fit = pyfixest.feols(formula, in_pandas, vcov=vcov, copy_data=False, store_data=False)
        return np.c_[fit.coef(), fit.se()][-5:]

    for name, absorbed, goal in ("50,000 absorbed levels", "firm", 8), ("and 200 more", "firm + region", 4):
        formula = f"y ~ {RIGHT} | {absorbed}"
        compare(
            f"2M × 5, {name}, clustered",
            lambda formula=formula: table_of(fitline.fit(frame, formula=formula, group="firm").summary()),
            {"pyfixest": lambda formula=formula: feols(formula, {"CRV1": "firm"})},
            goal,
        )

    def statsmodels():
        fit = sm.OLS(in_pandas.y, sm.add_constant(in_pandas[FEATURES])).fit(cov_type="HC3")
        return np.c_[fit.params, fit.bse][1:]

    def polars_ds():
        found = frame.select(pds.lin_reg_report(*FEATURES, target="y", add_bias=True, std_err="hc3").alias("r"))
        return found.unnest("r").select("beta", "hc3_se").to_numpy()[:5]

    def estimator():
        X, y = frame[FEATURES], frame["y"]
        return table_of(fitline.LinearRegression().fit(X, y).summary(errors="robust", X=X, y=y))

    def table_fit():
        return table_of(fitline.fit(frame, formula=f"y ~ {RIGHT}", errors="robust").summary())

    peers = {"pyfixest": lambda: feols(f"y ~ {RIGHT}", "HC3"), "statsmodels": statsmodels, "polars-ds": polars_ds}
    compare("2M × 5, robust errors, by the estimator", estimator, peers, 8)
    compare("the same by fit, with its folds and verdict", table_fit, peers, 8)

    groups = panel(1_000_000, 10_000).with_columns(firm=pl.int_range(1_000_000).shuffle(0) % 10_000)

    def by_fitline():
        found = fitline.fit(groups, "y", features=FEATURES, by="firm").groups
        return found.filter(pl.col("term") == "x0")["estimate", "std_error"].to_numpy()

    def by_polars_ds():
        reports = groups.group_by("firm").agg(pds.lin_reg_report(*FEATURES, target="y", add_bias=True).alias("r"))
        return reports.sort("firm").select(pl.col("r").list.first()).unnest("r")["beta", "std_err"].to_numpy()

    compare("10,000 groups of 100 rows", by_fitline, {"polars-ds": by_polars_ds}, 2)
