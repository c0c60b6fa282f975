"""Python and the command make the same models, and read each other's files."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.datasets import dump_svmlight_file

import tessera

pytestmark = pytest.mark.filterwarnings("ignore::tessera.Notice")

PAIRS = [
    (
        tessera.TsetlinClassifier(clauses=40, epochs=4, boost=False),
        "--clauses 40 --epochs 4 --boost off",
    ),
    (tessera.TsetlinRegressor(epochs=3), "--epochs 3"),
    (tessera.TreeClassifier(prune=True, class_weight={"low": 2}), "--prune --class-weights low=2"),
    (tessera.TreeRegressor(holdout=0.25), "--holdout 0.25"),
    (tessera.ForestClassifier(trees=9, random_state=4), "--trees 9 --seed 4"),
    (tessera.ForestRegressor(trees=9, column_share=0.5), "--trees 9 --column-share 0.5"),
    (tessera.BoostClassifier(trees=9), "--trees 9"),
    (tessera.BoostRegressor(patience=3), "--patience 3"),
    (tessera.MLPClassifier(hidden=[6, 5], epochs=3), "--hidden 6,5 --epochs 3"),
    (tessera.MLPRegressor(hidden=[], epochs=3), "--hidden none --epochs 3"),
    (tessera.FuzzyARTMAP(), ""),
]


@pytest.mark.parametrize(("model", "flags"), PAIRS, ids=[type(one).__name__ for one, _ in PAIRS])
def test_a_frame_gives_the_model_of_its_file(model, flags, people, command):
    X, band, pay = people
    y = pay if is_regressor(model) else band
    X.join(y).to_csv("rows.csv", index=False)
    theirs = command(f"{model._command} rows.csv {flags} -o theirs.h5")
    ours = clone(model).fit(X, y)
    assert ours.digest_ == theirs["digest"]

    tessera.save(ours, "ours.h5")
    assert command("predict ours.h5 rows.csv")["predictions"] == ours.predict(X).tolist()
    opened = tessera.load("theirs.h5")
    assert type(opened) is type(model)
    assert opened.feature_names_in_.tolist() == list(X)
    assert opened.predict(X).tolist() == ours.predict(X).tolist()
    assert clone(opened).fit(X, y).digest_ == ours.digest_


def test_clusters_are_the_commands(people, command):
    X, _, _ = people
    X.to_csv("rows.csv", index=False)
    ours = tessera.FuzzyART(vigilance=0.6).fit(X)
    theirs = command("train art rows.csv --label none --vigilance 0.6 -o art.h5")
    assert ours.digest_ == theirs["digest"]
    numbers = np.array(command("predict art.h5 rows.csv")["predictions"], dtype=int)
    np.testing.assert_array_equal(ours.labels_ + 1, numbers)
    np.testing.assert_array_equal(tessera.load("art.h5").predict(X), ours.labels_)


def forms_of(X):
    wide = np.zeros((2 * len(X), 2 * X.shape[1]))
    wide[::2, ::2] = X
    fixed = X.copy()
    fixed.flags.writeable = False
    doubled = sparse.coo_array(X / 2)
    doubled = (np.tile(doubled.data, 2), (np.tile(doubled.row, 2), np.tile(doubled.col, 2)))
    return [
        *(X.astype(kind) for kind in ("u1", "i2", "i8", "f2", "f4", ">f8", "g", object)),
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
        wide[::2, ::2],
        fixed,
        X.tolist(),
        pd.DataFrame(X),
        pd.DataFrame(X).astype("Int64"),
        sparse.csr_matrix(X),
        sparse.csc_array(X),
        sparse.coo_array(doubled, shape=X.shape),
    ]


@pytest.mark.parametrize(
    ("model", "flags"),
    [(tessera.TreeClassifier(), ""), (tessera.TsetlinClassifier(epochs=2), "--epochs 2")],
    ids=["tree", "tsetlin"],
)
def test_every_form_of_an_array_gives_the_model_of_its_files(model, flags, command):
    random = np.random.default_rng(3)
    X = random.integers(0, 9, (200, 5)) * (random.random((200, 5)) < 0.5) * 1.0
    y = (X[:, 0] + X[:, 3] > 4).astype(int)
    np.savetxt("rows.csv", np.c_[X, y], delimiter=",")
    dump_svmlight_file(X, y, "rows.libsvm", zero_based=False)
    digest = command(f"{model._command} rows.csv {flags} -o theirs.h5")["digest"]
    assert command(f"{model._command} rows.libsvm {flags}")["digest"] == digest
    answers = tessera.load("theirs.h5").predict(X)
    for form in forms_of(X):
        assert model.fit(form, y).digest_ == digest
        np.testing.assert_array_equal(model.predict(form), answers)


def test_weights_are_the_commands_column(people, command):
    X, band, pay = people
    X.join(pay).join(band).to_csv("rows.csv", index=False)
    theirs = command("train boost rows.csv --weights pay --trees 5")
    assert tessera.BoostClassifier(trees=5).fit(X, band, pay).digest_ == theirs["digest"]


def test_every_stored_file_opens(source, command):
    for path in (source / "tests/stored").glob("*.h5"):
        told = command(f"info {path}")
        if "job" not in told:
            with pytest.raises(tessera.InputError, match="of the kind 'table'"):
                tessera.load(path)
            continue
        opened = tessera.load(path)
        assert told["digest"] == getattr(opened, "digest", None) or told["digest"] == opened.digest_


def test_errors_and_notices_are_the_commands(people, command):
    X, band, _ = people
    X.join(band).to_csv("rows.csv", index=False)
    with pytest.raises(ValueError) as raised:
        tessera.TreeClassifier(criterion="gain").fit(X, band)
    theirs = command("train tree rows.csv --criterion gain", status=2)
    assert f"error: {raised.value}\n" in theirs.replace("--criterion", "`criterion`")
    with pytest.raises(tessera.InputError, match="is it 'relative_gap'"):
        tessera.invert(where="x >= 0", relativegap=1)
    with pytest.raises(tessera.InputError, match="absent.h5"):
        tessera.load("absent.h5")
    with pytest.raises(tessera.InputError, match="'phase' holds complex"):
        tessera.TreeClassifier().fit(X.assign(phase=1j), band)

    model = tessera.TsetlinClassifier(epochs=1).fit(X, band)
    with pytest.warns(tessera.Notice, match="400 in 'town'") as caught:
        model.predict(X.assign(town="Lima"))
    assert caught[0].filename == __file__


def test_the_gpu_gives_the_cpus_models_and_proofs(people, square):
    if tessera.run("doctor")["binding"][0]["gpu"] is None:
        pytest.skip("there is no GPU")
    X, band, pay = people
    for model, _ in PAIRS:
        y = pay if is_regressor(model) else band
        cpu, gpu = (clone(model).set_params(device=one).fit(X, y) for one in ("cpu", "cuda"))
        assert gpu.result_["device"] != cpu.result_["device"]
        assert gpu.digest_ == cpu.digest_
        assert gpu.score(X, y) == cpu.score(X, y)
    net = tessera.MLPClassifier(hidden=8).fit(*square)
    cpu, gpu = (tessera.invert(net, class_=1, gap=1e-4, device=one) for one in ("cpu", "cuda"))
    assert gpu["device"] != cpu["device"] and gpu.digest == cpu.digest
    np.testing.assert_array_equal(gpu.inner, cpu.inner)
    bits = np.random.default_rng(1).integers(0, 2, (5, 200))
    for kind in (tessera.HopfieldMemory, tessera.CliqueMemory):
        cpu, gpu = (kind(device=one).fit(bits).recall(bits) for one in ("cpu", "cuda"))
        assert gpu.digest == cpu.digest
