"""A Tsetlin machine's C and ONNX files give the votes and the answers of `predict`."""

import ctypes
import re
from pathlib import Path

import numpy as np
import onnxruntime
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
    ("--coalesced --clauses 40", "three"),
    ("--coalesced --fuzzy 4", "two"),
    ("--sparse on --fuzzy 4", "three"),
    ("--sparse on --fuzzy 0 --clauses 30 --coalesced", "three"),
    ("", "amount"),
    ("--fuzzy 4", "amount"),
])
def test_on_a_table(people, train, expect_same, flags, label):
    train(f"tsetlin --epochs 8 {flags}", label)
    assert len(set(expect_same(people))) > 1


@pytest.mark.parametrize("flags", [
    "", "--fuzzy 10", "--patch 3x2", "--patch 7x1 --binarize 90", "--patch 2x5 --local 3",
    "--local 9 --binarize 4", "--edges --fuzzy 30 --specificity 5 --shift 1",
    "--edges --patch 3x3 --coalesced",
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


def test_probabilities(people, train, command, in_c):
    train("tsetlin --epochs 8", "three")
    own = command("predict model.h5 test.csv --probabilities")["probability"]
    exported = command("export model.h5 -o model.c")
    compiled = in_c("model.c")
    scores = compiled.predict(people, exported)[1]
    for row in scores:
        compiled.library.model_probabilities(row.ctypes)
    assert scores == pytest.approx(np.array(own), abs=1e-12)
    command("export model.h5 --double")
    rows = compiled.rows_of(people, exported)
    found = onnxruntime.InferenceSession("model.onnx").run(["probabilities"], {"x": rows})[0]
    assert found == pytest.approx(np.array(own), abs=1e-12)


def words_in(text):
    """The manual's recipe."""
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    names = {}
    exec(re.search(r"^```python\n(.*?)^```", page, re.M | re.S)[1], names)
    return names["words_in"](text)


@pytest.mark.parametrize("flags", ["", "--ngrams 3 --fuzzy 0 --clauses 30", "--sparse off"])
@pytest.mark.parametrize("columns", [["note"], ["note", "size", "title"]])
def test_on_text_with_several_labels(command, in_c, flags, columns):
    draw = np.random.default_rng(2)
    words = [
        "Straße",
        "STRASSE",
        "café",
        "CAFE\u0301",
        "naïve",
        "ΟΔΟΣ",
        "οδός",
        "東京",
        "a≠b",
        "£5",
        "*/",
        '"x"',
        "it's",
        "🙂",
        "한국",
        "no\u00a0break",
        "İ",
        "end.",
        "\\0",
        "K",
        "\u212a",
    ]
    table = pd.DataFrame({
        name: [" ".join(draw.choice(words, draw.integers(0, 7))) for _ in range(600)]
        for name in ("note", "title")
    }).assign(size=draw.normal(size=600).round(2))[columns]
    table["tags"] = [
        ";".join(tag for tag, word in (("a", "東京"), ("b", "naïve"), ("c", "🙂")) if word in note)
        for note in table.note
    ]
    table.to_csv("rows.csv", index=False)
    texts = [name for name in columns if name != "size"]
    command(f"train tsetlin rows.csv --text {','.join(texts)} --multi-label --epochs 6 {flags} "
            "-o model.h5")
    own = command("predict model.h5 rows.csv --votes")
    assert len({tuple(labels) for labels in own["predictions"]}) > 3
    command("export model.h5 -o model.c")
    command("export model.h5 --double")
    rows = np.ascontiguousarray(
        table.reindex(columns=columns).apply(pd.to_numeric, errors="coerce")
    )

    predict, votes = in_c("model.c").library.model_predict, np.empty((len(table), 3))
    for place, row in enumerate(rows):
        cells = (ctypes.c_char_p * len(texts))(*(table[name][place].encode() for name in texts))
        assert predict(row.ctypes, cells, votes[place].ctypes) == len(own["predictions"][place])
    assert votes.tolist() == own["votes"]

    session = onnxruntime.InferenceSession("model.onnx")
    inputs = {"x": rows}
    for place, name in enumerate(texts):
        split = [words_in(text) for text in table[name]]
        longest = max(map(len, split))
        inputs[f"words{place}"] = np.array(
            [one + [""] * (longest - len(one)) for one in split], object
        )
    found = session.run(None, {one.name: inputs[one.name] for one in session.get_inputs()})
    assert found[0].tolist() == own["votes"]
    assert (found[1] == (votes > 0)).all()
