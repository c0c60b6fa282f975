#!/usr/bin/env python3
"""Exports networks, and checks that onnxruntime gives their outputs."""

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
