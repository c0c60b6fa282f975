#!/usr/bin/env python3
"""Scores each learner with no options on real tables, beside a peer with its own defaults.

    pip install lightgbm pandas scikit-learn
    tests/bench/defaults.py FOLDER [--learners tree,mlp] [--tables adult,iris] [--keep DIR]

FOLDER has the public tables that default_tables.py names. Each table is split five times, with a
fifth of its rows for testing. The status is 1 if a learner misses one of the bars in `misses`.
"""

import argparse
import json
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from default_tables import tables
from programs import tessera
from sklearn import ensemble, neural_network, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

LEARNERS = ["tree", "forest", "boost", "mlp", "tsetlin", "artmap"]
PEERS = LEARNERS[:4]
SPLITS = 5
# What a careful user of the peers leaves out. Tessera gets these columns as they come.
IDENTIFIERS = ["customerID", "Id"]
# Its label is 214 integers from 25 to 346, at which Tessera asks for the task.
OPTIONS = {"diabetes": ["--task", "regression"]}


def peer_of(learner, is_regression):
    kind = "Regressor" if is_regression else "Classifier"
    if learner == "boost":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(random_state=0, verbose=-1, n_jobs=1)
    if learner == "tree":
        return getattr(tree, f"DecisionTree{kind}")(random_state=0)
    if learner == "forest":
        return getattr(ensemble, f"RandomForest{kind}")(random_state=0)
    network = getattr(neural_network, f"MLP{kind}")(random_state=0)
    if is_regression:
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    return make_pipeline(SimpleImputer(), StandardScaler(), network)


def peer_answers(learner, train, test, is_regression):
    both = pd.concat([train, test]).iloc[:, :-1].drop(columns=IDENTIFIERS, errors="ignore")
    both.columns = [f"x{place}" for place in range(both.shape[1])]
    texts = both.select_dtypes(exclude="number").columns
    both = both.astype(dict.fromkeys(texts, "category"))
    if learner != "boost":
        both = pd.get_dummies(both).to_numpy(float)
    peer = peer_of(learner, is_regression).fit(both[:len(train)], train.iloc[:, -1])
    return peer.predict(both[len(train):])


def scores(truth, answers, is_regression):
    if is_regression:
        return {"score": float(np.sqrt(np.mean((np.asarray(answers, float) - truth) ** 2)))}
    truth, answers = ([str(label).strip("'") for label in one] for one in (truth, answers))
    return {"score": 100 * float(np.mean(np.array(truth) == answers)),
            "balanced": 100 * balanced_accuracy_score(truth, answers)}


def measure(stem, name, learner, is_regression, more):
    """One learner and its peer on one split. A peer's scores are kept beside the split."""
    warnings.simplefilter("ignore")
    train, test = (pd.read_csv(f"{stem}-{part}.csv") for part in ("train", "test"))
    truth = test.iloc[:, -1]
    with tempfile.TemporaryDirectory() as folder:
        result = tessera("train", learner, f"{stem}-train.csv", *OPTIONS.get(name, []), *more,
                         "--threads", 1, "-o", f"{folder}/model.h5")
        answers = tessera("predict", f"{folder}/model.h5", f"{stem}-test.csv", "--threads", 1)
    found = {"table": name, "learner": learner, "seconds": result["seconds"]["total"],
             **scores(truth, answers["predictions"], is_regression)}
    if not is_regression:
        commonest = [train.iloc[:, -1].mode()[0]] * len(test)
        found |= {f"majority {key}": one for key, one in scores(truth, commonest, False).items()}
    if learner in PEERS:
        kept = Path(f"{stem}-{learner}.json")
        if not kept.exists():
            with threadpool_limits(1):
                answers = peer_answers(learner, train, test, is_regression)
            kept.write_text(json.dumps(scores(truth, answers, is_regression)))
        found["peer"] = json.loads(kept.read_text())["score"]
    return found


def lead(runs, other):
    """In points of accuracy; in regression, in percent of the other's RMSE."""
    return (runs.score - other).where(runs.balanced.notna(), 100 * (1 - runs.score / other))


def misses(runs):
    """Prints each learner's standing, and yields the bars that are missed."""
    for learner, own in runs.groupby("learner", sort=False):
        classes = own.dropna(subset="balanced").groupby("table").mean(numeric_only=True)
        for table, row in classes.iterrows():
            if row.balanced <= row["majority balanced"] or row.score < row["majority score"] - 1:
                yield f"{learner} does not beat the majority class on {table}"
        if learner == "tsetlin" and (runs.learner == "boost").any():
            boost = runs[runs.learner == "boost"].groupby("table").score.mean()
            behind = (boost - classes.score).mean()
            print(f"tsetlin: {behind:.2f} points behind boosting")
            if behind > 3:
                yield "tsetlin is over 3 points behind boosting"
        if learner not in PEERS:
            continue
        leads = lead(own, own.peer).groupby(own.table).agg(["mean", "sem"]).fillna(0)
        is_classes = leads.index.isin(classes.index)
        means = leads["mean"][is_classes].mean(), leads["mean"][~is_classes].mean()
        print(f"{learner}: {means[0]:+.2f} points, and {means[1]:+.2f}% of RMSE, beside its peer")
        if any(mean < 0 for mean in means):
            yield f"{learner} is behind its peer on average"
        for table, row in leads.iterrows():
            if row["mean"] < -(2 if table in classes.index else 5) - 2 * row["sem"]:
                yield f"{learner} is {-row['mean']:.1f} behind its peer on {table}"


def tasks(arguments, folder):
    for name, frame, is_regression in tables(arguments.folder):
        if arguments.tables and name not in arguments.tables.split(","):
            continue
        splits = ShuffleSplit(arguments.splits, test_size=0.2, random_state=1).split(frame)
        for number, parts in enumerate(splits):
            stem = f"{folder}/{name}-{number}"
            for part, rows in zip(("train", "test"), parts, strict=True):
                if not Path(f"{stem}-{part}.csv").exists():
                    frame.iloc[rows].to_csv(f"{stem}-{part}.csv", index=False)
            for learner in arguments.learners.split(","):
                if learner != "artmap" or not is_regression:
                    yield stem, name, learner, is_regression, arguments.options.split()


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("--learners", default=",".join(LEARNERS))
    parser.add_argument("--tables")
    parser.add_argument("--splits", type=int, default=SPLITS)
    parser.add_argument("--options", default="", help="for Tessera, to try other settings")
    parser.add_argument("--keep", help="a folder for the splits and the peers' scores")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        started = [pool.submit(measure, *task)
                   for task in tasks(arguments, arguments.keep or folder)]
        runs = pd.DataFrame([one.result() for one in started])
    runs = runs.reindex(columns=runs.columns.union(["balanced", "peer", "majority score"]))
    means = runs.groupby(["table", "learner"], sort=False).mean().reset_index()
    means["cell"] = [f"{own:.4g}" + ("" if np.isnan(peer) else f" / {peer:.4g}")
                     for own, peer in zip(means.score, means.peer, strict=True)]
    shown = means.pivot(index="table", columns="learner", values="cell")[runs.learner.unique()]
    shown.insert(0, "majority", means.groupby("table")["majority score"].first().round(1))
    print(shown.to_string(na_rep=""))
    print("seconds:", means.groupby("learner", sort=False).seconds.sum().round(1).to_dict())
    missed = list(misses(runs))
    print("\n".join(missed) or "Every bar is met.")
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
