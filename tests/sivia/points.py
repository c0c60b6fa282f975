#!/usr/bin/env python3
"""Paves each public formula and network, and checks the boxes with NumPy at a million points:
half from the domain and half from inner boxes. A fifth as many again come from outer boxes."""

import argparse
import functools
import json
import sys
import tempfile
from pathlib import Path

import public

SKIPPED = 77
try:
    import h5py
    import numpy as np
    import onnx
    import onnx.numpy_helper
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(SKIPPED)


def in_formula(path, names, points):
    constraints = public.read_minibex(path, {"exp": np.exp})[1]
    names = [name.replace("(", "_").replace(")", "") for name in names]
    values = dict(zip(names, points.astype(np.longdouble).T, strict=True))
    return np.all([(lo <= value) & (value <= hi) for value, lo, hi in constraints(values)], axis=0)


def outputs(path, points):
    graph = onnx.load(str(path)).graph
    values = {one.name: onnx.numpy_helper.to_array(one).astype(float) for one in graph.initializer}
    for node in graph.node:
        given = [values.get(name) for name in node.input]
        weights = [one for one in given if one is not None]
        transposed = any(one.name == "transB" and one.i for one in node.attribute)
        if node.op_type in ("Gemm", "MatMul"):
            points = points @ (weights[0].T if transposed or given[0] is not None else weights[0])
            weights.pop(0)
        if weights:
            points = points + {"Sub": -1}.get(node.op_type, 1) * weights[0].ravel()
        if node.op_type == "Relu":
            points = np.maximum(points, 0)
    return points


def in_network(path, condition, _names, points):
    parts = np.array_split(points, len(points) // 5000 + 1)
    return condition(np.concatenate([outputs(path, part) for part in parts]).T, points.T)


def ordered(pairs, y, _x):
    return np.all([y[i] >= y[j] for i, j in pairs], axis=0)


def problems():
    for path, arguments in public.formulas():
        goal = "0.9" if path.stem == "ex8_4_6bis" else "0.003"
        yield path.stem, arguments + ["--relative-gap", goal], functools.partial(in_formula, path)
    networks = [(name, public.preimage(name) + ["--gap", "0.1" if "dubins" in name else "0.003"],
                 functools.partial(ordered, pairs))
                for name, (_, pairs) in public.PREIMAGES.items()]
    networks += [
        ("ACAS 1_1, 1", public.acas("1_1", 1), lambda y, _x: y[0] >= 3.991125645861615),
        ("ACAS 2_7, 2", public.acas("2_7", 2) + ["--gap", "0.02"], lambda y, _x: y[0] >= y.max(0)),
        ("ACAS 1_1, 6", public.acas("1_1", 6),
         lambda y, x: (abs(x[1]) >= 0.11140846) & (y[0] >= y[1:].min(0)))]
    for name, arguments, condition in networks:
        yield name, arguments, functools.partial(in_network, arguments[0], condition)


def check(path, holds, count, random):
    """Returns the points that contradict their box, and the share of the domain's that hold."""
    with h5py.File(path) as file:
        domain = json.loads(file.attrs["domain"])
        scale = 2.0 ** int(file.attrs["cell_bits"])
        tables = [file[fate][:].astype(np.int64) for fate in ("inner", "outer", "boundary")]
    codes = np.concatenate(tables)
    fates = np.repeat([0, 1, 2], [len(table) for table in tables])
    volumes = (2 * (codes & -codes) / scale).prod(axis=1)
    assert abs(volumes.sum() - 1) < 1e-12, "the boxes do not tile the domain"
    draws = [random.choice(len(codes), count // 2, p=volumes / volumes.sum())]
    for fate, size in ((0, count // 2), (1, count // 5)):
        if len(tables[fate]) > 0:
            draws.append(random.choice(np.flatnonzero(fates == fate), size))
        elif fate == 0:
            draws[0] = random.choice(len(codes), count, p=volumes / volumes.sum())
    boxes = np.concatenate(draws)
    start = np.array([variable["lower"][1] for variable in domain])
    width = np.array([variable["upper"][0] for variable in domain]) - start
    half = codes[boxes] & -codes[boxes]
    points = start + width * (codes[boxes] + half * random.uniform(-1, 1, half.shape)) / scale
    inside = holds([variable["name"] for variable in domain], points)
    return int(np.sum(fates[boxes] == inside)), inside[:len(draws[0])].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tessera", default="build/tessera")
    parser.add_argument("--points", type=int, default=10**6)
    options = parser.parse_args()
    if not (public.DATA / "minibex").is_dir():
        print("skipped: TESSERA_TEST_DATA is not set")
        return SKIPPED
    failures = 0
    for name, arguments, holds in problems():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "paving.h5"
            result = public.invert(options.tessera, arguments + ["-o", path, "--store", "all"])
            wrong, share = check(path, holds, options.points, np.random.default_rng(1))
        volume = result["volume"]
        lower, upper = volume["lower"] / volume["domain"], volume["upper"] / volume["domain"]
        error = 5 * (2 * upper / options.points) ** 0.5
        good = (wrong == 0 and result["reached"] and lower - error <= share <= upper + error
                and (lower > 0 or result.get("verdict") == "nowhere"))
        failures += not good
        print(f"{name:16} [{lower:.6g}, {upper:.6g}] sampled {share:.6g}, {wrong} points wrong"
              f"{'' if good else ': FAILED'}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
