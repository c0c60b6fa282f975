import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


@pytest.fixture
def network(source):
    """The bundled network's problem, without a goal."""
    return f"invert {source}/datasets/vertebral-6-30-2.onnx --domain=-1:1 --where 'y0 >= 0.8'"


@pytest.fixture
def write_network(shell):
    """Writes layers, each weights and biases, with an activation between them."""

    def write(path, layers, activation):
        nodes, stored, value = [], [], "x"
        for i, (weights, biases) in enumerate(layers):
            stored += [numpy_helper.from_array(np.float32(weights), f"w{i}"),
                       numpy_helper.from_array(np.float32(biases), f"b{i}")]
            nodes.append(helper.make_node("Gemm", [value, f"w{i}", f"b{i}"], [f"s{i}"]))
            value = f"s{i}"
            if i + 1 < len(layers):
                nodes.append(helper.make_node(activation, [value], [f"a{i}"]))
                value = f"a{i}"
        ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, size])]
                for name, size in (("x", len(layers[0][0])), (value, len(layers[-1][1])))]
        onnx.save(helper.make_model(helper.make_graph(nodes, "net", *ends, stored)), path)

    return write
