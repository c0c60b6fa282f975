"""Small jobs as a shell times them, with starting, reading and writing."""

import tempfile
from functools import partial

from figures import Figure, repeated, timed
from programs import tessera

IRIS = "datasets/iris.csv"
JOBS = {
    "invert": ["invert", "datasets/ring.mbx", "--eps", 1e-2],
    "tsetlin": ["train", "tsetlin", IRIS],
    "tree": ["train", "tree", IRIS],
    "forest": ["train", "forest", IRIS],
    "boost": ["train", "boost", IRIS],
    "mlp": ["train", "mlp", IRIS, "--hidden", 64, "--epochs", 50],
    "art": ["train", "art", IRIS, "--vigilance", 0.8],
    "hopfield": ["train", "hopfield", IRIS, "--label", 5, "--rule", "modern"],
    "clique": ["train", "clique", IRIS],
}


def measure(name, how, device, ranks=0):
    with tempfile.TemporaryDirectory() as folder:
        job = partial(tessera, *JOBS[name], "-o", f"{folder}/made.h5", "--device", device,
                      ranks=ranks)
        return Figure(name, how, repeated(partial(timed, job)), f"on {job()['device']}")


def figures(devices):
    for name in JOBS:
        yield measure(name, "--device auto", "auto")
    yield measure("tree", "two ranks under mpirun", "cpu", 2)
    if "cuda" in devices:
        for name in "tree", "mlp":
            yield measure(name, "--device cuda", "cuda")
