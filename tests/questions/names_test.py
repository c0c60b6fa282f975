"""A formula reaches a column of any name."""

import shlex

import numpy as np
import pandas as pd
import pytest

ODD = {"a": "größe (m)", "b": "end", "c": "town = big", "town": "home town", "day": "签到 10:30",
       "e": "sales 2024-01-31"}


@pytest.fixture
def twins(command):
    """One model with plain names, and the same with odd ones."""
    draw = np.random.default_rng(1)
    rows = pd.DataFrame(draw.uniform(size=(400, 4)).round(3), columns=list("abce"))
    rows["town"] = draw.choice(["Köln", "big"], 400)
    rows["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(draw.integers(0, 99, 400), "D")
    rows["y"] = rows.a + rows.b + (rows.town == "big")
    for name, table in ("plain", rows), ("odd", rows.rename(columns=ODD)):
        table.to_csv(f"{name}.csv", index=False)
        command(f"train tree {name}.csv --max-depth 3 -o {name}.h5")


@pytest.mark.parametrize("where", [
    "y0 > 1 and {a} < 0.7 and {b} > 0.2",
    "y0 > 1 and {town} = Köln and {c} <= 0.5",
    "y0 > 1 and {day} >= 2024-02-15 and {e} < 0.25 and {town} != Köln",
])
def test_a_name_between_backquotes_is_the_column(twins, command, where):
    def share(model, names):
        asked = shlex.quote(where.format(**names))
        return command(f"invert {model}.h5 --range-of {model}.csv --where {asked}")["share"]

    plain = share("plain", {name: name for name in ODD})
    assert 0 < plain["lower"] < 1
    assert share("odd", {name: f"`{odd}`" for name, odd in ODD.items()}) == plain


@pytest.mark.parametrize(("where", "told"), [
    ("größe > 1", "put such a name between backquotes"),
    ('"end" > 1', "a name is quoted with backquotes"),
    ("`end > 1", "another backquote must follow"),
    ("y0 > 1 or", "expected a number, a name or '('"),
    ("`` > 1", "another backquote must follow"),
    ("`home town` = `Köln`", "write a category without backquotes"),
    ("`größe` > 1", "the inputs `größe (m)`, end, `town = big`"),
])
def test_a_misspelt_name_is_explained(twins, command, where, told):
    job = f"invert odd.h5 --range-of odd.csv --where {shlex.quote(where)}"
    assert told in command(job, status=2)


def test_a_paving_keeps_constants_of_any_name(command):
    pd.DataFrame({"time, s": [1, 2, 3], "Höhe": [2, 4, 6]}).to_csv("rows.csv", index=False)
    job = "invert --constants rows.csv --where 'abs(`Höhe` - `ω` * `time, s`) <= 0.3' --domain=0:4"
    command(f"{job} --eps 0.1 -o coarse.h5")
    # The set is [1.9, 2.1], and only the stored formula decides points so near its end.
    pd.DataFrame({"ω": [2.0999, 2.1001]}).to_csv("points.csv", index=False)
    command("query coarse.h5 points.csv -o found.csv")
    assert pd.read_csv("found.csv").iloc[:, -1].tolist() == ["inner", "outer"]
