"""Runs the command and other programs as a user would, each with a time limit."""

import json
import os
import shlex
import subprocess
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
def command(shell):
    """Gives the JSON of a line of the command's, or with a status its message."""

    def run(line, status=0):
        printed = shell(BUILD / "tessera", *shlex.split(line), "--json", status=status)
        return json.loads(printed) if status == 0 else printed

    return run
