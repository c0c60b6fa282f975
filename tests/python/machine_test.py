"""Text, sparse rows, several labels and probabilities, from Python and from files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tessera
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import datasets, metrics
from tessera import TsetlinClassifier


def reviews(count=800):
    """Only a pair of words tells the class."""
    draw = np.random.default_rng(0)
    fillers = [f"w{number}" for number in range(300)]
    phrases = {"glad": ["Very good, not bad"], "cross": ["very BAD, not good"]}
    labels = draw.choice(list(phrases), count)
    return [" ".join([*draw.choice(fillers, 5), *phrases[label]]) for label in labels], labels


def test_pairs_of_words_are_learnt_and_shown(command):
    texts, labels = reviews()
    pd.DataFrame({"review": texts, "mood": labels}).to_csv("rows.csv", index=False)
    line = "train tsetlin rows.csv --text review --holdout 0.25 --epochs 10"
    assert command(f"{line} --ngrams 1")["accuracy"] < 0.65
    assert command(f"{line} -o model.h5")["accuracy"] == 1
    cross = command("explain model.h5")["classes"][0]
    assert cross["effects"][0]["test"] in ('"very bad"', '"bad ,"', '"not good"')
    Path("new.txt").write_text("very good, not bad\nVERY bad, not good\n")
    assert command("predict model.h5 new.txt")["predictions"] == ["glad", "cross"]
    assert list(tessera.load("model.h5").predict(pd.DataFrame({"review": texts}))) == list(labels)


def test_the_vocabulary_has_only_terms_of_two_training_rows():
    texts = ["Café, CAFE\u0301!", "café 東京", "once 京", "!"]
    model = TsetlinClassifier(text=0, epochs=1).fit(
        texts, [0, 1, 0, 1], validation_data=(["once", "once"], [0, 1])
    )
    assert [term for _, _, term in model.bits_] == ["!", "café", "京"]
    assert model.predict(pd.Series(texts).to_numpy()).shape == (4,)


def test_text_that_is_not_utf8_is_refused_with_its_line(command):
    Path("rows.csv").write_bytes(b"note,y\n" + b"a b,0\nb c,1\n" * 5 + b"caf\xe9 b,1\n")
    assert "rows.csv:12: the text is not UTF-8" in command(
        "train tsetlin rows.csv --text 1", status=2
    )


def wide_rows():
    draw = np.random.default_rng(1)
    X = sparse.random_array((1500, 20000), density=0.0005, rng=draw, format="lil")
    X.data[:] = [[1] * len(row) for row in X.rows]
    y = draw.integers(0, 2, 1500)
    X[:, 7] = y[:, None]
    return X.tocsr(), y


def test_sparse_rows_make_a_small_model_with_named_features(command):
    X, y = wide_rows()
    names = [f"gene {number}" for number in range(X.shape[1])]
    model = TsetlinClassifier(feature_names=names, epochs=5).fit(X, y)
    assert model.result_["settings"]["sparse"] and model.score(X, y) > 0.99
    datasets.dump_svmlight_file(sparse.csr_matrix(X), y, "rows.svm", zero_based=False)
    Path("names.txt").write_bytes(("\ufeff" + "\r\n".join(names) + "\r\n").encode())
    result = command("train tsetlin rows.svm --feature-names names.txt --epochs 5 -o model.h5")
    assert result["digest"] == model.digest_
    assert command("explain model.h5")["classes"][1]["effects"][0]["test"] == "gene 7 = 1"
    assert Path("model.h5").stat().st_size < 2e6
    Path("names.txt").write_text("one\n")
    assert "gives 1 name" in command("train tsetlin rows.svm --feature-names names.txt", status=2)


@pytest.mark.parametrize(
    "options", [{"sparse": "on", "fuzzy": 4}, {"coalesced": True, "clauses": 40}]
)
def test_the_stored_clauses_give_the_votes(options):
    X, y = datasets.load_iris(return_X_y=True)
    X = (X - X.mean(0)).round(1)
    model = TsetlinClassifier(epochs=5, **options).fit(X, y)
    bits = np.array([X[:, int(name[1:]) - 1] > value for name, _, value in model.bits_]).T
    clauses = model.clauses_.astype(int)
    failures = clauses[:, :, 0] @ ~bits.T + clauses[:, :, 1] @ bits.T
    sizes, most = clauses.sum((2, 3))[..., None], options.get("fuzzy", 1)
    strengths = np.maximum(np.where(sizes > 0, np.minimum(sizes, most), most) - failures, 0)
    assert ((strengths * model.weights_[..., None]).sum(1).T == model.votes(X)).all()


def labelled(count=1500):
    X = np.random.default_rng(2).integers(0, 2, (count, 10))
    return X, np.stack([X[:, 0] ^ X[:, 1], X[:, 2] & X[:, 3], X[:, 0] & X[:, 4]], axis=1)


@pytest.mark.parametrize("coalesced", [False, True])
def test_an_indicator_matrix_is_learnt_and_predicted(coalesced):
    X, Y = labelled()
    model = TsetlinClassifier(clauses=200, epochs=15, coalesced=coalesced).fit(X[:1000], Y[:1000])
    assert model.score(X[1000:], Y[1000:]) == 1
    assert ((model.predict_proba(X) > 0.5) == model.predict(X)).all()


@pytest.mark.parametrize("spell", [";".join, "|".join, ", ".join, str], ids=[";", "|", ",", "list"])
def test_lists_of_labels_get_the_metrics_of_scikit_learn(command, spell):
    X, Y = labelled()
    Y ^= np.random.default_rng(3).random(Y.shape) < 0.1
    tags = [spell([name for name, has in zip("abc", row, strict=True) if has]) for row in Y]
    pd.DataFrame(X).add_prefix("x").assign(tags=tags).to_csv("rows.csv", index=False)
    trained = command("train tsetlin rows.csv --multi-label --clauses 40 --epochs 4 -o model.h5")
    shares = np.array(command("predict model.h5 rows.csv --probabilities")["probability"])
    given = [
        [name in row for name in "abc"]
        for row in command("predict model.h5 rows.csv")["predictions"]
    ]
    expected = {
        "rows": len(Y),
        "accuracy": metrics.accuracy_score(Y, given),
        "f1": metrics.f1_score(Y, given, average="macro"),
        "micro_f1": metrics.f1_score(Y, given, average="micro"),
        "hamming_loss": metrics.hamming_loss(Y, given),
        "auc": metrics.roc_auc_score(Y, shares),
        "log_loss": metrics.log_loss(Y.ravel(), shares.ravel()),
    }
    found = command("evaluate model.h5 rows.csv")
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert trained["accuracy"] == found["accuracy"] > 0.6


def test_libsvm_rows_may_have_several_labels_or_none(command):
    X, Y = labelled()
    X[:, 9] = 1
    datasets.dump_svmlight_file(X, Y, "rows.svm", multilabel=True)
    assert "--multi-label" in command("train tsetlin rows.svm", status=2)
    result = command("train tsetlin rows.svm --multi-label --clauses 40 --epochs 15 -o model.h5")
    assert result["classes"] == ["0", "1", "2"] and result["accuracy"] > 0.98
    assert command("evaluate model.h5 rows.svm")["rows"] == len(Y)


@pytest.mark.parametrize("options", [{}, {"fuzzy": 10}, {"validation": 0.2}, {"coalesced": True}])
@pytest.mark.parametrize("rows", [500, 4000])
def test_probabilities_are_nearly_as_good_as_the_best_temperature_gives(options, rows):
    X, y = datasets.make_classification(
        rows + 3000, 12, n_informative=6, n_classes=3, flip_y=0.1, random_state=0
    )
    model = TsetlinClassifier(epochs=20, **options).fit(X[:rows], y[:rows])
    votes, shares = model.votes(X[rows:]), model.predict_proba(X[rows:])
    best = minimize_scalar(
        lambda power: metrics.log_loss(y[rows:], softmax(votes / np.exp(power), axis=1)),
        bounds=(-2, 10),
    )
    assert metrics.log_loss(y[rows:], shares) < best.fun + 0.03
    assert (shares.argmax(1) == model.predict(X[rows:])).all()


def test_a_machine_that_has_learnt_little_is_not_sure():
    draw = np.random.default_rng(0)
    X, y = draw.integers(0, 256, (900, 240)), draw.integers(0, 3, 900)
    model = TsetlinClassifier(image="10x8x3", edges=True, epochs=5).fit(X[:600], y[:600])
    assert metrics.log_loss(y[600:], model.predict_proba(X[600:])) < 1.3


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_each_plain_line_gets_its_own_prediction(command, shell, build, end):
    texts, labels = reviews()
    pd.DataFrame({"review": texts, "mood": labels}).to_csv("rows.csv", index_label="id")
    command("train tsetlin rows.csv --text review --epochs 10 -o model.h5")
    lines = [
        '"very good, not bad',
        "",
        "# very bad, not good",
        'very good, not bad"',
        "NA",
        "a;b|c",
    ]
    Path("new.txt").write_bytes(end.join(lines).encode())
    found = command("predict model.h5 new.txt --keep review")
    model = tessera.load("model.h5")
    assert (found["kept"]["review"], found["predictions"]) == (lines, list(model.predict(lines)))
    assert model.explain(lines, index=2)["prediction"] == "cross"
    piped = shell("sh", "-c", f"cat new.txt | {build}/tessera predict model.h5 - --batch-rows 1")
    assert piped.split()[1:] == found["predictions"]
    Path("named.csv").write_text('review\n"very good,\nnot bad"\nvery bad, not good\n')
    assert command("predict model.h5 named.csv")["predictions"] == ["glad", "cross"]
    Path("other.csv").write_text("id,message\n1,very good\n2,very bad\n")
    assert "message" in command("predict model.h5 other.csv", status=2)


def test_a_label_that_no_row_has_keeps_its_column(tmp_path):
    X, Y = labelled()
    Y = np.insert(Y, 1, 0, axis=1)
    TsetlinClassifier(epochs=15).fit(X, Y).save(tmp_path / "model.h5")
    assert (tessera.load(tmp_path / "model.h5").predict(X) == Y).all()


def test_later_lists_may_have_another_separator_and_case(command):
    Path("rows.csv").write_text("a,b,tags\n" + "1,0,Red\n0,1,big\n0,0,\n1,0,red\n" * 30)
    Path("test.csv").write_text("a,b,tags\n1,1,BIG|red\n")
    result = command("train tsetlin rows.csv --multi-label --epochs 2 --test test.csv")
    assert (result["classes"], result["unseen_labels"]) == (["big", "red"], {})


def test_a_converted_file_keeps_the_names_that_it_was_given(command):
    Path("rows.svm").write_text("1 1:2 2:3\n0 1:1 2:5\n1 2:1\n")
    Path("names.txt").write_text("height\nwidth\n")
    command("convert rows.svm --feature-names names.txt -o rows.h5")
    command("train tree rows.h5 -o model.h5")
    assert [one["name"] for one in tessera.load("model.h5")._features] == ["height", "width"]
