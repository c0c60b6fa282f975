"""Metrics and decision thresholds, beside scikit-learn's."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import calibration, metrics

LEARNERS = ["tree --max-depth 4", "forest --trees 20", "boost --trees 30", "mlp --epochs 5",
            "mlp --epochs 5 --outputs logistic", "tsetlin --clauses 40 --epochs 4"]


def assert_equal(found, expected):
    for name, value in expected.items():
        assert found.get(name) == (None if value is None else approx(value, rel=1e-12)), name


def ranking_scores(learner, scores):
    if learner.startswith("tsetlin"):
        return scores - scores[:, ::-1] if scores.shape[1] == 2 else scores
    return scores / scores.sum(axis=1, keepdims=True) if "logistic" in learner else scores


def log_loss_of(learner, predicted, table, truth, scores):
    """A Tsetlin machine ranks by its votes, and has probabilities beside them."""
    if learner.startswith("tsetlin"):
        scores = predicted("model.h5", table, "--probabilities")[1]
    return metrics.log_loss(truth, scores)


@pytest.mark.parametrize("learner", LEARNERS)
def test_two_classes(churn, command, predicted, learner):
    trained = command(f"train {learner} train.csv --test test.csv -o model.h5")
    classes, scores = predicted("model.h5", "test.csv")
    scores, truth = ranking_scores(learner, scores), churn["test"].left
    expected = {
        "accuracy": metrics.accuracy_score(truth, classes),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, classes),
        "f1": metrics.f1_score(truth, classes, pos_label="yes"),
        "auc": metrics.roc_auc_score(truth, scores[:, 1]),
        "average_precision": metrics.average_precision_score(truth, scores[:, 1], pos_label="yes"),
        "log_loss": log_loss_of(learner, predicted, "test.csv", truth, scores),
    }
    for found in trained, command("evaluate model.h5 test.csv", ranks=2):
        assert_equal(found, expected)
    assert trained["diagnostics"]["confusion"] == metrics.confusion_matrix(truth, classes).tolist()
    other = command("evaluate model.h5 test.csv --positive no")
    assert other["average_precision"] == approx(
        metrics.average_precision_score(truth, scores[:, 0], pos_label="no"), rel=1e-12)


@pytest.mark.parametrize("learner", LEARNERS)
def test_several_classes_count_each_against_the_rest(command, predicted, learner):
    command("generate classification --rows 900 --classes 4 --features 5 --noise 0.3 -o rows.csv")
    trained = command(f"train {learner} rows.csv --test rows.csv -o model.h5")
    classes, scores = predicted("model.h5", "rows.csv")
    scores, truth = ranking_scores(learner, scores), pd.read_csv("rows.csv", dtype=str).iloc[:, -1]
    marks = pd.get_dummies(truth)
    expected = {
        "auc": metrics.roc_auc_score(marks, scores),
        "average_precision": metrics.average_precision_score(marks, scores),
        "f1": metrics.f1_score(truth, classes, average="macro"),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, classes),
        "log_loss": log_loss_of(learner, predicted, "rows.csv", truth, scores),
    }
    for found in trained, command("evaluate model.h5 rows.csv"):
        assert_equal(found, expected)


def test_rows_of_one_class_have_no_auc(churn, command):
    command("train boost train.csv --trees 5 -o model.h5")
    churn["test"].query("left == 'no'").to_csv("stayed.csv", index=False)
    found = command("evaluate model.h5 stayed.csv")
    assert (found["auc"], found["average_precision"]) == (None, None)
    assert found["log_loss"] > 0


def test_the_curves_of_a_report(churn, command, predicted):
    found = command("train boost train.csv --trees 30 --test test.csv -o model.h5")["diagnostics"]
    truth, chances = churn["test"].left == "yes", predicted("model.h5", "test.csv")[1][:, 1]
    observed, mean = calibration.calibration_curve(truth, chances, n_bins=10)
    assert [one["observed"] for one in found["calibration"]] == approx(observed)
    assert [one["predicted"] for one in found["calibration"]] == approx(mean)
    whole = set(zip(*metrics.roc_curve(truth, chances, drop_intermediate=False)[:2], strict=True))
    assert (
        30 < len(found["roc"][0]["points"]) and set(map(tuple, found["roc"][0]["points"])) < whole
    )
    for flags, rows in ("", "the test rows"), ("--test valid.csv", "valid.csv"):
        command(f"report model.h5 {flags} -o page.html")
        page = Path("page.html").read_text()
        for part in f"Errors on {rows}", "predicted yes", "ROC curve", "Calibration":
            assert part in page


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_threshold_is_chosen_on_the_validation_rows(churn, command, predicted, learner):
    job = f"train {learner} train.csv --validation-file valid.csv --decision-threshold f1"
    trained = command(job + " --test test.csv -o model.h5", ranks=2)
    assert trained["digest"] == command(job)["digest"]
    classes, scores = predicted("model.h5", "valid.csv")
    truth, scores = churn["valid"].left == "yes", ranking_scores(learner, scores)[:, 1]
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-300))
    assert metrics.f1_score(truth, classes == "yes") == approx(best)
    assert trained["metrics"]["validation"]["f1"] == approx(best)

    classes, scores = predicted("model.h5", "test.csv")
    threshold = trained["decision_threshold"]["value"]
    assert np.array_equal(classes == "yes", ranking_scores(learner, scores)[:, 1] >= threshold)
    assert trained["accuracy"] == np.mean(classes == churn["test"].left)
    assert trained["accuracy"] == command("evaluate model.h5 test.csv")["accuracy"]


def test_thresholds_that_meet_a_demand(churn, command, predicted):
    job = "train boost train.csv --trees 30 --validation-file valid.csv -o model.h5"
    for positive, rule in ("yes", "recall=0.9"), ("yes", "precision=0.7"), ("no", "precision=0.95"):
        command(f"{job} --decision-threshold {rule} --positive {positive}")
        classes, scores = predicted("model.h5", "valid.csv")
        truth = churn["valid"].left == positive
        precision, recall, _ = metrics.precision_recall_curve(
            truth, scores[:, int(positive == "yes")]
        )
        own = metrics.precision_recall_fscore_support(truth, classes == positive, average="binary")
        level = float(rule.split("=")[1])
        if rule.startswith("recall"):
            assert own[1] >= level and own[0] == approx(precision[recall >= level].max())
        else:
            assert own[0] >= level and own[1] == approx(recall[precision >= level].max())
    assert command(f"{job} --decision-threshold 0.2")["decision_threshold"]["value"] == 0.2


def test_no_proof_ignores_a_threshold(churn, command):
    command("train boost train.csv --trees 5 --decision-threshold 0.2 -o model.h5")
    for line in ["verify model.h5 --robust test.csv --radius 1", "verify model.h5 --ignores noise",
                 "verify model.h5 --class yes", "invert model.h5 --class yes --range-of train.csv",
                 "compare model.h5 model.h5 --range-of train.csv"]:
        assert "decision threshold" in command(line, status=2)
    assert command("verify model.h5 --where 'y1 >= 0.2'")["verdict"] == "sat"


@pytest.mark.parametrize(("flags", "cause"), [
    ("--decision-threshold best", "must be a number, f1"),
    ("--decision-threshold recall=2", "must be a number, f1"),
    ("--decision-threshold f1 --label contract", "is for two classes, and there are 3"),
    ("--decision-threshold f1 --validation 0", "must be above 0"),
    ("--decision-threshold f1 --validation-file stayed.csv", "do not hold two of the classes"),
    ("--decision-threshold 1.5", "is a probability"),
    ("--positive maybe", "there is no class"),
    ("--patience 3 --metric rmse", "is not for classification"),
    ("--metric auc", "needs --patience"),
    ("--validation 0.1 --validation-file valid.csv", "exclude each other"),
])
def test_refusals(churn, command, flags, cause):
    churn["valid"].query("left == 'no'").to_csv("stayed.csv", index=False)
    assert re.search(cause, command(f"train boost train.csv {flags}", status=2))
