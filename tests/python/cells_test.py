"""A value means the same whichever of Python's types holds it."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import tessera

pytestmark = pytest.mark.filterwarnings("error::tessera.Notice")


def test_numbers_among_objects_stay_numbers(square):
    X, y = square
    X[0, 0] = np.nan
    model = tessera.TreeClassifier()
    digest, answers = model.fit(X, y).digest_, model.predict(X)
    listed = [[None, X[0, 1]], *X[1:].tolist()]
    boxed = pd.DataFrame({0: [pd.NA, *X[1:, 0]], 1: [Decimal(one) for one in X[:, 1]]})
    for form in (listed, boxed):
        assert model.fit(form, y).digest_ == digest
        np.testing.assert_array_equal(model.predict(form), answers)


CODES = pd.Series(np.arange(120) % 4)
FORMS = {
    "codes": [CODES, CODES * 1.0, CODES.astype("category"), (CODES * 1.0).astype("category")],
    "truths": [CODES % 2, CODES % 2 == 1, (CODES % 2).astype("boolean"), CODES % 2 * 1.0],
}


@pytest.mark.parametrize("kind", FORMS)
def test_a_column_may_change_its_type_after_training(kind):
    y = CODES % 2
    for trained in FORMS[kind]:
        model = tessera.TreeClassifier().fit(trained.to_frame(), y)
        for asked in FORMS[kind]:
            assert model.score(asked.to_frame(), y) == 1
            assert model.score(asked.to_numpy(float)[:, None], y) == 1


@pytest.mark.parametrize("columns", [[1], 1, [False, True], np.array([1]), "x2", ["x2"]], ids=repr)
def test_categorical_columns_count_from_0(columns, shell):
    X = np.c_[np.linspace(0, 1, len(CODES)), CODES]
    model = tessera.TreeClassifier(categorical=columns).fit(X, CODES % 2)
    assert len(model.rules_) == 2
    model.save("tree.h5")
    assert tessera.load("tree.h5").fit(X, CODES % 2).digest_ == model.digest_


@pytest.mark.parametrize(("nullable", "plain"), [("Int64", np.int64), ("boolean", bool)])
def test_nullable_labels_keep_their_type(square, nullable, plain):
    X, y = square
    model = tessera.TreeClassifier().fit(X, pd.Series(y, dtype=nullable))
    assert model.predict(X).dtype == plain
    assert model.predict_proba(pd.DataFrame(X[:0])).shape == (0, 2)


def test_memories_take_truth_values_and_any_missing_cell():
    bits = np.random.default_rng(3).random((3, 100)) < 0.5
    asked = [[None, *bits[1, 1:].tolist()]]
    recalled = tessera.HopfieldMemory().fit(pd.DataFrame(bits), [7, 8, 9]).recall(asked)
    np.testing.assert_array_equal(recalled.values[0], bits[1])
    assert recalled.facts["nearest_label"].tolist() == [8]
    assert tessera.CliqueMemory().fit(bits).recall(asked).values.tolist() == [bits[1].tolist()]
    mixed = tessera.CliqueMemory().fit([["a", 1.0], ["b", 2.5]])
    assert mixed.recall([[pd.NA, 1], ["b", None]]).values.tolist() == [["a", 1], ["b", 2.5]]


def test_masked_cells_are_missing(square):
    X, y = square
    hidden = np.ma.masked_greater(X, np.median(X))
    model = tessera.TreeClassifier()
    assert model.fit(hidden, y).digest_ == model.fit(hidden.filled(np.nan), y).digest_
    with pytest.raises(tessera.InputError, match="masked labels"):
        model.fit(X, np.ma.masked_equal(y, y[0]))


def test_a_frames_texts_get_the_types_of_a_files(command):
    days = pd.Series(pd.date_range("2024-01-01", periods=60, freq="36h"))
    frame = pd.DataFrame({"day": days, "size": [1.5, "?", "2.5"] * 20,
                          "price": [f"${row % 9}" for row in range(60)]})
    y = pd.Series((days > "2024-02-10") & (frame.price > "$3"), name="y")
    frame.join(y).to_csv("rows.csv", index=False)
    digest = command("train tree rows.csv")["digest"]
    for same in days, days.astype(str), days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"):
        model = tessera.TreeClassifier().fit(frame.assign(day=same), y)
        assert model.digest_ == digest
        assert model.score(frame, y) == 1


def test_a_frames_identifiers_are_left_out_unless_included(tmp_path):
    frame = pd.DataFrame({"Id": range(90), "x": np.arange(90) // 30, "name": range(90)})
    frame["name"] = "n" + frame["name"].astype(str)
    y = frame.x * 2
    with pytest.warns(tessera.Notice, match="'Id', 'name'"):
        model = tessera.TreeClassifier().fit(frame, y)
    model.save(tmp_path / "m.h5")
    for one in model, tessera.load(tmp_path / "m.h5"):
        assert one.feature_names_in_.tolist() == ["Id", "x", "name"]
        assert one.feature_importances_.tolist() == [0, 1, 0]
        assert one.score(frame, y) == one.score(frame[["x"]], y) == 1
    assert tessera.TreeClassifier(include=[0, 2]).fit(frame, y).result_["columns"] == 3
    assert tessera.TreeClassifier().fit(frame[["Id", "x"]].to_numpy(), y).result_["columns"] == 2


def test_labels_are_kept_exactly():
    y = ["yes", "Yes", "NA", "café", "cafe\u0301", "1", "1.0", "#DIV/0!"] * 3
    X = np.arange(24)[:, None] % 8
    assert tessera.TreeClassifier().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("kind", [tessera.TreeClassifier, tessera.ForestClassifier])
def test_no_max_depth_is_unlimited(kind):
    X = np.arange(4000)[:, None] % 200
    model = kind(max_depth=None).fit(X, X[:, 0] % 2)
    assert model.score(X, X[:, 0] % 2) == 1 and model.result_["depth"] > 10


def test_partial_fit_keeps_a_checkpoint_for_each_call(square, tmp_path):
    X, y = square
    models = [tessera.TsetlinClassifier(clauses=10, checkpoint=one) for one in (None, tmp_path)]
    assert len({model.partial_fit(X, y).partial_fit(X, y).digest_ for model in models}) == 1
