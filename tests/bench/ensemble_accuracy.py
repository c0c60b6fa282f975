#!/usr/bin/env python3
"""Scores forests beside scikit-learn's and boosting beside LightGBM's, as a mean of five seeds.

    pip install lightgbm onnxruntime pandas scikit-learn
    tests/bench/ensemble_accuracy.py FOLDER [forest|boost ...]

FOLDER has ijcnn1, adult, letter and housing, under the names in `tables`. Each model's export is
also run by onnxruntime on the test rows.
"""

import gzip
import json
import sys
import tempfile
import time

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
from programs import tessera
from sklearn.datasets import load_svmlight_file
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

SEEDS = range(1, 6)
BOOST = "--max-leaves 31 --max-depth 30 --row-share 0.8 --column-share 0.8".split()


def tables(folder):
    """Each one's training rows and test rows, with the label last."""
    def libsvm(name):
        rows, labels = load_svmlight_file(gzip.open(f"{folder}/{name}.gz"), n_features=22)
        return pd.DataFrame(rows.toarray()).add_prefix("x").assign(y=labels > 0)

    def adult(name):
        rows = pd.read_csv(f"{folder}/adult.{name}.gz", header=None, comment="|", na_values="?",
                           skipinitialspace=True).add_prefix("x")
        return rows.assign(x14=rows.x14.str.rstrip("."))

    yield "ijcnn1", libsvm("ijcnn1"), libsvm("ijcnn1.t")
    yield "adult", adult("data"), adult("test")
    letter = pd.read_csv(f"{folder}/letter-recognition.data.gz").add_prefix("x")
    letter["y"] = letter.pop(letter.columns[0])
    yield "letter", letter[:16000], letter[16000:]
    housing = pd.read_csv(f"{folder}/housing.csv.gz").sample(frac=1, random_state=0)
    housing["y"] = housing.pop("median_house_value")
    yield "housing", housing[:16512], housing[16512:]


def fit_peer(engine, train, test, seed, regression):
    both = pd.concat([train, test]).iloc[:, :-1]
    if engine == "forest":
        both = pd.get_dummies(both)
        kind = RandomForestRegressor if regression else RandomForestClassifier
        peer = kind(max_depth=30, random_state=seed, n_jobs=-1)
    else:
        both = both.astype({name: "category" for name in both.select_dtypes(exclude="number")})
        kind = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
        peer = kind(max_depth=30, reg_lambda=1, subsample=0.8, subsample_freq=1,
                    colsample_bytree=0.8, random_state=seed, verbose=-1)
    start = time.perf_counter()
    peer.fit(both[:len(train)], train.iloc[:, -1])
    taken = time.perf_counter() - start
    found, truth = peer.predict(both[len(train):]), test.iloc[:, -1].to_numpy()
    return np.sqrt(np.mean((found - truth) ** 2)) if regression else np.mean(found == truth), taken


def export_error(folder, test, regression):
    tessera("export", f"{folder}/m.h5")
    session = onnxruntime.InferenceSession(f"{folder}/m.onnx")
    rows = test.iloc[:, :-1].copy()
    notes = session.get_modelmeta().custom_metadata_map
    for name, known in json.loads(notes["categories"]).items():
        rows[name] = rows[name].map({text: number for number, text in enumerate(known)})
    found = session.run(None, {"x": rows.to_numpy(np.float32)})[0]
    own = tessera("predict", f"{folder}/m.h5", f"{folder}/test.csv", "--votes")
    expected = np.reshape(own["output" if regression else "probability"], found.shape)
    return np.abs(found - expected).max() / np.abs(expected).max()


def main(data, *engines):
    for name, train, test in tables(data):
        regression = name == "housing"
        with tempfile.TemporaryDirectory() as folder:
            train.to_csv(f"{folder}/train.csv", index=False)
            test.to_csv(f"{folder}/test.csv", index=False)
            for engine in engines or ("forest", "boost"):
                job = ["train", engine, f"{folder}/train.csv", "--test", f"{folder}/test.csv",
                       *(BOOST if engine == "boost" else []), "--device", "cpu"]
                runs = [tessera(*job, "--seed", seed, *(["-o", f"{folder}/m.h5"] * (seed == 1)))
                        for seed in SEEDS]
                own = np.mean([(run["rmse" if regression else "accuracy"], run["seconds"]["grow"])
                               for run in runs], axis=0)
                peer = np.mean([fit_peer(engine, train, test, seed, regression) for seed in SEEDS],
                               axis=0)
                print(f"{name} {engine}: Tessera {own[0]:.5g} in {own[1]:.2f} s, the peer "
                      f"{peer[0]:.5g} in {peer[1]:.2f} s; onnxruntime within "
                      f"{export_error(folder, test, regression):.0e}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
