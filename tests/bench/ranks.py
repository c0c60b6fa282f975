"""One job on a rank for each core, beside as many independent runs of it at once.

Their ratio leaves out what the cores lose to each other in any case. MPI's start does not count.
"""

import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor

from figures import Figure, Skipped, repeated
from programs import CORES, public_data, tessera


def compare(name, job, phases):
    job = [*job, "--device", "cpu", "--threads", 1]
    with ThreadPoolExecutor(CORES) as pool:
        alone = list(pool.map(lambda _: tessera(*job), range(CORES)))
    together = repeated(lambda: tessera(*job, ranks=CORES), 3)
    if len({run["digest"] for run in alone + together}) > 1:
        raise AssertionError(f"the runs of {name} have different digests")
    for part, keys in phases.items():
        each, joint = ([sum(run["seconds"][key] for key in keys) for run in runs]
                       for runs in (alone, together))
        efficiency = statistics.harmonic_mean(each) / CORES / statistics.median(joint)
        yield Figure(name + part, f"{CORES} ranks", joint, f"efficiency {efficiency:.0%}")
        yield Figure(name + part, f"{CORES} runs at once", each)


def verification():
    folder = public_data("vnncomp/cifar10_resnet")
    job = ["verify", f"{folder}/prop_6_eps_0.008.vnnlib.gz", "--no-autosave"]
    yield from compare("verify", [*job, "--network", f"{folder}/resnet_2b.onnx.gz"],
                       {"": ["setup", "search"]})


def figures(devices):
    if "cpu" not in devices:
        raise Skipped("this is for the CPU")
    yield from compare("invert", ["invert", "tests/bench/corner.mbx", "--eps", 3e-4],
                       {"": ["setup", "search"]})
    with tempfile.TemporaryDirectory() as folder:
        rows = f"{folder}/rows.h5"
        tessera("generate", "classification", "--rows", 10**7, "--features", 50, "--noise", 0.1,
                "-o", rows)
        yield from compare("tree", ["train", "tree", rows, "--max-depth", 10],
                           {"": ["setup", "load", "grow", "score"], ", growing": ["grow"]})
    yield from verification()
