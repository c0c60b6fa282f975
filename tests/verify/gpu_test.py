"""Graphs and verification give the CPU's digests on a GPU."""

import json
import signal
from pathlib import Path

import pytest
from operators_test import NETWORKS
from splits_test import write_hard_query
from verify_test import essence


@pytest.fixture(autouse=True)
def gpu(command):
    if command("doctor")["device"] != "cuda":
        pytest.skip("there is no GPU")


@pytest.mark.parametrize("name", NETWORKS)
def test_a_graphs_volume(write_graph, command, name):
    write_graph("net.onnx", *NETWORKS[name])
    job = "invert net.onnx --domain=-1:1 --where 'y0 - y1 >= 0.5' --gap 0.002 --device "
    assert command(job + "cuda")["digest"] == command(job + "cpu")["digest"]


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
def test_a_proof_that_splits_neurons(write_graph, write_property, command, activation):
    job = write_hard_query(write_graph, write_property, activation) + " --threads 1 --device "
    expected = essence(command(job + "cpu"))
    assert essence(command(job + "cuda")) == expected
    assert essence(command(job + "cuda --memory 4M")) == expected


def test_a_long_proof_through_nccl_and_a_kill(data, command, shell, build, start, until):
    folder = data / "vnncomp" / "lsnc"
    job = f"verify {folder}/quadrotor2d_state_0.vnnlib.gz"
    job += f" --network {folder}/quadrotor2d_state.onnx.gz"
    digest = command(job + " --device cpu")["digest"]
    job += " --threads 2"  # More threads would leave a network this small on the CPU.

    def rank(host):
        words = [build / "tessera", *job.split(), "--device=cuda", "--json", "--quiet"]
        return ["-n", "1", "env", f"NCCL_HOSTID={host}", *words]

    assert json.loads(shell("mpirun", *rank("a"), ":", *rank("b")))["digest"] == digest
    saving = job + " --device cuda --checkpoint run --checkpoint-every 0.2"
    killed = start(saving)
    until(lambda: Path("run/checkpoint-000004/manifest.h5").exists(), killed)
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    assert command(saving)["digest"] == digest
