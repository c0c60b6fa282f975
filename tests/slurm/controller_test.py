"""`attend` with stand-ins for Slurm's commands, whose controller fails to answer when told to."""

import os
from pathlib import Path

import pytest

# Each logs its call, and fails or hangs while the file NAME.fails counts down.
STAND_IN = """#!/bin/bash
name=$(basename "$0")
if [[ -s $name.fails ]] && (($(<"$name.fails") > 0)); then
  echo $(($(<"$name.fails") - 1)) >"$name.fails"
  [[ ! -e hangs ]] || exec sleep 600
  echo "error: Socket timed out on send/recv operation" >&2
  exit 1
fi
echo "$name $*" >>calls
case $name in
squeue)
  echo "RUNNING|0:$((LIMIT - $(date +%s) + STARTED))|$REQUEUE|0|N/A|None|$SLURM_JOB_ID|"
  [[ ! -e squeue.later ]] || mv squeue.later squeue.fails ;;
sbatch) echo 2 ;;
esac
"""
ENDLESS = "invert --where sin(x*y)+cos(x+y)<=z --domain=-9:9 --gap 1e-12 --threads 1"
FOR_EVER = 1000


@pytest.fixture
def attend(start, shell, build):
    """Gives what `attend` says, and the calls that came through. The job must be going on."""
    for name in "squeue", "scontrol", "sbatch", "scancel":
        Path(name).write_text(STAND_IN)
        Path(name).chmod(0o755)

    def run(failures, job=ENDLESS, requeue=1, limit=30, warning=28, launcher=""):
        for name, count in failures.items():
            Path(name).write_text(str(count))
        Path("job.sbatch").write_text(f"#!/bin/bash\n#SBATCH --time=0:{limit}\n")
        # The last word, which `start` adds, goes to the job.
        attendant = start(
            f"attend --checkpoint run --script job.sbatch --warning {warning} -- "
            f"{launcher} {build}/tessera {job} --checkpoint run",
            "env", f"PATH={os.getcwd()}:{os.environ['PATH']}", "SLURM_JOB_ID=1", f"LIMIT={limit}",
            f"REQUEUE={requeue}", "STARTED=" + shell("date", "+%s").strip())
        said = attendant.communicate(timeout=120)[1]
        assert attendant.returncode == 75, said
        return said, Path("calls").read_text()

    return run


@pytest.mark.parametrize("failures", [
    {"squeue.later": FOR_EVER},
    {"squeue.later": FOR_EVER, "hangs": 1},
    {"squeue.later": 2, "scontrol.fails": 2},
])
def test_a_job_is_saved_and_requeued_though_the_controller_is_busy(attend, command, failures):
    said, calls = attend(failures)
    assert "the time limit is near" in said and "scontrol requeue 1" in calls
    assert command("info run")["boxes_evaluated"] > 0


def test_a_job_keeps_to_its_scripts_limit_if_the_controller_never_answers(attend):
    said, calls = attend({"squeue.fails": FOR_EVER}, limit=40, warning=30)
    assert "the time limit is near" in said and "scontrol requeue 1" in calls


def test_a_launcher_that_outlasts_its_job_is_killed_and_the_job_requeued(attend):
    said, calls = attend({}, job=ENDLESS + " --max-time 1", limit=3000, warning=10,
                         launcher="""sh -c '"$@"; exec sleep 600' sh""")
    assert "its launcher has not" in said and "scontrol requeue 1" in calls


def test_a_chain_outlasts_failed_calls(attend):
    said, calls = attend({"sbatch.fails": 2, "squeue.later": FOR_EVER}, requeue=0)
    assert "goes on as job 2" in said and calls.count("--dependency") == 1
    assert "scancel" not in calls


def test_a_network_that_is_stopped_within_its_first_epoch_is_requeued(attend, command):
    command("generate classification --rows 200000 --features 4 -o rows.csv")
    said, _ = attend({}, "train mlp rows.csv --hidden 2000,2000 --threads 1 --device cpu",
                     warning=25)
    assert "the job is requeued" in said and command("info run")["epochs"] == 0
