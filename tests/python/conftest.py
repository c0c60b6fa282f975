import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def people():
    """A table with numbers, missing cells, text and truth values; a class; and an amount."""
    random = np.random.default_rng(1)
    count = 400
    X = pd.DataFrame(
        {
            "age": random.integers(18, 80, count),
            "hours": random.uniform(0, 60, count).round(2),
            "town": random.choice(["Oslo", "Évora", "Accra"], count),
            "owns": random.random(count) < 0.4,
        }
    )
    pay = (X.age + 2 * X.hours + 30 * (X.town == "Oslo") + 10 * X.owns).round(2).rename("pay")
    X.loc[::23, "hours"] = np.nan
    X.loc[::31, "town"] = None
    band = pd.Series(np.select([pay < 100, pay < 150], ["low", "middle"], "high"), name="band")
    return X, band, pay


@pytest.fixture
def square():
    """Points of the unit square, and whether each lies above a line."""
    X = np.random.default_rng(2).random((500, 2))
    return X, (X[:, 1] > 0.2 + 0.5 * X[:, 0]).astype(int)
