"""Trees in C, and what all C files share."""

import unicodedata
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from pytest import approx


@pytest.mark.parametrize(("learner", "label"), [
    *((learner, label) for learner in ("tree", "forest --trees 20", "boost --trees 30")
      for label in ("two", "three", "amount")),
    ("boost --trees 30 --loss poisson", "amount"),
    ("boost --trees 30 --loss quantile --quantile 0.8", "amount"),
    ("boost --trees 30 --decision-threshold 0.8", "two"),
    ("forest --trees 4 --decision-threshold 0.25 --positive no", "two"),
    ("tree --min-leaf 500", "two"),
])
def test_trees_give_the_answers_of_predict(people, train, command, in_c, learner, label):
    train(learner, label)
    exported = command("export model.h5 -o model.c")
    answers, scores = in_c("model.c").predict(people, exported)
    own = command("predict model.h5 test.csv" + ("" if scores is None else " --probabilities"))
    assert answers == (approx(own["predictions"], rel=1e-14) if "poisson" in learner
                       else own["predictions"])
    assert scores is None or scores == approx(np.array(own["probability"]), rel=1e-13, abs=0)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_imported_trees_give_their_library_s_answers(people, command, in_c, library):
    rows = people[["age", "pay", "member"]]
    if library == "xgboost":
        model = xgboost.XGBClassifier(n_estimators=20).fit(rows, people.two == "yes")
        model.save_model(path := "other.json")
    else:
        model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(rows, people.three)
        model.booster_.save_model(path := "other.txt")
    exported = command(f"export {path} -o model.c")
    scores = in_c("model.c").predict(rows, exported)[1]
    assert scores == approx(model.predict_proba(rows), abs=1e-6)


@pytest.mark.parametrize("learner", ["tsetlin --clauses 20", "tree"])
def test_users_text_stays_text(command, in_c, in_onnx, learner):
    columns = ['*/ int x; /*', 'a"b\\', "what??/", "@predict {0} %s", "größe\n#error", "n" * 5000]
    words = ['"); exit(1); //', "\\0", "??=", "日本", "@", "é1"]
    table = pd.DataFrame({name: np.roll(words * 20, shift) for shift, name in enumerate(columns)})
    table["y"] = ['*/"', "b\\", "ü@"] * 40
    table.to_csv("rows.csv", index=False)
    command(f"train {learner} rows.csv -o model.h5")
    exported = command("export model.h5 -o '2 für *.c'")
    assert exported["function"] == "model_2_f_r_predict"
    program = in_c("2 für *.c", "model_2_f_r")
    assert program.names("column", len(columns)) == columns
    assert program.predict(table, exported)[0] == list(table.y)
    assert [program.category(0, "日"), program.category(0, "日本語"), program.category(9, "@")] == [
        -1
    ] * 3
    if "tsetlin" in learner:
        command("export model.h5")
        assert in_onnx("model.onnx", table)[0] == list(table.y)


@pytest.mark.parametrize("values", [(2.5, 3, 7, 10), (2, 3, 7, 10)])
def test_categories_that_are_numbers(command, in_c, values):
    table = pd.DataFrame({"c": values * 30, "y": ["a", "b"] * 60})
    table.to_csv("rows.csv", index=False)
    command("train tree rows.csv --categorical c -o model.h5")
    exported = command("export model.h5 -o model.c")
    program = in_c("model.c")
    rows = table.assign(c=[program.category_of_number(0, value) for value in table.c])
    assert program.predict(rows, exported)[0] == list(table.y)
    assert np.isnan(program.category_of_number(0, np.nan))


@pytest.mark.parametrize(("flags", "labels"), [("", "aaabbb"), ("--case keep", "ababab")])
def test_categories_match_as_in_training(command, in_c, flags, labels):
    words = ["Red", "red", " RED ", "Reddish", "blue ", "BLUE"]
    table = pd.DataFrame({"c": words * 30, "y": list(labels) * 30})
    table.to_csv("rows.csv", index=False)
    command(f"train tree rows.csv {flags} -o model.h5")
    exported = command("export model.h5 -o model.c")
    program = in_c("model.c")
    assert program.predict(table, exported)[0] == list(table.y)
    assert min(program.category(0, word) for word in words) == 0
    assert program.category(0, "Red dish") == -1


@pytest.mark.parametrize("flags", ["", "--case keep"])
def test_categories_of_any_script_match_as_in_predict(command, in_c, flags):
    words = ["Écully", "Straße", "Οδός", "Москва", "서울", "Việt Nam", "Acme Inc.", "etc..", "𐐷𐐷𐐷"]
    pd.DataFrame({"c": words * 30, "y": list("abcdefghi") * 30}).to_csv("rows.csv", index=False)
    command(f"train tree rows.csv {flags} -o model.h5")
    exported = command("export model.h5 -o model.c")
    asked = pd.DataFrame({"c": [
        unicodedata.normalize(form, spell(word)) for word in [*words, "Ecully", "Straß", "서우"]
        for spell in (str, str.upper, str.lower, "{}.".format, lambda word: word[:-1])
        for form in ("NFC", "NFD")]})
    asked.to_csv("asked.csv", index=False)
    expected = command("predict model.h5 asked.csv")["predictions"]
    program = in_c("model.c")
    assert program.predict(asked, exported)[0] == expected
    assert [program.category(0, word.upper()) >= 0 for word in words[:4]] == [not flags] * 4


def test_a_decision_threshold_survives_the_way_through_onnx(people, train, command, in_c):
    train("boost --trees 9 --decision-threshold 0.7", "two")
    expected = command("predict model.h5 test.csv")["predictions"]
    command("export model.h5")
    assert command("predict model.onnx test.csv")["predictions"] == expected
    exported = command("export model.onnx -o model.c")
    assert in_c("model.c").predict(people, exported)[0] == expected


def test_one_program_holds_several_models_and_needs_no_library(people, train, command, shell):
    for name, learner, label in (
        ("a", "boost --trees 3", "two"),
        ("b", "tsetlin --epochs 1", "amount"),
    ):
        train(learner, label)
        command(f"export model.h5 -o {name}.c")
        shell("cc", "-std=c99", "-ffreestanding", "-fno-stack-protector", "-c", f"{name}.c")
        assert shell("nm", "--undefined-only", f"{name}.o") == ""
    Path("main.cpp").write_text("""
        #define a_DECLARATIONS_ONLY
        #include "a.c"
        #include "b.c"
        #include <cstdio>
        int main() {
          const double row[a_columns] = {40, 20.5, a_category(2, "Oslo"), 1, 20, 19800};
          std::printf("%s %.17g", a_class_names[a_predict(row, NULL)], b_predict(row));
        }""")
    shell("c++", "-Wall", "-Wextra", "-Werror", "main.cpp", "a.o", "-o", "main")
    Path("row.csv").write_text("age,pay,town,member,zone,day\n40,20.5,Oslo,1,20,2024-03-18\n")
    name, amount = shell("./main").split()
    assert (name, [float(amount)]) == ("yes", command("predict model.h5 row.csv")["predictions"])
    assert "-ffast-math" in shell("cc", "-ffast-math", "-c", "a.c", status=1)


def test_refusals(people, train, command):
    train("mlp --epochs 1", "two")
    assert "has no form in C" in command("export model.h5 -o model.c", status=2)
    train("tsetlin --epochs 1", "two")
    assert "--double is for ONNX" in command("export model.h5 -o model.c --double", status=2)
    assert not Path("model.c").exists()
    train("tree", "two")
    assert "--double is for ONNX" in command("export model.h5 --double", status=2)
