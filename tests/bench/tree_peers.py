"""Trees beside their peers: 1,000,000 rows of 50 floats in memory, 255 bins, binning included.

The lone tree has depth 10, and the peers run on all the cores. Boosting, with a hundred trees of
depth 8, is set beside its floor here, and beside its peers in boost_peers.py.
"""

import tempfile

import h5py
import lightgbm
import numpy as np
import xgboost
from figures import Figure, duration, peer, repeated, timed
from floors import floor
from programs import CORES, benchmark, tessera, tessera_on
from sklearn.ensemble import HistGradientBoostingClassifier

WORKS = {"tree": "One tree", "boost": "Boosting"}


def generated():
    with tempfile.TemporaryDirectory() as folder:
        tessera("generate", "classification", "--rows", "1e6", "--features", 50, "--noise", 0.1,
                "-o", f"{folder}/t.h5")
        with h5py.File(f"{folder}/t.h5") as file:
            return file["X"][:].astype(np.float32), file["y"][:].astype(np.float32)


# One round of squared loss on labels of 0 and 1 chooses the splits that Gini does.
def fit_xgboost(rows, labels):
    settings = {"max_depth": 10, "max_bin": 255, "eta": 1, "lambda": 0, "nthread": CORES}
    table = xgboost.QuantileDMatrix(rows, labels, max_bin=255, nthread=CORES)
    return xgboost.train(settings, table, 1).inplace_predict


def fit_lightgbm(rows, labels):
    settings = {"max_depth": 10, "num_leaves": 1024, "min_data_in_leaf": 1, "learning_rate": 1,
                "max_bin": 255, "num_threads": CORES, "force_col_wise": True, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(rows, labels), 1).predict


def fit_scikit_learn(rows, labels):
    return HistGradientBoostingClassifier(
        max_iter=1, learning_rate=1, max_depth=10, max_leaf_nodes=None, min_samples_leaf=1,
        early_stopping=False,
    ).fit(rows, labels).predict


def own_figures(work, devices, rows):
    for device in reversed(devices):
        seconds, found = benchmark(f"{device}/{work}")
        reading = {"bus" if device == "cuda" else "memory": rows.nbytes}
        least = floor(device, CORES, **reading) + floor(device, CORES, counts=found["cells"])
        grow, call = (duration(found[key] / 1e3) for key in ("grow_ms", "call_ms"))
        yield Figure(WORKS[work], tessera_on(device, CORES), seconds,
                     f"{found['accuracy']:.2%} right; growing {grow}, "
                     f"the whole call {call}", least)


def peer_figure(name, fit, rows, labels):
    made = []
    seconds = repeated(lambda: timed(lambda: made.append(fit(rows, labels))), 3, 8)
    right = np.mean((made[-1](rows) > 0.5) == labels)
    return Figure(WORKS["tree"], name, seconds, f"{right:.2%} right")


def figures(devices):
    rows, labels = generated()
    yield from own_figures("tree", devices, rows)
    yield peer_figure(f"XGBoost {xgboost.__version__}", fit_xgboost, rows, labels)
    yield peer_figure(peer("lightgbm"), fit_lightgbm, rows, labels)
    yield peer_figure(peer("scikit-learn"), fit_scikit_learn, rows, labels)
    yield from own_figures("boost", devices, rows)
