#!/usr/bin/env python3
"""Times trees beside their peers: 1,000,000 rows of 50 floats in memory, 255 bins.

    pip install h5py xgboost lightgbm scikit-learn
    tests/bench/tree_peers.py tree|boost [cpu|cuda]

`tree` is one of depth 10, and `boost` a hundred of depth 8. All use the cores that the script may
run on, and the peers only those.
"""

import os
import statistics
import sys
import tempfile
import time

import h5py
import lightgbm
import numpy as np
import xgboost
from programs import benchmark, tessera
from sklearn.ensemble import HistGradientBoostingClassifier

CORES = len(os.sched_getaffinity(0))


def generated():
    with tempfile.TemporaryDirectory() as folder:
        tessera("generate", "classification", "--rows", "1e6", "--features", 50, "--noise", 0.1,
                "-o", f"{folder}/t.h5")
        with h5py.File(f"{folder}/t.h5") as file:
            return file["X"][:].astype(np.float32), file["y"][:].astype(np.float32)


# One round of squared loss on labels of 0 and 1 chooses the splits that Gini does.
def fit_xgboost(rows, labels, boosts):
    settings = {"max_depth": 10, "max_bin": 255, "eta": 1, "lambda": 0, "nthread": CORES}
    if boosts:
        settings |= {"max_depth": 8, "eta": 0.1, "lambda": 1, "min_child_weight": 4,
                     "objective": "binary:logistic"}
    table = xgboost.QuantileDMatrix(rows, labels, max_bin=255, nthread=CORES)
    return xgboost.train(settings, table, 100 if boosts else 1).inplace_predict


def fit_lightgbm(rows, labels, boosts):
    settings = {"max_depth": 10, "num_leaves": 1024, "min_data_in_leaf": 1, "learning_rate": 1,
                "max_bin": 255, "num_threads": CORES, "force_col_wise": True, "verbose": -1}
    if boosts:
        settings |= {"max_depth": 8, "num_leaves": 256, "min_data_in_leaf": 20, "lambda_l2": 1,
                     "learning_rate": 0.1, "objective": "binary", "force_col_wise": False}
    return lightgbm.train(settings, lightgbm.Dataset(rows, labels), 100 if boosts else 1).predict


def fit_scikit_learn(rows, labels, _):
    return HistGradientBoostingClassifier(
        max_iter=1, learning_rate=1, max_depth=10, max_leaf_nodes=None, min_samples_leaf=1,
        early_stopping=False,
    ).fit(rows, labels).predict


def measure_peer(fit, rows, labels, boosts):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        predict = fit(rows, labels, boosts)
        times.append(time.perf_counter() - start)
    return statistics.median(times), float(np.mean((predict(rows) > 0.5) == labels))


def main(work="tree", device="cpu"):
    rows, labels = generated()
    own = benchmark(f"{device}/{work}")
    results = {"Tessera": (own["real_time"] / 1e3, own["accuracy"])}
    peers = [("XGBoost", fit_xgboost), ("LightGBM", fit_lightgbm)]
    for peer, fit in peers + ([("scikit-learn", fit_scikit_learn)] if work == "tree" else []):
        results[peer] = measure_peer(fit, rows, labels, work == "boost")
    print(f"{f'{CORES} cores':14}{'seconds':>9}{'times ours':>12}{'training accuracy':>19}")
    for name, (seconds, accuracy) in results.items():
        print(f"{name:14}{seconds:9.3f}{seconds / results['Tessera'][0]:12.1f}{accuracy:19.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
