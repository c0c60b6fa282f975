"""Jobs on four hosts that reach each other only by TCP."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

FOUR_HOSTS = Path(__file__).with_name("four-hosts")
BOOSTING = "train boost rows.csv --trees 3 --max-depth 7"
JOBS = {
    "inversion": "invert --where sin(x*y)+cos(x+y)<=z --domain=-9:9 --gap 2e-3",
    "tsetlin": "train tsetlin rows.csv --clauses 40 --epochs 2",
    "boosting": BOOSTING,
}

# The job's ranks must end by themselves. mpirun waits for the lost host as long as TCP does.
PARTITION = """
mpirun -n 4 "${@:3}" &
until [[ -f run/checkpoint-000002/manifest.h5 ]]; do kill -0 $! || exit 1; sleep 0.02; done
"$1" link "$2" down
for ((SECONDS = 0; SECONDS < 120; )); do
  pgrep --runstates DRS --exact tessera >/dev/null || exit 0
  sleep 0.1
done
exit 1
"""


@pytest.fixture
def hosts(command, shell):
    """Gives the words that run a program on the first of the hosts."""
    needs = "PATH=$PATH:/usr/sbin; unshare --net ip link"
    if subprocess.run(["sh", "-c", needs], capture_output=True).returncode != 0:
        pytest.skip("it needs iproute2, and root's right to make a network namespace")
    command(
        "generate classification --rows 20000 --features 12 --classes 5 --noise 0.3 -o rows.csv"
    )

    def words(delay=0):
        if delay > 0 and not (shutil.which("wirefilter") and Path("/dev/net/tun").exists()):
            pytest.skip("a delay needs vde-wirefilter and /dev/net/tun")
        return [FOUR_HOSTS, "run", str(delay)]

    return words


@pytest.fixture
def across(hosts, shell, build):
    def run(line, ranks=4, delay=0):
        return json.loads(
            shell(
                *hosts(delay),
                "mpirun",
                "-n",
                str(ranks),
                build / "tessera",
                *shlex.split(line),
                "--json",
            )
        )

    return run


def test_ranks_are_dealt_to_the_hosts(across):
    binding = across("doctor", 5, delay=1)["binding"]
    assert [rank["host"] for rank in binding] == ["host1", "host2", "host3", "host4", "host1"]


@pytest.mark.parametrize("delay", [0, 1])
@pytest.mark.parametrize("job", JOBS)
def test_a_job_has_its_digest_of_one_rank(across, command, job, delay):
    assert across(JOBS[job] + " --threads 1", 7, delay)["digest"] == command(JOBS[job])["digest"]


@pytest.mark.parametrize(
    "job, resources",
    [
        (BOOSTING, "--threads 2"),
        ("train forest rows.csv --trees 3", "--threads 2"),
        ("train tree rows.csv --max-depth 12 --class-weights balanced", "--threads 1"),
        (
            "train tree rows.csv --max-depth 6 --bins 16 --label x1 --task regression",
            "--threads 1 --memory 256K",
        ),
        ("train tree sparse.svm --max-depth 9", "--threads 1"),
    ],
)
def test_trees_are_summed_within_hosts_and_then_across_them(across, command, job, resources):
    Path("sparse.svm").write_text(
        "".join(
            f"{row % 3} {1 + row % 21}:{row % 11} {30 + row * row % 97}:1\n" for row in range(3000)
        )
    )
    assert across(f"{job} {resources}", 10)["digest"] == command(job)["digest"]


@pytest.mark.parametrize(
    "job, lost",
    [
        ("train boost rows.csv --trees 40", "host3"),
        ("invert --where sin(x*y)+cos(x+y)<=z --domain=-9:9 --gap 3e-4", "host1"),
    ],
)
def test_a_partition_ends_the_job_and_it_resumes(hosts, across, command, build, job, lost):
    line = f"{job} --threads 1 --checkpoint run --checkpoint-every 0.05 --rank-timeout 4"
    done = subprocess.run(
        [
            *hosts(),
            "bash",
            "-c",
            PARTITION,
            "bash",
            FOUR_HOSTS,
            lost,
            build / "tessera",
            *shlex.split(line),
        ],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0 and "--rank-timeout" in done.stderr, done.stderr
    assert across("resume run", 3)["digest"] == command(job)["digest"]


def test_doctor_finds_at_least_the_delay_between_hosts(across):
    assert across("doctor", ranks=2, delay=1)["network"]["latency"] >= 0.95e-3
