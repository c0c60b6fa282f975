"""Coalesced Tsetlin machines beside tmu's, at equal settings on one core.

Usage: coalesced_peer.py TESSERA, under a Python that has tmu and h5py, with TESSERA_TEST_DATA set.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
from tmu.models.classification.coalesced_classifier import TMCoalescedClassifier

FILES = [Path(os.environ["TESSERA_TEST_DATA"], f"tsetlin/mnist-binary-{name}.h5")
         for name in ("train", "test")]
# The clauses, T, s and the epochs.
SETTINGS = [(200, 200, 5, 3), (2000, 2500, 10, 2)]


def rows_in(path):
    with h5py.File(path) as file:
        return file["X"][:].astype(np.uint32), file["y"][:].astype(np.uint32).ravel()


def run_tmu(clauses, threshold, specificity, epochs):
    training, (rows, labels) = map(rows_in, FILES)
    machine = TMCoalescedClassifier(clauses, threshold, specificity, weighted_clauses=True, seed=1)
    start = time.perf_counter()
    for _ in range(epochs):
        machine.fit(*training)
    return time.perf_counter() - start, np.mean(machine.predict(rows) == labels)


def run_tessera(clauses, threshold, specificity, epochs):
    flags = (f"--coalesced --clauses {clauses} --threshold {threshold} --specificity {specificity} "
             f"--epochs {epochs} --device cpu --threads 1 --json --quiet")
    line = [sys.argv[1], "train", "tsetlin", FILES[0], "--test", FILES[1], *flags.split()]
    result = json.loads(subprocess.check_output(line))
    return result["seconds"]["train"], result["accuracy"]


if __name__ == "__main__":
    for settings in SETTINGS:
        for run in run_tessera, run_tmu:
            seconds, accuracy = run(*settings)
            print(f"{settings} {run.__name__[4:]}: {seconds:.2f} s, {accuracy:.2%}", flush=True)
