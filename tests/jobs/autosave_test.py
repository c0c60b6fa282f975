"""A job that is given no checkpoint folder saves itself, and never fails for that."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
import tessera

AUTOSAVES = "tessera-*.checkpoint"
OFTEN = "--checkpoint-every 0.02 --threads 1"
BOOST = "train boost rows.csv --trees 150"
PAVING = "invert --where sin(x*y)+cos(x+y)<=0.3 --domain=-9:9 --eps 5e-4 --store all"


def result_of(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return json.loads(out), err


@pytest.mark.parametrize("job", [BOOST, PAVING])
def test_the_same_command_resumes_a_killed_job_and_leaves_no_folder(
        rows, command, start, until, manifests, job):
    expected = command(f"{job} -o unbroken.h5")["digest"]
    killed = start(f"{job} {OFTEN} -o made.h5")
    until(lambda: len(manifests(AUTOSAVES)) > 1, killed)
    killed.kill()
    killed.wait()
    [folder] = Path().glob(AUTOSAVES)
    assert job.split()[0] in folder.name
    assert "resuming" not in result_of(start(f"{job} --no-autosave -o fresh.h5"))[1]
    result, notices = result_of(start(f"{job} -o made.h5", "mpirun", "-n", "2"))
    assert "resuming" in notices and result["digest"] == expected
    assert sorted(path.name for path in Path().iterdir()) == [
        "fresh.h5", "made.h5", "rows.csv", "unbroken.h5"]


def test_stopped_runs_of_a_job_share_a_folder_and_other_jobs_do_not(rows, command, newest):
    job = f"{PAVING.removesuffix(' --store all')} --threads 1 --max-time 1e-9"
    progress = []
    for _ in range(4):
        command(job, status=75)
        [folder] = Path().glob(AUTOSAVES)
        progress.append(newest(folder.name, "settings")["progress"])
    assert progress == sorted(progress) and progress[0] < progress[-1]
    command(job.replace("0.3", "0.4"), status=75)
    assert len(list(Path().glob(AUTOSAVES))) == 2
    assert command(f"resume {folder}")["finished"] and not folder.exists()


def test_a_changed_input_is_another_job(rows, command, start):
    command(f"{BOOST} --max-time 0.2", status=75)
    command("generate classification --rows 100 -o rows.csv")
    assert "resuming" not in result_of(start(BOOST))[1]


@pytest.mark.parametrize("job", [BOOST, PAVING])
def test_a_twin_of_a_live_job_runs_unsaved(rows, start, until, manifests, job):
    first = start(f"{job} {OFTEN} -o first.h5")
    until(lambda: manifests(AUTOSAVES), first)
    first.send_signal(signal.SIGSTOP)
    twin, notices = result_of(start(f"{job} {OFTEN} -o twin.h5"))
    assert "not saved" in notices and "resuming" not in notices
    first.send_signal(signal.SIGCONT)
    assert result_of(first)[0]["digest"] == twin["digest"]
    assert not list(Path().glob(AUTOSAVES))


def test_a_job_on_a_pipe_runs_unsaved(rows, start):
    with subprocess.Popen(["cat", "rows.csv"], stdout=subprocess.PIPE) as pipe:
        _, notices = result_of(start("train tree - --checkpoint-every 1e-6", stdin=pipe.stdout))
    assert notices.count("not saved") == 1 and not list(Path().glob(AUTOSAVES))


def test_a_damaged_or_deleted_autosave_fails_no_job(rows, command, shell, start, until, manifests):
    expected = command(BOOST)["digest"]
    command(f"{BOOST} --max-time 0.2", status=75)
    manifests(AUTOSAVES)[0].write_bytes(b"")
    result, notices = result_of(start(BOOST))
    assert "not saved" in notices and result["digest"] == expected

    [folder] = Path().glob(AUTOSAVES)
    shell("rm", "-r", folder)
    job = start(f"{BOOST} {OFTEN}")
    until(lambda: manifests(AUTOSAVES), job)
    job.send_signal(signal.SIGSTOP)
    shell("rm", "-r", folder)
    job.send_signal(signal.SIGCONT)
    result, notices = result_of(job)
    assert "not saved" in notices and result["digest"] == expected


@pytest.mark.parametrize("disk", ["ro", "size=16k", "size=200k"])
@pytest.mark.parametrize("ranks", [[], ["mpirun", "-n", "2"]])
def test_an_unwritable_folder_fails_no_job(rows, command, shell, start, mounts, disk, ranks):
    Path("disk").mkdir()
    shell(*mounts, "mount", "-t", "tmpfs", "-o", disk, "none", "disk")
    for job in BOOST, "train tsetlin rows.csv --clauses 400 --epochs 2":
        result, notices = result_of(start(f"{job} {OFTEN}".replace("rows", "../rows"),
                                          *mounts, "env", "--chdir=disk", *ranks))
        assert result["digest"] == command(job)["digest"]
        assert "not saved" in notices or (disk == "size=200k" and job != BOOST)
        assert shell(*mounts, "ls", "-A", "disk") == ""


def test_a_time_limit_fails_no_job_in_a_read_only_folder(rows, start, shell, mounts):
    Path("disk").mkdir()
    shell(*mounts, "mount", "-t", "tmpfs", "-o", "ro", "none", "disk")
    job = start("train tree ../rows.csv --max-depth 2 --max-time 100",
                *mounts, "env", "--chdir=disk")
    assert result_of(job)[0]["finished"]


def test_python_saves_only_when_asked(shell):
    problem = {"where": "sin(x*y)+cos(x+y)<=0.3", "domain": "-9:9", "gap": 1e-6, "max_time": 1e-9}
    for asked, folders in ({}, 0), ({"checkpoint_every": 60}, 1):
        with pytest.raises(tessera.Stopped):
            tessera.invert(**problem, **asked)
        assert len(list(Path().iterdir())) == len(list(Path().glob(AUTOSAVES))) == folders
