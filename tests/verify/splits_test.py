"""Networks with many inputs, whose verdicts come from splitting neurons."""

import itertools
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from verify_test import essence, in_steps

INPUTS = 48
CUBE = [(-1, 1)] * INPUTS


def dense_layers(random, *widths):
    """The weights and biases of each layer, as single precision holds them."""
    return [
        (
            np.float32(random.normal(size=(a, b)) / np.sqrt(a)).astype(float),
            np.float32(random.normal(size=b) / 4).astype(float),
        )
        for a, b in itertools.pairwise(widths)
    ]


def chain(layers, activation="Relu", attributes=None, first="x", last="y"):
    nodes = []
    for number, layer in enumerate(layers):
        nodes.append(("Gemm", [f"h{number}" if number else first, *layer], f"s{number}"))
        nodes.append((activation, [f"s{number}"], f"h{number + 1}", attributes or {}))
    return [*nodes[:-2], (*nodes[-2][:2], last)]


def least_maximum(steps):
    """The least that the greatest output can be, by a linear program for each pattern.

    A step is a layer, or a list of each neuron's linear pieces, of which it takes the greatest.
    """

    def solve(below_zero, values):
        rows = [np.r_[row[:-1], 0] for row in below_zero] + [np.r_[row[:-1], -1] for row in values]
        limits = [-row[-1] for row in [*below_zero, *values]]
        found = linprog(np.eye(INPUTS + 1)[-1], rows, limits, bounds=[*CUBE, (None, None)])
        return found.fun if found.status == 0 else np.inf

    def search(values, below_zero, left):
        if not left:
            return solve(below_zero, values)
        if isinstance(left[0], tuple):
            weights, biases = left[0]
            sums = weights.T @ values + np.outer(biases, np.eye(INPUTS + 1)[-1])
            return search(sums, below_zero, left[1:])
        neurons = [pieces @ values for pieces in left[0]]
        least = np.inf
        for pattern in itertools.product(*neurons):
            taken = zip(neurons, pattern, strict=True)
            more = [other - own for pieces, own in taken for other in pieces]
            least = min(least, search(np.array(pattern), below_zero + more, left[1:]))
        return least

    return search(np.eye(INPUTS, INPUTS + 1), [], steps)


@pytest.mark.parametrize("outputs", [1, 2, 12])
@pytest.mark.parametrize("kind", ["Relu", "LeakyRelu", "Abs", "MaxPool"])
def test_a_verdict_agrees_with_all_activation_patterns(
    command, write_graph, write_property, kind, outputs
):
    random = np.random.default_rng([len(kind), outputs])
    layers = dense_layers(random, INPUTS, 5, 4, outputs)
    leak = {"LeakyRelu": 0.25, "Abs": -1}.get(kind, 0)
    first, second = ([np.array([one, leak * one]) for one in np.eye(size)] for size in (5, 4))
    nodes = chain(layers, kind, {"alpha": leak} if kind == "LeakyRelu" else None)
    if kind == "MaxPool":
        layers = dense_layers(random, INPUTS, 9) + dense_layers(random, 3, 4, outputs)
        first = list(np.eye(9).reshape(3, 3, 9))
        nodes = [
            ("Gemm", ["x", *layers[0]], "sums"),
            ("Reshape", ["sums", [1, 1, 9]], "line"),
            ("MaxPool", ["line"], "maxima", {"kernel_shape": [3], "strides": [3]}),
            ("Flatten", ["maxima"], "pooled"),
            *chain(layers[1:], first="pooled"),
        ]
    write_graph("net.onnx", [1, INPUTS], nodes)
    least = least_maximum([layers[0], first, layers[1], second, layers[2]])
    for margin, verdict in (-1e-3, "unsat"), (1e-3, "sat"):
        limits = [f"(<= Y_{j} {least + margin:.9f})" for j in range(outputs)]
        write_property("p.vnnlib", CUBE, outputs, *limits)
        assert command("verify p.vnnlib --network net.onnx --timeout 100")["verdict"] == verdict


@pytest.mark.parametrize("classes", [2, 4])
def test_a_limit_on_a_probability_is_proved_by_splitting_neurons(
    command, write_graph, write_property, classes
):
    layers = dense_layers(np.random.default_rng(classes), INPUTS, 6, classes)
    write_graph("net.onnx", [1, INPUTS], [*chain(layers, last="z"), ("Softmax", ["z"], "y")])
    neurons = [np.array([one, 0 * one]) for one in np.eye(6)]
    # The others' greatest lead over the first class is at least `least`, and at most `most`.
    leads = [np.delete(part, 0, -1) - part[..., :1] for part in layers[1]]
    least = least_maximum([layers[0], neurons, tuple(leads)])
    most = -min(
        least_maximum([layers[0], neurons, tuple(-part[..., [j]] for part in leads)])
        for j in range(classes - 1)
    )
    others = np.log(classes - 1)
    for sign, lead, verdict in [
        (">=", least - 0.01, "unsat"),
        (">=", least + others + 0.01, "sat"),
        ("<", most + others + 0.01, "unsat"),
        ("<", most - 0.01, "sat"),
    ]:
        write_property("p.vnnlib", CUBE, classes, f"({sign} Y_0 {1 / (1 + np.exp(lead)):.12f})")
        assert command("verify p.vnnlib --network net.onnx --timeout 100")["verdict"] == verdict


@pytest.mark.parametrize("limit, verdict", [(">= 0", "sat"), ("> 0", "sat"), ("<= 0", "unsat"),
                                            ("<= 1", "sat"), (">= 1", "unsat"), ("> 7", "unsat")])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_probability_never_reaches_its_ends(command, write_graph, classes, limit, verdict):
    layers = dense_layers(np.random.default_rng(1), INPUTS, classes)
    write_graph("net.onnx", [1, INPUTS], [*chain(layers, last="z"), ("Softmax", ["z"], "y")])
    assert command(f"verify net.onnx --domain=-1:1 --where 'y1 {limit}'")["verdict"] == verdict


@pytest.mark.parametrize("seed", range(3))
def test_limits_on_outputs_in_different_units(command, write_graph, write_property, seed):
    layers, units = dense_layers(np.random.default_rng(seed), INPUTS, 5), 16.0 ** np.arange(5)
    write_graph("net.onnx", [1, INPUTS], chain([(w * units, b * units) for w, b in layers]))
    least = least_maximum(layers)
    for margin, verdict in (-1e-3, "unsat"), (1e-2, "sat"):
        limits = [f"(<= Y_{j} {(least + margin) * unit:.9f})" for j, unit in enumerate(units)]
        write_property("p.vnnlib", CUBE, 5, *limits)
        assert command("verify p.vnnlib --network net.onnx --timeout 100")["verdict"] == verdict


@pytest.mark.parametrize("kind", ["Tanh", "Sigmoid"])
def test_s_shaped_neurons_are_split_up_to_the_least_value(
    command, write_graph, write_property, kind
):
    layers = [(3 * w, b) for w, b in dense_layers(np.random.default_rng(3), 2, 6, 4, 1)]
    means = np.kron(np.eye(2), np.full((32, 1), 1 / 32))
    nodes = [("MatMul", ["x", means], "means"), *chain(layers, kind, first="means")]
    write_graph("net.onnx", [1, 64], nodes)
    values = np.stack(np.meshgrid(*[np.linspace(-1, 1, 401)] * 2), -1).reshape(-1, 2)
    for weights, biases in layers:
        sums = values @ weights + biases
        values = np.tanh(sums) if kind == "Tanh" else 1 / (1 + np.exp(-sums))
    for margin, verdict in (-0.02, "unsat"), (1e-3, "sat"):
        write_property("p.vnnlib", [(-1, 1)] * 64, 1, f"(<= Y_0 {sums.min() + margin:.9f})")
        result = command("verify p.vnnlib --network net.onnx --timeout 100")
        assert result["verdict"] == verdict
        assert verdict == "sat" or result["neuron_splits_evaluated"] > 1


def exactly(layers, point):
    values = np.array([Fraction(one) for one in point])
    for weights, biases in layers:
        fractions = np.vectorize(Fraction, otypes=[object])
        sums = values @ fractions(np.float32(weights).astype(float)) + fractions(biases)
        values = np.maximum(sums, 0)
    return sums[0]


def planted(random, disguise, height):
    """Layers whose output is at most 0, but for a needle of that height, and the needle's place.

    The needle is where a few sums are all within 2^-12 of their values there, so it shows in no
    sample and no gradient. Equal neurons with opposite weights hide it: they cancel, and the large
    ones are so large that double precision loses the needle in any sum with them.
    """
    count, decoys = 3, 4
    place = random.integers(-60, 60, INPUTS) / 64
    directions = random.integers(-3, 4, (INPUTS, count)) / 4
    noise = random.integers(-8, 9, (INPUTS, decoys)) / 8
    first = (
        np.c_[directions, -directions, noise],
        np.r_[-place @ directions, place @ directions, np.zeros(decoys)],
    )
    sizes = {"plain": 0, "cancellation": 2.0 ** random.integers(0, 30), "rounding": 2.0**70}
    mixing = random.integers(-4, 5, decoys) * sizes[disguise]
    mixing *= 1 if mixing @ np.maximum(place @ noise, 0) > 0 else -1
    second = np.zeros((2 * count + decoys, 2)), np.array([height, 0.0])
    second[0][: 2 * count, 0] = -(2.0**12)
    second[0][2 * count :] = mixing[:, None]
    return [first, second, (np.array([[1.0], [-1.0]]), np.zeros(1))], place


def test_a_planted_counterexample_is_never_proved_away(command, write_graph, write_property):
    write_property("p.vnnlib", CUBE, 1, "(>= Y_0 0.5)")
    random = np.random.default_rng(29)
    disguises = ["plain", "cancellation", "rounding"] * 8
    for number, disguise in enumerate(disguises):
        layers, place = planted(random, disguise, 1.0)
        assert exactly(layers, place) == 1
        assert all(exactly(layers, one) <= 0 for one in random.uniform(-1, 1, (5, INPUTS)))
        write_graph(f"{number}.onnx", [1, INPUTS], chain(layers))
    write_graph("low.onnx", [1, INPUTS], chain(planted(random, "plain", 0.25)[0]))
    lines = [f"{number}.onnx,p.vnnlib,0.5\n" for number in range(len(disguises))]
    Path("list.csv").write_text("".join(lines) + "low.onnx,p.vnnlib,100\n")
    *results, low = command("verify list.csv")["instances"]
    assert "unsat" not in [one["verdict"] for one in results]
    assert low["verdict"] == "unsat"


def write_hard_query(write_graph, write_property, activation="Relu"):
    """Writes a property that takes thousands of splits, and gives the command for it."""
    width, limit = {"Relu": (28, 5), "Tanh": (20, 2.48)}[activation]
    layers = dense_layers(np.random.default_rng(4), INPUTS, width, width, 2)
    write_graph("deep.onnx", [1, INPUTS], chain(layers, activation))
    write_property("p.vnnlib", CUBE, 2, f"(or (>= Y_0 {limit}) (<= Y_1 -{limit}))")
    return "verify p.vnnlib --network deep.onnx"


@pytest.fixture
def deep(write_graph, write_property):
    return write_hard_query(write_graph, write_property)


def test_a_proof_is_the_same_on_any_ranks_and_memory_and_through_stops(
    command, shell, build, deep, monkeypatch
):
    alone = command(f"{deep} --threads 1")
    assert alone["verdict"] == "unsat" and alone["neuron_splits_evaluated"] > 5000
    assert essence(command(deep, ranks=3)) == essence(alone)
    assert essence(command(f"{deep} --memory 1M")) == essence(alone)
    monkeypatch.setenv("TESSERA_ISA", "baseline")
    assert essence(in_steps(shell, build, deep)) == essence(alone)


def test_a_killed_job_goes_on_to_the_same_proof(command, after_a_kill, deep):
    assert essence(after_a_kill(deep)) == essence(command(deep))
