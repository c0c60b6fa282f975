#!/usr/bin/env python3
"""Times a convolutional job on a GPU beside PyTsetlinMachineCUDA, on the same bits and settings.

    pip install PyTsetlinMachineCUDA
    tests/bench/tsetlin_convolution_peer.py jobs/examples/fashion-convolution.toml FOLDER [EPOCHS]

FOLDER has the job's IDX files, and TESSERA names the program. It needs Python 3.11.
"""

import gzip
import sys
import tempfile
import time
import tomllib

import numpy as np
from PyTsetlinMachineCUDA.tm import MultiClassConvolutionalTsetlinMachine2D

from programs import tessera


def less_local_mean(images, window):
    reach = window // 2
    sums = images.astype(np.int32)
    for axis in (1, 2):
        places = np.arange(images.shape[axis])
        sums = sum(
            (reach + 1 - abs(step)) * sums.take(places + step, axis, mode="clip")
            for step in range(-reach, reach + 1)
        )
    return images - sums / (reach + 1) ** 4


def sides(text):
    return tuple(int(side) for side in reversed(text.split("x")))


def load(path, job):
    with gzip.open(path) as file:
        images = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, *sides(job["image"]))
    with gzip.open(path.replace("images-idx3", "labels-idx1")) as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    if "local" in job:
        images = less_local_mean(images, job["local"])
    return (images > job["binarize"]).astype(np.uint8), labels


def measure_peer(job, train, test, epochs):
    machine = MultiClassConvolutionalTsetlinMachine2D(
        job["clauses"], job["threshold"], job["specificity"], sides(job["patch"]), max_weight=255
    )
    images, labels = load(train, job)

    def fit(count):
        start = time.perf_counter()
        machine.fit(images, labels, epochs=count, incremental=True)
        return time.perf_counter() - start

    # Each call also compares and prepares the rows, and the first compiles. None of that counts.
    fit(0)
    overhead = fit(0)
    epoch = (fit(epochs) - overhead) / epochs
    images, labels = load(test, job)
    return epoch, float(np.mean(machine.predict(images) == labels))


def main():
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    with open(sys.argv[1], "rb") as file:
        job = tomllib.load(file)
    train, test = (f"{sys.argv[2]}/{job[key]}" for key in ("data", "test"))
    epochs = int(sys.argv[3]) if len(sys.argv) == 4 else 2
    flags = ["--data", train, "--test", test, "--epochs", epochs, "--device", "cuda"]
    with tempfile.TemporaryDirectory() as folder:
        result = tessera("run", sys.argv[1], *flags, "-o", f"{folder}/tm.h5")
    ours = result["seconds"]["train"] / epochs, result["accuracy"]
    theirs = measure_peer(job, train, test, epochs)
    print(f"{'':22}{'epoch, s':>10}{'accuracy':>10}")
    for name, (epoch, accuracy) in (("Tessera", ours), ("PyTsetlinMachineCUDA", theirs)):
        print(f"{name:22}{epoch:10.4g}{accuracy:10.2%}")
    print(f"{'times faster':22}{theirs[0] / ours[0]:10.1f}")


if __name__ == "__main__":
    main()
