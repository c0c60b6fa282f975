"""Arrays on a GPU give the models and predictions of the same arrays on the host."""

import numpy as np
import pytest
import tessera


@pytest.fixture(params=["cupy", "torch"])
def to_gpu(request):
    library = pytest.importorskip(request.param)
    if tessera.run("doctor")["device"] != "cuda":
        pytest.skip("there is no GPU")
    if request.param == "cupy":
        return library.asarray
    return lambda array: library.tensor(array).cuda()


@pytest.fixture
def table():
    """Too many rows for all to be sampled, with gaps, bits, and rare values that matter."""
    random = np.random.default_rng(3)
    X = random.standard_normal((300_000, 13), np.float32)
    X[::17, 1] = np.nan
    X[:, 2] = X[:, 2] > 0
    X[:, 3] = np.where(np.arange(len(X)) % 5000 == 1, np.arange(len(X)) // 5000, 0)
    X[:, 4] = -X[:, 4].round()
    return X, (X[:, 0] + X[:, 2] * X[:, 5] + 9 * (X[:, 3] % 2) > 0.5).astype(int)


MODELS = [
    tessera.BoostClassifier(trees=5, min_leaf=1),
    tessera.BoostClassifier(trees=5, holdout=0.1, patience=2),
    tessera.BoostClassifier(trees=3, categorical=[4]),
    tessera.BoostClassifier(trees=3, device="cpu"),
    tessera.ForestClassifier(trees=3),
    tessera.TreeClassifier(),
    tessera.MLPClassifier(epochs=1, batch=1024),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_model_is_the_hosts(to_gpu, table, model):
    X, y = table
    expected = type(model)(**model.get_params() | {"device": "cpu"}).fit(X, y)
    assert model.fit(to_gpu(X), to_gpu(y)).digest_ == expected.digest_
    assert np.array_equal(model.predict_proba(to_gpu(X[:5000])), expected.predict_proba(X[:5000]))


def test_any_type_and_order_serves(to_gpu, table):
    X, y = np.nan_to_num(table[0][:20000] * 100).round(), table[1][:20000]
    digest = tessera.BoostClassifier(trees=3, device="cpu").fit(X, y).digest_
    for form in to_gpu(X.astype(float)), to_gpu(X.astype(np.int64)), to_gpu(X.T.copy()).T:
        assert tessera.BoostClassifier(trees=3).fit(form, y).digest_ == digest


def test_a_checkpoint_knows_the_rows_on_either_side(to_gpu, table, tmp_path):
    X, y = table
    model = tessera.BoostClassifier(trees=3, checkpoint=tmp_path / "run")
    assert model.fit(to_gpu(X), y).digest_ == model.fit(X, y).digest_
    with pytest.raises(tessera.InputError, match="another job"):
        model.fit(to_gpu(X + 1), y)
