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


def test_numbers_that_become_categories_get_a_notice():
    frame = pd.DataFrame({"size": [1.5, "?", 2.5, 3.0], "town": ["Oslo", "Rome"] * 2})
    with pytest.warns(tessera.Notice, match="categories in 'size';"):
        tessera.TreeClassifier().fit(frame, [0, 1, 0, 1])


def test_partial_fit_keeps_a_checkpoint_for_each_call(square, tmp_path):
    X, y = square
    models = [tessera.TsetlinClassifier(clauses=10, checkpoint=one) for one in (None, tmp_path)]
    assert len({model.partial_fit(X, y).partial_fit(X, y).digest_ for model in models}) == 1
