"""Networks mean what onnxruntime makes of them, and set inversion works on any of them."""

import gzip
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

RANDOM = np.random.default_rng(5)


def normal(*shape):
    return RANDOM.normal(size=shape)


def runtime_outputs(path, rows):
    """Row by row, without a classifier's label."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else str(path)
    session = onnxruntime.InferenceSession(content)
    types = {
        "tensor(float)": np.float32,
        "tensor(double)": np.float64,
        "tensor(float16)": np.float16,
    }
    found = []
    for row in rows:
        feed = {}
        for one in session.get_inputs():
            shape = [side if isinstance(side, int) else 1 for side in one.shape]
            part, row = np.split(row, [int(np.prod(shape))])
            feed[one.name] = part.reshape(shape).astype(types[one.type])
        outputs = [
            np.array([*one[0].values()]) if isinstance(one, list) else one
            for one in session.run(None, feed)
        ]
        found.append(np.concatenate([one.ravel() for one in outputs if one.dtype.kind == "f"]))
    return np.array(found, float)


@pytest.fixture
def agree(command):
    def check(path, low=-2, tolerance=2e-5):
        path = Path(path)
        info = command(f"info {path}")
        rows = np.random.default_rng(1).uniform(low, 2, (3, info["inputs"])).astype(np.float16)
        np.savetxt("rows.csv", rows.astype(float), delimiter=",")
        result = command(f"predict {path} rows.csv" + " --probabilities" * (info["outputs"] > 1))
        own = np.array(
            result.get("probability") or result.get("output") or result["predictions"], float
        )
        if info["outputs"] == 1 and info["layers"][-1]["activation"] == "logistic":
            own = np.array(command(f"predict {path} rows.csv --probabilities")["probability"])[:, 1]
        expected = runtime_outputs(path, rows)
        np.testing.assert_allclose(
            own.reshape(expected.shape),
            expected,
            err_msg=path.name,
            atol=tolerance * (1 + np.abs(expected).max()),
        )

    return check


def test_every_exported_network_agrees_with_the_runtime(data, agree):
    trees = {"lgbm", "xgb", "sk_gbr", "sk_rf", "sk_tree"}
    paths = [path for path in (data / "exports").glob("*.onnx") if path.stem not in trees]
    assert len(paths) > 60
    for path in paths:
        agree(path, tolerance=3e-3 if path.stem == "fp16" else 2e-5)


def test_every_family_of_the_competition_agrees_with_the_runtime(data, agree):
    for family in (data / "vnncomp").iterdir():
        paths = sorted(family.glob("*.onnx.gz"), key=lambda path: path.stat().st_size)
        for path in paths[:2]:
            agree(path, low=0.5, tolerance=2e-4)


CASES = [
    (
        [1, 4, 7, 6],
        "Conv",
        [normal(6, 2, 3, 2), normal(6)],
        {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]},
    ),
    (
        [1, 3, 7, 6],
        "Conv",
        [normal(3, 1, 3, 3)],
        {"group": 3, "auto_pad": "SAME_UPPER", "strides": [2, 2]},
    ),
    ([1, 2, 6, 6], "Conv", [normal(3, 2, 2, 3)], {"auto_pad": "SAME_LOWER"}),
    ([1, 2, 9], "Conv", [normal(5, 2, 1)], {"strides": [3]}),
    ([1, 2, 3, 4, 3], "Conv", [normal(3, 2, 2, 2, 2)], {"auto_pad": "VALID"}),
    (
        [1, 4, 3, 3],
        "ConvTranspose",
        [normal(4, 3, 2, 3), normal(6)],
        {"group": 2, "strides": [3, 2], "pads": [0, 1, 1, 0], "output_padding": [1, 1]},
    ),
    (
        [1, 2, 3, 3],
        "ConvTranspose",
        [normal(2, 3, 3, 3)],
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
    ),
    (
        [1, 2, 3, 3],
        "ConvTranspose",
        [normal(2, 3, 3, 3)],
        {"output_shape": [6, 6], "strides": [2, 2]},
    ),
    (
        [1, 2, 7, 6],
        "MaxPool",
        [],
        {"kernel_shape": [3, 2], "strides": [2, 3], "ceil_mode": 1, "pads": [1, 0, 1, 0]},
    ),
    ([1, 2, 7, 6], "MaxPool", [], {"kernel_shape": [2, 2], "dilations": [2, 1]}),
    (
        [1, 2, 7, 6],
        "AveragePool",
        [],
        {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1},
    ),
    ([1, 2, 7, 6], "AveragePool", [], {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
    ([1, 2, 3], "Pad", [[0, 1, 2, 0, 0, -1], np.float32(0.5)], {}),
    ([1, 2, 3], "Pad", [[0, 1, 2, 0, 3, 1]], {"mode": "edge"}),
    ([1, 5, 4], "Slice", [[-2, 1], [0, 99], [1, -1], [-1, 2]], {}),
    ([1, 3, 4], "Gather", [[[2, -1], [0, 0]]], {"axis": 1}),
    ([1, 2, 3, 4], "Transpose", [], {"perm": [0, 3, 1, 2]}),
    ([1, 2, 3, 6], "MatMul", [normal(2, 6, 5)], {}),
    ([1, 3, 6], "MatMul", [normal(6)], {}),
    ([1, 6], "Gemm", [normal(1, 3), normal(3)], {"transA": 1, "alpha": 0.5, "beta": -2.0}),
    ([1, 2, 3, 4], "ReduceMean", [], {"axes": [1, -1], "keepdims": 0}),
    ([1, 2, 3, 4], "Softmax", [], {"axis": 2}),
    ([1, 2, 3, 4], "LayerNormalization", [normal(3, 4)], {"axis": -2, "epsilon": 0.1}),
    ([1, 6], "Clip", ["", np.float32(0.3)], {}),
    ([1, 6], "Clip", [np.float32(-1e30), np.float32(1e30)], {}),
    ([1, 6], "Max", [np.float32(-np.inf), normal(6)], {}),
    ([1, 6], "LeakyRelu", [], {"alpha": 2.5}),
    ([1, 2, 3], "LpNormalization", [], {"p": 1, "axis": 1}),
    ([1, 6], "Celu", [], {"alpha": 0.4}),
    ([1, 2, 3], "PRelu", [normal(2, 1)], {}),
]


@pytest.mark.parametrize(
    ("shape", "kind", "inputs", "attributes"), CASES, ids=[case[1] for case in CASES]
)
def test_attributes_agree_with_the_runtime(write_graph, agree, shape, kind, inputs, attributes):
    write_graph("net.onnx", shape, [(kind, ["x", *inputs], "y", attributes)])
    agree("net.onnx")


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (11, ("Softmax", ["x"], "y", {"axis": 1})),
        (9, ("Slice", ["x"], "y", {"starts": [1], "ends": [3], "axes": [2]})),
        (9, ("Clip", ["x"], "y", {"min": -0.5})),
        (17, ("MatMul", [normal(5, 2), "x"], "y")),
        (18, ("Split", ["x"], "first y", {"axis": 2, "num_outputs": 2})),
        (20, ("Gelu", ["x"], "y", {"approximate": "tanh"})),
    ],
)
def test_each_operator_set_has_its_own_meaning(write_graph, agree, opset, node):
    write_graph("net.onnx", [1, 2, 7], [node], opset)
    agree("net.onnx")


NETWORKS = {
    "residual": (
        [1, 4],
        [
            ("Gemm", ["x", normal(4, 12), normal(12)], "a"),
            ("Relu", ["a"], "b"),
            ("Gemm", ["b", normal(12, 12) / 3, normal(12)], "c"),
            ("Tanh", ["c"], "d"),
            ("Add", ["b", "d"], "e"),
            ("Relu", ["e"], "f"),
            ("Gemm", ["f", normal(12, 2)], "y"),
        ],
    ),
    "convolutional": (
        [1, 1, 2, 2],
        [
            ("Conv", ["x", normal(4, 1, 2, 2), normal(4)], "a", {"pads": [1, 1, 1, 1]}),
            ("Relu", ["a"], "b"),
            ("Conv", ["b", normal(3, 4, 2, 2)], "c"),
            ("MaxPool", ["c"], "d", {"kernel_shape": [2, 1]}),
            ("Flatten", ["d"], "e"),
            ("Gemm", ["e", normal(6, 2)], "y"),
        ],
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_volume_agrees_with_sampling_and_has_one_digest(write_graph, command, name):
    write_graph("net.onnx", *NETWORKS[name])
    samples = runtime_outputs(Path("net.onnx"), np.random.default_rng(2).uniform(-1, 1, (20000, 4)))
    level = round(float(np.quantile(samples[:, 0] - samples[:, 1], 0.6)), 2)
    job = f"invert net.onnx --domain=-1:1 --where 'y0 - y1 >= {level}' --gap 0.01"
    result = command(job)
    share = np.mean(samples[:, 0] - samples[:, 1] >= level)
    assert result["gap"] <= 0.01
    assert result["share"]["lower"] - 0.012 < share < result["share"]["upper"] + 0.012
    assert command(job, ranks=3)["digest"] == result["digest"]


def test_external_weights_are_an_input_and_go_into_a_paving(write_graph, command):
    saving = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}
    write_graph("net.onnx", *NETWORKS["residual"], **saving)
    job = "invert net.onnx --domain=-1:1 --where 'y0 >= y1' --gap 0.2"
    command(f"{job} --checkpoint run -o set.h5")
    assert "would replace an input" in command(f"{job} -o net.data", status=2)
    weights = Path("net.data").read_bytes()
    Path("net.data").write_bytes(weights[4:] + weights[:4])
    assert "has changed" in command(f"{job} --checkpoint run", status=2)
    Path("net.data").write_bytes(weights[:-4])
    assert "truncated" in command(job, status=2)
    Path("net.data").unlink()
    assert "net.data" in command(job, status=2)
    assert command("query set.h5 --point 0.1,0.2,0.3,0.4")["places"] != ["undecided"]


def test_a_classifier_of_scikit_learn_keeps_its_classes_in_compare_and_validity(data, command):
    exports = data / "exports"
    rows = np.random.default_rng(3).uniform(1, 6, (40, 4))
    np.savetxt("rows.csv", rows, delimiter=",")
    labels = command(f"predict {exports}/sk_std_mlpclf.onnx rows.csv")["predictions"]
    np.savetxt("rows.csv", np.c_[rows, np.array(labels, float)], delimiter=",", fmt="%.17g")
    assert command(f"evaluate {exports}/sk_std_mlpclf.onnx rows.csv")["accuracy"] == 1
    assert command(f"validity {exports}/sk_logreg.onnx rows.csv --gap 0.1")["models"]
    apart = command(
        f"compare {exports}/residual.onnx {exports}/act_SiLU.onnx --domain=-1:1 --gap 0.02"
    )
    points = np.random.default_rng(4).uniform(-1, 1, (5000, 4))
    first, second = (
        runtime_outputs(exports / f"{name}.onnx", points).argmax(1)
        for name in ("residual", "act_SiLU")
    )
    assert (
        apart["share"]["lower"] - 0.03 < np.mean(first != second) < apart["share"]["upper"] + 0.03
    )


@pytest.mark.parametrize(
    ("nodes", "outputs"),
    [
        ([("ArgMax", ["x"], "best", {"axis": 1}), ("Gather", [[-10.0, 10.0], "best"], "y")], "y"),
        ([("ArgMax", ["x"], "best", {"axis": 1}), ("Neg", ["x"], "y")], "best y"),
        (
            [("ArgMax", ["x"], "best", {"axis": 1}), ("Softmax", ["x"], "y"), ("Abs", ["x"], "z")],
            "best y z",
        ),
        (
            [
                ("ArgMax", ["x"], "best", {"axis": 1, "select_last_index": 1}),
                ("Softmax", ["x"], "y"),
            ],
            "best y",
        ),
    ],
)
def test_a_label_is_refused_unless_the_other_output_is_its_scores(
    write_graph, command, nodes, outputs
):
    write_graph("net.onnx", [1, 2], nodes, outputs=outputs)
    assert "ArgMax" in command("info net.onnx", status=2)


def test_a_decision_value_gives_two_classes(write_graph, write_property, command):
    model = {
        "domain": "ai.onnx.ml",
        "coefficients": [-1.0, 1.0, 1.0, -1.0],
        "intercepts": [0.0, 0.0],
        "classlabels_strings": ["no", "yes"],
    }
    write_graph(
        "net.onnx",
        [1, 2],
        [
            ("LinearClassifier", ["x"], "label both", model),
            ("ArrayFeatureExtractor", ["both", [1]], "y", {"domain": "ai.onnx.ml"}),
        ],
        outputs="label y",
    )
    Path("rows.csv").write_text("3,1,yes\n1,3,no\n2,2,no\n")
    assert command("predict net.onnx rows.csv")["predictions"] == ["yes", "no", "no"]
    write_property("p.vnnlib", [(0, 1)] * 2, 1, "(> Y_0 0.9)")
    a, b = command("verify p.vnnlib --network net.onnx")["witness"]["point"]
    assert a - b > 0.9


def test_a_network_that_computes_with_its_batch_size_is_read_whole(write_graph, agree):
    write_graph(
        "net.onnx",
        [4, 2],
        [
            ("Shape", ["x"], "rows", {"end": 1}),
            ("Cast", ["rows"], "factor", {"to": 1}),
            ("Mul", ["x", "factor"], "y"),
        ],
    )
    agree("net.onnx")


def test_a_weight_that_is_cast_is_rounded(write_graph, command):
    weights = np.float32([2049, 2051, 1e-7, -0.1])
    write_graph(
        "net.onnx",
        [1, 4],
        [
            ("Cast", [weights], "half", {"to": 10}),
            ("Cast", ["half"], "factor", {"to": 1}),
            ("Mul", ["x", "factor"], "y"),
        ],
    )
    Path("rows.csv").write_text("1,1,1,1\n")
    outputs = command("predict net.onnx rows.csv --probabilities")["output"]
    assert outputs == [weights.astype(np.float16).tolist()]


def test_an_old_prelu_has_a_slope_for_each_channel(write_graph, command):
    write_graph("net.onnx", [1, 2, 2], [("PRelu", ["x", [0.5, 0.25]], "y")], opset=6)
    Path("rows.csv").write_text("-4,-4,-4,-4\n")
    assert command("predict net.onnx rows.csv --probabilities")["output"] == [[-2, -2, -1, -1]]


@pytest.mark.parametrize(
    "node, cause",
    [
        (("BatchNormalization", ["x", *[[1.0, 1.0]] * 4], "z mean var m v"), "training"),
        (("ReduceMean", [[1, 2]], "z"), "integer"),
        (("Pow", [[2], [-1]], "z"), "integer"),
    ],
)
def test_a_node_that_a_runtime_computes_otherwise_is_refused(write_graph, command, node, cause):
    nodes = [node, ("Cast", ["z"], "real", {"to": 1}), ("Add", ["x", "real"], "y")]
    write_graph("net.onnx", [1, 2], nodes, opset=13)
    assert cause in command("info net.onnx", status=2)
