"""Tables for the exports, and a user's view of a C file and of an ONNX file."""

import ctypes
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wcast-qual",
          "-Wdouble-promotion", "-Wmissing-prototypes", "-Werror", "-O2"]


def numbers_of(table, columns, code_of):
    """The rows as both exports take them."""
    rows = np.empty((len(table), len(columns)))
    for place, name in enumerate(columns):
        cells = table[name]
        if name == "day":
            cells = (pd.to_datetime(cells) - pd.Timestamp("1970-01-01")).dt.days
        elif not pd.api.types.is_numeric_dtype(cells):
            cells = [code_of(place, cell) if isinstance(cell, str) else np.nan for cell in cells]
        rows[:, place] = cells
    return rows


class InC:
    def __init__(self, shell, source, prefix="model"):
        shell("cc", *STRICT, "-shared", "-fPIC", source, "-o", "model.so")
        self.library, self.prefix = ctypes.CDLL(str(Path("model.so").resolve())), prefix

    def names(self, table, count):
        found = (ctypes.c_char_p * count).in_dll(self.library, f"{self.prefix}_{table}_names")
        return [name.decode() for name in found]

    def category(self, column, text):
        function = self.library[f"{self.prefix}_category"]
        function.restype = ctypes.c_double
        return function(ctypes.c_size_t(column), text.encode())

    def category_of_number(self, column, number):
        function = self.library[f"{self.prefix}_category_of_number"]
        function.restype = ctypes.c_double
        return function(ctypes.c_size_t(column), ctypes.c_double(number))

    def rows_of(self, table, exported):
        return numbers_of(table, self.names("column", len(exported["inputs"])), self.category)

    def predict(self, table, exported):
        rows = self.rows_of(table, exported)
        function = self.library[f"{self.prefix}_predict"]
        classes = len(exported["classes"])
        if not classes:
            function.restype = ctypes.c_double
            return [function(row.ctypes) for row in rows], None
        scores = np.empty((len(rows), classes))
        numbers = [function(row.ctypes, own.ctypes) for row, own in zip(rows, scores, strict=True)]
        assert numbers == [function(row.ctypes, None) for row in rows]
        return [self.names("class", classes)[number] for number in numbers], scores


@pytest.fixture
def in_c(shell):
    return lambda *words: InC(shell, *words)


@pytest.fixture
def in_onnx():
    def predict(path, table, dtype=np.float32):
        session = onnxruntime.InferenceSession(path)
        notes = {key: json.loads(text)
                 for key, text in session.get_modelmeta().custom_metadata_map.items()}

        def code_of(column, text):
            known = notes["categories"][notes["inputs"][column]]
            return known.index(text) if text in known else -1

        outputs = session.run(
            None, {"x": numbers_of(table, notes["inputs"], code_of).astype(dtype)}
        )
        if not notes["classes"]:
            return outputs[0][:, 0], None
        return [notes["classes"][number] for number in outputs[1]], outputs[0]

    return predict


@pytest.fixture
def people(shell):
    """Writes train.csv, and gives the rows of test.csv, which has a new category and new gaps."""
    draw = np.random.default_rng(3)
    rows = 900
    table = pd.DataFrame({
        "age": draw.integers(18, 80, rows).astype(float),
        "pay": draw.lognormal(3, 1, rows).round(2),
        "town": draw.choice(["Oslo", "Køge", "Graz", "Nice", "Bath"], rows),
        "member": draw.integers(0, 2, rows),
        "zone": draw.choice([10, 20, 35], rows),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(draw.integers(0, 300, rows), "D"),
    })
    score = (
        table.age / 30
        + np.log(table.pay) / 2
        + table.town.isin(["Oslo", "Nice"])
        + table.member
        + (table.zone == 20)
        + (table.day.dt.month > 5)
        + draw.normal(0, 0.4, rows)
    )
    table["two"] = np.where(score > score.median(), "yes", "no")
    table["three"] = pd.qcut(score, 3, labels=["low", "middle", "high"])
    table["amount"] = score.round(3)
    for column in "age", "town":
        table.loc[draw.random(rows) < 0.1, column] = np.nan
    table.loc[600::7, "town"] = "Ayr"
    table.loc[600::11, "pay"] = np.nan
    table[:600].to_csv("train.csv", index=False)
    table[600:].to_csv("test.csv", index=False)
    return pd.read_csv("test.csv")


@pytest.fixture
def train(command):
    def run(learner, label):
        others = ",".join(sorted({"two", "three", "amount"} - {label}))
        command(f"train {learner} train.csv --label {label} --ignore {others} --categorical zone "
                "--device cpu -o model.h5")

    return run
