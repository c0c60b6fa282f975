"""Long set inversions: little repeated work, bounds at any time, tighter goals, and storing."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

SHARE = 0.91330, 0.91338  # The bundled network's, from 25 million quasi-random points.


def record(folder, name):
    with h5py.File(max(Path(folder).glob("checkpoint-*/manifest.h5"))) as manifest:
        return json.loads(manifest.attrs[name])


def boxes_in(path):
    """The count and a sum of hashes of each table's boxes, which must fill the domain."""
    found, volume = [], 0
    with h5py.File(path) as paving:
        for table in "inner", "outer", "boundary":
            codes = paving[table][:].astype(np.uint64) << np.uint64(52 - paving.attrs["cell_bits"])
            volume += np.prod((codes & -codes) / 2.0**51, axis=1).sum()
            hashes = np.zeros(len(codes), np.uint64)
            for side in codes.T:
                hashes = (hashes ^ hashes >> np.uint64(29) ^ side) * np.uint64(0x9E3779B97F4A7C15)
            found.append((len(codes), int(hashes.sum())))
    assert volume == pytest.approx(1, abs=1e-12)
    return found


@pytest.mark.parametrize("goal", ["--gap 5e-3", "--gap 1.7e-3", "--relative-gap 9e-4"])
def test_a_search_evaluates_little_more_than_its_last_paving(command, network, goal):
    result = command(f"{network} {goal}")
    assert result["boxes_evaluated"] < 1.1 * 2 * sum(result["boxes"].values())
    assert result["relative_gap" if "relative" in goal else "gap"] > 0.8 * float(goal.split()[1])
    assert result["reached"]


def test_a_finished_job_goes_on_to_the_result_of_a_fresh_one(command, network):
    fresh = command(f"{network} --gap 1e-3 -o fresh.h5")
    command(f"{network} --gap 1e-2 --checkpoint run -o run.h5")
    command(f"{network} --gap 2e-3 --checkpoint run -o run.h5", ranks=3)
    tightened = command("resume run --gap 1e-3 --memory 8M", ranks=2)
    for key in "digest", "volume", "boxes", "stored":
        assert tightened[key] == fresh[key]
    assert tightened["boxes_evaluated"] <= 1.3 * fresh["boxes_evaluated"]
    assert boxes_in("run.h5") == boxes_in("fresh.h5")
    assert command("resume run")["digest"] == fresh["digest"]


@pytest.mark.parametrize(
    ("first", "change", "last"),
    [
        ("--eps 0.01", "--eps 3e-4", "--eps 3e-4"),
        ("--eps 0.01", "--gap 1e-9", "--gap 1e-9"),
        ("--gap 1e-9", "--relative-gap 1e-9", "--relative-gap 1e-9"),
        ("--gap 1e-9 --max-depth 6", "--max-depth 30", "--gap 1e-9 --max-depth 30"),
        ("--gap 1e-9", "--verdict --list 2", "--gap 1e-9 --verdict --list 2"),
        ("--eps 0.1 --strategy grid", "--eps 0.02", "--eps 0.02 --strategy grid"),
    ],
)
def test_any_goal_may_tighten(command, source, first, change, last):
    job = f"invert {source}/datasets/griewank.mbx"
    command(f"{job} {first} --checkpoint run")
    tightened, fresh = command(f"resume run {change}"), command(f"{job} {last}")
    for key in "digest", "volume", "ending", "witness", "largest":
        assert tightened.get(key) == fresh.get(key)


@pytest.mark.parametrize(
    "change", ["--gap 0.02", "--relative-gap 0.5", "--eps 0.5", "--patience 10"]
)
def test_a_looser_goal_is_refused_and_nothing_is_lost(command, network, change):
    finished = command(f"{network} --gap 0.01 --checkpoint run")
    assert "tighter goal" in command(f"resume run {change}", status=2)
    assert command("resume run")["digest"] == finished["digest"]


def test_a_goal_near_the_rounding_of_single_precision_is_reached(command, write_network):
    random = np.random.default_rng(1)
    write_network(
        "net.onnx",
        [
            (random.normal(0, 1, shape), random.normal(0, 0.3, shape[1]))
            for shape in ((2, 10), (10, 1))
        ],
        "Tanh",
    )
    job = "invert net.onnx --domain=-1:1 --where 'y0 >= 0'"
    assert command(f"{job} --gap 1e-3 --checkpoint run")["precision"] == "single"
    result = command("resume run --gap 1e-8")
    assert result["reached"] and result["gap"] > 0 and result["boxes_evaluated"] < 1e6
    assert result["digest"] == command(f"{job} --gap 1e-8")["digest"]


def test_an_autosave_that_was_tightened_fails_no_job(command, network, start):
    job = f"{network} --gap 0.01"
    folder = json.loads(start(f"{job} --max-time 1e-9").communicate()[0])["checkpoint"]
    tightened = command(f"resume {folder} --gap 0.005")
    assert command(job)["gap"] > 0.005
    assert command(f"info {folder}")["digest"] == tightened["digest"]


def test_each_stop_reports_the_bounds_of_the_last_or_tighter_ones(command, network, start):
    job, bounds = f"{network} --gap 5e-4 --threads 1 --checkpoint run", [(0, 1)]
    for line in job, "resume run", "resume run --gap 4e-4", "resume run", "resume run":
        stopped = start(f"{line} --max-time 1 --device cpu")
        share = json.loads(stopped.communicate()[0])["share"]
        if stopped.returncode == 0:
            continue
        assert (
            bounds[-1][0] <= share["lower"] <= SHARE[1]
            and SHARE[0] <= share["upper"] <= bounds[-1][1]
        )
        assert command("info run")["share"] == share
        bounds.append((share["lower"], share["upper"]))
    assert command("resume run")["digest"] == command(f"{network} --gap 4e-4")["digest"]
    # The last sweep alone takes the gap through many values.
    gaps = {upper - lower for _, lower, upper in record("run", "state")["anytime"]["history"]}
    assert sum(gap < 2e-3 for gap in gaps) > 10

    command("plot run")
    assert "seconds of search" in Path("run/gap.svg").read_text()
    command("report run")
    assert "seconds of search" in Path("run/report.html").read_text()


@pytest.mark.parametrize("store", ["all", "depth:14", "depth:23", "auto"])
def test_a_finished_job_stores_what_a_fresh_one_would(command, network, store):
    fresh = command(f"{network} --gap 2e-3 --store {store} -o fresh.h5")
    command(f"{network} --gap 2e-3 --checkpoint run")
    again = command(f"resume run --store {store} -o run.h5", ranks=3)
    assert again["boxes_evaluated"] == fresh["boxes_evaluated"]
    assert boxes_in("run.h5") == boxes_in("fresh.h5")
    assert sum(count for count, _ in boxes_in("run.h5")) == again["stored"]["boxes"]


def test_a_join_goes_on_where_it_stopped_or_starts_again_if_its_draft_is_lost(
    command, start, source
):
    job = f"invert {source}/datasets/griewank.mbx --eps 3e-5 --store all -o run.h5 --checkpoint run"
    command(job)
    expected = boxes_in("run.h5")
    Path("run.h5").unlink()
    # The checkpoint before the last is from the start of the join. Each run then copies one wave.
    shutil.rmtree(max(Path("run").glob("checkpoint-*")))
    copied = [0]
    while len(copied) < 3:
        stopped = start("resume run --max-time 1e-9 --checkpoint-every 1e-9")
        assert stopped.wait() == 75
        copied.append(record("run", "state")["stored"]["join"]["segments"])
        assert copied[-1] > copied[-2]
    shutil.copytree("run", "kept")
    command("resume run", ranks=3)
    assert boxes_in("run.h5") == expected
    assert not list(Path().glob("*.partial"))

    shutil.rmtree("run")
    Path("kept").rename("run")
    command("resume run", ranks=2)
    assert boxes_in("run.h5") == expected


def test_files_and_manifest_grow_with_neither_ranks_nor_checkpoints(command, source):
    command(
        f"invert {source}/datasets/griewank.mbx --eps 1e-4 --store all -o run.h5 "
        "--checkpoint run --checkpoint-every 1e-9",
        ranks=5,
    )
    info = command("info run")
    assert info["number"] > 30 and info["ranks"] == 5
    # Two checkpoints have a manifest and a file of shards each, and they share a log.
    files = [path for path in Path("run").rglob("*") if path.is_file()]
    assert len(files) == 5
    assert max(path.stat().st_size for path in files if path.name == "manifest.h5") < 200_000
    assert sum(count for count, _ in boxes_in("run.h5")) == sum(info["boxes"].values())


def test_each_node_has_one_file_of_shards_and_one_log(command, start, source):
    if subprocess.run(["unshare", "--uts", "true"], capture_output=True).returncode != 0:
        pytest.skip("it needs root's right to give a process its own host name")
    # In place of ssh, this starts Open MPI's daemon here, under the other host's name.
    agent = Path("agent").resolve()
    agent.write_text('#!/bin/sh\nexec unshare --uts sh -c "hostname $1; $(shift; echo "$@")"\n')
    agent.chmod(0o755)

    settings = {"plm": "rsh", "plm_rsh_agent": agent, "plm_rsh_no_tree_spawn": "1",
                "btl": "self,tcp", "btl_tcp_if_include": "lo", "if_base_do_not_resolve": "1"}
    launcher = ["mpirun", *(word for pair in settings.items() for word in ("--mca", *pair)),
                "--map-by", "node", "--host"]

    def on_nodes(hosts, line):
        job = start(line, *launcher, hosts)
        said = job.communicate(timeout=300)
        assert job.returncode == 0, said
        return json.loads(said[0])

    job = f"invert {source}/datasets/griewank.mbx --store all --threads 1"
    command(f"{job} --eps 1e-4 -o alone.h5")
    expected = boxes_in("alone.h5")
    # A node that ends without boxes has no shard, and that depends on the timing of the thefts.
    for run in (f"run{attempt}" for attempt in range(10)):
        on_nodes("one:2,two:2", f"{job} --eps 1e-4 -o {run}.h5 --checkpoint {run}")
        # The ranks alternate between the nodes.
        nodes = [{rank % 2 for rank in shard["ranks"]} for shard in record(run, "shards")]
        assert nodes in ([{0}], [{1}], [{0}, {1}])
        segments = record(run, "segments")
        assert boxes_in(f"{run}.h5") == expected
        command(f"resume {run} -o again.h5", ranks=3)
        assert boxes_in("again.h5") == expected
        if len(nodes) == 2:
            break
    assert nodes == [{0}, {1}]
    assert len(segments) == 2


def test_a_stop_during_the_set_up_of_a_large_network_leaves_a_job_that_resumes(
    command, start, write_network
):
    random = np.random.default_rng(0)
    sizes = [2, 4000, 4000, 1]
    write_network(
        "large.onnx",
        [
            (random.normal(0, m**-0.5, (m, n)), random.normal(0, 0.1, n))
            for m, n in zip(sizes, sizes[1:], strict=False)
        ],
        "Relu",
    )
    job = "invert large.onnx --domain=-1:1 --where 'y0 >= 0' --gap 0.9"
    stopped = start(f"{job} --checkpoint run --max-time 1e-9")
    assert json.loads(stopped.communicate()[0])["finished"] is False
    assert stopped.returncode == 75 and command("info run")["finished"] is False
    assert command("resume run")["digest"] == command(job)["digest"]
