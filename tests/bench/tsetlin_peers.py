#!/usr/bin/env python3
"""Times Tessera's Tsetlin machine beside its peer on Fashion-MNIST, at the same settings.

    pip install tmu 'numpy<2';        tests/bench/tsetlin_peers.py cpu
    pip install PyTsetlinMachineCUDA; tests/bench/tsetlin_peers.py cuda

TESSERA_BENCH names the benchmark program, and FASHION_MNIST the folder of the IDX files.
"""

import gzip
import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np

FOLDER = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")


def load(name):
    with gzip.open(f"{FOLDER}/{name}-images-idx3-ubyte.gz") as file:
        pixels = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)
    with gzip.open(f"{FOLDER}/{name}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    return (pixels > 75).astype(np.uint32), labels.astype(np.uint32)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def train_tmu(rows, labels):
    from tmu.models.classification.vanilla_classifier import TMClassifier

    machine = TMClassifier(2000, 50, 10.0, platform="CPU", seed=1)
    return machine, sum(seconds(lambda: machine.fit(rows, labels)) for _ in range(2)) / 2


def train_cuda_peer(rows, labels):
    from PyTsetlinMachineCUDA.tm import MultiClassTsetlinMachine

    machine = MultiClassTsetlinMachine(2000, 50, 10.0)

    def fit(epochs):
        return seconds(lambda: machine.fit(rows, labels, epochs=epochs, incremental=True))

    # Each call also compares and prepares the rows, and the first compiles. None of that counts.
    fit(0)
    overhead = fit(0)
    return machine, (fit(2) - overhead) / 2


def measure_peer(device):
    machine, epoch = (train_tmu if device == "cpu" else train_cuda_peer)(*load("train"))
    rows, labels = load("t10k")
    # After this first call, both peers keep the rows encoded.
    accuracy = float(np.mean(machine.predict(rows) == labels))
    prediction = statistics.median(seconds(lambda: machine.predict(rows)) for _ in range(3))
    return epoch, prediction, accuracy


def measure_tessera(device):
    program = os.environ.get("TESSERA_BENCH", "build/tessera_bench")
    command = [program, f"--benchmark_filter={device}/tsetlin", "--benchmark_format=json"]
    runs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    epoch, prediction = (run for run in runs["benchmarks"] if run["aggregate_name"] == "median")
    return epoch["real_time"] / 1e3, prediction["real_time"] / 1e3, epoch["accuracy"]


def main():
    if sys.argv[1:] not in (["cpu"], ["cuda"]):
        sys.exit(__doc__)
    device = sys.argv[1]
    ours, theirs = measure_tessera(device), measure_peer(device)
    print(f"{'':22}{'epoch, s':>10}{'10,000 rows, s':>16}{'accuracy':>10}")
    peer = "tmu" if device == "cpu" else "PyTsetlinMachineCUDA"
    for name, (epoch, prediction, accuracy) in (("Tessera", ours), (peer, theirs)):
        print(f"{name:22}{epoch:10.4g}{prediction:16.4g}{accuracy:10.2%}")
    print(f"{'times faster':22}{theirs[0] / ours[0]:10.1f}{theirs[1] / ours[1]:16.1f}")


if __name__ == "__main__":
    main()
