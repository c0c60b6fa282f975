"""An image classifier's certified accuracy, and the pictures of its counterexamples."""

import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
import tessera
from operators_test import runtime_outputs
from splits_test import CUBE, INPUTS, chain, dense_layers

RADIUS = 0.02


@pytest.fixture
def linear(write_graph):
    """Writes colour images and a linear classifier. Gives which are right, and which robust."""
    random = np.random.default_rng(0)
    weights = np.float32(random.normal(size=(3 * 6 * 8, 3)))
    nodes = [("Flatten", ["x"], "f"), ("MatMul", ["f", weights], "s"), ("Softmax", ["s"], "y")]
    write_graph("net.onnx", [1, 3, 6, 8], nodes)
    images = np.float32(random.uniform(0, 1, (30, 3, 6, 8)))
    images[:, 0, :3] = 1
    images[:, 2] /= 2
    scores = images.reshape(30, -1) @ weights
    classes = scores.argmax(1)
    labels = np.where(np.arange(30) % 5 == 0, (classes + 1) % 3, classes)
    np.savez("images.npz", X=images, y=labels)
    np.save("images.npy", images.reshape(30, -1))
    np.save("labels.npy", labels)
    reach = RADIUS * np.abs(weights[:, classes, None] - weights[:, None, :]).sum(0)
    return labels == classes, (scores.max(1)[:, None] - scores >= reach).all(1)


@pytest.mark.parametrize("rows", ["images.npz", "images.npy --labels labels.npy --float32"])
def test_the_certified_accuracy_is_that_of_the_closed_form(command, linear, rows):
    is_right, is_robust = linear
    result = command(f"verify net.onnx --robust {rows} --radius {RADIUS} --nearest off")
    assert [one["verdict"] == "unsat" for one in result["rows"]] == list(is_robust)
    assert [one["correct"] for one in result["rows"]] == list(is_right)
    certified = np.mean(is_right & is_robust)
    assert 0 < certified < result["accuracy"] == 0.8
    assert result["certified_accuracy"] == {"lower": certified, "upper": certified}
    for one in result["rows"]:
        if one["verdict"] == "sat":
            scores = runtime_outputs(Path("net.onnx"), np.array(one["witness"]["rows"]))
            assert str(scores.argmax()) != one["prediction"]


def test_python_takes_images_and_labels_as_arrays(linear):
    is_right, is_robust = linear
    images, labels = np.load("images.npz").values()
    options = {"radius": RADIUS, "nearest": "off"}
    for rows, truths in (images, labels), ("images.npy", "labels.npy"):
        result = tessera.verify("net.onnx", robust=rows, labels=truths, **options)
        assert result["certified_accuracy"]["lower"] == np.mean(is_right & is_robust)
    flat = {"robust": images.reshape(30, -1), "labels": labels[:, None], "radius": "1/50"}
    assert tessera.verify(onnx.load("net.onnx"), **options | flat)["rows"] == result["rows"]
    with pytest.raises(tessera.InputError, match="one label for each"):
        tessera.verify("net.onnx", robust=images, labels=labels[1:], **options)
    with pytest.raises(tessera.InputError, match="6x8x3"):
        tessera.verify("net.onnx", robust=images.transpose(0, 2, 3, 1), **options)


@pytest.mark.parametrize("job", ["verify net.onnx --radius 1 --robust", "predict net.onnx"])
def test_channels_in_another_order_are_refused(command, linear, job):
    np.save("last.npy", np.zeros((2, 6, 8, 3)))
    assert "transpose" in command(f"{job} last.npy", status=2)


def pixels_of(path):
    """Reads a PNG file of 8-bit colours."""
    content, packed = path.read_bytes()[8:], b""
    width, height = struct.unpack(">II", content[8:16])
    while content:
        size, kind = struct.unpack(">I4s", content[:8])
        packed += content[8 : 8 + size] * (kind == b"IDAT")
        content = content[12 + size :]
    lines = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(height, -1)
    pixels = np.zeros((height + 1, width + 1, 3), int)
    for y, x in np.ndindex(min(height, 200), 170):
        left, above, corner = pixels[y + 1, x], pixels[y, x + 1], pixels[y, x]
        near = np.array([left, above, corner])
        paeth = near[np.abs(near - (left + above - corner)).argmin(0), range(3)]
        guess = [0, left, above, (left + above) // 2, paeth][lines[y, 0]]
        pixels[y + 1, x + 1] = (lines[y, 1 + 3 * x : 4 + 3 * x].astype(int) + guess) % 256
    return pixels[1:, 1:]


def test_each_counterexample_gets_a_picture_of_its_row(command, linear):
    job = "verify net.onnx --robust images.npz --pictures found --radius"
    command(f"{job} 0.5 --nearest off")
    assert len([*Path("found").iterdir()]) == 30
    command(f"{job} {RADIUS}", ranks=2)
    rows = np.flatnonzero(~linear[1])
    assert {one.name for one in Path("found").iterdir()} == {f"row-{row + 1}.png" for row in rows}
    drawn = pixels_of(Path(f"found/row-{rows[0] + 1}.png"))[115:200:15, 45:160:15]
    image = np.load("images.npz")["X"][rows[0]].transpose(1, 2, 0)
    assert np.abs(drawn - 255 * image).max() < 3
    assert "--image" in command(f"{job} 0.1 --image 5x5", status=2)


def test_a_hard_row_keeps_no_other_waiting(command, write_graph):
    """The first output exceeds the last input by 0, which takes bounds ages to see."""
    (weights, biases), (mixing, _) = dense_layers(np.random.default_rng(1), INPUTS, 60, 1)
    first = np.c_[weights, weights, np.eye(INPUTS)[-1]], np.r_[biases, biases, 0]
    second = np.c_[np.r_[mixing, -mixing, [[1.0]]], np.zeros(121)], np.array([1e-3, 0])
    write_graph("net.onnx", [1, INPUTS], chain([first, second]))
    rows = np.zeros((3, len(CUBE)))
    rows[1:, -1] = 1e3
    np.savez("rows.npz", X=rows, y=[0, 0, 1])
    result = command("verify net.onnx --robust rows.npz --radius 1 --timeout 3")
    assert [one["verdict"] for one in result["rows"]] == ["timed-out", "unsat", "unsat"]
    assert result["certified_accuracy"] == {"lower": 1 / 3, "upper": 2 / 3}
