"""Past a limit, or the memory that there is, a job is refused with the figure."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


def formula(constraints, variables="x in [0, 1]"):
    return f"variables {variables}; constraints {constraints} end"


def wide_bits(columns):
    return "".join(",".join(bit * columns) + "\n" for bit in "01")


def network(shape, *nodes, **weights):
    """Each node is its type and its inputs after the first, which is the previous result."""
    made = [helper.make_node(kind, [f"v{i}", *more], [f"v{i + 1}"])
            for i, (kind, *more) in enumerate(nodes)]
    graph = helper.make_graph(
        made, "net", [helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, shape)],
        [onnx.ValueInfoProto(name=f"v{len(nodes)}")],
        [numpy_helper.from_array(np.array(array), name) for name, array in weights.items()])
    return helper.make_model(graph).SerializeToString()


def deep_tree(depth):
    """In LightGBM's format. Each split has a leaf on its left."""
    def line(key, values):
        return f"{key}={' '.join(map(str, values))}\n"

    return ("tree\nversion=v4\nnum_class=1\nobjective=regression\nfeature_names=a\n\nTree=0\n"
            + line("split_feature", [0] * depth) + line("split_gain", [1] * depth)
            + line("threshold", range(depth)) + line("decision_type", [2] * depth)
            + line("left_child", [~i for i in range(depth)])
            + line("right_child", [*range(1, depth), ~depth])
            + line("leaf_value", range(depth + 1)) + "\nend of trees\n")


def alternating(levels):
    text = "x <= 0.5"
    for level in range(levels):
        text = f"x^2 <= {level + 1} * y {'or' if level % 2 else 'and'} ({text})"
    return text


FILES = {
    "few.csv": lambda: "a,y\n1,p\n2,q\n3,p\n",
    "quote.csv": lambda: f'a,y\n1,p\n"{"x" * (2**20 + 9)}",q\n2,q\n',
    "texts.csv": lambda: "a,y\n" + "".join(f"w{i},{i % 2}\n" for i in range(100001)),
    "long.csv": lambda: "a,y\n" + "1,p\n2,q\n" * 2500,
    "wide.csv": lambda: wide_bits(40000),
    "past.svm": lambda: "1 1:1\n0 16777216:1\n",
    "hashed.svm": lambda: "1 1:1\n0 16000000:1\n",
    "many.mbx": lambda: formula("x(1) <= 1;", "x[33] in [0, 1]"),
    "vector.mbx": lambda: formula("x(1) <= 1;", "x[1000001] in [0, 1]"),
    "nested.mbx": lambda: formula("(" * 1001 + "x" + ")" * 1001 + " <= 1;"),
    "loop.mbx": lambda: formula("for i = 1:1000001; x <= 2; end"),
    "relu.onnx": lambda: network([1, 1], ("Relu",)),
    "wide.onnx": lambda: network([1, 2**24 + 1], ("Relu",)),
    "spread.onnx": lambda: network([1, 1], ("Expand", "to"), to=[5000, 5000]),
    "ranks.onnx": lambda: network([1] * 33, ("Relu",)),
    "image.onnx": lambda: network([1, 1, 300, 300], ("Conv", "w"), ("Relu",), ("Conv", "u"),
                                  w=np.ones((16, 1, 1, 1), "f"), u=np.ones((1, 16, 300, 300), "f")),
    "nested.vnnlib": lambda: "(declare-const X_0 Real) (declare-const Y_0 Real) (assert "
    + "(not " * 102 + "(<= Y_0 1)" + ")" * 103,
    "large.vnnlib": lambda: "(vnnlib-version <2.0>) (declare-network f "
    "(declare-input X real [5000,5000]) (declare-output Y real [1]))",
    "deep.txt": lambda: deep_tree(1001),
    "words.csv": lambda: "note,y\n" + "a fine day,p\na dull day,q\n" * 9,
    "lists.csv": lambda: "a,y\n"
    + "".join(f"{i % 2},p{i % 400};q{i // 400}\n" for i in range(100001)),
}
PAST_A_LIMIT = {
    "train tree quote.csv": "at most 1 MiB",
    "train tree texts.csv": "more than 100,000",
    "train tree past.svm": "16,777,215",
    "invert many.mbx": "at most 32",
    "invert vector.mbx": "1 to 1000000",
    "invert nested.mbx": "more than 1000 deep",
    "invert loop.mbx": "more than 1,000,000 times",
    "train tsetlin few.csv --clauses 16777217": "1 to 16777216",
    "train tsetlin few.csv --states 65538": "2 to 65536",
    "train tree few.csv --max-depth 1001": "1000",
    "train forest few.csv --trees 100001": "at most 100000",
    "train mlp few.csv --hidden 40000,40000": "too many",
    "train art wide.csv --label none": "32,767",
    "capacity --clusters 100000 --fanals 100000": "1,073,741,824",
    "info wide.onnx": "16,777,216",
    "info spread.onnx": "16,777,216",
    "info ranks.onnx": "32 dimensions",
    "info deep.txt": "1,000 deep",
    "verify nested.vnnlib --network relu.onnx": "more than 100 deep",
    "verify large.vnnlib --network relu.onnx": "16,777,216",
    f"invert --where '{alternating(10)}' --domain=0:1": "8",
    "train tsetlin few.csv --fuzzy 32768": "32767",
    "train tsetlin few.csv --sparse on --clauses 2097154": "2,097,152",
    "train tsetlin words.csv --text note --ngrams 9": "8",
    "train tsetlin lists.csv --multi-label": "100,000",
    "train tsetlin few.csv --seeds 1:100001": "100,000",
    "sweep train tree long.csv --vary max-depth=1:1000 --vary min-leaf=1:101": "100,000",
    "train tree few.csv --threads 1025": "at most 1024",
}
PAST_THE_MEMORY = [
    *(f"train {kind} hashed.svm" for kind in ("tree", "boost", "tsetlin", "mlp", "art")),
    "train tsetlin few.csv --clauses 16000000",
    "train mlp few.csv --hidden 20000,20000",
    "train mlp long.csv --hidden " + "65536,1," * 15 + "1",
    "train hopfield wide.csv --rule storkey",
    "capacity --clusters 1000 --fanals 10000",
    "verify image.onnx --domain=0:1 --where y0>=1",
    "train tsetlin few.csv --clauses 16000000 --coalesced",
    "train tsetlin few.csv --clauses 16000000 --fuzzy 20",
    "train tsetlin hashed.svm --sparse on --clauses 2000000",
]


@pytest.fixture
def refusal(shell, build):
    """The message of a job that has 1.5 GB to address."""

    def run(job):
        words = shlex.split(job)
        for name in set(words) & set(FILES):
            content = FILES[name]()
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        device = [] if words[0] == "info" else ["--device", "cpu"]
        return shell("sh", "-c", 'ulimit -v 1500000; OMP_NUM_THREADS=2 exec "$@"',
                     "sh", build / "tessera", *words, *device, status=2)

    return run


@pytest.mark.parametrize("job", PAST_A_LIMIT)
def test_a_limit_is_named(refusal, job):
    assert PAST_A_LIMIT[job] in refusal(job)


@pytest.mark.parametrize("job", PAST_THE_MEMORY)
def test_a_job_that_cannot_fit_says_what_it_needs(refusal, job):
    message = refusal(job)
    assert " need" in message and message.count("iB") == 2 and "1.14 GiB" in message
