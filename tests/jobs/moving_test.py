"""A job resumes wherever its project has gone, and files to pass on do not say where that is."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

STEP = "--threads 1 --max-time 1e-9"
ON_ONE_CORE = "--threads 1 --device cpu"  # A GPU would end these jobs before a stop.
TREE = "train tree data/rows.csv --test data/test.csv --max-depth 4"
PAVING = "invert --where sin(x*y)+cos(x+y)<=0.3 --domain=-9:9 --eps 2e-3 --store all"


@pytest.fixture
def project(command, tmp_path):
    """Gives the digest that the stopped job in old/project is to end with."""
    for folder in "data", "out":
        Path("old/project", folder).mkdir(parents=True)
    os.chdir("old/project")
    command("generate classification --rows 500 -o data/rows.csv")
    command("generate classification --rows 500 --seed 2 -o data/test.csv")
    command(f"{TREE} -o out/tree.h5 --checkpoint runs/first {STEP}", status=75)
    digest = command(TREE)["digest"]
    os.chdir(tmp_path)
    return digest


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("place", ["new/project", "new/deeper/renamed"])
def test_a_moved_or_copied_project_gets_its_own_result(project, command, carry, place):
    Path(place).parent.mkdir(parents=True)
    carry("old/project", place)
    assert command(f"resume {place}/runs/first")["digest"] == project
    assert list(Path().rglob("tree.h5")) == [Path(place, "out/tree.h5")]


def test_a_checkpoint_that_moves_alone_finds_the_files_where_they_were(project, command):
    for folder in "data", "out", "runs":
        Path("other", folder).mkdir(parents=True)
    command("generate classification --rows 9 -o other/data/rows.csv")
    shutil.move("old/project/runs/first", "other/runs")
    assert command("resume other/runs/first")["digest"] == project
    assert list(Path().rglob("tree.h5")) == [Path("old/project/out/tree.h5")]


def test_a_project_moved_without_its_checkpoint_is_found_from_within(project, command, tmp_path):
    shutil.move("old/project/runs/first", "first")
    shutil.move("old", "new")
    os.chdir("new/project")
    assert command(f"resume {tmp_path}/first")["digest"] == project
    assert Path("out/tree.h5").exists()


@pytest.mark.parametrize("job", [PAVING, "train boost rows.csv --trees 150"])
@pytest.mark.parametrize("harm", ["mount -o remount,ro disk", "cat /dev/zero >disk/ballast",
                                  "cat /dev/zero >disk/ballast; truncate -s -40K disk/ballast"])
def test_a_result_can_be_had_elsewhere_from_a_full_or_read_only_disk(
        rows, command, shell, start, mounts, job, harm):
    expected = command(f"{job} -o unbroken.h5")
    Path("disk").mkdir()
    Path("elsewhere").mkdir()
    shell(*mounts, "mount", "-t", "tmpfs", "-o", "size=20m", "none", "disk")
    first = f"{job} -o disk/made.h5 --checkpoint disk/run {ON_ONE_CORE} --max-time 0.05"
    while not shell(*mounts, "find", "disk", "-name", "segment-*"):
        assert start(first, *mounts).wait() == 75
    shell(*mounts, "sh", "-c", f"{harm}; true")
    # The allocations grow, so that a busy machine needs few. Each must go on from the last one.
    saved = []
    for attempt in range(1, 100):
        resumed = start(
            f"resume disk/run -o elsewhere/made.h5 {ON_ONE_CORE} --max-time {attempt / 10}",
            *mounts)
        out, err = resumed.communicate()
        saved.append(int(re.findall(r"resuming from checkpoint (\d+)", err)[-1]))
        if resumed.returncode != 75:
            break
    assert saved[1:] == sorted(set(saved[1:]))
    assert resumed.returncode == 0, err
    assert json.loads(out)["digest"] == expected["digest"]
    made = command("info elsewhere/made.h5")
    assert made["digest"] == expected["digest"] and made.get("stored") == expected.get("stored")
    assert os.listdir("elsewhere") == ["made.h5"]


def test_files_that_are_passed_on_hold_no_absolute_path(command, tmp_path, source):
    here = tmp_path / "private" / "project"
    (here / "data").mkdir(parents=True)
    os.chdir(here)
    shutil.copy(source / "datasets/iris.csv", "data")
    shutil.copy(source / "datasets/ring.mbx", tmp_path / "private")
    iris = here / "data/iris.csv"
    for kind in "tsetlin", "tree", "forest", "boost", "mlp", "art", "artmap", "clique":
        more = {"tree": f"--scratch {here}/scratch --test {iris}", "tsetlin": "--epochs 1"}
        command(f"train {kind} {iris} {more.get(kind, '')} -o {here}/{kind}.h5")
    command(f"train hopfield {iris} --label species --rule modern -o {here}/hopfield.h5")
    command(f"train mlp {iris} --from {here}/mlp.h5 --epochs 1 -o {here}/more.h5")
    command(f"invert {here}/../ring.mbx --eps 0.1 -o {here}/ring.h5")
    command(f"invert {here}/../ring.mbx --eps 0.05 --from {here}/ring.h5 -o {here}/finer.h5")
    command(f"compare {here}/tree.h5 {here}/mlp.h5 --range-of {iris} --gap 0.5 -o {here}/both.h5")
    for made in list(here.glob("*.h5")):
        command(f"report {made}")
    for name in "tree", "ring", "both":
        command(f"plot {here}/{name}.h5")
    for name in "mlp", "boost":
        command(f"export {here}/{name}.h5 -o {here}/{name}.onnx")
    command(f"convert {iris} -o {here}/table.h5")
    Path("job.toml").write_text(f"command = 'train tree'\ndata = '{iris}'\n")
    command("scale job.toml --ranks 1 --repeats 1 --device cpu")
    command("report job.strong -o study.html")
    command(f"report {source}/tests/stored/tree-v1.h5 -o released.html")

    passed_on = [*here.glob("*.h*"), *here.glob("*.svg"), *here.glob("*.onnx"),
                 *here.glob("job.strong/scaling.*")]
    assert len(passed_on) > 30
    assert [path.name for path in passed_on
            if b"private" in path.read_bytes() or b"/tmp/" in path.read_bytes()] == []
    assert command("info tree.h5")["job"]["options"]["data"] == ["data/iris.csv"]
