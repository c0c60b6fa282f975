import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


@pytest.fixture
def write_graph(shell):
    """Writes nodes, each (type, inputs, output, attributes), from x to y. Arrays become weights."""

    def write(path, shape, nodes, opset=17, outputs="y", **saving):
        stored, made = [], []
        for kind, inputs, output, *attributes in nodes:
            names = []
            for one in inputs:
                if not isinstance(one, str):
                    array = np.asarray(one)
                    array = array.astype(np.float32) if array.dtype == np.float64 else array
                    stored.append(numpy_helper.from_array(array, one := f"w{len(stored)}"))
                names.append(one)
            made.append(helper.make_node(kind, names, output.split(), **dict(*attributes)))
        given = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)]
        results = [onnx.ValueInfoProto(name=name) for name in outputs.split()]
        sets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
        graph = helper.make_graph(made, "net", given, results, stored)
        model = helper.make_model(graph, ir_version=8, opset_imports=sets)
        onnx.save(model, path, **saving)

    return write


@pytest.fixture
def write_property(shell):
    """Writes VNN-LIB 1.0 with a range for each input, and further assertions."""

    def write(path, ranges, outputs, *assertions):
        lines = [f"(declare-const X_{i} Real)" for i in range(len(ranges))]
        lines += [f"(declare-const Y_{j} Real)" for j in range(outputs)]
        lines += [
            f"(assert (<= {ends[0]} X_{i} {ends[1]}))" for i, ends in enumerate(ranges) if ends
        ]
        Path(path).write_text("\n".join(lines + [f"(assert {one})" for one in assertions]))

    return write


@pytest.fixture
def diamond(write_graph):
    """Writes diamond.onnx, which gives |x0| + |x1| and x0 - x1."""
    write_graph(
        "diamond.onnx",
        [1, 2],
        [
            ("MatMul", ["x", [[1.0, -1, 0, 0], [0, 0, 1, -1]]], "sums"),
            ("Relu", ["sums"], "parts"),
            ("MatMul", ["parts", [[1.0, 1], [1, -1], [1, -1], [1, 1]]], "y"),
        ],
    )


@pytest.fixture
def after_a_kill(command, start, until, monkeypatch):
    """Kills a job after a few checkpoints, and gives its result when two ranks resume it."""

    def has_run():
        return any(int(re.sub(r"\D", "", path.name) or 0) > 8 for path in Path("run").glob("*"))

    def run(job):
        with monkeypatch.context() as slow:
            slow.setenv("TESSERA_ISA", "baseline")
            process = start(f"{job} --checkpoint run --checkpoint-every 0.01 --threads 1")
        until(has_run, process)
        process.kill()
        process.wait()
        return command("resume run", ranks=2)

    return run
