"""`tessera sweep`: its grids, folds, ranks, checkpoints and failures."""

import csv
import os
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

GRID = "--vary max-depth=2,3,4,5 --vary l2=0.1,1,10,100 --vary learning-rate=0.1,0.3"


def essence(result):
    """All but the times."""
    runs = [
        [(run.get("digest"), run.get("metrics")) for run in one["runs"]] for one in result["trials"]
    ]
    return result["digest"], result["best"], runs, result.get("refit", {}).get("digest")


def newest_checkpoint():
    return max((int(one.parent.name[-6:]) for one in Path("run").glob("*/manifest.h5")), default=0)


def test_a_grid_gives_a_table_a_plot_and_the_best_model(churn, command):
    Path("job.toml").write_text('command = "train boost"\ndata = "train.csv"\ntrees = 20\n')
    found = command(f"sweep job.toml {GRID} --folds 5 --test test.csv -o best.h5")
    assert len(found["trials"]) == 32 and found["metric"] == "auc"
    for trial in found["trials"]:
        scores = [run["metrics"]["auc"] for run in trial["runs"]]
        assert len(scores) == 5
        assert (trial["mean"], trial["deviation"]) == approx(
            (np.mean(scores), np.std(scores, ddof=1))
        )
    assert found["best"]["mean"] == max(trial["mean"] for trial in found["trials"])

    flags = " ".join(f"--{name} {value}" for name, value in found["best"]["options"].items())
    plain = command(f"run job.toml {flags} --test test.csv")
    assert command("info best.h5")["digest"] == found["refit"]["digest"] == plain["digest"]
    assert found["refit"]["auc"] == plain["auc"]
    rows = list(csv.DictReader(Path("best.sweep.csv").open()))
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 33)]
    assert float(rows[0]["auc"]) == found["best"]["mean"]
    assert ">learning-rate<" in Path("best.sweep.svg").read_text()
    command("report best.h5")
    assert "Sweep of 32 settings" in Path("best.html").read_text()

    # The test rows choose nothing.
    churn["test"].assign(left=churn["test"].left[::-1].to_numpy()).to_csv("other.csv", index=False)
    assert essence(command(f"sweep job.toml {GRID} --test other.csv")) == essence(found)


def test_one_digest_on_any_ranks_and_teams(churn, command):
    job = f"sweep train boost train.csv --trees 10 {GRID} -o best.h5"
    expected = essence(command(job))
    for ranks, flags in (3, ""), (16, ""), (5, "--team 2"), (2, "--team 2"):
        assert essence(command(f"{job} {flags}", ranks=ranks)) == expected


SLOW = {
    "boost": "train boost train.csv --vary trees=2900,3000 --folds 2 -o best.h5",
    "forest": "train forest train.csv --vary trees=450,500 --folds 2 -o best.h5",
    "tsetlin": "train tsetlin train.csv --epochs 100 --vary clauses=800,1000 --folds 2 -o best.h5",
    "mlp": "train mlp train.csv --epochs 900 --vary 'hidden=32;16,16' --folds 2 -o best.h5",
    "invert": "invert --where sin(x*y)+cos(x+y)<=0.3 --domain=-9:9 --vary gap=1e-6,2e-6,3e-6 "
              "--lowest gap -o best.h5 --store none",
}


@pytest.mark.parametrize("kind", SLOW)
def test_runs_under_way_move_between_teams(churn, command, start, until, kind):
    job = f"sweep {SLOW[kind]} --threads 1"
    expected = command(job)
    job += " --checkpoint run"
    for ranks, team in (3, 1), (1, 1), (4, 2), (3, 3):
        wanted = newest_checkpoint() + 3
        process = start(f"{job} --team {team} --checkpoint-every 0.01", "mpirun", "-n", str(ranks))
        until(lambda own=wanted: newest_checkpoint() >= own, process)
        holder = re.search(r"process (\d+)", Path("run/claim").read_text())[1]
        os.kill(int(holder), signal.SIGUSR1)
        said = process.communicate(timeout=300)[1]
        assert process.returncode == 75, said
    assert (
        essence(command("resume run --checkpoint-every 60", ranks=2))[::3] == essence(expected)[::3]
    )
    Path("best.h5").unlink()
    assert command(job)["digest"] == expected["digest"]
    assert command("info best.h5")["digest"] == expected["refit"]["digest"]
    assert not list(Path("run").glob("tessera-trials-*"))


def test_kills_lose_nothing(churn, command, start, until):
    job = f"sweep train boost train.csv --trees 60 {GRID} -o best.h5 --threads 1"
    expected = essence(command(job))
    finished = []
    for number in 4, 9:
        process = start(job + " --checkpoint run --checkpoint-every 0.02")
        until(lambda own=number: newest_checkpoint() >= own, process)
        process.send_signal(signal.SIGKILL)
        process.communicate()
        finished.append(command("info run")["runs"]["finished"])
    assert 0 < finished[0] < finished[1] < 160
    assert essence(command("resume run", ranks=3)) == expected


@pytest.mark.parametrize(("ranks", "team"), [(1, 1), (2, 1), (4, 2)])
def test_a_failed_trial_ends_no_other(churn, command, ranks, team):
    job = f"sweep train mlp train.csv --optimizer sgd --epochs 3 --label charges --team {team}"
    found = command(job + " --vary learning-rate=0.01,1e6,0.02 --folds 2 -o best.h5", ranks=ranks)
    assert ["diverged" in one.get("error", "") for one in found["trials"]] == [False, True, False]
    assert found["runs"]["failed"] == 2 and found["best"]["options"]["learning-rate"] < 1
    assert "diverged" in Path("best.sweep.csv").read_text()
    assert "diverged" in command(job + " --vary learning-rate=1e6,1e7", status=2, ranks=ranks)


def test_a_fold_is_a_plain_job_on_its_rows(command):
    """In time, the folds are known. A drift shows any bin or encoder that has seen later rows."""
    draw = np.random.default_rng(0)
    day = np.arange(900) // 3
    table = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
                          "x": draw.normal(day / 50, 1).round(3)})
    table = table.assign(y=table.x * 2 + draw.normal(size=900)).sample(frac=1, random_state=0)
    table.to_csv("rows.csv", index=False)
    blocks = day[table.index] // 100
    for learner in (
        "tree --max-depth 3 --bins 8",
        "mlp --epochs 3",
        "tsetlin --epochs 2 --clauses 20",
    ):
        runs = command(f"sweep train {learner} rows.csv --order-by day --folds 2")["trials"][0][
            "runs"
        ]
        for fold, run in enumerate(runs):
            table[blocks <= fold].to_csv("before.csv", index=False)
            table[blocks == fold + 1].to_csv("after.csv", index=False)
            plain = command(f"train {learner} before.csv --test after.csv")
            assert (run["digest"], run["metrics"]["rmse"]) == (
                plain["digest"],
                approx(plain["rmse"]),
            )


def test_folds_are_stratified(command):
    """A model that always says no has the same accuracy on folds with equal shares."""
    labels = np.where(np.arange(1000) < 50, "yes", "no")
    pd.DataFrame({"x": np.random.default_rng(0).random(1000), "y": labels}).to_csv(
        "rows.csv", index=False
    )
    runs = command("sweep train tree rows.csv --min-leaf 500 --folds 10")["trials"][0]["runs"]
    assert [run["metrics"]["accuracy"] for run in runs] == [0.95] * 10


def test_groups_stay_whole(command):
    """Each patient's visits are alike, and tell nothing of another's label."""
    draw = np.random.default_rng(0)
    patients = pd.DataFrame(
        {
            "patient": [f"p{i:03}" for i in range(300)],
            "x": draw.permutation(300) / 7,
            "y": draw.choice(["ill", "well"], 300),
        }
    )
    patients.sample(3000, replace=True, random_state=0).to_csv("rows.csv", index=False)
    job = "sweep train forest rows.csv --trees 10 --metric accuracy"
    assert command(job + " --ignore patient")["best"]["mean"] > 0.85
    grouped = command(job + " --group patient -o best.h5")
    assert grouped["best"]["mean"] < 0.6 and grouped["refit"]["columns"] == 1
    assert command(job + " --group patient --team 2", ranks=2)["digest"] == grouped["digest"]

    # Nor do the rows that stop training share a group with those that are learnt from.
    stopped = command(
        "sweep train boost rows.csv --group patient --trees 99 --patience 5 -o best.h5"
    )
    assert stopped["refit"]["kept_rounds"] < 20 and stopped["refit"]["validation_accuracy"] < 0.75
    assert stopped["refit"]["rows"]["validation"] == approx(450, abs=30)


@pytest.mark.parametrize("seeds", ["", "--seeds 2:3"])
def test_a_fold_has_its_validation_rows_beside_a_holdout(command, seeds):
    command("generate classification --rows 2000 -o rows.csv")
    job = f"sweep train boost rows.csv --trees 5 --patience 2 --holdout 0.5 --folds 2 {seeds}"
    swept = command(job)
    assert swept["best"]["mean"] > 0.6
    assert swept["refit"]["rows"] == {"training": 850, "validation": 150, "holdout": 1000}


def test_in_time_the_latest_rows_validate(command):
    day = np.arange(1000)
    table = pd.DataFrame({"day": day // 2, "y": np.where(day < 850, day % 7 / 10, 9.5)})
    table.sample(frac=1, random_state=0).to_csv("rows.csv", index=False)
    job = "sweep train boost rows.csv --order-by day --validation 0.15 --task regression -o best.h5"
    assert command(job)["refit"]["validation_rmse"] == approx(9.2, abs=0.3)


def test_rows_of_no_weight_are_in_no_fold(churn, command):
    table = churn["train"]
    wrong = table.assign(left=table.left.map({"yes": "no", "no": "yes"}), w=0)
    pd.concat([table.assign(w=1), wrong]).to_csv("mixed.csv", index=False)
    for learner in "boost --trees 9", "mlp --epochs 3", "tsetlin --epochs 3 --clauses 40":
        job = f"train {learner} mixed.csv --label left --weights w"
        assert command(f"sweep {job}")["best"]["mean"] > 0.7
        assert command(f"{job} --holdout 0.3")["auc"] > 0.7


def test_a_class_must_reach_every_fold(churn, command):
    table = churn["train"]
    table[(table.left == "no") | ((table.left == "yes").cumsum() <= 3)].to_csv(
        "rare.csv", index=False
    )
    job = "sweep train boost rare.csv --trees 3"
    assert "only 3 of the 5 folds" in command(job, status=2)
    assert command(job + " --folds 3")["metric"] == "auc"
    assert command(job + " --metric log-loss")["best"]


def test_a_run_that_lacked_memory_is_repeated_with_more(churn, command):
    job = "sweep train tsetlin train.csv --epochs 1 --vary clauses=2,20000 --folds 2"
    assert command(job + " --memory 2M --checkpoint run -o best.h5")["runs"]["failed"] == 2
    found = command("resume run --memory 1G --team 2", ranks=2)
    assert found["runs"]["failed"] == 0 and found["digest"] == command(job)["digest"]


def test_a_sweep_of_files_moves_with_its_folder(churn, command):
    Path("old").mkdir()
    for name, table in churn.items():
        table.to_csv(f"old/{name}.csv", index=False)
    job = (
        "sweep train tree {0}/test.csv --vary data={0}/train.csv,{0}/valid.csv --checkpoint {0}/run"
    )
    command(job.format("old") + " --max-time 1e-6", status=75)
    Path("old").rename("new")
    found = command("resume new/run")
    assert [one["options"]["data"] for one in found["trials"]] == ["train.csv", "valid.csv"]
    assert command(job.format("new"))["digest"] == found["digest"]


def test_losses_are_compared_only_with_their_like(churn, command):
    job = "sweep train boost train.csv --label charges --trees 5 --loss quantile --vary "
    assert command(job + "max-depth=2,3")["metric"] == "loss"
    assert command(job + "quantile=0.5,0.99")["best"]["options"] == {"quantile": 0.5}


def test_held_out_rows_are_in_no_fold(churn, command):
    job = "sweep train tree train.csv --vary max-depth=2,3 --seeds 1:2 --holdout 0.5"
    found = command(job)
    assert found["refit"]["rows"] == {"training": 1000, "holdout": 1000}
    counts = [200 * run["metrics"]["accuracy"] for run in found["trials"][0]["runs"]]
    assert len(counts) == 10 and counts == approx(np.round(counts))


def test_a_random_sample(churn, command):
    Path("job.toml").write_text("""
        command = "train boost"
        data = "train.csv"
        trees = 3
        [sweep]
        random = 40
        folds = 1
        metric = "log-loss"
        [sweep.vary]
        learning-rate = "0.001:1:log"
        max-depth = "2:4"
        class-weights = ["default", "no=1,yes=3"]
        """)
    found = command("run job.toml")
    options = pd.DataFrame([one["options"] for one in found["trials"]])
    assert list(options) == ["learning-rate", "max-depth", "class-weights"]
    assert len(options.drop_duplicates()) == 40 and set(options["max-depth"]) == {2, 3, 4}
    assert 0.001 <= options["learning-rate"].min() < options["learning-rate"].median() < 0.2
    assert found["best"]["mean"] == min(
        one["metrics"]["log_loss"]["mean"] for one in found["trials"]
    )
    assert command("sweep job.toml", ranks=2)["digest"] == found["digest"]
    assert (
        command("sweep job.toml --seed 2")["trials"][0]["options"] != found["trials"][0]["options"]
    )
    few = command("sweep job.toml --vary max-depth=1:6 --random 4")["trials"]
    assert len({one["options"]["max-depth"] for one in few}) == 4


def test_proofs_and_their_inputs(command):
    for radius in 1, 2, 3:
        Path(f"disc{radius}.mbx").write_text(
            f"variables x in [-3,3]; y in [-3,3]; constraints x^2+y^2 <= {radius}^2; end")
    job = ("sweep invert --vary problem=disc1.mbx,disc2.mbx,disc3.mbx --vary gap=0.01,0.001 "
           "--checkpoint run")
    found = command(job, ranks=2)
    assert found["best"] is None
    for trial in found["trials"]:
        run, options = trial["runs"][0], trial["options"]
        area = np.pi * int(options["problem"][4]) ** 2
        assert run["metrics"]["volume.lower"] <= area <= run["metrics"]["volume.upper"]
        assert (
            run["digest"]
            == command(f"invert {options['problem']} --gap {options['gap']}")["digest"]
        )
    assert "volume.lower" in command(job + " --highest area", status=2)
    best = command(job + " --highest volume.lower -o best.h5")
    assert best["best"]["options"] == {"problem": "disc3.mbx", "gap": 0.001}
    assert command("info best.h5")["digest"] == found["trials"][-1]["runs"][0]["digest"]
    Path("disc1.mbx").write_text(Path("disc2.mbx").read_text())
    assert "has changed" in command(job, status=2)


def test_a_list_of_vigilances_takes_a_pipe_and_writes_lost_files_again(
    churn, command, shell, build
):
    job = "train art train.csv --vigilance 0.5,0.7 -o art.h5 --checkpoint run"
    found = command(job, ranks=2)
    piped = shell("sh", "-c", f"cat train.csv | {build}/tessera train art - --vigilance 0.5,0.7")
    assert found["digest"] in piped
    Path("art-0.5.h5").unlink()
    assert command(job)["sweep"] == found["sweep"]
    assert command("info art-0.5.h5")["digest"] == found["sweep"][0]["digest"]


@pytest.mark.parametrize(("flags", "cause"), [
    ("--vary max-dept=2,3", "is it 'max-depth'"),
    ("--vary max-depth", "an option and its values"),
    ("--vary max-depth=2,x", "--max-depth must be"),
    ("--vary max-depth=2,2", "twice"),
    ("--vary l2=1:10", "needs --random"),
    ("--vary l2=0:10:log --random 3", "LO above 0"),
    ("--vary test=valid.csv,test.csv", "cannot be varied"),
    ("--group nobody", "--group: train.csv has no column 'nobody'"),
    ("--group contract", "cannot fill 5 folds"),
    ("--metric rmse", "not for classification"),
    ("--group left", "--group left names the label"),
    ("--table train.csv", "--table train.csv would replace an input"),
    ("--plot plot.pdf", "must end in .svg or .png"),
    ("--test absent.csv", "absent.csv"),
])
def test_refusals(churn, command, flags, cause):
    assert cause in command(f"sweep train boost train.csv {flags}", status=2)
