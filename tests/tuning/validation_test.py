"""Every learner's validation rows, early stopping and weights."""

import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import linear_model, metrics

# Each overfits soon, and takes its number of epochs last.
STEPWISE = {
    "boost": "boost --learning-rate 0.5 --min-leaf 2 --trees",
    "mlp": "mlp --learning-rate 0.03 --epochs",
    "tsetlin": "tsetlin --clauses 40 --epochs",
}


@pytest.mark.parametrize("metric", ["auc", "average-precision", "balanced-accuracy", "accuracy"])
@pytest.mark.parametrize("kind", STEPWISE)
def test_early_stopping_keeps_the_best_epoch(churn, command, predicted, kind, metric):
    job = f"train {STEPWISE[kind]} 200 train.csv --validation-file valid.csv --patience 3"
    stopped = command(f"{job} --metric {metric} -o stopped.h5")
    assert stopped["digest"] == command(f"{job} --metric {metric}", ranks=3)["digest"]
    kept = stopped.get("kept_epoch", stopped.get("kept_rounds"))
    assert stopped.get("epochs", stopped.get("rounds")) == kept + 3

    key = metric.replace("-", "_")
    scores = [
        command(f"train {STEPWISE[kind]} {count} train.csv --test valid.csv -o {count}.h5")[key]
        for count in range(1, kept + 4)
    ]
    assert scores[kept - 1] == max(scores)
    assert stopped["metrics"]["validation"][key] == approx(scores[kept - 1])
    assert np.array_equal(
        predicted("stopped.h5", "test.csv")[1], predicted(f"{kept}.h5", "test.csv")[1]
    )


@pytest.mark.parametrize("kind", STEPWISE)
def test_early_stopping_in_regression_and_on_rows_set_aside(churn, command, kind):
    job = f"train {STEPWISE[kind]} 200 train.csv --label charges --patience 2 --metric mae"
    found = command(job)
    assert found["digest"] == command(job, ranks=2)["digest"]
    assert found["rows"]["validation"] == 300 and found["rows"]["training"] == 1700
    assert found.get("epochs", found.get("rounds")) < 200


@pytest.mark.parametrize("kind", STEPWISE)
def test_the_best_epoch_outlasts_kills(churn, command, start, kind):
    job = f"train {STEPWISE[kind]} 900 train.csv --validation-file valid.csv --patience 250"
    job += " --metric auc --class-weights balanced --decision-threshold f1"
    expected = command(job)
    for number in 3, 6:
        process = start(job + " --checkpoint run --checkpoint-every 0.01")
        while process.poll() is None and not list(
            Path("run").glob(f"checkpoint-*{number}/manifest.h5")
        ):
            pass
        process.send_signal(signal.SIGKILL)
        process.communicate()
    found = command(job + " --checkpoint run", ranks=2)
    assert (found["digest"], found["metrics"]) == (expected["digest"], expected["metrics"])


@pytest.mark.parametrize("kind", STEPWISE)
def test_a_learning_curve_shows_validation_and_test_rows(churn, command, kind):
    command(f"train {STEPWISE[kind]} 9 train.csv --validation-file valid.csv --metric auc "
            "--test test.csv -o model.h5")
    command("plot model.h5 --curve -o curve.svg")
    picture = Path("curve.svg").read_text()
    assert all(f">{word}<" in picture for word in ("training", "validation", "test", "auc"))


def test_a_metric_that_stands_still_at_first_does_not_stop_training(churn, command):
    job = "train boost train.csv --learning-rate 0.02 --trees 500 --patience 10 --metric f1"
    assert command(job)["metrics"]["validation"]["f1"] > 0.3


def test_a_tree_is_pruned_on_a_validation_file(churn, command):
    pruned = command("train tree train.csv --prune --validation-file valid.csv")
    assert pruned["rows"]["training"] == 2000
    assert pruned["validation_accuracy"] == approx(
        max(step["accuracy"] for step in pruned["pruning"])
    )


@pytest.mark.parametrize("learner", ["mlp --epochs 10", "mlp --optimizer lm --hidden 4 --epochs 9",
                                     "tsetlin --clauses 40 --epochs 6"])
def test_weights(churn, command, learner):
    table = churn["train"]
    job = f"train {learner} --label left --test test.csv "
    plain = command(job + "train.csv")
    table.assign(w=2.5).to_csv("even.csv", index=False)
    assert command(job + "even.csv --weights w")["digest"] == plain["digest"]

    balanced = command(job + "train.csv --class-weights balanced")
    assert (
        balanced["diagnostics"]["confusion"][1][1] > 1.2 * plain["diagnostics"]["confusion"][1][1]
    )
    table.assign(w=np.where(table.left == "yes", 4, 1)).to_csv("heavy.csv", index=False)
    heavy = command(job + "heavy.csv --weights w", ranks=3)
    assert heavy["digest"] == command(job + "train.csv --class-weights yes=4")["digest"]

    # Twice as many rows with wrong labels count for nothing, or for next to nothing.
    wrong = table.assign(left=table.left.map({"yes": "no", "no": "yes"}))
    for weight in 0, 1e-4:
        pd.concat([table.assign(w=1), *[wrong.assign(w=weight)] * 2]).to_csv(
            "mixed.csv", index=False
        )
        assert command(job + "mixed.csv --weights w")["auc"] > plain["auc"] - 0.04
    table.assign(w=-1).to_csv("negative.csv", index=False)
    assert "a weight must be" in command(job + "negative.csv --weights w", status=2)


@pytest.mark.parametrize(
    "optimizer", ["lm", "adam --learning-rate 0.02 --schedule cosine --batch 512 --epochs 3000"]
)
def test_a_weighted_linear_network_is_weighted_least_squares(command, predicted, optimizer):
    draw = np.random.default_rng(0)
    x = draw.uniform(0, 3, 1000)
    table = pd.DataFrame({"x": x, "w": np.exp(-2 * x), "y": x**2 + draw.normal(size=1000)})
    table.to_csv("rows.csv", index=False)
    command(f"train mlp rows.csv --weights w --hidden none --optimizer {optimizer} -o line.h5")
    line = linear_model.LinearRegression().fit(table[["x"]], table.y, table.w)
    found = predicted("line.h5", "rows.csv")[0]
    assert metrics.root_mean_squared_error(found, line.predict(table[["x"]])) < 0.02
