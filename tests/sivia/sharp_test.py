"""A paving carries its problem, so its pictures and queries are as sharp as its proof."""

import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest


def undecided_share(picture):
    paths = re.findall(r'<path fill="#f2a900"[^>]* d="([^"]*)"', Path(picture).read_text())
    return sum(int(w) * int(h) for w, h in re.findall(r"h(\d+)v(\d+)", paths[0])) / 1024**2


def places_of(command, paving, names, points):
    np.savetxt("points.csv", points, delimiter=",", header=",".join(names), comments="")
    return np.array(command(f"query {paving} points.csv")["places"])


def test_the_demos_picture_is_decided_to_the_pixel(command, network):
    command(f"{network} --gap 0.005 -o net.h5")
    command("plot net.h5 --axes x3,x5 --at x0=-0.5,x1=-0.5,x2=-0.5,x4=0.5")
    assert 0 < undecided_share("net.svg") < 0.01


def test_a_coarse_paving_of_a_formula_that_is_gone_decides_points(command):
    Path("f.mbx").write_text("variables x in [-1,2], y in [0,1], a in [0.5,0.5]; "
                             "constraints sqrt(x) + y <= 1 + a; end")
    command("invert f.mbx --where 'x <= 0.5 or y >= 0.25' --eps 1 -o f.h5")
    Path("f.mbx").unlink()
    x, y = points = np.random.default_rng(0).random((2, 2000)) * [[3], [1]] - [[1], [0]]
    holds = (x >= 0) & (np.sqrt(abs(x)) + y <= 1.5) & ((x <= 0.5) | (y >= 0.25))
    assert (places_of(command, "f.h5", "xy", points.T) == np.where(holds, "inner", "outer")).all()
    command("plot f.h5 --axes y,x")
    assert 0 < undecided_share("f.svg") < 0.01


def test_a_point_that_rounding_cannot_place_stays_undecided(command):
    command("invert --where '0.1 * x <= 0.03 * y' --domain 0:1 --eps 0.5 -o f.h5")
    assert command("query f.h5 --point 0.1875,0.625")["places"] == ["undecided"]


@pytest.mark.parametrize(
    "kind",
    [
        "tree",
        "boost",
        "mlp",
        "tsetlin",
        "tsetlin --fuzzy 5",
        "tsetlin --fuzzy 9 --image 2x2",
        "tsetlin --coalesced --clauses 50",
        "tsetlin --sparse on --fuzzy 3",
    ],
)
def test_a_models_paving_agrees_with_its_predictions_and_holds_no_rows(command, source, kind):
    shutil.copy(source / "datasets/iris.csv", "iris.csv")
    names = Path("iris.csv").read_text().split("\n")[0].split(",")[:4]
    command(f"train {kind} iris.csv -o model.h5")
    command("train tree iris.csv --max-depth 2 -o stump.h5")
    coarse = "--range-of iris.csv --gap 0.9 --store depth:2"
    command(f"invert model.h5 --class versicolor {coarse} -o class.h5")
    command(f"compare model.h5 stump.h5 {coarse} -o differ.h5")
    Path("iris.csv").unlink()
    points = np.random.default_rng(0).uniform([4.3, 2, 1, 0.1], [7.9, 4.4, 6.9, 2.5], (300, 4))
    places = [places_of(command, paving, names, points) for paving in ("class.h5", "differ.h5")]
    own, other = (np.array(command(f"predict {model} points.csv")["predictions"])
                  for model in ("model.h5", "stump.h5"))
    assert (places[0] == np.where(own == "versicolor", "inner", "outer")).all()
    assert (places[1] == np.where(own != other, "inner", "outer")).all()
    for paving in "class", "differ":
        command(f"plot {paving}.h5 --axes {names[3]},{names[2]}")
        assert undecided_share(f"{paving}.svg") < 0.02
    with h5py.File("class.h5") as paving:
        assert set(paving) == {"inner", "outer", "boundary", "file-problem"}
