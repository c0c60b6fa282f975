"""Runs the command and other programs as a user would, each with a time limit."""

import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("TESSERA_BUILD", SOURCE / "build")).resolve()

# More ranks than cores, on shared memory and loopback alone.
FOR_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


@pytest.fixture
def source():
    return SOURCE


@pytest.fixture
def build():
    return BUILD


@pytest.fixture
def build_folder():
    """For the tests that install from it. TESSERA_BUILD may also be a wheel's folder."""
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip("it needs CMake's build folder")
    return BUILD


@pytest.fixture
def data():
    if not os.environ.get("TESSERA_TEST_DATA"):
        pytest.skip("TESSERA_TEST_DATA is not set")
    return Path(os.environ["TESSERA_TEST_DATA"])


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Gives a program's output. It and the test work in a folder of their own."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        done = subprocess.run(
            words, env={**os.environ, **FOR_MPI}, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == status, f"{words}\n{done.stdout}{done.stderr}"
        return done.stdout if status == 0 else done.stderr

    return run


@pytest.fixture
def start(shell):
    """Starts a line of the command's in the background. What still runs at the end is killed."""
    started = []

    def launch(line, *before, **more):
        started.append(subprocess.Popen(
            [*before, BUILD / "tessera", *shlex.split(line), "--json"], text=True,
            env={**os.environ, **FOR_MPI}, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **more))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def until():
    """Waits for a condition, which must come before any of the processes ends."""

    def wait(condition, *processes):
        deadline = time.monotonic() + 300
        while not condition():
            for process in processes:
                assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.002)

    return wait


@pytest.fixture
def mounts(shell):
    """The words that run a program with this test's own mounts, in the test's folder."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("it needs root's right to make a mount namespace")
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", "echo; exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt", "env", f"--chdir={os.getcwd()}"]


@pytest.fixture
def command(shell):
    """Gives the JSON of a line of the command's, or with a status its message."""

    def run(line, status=0, ranks=1):
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        printed = shell(*launcher, BUILD / "tessera", *shlex.split(line), "--json", status=status)
        return json.loads(printed) if status == 0 else printed

    return run
