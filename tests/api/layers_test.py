"""Each folder includes and links only what docs/architecture.md allows it."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]
ENGINES = ["sivia", "tsetlin", "tree", "mlp", "art", "hopfield", "clique"]
BELOW_ENGINES = {"core", "store", "kernels", "device", "mpi", "datasets", "jobs", "model", "onnx"}
MAY_USE = {
    "core": set(),
    "store": {"core"},
    "kernels": {"core", "device"},
    "mpi": {"core", "device"},
    "datasets": {"core", "store", "mpi"},
    "jobs": {"core", "store", "mpi"},
    "slurm": {"core"},
    "model": {"core", "store", "kernels", "device", "datasets"},
    "onnx": {"core", "model"},
    **dict.fromkeys(ENGINES, BELOW_ENGINES),
    "report": {"core"},
    "api": {*BELOW_ENGINES, *ENGINES, "slurm", "report"},
    "cli": {"api", "core"},
    "python": {"api", "core"},
}
HOMES = {"mpi.h": "mpi", "nccl.h": "mpi", "hdf5.h": "store", "onnx/onnx_pb.h": "onnx"}


def folder_of(name):
    return SOURCE / name if (SOURCE / name).is_dir() else SOURCE / "src" / name


@pytest.mark.parametrize("name", MAY_USE)
def test_includes(name):
    for path in folder_of(name).rglob("*.[ch][pu]*"):
        if "example" in path.parent.name:  # a user's program
            continue
        text = path.read_text()
        used = set(re.findall(r'#include "(?:kernels/(?=device/))?(\w+)/', text))
        assert used <= MAY_USE[name] | {name}, path
        assert {home for header, home in HOMES.items() if f"<{header}>" in text} <= {name}, path


@pytest.mark.parametrize("name", MAY_USE)
def test_links(name):
    text = (folder_of(name) / "CMakeLists.txt").read_text()
    words = " ".join(re.findall(r"USES ([a-z_ \n]+)", text)).split()
    assert {word.split("_")[-1] for word in words} <= MAY_USE[name] | {name}
