"""invert, compare and validity."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tessera


def points_in(boxes):
    shares = np.random.default_rng(1).uniform(0.01, 0.99, boxes.shape[:2])
    return boxes[:, :, 0] + shares * (boxes[:, :, 1] - boxes[:, :, 0])


def volume_of(boxes):
    return (boxes[:, :, 1] - boxes[:, :, 0]).prod(axis=1).sum()


def test_a_formulas_boxes_are_the_commands(source, command):
    ring = tessera.invert(source / "datasets/ring.mbx", eps=0.01)
    assert (
        ring.digest == command(f"invert {source}/datasets/ring.mbx --eps 0.01 -o ring.h5")["digest"]
    )
    assert ring.volume[0] < np.pi < ring.volume[1]
    assert sum(map(volume_of, (ring.inner, ring.outer, ring.boundary))) == pytest.approx(9)
    squares = (points_in(ring.inner) ** 2).sum(axis=1)
    assert squares.min() >= 1 and squares.max() <= 2
    assert ring.locate([[0, 0], [1.2, 0]]).tolist() == ["outer", "inner"]

    ring.save("ours.h5")
    assert command("info ours.h5")["digest"] == ring.digest
    pickled = pickle.dumps(tessera.load("ring.h5"))
    Path("ring.h5").unlink()
    np.testing.assert_array_equal(pickle.loads(pickled).inner, ring.inner)
    finer = tessera.invert(source / "datasets/ring.mbx", eps=0.005, from_=ring)
    assert ring.volume[0] < finer.volume[0]


@pytest.mark.parametrize("domain", [{"x": (0, 2), "y": (0, 1)}, "x=0:2,y=0:1"], ids=str)
def test_a_formula_may_be_given_in_place(domain):
    paving = tessera.invert(where=["x + y <= 1", "y <= 2"], domain=domain, gap=1e-3)
    assert paving.names == ["x", "y"]
    assert paving.volume[0] <= 0.5 <= paving.volume[1] <= paving.volume[0] + 2e-3
    assert tessera.invert(where="x + y >= 9", domain=domain).inner.shape == (0, 2, 2)


@pytest.mark.parametrize(
    "model",
    [tessera.TreeClassifier(), tessera.TsetlinClassifier(), tessera.MLPClassifier()],
    ids=repr,
)
def test_a_models_boxes_agree_with_its_answers(model, square):
    X, y = square
    model.fit(X, y)
    for given in ({"range_of": X}, {"domain": (0, 1)}, {"domain": np.array([[0, 1], [0.25, 1]])}):
        paving = tessera.invert(model, class_=1, **given)
        assert set(model.predict(points_in(paving.inner))) == {1}
        # A Tsetlin machine's tie goes to the first class, and is in both sets.
        assert set(model.predict(points_in(paving.outer))) == {0}


def test_columns_are_fixed_by_name(people):
    X, band, _ = people
    tree = tessera.TreeClassifier().fit(X, band)
    paving = tessera.invert(tree, class_="high", range_of=X, fix={"town": "Évora", "owns": True})
    assert paving.names == ["age", "hours"]
    inside = X.iloc[[0] * len(paving.inner)].assign(town="Évora", owns=True)
    inside[paving.names] = points_in(paving.inner)
    assert tree.predict_proba(inside)[:, 0].min() >= 0.5


def test_two_models_differ_in_their_comparisons_boxes(square):
    first, second = (tessera.TreeClassifier(max_depth=depth).fit(*square) for depth in (2, 20))
    paving = tessera.compare(first, second, domain=(0, 1))
    assert paving.share[0] == pytest.approx(volume_of(paving.inner))
    for boxes, differ in ((paving.inner, True), (paving.outer, False)):
        points = points_in(boxes)
        assert set(first.predict(points) != second.predict(points)) == {differ}


def test_validity_is_the_commands_and_has_each_classs_boxes(square, command):
    X, y = square
    nets = [
        tessera.MLPClassifier(hidden=6, learning_rate=0.02, epochs=n).fit(X, y) for n in (1, 40)
    ]
    found = tessera.validity(nets, X, y, beta=0.1)
    np.savetxt("rows.csv", np.c_[X, y], delimiter=",")
    nets[0].save("a.h5")
    nets[1].save("b.h5")
    assert found["digest"] == command("validity a.h5 b.h5 rows.csv --beta 0.1")["digest"]
    assert found["digest"] == tessera.validity(nets, "rows.csv", beta=0.1)["digest"]
    best = found["models"][0]
    assert best["position"] == 2
    paving = found.paving(1, model=1, gap=1e-3)
    assert nets[1].predict_proba(points_in(paving.inner))[:, 1].min() >= 0.9 - 1e-6
    assert paving.share[0] <= best["classes"][1]["share"]["upper"]
    assert paving.share[1] >= best["classes"][1]["share"]["lower"]


def test_pages_plots_and_exports_are_written(square, shell):
    tree = tessera.TreeClassifier().fit(*square)
    tree.report("tree.html")
    tree.export("tree.dot")
    paving = tessera.invert(tree, class_=0, domain=(0, 1))
    paving.plot("set.svg", axes=["x2", "x1"])
    tessera.report(paving, "set.html")
    assert tree.digest_ in Path("tree.html").read_text()
    assert paving.digest in Path("set.html").read_text()
    assert "digraph" in Path("tree.dot").read_text()
    assert "<svg" in Path("set.svg").read_text()
    assert len(list(Path().iterdir())) == 4


def test_a_paving_is_not_taken_for_the_one_that_replaced_its_file(shell, monkeypatch):
    half = tessera.invert(where="x <= 0.5", domain={"x": (0, 1)}, eps=0.1, output="set.h5")
    loaded = tessera.load("set.h5")
    Path("other").mkdir()
    monkeypatch.chdir("other")
    assert half.inner.max() <= 0.5
    tessera.invert(where="x >= 0.5", domain={"x": (0, 1)}).save("../set.h5")
    for use in (lambda: loaded.inner, lambda: loaded.locate([[0.1]]), lambda: half.save("copy.h5")):
        with pytest.raises(tessera.InputError, match="replaced"):
            use()


def test_validity_keeps_the_ranges_that_it_was_given(square):
    X, y = square
    frame = pd.DataFrame(X.copy(), columns=["a", "b"])
    tree = tessera.TreeClassifier().fit(frame, y)
    found = tessera.validity(tree, frame, y)
    share = found.paving(1).share
    assert found.paving(1, domain=frame.agg(["min", "max"]).T).share == pytest.approx(share)
    frame["b"] /= 2
    assert found.paving(1).share == share
    with pytest.raises(tessera.InputError, match="from 0 to 0"):
        found.paving(1, model=3)


def test_a_call_says_what_it_lacks(square):
    with pytest.raises(tessera.InputError, match="needs 'data'"):
        tessera.run("train tree")
    for command in ("export", "plot", "report"):
        with pytest.raises(tessera.InputError, match="tree.h5 is in memory, so give an output"):
            tessera.run(command, tessera.TreeClassifier().fit(*square))
