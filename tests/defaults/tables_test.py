"""The columns' types reach rules, proofs, exports and checkpoints."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def orders(shell):
    days = pd.date_range("2024-01-01", periods=366).repeat(2)
    pd.DataFrame({
        "order_id": range(732),
        "day": days.strftime("%d.%m.%Y"),
        "price": [f"${1000 + row * 37 % 500:,}.50" for row in range(732)],
        "late": np.where(days >= "2024-07-01", "yes", "no"),
    }).to_csv("orders.csv", index=False)


def test_rules_and_proofs_speak_of_dates(orders, command, shell, build):
    assert command("train tree orders.csv -o m.h5")["identifiers"] == ["order_id"]
    rules = {one["prediction"]: one["conditions"] for one in command("explain m.h5")["rules"]}
    assert rules == {"no": ["day <= 2024-06-30"], "yes": ["day > 2024-06-30"]}
    job = ["invert", "m.h5", "--class", "yes", "--verdict", "--fix", "price=1200", "--domain"]
    assert command(f"{' '.join(job)} day=2024-01-01:2024-06-30")["verdict"] == "nowhere"
    assert "day = 2024-07-" in shell(build / "tessera", *job, "day=2024-06-01:2024-07-31")


def test_a_converted_table_keeps_its_types(orders, command):
    command("convert orders.csv -o orders.h5")
    assert command("train tree orders.h5 -o m.h5")["digest"] == command(
        "train tree orders.csv")["digest"]
    assert command("evaluate m.h5 orders.csv")["accuracy"] == 1


@pytest.mark.parametrize("job", ["tree", "boost --trees 5", "tsetlin --epochs 2"])
def test_types_do_not_depend_on_the_ranks(orders, command, job):
    lines = Path("orders.csv").read_text().splitlines()
    rows = [f"{place}{line[line.index(','):]}" for place, line in enumerate(lines[1:] * 100)]
    Path("many.csv").write_text("\n".join([lines[0], *rows]))
    line = f"train {job} many.csv"
    assert command(line, ranks=3)["digest"] == command(f"{line} --threads 1")["digest"]


def test_an_export_that_floats_would_change_is_refused(command):
    runtime = pytest.importorskip("onnxruntime")
    Path("days.csv").write_text("day,y\n" + "20240315,a\n20240316,b\n" * 5)
    command("train tree days.csv -o m.h5")
    assert "--double" in command("export m.h5 -o m.onnx", status=2)
    command("export m.h5 -o m.onnx --double")
    (chances,) = runtime.InferenceSession("m.onnx").run(
        None, {"x": np.array([[20240315.0], [20240316.0]])})
    assert chances.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("labels", [
    np.array([0, 1] * 5, h5py.enum_dtype({"cat": 0, "dog": 1}, "i1")),
    np.array([b"cat", b"dog"] * 5, "S8"),
])
def test_hdf5_labels_keep_their_names(command, labels):
    with h5py.File("rows.h5", "w") as file:
        file.update(X=np.arange(10.0)[:, None], y=labels)
    assert command("train tree rows.h5")["classes"] == ["cat", "dog"]


def test_labels_that_a_double_would_merge_are_refused(command):
    with h5py.File("rows.h5", "w") as file:
        file.update(X=np.arange(12.0)[:, None], y=np.array([1, 2**53, 2**53 + 1] * 4))
    assert "2^53" in command("train tree rows.h5", status=2)
    Path("codes.csv").write_text("x,code\n" + "1,250.1\n2,250.10\n3,401.9\n" * 10)
    assert "--categorical" in command("train tree codes.csv", status=2)
    assert len(command("train tree codes.csv --categorical code")["classes"]) == 3


def test_hdf5_rows_that_are_not_there_are_not_zeros(command):
    with h5py.File("source.h5", "w") as file:
        file["other"] = np.ones((10, 2))
    layout = h5py.VirtualLayout((10, 2), "f8")
    layout[:] = h5py.VirtualSource("source.h5", "X", (10, 2))
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("X", layout)
    assert "source.h5" in command("info virtual.h5", status=2)
    with h5py.File("raw.h5", "w") as file:
        file.create_dataset("X", data=np.ones((10, 2)), external=[("cells.bin", 0, 160)])
    Path("cells.bin").write_bytes(Path("cells.bin").read_bytes()[:80])
    assert "cells.bin" in command("info raw.h5", status=2)


def test_a_checkpoint_whose_table_now_reads_differently_gives_its_model(command, source):
    shutil.copytree(source / "tests/stored/dated-checkpoint-v1", "run")
    shutil.copy(source / "tests/stored/dated.csv", ".")

    def contents():
        return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}

    before = contents()
    message = command("resume run", status=2)
    assert "'day'" in message and "--so-far" in message
    assert 0 < command("resume run --so-far -o m.h5")["rounds"] < 400
    assert command("evaluate m.h5 dated.csv")["accuracy"] == 1
    assert contents() == before
