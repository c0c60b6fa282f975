"""The estimators, as scikit-learn's users meet them."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import tessera

NAMES = [name for name in tessera.__all__ if name.endswith(("Classifier", "Regressor"))]
NAMES += ["FuzzyART", "FuzzyARTMAP"]
NOT_REPEATED = "bins, random draws and counts of rows take a weighted row once, and not repeatedly"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": NOT_REPEATED,
    "check_sample_weight_equivalence_on_sparse_data": NOT_REPEATED,
}
PURE_LEAVES = {
    "check_class_weight_classifiers": "a leaf of one class predicts it at any weight, which "
    "scikit-learn's own trees avoid here by min_weight_fraction_leaf"
}

pytestmark = pytest.mark.filterwarnings("ignore::tessera.Notice")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_checks_pass(name):
    model = getattr(tessera, name)()
    expected = EXPECTED_FAILURES | (PURE_LEAVES if name.startswith(("Tree", "Forest")) else {})
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert not failed
    assert sum(one["status"] == "passed" for one in results) > 35


def test_a_pipeline_is_searched_in_other_processes_and_pickled(square):
    X, y = square
    pipeline = make_pipeline(StandardScaler(), tessera.TreeClassifier())
    search = GridSearchCV(pipeline, {"treeclassifier__max_depth": np.array([1, 6])}, n_jobs=2)
    search.fit(X, y)
    assert search.best_params_ == {"treeclassifier__max_depth": 6}
    assert search.best_score_ > 0.9
    for twin in (pickle.loads(pickle.dumps(search)), copy.deepcopy(search)):
        np.testing.assert_array_equal(twin.predict_proba(X), search.predict_proba(X))
    with pytest.raises(TypeError, match="last step"):
        tessera.invert(search, class_=1)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, -3]),
        np.array([10.0, 9.0]),
        np.array([True, False]),
        np.array(["NA", "?"]),
        np.array(["10", "9"], dtype=object),
        np.array([2**62 + 1, 2**62]),
    ],
    ids=str,
)
def test_labels_come_back_as_they_were_given(square, labels, tmp_path):
    X, y = square
    model = tessera.TreeClassifier(max_depth=30).fit(X, labels[y])
    np.testing.assert_array_equal(model.predict(X), labels[y], strict=True)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(1)], labels[y])
    model.save(tmp_path / "tree.h5")
    # A file has classes as text, so digits come back as numbers.
    expected = labels.astype(int) if labels.dtype == object else labels
    assert tessera.load(tmp_path / "tree.h5").predict(X).tolist() == expected[y].tolist()


def test_a_class_that_weighs_nothing_keeps_its_column(square):
    X, y = square
    y = np.where(X[:, 0] < 0.1, -1, y)
    model = tessera.TreeClassifier().fit(X, y, sample_weight=y >= 0)
    assert model.predict_proba(X).shape == (len(X), 3)
    assert set(model.predict(X)) == {0, 1}


@pytest.mark.parametrize(
    "model",
    [tessera.TsetlinClassifier(), tessera.MLPClassifier(learning_rate=0.01), tessera.FuzzyARTMAP()],
    ids=repr,
)
def test_partial_fit_learns_classes_that_the_first_rows_lack(square, model):
    X, y = square
    labels = np.array(["below", "above"])[y]
    model = clone(model).partial_fit(X[y == 0], labels[y == 0], classes=["below", "above"])
    for _ in range(5):
        for part in np.array_split(np.arange(len(X)), 4):
            model.partial_fit(X[part], labels[part])
    assert model.score(X, labels) > 0.85
    with pytest.raises(tessera.InputError, match="not among the classes"):
        model.partial_fit(X[:1], ["beside"])


def test_tsetlin_epochs_one_at_a_time_are_those_of_one_fit(square):
    model = tessera.TsetlinClassifier(clauses=20, epochs=3)
    whole = clone(model).fit(*square)
    for _ in range(3):
        model.partial_fit(*square)
    np.testing.assert_array_equal(model.clauses_, whole.clauses_)


def test_art_in_parts_finds_the_boxes_of_the_whole(square):
    X, _ = square
    model = tessera.FuzzyART(vigilance=0.8, domain=(0, 1))
    whole = clone(model).fit(X)
    for part in np.array_split(X, 7):
        model.partial_fit(part)
    np.testing.assert_array_equal(model.boxes_, whole.boxes_)
    sides = whole.boxes_[:, :, 1] - whole.boxes_[:, :, 0]
    assert sides.sum(axis=1).max() <= 2 * (1 - 0.8) + 1e-4


def test_clauses_and_weights_give_the_votes(square):
    X, y = square
    model = tessera.TsetlinClassifier(clauses=10, weighted=True, epochs=5).fit(X, y)
    bits = np.array([X[:, int(name[1:]) - 1] > value for name, _, value in model.bits_]).T
    literals = np.stack([bits, ~bits], axis=1)[:, None, None]
    holds = (literals | ~model.clauses_).all(axis=(3, 4)) & model.clauses_.any(axis=(2, 3))
    np.testing.assert_array_equal((holds * model.weights_).sum(axis=2), model.votes(X))


def test_a_networks_weights_give_its_outputs(square):
    X, y = square
    model = tessera.MLPClassifier(hidden=(5, 4), activation="tanh").fit(X, y)
    signal = np.array(
        [(X[:, i] - one["centre"]) * one["scale"] for i, one in enumerate(model.inputs_)]
    ).T
    for weights, biases in zip(model.coefs_, model.intercepts_, strict=True):
        sums = signal @ weights + biases
        signal = np.tanh(sums)
    expected = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


def test_a_frames_names_are_in_the_rules(people):
    X, band, _ = people
    model = tessera.TreeClassifier(max_depth=3).fit(X, band)
    assert model.feature_names_in_.tolist() == list(X)
    assert X.columns[model.feature_importances_.argmax()] == "hours"
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert sum(rule["rows"] for rule in model.rules_) == len(X)
    assert "hours" in str(model.explain())
    assert model.explain(X, index=2)["prediction"] == model.predict(X)[2]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(X.rename(columns={"age": "years"}))


def test_a_failed_fit_leaves_the_model_that_there_was(square, people):
    X, y = square
    model = tessera.TreeClassifier()
    with pytest.raises(tessera.InputError):
        model.fit(X, np.zeros(len(X)))
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, y).predict(X)
    with pytest.raises(tessera.InputError):
        model.set_params(max_depth=0).fit(*people[:2])
    np.testing.assert_array_equal(model.predict(X), before)
