"""The layout of docs/architecture.md: what each folder may use, and that text stays at the edge."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]
MAY_USE = {
    "core": set(),
    "store": {"core"},
    "kernels": {"core", "device"},
    "mpi": {"core", "device"},
    "datasets": {"core", "store", "device", "mpi"},
    "jobs": {"core", "store", "mpi"},
    "slurm": {"core"},
    "ir": {"core", "kernels", "device", "datasets"},
    "formats": {"core", "ir"},
    "bounds": {"core", "kernels", "device", "ir"},
}
MAY_USE["prove"] = MAY_USE["learn"] = {*MAY_USE, "device"} - {"slurm"}
MAY_USE["report"] = {"core"}
BELOW_COMMANDS = list(MAY_USE)
MAY_USE["commands"] = {*BELOW_COMMANDS, "device"}
MAY_USE["api"] = MAY_USE["commands"] | {"commands"}
MAY_USE["cli"] = {"core", "commands"}
MAY_USE["python"] = {"core", "learn", "commands", "api"}

HOMES = {"mpi.h": "mpi", "nccl.h": "mpi", "hdf5.h": "store", "onnx/onnx_pb.h": "formats"}
# These turn options into parameters, and keep the records of jobs and files.
KEEPS_RECORDS = ("src/core/", "src/store/", "jobs/")


def folder_of(name):
    return SOURCE / name if (SOURCE / name).is_dir() else SOURCE / "src" / name


def sources_in(name):
    """Gives each file's path and its code without comments. An example is a user's program."""
    return {
        str(path.relative_to(SOURCE)): re.sub(r"//.*", "", path.read_text())
        for path in folder_of(name).rglob("*.[ch][pu]*")
        if "example" not in path.parent.name
    }


def test_every_folder_has_a_rule():
    assert {path.name for path in (SOURCE / "src").iterdir() if path.is_dir()} <= set(MAY_USE)


@pytest.mark.parametrize("name", MAY_USE)
def test_includes(name):
    for path, text in sources_in(name).items():
        used = set(re.findall(r'#include "(?:kernels/(?=device/))?(\w+)/', text))
        assert used <= MAY_USE[name] | {name}, path
        assert {home for header, home in HOMES.items() if f"<{header}>" in text} <= {name}, path


@pytest.mark.parametrize("name", MAY_USE)
def test_links(name):
    text = (folder_of(name) / "CMakeLists.txt").read_text()
    words = " ".join(re.findall(r"USES ([a-z_ \n]+)", text)).split()
    assert {word.split("_")[-1] for word in words} <= MAY_USE[name] | {name}


def test_no_learner_includes_another():
    for path, text in sources_in("learn").items():
        if path != "src/learn/learners.cpp":
            used = set(re.findall(r'#include "learn/(\w+)/', text))
            assert used <= {Path(path).parent.name}, path


@pytest.mark.parametrize("name", BELOW_COMMANDS)
def test_no_option_is_looked_up_by_its_name(name):
    for path, text in sources_in(name).items():
        assert not re.search(r'options_?(\[|\.(at|value|set|clear|has|contains)\()"', text), path
        if not path.startswith((*KEEPS_RECORDS, "src/learn/train_job.", "slurm/script.cpp")):
            assert not re.search(r"\bOptions\b", text), path


@pytest.mark.parametrize("name", BELOW_COMMANDS)
def test_no_result_is_read_back_as_json(name):
    for path, text in sources_in(name).items():
        assert not re.search(r"(result|report\(?\)?\.values)\.json\(\)", text), path
        if not path.startswith(KEEPS_RECORDS):
            assert not re.search(r"core/json\.hpp|\bJson\b|\.json\(\)", text), path
