import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def panel(rng):
    """Unbalanced, with weights, singletons, and errors that are uneven and shared within firms."""
    n = 900
    firm, year = np.append(rng.integers(60, size=n - 3), [60, 61, 62]), rng.integers(2000, 2012, n)
    of_firm = rng.normal(size=(2, 63))[:, firm]
    rows = pd.DataFrame({"firm": [f"firm {each}" for each in firm], "year": year, "industry": firm // 3})
    rows["x"], rows["z"] = of_firm[0] + rng.normal(size=n), rng.lognormal(size=n)
    rows["kind"], rows["w"] = rng.choice(["a", "b", "c"], n), rng.uniform(0.5, 3, n)
    noise = rng.normal(size=n) * (1 + abs(rows.x) / 2) + of_firm[1] * rows.x / 2
    return rows.assign(y=30 + rows.x + np.log(rows.z) + (rows.kind == "b") + 3 * of_firm[0] + year % 4 + noise)
