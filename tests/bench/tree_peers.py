#!/usr/bin/env python3
"""Times one tree beside its peers: 1,000,000 rows of 50 floats in memory, depth 10, 255 bins.

    pip install h5py xgboost lightgbm scikit-learn; taskset -c 0,1 tests/bench/tree_peers.py

All use the cores that the script may run on. TESSERA and TESSERA_BENCH name the programs.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time

import h5py
import lightgbm
import numpy as np
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier

CORES = len(os.sched_getaffinity(0))


def generated():
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ.get("TESSERA", "build/tessera"), "generate", "classification"]
        command += ["--rows", "1e6", "--features", "50", "--noise", "0.1", "-o", f"{folder}/t.h5"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with h5py.File(f"{folder}/t.h5") as file:
            return file["X"][:].astype(np.float32), file["y"][:].astype(np.float32)


# One round of squared loss on labels of 0 and 1 chooses the splits that Gini does.
def fit_xgboost(rows, labels):
    settings = {"max_depth": 10, "max_bin": 255, "eta": 1, "lambda": 0, "nthread": CORES}
    table = xgboost.QuantileDMatrix(rows, labels, max_bin=255, nthread=CORES)
    return xgboost.train(settings, table, 1).inplace_predict


def fit_lightgbm(rows, labels):
    settings = {"max_depth": 10, "num_leaves": 1024, "min_data_in_leaf": 1, "learning_rate": 1}
    settings |= {"max_bin": 255, "num_threads": CORES, "force_col_wise": True, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(rows, labels), 1).predict


def fit_scikit_learn(rows, labels):
    return HistGradientBoostingClassifier(
        max_iter=1, learning_rate=1, max_depth=10, max_leaf_nodes=None, min_samples_leaf=1,
        early_stopping=False,
    ).fit(rows, labels).predict


def measure_peer(fit, rows, labels):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        predict = fit(rows, labels)
        times.append(time.perf_counter() - start)
    return statistics.median(times), float(np.mean((predict(rows) > 0.5) == labels))


def measure_tessera():
    program = os.environ.get("TESSERA_BENCH", "build/tessera_bench")
    command = [program, "--benchmark_filter=cpu/tree", "--benchmark_format=json"]
    runs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    median = next(run for run in runs["benchmarks"] if run["aggregate_name"] == "median")
    return median["real_time"] / 1e3, median["accuracy"]


def main():
    rows, labels = generated()
    results = {"Tessera": measure_tessera()}
    for peer, fit in (("XGBoost", fit_xgboost), ("LightGBM", fit_lightgbm),
                      ("scikit-learn", fit_scikit_learn)):
        results[peer] = measure_peer(fit, rows, labels)
    print(f"{f'{CORES} cores':14}{'seconds':>9}{'times ours':>12}{'training accuracy':>19}")
    for name, (seconds, accuracy) in results.items():
        print(f"{name:14}{seconds:9.3f}{seconds / results['Tessera'][0]:12.1f}{accuracy:19.2%}")


if __name__ == "__main__":
    main()
