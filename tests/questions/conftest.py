import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def people(command):
    """A table with a category, integers and correlated numbers, and three models of it."""
    draw = np.random.default_rng(2)
    rows = pd.DataFrame({"sex": draw.choice(["female", "male"], 1500)})
    rows["children"] = draw.integers(0, 4, 1500)
    rows["age"] = draw.normal(40, 10, 1500).round(2)
    rows["income"] = (rows.age + 6 * (rows.sex == "male") + draw.normal(0, 5, 1500)).round(2)
    rows["loan"] = np.where(
        rows.income - 3 * rows.children + draw.normal(0, 3, 1500) > 40, "y", "n"
    )
    rows.to_csv("people.csv", index=False)
    command("train tree people.csv --max-depth 4 -o tree.h5")
    command("train boost people.csv --trees 15 -o boost.h5")
    command("train mlp people.csv --hidden 6 --epochs 30 -o net.h5")
    return rows


@pytest.fixture
def predict(command):
    def run(model, rows):
        rows.to_csv("asked.csv", index=False)
        return np.array(command(f"predict {model} asked.csv")["predictions"])

    return run
