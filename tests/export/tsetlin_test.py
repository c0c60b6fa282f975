"""A Tsetlin machine's C and ONNX files give the votes and the answers of `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def expect_same(command, in_c, in_onnx):
    def check(table):
        exported = command("export model.h5 -o model.c")
        own = command("predict model.h5 test.csv" + (" --votes" if exported["classes"] else ""))
        command("export model.h5")
        command("export model.h5 -o doubles.onnx --double")
        for answers, votes in (in_c("model.c").predict(table, exported),
                               in_onnx("doubles.onnx", table, np.float64)):
            assert list(answers) == own["predictions"]
            assert votes is None or votes.tolist() == own["votes"]
        answers, votes = in_onnx("model.onnx", table)
        if exported["classes"]:
            assert (answers, votes.tolist()) == (own["predictions"], own["votes"])
        else:
            assert answers.tolist() == np.float32(own["predictions"]).tolist()
        return own["predictions"]

    return check


@pytest.mark.parametrize(("flags", "label"), [
    ("", "two"),
    ("--clauses 6 --unweighted", "three"),
    ("--fuzzy 6", "three"),
    ("--fuzzy 3 --weighted", "two"),
    ("--decision-threshold 40", "two"),
    ("--decision-threshold recall=0.95 --positive no", "two"),
    ("", "amount"),
    ("--fuzzy 4", "amount"),
])
def test_on_a_table(people, train, expect_same, flags, label):
    train(f"tsetlin --epochs 8 {flags}", label)
    assert len(set(expect_same(people))) > 1


@pytest.mark.parametrize("flags", [
    "", "--fuzzy 10", "--patch 3x2", "--patch 7x1 --binarize 90", "--patch 2x5 --local 3",
    "--local 9 --binarize 4",
])
def test_on_images(command, expect_same, flags):
    draw = np.random.default_rng(1)
    pixels = draw.integers(0, 100, (500, 5, 7, 2)).astype(float)
    labels = draw.integers(0, 3, 500)
    for image, label in zip(pixels, labels, strict=True):
        x, y = draw.integers(0, 5), draw.integers(0, 3)
        image[y:y + 1 + label, x:x + 3 - label, label % 2] += 150
    pixels[400:405] = 17.3
    pixels[draw.random(pixels.shape) < 0.01] = np.nan
    table = (
        pd.DataFrame(pixels.reshape(500, -1)).add_prefix("p").assign(y=[f"c{k}" for k in labels])
    )
    table[:400].to_csv("train.csv", index=False)
    table[400:].to_csv("test.csv", index=False)
    command(f"train tsetlin train.csv --image 7x5x2 --clauses 40 --epochs 5 {flags} -o model.h5")
    assert len(set(expect_same(table[400:]))) == 3


def test_a_machine_whose_clauses_are_all_empty(command, expect_same):
    Path("test.csv").write_text("a,y\n0,p\n0,q\n1,p\n1,q\n")
    for seed in range(1, 200):
        command(f"train tsetlin test.csv --clauses 1 --threshold 1 --specificity 1 --epochs 3 "
                f"--boost off --seed {seed} -o model.h5")
        command("export model.h5 -o model.c")
        if "machine of 0 clauses" in Path("model.c").read_text():
            break
    else:
        pytest.fail("no seed left the clauses empty")
    assert expect_same(pd.read_csv("test.csv")) == ["p"] * 4


@pytest.mark.parametrize("values", [(20240315, 20240316), (1.000000001, 1.000000002)])
def test_floats_are_refused_where_they_would_change_an_answer(command, in_onnx, values):
    table = pd.DataFrame({"a": values * 50, "y": ["p", "q"] * 50})
    table.to_csv("rows.csv", index=False)
    command("train tsetlin rows.csv --clauses 10 -o model.h5")
    assert "--double" in command("export model.h5", status=2)
    command("export model.h5 --double")
    assert in_onnx("model.onnx", table, np.float64)[0] == list(table.y)
