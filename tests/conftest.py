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


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command in this process, in an empty folder, and returns its exit code and output."""
    import json
    import signal
    from types import SimpleNamespace

    from fitline.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(*arguments, code=0):
        monkeypatch.setattr("sys.argv", ["fitline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        assert ended.value.code == code, err
        return json.loads(out) if "--json" in arguments and not code else SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def houses():
    return Path(__file__).resolve().parents[1] / "examples" / "houses.csv"


@pytest.fixture
def figures(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield pyplot
    pyplot.close("all")
