"""The manual's examples run as they are written, and print what they show."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

# These build Tessera and run this test.
INSTALLS = ("./bootstrap", "pip install")
# This must never reach a real cluster.
SUBMITS = "tessera submit differ.toml\n"


@pytest.fixture
def follow(shell, source, build, monkeypatch):
    """Runs a page's blocks in order, in what looks like the top of the source tree."""
    Path("build").symlink_to(build)
    Path("datasets").symlink_to(source / "datasets")
    shutil.copytree(source / "jobs/examples", "jobs/examples")
    monkeypatch.setenv("PATH", f"{build}:{os.environ['PATH']}")

    def typed(lines):
        *printed, folder = shell("bash", "-ec", f"{lines}\npwd").splitlines()
        os.chdir(folder)
        return printed

    def run(page, until=None, starts_in_python=False):
        blocks = re.findall(r"^```(\w+)\n(.*?)^```", (source / page).read_text(), re.M | re.S)
        program = ""
        for language, text in blocks:
            if text == until:
                break
            if language == "python":
                program += text
                if starts_in_python:
                    shell(sys.executable, "-c", program)
            elif language == "c":
                Path("main.c").write_text(text)
            elif language == "console":
                for line, shown in re.findall(
                    r"^\$ (.*?[^\\])\n(.*?)(?=^\$ |\Z)", text, re.M | re.S
                ):
                    printed = typed(line)
                    for one in shown.splitlines():
                        assert one.startswith(("time ", "...")) or one in printed, line
            elif text != SUBMITS and language not in ("json", "toml"):
                assert language == "sh"
                typed("\n".join(one for one in text.splitlines() if not one.startswith(INSTALLS)))
        if program:
            shell("mpirun", "-n", "1", sys.executable, "-c", program)

    return run


def test_the_readme(follow):
    follow("README.md")
    assert all(Path(name).exists() for name in ("ring.png", "best.html", "nearest.csv"))


def test_the_page_on_python(follow):
    follow("docs/python.md")
    assert Path("wine.h5").exists()


def test_the_page_on_predicting(follow):
    follow("docs/predicting.md")
    assert Path("shap.csv").exists()


def test_the_page_on_exporting(follow, shell):
    follow("docs/export.md")
    shell("cc", "-std=c99", "main.c", "-o", "main")
    assert "setosa" in shell("./main") and Path("iris.onnx").exists()


def test_the_page_on_text(follow):
    rows = [f"{topic},a note on {topic} {row % 7}" for row in range(40) for topic in ("tea", "tax")]
    for name in "messages.csv", "new.csv":
        Path(name).write_text("\n".join(["topic,body", *rows]) + "\n")
    follow("docs/text.md")
    assert Path("text.h5").exists()


def test_the_worked_audit(follow):
    follow("docs/audit.md", starts_in_python=True)
    assert Path("pair.csv").exists() and Path("nearest.csv").exists()


def test_the_pages_on_probabilities_and_optima(follow):
    follow("docs/probabilities.md")
    follow("docs/optimize.md")
    assert Path("model.h5").exists() and Path("width.h5").exists()


def test_the_pages_on_metrics_and_sweeps(follow):
    follow("docs/metrics.md")
    follow("docs/sweeps.md")
    assert Path("model.html").exists() and Path("best.sweep.svg").exists()


def test_the_churn_table_from_the_raw_file_to_predictions(follow, source):
    follow("docs/churn.md")
    job = Path("churn.toml").read_text().split("\n", 1)[1]
    assert job in (source / "docs/churn.md").read_text()
    assert "ROC curve" in Path("churn.html").read_text()
    first_cells = {name: [line.split(",")[0] for line in Path(f"{name}.csv").open()]
                   for name in ("current", "risks", "reasons")}
    assert first_cells["current"] == first_cells["risks"] == first_cells["reasons"]


def test_the_tutorial(follow):
    follow("docs/tutorial.md")
    assert Path("differ.html").exists() and Path("here.h5").exists()


def test_the_tutorials_job_on_slurm(follow, shell, command, source, tmp_path_factory):
    needs = "command -v slurmctld && command -v ip && unshare -npf --mount-proc true"
    tried = subprocess.run(["sh", "-c", f"PATH=$PATH:/usr/sbin; {needs}"], capture_output=True)
    if tried.returncode != 0:
        pytest.skip("it needs Slurm, iproute2, and root's right to make namespaces")
    follow("docs/tutorial.md", until=SUBMITS)
    cluster, state = source / "slurm/local-cluster", tmp_path_factory.mktemp("slurm")
    shell(cluster, "start", state)
    try:
        shell(cluster, "in", state, *SUBMITS.split())
        deadline = time.monotonic() + 300
        while shell(cluster, "in", state, "squeue", "--noheader") and time.monotonic() < deadline:
            time.sleep(0.5)
    finally:
        shell(cluster, "stop", state)
    digest = command("run differ.toml -o here.h5")["digest"]
    assert digest in Path("differ.log").read_text()
    assert command("info finer.h5")["digest"] == digest
