import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data, which is kept beside the project and not in it."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no reference data in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def boston():
    from mlxtend.data import boston_housing_data

    return boston_housing_data()


@pytest.fixture(scope="session")
def california(data):
    import pandas as pd

    frame = pd.read_csv(data / "tables" / "california_housing.csv").dropna()
    return frame.iloc[:, :8].to_numpy(), frame["median_house_value"].to_numpy()


@pytest.fixture
def rng():
    import numpy as np

    return np.random.default_rng(0)
