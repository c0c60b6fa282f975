"""A resumed job repeats little, and its checkpoint shows all the progress that it has made."""

import os
import re
import shutil
import signal
from pathlib import Path

import h5py
import pytest

SLOWLY = "--threads 1 --device cpu"  # A GPU would end these jobs before they can be stopped.


@pytest.mark.parametrize("job", ["train boost rows.csv --trees 60 --holdout 0.1 --patience 50",
                                 "train forest rows.csv --trees 30 --holdout 0.1"])
def test_a_resumed_ensemble_takes_its_scores_from_the_checkpoint(
        rows, command, start, until, manifests, job):
    def is_the_same(result):
        return all(result[key] == value for key, value in expected.items()
                   if key == "digest" or "accuracy" in key or "loss" in key)

    expected = command(job)
    stopped = start(f"{job} {SLOWLY} --checkpoint run --checkpoint-every 0.02")
    until(lambda: any(Path("run").glob("segments/*.log")), stopped)
    saved = manifests("run")[-1]
    until(lambda: manifests("run")[0] > saved, stopped)
    stopped.terminate()
    assert stopped.wait() == 75
    with h5py.File(manifests("run")[-1].with_name("shard-00000.h5")) as shard:
        assert len(shard["scores"]) == len(shard["score_rows"]) >= expected["rows"]["training"]
    shutil.copytree("run", "copy")
    assert is_the_same(command("resume run"))
    assert start("resume copy", "mpirun", "-n", "3").wait() == 0
    assert is_the_same(command("info copy"))


@pytest.mark.parametrize("kind", ["boost", "forest", "tree", "art --vigilance 0.5,0.6", "tsetlin"])
def test_a_stop_never_makes_a_finished_checkpoint_unfinished(rows, command, start, kind):
    size = {"boost": "--trees 20", "forest": "--trees 5", "tsetlin": "--epochs 1"}.get(kind, "")
    digest = command(f"train {kind} rows.csv {size} --checkpoint run")["digest"]
    assert start("resume run --max-time 1e-9").wait() in (0, 75)
    kept = command("info run")
    assert kept["finished"] and kept["digest"] == digest


def test_a_finished_ensemble_gives_its_model_in_one_step(rows, command):
    first = command("train boost rows.csv --trees 40 --patience 2 --checkpoint run -o first.h5")
    again = command("resume run --max-time 1e-9 -o again.h5")
    assert again["seconds"]["weigh"] == 0
    assert again["digest"] == first["digest"]
    assert (command("predict again.h5 rows.csv --votes")["digest"]
            == command("predict first.h5 rows.csv --votes")["digest"])


@pytest.mark.parametrize("job", ["train mlp rows.csv --hidden 256,256 --epochs 1",
                                 "train mlp rows.csv --hidden 20 --optimizer lm --epochs 1"])
def test_each_step_within_an_epoch_counts_as_progress(rows, command, start, newest, job):
    progress = [0]
    while start(f"{job} {SLOWLY} --checkpoint run --max-time 1e-9").wait() == 75:
        progress.append(newest("run", "settings")["progress"])
        assert progress[-1] > progress[-2]
    assert len(progress) > 2
    assert command("info run")["digest"] == command(f"{job} --threads 1")["digest"]


def test_a_forests_unfinished_trees_move_to_any_ranks(command, start, until, manifests):
    def searched_nodes():
        """Of each unfinished tree."""
        found = {}
        for path in manifests("run")[-1].parent.glob("shard-*.h5"):
            with h5py.File(path) as file:
                groups = [file, *(one for one in file.values() if isinstance(one, h5py.Group))]
                for shard in (one for one in groups if "nodes" in one):
                    trees = shard["tree_numbers"][:].ravel().tolist()
                    for parent in shard["nodes"][:, 0].astype("int64").tolist():
                        trees += [trees[parent]] if parent >= 0 else []
                    for tree, is_open in zip(trees, shard["nodes"][:, 3], strict=True):
                        found[tree] = found.get(tree, 0) + int(is_open == 0)
        return found

    command("generate classification --rows 300000 --features 40 --noise 0.3 -o rows.h5")
    job = f"train forest rows.h5 --trees 28 {SLOWLY}"
    before, moves = {}, 0
    saving = job + " --checkpoint run --checkpoint-every 1e-9 --at-once 4"
    for ranks in "3", "1", "5":
        last = max((int(path.parent.name[-6:]) for path in manifests("run")), default=0)
        running = start(saving, "mpirun", "-n", ranks)
        later = Path(f"run/checkpoint-{last + 6:06}/manifest.h5")
        until(lambda later=later: any(path >= later for path in manifests("run")), running)
        # Some builds of mpirun do not forward the signal, so it goes to a rank.
        os.kill(int(re.search(r"process (\d+)", Path("run/claim").read_text())[1]), signal.SIGUSR1)
        assert running.wait() == 75
        now = searched_nodes()
        lost = {tree for tree, count in before.items() if now.get(tree, -1) < count}
        assert all(tree < command("info run")["trees"] for tree in lost)
        before, moves = now, moves + len(now.keys() & before.keys())
    assert moves > 0
    assert command("resume run")["digest"] == command(job)["digest"]
