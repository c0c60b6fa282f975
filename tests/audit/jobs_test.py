"""The search for trees keeps the promises of every job, and `verify` says what is wrong."""

import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PROOF = "verify deep.h5 --where 'y1 >= 0.9999'"
JOBS = [
    "invert m.h5 --class 1 --range-of rows.csv --gap 0.15",
    "compare m.h5 tree.h5 --range-of rows.csv --gap 0.2 --verdict",
    "verify m.h5 --robust few.csv --radius 0.5",
    "verify deep.h5 --ignores x1 --margin 12 --allow-missing all",
    "verify m.h5 --ignores town --range-of rows.csv",
    PROOF,
    "verify net.h5 --robust few.csv --radius x0=0.5,town=1",
]


@pytest.fixture
def model(command):
    draw = np.random.default_rng(4)
    X = pd.DataFrame(draw.normal(size=(3000, 7))).add_prefix("x")
    X["town"] = [f"t{number}" for number in draw.integers(0, 70, 3000)]
    X["y"] = 1 * (
        np.sin(2 * X.x0) + X.x1 * X.x2 + 0.3 * (X.town < "t3") + draw.normal(size=3000) > 0
    )
    X.to_csv("rows.csv", index=False)
    X[:150].to_csv("few.csv", index=False)
    command("train boost rows.csv --trees 60 --category-penalty 0 -o m.h5")
    command("train boost rows.csv --trees 150 --max-depth 8 --category-penalty 0 -o deep.h5")
    command("train tree rows.csv -o tree.h5")
    command("train mlp rows.csv --hidden 16 --epochs 10 -o net.h5")


@pytest.mark.parametrize("job", JOBS)
def test_one_digest_on_any_ranks_and_threads(model, command, job):
    first = command(f"{job} --threads 1 --device cpu")
    for other in command(f"{job} --threads 2 --memory 20M"), command(f"{job} --threads 1", ranks=3):
        for key in "digest", "boxes_evaluated", "witness", "rows", "share":
            assert other.get(key) == first.get(key)


@pytest.mark.parametrize("job", JOBS)
def test_one_digest_on_a_gpu(model, command, job):
    if command("doctor")["device"] != "cuda":
        pytest.skip("there is no GPU")
    assert command(f"{job} --device cuda")["digest"] == command(f"{job} --device cpu")["digest"]


@pytest.mark.parametrize("job", [JOBS[0], JOBS[0] + " -o p.h5", JOBS[2], PROOF, JOBS[-1]])
def test_a_killed_job_resumes_on_other_ranks(model, command, start, until, job):
    process = start(f"{job} --threads 1 --checkpoint run --checkpoint-every 0.001")
    until(
        lambda: any(path.name >= "checkpoint-000003" for path in Path("run").glob("checkpoint-*")),
        process,
    )
    process.send_signal(signal.SIGKILL)
    process.wait()
    resumed = command("resume run --threads 1 --checkpoint-every 0.5", ranks=2)
    assert resumed["digest"] == command(job)["digest"] == command("resume run")["digest"]


def test_a_finished_job_goes_on_to_a_tighter_gap(model, command):
    job = "invert m.h5 --class 1 --range-of rows.csv --gap"
    command(f"{job} 0.6 --checkpoint run")
    assert command("resume run --gap 0.15")["digest"] == command(f"{job} 0.15")["digest"]
    assert "tighter" in command("resume run --gap 0.9", status=2)
    command("plot run -o gap.svg")


def test_a_search_that_timed_out_goes_on(model, command):
    assert command(f"{PROOF} --timeout 1e-6 --checkpoint run")["verdict"] == "timed-out"
    assert command("resume run --timeout 1000")["digest"] == command(PROOF)["digest"]


def test_counterexamples_are_a_table_for_predict(model, command):
    found = command("verify m.h5 --ignores town --range-of rows.csv -o pair.csv")
    predictions = command("predict m.h5 pair.csv")["predictions"]
    assert (
        list(map(str, predictions)) == found["witness"]["predictions"]
        and len(set(predictions)) == 2
    )
    found = command("verify m.h5 --robust few.csv --radius 0.1 -o near.csv")
    near = pd.read_csv("near.csv", dtype=str)
    assert list(near.verdict) == [row["verdict"] for row in found["rows"]]
    near[near.verdict == "sat"].to_csv("changed.csv", index=False)
    before = [row["prediction"] for row in found["rows"] if row["verdict"] == "sat"]
    after = command("predict m.h5 changed.csv")["predictions"]
    assert before and all(one != str(other) for one, other in zip(before, after, strict=True))


def test_a_category_stays_text_in_the_table(command):
    pd.DataFrame({"=name": ["=1+1", "a,b"] * 20, "y": list("uv") * 20}).to_csv(
        "rows.csv", index=False
    )
    command("train tree rows.csv -o m.h5")
    found = command("verify m.h5 --ignores =name -o pair.csv")
    assert sorted(json.dumps(row) for row in found["witness"]["rows"]) == ['["=1+1"]', '["a,b"]']
    assert sorted(Path("pair.csv").read_text().splitlines()) == ['"a,b"', "'=1+1", "'=name"]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("", "ask a question"),
        ("--increasing town", "no order"),
        ("--increasing x9", "no column"),
        ("--increasing x1 --ignores x2", "separate"),
        ("--increasing x1 --fix x1=0", "one value"),
        ("--increasing x1 --margin 1", "--margin"),
        ("--ignores x1 --class 1", "--class"),
        ("--robust few.csv", "--radius"),
        ("--robust few.csv --radius 0.1 --relative", "range"),
        ("--robust few.csv --radius 1,2", "7 numeric columns"),
        ("--where 'y0 * x1 > 3'", "invert"),
        ("--where 'town > 3'", "--allow"),
        ("--class 1 --allow town=nowhere", "no category"),
        ("--class 1 --integer x1 --domain x1=0.2:0.8", "has none"),
    ],
)
def test_a_question_that_makes_no_sense_says_why(command, question, cause):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 7))).add_prefix("x")
    X.assign(town=["a", "b"] * 30, y=[0, 1, 1] * 20).to_csv("few.csv", index=False)
    command("train boost few.csv --trees 3 -o m.h5")
    assert cause in command(f"verify m.h5 {question}", status=2)
