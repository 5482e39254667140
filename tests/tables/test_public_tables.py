import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import train_test_split

import fitline

KNOWN = {
    "Advertising.csv": (
        "Sales",
        [2.938889, 0.045765, 0.188530, -0.001037],
        [0.311908, 0.001395, 0.008611, 0.005871],
        5e-7,
    ),
    "insurance.csv": (
        "charges",
        [-11938.5, 256.9, -131.3, 339.2, 475.5, 23848.5, -353.0, -1035.0, -960.05],
        [987.8, 11.9, 332.9, 28.6, 137.8, 413.15, 476.3, 478.7, 477.9],
        0.051,
    ),
    "winequality-red.csv": (
        "quality",
        [
            21.965208,
            0.024991,
            -1.08359,
            -0.182564,
            0.016331,
            -1.874225,
            0.004361,
            -0.003265,
            -17.881164,
            -0.413653,
            0.916334,
            0.276198,
        ],
        None,
        5e-7,
    ),
    "ex1data2.txt": (3, [89597.9095428, 139.21067402, -8738.01911233], None, 1e-7),
}


@pytest.mark.parametrize("name", KNOWN)
def test_published_coefficients(cli, data, name):
    target, estimates, errors, slack = KNOWN[name]
    found = pl.DataFrame(
        cli("fit", data / "tables" / name, "--target", target, "--degree", 1, "--json")["coefficients"]
    )
    assert_allclose(found["estimate"], estimates, atol=slack)
    if errors:
        assert_allclose(found["std_error"], errors, atol=slack)


def test_published_statistics(data):
    summary = fitline.fit(data / "tables" / "Advertising.csv", "sales", degree=1).summary()
    assert_allclose(
        [summary.r2, summary.f, summary.residual_std, summary.df_resid], [0.8972, 570.3, 1.686, 196], rtol=3e-4
    )


@pytest.mark.parametrize(
    ("name", "flags", "rows", "terms"),
    [
        ("boston_house_prices.csv", ["MEDV", "--degree", 2], 506, 104),
        ("housing.data", [14, "--degree", 2], 506, 104),
        ("auto-mpg.data", [1, "--degree", 1], 398, 8),
        ("Concrete_Data.xls", [9, "--degree", 1], 1030, 8),
        ("SeoulBikeData.csv", ["Rented Bike Count", "--degree", 1, "--time", "Date"], 8760, 32),
        ("GLB.Ts+dSST.csv", ["J-D", "--features", "Year", "--degree", 3], 143, 3),
    ],
)
def test_each_table_fits_and_scores(cli, data, name, flags, rows, terms):
    fitted = cli("fit", data / "tables" / name, "--target", *flags, "--model", "m.json", "--json")
    assert (fitted["rows_used"], fitted["terms"]) == (rows, terms)
    assert cli("score", "m.json", data / "tables" / name, "--json")["r2"] == pytest.approx(fitted["train_r2"])


def test_a_headerless_file_without_its_target(cli, data, tmp_path):
    cli("fit", data / "tables" / "ex1data2.txt", "--target", 3, "--degree", 1, "--model", "m.json")
    (tmp_path / "new.txt").write_text("1650,3\n")
    assert pl.read_csv(cli("predict", "m.json", "new.txt").out.encode())["prediction"][0] == pytest.approx(
        293081.4643, abs=1e-4
    )


def test_california_intervals_widen_where_errors_do(data):
    frame = pl.read_csv(data / "tables" / "california_housing.csv")
    train, test = train_test_split(np.arange(frame.height), test_size=0.2, random_state=0)
    model = fitline.fit(frame[train], "median_house_value")
    assert model.score(frame[test]) > 0.72
    predicted = model.predict_table(frame[test]).sort("prediction")
    covered = predicted.select(pl.col("median_house_value").is_between("lower", "upper")).to_series().to_numpy()
    assert 0.93 <= covered.mean() <= 0.97
    assert min(fifth.mean() for fifth in np.array_split(covered, 5)) >= 0.88
