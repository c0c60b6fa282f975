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


def trained(command, name, no, yes, options=""):
    """Trains a tree on NAME.csv, whose label says which of the two cells the column c has."""
    rows = pd.DataFrame({"x": B, "c": np.where(A > 6, yes, no), "y": (A > 6) * 1})
    rows.to_csv(f"{name}.csv", index=False)
    command(f"train tree {name}.csv -o {name}.h5 {options}")
    return rows


@pytest.mark.parametrize(("no", "yes", "options", "cell", "told"), [
    ("20 kg", "80 kg", "", "80 lb", "lacks the unit 'kg'"),
    ("20%", "80%", "", "0.8", "lacks the unit '%'"),
    ("2024-01-01", "2024-12-01", "", "20000", "is not a date"),
    ("-5", "9", "--missing=-1", "-1", "a coordinate is missing"),
])
def test_query_refuses_a_cell_that_is_no_value_to_the_model(command, no, yes, options, cell, told):
    trained(command, "m", no, yes, options)
    command("invert m.h5 --class 1 --range-of m.csv -o p.h5")
    assert command("query p.h5 m.csv")["places"] == places(A > 6)
    Path("q.csv").write_text(f"x,c\n1,{cell}\n")
    assert told in command("query p.h5 q.csv", status=2)


def test_names_in_another_case_and_order_are_not_taken_by_their_places(command):
    trained(command, "m", 1, 5)
    command("invert m.h5 --class 1 --range-of m.csv -o p.h5")
    Path("q.csv").write_text("C,X\n5,1\n")
    assert "a column named for each" in command("query p.h5 q.csv", status=2)


def test_query_guesses_no_types(command):
    trained(command, "m", "01", "A1", "--categorical c")
    command("invert m.h5 --class 1 --range-of m.csv -o p.h5")
    Path("q.csv").write_text("x,c,note,day\n" + "1,01,7,02/04/2024\n" * 9 + "1,A1,see,01/04/2024\n")
    assert command("query p.h5 q.csv")["places"] == ["outer"] * 9 + ["inner"]


@pytest.mark.parametrize(("no", "yes", "held"), [
    ("red", "blue", "--fix c=blue"), ("red", "blue", "--allow c=blue"), (0.1, 0.7, "--fix c=0.7"),
])
def test_a_row_with_another_value_in_a_fixed_column_is_outside(command, no, yes, held):
    rows = trained(command, "m", no, yes)
    command(f"invert m.h5 --class 1 --range-of m.csv {held} -o p.h5")
    assert command("query p.h5 m.csv")["places"] == list(np.where(A > 6, "inner", "outside"))
    rows[["x"]].to_csv("q.csv", index=False)
    assert set(command("query p.h5 q.csv")["places"]) == {"inner"}


def test_compared_models_each_read_a_category_by_their_own_rule(command):
    rows = trained(command, "lower", "red", "blue")
    trained(command, "upper", "Red", "Blue")
    Path("q.csv").write_text("x,c\n1,RED\n9,BLUE\n")
    command("compare lower.h5 upper.h5 --range-of lower.csv -o p.h5")
    for table in "lower.csv", "upper.csv", "q.csv":
        assert set(command(f"query p.h5 {table}")["places"]) == {"outer"}
    # To XGBoost both cells are new, so it gives them one class, and the tree gives them two.
    exact = saved("xgboost", rows[["x", "c"]].astype({"c": "category"}), rows.y)
    for pair in f"lower.h5 {exact}", f"{exact} lower.h5":
        assert command(f"compare {pair} --range-of q.csv")["share"]["lower"] == pytest.approx(0.5)


def test_models_of_different_units_are_not_compared(command):
    for unit in "kg", "lb":
        trained(command, unit, f"20 {unit}", f"80 {unit}")
    assert "the units 'kg' and 'lb'" in command("compare kg.h5 lb.h5 --domain 0:90", status=2)


def test_padding_leaves_a_name_exact(command):
    pd.DataFrame({"my x": A, "my_x": B, "y": A > 6}).to_csv("d.csv", index=False)
    command("train tree d.csv -o m.h5")
    job = "verify m.h5 --class True --domain 'my_x = 7:9, my x = 0:6'"
    assert command(job)["verdict"] == "unsat"
