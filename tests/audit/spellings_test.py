"""Every command takes a column's name and a category as `predict` does, however they are spelt."""

import unicodedata
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import tessera
import xgboost

A, B = np.random.default_rng(0).integers(0, 10, (2, 400))


def saved(library, X, y):
    """Returns the file of a model that gets every row right."""
    if library == "xgboost":
        model = xgboost.XGBClassifier(n_estimators=8, enable_categorical=True, n_jobs=1).fit(X, y)
        model.save_model(path := "model.json")
    else:
        model = lightgbm.LGBMClassifier(n_estimators=8, learning_rate=0.5, verbose=-1, n_jobs=1)
        model.fit(X, y).booster_.save_model(path := "model.txt")
    assert (model.predict(X) == y).all()
    return path


def places(is_inner):
    return np.where(is_inner, "inner", "outer").tolist()


def predicted(command, model, table):
    command(f"predict {model} {table} -o said.csv")
    return pd.read_csv("said.csv").iloc[:, 0].tolist()


@pytest.mark.parametrize("words", [("false", "true"), ("FALSE", "TRUE"), ("0", "1")])
def test_a_boolean_category_has_many_spellings(command, words):
    model = saved("lightgbm", pd.DataFrame({"c": pd.Categorical(A > 6), "x": B}), (A > 6) * 1)
    pd.DataFrame({"c": np.where(A > 6, words[1], words[0]), "x": B}).to_csv("d.csv", index=False)
    assert predicted(command, model, "d.csv") == list(A > 6)
    assert command(f"verify {model} --ignores c --range-of d.csv")["verdict"] == "sat"
    share = command(f"invert {model} --class 1 --range-of d.csv")["share"]
    assert share["lower"] == pytest.approx(0.5) == share["upper"]


def test_a_large_float_is_the_category_that_pandas_writes(command):
    X = pd.DataFrame({"c": pd.Categorical(np.where(A > 6, 1e15, 0.5)), "x": B})
    X.to_csv("d.csv", index=False)
    assert predicted(command, saved("lightgbm", X, (A > 6) * 1), "d.csv") == list(A > 6)


@pytest.mark.parametrize("categories", [
    ["Yes", "yes", "no"], ["01", "1", "002"], ["01234", "00501", "90210"], [" a", " b", " c"],
    ["NA", "EU", "AS"], [10, 20, 30],
])
def test_query_reads_categories_as_the_model_does(command, categories):
    X = pd.DataFrame({"c": pd.Categorical(np.array(categories)[A % 3]), "x": B})
    model = saved("xgboost", X, (A % 3 == 0) * 1)
    X.to_csv("d.csv", index=False)
    X.to_parquet("d.parquet")
    command(f"invert {model} --class 1 --range-of d.csv -o p.h5")
    for table in "d.csv", "d.parquet":
        assert command(f"query p.h5 {table}")["places"] == places(A % 3 == 0)
    assert tessera.load("p.h5").locate(X[["x", "c"]]).tolist() == places(A % 3 == 0)
    points = " ".join(f"--point '{category},3'" for category in [*categories, 77])
    assert command(f"query p.h5 {points}")["places"] == ["inner", "outer", "outer", "outside"]


def test_own_models_take_a_category_in_any_case(command):
    rows = pd.DataFrame({"c": np.where(A > 6, "north", "south"), "x": B, "y": A > 6})
    for name, table in ("lower", rows), ("upper", rows.assign(c=rows.c.str.upper())):
        table.to_csv(f"{name}.csv", index=False)
        command(f"train tree {name}.csv -o {name}.h5")
    assert command("compare lower.h5 upper.h5 --domain 0:9")["share"]["upper"] == 0
    command("invert lower.h5 --class True --range-of lower.csv -o p.h5")
    assert command("query p.h5 upper.csv")["places"] == places(A > 6)
    assert command("verify lower.h5 --class True --domain 0:9 --fix c=North")["verdict"] == "sat"


def test_predict_reads_the_counterexamples_that_a_spreadsheet_must_not_run(command):
    X = pd.DataFrame({"c": pd.Categorical(np.where(A > 6, "+ve", "-ve")), "x": B})
    model = saved("xgboost", X, (A > 6) * 1)
    command(f"verify {model} --ignores c --domain 0:9 -o found.csv")
    assert "'+ve" in Path("found.csv").read_text()
    assert sorted(predicted(command, model, "found.csv")) == [0, 1]


def test_a_category_may_end_in_the_name_of_a_column(command):
    X = pd.DataFrame({"c": pd.Categorical(np.where(A > 6, "a,b", "a")), "b": B})
    model = saved("xgboost", X, (A > 6) * 1)
    assert command(f"verify {model} --class 1 --fix c=a,b --domain 0:9")["verdict"] == "sat"
    assert command(f"verify {model} --class 1 --fix c=a --domain 0:9")["verdict"] == "unsat"


@pytest.mark.parametrize("names", [["a b", "a_b"], ["a_b", "a b"], [" a", "a"], ["a", "a "]])
def test_names_that_only_blanks_tell_apart_are_two_columns(names):
    X = pd.DataFrame(dict(zip(names, (A, B), strict=True)))
    first, second = names
    model, swapped = (tessera.TreeClassifier().fit(table, A >= 5) for table in (X, X[names[::-1]]))
    assert tessera.compare(model, swapped, range_of=X)["share"]["upper"] == 0
    asked = {"class_": "True", "range_of": X}
    for option in lambda name: {"where": f"`{name}` <= 4"}, lambda name: {"fix": {name: 4}}, \
            lambda name: {"domain": {name: (0, 4)}}:
        assert tessera.verify(model, **option(first), **asked).verdict == "unsat"
        row = tessera.verify(model, **option(second), **asked).frame_like(X).iloc[0]
        assert row[second] <= 4 < row[first]
    for name, verdict in (first, "sat"), (second, "unsat"):
        assert tessera.verify(model, robust=X[:9], radius={name: 5}, range_of=X).verdict == verdict
        assert tessera.verify(model, ignores=name, range_of=X).verdict == verdict


def test_a_name_that_may_mean_two_columns_is_refused(command):
    model = saved("lightgbm", pd.DataFrame({"a ": A, "a": B}), (A > 6) * 1)
    for option in "--ignores 'a '", "--class 1 --fix 'a =9'":
        assert "may mean the column" in command(f"verify {model} --domain 0:9 {option}", status=2)
    assert command(f"verify {model} --domain 0:9 --ignores a_")["verdict"] == "sat"


def test_a_range_is_for_its_column_and_not_for_one_with_a_unit(command):
    pd.DataFrame({"size": B, "size(cm)": A, "y": A > 6}).to_csv("d.csv", index=False)
    command("train tree d.csv -o m.h5")
    found = command("verify m.h5 --class True --range-of d.csv --domain size=0:1")
    assert found["verdict"] == "sat"


@pytest.mark.parametrize(("library", "names"), [
    ("xgboost", ["a ", " b"]),
    ("lightgbm", ["my a", "my b"]),
    ("lightgbm", ["a\xa0", "b\xa0"]),
    ("lightgbm", [unicodedata.normalize("NFD", "café a"), "b"]),
])
def test_a_text_file_has_the_columns_of_the_frame_that_it_came_from(command, shell, build,
                                                                    library, names):
    X = pd.DataFrame(dict(zip(names, (A, B), strict=True)))
    model = saved(library, X, (A > 6) * 1)
    X[names[::-1]].assign(y=(A > 6) * 1).to_csv("d.csv", index=False)
    assert predicted(command, model, "d.csv") == list(A > 6)
    command("train tree d.csv -o own.h5")
    assert command(f"compare {model} own.h5 --range-of d.csv")["share"]["upper"] == 0
    command(f"invert {model} --class 1 --range-of d.csv -o p.h5")
    assert command("query p.h5 d.csv")["places"] == places(A > 6)
    assert "in order" not in shell("sh", "-c", '"$0" query p.h5 d.csv 2>&1', build / "tessera")
    fixed = f"verify {model} --class 1 --range-of d.csv --fix '{names[0].strip()}=2'"
    assert command(fixed)["verdict"] == "unsat"


def test_blanks_that_lightgbm_kept_and_a_text_file_lost_are_explained(command):
    X = pd.DataFrame({" a": A, " b": B})
    model = saved("lightgbm", X, (A > 6) * 1)
    X[[" b", " a"]].to_csv("d.csv", index=False)
    X[[" b", " a"]].to_parquet("d.parquet")
    assert "loses the blanks" in command(f"predict {model} d.csv", status=2)
    command(f"invert {model} --class 1 --range-of d.parquet -o p.h5")
    assert "a column named for each" in command("query p.h5 d.csv", status=2)
    assert command("query p.h5 d.parquet")["places"] == places(A > 6)


@pytest.mark.parametrize("how", ["no header", "codes", "more columns", "truths"])
def test_query_takes_any_table_of_an_own_models_columns(command, how):
    cells = {"codes": A, "truths": (A > 6) * 1}.get(how, np.where(A > 6, "north", "south"))
    rows = pd.DataFrame({"c": cells, "x": B})
    rows.assign(y=A > 6).to_csv("train.csv", index=False)
    command(f"train tree train.csv -o m.h5 {'--categorical c' * (how == 'codes')}")
    command("invert m.h5 --class True --range-of train.csv -o p.h5")
    if how == "more columns":
        rows = rows.assign(note=[f"row {i}" for i in range(400)], day="2024-03-15", empty=None)
    if how == "truths":
        rows["c"] = A > 6
    rows.to_csv("d.csv", index=False, header=how != "no header")
    assert command("query p.h5 d.csv")["places"] == places(A > 6)
