"""Set inversion's time to a goal, without the program's start."""

import tempfile

from figures import Figure, repeated
from floors import floor
from programs import benchmark, tessera, tessera_on

# To bound and to classify a box, as Nsight Compute counts the arithmetic.
GRIEWANK_DOUBLES = 760
GOALS = {"cpu": ["network/gap=0.0184", "griewank/eps=1e-5"]}
GOALS["cuda"] = GOALS["cpu"] + ["network/gap=1e-3", "network/gap=1e-4"]


def stored_paving():
    with tempfile.TemporaryDirectory() as folder:
        runs = repeated(lambda: tessera("invert", "datasets/griewank.mbx", "--eps", 1e-5, "--store",
                                        "all", "-o", f"{folder}/g.h5", "--device", "cuda"))
    return Figure("griewank/eps=1e-5, stored", tessera_on("cuda"),
                  [run["seconds"]["total"] - run["seconds"]["start"] for run in runs],
                  f"{runs[0]['stored']['boxes']:.3g} boxes stored")


def figures(devices):
    for device in reversed(devices):
        for goal in GOALS[device]:
            seconds, found = benchmark(f"{device}/{goal}")
            yield Figure(goal, tessera_on(device), seconds,
                         f"gap {found['gap']:.3g}, {found['boxes']:.2g} boxes",
                         floor(device, doubles=GRIEWANK_DOUBLES * found["boxes"])
                         if goal.startswith("griewank") else None)
    if "cuda" in devices:
        yield stored_paving()
