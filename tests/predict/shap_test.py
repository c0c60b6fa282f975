"""SHAP values, beside XGBoost's and LightGBM's own, and beside Shapley's sum for scikit-learn."""

import itertools
import math
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse, special
from sklearn import ensemble, tree
from sklearn.base import is_regressor
from sklearn.datasets import dump_svmlight_file

import tessera

pytestmark = pytest.mark.filterwarnings("ignore::tessera.Notice")
TASKS = ["number", "binary", "three"]


def table(task, rows=600):
    """Numbers with missing cells and a category; labels; and weights, which change the covers."""
    draw = np.random.default_rng(0)
    X = pd.DataFrame(draw.normal(size=(rows, 4)).astype("f"), columns=list("abcd"))
    X["town"] = pd.Categorical(draw.choice([f"t{i}" for i in range(12)], rows))
    value = X.a * X.b + np.sin(3 * X.c) + X.town.cat.codes % 3 - 1 + draw.normal(0, 0.3, rows)
    X.loc[::7, "b"] = np.nan
    X.loc[::19, "town"] = np.nan
    y = {"number": value, "binary": 1 * (value > 0), "three": np.digitize(value, [-0.7, 0.7])}[task]
    return X, y, draw.uniform(0.1, 3, rows)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("depth", [3, 14])
def test_xgboosts_contributions(task, depth, command):
    X, y, weights = table(task)
    kind = xgboost.XGBRegressor if task == "number" else xgboost.XGBClassifier
    model = kind(n_estimators=12, max_depth=depth, enable_categorical=True, n_jobs=1)
    booster = model.fit(X, y, sample_weight=weights).get_booster()
    theirs = booster.predict(xgboost.DMatrix(X, enable_categorical=True), pred_contribs=True)
    ours = tessera.shap_values(model, X)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, atol=5e-6)

    booster.save_model("model.json")
    np.testing.assert_array_equal(tessera.shap_values("model.json", X), ours)
    X.astype(dict.fromkeys("abcd", float)).to_csv("rows.csv", index=False)
    command("predict model.json rows.csv --shap -o out.csv")
    written = pd.read_csv("out.csv", dtype=str).drop(columns="prediction").map(float)
    np.testing.assert_array_equal(written, ours.reshape(len(X), -1))
    of = "_0" if task == "three" else ""
    assert list(written)[4:6] == [f"shap{of}_town", f"base_value{of}"]


@pytest.mark.parametrize("task", TASKS)
def test_lightgbms_contributions(task):
    X, y, weights = table(task)
    kind = lightgbm.LGBMRegressor if task == "number" else lightgbm.LGBMClassifier
    model = kind(n_estimators=12, min_child_samples=3, min_data_per_group=5, verbose=-1, n_jobs=1)
    theirs = model.fit(X, y, sample_weight=weights).predict(X, pred_contrib=True)
    ours = tessera.shap_values(model, X)
    np.testing.assert_allclose(ours.reshape(len(X), -1), theirs, atol=1e-11)


def test_an_absent_cell_is_what_each_library_takes_it_for():
    X = sparse.random(400, 30, density=0.2, format="csr", random_state=0, dtype="f")
    y = X[:, :9].sum(axis=1).A1
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, y), 8)
    theirs = booster.predict(xgboost.DMatrix(X), pred_contribs=True)
    np.testing.assert_allclose(tessera.shap_values(booster, X), theirs, atol=5e-6)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 8)
    theirs = booster.predict(X, pred_contrib=True).toarray()
    np.testing.assert_allclose(tessera.shap_values(booster, X), theirs, atol=1e-11)


def by_coalitions(nodes, row):
    """Shapley's formula for a tree of scikit-learn's, by output and then by feature."""

    def mean(known, at=0):
        left, right = nodes.children_left[at], nodes.children_right[at]
        if left < 0:
            return nodes.value[at, 0]
        if nodes.feature[at] in known:
            cell, limit = row[nodes.feature[at]], nodes.threshold[at]
            is_left = nodes.missing_go_to_left[at] if np.isnan(cell) else cell <= limit
            return mean(known, left if is_left else right)
        cover = nodes.weighted_n_node_samples
        return (cover[left] * mean(known, left) + cover[right] * mean(known, right)) / cover[at]

    width = len(row)
    values = [
        sum((mean({*others, one}) - mean(others)) / (width * math.comb(width - 1, size))
            for size in range(width)
            for others in itertools.combinations(set(range(width)) - {one}, size))
        for one in range(width)
    ]
    return np.array([*values, mean(())]).T


@pytest.mark.parametrize(
    "model",
    [tree.DecisionTreeRegressor(), tree.DecisionTreeClassifier(max_depth=7),
     ensemble.RandomForestClassifier(3, max_depth=6), ensemble.ExtraTreesRegressor(3, max_depth=6)],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_trees_by_their_weighted_covers(model):
    X, y, weights = table("number" if is_regressor(model) else "three", 300)
    X = X.drop(columns="town").to_numpy()
    trees = getattr(model.fit(X, y, sample_weight=weights), "estimators_", [model])
    expected = [np.mean([by_coalitions(one.tree_, row) for one in trees], axis=0) for row in X[:4]]
    np.testing.assert_allclose(tessera.shap_values(model, X[:4]), np.squeeze(expected), atol=1e-12)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ["Tree", "Forest", "Boost"])
def test_own_trees_add_up_to_their_raw_output(kind, task):
    X, y, weights = table(task)
    X.insert(1, "id", [f"row{i}" for i in range(len(X))])
    model = getattr(tessera, kind + ("Regressor" if task == "number" else "Classifier"))
    model = model(**({} if kind == "Tree" else {"trees": 9})).fit(X, y, weights)
    values = model.shap_values(X)
    assert not values[..., 1].any()
    np.testing.assert_array_equal(model.shap_values(X.drop(columns="id")), np.delete(values, 1, -1))
    raw = values.sum(axis=-1)
    if kind == "Boost" and task != "number":
        raw = special.softmax(np.c_[np.zeros(len(X)), raw] if task == "binary" else raw, axis=1)
    expected = model.predict(X) if task == "number" else model.predict_proba(X)
    np.testing.assert_allclose(raw, expected, atol=1e-12)


def test_any_ranks_threads_and_pipe_give_the_same_values(command, shell, build):
    command("generate classification --rows 30000 --features 12 --classes 3 -o rows.csv")
    command("train boost rows.csv --trees 3 -o model.h5")
    line = "predict model.h5 rows.csv --shap --probabilities"
    digest = command(f"{line} --threads 1 -o one.csv")["digest"]
    assert digest != command("predict model.h5 rows.csv -o plain.csv")["digest"]
    assert command(f"{line} --threads 2 -o three.csv", ranks=3)["digest"] == digest
    piped = line.replace("rows.csv", "- --batch-rows 7000")
    shell("sh", "-c", f"cat rows.csv | {build}/tessera {piped} > piped.csv")
    assert len({Path(f"{name}.csv").read_bytes() for name in ("one", "three", "piped")}) == 1
    shap = command(line, ranks=2)["shap"]
    written = np.loadtxt("one.csv", delimiter=",", skiprows=1)[:, 4:]
    written = written.reshape(-1, 3, 13)
    np.testing.assert_array_equal(shap["values"], written[..., :-1])
    np.testing.assert_array_equal(shap["base_value"], written[0, :, -1])


def test_wide_sparse_rows_have_a_value_for_each_column(command):
    X = sparse.random(700, 20000, density=0.0005, format="lil", random_state=0)
    X[::2, 19999] = 1
    dump_svmlight_file(X.tocsr(), X[:, 19999].toarray().ravel() * 3, "rows.txt", zero_based=False)
    command("train tree rows.txt --task regression -o model.h5")
    command("predict model.h5 rows.txt --shap -o out.csv", ranks=2)
    nothing = "0," * 19999
    assert Path("out.csv").read_text().splitlines()[1:] == [
        f"3,{nothing}1.5,1.5", f"0,{nothing}-1.5,1.5"] * 350


def test_models_without_trees_or_covers_are_refused(command):
    command("generate classification --rows 100 --features 3 -o rows.csv")
    command("train mlp rows.csv --epochs 1 -o net.h5")
    assert "none of those" in command("predict net.h5 rows.csv --shap", status=2)
    with pytest.raises(tessera.InputError, match="none of those"):
        tessera.shap_values("net.h5", np.zeros((1, 3)))
    command("train boost rows.csv --trees 2 -o boost.h5")
    command("export boost.h5 --double -o boost.onnx")
    assert "ONNX file does not record" in command("predict boost.onnx rows.csv --shap", status=2)
