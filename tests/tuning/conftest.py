"""Tables for the tests of sweeps, metrics and validation."""

import numpy as np
import pandas as pd
import pytest


def customers(rows, seed):
    """About a fifth of them leave, and the columns tell that only in part."""
    draw = np.random.default_rng(seed)
    table = pd.DataFrame({
        "tenure": draw.integers(0, 72, rows),
        "charges": draw.uniform(20, 120, rows).round(2),
        "contract": draw.choice(["monthly", "one year", "two years"], rows),
        "noise": draw.normal(size=rows).round(3),
    })
    odds = (table.charges - 70) / 25 - table.tenure / 20 + 1.5 * (table.contract == "monthly") - 1
    table["left"] = np.where(draw.random(rows) < 1 / (1 + np.exp(-odds)), "yes", "no")
    return table


@pytest.fixture
def churn(shell):
    """Writes train.csv, valid.csv and test.csv, and gives them by those names."""
    tables = {name: customers(rows, seed) for seed, (name, rows) in
              enumerate([("train", 2000), ("valid", 700), ("test", 900)])}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return tables


@pytest.fixture
def predicted(command):
    """Gives a model's predictions for a table, and its scores with a column for each class."""

    def predict(model, table, flag="--votes"):
        result = command(f"predict {model} {table} {flag}")
        scores = result.get("probability", result.get("votes", result.get("output")))
        return np.array(result["predictions"]), np.array(scores, float)

    return predict
