"""A job keeps to its threads, and is right on them, with any control group and any OpenBLAS."""

import json
import os
from pathlib import Path

import pytest


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
@pytest.mark.parametrize(("quota", "threads"), [(100000, 1), (50000, 1), (200000, 2)])
@pytest.mark.parametrize("version", [1, 2])
def test_the_default_threads_keep_within_a_cpu_quota(shell, build, mounts, version, quota, threads):
    groups = [line.split(":")[1] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    if not any(names == "" if version == 2 else "cpu" in names.split(",") for names in groups):
        pytest.skip(f"this system has no control groups of version {version}")
    files = (f"echo {quota} 100000 >cpu.max" if version == 2 else
             f"mkdir cpu; echo {quota} >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us")
    shell(*mounts, "sh", "-ec", f"mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; {files}")
    said = shell(*mounts, "env", "-u", "OMP_NUM_THREADS", build / "tessera", "invert",
                 "--where=x<=0", "--domain=-1:1", "--device=cpu")
    assert f"with {threads} thread" in said


@pytest.mark.parametrize("kind", ["serial", "openmp"])
def test_each_build_of_openblas_trains_the_same_network_on_the_threads_given(rows, start, kind):
    def train(folder):
        job = start("train mlp rows.csv --hidden 256,256 --batch 512 --epochs 3 --threads 4 "
                    "--device cpu", "env", f"LD_LIBRARY_PATH={folder}", "OMP_NUM_THREADS=3")
        most = 0
        while job.poll() is None:
            most = max(most, len(os.listdir(f"/proc/{job.pid}/task")))
        out, err = job.communicate()
        assert job.returncode == 0, err
        return json.loads(out)["loss"], most

    folders = [next(Path("/usr/lib").glob(f"*/openblas-{one}"), None) for one in (kind, "pthread")]
    if None in folders:
        pytest.skip(f"it needs Debian's libopenblas0-{kind} and libopenblas0-pthread")
    loss, threads = train(folders[0])
    assert loss == pytest.approx(train(folders[1])[0], rel=1e-6)
    assert threads <= 4
