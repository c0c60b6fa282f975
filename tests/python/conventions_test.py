"""Weights, seeds and messages follow scikit-learn, so that its meta-estimators can use ours."""

import pickle
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.utils import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

import tessera
from tessera._messages import Wording

# The learners that take weights, each with parameters that make it small.
WEIGHTED = {
    "Tree": {"max_depth": 3},
    "Forest": {"trees": 5, "max_depth": 3},
    "Boost": {"trees": 5},
    "MLP": {"hidden": 16, "epochs": 30, "learning_rate": 0.02},
    "Tsetlin": {"clauses": 40, "epochs": 10},
}

pytestmark = pytest.mark.filterwarnings("error::tessera.Notice")


@pytest.fixture(params=WEIGHTED)
def classifier(request):
    return getattr(tessera, f"{request.param}Classifier")(**WEIGHTED[request.param])


@pytest.fixture
def overlapping():
    """Two classes on a line, of which "rare" is nowhere the likelier."""
    random = np.random.default_rng(5)
    X = random.random((1500, 1))
    return X, np.where(random.random(len(X)) < 0.1 + 0.2 * X[:, 0], "rare", "usual")


def test_adaboost_fits_the_rows_that_its_base_misses(classifier, square):
    boosted = AdaBoostClassifier(classifier, n_estimators=40, random_state=0).fit(*square)
    assert boosted.score(*square) > max(0.98, boosted.estimators_[0].score(*square) - 1e-9)


def test_weights_may_be_normalised_and_nearly_all_tiny(classifier, square):
    X, y = square
    weights = np.where(np.arange(len(X)) < 40, 1, 1e-30)
    rounds_weights = hasattr(classifier, "max_depth")
    with pytest.warns(tessera.Notice, match="weights differ") if rounds_weights else nullcontext():
        classifier.fit(X, y, weights / weights.sum())
    assert classifier.score(X[:40], y[:40]) > 0.85


def test_bagging_draws_by_weights_and_repeats_itself(classifier, square):
    first, second = (BaggingClassifier(classifier, 4, random_state=1).fit(*square) for _ in "12")
    digests = [one.digest_ for one in first.estimators_]
    assert digests == [one.digest_ for one in second.estimators_] and len(set(digests)) == 4
    assert len({one.random_state for one in first.estimators_}) == 4
    assert first.score(*square) > 0.85


def test_a_bootstrap_sample_may_lack_the_rare_class(classifier, square):
    X, _ = square
    y = np.arange(len(X)) == 0
    with warnings.catch_warnings(action="ignore", category=tessera.Notice):
        bag = BaggingClassifier(classifier, 8, random_state=1).fit(X, y)
    assert any(0 not in drawn for drawn in bag.estimators_samples_)
    assert bag.predict_proba(X).shape == (len(X), 2) and bag.score(X, y) > 0.99


def test_the_scale_of_the_weights_does_not_matter(classifier, square):
    X, y = square
    heavy, light = (clone(classifier).fit(X, y, (1 + y) * 2.0**power) for power in (0, -1070))
    np.testing.assert_array_equal(light.predict(X), heavy.predict(X))


def test_calibration_passes_the_weights_on(classifier, overlapping):
    X, y = overlapping
    weights = np.where(y == "rare", 30, 1)
    calibrated = CalibratedClassifierCV(classifier, cv=2).fit(X, y, sample_weight=weights)
    for one in (calibrated, *(part.estimator for part in calibrated.calibrated_classifiers_)):
        assert (one.predict(X) == "rare").mean() > 0.8


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 8}, {"rare": 2, "usual": 0.25}])
def test_class_weights_are_weights_of_rows(classifier, overlapping, class_weight, tmp_path):
    X, y = overlapping
    by_rows = clone(classifier).fit(X, y, compute_sample_weight(class_weight, y))
    classifier.set_params(class_weight=class_weight).fit(X, y).save(tmp_path / "model.h5")
    assert (classifier.predict(X) == by_rows.predict(X)).mean() > 0.95
    assert (classifier.predict(X) == "rare").mean() > 0.2
    assert tessera.load(tmp_path / "model.h5").class_weight == class_weight


@pytest.mark.parametrize(
    "labels", [[3, 10, -1], [1.0, 2.0, 0.0], ["a=b,c", "<=50K", "x, y"]], ids=str
)
def test_class_weight_goes_by_label_and_may_be_zero(square, labels):
    X, y = square
    y = np.array(labels)[np.where(X[:, 0] < 0.2, 2, y)]
    weights = {labels[0]: 4, labels[1]: 2, labels[2]: 0}
    model = tessera.TreeClassifier(max_depth=3, class_weight=weights).fit(X, y)
    by_rows = tessera.TreeClassifier(max_depth=3).fit(X, y, [weights[one] for one in y.tolist()])
    np.testing.assert_array_equal(model.predict_proba(X), by_rows.predict_proba(X))
    assert labels[2] not in model.predict(X)


def test_random_state_is_a_seed_a_generator_or_none(square):
    def digest(random_state):
        return tessera.ForestClassifier(trees=3, random_state=random_state).fit(*square).digest_

    assert digest(None) == digest(1) != digest(np.int64(0))
    generator = np.random.RandomState(3)
    assert digest(generator) == digest(np.random.RandomState(3)) != digest(generator)


def test_the_earlier_names_fail_loudly(square):
    for name in "seed", "class_weights":
        with pytest.raises(TypeError, match=name):
            tessera.TreeClassifier(**{name: 1})
    with pytest.raises(TypeError, match="class_weight"):
        tessera.TreeRegressor(class_weight="balanced")
    with pytest.raises(TypeError, match="weights"):
        tessera.TreeClassifier().fit(*square, weights=square[1])
    with pytest.raises(TypeError, match="index"):
        tessera.TreeClassifier().fit(*square).explain(square[0], row=1)
    assert not has_fit_parameter(tessera.FuzzyARTMAP(), "sample_weight")


@pytest.mark.parametrize("class_weights", ["0=2.5", {"0": 2.5}, {0: 2.5}], ids=repr)
def test_a_pickle_with_the_earlier_names_keeps_its_parameters(square, class_weights):
    model = tessera.ForestClassifier(trees=3, random_state=7, class_weight={0: 2.5}).fit(*square)
    earlier = pickle.loads(pickle.dumps(model))
    del earlier.random_state, earlier.class_weight
    earlier.seed, earlier.class_weights = 7, class_weights
    opened = pickle.loads(pickle.dumps(earlier))
    assert opened.get_params() == model.get_params() and not hasattr(opened, "seed")
    assert clone(opened).fit(*square).digest_ == model.digest_


def test_a_released_file_keeps_its_seed(source, command):
    path = source / "tests/stored/forest-v1.h5"
    assert tessera.load(path).random_state == command(f"info {path}")["job"]["options"]["seed"]


def test_messages_name_pythons_parameters(square):
    X, y = square
    tree = tessera.TreeClassifier
    for call, cause in [
        (lambda: tree(max_depth=0).fit(X, y), "max_depth"),
        (lambda: tree(random_state=-1).fit(X, y), "random_state"),
        (lambda: tree(class_weight={5: 2}).fit(X, y), "class_weight"),
        (lambda: tree().fit(X, y, -y), "sample_weight"),
        (lambda: tree().fit(X, y).explain(X, index=500), "`index`, from 0 to 499"),
        (lambda: tree().fit(X, y).explain(X, index=-1), "index"),
        (lambda: tree().fit(X, y).explain(index=0), "index"),
        (lambda: tree().fit(X, y).explain(class_="--max-depth"), "`class_`.* '--max-depth'"),
        (lambda: tree().fit(X, y).set_params(threads=0).predict(X), "`threads`"),
        (lambda: tessera.run("train tree", X, seed=-1), "`seed`"),
        (lambda: tessera.invert(where="x>=0.5", domain=(0, 1), store="none").inner, "store"),
        (lambda: tessera.run("info", "my --seed file"), "my --seed file"),
    ]:
        with pytest.raises(tessera.InputError, match=cause) as raised:
            call()
        assert ("--" in str(raised.value)) == ("--" in cause)
    with pytest.warns(tessera.Notice, match="`include` says otherwise"):
        tree().fit(pd.DataFrame({"id": [f"k{i}" for i in range(len(X))], "x": X[:, 0]}), y)


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("lower --trees or --max-depth.", "lower `trees` or `max_depth`."),
        ("--device cuda, but it had --seed 4", "device='cuda', but it had random_state=4"),
        ("the tree's --from isn't 'it's --from'", "the tree's `from_` isn't 'it's --from'"),
        ("run: tessera resume a --gap 1; or -o", "run: tessera resume a --gap 1; or `output`"),
        ("a--b, --seed.csv and x -o-", "a--b, --seed.csv and x -o-"),
    ],
)
def test_only_flags_are_reworded(message, reworded):
    assert Wording("train tree", {"seed": "random_state"})(message) == reworded


@pytest.mark.parametrize("name", ["Boost", "MLP", "Tsetlin"])
def test_validation_data_stops_training_and_chooses_a_threshold(name, overlapping):
    X, y = overlapping
    model = getattr(tessera, f"{name}Classifier")(
        patience=3, metric="auc", decision_threshold="recall=0.8", positive="rare")
    model.fit(X[:1000], y[:1000], validation_data=(X[1000:], y[1000:]))
    assert model.result_["rows"]["training"] == 1000 and model.result_["rows"]["validation"] == 500
    found = pickle.loads(pickle.dumps(model)).predict(X[1000:])[y[1000:] == "rare"]
    assert np.mean(found == "rare") >= 0.8
    if hasattr(model, "decision_function"):
        assert np.array_equal(model.decision_function(X) > 0, model.predict(X) == "usual")
    with pytest.raises(tessera.InputError, match="validation_data"):
        model.set_params(validation=0.2).fit(X, y, validation_data=(X, y))


def test_monotone_columns_count_from_zero(overlapping):
    X, y = overlapping
    model = tessera.BoostClassifier(decreasing=[0]).fit(X, y)
    assert np.all(np.diff(model.predict_proba(np.sort(X, axis=0))[:, 1]) <= 0)


def test_a_sweep_of_a_frame(overlapping):
    table = pd.DataFrame({"x": overlapping[0][:, 0], "y": overlapping[1]})
    found = tessera.run("sweep train tree", table, label="y", vary={"max_depth": [1, 12]}, folds=3)
    assert found["best"]["options"] == {"max-depth": 1}


@pytest.mark.parametrize("row", range(12))
def test_a_tree_learns_from_the_only_row_that_has_a_weight(square, row):
    X, y = square
    weights = np.zeros(len(y))
    weights[row] = 1
    with pytest.warns(tessera.Notice, match="one leaf"):
        tree = tessera.TreeClassifier().fit(X, y, sample_weight=weights)
    assert set(tree.predict(X)) == {y[row]}
