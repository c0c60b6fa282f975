"""With --float32, a verdict holds for what a runtime computes."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from operators_test import CASES, NETWORKS, normal, runtime_outputs

VERIFY = "verify p.vnnlib --network net.onnx --timeout 100"


@pytest.fixture
def bounds_at(command, write_property):
    """Gives the bounds on the outputs of net.onnx at a point."""

    def bounds(point, outputs):
        write_property("p.vnnlib", [(repr(float(one)),) * 2 for one in point], outputs)
        return np.array(command(f"{VERIFY} --float32")["witness"]["outputs"]).T

    return bounds


def test_a_counterexample_that_only_rounding_makes_is_not_proved_away(
    command, write_graph, write_property
):
    big = np.float32(2**24)
    write_graph("net.onnx", [1, 1], [("Add", ["x", big], "far"), ("Sub", ["far", big], "y")])
    assert runtime_outputs(Path("net.onnx"), np.array([[0.75]])) == 0
    write_property("p.vnnlib", [(0.5, 0.9)], 1, "(<= Y_0 0.25)")
    assert command(VERIFY)["verdict"] == "unsat"
    assert command(f"{VERIFY} --float32")["verdict"] == "unknown"


def test_a_clear_margin_is_proved_and_refuted_as_for_real_numbers(command, diamond, write_property):
    for limit, verdict in (1.801, "unsat"), (1.799, "sat"):
        write_property("p.vnnlib", [(-0.9, 0.9)] * 2, 2, f"(>= Y_0 {limit})")
        Path("list.csv").write_text("diamond.onnx,p.vnnlib,100\n")
        assert command("verify list.csv --float32")["instances"][0]["verdict"] == verdict


def test_every_order_of_a_sum_and_its_bias_is_covered(write_graph, bounds_at):
    """A term that is just over half a unit is rounded up whenever it meets the bias."""
    count, small = 200, np.float32(2**-24 * 1.001)
    weights = np.full((count, 1), small)
    nodes = [("MatMul", ["x", weights], "s"), ("Add", ["s", [1.0]], "y")]
    write_graph("net.onnx", [1, count], nodes)
    low, high = bounds_at(np.ones(count), 1)
    for place in range(0, count + 1, 50):
        terms = np.insert(weights.ravel(), place, 1)
        assert low <= [*itertools.accumulate(terms)][-1] <= high
    assert high - low < 1e-4


NORMALISED = [
    ("Conv", ["x", normal(3, 2, 2, 2), normal(3) + 1000], "a"),
    ("BatchNormalization", ["a", normal(3), normal(3), normal(3) + 1000, [0.5, 1.0, 2.0]], "y"),
]
FUNCTIONS = "Sigmoid Tanh Exp Erf Sin Cos Elu Selu Softplus Softsign HardSwish LogSoftmax".split()
COVERED = {
    **NETWORKS,
    "normalised": ([1, 2, 3, 3], NORMALISED),
    **{
        kind: ([1, 200], [("Mul", ["x", np.geomspace(1e-3, 15, 200)], "a"), (kind, ["a"], "y")])
        for kind in FUNCTIONS
    },
    **{
        f"{kind}{number}": (shape, [(kind, ["x", *inputs], "y", attributes)])
        for number, (shape, kind, inputs, attributes) in enumerate(CASES)
        if "Normalization" not in kind and not (kind == "Clip" and np.float32(1e30) in inputs)
    },
}


@pytest.mark.parametrize("name", COVERED)
def test_the_bounds_hold_the_runtimes_outputs_closely(write_graph, bounds_at, name):
    shape, nodes = COVERED[name]
    write_graph("net.onnx", shape, nodes)
    point = np.random.default_rng(1).uniform(-2, 2, np.prod(shape))
    found = runtime_outputs(Path("net.onnx"), [point])[0]
    low, high = bounds_at(point, len(found))
    assert (low <= found).all() and (found <= high).all()
    assert (high - low < (0.1 if name == "normalised" else 2e-3) * (1 + abs(found))).all()


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([("Mul", ["x", [1e38]], "a"), ("Mul", ["a", [1e-38]], "y")], "overflows"),
        ([("Clip", ["x", np.float32(-1e30), np.float32(1e30)], "y")], "2^60"),
        ([("Log", ["x"], "y")], "defined"),
        ([("LayerNormalization", ["x", [1.0, 1.0]], "y")], "LayerNormalization"),
        ([("Cast", ["x"], "y", {"to": 10})], "narrower"),
    ],
)
def test_what_is_not_covered_is_refused(command, write_graph, write_property, nodes, cause):
    write_graph("net.onnx", [1, 2], nodes)
    write_property("p.vnnlib", [(-9, 9)] * 2, 2, "(>= Y_0 10)")
    assert cause in command(f"{VERIFY} --float32", status=2)
