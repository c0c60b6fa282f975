"""Estimators and their parameters derive from the options' declarations."""

import numpy as np
import pytest
import tessera
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_iris
from tessera import _loading


def test_plain_estimators_train_as_the_written_ones_do():
    X, y = load_iris(return_X_y=True)
    classifier, regressor = _loading._plain_classes("train boost", "A summary.")
    assert is_classifier(classifier()) and is_regressor(regressor())
    assert classifier.__name__ == "BoostClassifier"
    plain, written = (kind(trees=3).fit(X, y) for kind in (classifier, tessera.BoostClassifier))
    assert plain.digest_ == written.digest_
    assert list(plain.predict(X[[0, 50, 100]])) == [0, 1, 2]


@pytest.mark.parametrize("rate", [0.3, np.float64(0.3), "0.3"], ids=repr)
def test_a_real_number_is_recorded_as_it_was_given(rate, tmp_path):
    model = tessera.BoostClassifier(trees=np.int8(2), learning_rate=rate)
    model.fit(*load_iris(return_X_y=True)).save(path := tmp_path / "model.h5")
    assert tessera.load(path).get_params()["learning_rate"] == 0.3


@pytest.mark.parametrize("seed", [10**400, 2**63 + 1, np.complex64(1), 1.5], ids=list("abcd"))
def test_a_number_that_is_no_integer_of_64_bits_is_refused_by_name(seed):
    with pytest.raises(tessera.InputError, match="random_state"):
        tessera.ForestClassifier(random_state=seed).fit(*load_iris(return_X_y=True))
