"""Other libraries' trees give those libraries' predictions, or are refused by name."""

import gzip
import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import tessera
import xgboost
from libraries import PLANS, estimator, fitted, table
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

pytestmark = pytest.mark.filterwarnings("ignore::tessera.Notice")
NAMES = ["xgboost", "lightgbm", "histogram", "boosting", "forest", "extra", "tree"]
TABLES = {"number": load_diabetes, "binary": load_breast_cancer, "three": load_wine}


def assert_same(ours, theirs, X, given=None):
    given = X if given is None else given
    if not hasattr(theirs, "classes_"):
        found = tessera.run("predict", ours, given)["predictions"]
        return np.testing.assert_allclose(found, theirs.predict(X), rtol=1e-5, atol=1e-5)
    found = tessera.run("predict", ours, given, probabilities=True)
    np.testing.assert_allclose(found["probability"], theirs.predict_proba(X), atol=1e-5)
    assert list(map(str, found["predictions"])) == list(map(str, theirs.predict(X)))


def thresholds_of(model):
    """Each is a column and a number, as the library itself states them."""
    if isinstance(model, xgboost.XGBModel):
        trees = json.loads(model.get_booster().save_raw("json"))
        trees = trees["learner"]["gradient_booster"]["model"]["trees"]
        return {
            (column, float(np.float32(value)))
            for one in trees
            for column, value, left in zip(
                one["split_indices"], one["split_conditions"], one["left_children"], strict=True
            )
            if left >= 0
        }
    if isinstance(model, lightgbm.LGBMModel):
        nodes = model.booster_.trees_to_dataframe().dropna(subset="threshold")
        return set(zip(nodes.split_feature.str[7:].astype(int), nodes.threshold, strict=True))
    if hasattr(model, "_predictors"):
        return {
            (node["feature_idx"], node["num_threshold"])
            for stage in model._predictors
            for one in stage
            for node in one.nodes
            if not node["is_leaf"]
        }
    return {
        pair
        for one in np.ravel(getattr(model, "estimators_", [model]))
        for pair in zip(one.tree_.feature, one.tree_.threshold, strict=True)
        if pair[0] >= 0
    }


def around_thresholds(X, thresholds):
    """Rows at each threshold, at the floats beside it, and at the doubles that round to those."""
    rows = []
    for number, (column, value) in enumerate(sorted(thresholds)):
        if abs(value) > 1e30:
            continue
        near = np.float32(value)
        floats = np.array([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)], float)
        points = np.r_[value, floats, (floats[1:] + floats[:-1]) / 2]
        for cell in np.r_[points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)]:
            for row in X[number % 40 :: 40]:
                rows.append(np.where(np.arange(len(row)) == column, cell, row))
    return np.array(rows)


@pytest.mark.parametrize("task", TABLES)
@pytest.mark.parametrize("name", NAMES)
def test_real_tables_at_thresholds_and_with_missing_cells(name, task):
    X, y = TABLES[task](return_X_y=True)
    X -= np.median(X, axis=0).round(1)
    if name != "boosting":
        X[::7, ::2] = np.nan
    model = estimator(name, task, trees=5).fit(X, y)
    rows = np.r_[X, around_thresholds(X, thresholds_of(model))]
    if name != "boosting":
        rows[::5, 1::2] = np.nan
    assert_same(model, model, rows)
    assert_same(model, model, rows.astype(np.float32))


@pytest.mark.parametrize("task", TABLES)
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "histogram"])
def test_categories_go_by_name_and_may_be_missing_or_new(name, task):
    model, X = fitted(name, task)
    X.loc[::9, "plan"] = np.nan
    assert_same(model, model, X, X.astype({"plan": object})[X.columns[::-1]])
    new = X.assign(plan=X.plan.cat.add_categories("new"))
    new.loc[::4, "plan"] = "new"
    if name == "xgboost":  # It refuses a new name, but takes a new code.
        ours = tessera.run("predict", model, new)["predictions"]
        theirs = model.predict(new.assign(plan=new.plan.cat.codes.replace(-1, np.nan)).to_numpy())
        np.testing.assert_allclose(np.array(ours, float), theirs, atol=1e-5)
    else:
        assert_same(model, model, new)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "histogram"])
def test_categories_that_are_numbers(shell, name):
    X, labels = table()
    X["plan"] = X.plan.cat.rename_categories([70, 5, 9, 1000]).cat.reorder_categories(
        [5, 9, 70, 1000]
    )
    model = estimator(name, "number").fit(X, labels["number"])
    X.to_csv("rows.csv", index=False)
    assert_same(model, model, X)
    assert_same(model, model, X, "rows.csv")


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_a_code_with_a_fraction_is_cut_as_its_library_cuts_it(shell, name):
    X = np.arange(600.0).reshape(-1, 1) % 6
    y = np.isin(X[:, 0], [0, 2, 5]) * 1.0
    if name == "xgboost":
        theirs = xgboost.XGBRegressor(feature_types=["c"], enable_categorical=True).fit(X, y)
    else:
        theirs = lightgbm.LGBMRegressor(verbose=-1).fit(X, y, categorical_feature=[0])
    assert_same(theirs, theirs, np.arange(-1.5, 7, 0.25).reshape(-1, 1))


def test_codes_of_categories_in_an_array(shell):
    X, labels = table()
    codes = X.assign(plan=X.plan.cat.codes).to_numpy(float)
    models = [
        estimator("xgboost", "number", feature_types=list("qqqc")).fit(codes, labels["number"]),
        estimator("lightgbm", "number").fit(codes, labels["number"], categorical_feature=[3]),
    ]
    codes[::5, 3], codes[1::5, 3] = 11, np.nan
    X.to_csv("names.csv", index=False)
    for model in models:
        assert_same(model, model, codes)
        with pytest.raises(tessera.InputError, match="number"):
            tessera.run("predict", model, "names.csv")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("xgboost", {"booster": "dart", "rate_drop": 0.5}),
        ("xgboost", {"num_parallel_tree": 3, "subsample": 0.7}),
        ("xgboost", {"grow_policy": "lossguide", "max_leaves": 5, "base_score": 0.3}),
        ("lightgbm", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        ("lightgbm", {"boosting_type": "dart"}),
        ("lightgbm", {"use_missing": False, "sigmoid": 2}),
        ("lightgbm", {"min_child_samples": 500}),
        ("boosting", {"init": "zero"}),
        ("forest", {"min_samples_leaf": 7}),
    ],
)
@pytest.mark.parametrize("task", TABLES)
def test_other_ways_to_train(name, task, options):
    model, X = fitted(name, task, **options)
    assert_same(model, model, X)


@pytest.mark.parametrize("release", ["3.2", "3.3", "3.4"])
def test_darts_weights_are_found_where_each_release_puts_them(shell, release):
    model, X = fitted("xgboost", "number", booster="dart", rate_drop=0.5)
    file = json.loads(model.get_booster().save_raw("json"))
    booster = file["learner"]["gradient_booster"]
    trees = booster.get("gbtree", booster)["model"]
    weights = {"weight_drop": booster.get("weight_drop") or trees.pop("weight_drop")}
    assert min(weights["weight_drop"]) < 1
    file["learner"]["gradient_booster"] = {
        "3.2": {"name": "dart", "gbtree": {"name": "gbtree", "model": trees}, **weights},
        "3.3": {"name": "gbtree", "model": trees, **weights},
        "3.4": {"name": "gbtree", "model": trees | weights},
    }[release]
    Path("m.json").write_text(json.dumps(file))
    assert_same("m.json", model, X)


def test_an_unknown_part_of_an_xgboost_model_is_refused(command):
    file = json.loads(fitted("xgboost", "number")[0].get_booster().save_raw("json"))
    file["learner"]["gradient_booster"]["model"]["tree_scales"] = [0.5] * 8
    Path("m.json").write_text(json.dumps(file))
    assert "tree_scales" in command("info m.json", status=2)


@pytest.mark.parametrize("file", ["m.json", "m.ubj", "m.json.gz", "m.txt", "m.model", "crlf.txt"])
def test_every_command_takes_the_files(command, file):
    model, X = fitted("lightgbm" if "txt" in file else "xgboost", "binary")
    if "txt" in file:
        text = model.booster_.model_to_string()
        Path(file).write_bytes(text.replace("\n", "\r\n" if "crlf" in file else "\n").encode())
    else:
        raw = model.get_booster().save_raw("json" if "json" in file else "ubj")
        Path(file).write_bytes(gzip.compress(raw) if "gz" in file else raw)
    X.assign(churn=np.where(model.predict(X), "yes", "no")).to_csv("rows.csv", index=False)
    assert_same(file, model, X, "rows.csv")
    assert command(f"evaluate {file} rows.csv")["accuracy"] == 1
    assert command(f"info {file}")["trees"] == 8
    assert command(f"explain {file}")["importance"][0]["column"] == "age"
    assert command(f"explain {file} rows.csv --row 2")["contributions"]
    command(f"plot {file} -o tree.svg")
    command(f"report {file} -o page.html")
    command(f"export {file} -o out.onnx --double")
    assert command(f"compare {file} out.onnx --range-of rows.csv")["share"]["upper"] == 0
    assert command(f"validity {file} rows.csv --fix plan=gold")["models"][0]["g_net"]


def test_an_estimator_that_stopped_early_ends_at_its_best_round(command):
    X, labels = table()
    model = estimator("xgboost", "number", trees=200, depth=8, early_stopping_rounds=9)
    model.fit(
        X[:300], labels["number"][:300], eval_set=[(X[300:], labels["number"][300:])], verbose=False
    ).save_model("m.json")
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_same(model, model, X)
    assert_same("m.json", model, X)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "histogram"])
@pytest.mark.parametrize(
    "column",
    [
        pd.Series([False, True]),
        pd.Categorical([False, True]),
        pd.Categorical([7, 1]),
        pd.Categorical(["EU", "NA"]),
        pd.Categorical([" a", " ?"]),
        pd.Categorical(["1", "5"]),
    ],
)
def test_columns_that_a_file_could_blur(shell, name, column):
    X = pd.DataFrame(
        {"my column": pd.Series(column).repeat(150).reset_index(drop=True), "z": np.arange(300) % 7}
    )
    if name == "xgboost" and X["my column"].dtype.name == "category" and X.iloc[0, 0] is np.False_:
        pytest.skip("XGBoost takes no categories that are truth values")
    model = estimator(name, "binary").fit(X, 1 * (np.arange(300) >= 150))
    X.to_csv("rows.csv", index=False)
    for table_ in X, "rows.csv":
        assert_same(model, model, X, table_)
        found = tessera.verify(model, ignores="my column", range_of=table_)
        assert sorted(model.predict(found.frame_like(X))) == [0, 1]


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "histogram"])
@pytest.mark.parametrize("cells", [["a", "a "], ["1", " 1"], ["", None], [" ", None]])
def test_categories_that_only_blanks_tell_apart_are_refused_in_a_text_file(shell, name, cells):
    X = pd.DataFrame({"z": 0.5, "c": pd.Categorical([*cells, "b"] * 100)})
    model = estimator(name, "number").fit(X, [0, 10, 20] * 100)
    X.to_parquet("rows.parquet")
    X.to_csv("rows.csv", index=False)
    X[2::3].to_csv("plain.csv", index=False)
    assert_same(model, model, X)
    assert_same(model, model, X, "rows.parquet")
    assert_same(model, model, X[2::3], "plain.csv")
    with pytest.raises(tessera.InputError, match="a text file cannot tell"):
        tessera.run("predict", model, "rows.csv")


@pytest.mark.parametrize(("kind", "bits"), [(12, 16), (14, 32)])
def test_unsigned_categories_that_xgboost_writes_as_signed(shell, kind, bits):
    X = pd.DataFrame({"c": pd.Categorical([3, 2**bits - 2, 2**bits - 1] * 100)})
    model = estimator("xgboost", "number").fit(X, [0, 10, 20] * 100)
    file = json.loads(model.get_booster().save_raw("json"))
    written = {"type": kind, "values": [3, -2, -1]}
    file["learner"]["gradient_booster"]["model"]["cats"]["enc"] = [written]
    Path("m.json").write_text(json.dumps(file))
    assert_same("m.json", model, X)


def test_lightgbms_categories_of_a_column_that_is_no_categorical_feature(shell):
    X = pd.DataFrame({"size": pd.Categorical([1, 2, 3] * 100), "k": [3, 1, 2] * 100})
    y = [0, 10, 20] * 100
    model = estimator("lightgbm", "number").fit(X, y, categorical_feature=["k"])
    with pytest.raises(tessera.InputError, match="belong to no known column"):
        tessera.run("predict", model, X)
    X["k"] -= 1
    model = estimator("lightgbm", "number").fit(X, y)
    with pytest.warns(tessera.Notice, match="taken to be those of 'size'"):
        assert_same(model, model, X)


def test_a_formula_takes_a_name_with_the_blank_that_lightgbm_replaced(command):
    model, X = fitted("lightgbm", "number")
    model.booster_.save_model("m.txt")
    X.to_csv("rows.csv", index=False)
    found = [
        command(f"verify m.txt --range-of rows.csv --where 'y0 <= 1000 or {name} >= 1'")
        for name in ("`net pay`", "net_pay")
    ]
    assert found[0]["digest"] == found[1]["digest"]


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "forest"])
def test_sparse_rows(shell, name):
    X = sparse.random(500, 6, 0.4, "csr", random_state=0)
    X.data[::9] = 0
    model = estimator(name, "number").fit(X, X.getnnz(axis=1))
    assert_same(model, model, X)


def test_an_estimator_has_its_own_classes():
    X, labels = table()
    model = estimator("lightgbm", "three").fit(X, np.array(["low", "mid", "high"])[labels["three"]])
    assert_same(model, model, X)


def runtime(path, X):
    session = onnxruntime.InferenceSession(path)
    outputs = session.run(None, {session.get_inputs()[0].name: X})[-1]
    is_mapped = isinstance(outputs, list)
    return np.array([list(row.values()) for row in outputs]) if is_mapped else outputs


def our_outputs(path, X):
    found = tessera.run(
        "predict", path, X, probabilities=bool(tessera.run("info", path)["classes"])
    )
    return np.reshape(found.get("probability", found["predictions"]), (len(X), -1))


@pytest.mark.parametrize("task", TABLES)
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "boosting", "forest", "tree"])
def test_onnx_from_the_converters(shell, name, task):
    X, y = TABLES[task](return_X_y=True)
    X = X.astype(np.float32)
    model = estimator(name, task, trees=5).fit(X, y)
    if name in ("xgboost", "lightgbm"):
        convert = getattr(onnxmltools, f"convert_{name}")
        onnx.save(
            convert(model, initial_types=[("x", FloatTensorType([None, X.shape[1]]))]), "m.onnx"
        )
    else:
        onnx.save(skl2onnx.to_onnx(model, X), "m.onnx")
    rows = np.r_[X, around_thresholds(X, thresholds_of(model))]
    rows[::5, ::3] = np.nan
    np.testing.assert_allclose(
        our_outputs("m.onnx", rows), runtime("m.onnx", rows.astype("f")), rtol=1e-5, atol=1e-5
    )


def test_a_regression_that_is_cast_to_integers_is_refused(command):
    X = np.float32([[0], [1]])
    model = skl2onnx.to_onnx(estimator("tree", "number").fit(X, [0.5, 1.5]), X)
    output = model.graph.output[0]
    model.graph.node.append(onnx.helper.make_node("Cast", [output.name], ["whole"], to=7))
    output.name = "whole"
    onnx.save(model, "m.onnx")
    assert "Cast after its trees" in command("info m.onnx", status=2)


def test_onnx_tree_ensemble_with_every_mode(shell):
    tensor = onnx.numpy_helper.from_array
    node = onnx.helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=list(range(7)),
        nodes_modes=tensor(np.arange(7, dtype=np.uint8)),
        nodes_featureids=[0] * 4 + [1] * 3,
        nodes_splits=tensor(np.full(7, 2, "f")),
        nodes_missing_value_tracks_true=[1, 0] * 3 + [1],
        membership_values=tensor(np.array([1, 3, np.nan], "f")),
        nodes_trueleafs=[1] * 7,
        nodes_falseleafs=[1] * 7,
        nodes_truenodeids=list(range(7)),
        nodes_falsenodeids=[7] * 7,
        leaf_targetids=[0] * 8,
        leaf_weights=tensor(np.array([1, 2, 4, 8, 16, 32, 64, 0], "f")),
    )
    x, y = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, size])
        for name, size in (("x", 2), ("y", 1))
    )
    sets = [onnx.helper.make_opsetid("ai.onnx.ml", 5), onnx.helper.make_opsetid("", 21)]
    onnx.save(
        onnx.helper.make_model(
            onnx.helper.make_graph([node], "g", [x], [y]), opset_imports=sets, ir_version=10
        ),
        "m.onnx",
    )
    rows = np.array([[a, b] for a in (1, 2, 3, np.nan) for b in (1, 2, 3, 4, np.nan)], "f")
    np.testing.assert_array_equal(our_outputs("m.onnx", rows), runtime("m.onnx", rows))


@pytest.mark.parametrize("task", TABLES)
@pytest.mark.parametrize("kind", ["tree", "forest --trees 9", "boost --trees 9"])
def test_our_own_export_comes_back(command, kind, task):
    X, labels = table()
    X.assign(y=labels[task]).to_csv("rows.csv", index=False)
    command(f"train {kind} rows.csv -o m.h5")
    command("export m.h5 -o m.onnx")
    first, second = (
        command(f"predict {file} rows.csv")["predictions"] for file in ("m.h5", "m.onnx")
    )
    assert first == (pytest.approx(second, abs=1e-5) if task == "number" else second)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("xgboost", {"objective": "reg:gamma"}, "reg:gamma"),
        ("xgboost", {"missing": -1}, "missing=-1"),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "targets"),
        ("xgboost", {"objective": "reg:logistic"}, "reg:logistic"),
        ("xgboost", {"objective": "binary:logistic"}, "predicts numbers"),
        ("lightgbm", {"objective": "cross_entropy"}, "cross_entropy"),
        ("lightgbm", {"objective": "tweedie"}, "tweedie"),
        ("lightgbm", {"reg_sqrt": True}, "sqrt"),
        ("lightgbm", {"linear_tree": True}, "linear_tree"),
        ("lightgbm", {"zero_as_missing": True}, "zero_as_missing"),
        ("histogram", {"loss": "poisson"}, "poisson"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(name, options, cause):
    X, labels = table()
    model = estimator(name, "number", **options).fit(X, np.exp(labels["number"]) / 20)
    with pytest.raises(tessera.InputError, match=cause):
        tessera.run("predict", model, X)


def test_files_that_are_no_models_say_why(command):
    model, X = fitted("xgboost", "binary")
    whole, text = (
        model.get_booster().save_raw("json"),
        fitted("lightgbm", "binary")[0].booster_.model_to_string(),
    )
    X.to_csv("rows.csv", index=False)
    model.get_booster().dump_model("dump.json", dump_format="json")
    numbers = X.drop(columns="plan")
    xgboost.XGBRegressor(booster="gblinear").fit(numbers, X.age).save_model("linear.json")
    X["plan"] = X.plan.cat.rename_categories([name + "é" for name in PLANS])
    model.fit(X, X.age > 3).save_model("accents.json")
    Path("cut.json").write_bytes(whole[:-900])
    Path("loop.json").write_bytes(whole.replace(b'"left_children":[1,', b'"left_children":[0,'))
    Path("cut.txt").write_text(text[:2000])
    key = b"{L" + (1).to_bytes(8) + b"a"
    Path("endless.ubj").write_bytes(key + b"[$F#L" + (2**60).to_bytes(8))
    Path("deep.ubj").write_bytes(key + b"[" * 10**6)
    Path("deep.json").write_bytes(b'{"learner":' + b"[" * 10**6 + b"]" * 10**6 + b',"a":1}')
    Path("m.pkl").write_bytes(pickle.dumps(model))
    for file, cause in {
        "dump.json": "save_model",
        "linear.json": "gblinear",
        "cut.txt": "truncated",
        "accents.json": "ASCII",
        "cut.json": "truncated",
        "loop.json": "a tree",
        "endless.ubj": "more values than bytes",
        "deep.ubj": "nested",
        "deep.json": "nested",
        "m.pkl": "pickle",
    }.items():
        assert cause in command(f"predict {file} rows.csv", status=2)


def test_telco_as_a_file(data, command):
    path = data / "tables" / "telco-churn.csv.gz"
    X = pd.read_csv(path, na_values=" ").drop(columns="customerID")
    y = X.pop("Churn") == "Yes"
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    for name in "xgboost", "lightgbm", "histogram":
        model = estimator(name, "binary", trees=50, depth=6).fit(X, 1 * y)
        assert_same(model, model, X, path)
