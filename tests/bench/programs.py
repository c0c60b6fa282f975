"""Calls Tessera's programs, which TESSERA and TESSERA_BENCH name, to compare with peers."""

import json
import os
import subprocess


def call(program, *words):
    command = [os.environ.get(program.upper(), f"build/{program}"), *map(str, words)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def tessera(*words):
    return call("tessera", *words, "--json")


def benchmark(name):
    """The median run, with its `real_time` in milliseconds and its counters."""
    runs = call("tessera_bench", f"--benchmark_filter={name}", "--benchmark_format=json")
    return next(run for run in runs["benchmarks"] if run["name"].endswith("median"))


def fashion(name):
    folder = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
    return f"{folder}/{name}-images-idx3-ubyte.gz"
