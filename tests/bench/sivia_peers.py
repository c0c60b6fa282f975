#!/usr/bin/env python3
"""Times set inversion beside Codac, to the same gap.

    pip install codac; TESSERA_TEST_DATA=... tests/bench/sivia_peers.py cpu cuda

Each of Codac's three methods halves its box width until a run takes --seconds. The least gap of any
is the goal, and that run's time is Codac's. Tessera's is the median `search` phase of five runs on
one core or one GPU. TESSERA names the program.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from pathlib import Path

import codac

sys.path.insert(0, str(Path(__file__).parents[1] / "sivia"))
import public  # noqa: E402

FILES = [Path("datasets/ring.mbx"), Path("datasets/griewank.mbx")]
FILES += [public.DATA / f"minibex/{name}.bch" for name in ("ex4_1_9", "ex7_2_6", "keane-3")]
METHODS = {
    "sivia": codac.sivia,
    "separator": lambda box, f, y, eps: codac.pave(box, codac.SepInverse(f, y, False), eps),
    "centred separator": lambda box, f, y, eps: codac.pave(box, codac.SepInverse(f, y, True), eps),
}


def run_codac(path, method, seconds):
    """Its gap and time."""
    functions = {"cos": codac.cos, "sqrt": lambda x: x ** 0.5}
    ranges, constraints = public.read_minibex(path, functions)
    x = codac.VectorVar(len(ranges))
    found = list(constraints({name: x[i] for i, name in enumerate(ranges)}))
    f = codac.AnalyticFunction([x], [one[0] for one in found])
    allowed = codac.IntervalVector([list(one[1:]) for one in found])
    if len(found) == 1:
        f, allowed = codac.AnalyticFunction([x], found[0][0]), allowed[0]
    box = codac.IntervalVector(list(ranges.values()))
    eps = box.max_diam() / 15
    while True:
        start = time.perf_counter()
        paving = METHODS[method](box, f, allowed, eps)
        took = time.perf_counter() - start
        if took >= seconds:
            undecided = sum(one.volume() for one in paving.boxes(codac.PavingInOut.bound))
            return undecided / box.volume(), took, method
        eps /= 2


def time_tessera(path, gap, device):
    arguments = [path, "--gap", gap, "--device", device, "--threads", 1]
    runs = [public.invert(os.environ.get("TESSERA", "build/tessera"), arguments) for _ in range(5)]
    assert runs[0]["gap"] <= gap
    return [statistics.median(run["seconds"][key] for run in runs) for key in ("search", "total")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", choices=["cpu", "cuda"])
    parser.add_argument("--seconds", type=float, default=8)
    options = parser.parse_args()
    with multiprocessing.Pool(max(len(os.sched_getaffinity(0)) // 2, 1)) as pool:
        runs = pool.starmap(run_codac, [(path, method, options.seconds)
                                        for path in FILES for method in METHODS], 1)
    ratios = {device: [] for device in options.devices}
    for number, path in enumerate(FILES):
        gap, took, method = min(runs[number * len(METHODS):][:len(METHODS)])
        print(f"{path.stem:9} gap {gap:.2g}: Codac {took:.3g} s by {method}", end="")
        for device in options.devices:
            search, total = time_tessera(path, gap, device)
            ratios[device].append(took / search)
            print(f"; {device} {1e3 * search:.3g} ms ({total:.2g} s in all)", end="")
        print(flush=True)
    for device, found in ratios.items():
        print(f"{device}: {statistics.geometric_mean(found):.0f} times faster")


if __name__ == "__main__":
    main()
