"""Projections, and the parts of Minibex beyond scalar constraints, give the sets that they mean."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tessera


def assert_volume(found, truth, gap=1e-3):
    assert found["volume"]["lower"] <= truth + 1e-12 and truth - 1e-12 <= found["volume"]["upper"]
    assert found["gap"] <= gap


@pytest.mark.parametrize(("where", "options", "truth"), [
    ("(x - p)^2 + y^2 <= 1", "x=-3:3,y=-2:2,p=-1:1 --exists p", 4 + np.pi),
    ("(x - p)^2 + y^2 <= 4", "x=-3:3,y=-2:2,p=-1:1 --forall p", 8 * np.pi / 3 - 2 * np.sqrt(3)),
    ("x^2 + p^2 + y^2 + q^2 <= 1", "p=-2:2,x=-2:2,q=-2:2,y=-2:2 --exists q,p", np.pi),
    ("(x - p)^2 + (y - q)^2 <= 1 and p^2 + q^2 <= 1",
     "x=-3:3,y=-3:3,p=-2:2,q=-2:2 --exists p,q", 4 * np.pi),
    ("x * cos(p) + y * sin(p) <= 1", "x=-2:2,y=-2:2,p=0:7 --forall p", np.pi),
    ("sqrt(x - p) >= 0", "x=0:4,p=0:1 --forall p", 3),
    ("sqrt(p - x) >= 0", "x=0:4,p=0:1 --exists p", 1),
    ("x <= p or x >= p + 1", "x=-2:4,p=0:1 --forall p", 4),
])
def test_projections_with_closed_forms(command, where, options, truth):
    assert_volume(command(f"invert --where '{where}' --domain {options} --gap 1e-3"), truth)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("quantifier", ["exists", "forall"])
def test_the_boxes_of_random_projections_agree_with_a_scan(seed, quantifier):
    a, b, c, d = np.random.default_rng(seed).uniform(0.5, 3, 4).round(2)
    where = f"sin({a} * x + {b} * p) + y * p <= 0.3 and cos({c} * p) * x - {d} * y * y <= 0.5"
    paving = tessera.invert(where=where, domain={"x": (-2, 2), "y": (-2, 2), "p": (0.2, 1)},
                            gap=0.01, **{quantifier: "p"})
    p = np.linspace(0.2, 1, 2001)
    for boxes, sign in (paving.inner, 1), (paving.outer, -1):
        for end in 0, 1:
            x, y = boxes[:, 0, end, None], boxes[:, 1, 1 - end, None]
            excess = np.maximum(
                np.sin(a * x + b * p) + y * p - 0.3, np.cos(c * p) * x - d * y * y - 0.5
            )
            assert (
                sign * (excess.min(1) if quantifier == "exists" else excess.max(1)) <= 2e-3
            ).all()
    assert paving["reached"] and paving.names == ["x", "y"]


def test_a_projection_is_queried_and_drawn_in_its_own_variables(command):
    found = command("invert --where '(x - p)^2 + y^2 <= 1' --domain x=-3:3,y=-2:2,p=-1:1 "
                    "--exists p --gap 0.1 --verdict -o p.h5")
    assert found["witness"]["names"] == ["x", "y"]
    Path("points.csv").write_text("x,y\n1.99,0\n2.01,0\n0.3,0.999\n")
    assert command("query p.h5 points.csv")["places"] == ["inner", "outer", "inner"]
    command("plot p.h5 -o p.svg")


@pytest.mark.parametrize("model", ["boost.h5", "net.h5"])
def test_a_model_for_all_categories_and_integers(people, command, predict, model):
    found = command(f"invert {model} --class y --range-of people.csv --forall sex,children "
                    "--domain age=30:50,income=30:60 --gap 0.005")
    draw = np.random.default_rng(0)
    rows = pd.DataFrame({"age": draw.uniform(30, 50, 20000), "income": draw.uniform(30, 60, 20000)})
    always = np.all([predict(model, rows.assign(sex=sex, children=children)) == "y"
                     for sex in ["female", "male"] for children in range(4)], axis=0)
    assert found["share"]["lower"] - 0.015 <= always.mean() <= found["share"]["upper"] + 0.015
    assert found["reached"]


@pytest.mark.parametrize(("text", "truth"), [
    ("variables x in [-1, 3]; constraints asinh(x) <= 1; end", 1 + np.sinh(1)),
    ("variables x in [-1, 3]; constraints acosh(x) <= 1; end", np.cosh(1) - 1),
    ("variables x in [-2, 3]; constraints atanh(x) <= 1; end", 1 + np.tanh(1)),
    ("variables x in [-1, 3]; constraints erf(x) >= erf(0.5); end", 2.5),
    ("variables x in [-1, 3]; constraints chi(x, 1, x) <= 2; end", 3),
    ("variables x in [0, 4]; y in [0, 5]; constraints y <= floor(x) + 1; end", 10),
    ("variables x in [-2, 2]; constraints ceil(x) >= 0; end", 3),
    ("variables x[2] in [-1, 1]; constraints r = x' * x; r <= 1; end", np.pi),
    ("variables x[2] in [-1, 1]; constraints sum(i = 1:2, x(i)^2) + sum(i = 3:2, x(i)) <= 1; end",
     np.pi),
    ("constants A[2][2] = ((2, 1); (0, 3)); D[2] = ([0, 1]; [0, 2]); variables x[2] in [-1, 1];"
     "constraints A * x in D; end", 1 / 3),
    ("constants A[2][2] = ((2, 1); (0, 3)); variables x[2] in [0, 1];"
     "constraints A(1, :) * x <= 1; A(:, 1)' * x >= 0; end", 0.25),
    ("function f(v[2]) return (v(1) + v(2); v(1) - v(2)); end variables x[2] in [-2, 2];"
     "constraints abs(f(2 * x)) <= 2; end", 2),
    ("variables x[2] in [0, 2]; constraints for i = 1:2; t = i * x(i); t <= 1; end; end", 0.5),
    ("variables x in [-4, 4]; constraints not (x in [0, 1] or x >= 3); end", 6),
    ("variables x in [-4, 4]; constraints not sqrt(x) <= 1; end", 3),
    ("variables x in [0, 4]; constraints not all but 1 of x <= 1; x <= 2; x <= 3; end; end", 2),
    ("variables x in [0, 4]; constraints x <= #3ff8000000000000; end", 1.5),
    ("variables x in [0, 4]; constraints end", 4),
])
def test_minibex(command, text, truth):
    Path("p.mbx").write_text(text)
    assert_volume(command("invert p.mbx --gap 1e-3"), truth)


def test_the_files_of_ibexs_parser_tests(command, data):
    for path in (data / "minibex/syntax").glob("*.[mb][bc][xh]"):
        refusal = {"diff_lock": "diff", "mutable_cst": "mutable", "issue245_2": "variables"}
        job = f"optimize {path} --minimize 0 --patience 1000"
        if path.stem in refusal:
            assert refusal[path.stem] in command(job, status=2)
        else:
            assert command(job)["ending"]


def test_parameter_estimation_from_a_table(command):
    Path("line.csv").write_text("t,secret,y\n0,77123,1\n1,77124,3\n")
    found = command("invert --constants line.csv --where 'abs(y - a - b * t) <= 0.5' "
                    "--domain=-5:5 --gap 1e-5 -o p.h5")
    assert_volume(found, 1)
    Path("line.csv").unlink()
    Path("points.csv").write_text("a,b\n1.4999,2\n1.5001,2\n")
    assert command("query p.h5 points.csv")["places"] == ["inner", "outer"]
    assert b"secret" not in Path("p.h5").read_bytes()


@pytest.mark.parametrize(("options", "cause"), [
    ("--where 'x <= p' --exists p --forall x", "order"),
    ("--where 'x <= p' --exists q", "no variable"),
    ("--where 'x <= p' --exists p --distribution uniform --given 'p > 0.5'", "is quantified"),
    ("--where 'x <= p' --exists x,p", "--verdict"),
    ("--where 'x * t <= y' --constants gaps.csv", "gaps.csv:3"),
    ("--where 'x * t * t <= 1' --constants gaps.csv", ".*"),
    ("typo.mbx", "never used"),
])
def test_what_is_refused(command, options, cause):
    Path("gaps.csv").write_text("t,y\n1,2\n2,\n3,4\n")
    Path("typo.mbx").write_text("variables x; y; constraints Y = x^2; x <= y; end")
    assert cause in command(f"invert {options} --domain=0:1", status=2)


def test_a_projection_whose_gap_cannot_close_ends(command):
    found = command("invert --where 'p > 0 or x > 0' --domain x=-2:2,p=0:1 --forall p")
    assert found["volume"]["lower"] <= 2 <= found["volume"]["upper"]
