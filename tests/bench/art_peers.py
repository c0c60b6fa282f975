#!/usr/bin/env python3
"""Times Fuzzy ART beside artlib on one core, or on a GPU beside 16 cores.

    pip install artlib; tests/bench/art_peers.py letter letter-recognition.data.gz
    tests/bench/art_peers.py fashion [VIGILANCE ...]
"""

import statistics
import sys
import time

from programs import fashion, tessera


def train(*words, repeats):
    runs = [tessera("train", "art", *words, "--quiet") for _ in range(repeats)]
    learn, total = (statistics.median(run["seconds"][phase] for run in runs)
                    for phase in ("learn", "total"))
    print(f"Tessera on {runs[0]['device']}: {runs[0]['categories']} categories in {learn:.4f} s, "
          f"{total:.3f} s with reading; digest {runs[0]['digest']}", flush=True)
    return learn


def compare_with_artlib(path):
    import numpy as np
    from artlib import FuzzyART

    own = train(path, "--label", 1, "--vigilance", 0.71, "--device", "cpu", "--threads", 1,
                repeats=5)
    peer = FuzzyART(rho=0.71, alpha=0.001, beta=1.0)
    rows = peer.prepare_data(np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 17)))
    start = time.perf_counter()
    peer.fit(rows)
    taken = time.perf_counter() - start
    print(f"artlib: {peer.n_clusters} categories in {taken:.1f} s ({taken / own:.0f} times)")


def compare_devices(*vigilances):
    for vigilance in vigilances or [0.6, 0.75]:
        job = fashion("train"), "--vigilance", vigilance
        gpu = train(*job, "--device", "cuda", repeats=3)
        cpu = train(*job, "--device", "cpu", "--threads", 16, repeats=3)
        print(f"at a vigilance of {vigilance} the GPU is {cpu / gpu:.1f} times faster")


if __name__ == "__main__":
    {"letter": compare_with_artlib, "fashion": compare_devices}[sys.argv[1]](*sys.argv[2:])
