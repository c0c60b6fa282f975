"""Fuzzy ART's `learn` phase: beside artlib on one core, and on a GPU beside all cores."""

import numpy as np
from figures import Figure, peer, repeated, timed
from floors import floor
from programs import CORES, fashion, public_data, tessera, tessera_on


def train(work, device, cores, *words):
    runs = repeated(lambda: tessera("train", "art", *words, "--device", device, "--threads", cores),
                    patience=5)
    found = runs[0]
    # A row meets about half the categories. An input and its complement share a word, and take a
    # minimum and a sum.
    operations = found["rows"]["read"] * found["categories"] * found["inputs"]
    return Figure(work, tessera_on(device, cores), [run["seconds"]["learn"] for run in runs],
                  f"{found['categories']:,} categories", floor(device, cores, singles=operations))


def beside_artlib():
    from artlib.optimized.backends.cpp.FuzzyART import FuzzyART

    path, work = public_data("tables/letter-recognition.data.gz"), "Letter, vigilance 0.71"
    yield train(work, "cpu", 1, path, "--label", 1, "--vigilance", 0.71)
    other = FuzzyART(rho=0.71, alpha=0.001, beta=1.0)
    rows = other.prepare_data(np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 17)))
    seconds = repeated(lambda: timed(lambda: other.fit(rows)))
    yield Figure(work, peer("artlib", ", in C++"), seconds, f"{other.n_clusters:,} categories")


def figures(devices):
    for device in ["cuda", "cpu"] if "cuda" in devices else []:
        yield train("Fashion-MNIST, vigilance 0.75", device, CORES, fashion("train"), "--vigilance",
                    0.75)
    if "cpu" in devices:
        yield from beside_artlib()
