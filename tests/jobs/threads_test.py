"""A job keeps to its threads, with any control group."""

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


def test_a_network_trains_on_no_more_than_the_threads_given(rows, start):
    job = start("train mlp rows.csv --hidden 256,256 --batch 512 --epochs 3 --threads 4 "
                "--device cpu", "env", "OMP_NUM_THREADS=7")
    most = 0
    while job.poll() is None:
        most = max(most, len(os.listdir(f"/proc/{job.pid}/task")))
    _, err = job.communicate()
    assert job.returncode == 0, err
    assert most <= 4
