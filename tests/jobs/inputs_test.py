"""No result is made of two versions of an input, and no file of two jobs' output."""

import gzip
import json
import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

X = np.random.default_rng(1).random((400, 3))
Y = (X[:, 0] > 0.5).astype(float)


def write_part(rows):
    with h5py.File("data/part.h5", "w") as file:
        file.update({"group/X": rows, "y": Y})


def link(table):
    table.update(X=h5py.ExternalLink("part.h5", "group/X"), y=Y)


def link_of_labels(table):
    table.update(X=X, y=h5py.ExternalLink("part.h5", "y"))


def chain_of_links(table):
    with h5py.File("data/between.h5", "w") as between:
        between["on"] = h5py.ExternalLink("part.h5", "group")
    table.update(there=h5py.ExternalLink("between.h5", "on"), X=h5py.SoftLink("/there/X"), y=Y)


def virtual(table):
    layout = h5py.VirtualLayout(X.shape, X.dtype)
    layout[:] = h5py.VirtualSource("part.h5", "group/X", X.shape)
    table.create_virtual_dataset("X", layout)
    table["y"] = Y


def external_storage(table):
    table.create_dataset("X", X.shape, X.dtype, external=[("data/part.h5", 2048, X.nbytes)])
    table["y"] = Y


@pytest.mark.parametrize("form", [link, link_of_labels, chain_of_links, virtual, external_storage])
def test_a_file_that_a_table_links_to_is_an_input(command, form):
    Path("data").mkdir()
    write_part(X)
    with h5py.File("data/table.h5", "w") as table:
        form(table)
    for part in set(Path("data").iterdir()) - {Path("data/table.h5")}:
        before = part.read_bytes()
        for line in "train tree", "convert":
            assert "would replace an input" in command(f"{line} data/table.h5 -o {part}", status=2)
        assert part.read_bytes() == before
    command("train mlp data/table.h5 --checkpoint run --max-time 1e-9", status=75)
    write_part(X[::-1])
    assert "links to has changed" in command("resume run", status=2)


def test_a_packed_table_may_not_link_to_other_files(command):
    Path("data").mkdir()
    write_part(X)
    with h5py.File("table.h5", "w") as table:
        table.create_dataset("X", X.shape, X.dtype, external=[("data/part.h5", 2048, X.nbytes)])
        table["y"] = Y
    Path("table.h5.gz").write_bytes(gzip.compress(Path("table.h5").read_bytes()))
    assert "unpack" in command("train tree table.h5.gz", status=2)


def test_the_labels_beside_idx_images_are_an_input(command):
    Path("a-images-idx2").write_bytes(bytes([0, 0, 8, 2, 0, 0, 0, 4, 0, 0, 0, 1, 1, 2, 3, 4]))
    Path("a-labels-idx1").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 4, 0, 0, 1, 1]))
    command("train mlp a-images-idx2 --checkpoint run --max-time 1e-9", status=75)
    Path("a-labels-idx1").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 4, 1, 1, 0, 0]))
    assert "has changed" in command("resume run", status=2)


def write_in_place(text):
    with open("rows.csv", "r+") as file:
        file.write(text)


@pytest.fixture
def midway(rows, start, until, manifests):
    """Gives a job that is paused once it has read its rows and saved."""

    def pause(line):
        job = start(f"{line} --threads 1 -o made.h5 --checkpoint run --checkpoint-every 0.02")
        until(lambda: any(path.parent.name > "checkpoint-000004" for path in manifests("run")), job)
        job.send_signal(signal.SIGSTOP)
        return job

    return pause


@pytest.mark.parametrize("line", ["train art rows.csv --epochs 99 --learning-rate 0.01",
                                  "train boost rows.csv --holdout 0.2"])
def test_an_input_that_is_rewritten_stops_the_job(command, midway, line):
    text, expected = Path("rows.csv").read_text(), command(line)["digest"]
    job, times = midway(line), os.stat("rows.csv")
    header, body = text.split("\n", 1)
    write_in_place(header + "\n" + body.replace("7", "3"))
    os.utime("rows.csv", ns=(times.st_atime_ns, times.st_mtime_ns))
    job.send_signal(signal.SIGCONT)
    assert "rows.csv changed during the run" in job.communicate()[1] and job.returncode == 2
    assert not Path("made.h5").exists()
    write_in_place(text)
    assert command("resume run")["digest"] == expected


@pytest.mark.parametrize("harmless", [lambda: os.utime("rows.csv"), lambda: os.remove("rows.csv")])
def test_an_input_that_has_been_read_may_be_touched_or_deleted(command, midway, harmless):
    expected = command("train boost rows.csv")["digest"]
    job = midway("train boost rows.csv")
    harmless()
    job.send_signal(signal.SIGCONT)
    assert json.loads(job.communicate()[0])["digest"] == expected


def test_predictions_are_not_made_of_a_table_that_is_rewritten(rows, command, start, until):
    command("train forest rows.csv --trees 50 -o forest.h5")
    header, body = Path("rows.csv").read_text().split("\n", 1)
    Path("rows.csv").write_text(header + "\n" + body * 10)
    job = start("predict forest.h5 rows.csv --threads 1 -o answers.csv")
    until(lambda: list(Path().glob("answers.csv*.partial")), job)
    write_in_place(header + "\n" + body.replace("7", "3") * 10)
    assert "rows.csv changed" in job.communicate()[1] and not Path("answers.csv").exists()


def test_two_jobs_with_one_output_each_publish_a_whole_file(command, start, until):
    def drafts():
        return list(Path().glob("rows.csv*.partial"))

    jobs = []
    for seed in 1, 2:
        command(f"generate classification --rows 300000 --seed {seed} -o {seed}.csv")
        before = {(path.name, path.stat().st_size > 0) for path in drafts()}
        jobs.append(start(f"generate classification --rows 300000 --seed {seed} -o rows.csv"))
        until(lambda old=before: any(path.stat().st_size > 0 and (path.name, True) not in old
                                     for path in drafts()), jobs[-1])
        jobs[-1].send_signal(signal.SIGSTOP)
    for seed, job in enumerate(jobs, 1):
        job.send_signal(signal.SIGCONT)
        assert job.wait() == 0
        assert Path("rows.csv").read_bytes() == Path(f"{seed}.csv").read_bytes()


def test_a_killed_jobs_draft_is_removed_by_the_next(command, start, until):
    job = start("generate classification --rows 3000000 -o rows.csv")
    until(lambda: list(Path().glob("*.partial")), job)
    job.kill()
    job.wait()
    shutil.copy(next(Path().glob("*.partial")), "rows.csv.mine.partial")
    command("generate classification --rows 3 -o rows.csv")
    assert sorted(os.listdir()) == ["rows.csv", "rows.csv.mine.partial"]


@pytest.mark.parametrize("more, nodes, told", [
    ("", 3, None),
    ("", 4, "only 3 of the 4 ranks can train"),
    ('seeds = "1:5"', 4, None),
    ('seeds = "1:5"', 6, "only 5 of the 6 ranks have work"),
])
def test_idle_ranks_are_told_of_before_a_job_is_queued(rows, start, more, nodes, told):
    Path("job.toml").write_text(
        f'command = "train tsetlin"\ndata = "rows.csv"\n{more}\n[slurm]\nnodes = {nodes}\n')
    submit = start("submit job.toml --dry-run")
    said = submit.communicate(timeout=120)[1]
    assert submit.returncode == 0, said
    assert told in said if told else "ranks" not in said


def test_a_file_of_several_parts_has_one_digest_on_any_ranks_and_each_part_counts(command):
    def recorded(ranks):
        command("train tree rows.h5 -o tree.h5", ranks=ranks)
        with h5py.File("tree.h5") as file:
            return json.loads(file.attrs["job"])["inputs"]

    with h5py.File("rows.h5", "w") as file:
        file.update(X=X, y=Y, notes=np.zeros(140 << 20, np.uint8))
    digests = [recorded(1)]
    assert recorded(2) == digests[0]
    for place in (1, 70 << 20, -1):
        with h5py.File("rows.h5", "r+") as file:
            file["notes"][place] = 1
        assert recorded(2) not in digests
        digests.append(recorded(1))
