"""Calls Tessera's programs, which TESSERA and TESSERA_BENCH name."""

import json
import os
import subprocess
from pathlib import Path

from figures import Skipped

CORES = len(os.sched_getaffinity(0))


def command(program, *words):
    return [os.environ.get(program.upper(), f"build/{program}"), *map(str, words)]


def output_of(words):
    return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def tessera(*words, ranks=0):
    launcher = ["mpirun", "--use-hwthread-cpus", "-n", str(ranks)] if ranks else []
    return output_of(launcher + command("tessera", *words, "--json", "--quiet"))


def benchmark(name):
    """The seconds of each run, and the counters' medians."""
    flags = f"--benchmark_filter=^{name}/iterations", "--benchmark_format=json"
    runs = output_of(command("tessera_bench", *flags))["benchmarks"]
    if runs[0].get("error_occurred"):
        raise Skipped(runs[0]["error_message"])
    return ([run["real_time"] / 1e3 for run in runs if run["run_type"] == "iteration"],
            next(run for run in runs if run.get("aggregate_name") == "median"))


def tessera_on(device, cores=1):
    return f"Tessera, {'GPU' if device == 'cuda' else f'{cores} cores' if cores > 1 else '1 core'}"


def existing(path):
    if not Path(path).exists():
        raise Skipped(f"there is no {path}")
    return path


def fashion(name):
    folder = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
    return existing(f"{folder}/{name}-images-idx3-ubyte.gz")


def public_data(name):
    return existing(f"{os.environ.get('TESSERA_TEST_DATA', '$TESSERA_TEST_DATA')}/{name}")
