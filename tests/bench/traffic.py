#!/usr/bin/env python3
"""Runs set inversion, a Tsetlin machine and boosting on many ranks, or across a network.

    tests/bench/traffic.py ranks 1 16 64 256   what the busiest rank sends and holds
    tests/bench/traffic.py hosts 0 1           the time on four hosts, with these delays in ms

All runs of a job must have one digest. The hosts are those of tests/mpi/four-hosts, with a rank on
each. TESSERA names the program.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from programs import command, tessera

FOUR_HOSTS = Path(__file__).parents[1] / "mpi" / "four-hosts"


def jobs(folder):
    tables = {"wide": (400000, 50, 2), "classes": (20000, 20, 16)}
    for name, (rows, features, classes) in tables.items():
        tessera(
            "generate",
            "classification",
            "--rows",
            rows,
            "--features",
            features,
            "--classes",
            classes,
            "--noise",
            0.1,
            "-o",
            f"{folder}/{name}.h5",
        )
    yield (
        "invert",
        [
            "invert",
            "datasets/vertebral-6-30-2.onnx",
            "--domain=-1:1",
            "--where",
            "y0 >= 0.8",
            "--gap",
            5e-4,
        ],
    )
    yield "tsetlin", ["train", "tsetlin", f"{folder}/classes.h5", "--clauses", 2000, "--epochs", 4]
    yield "boost", ["train", "boost", f"{folder}/wide.h5", "--trees", 5, "--max-depth", 8]


def run(launcher, job):
    """Gives the job's result, and the most bytes of memory that any of its processes had."""
    words = command("tessera", *job, "--device", "cpu", "--threads", 1, "--json", "--quiet")
    with subprocess.Popen([*launcher, *words], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"this failed: {words}")
    return json.loads(printed), usage.ru_maxrss * 1024


def main():
    if len(sys.argv) < 3 or sys.argv[1] not in ("ranks", "hosts"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(folder):
            digests = set()
            for size in sys.argv[2:]:
                result, memory = run(
                    ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", size]
                    if sys.argv[1] == "ranks"
                    else [FOUR_HOSTS, "run", size, "mpirun", "-n", "4"],
                    job,
                )
                digests.add(result["digest"])
                seconds = result["seconds"]["total"] - result["seconds"]["start"]
                print(
                    f"{name:8} {size:>4}: {seconds:.3g} s after the start; "
                    f"at most {result['bytes_sent']['most'] / 2**20:.3g} MiB sent, "
                    f"{memory / 2**20:.0f} MiB held, {result.get('traffic', 'no traffic')}",
                    flush=True,
                )
            if len(digests) > 1:
                sys.exit(f"the runs of {name} have different digests")


if __name__ == "__main__":
    main()
