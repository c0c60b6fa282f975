"""One program loads the MPI of whichever launcher starts it, and none without a launcher."""

import json
import shutil

import pytest

JOBS = [
    "invert {source}/datasets/vertebral-6-30-2.onnx --domain=-1:1 --where y0>=0.8 --gap 0.01",
    "train boost rows.csv --trees 5 --holdout 0.2",
    "train tree rows.csv",
    "train tsetlin rows.csv --clauses 20 --epochs 2",
    "sweep train tree rows.csv --vary max-depth=2,3",
]


@pytest.fixture
def mpich(command):
    if not shutil.which("mpirun.mpich") or "MPICH" not in command("doctor")["build"]["mpi"]:
        pytest.skip("it needs Debian's mpich and libmpich-dev")
    return "mpirun.mpich"


def test_no_mpi_is_loaded_without_a_launcher(shell, build):
    loaded = shell("sh", "-c", f"LD_DEBUG=files {build}/tessera doctor 2>&1")
    assert "libhdf5" in loaded
    assert "libmpi" not in loaded


def test_mpich_passes_the_self_test(shell, build, mpich):
    printed = shell("sh", "-c", f"{mpich} -n 3 {build}/tessera doctor --json 2>&1")
    found = json.loads(printed)
    assert found["build"]["mpi"].startswith("MPICH")
    assert found["ranks"] == 3
    assert all(test["passed"] for test in found["tests"])


def test_ranks_share_their_node_even_if_mpi_takes_them_for_remote(shell, build, mpich):
    def binding(*settings):
        printed = shell("env", *settings, mpich, "-n", "2", build / "tessera", "doctor", "--json")
        return json.loads(printed)["binding"]

    assert binding("MPIR_CVAR_NOLOCAL=1") == binding()


@pytest.mark.parametrize("job", JOBS)
def test_mpich_gives_the_digest_of_one_rank(shell, command, source, build, mpich, job):
    command("generate classification --rows 3000 --classes 3 -o rows.csv")
    job = job.format(source=source)
    ranks = json.loads(shell(mpich, "-n", "3", build / "tessera", *job.split(), "--json"))
    assert ranks["ranks"] == 3
    assert ranks["digest"] == command(job)["digest"]


def test_bad_input_under_mpich_is_told_once(shell, build, mpich):
    told = shell(mpich, "-n", "2", build / "tessera", "train", "tree", "absent.csv", status=2)
    assert told.count("absent.csv") == 1


def test_another_mpis_library_is_refused_as_each_rank_would_run_alone(shell, build, mpich):
    wrong = ["env", "TESSERA_MPI_LIBRARY=libmpich.so.12"]
    told = shell("mpirun", "-n", "2", *wrong, build / "tessera", "doctor", status=2)
    assert "the launcher started 2 ranks, but MPICH" in told


def test_a_library_that_cannot_be_loaded_is_named(shell, build):
    absent = ["env", "TESSERA_MPI_LIBRARY=absent.so"]
    told = shell("mpirun", "-n", "1", *absent, build / "tessera", "doctor", status=2)
    assert "TESSERA_MPI_LIBRARY cannot be loaded: absent.so" in told
