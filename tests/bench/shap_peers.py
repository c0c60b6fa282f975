#!/usr/bin/env python3
"""Times SHAP values on each device, and beside XGBoost's own if that is installed.

    PYTHONPATH=build/python python tests/bench/shap_peers.py [--rows N] [--threads N]

The models are trained on 20,000 rows of 28 floats. Each time is the best of three calls, with the
rows in host memory. It fails if two devices differ in any bit.
"""

import argparse
import importlib.util
import os
import time
from functools import partial

import numpy as np

import tessera

SHAPES = [(100, 6), (100, 10)]  # trees and depth


def timed(explain, X):
    """The values, and the microseconds for a row."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        values = explain(X)
        seconds.append(time.perf_counter() - start)
    return values, 1e6 * min(seconds) / len(X)


def on_each_device(X, y, rows, trees, depth, threads):
    has_gpu = tessera.run("doctor")["binding"][0]["gpu"] is not None
    model = tessera.BoostRegressor(trees=trees, max_depth=depth, threads=threads).fit(X, y)
    found = []
    for device in ["cpu", "cuda"] if has_gpu else ["cpu"]:
        values, each = timed(model.set_params(device=device).shap_values, rows)
        found.append(values)
        print(f"{trees} trees of depth {depth}, {device}: {each:.3f} us a row", flush=True)
    assert np.array_equal(found[0], found[-1])


def beside_xgboost(X, y, rows, trees, depth, threads):
    import xgboost

    parameters = {"max_depth": depth, "eta": 0.1, "nthread": threads}
    booster = xgboost.train(parameters, xgboost.DMatrix(X, y), trees)
    theirs, slow = timed(
        lambda few: booster.predict(xgboost.DMatrix(few), pred_contribs=True), rows[: 32 * threads]
    )
    explain = partial(tessera.shap_values, booster, device="cpu", threads=threads)
    importing = timed(explain, rows[:1])[1]
    ours, both = timed(explain, rows)
    fast = both - importing / len(rows)
    gap = abs(ours[: len(theirs)] - theirs).max()
    print(f"  XGBoost's model: XGBoost {slow:.1f} us, Tessera {fast:.2f} us, and "
          f"{importing / 1e6:.2f} s to import it; they differ by {gap:.1e}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    random = np.random.default_rng(0)
    X, rows = (random.normal(size=(count, 28)).astype("f") for count in (20000, options.rows))
    y = np.sin(X @ random.normal(size=(28, 4)) / 4).sum(axis=1) + X[:, 0] * X[:, 1]
    for trees, depth in SHAPES:
        on_each_device(X, y, rows, trees, depth, options.threads)
        if importlib.util.find_spec("xgboost"):
            beside_xgboost(X, y, rows, trees, depth, options.threads)


if __name__ == "__main__":
    main()
