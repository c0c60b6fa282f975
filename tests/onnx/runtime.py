#!/usr/bin/env python3
"""Exports networks and trees, and checks that onnxruntime gives their outputs."""

import json
import subprocess
import sys
import tempfile

try:
    import numpy as np
    import onnxruntime
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

with tempfile.TemporaryDirectory() as folder:

    def tessera(line):
        done = subprocess.run([sys.argv[1], *line.split(), "--json"], cwd=folder, check=True,
                              stdout=subprocess.PIPE)
        return json.loads(done.stdout)

    for kind, options, key in (("classification", "--hidden 9,7", "probability"),
                               ("classification", "--hidden 5 --optimizer lm", "probability"),
                               ("regression", "--activation logistic --scale standard", "output")):
        tessera(f"generate {kind} --rows 500 --features 6 -o rows.csv")
        tessera(f"train mlp rows.csv --epochs 5 {options} -o net.h5")
        tessera("export net.h5")
        rows = np.loadtxt(f"{folder}/rows.csv", delimiter=",", skiprows=1, dtype=np.float32)
        found = onnxruntime.InferenceSession(f"{folder}/net.onnx").run(None, {"x": rows[:, :-1]})
        expected = tessera("predict net.h5 rows.csv --probabilities")[key]
        np.testing.assert_allclose(found[0], expected, rtol=1e-5, atol=1e-5)
        print(f"{kind} {options}: within {np.abs(found[0] - expected).max():.1e}")

    # Numbers and categories, with gaps in both. The runtime takes a category's number.
    random = np.random.default_rng(1)
    numbers, kinds = random.normal(size=(2, 900)).round(2), random.integers(9, size=900)
    value = numbers[0] + numbers[1] ** 2 + kinds % 3 + random.normal(size=900) / 4
    rows = np.column_stack([*numbers, kinds])
    rows[random.random(rows.shape) < 0.1] = np.nan
    for labels in value, value > 2, np.digitize(value, [1, 2, 3]):
        with open(f"{folder}/rows.csv", "w") as file:
            print("a,b,kind,y", file=file)
            for (a, b, kind), label in zip(rows, labels, strict=True):
                print(a, b, "" if np.isnan(kind) else f"k{kind:.0f}", label, sep=",", file=file)
        for engine in "tree", "forest --trees 20", "boost --trees 20":
            tessera(f"train {engine} rows.csv -o trees.h5")
            tessera("export trees.h5 -o trees.onnx")
            session = onnxruntime.InferenceSession(f"{folder}/trees.onnx")
            found = session.run(None, {"x": rows.astype(np.float32)})[0]
            answers = tessera("predict trees.h5 rows.csv --probabilities")
            expected = np.reshape(answers.get("probability", answers["predictions"]), found.shape)
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
            print(f"{engine}, {found.shape[1]} wide: within {np.abs(found - expected).max():.1e}")
