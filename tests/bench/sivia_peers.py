"""Set inversion beside Codac, to the same gap.

Each of Codac's three methods halves its box width until a run takes 8 s. The least gap of any is
the goal, and that run's time is Codac's. Tessera's is its `search` phase.
"""

import multiprocessing
import sys
import time
from pathlib import Path

import codac
from figures import Figure, peer, repeated
from programs import CORES, tessera, tessera_on

sys.path.insert(0, str(Path(__file__).parents[1] / "sivia"))
import public  # noqa: E402

SECONDS = 8
FILES = [Path("datasets/ring.mbx"), Path("datasets/griewank.mbx")]
for name in "ex4_1_9", "ex7_2_6", "keane-3":
    FILES += public.DATA.glob(f"minibex/{name}.bch")
METHODS = {
    "sivia": codac.sivia,
    "separator": lambda box, f, y, eps: codac.pave(box, codac.SepInverse(f, y, False), eps),
    "centred separator": lambda box, f, y, eps: codac.pave(box, codac.SepInverse(f, y, True), eps),
}


def run_codac(path, method):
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
        if took >= SECONDS:
            undecided = sum(one.volume() for one in paving.boxes(codac.PavingInOut.bound))
            return undecided / box.volume(), took, method
        eps /= 2


def time_tessera(path, gap, device):
    job = "invert", path, "--gap", gap, "--device", device, "--threads", 1
    runs = repeated(lambda: tessera(*job))
    assert runs[0]["gap"] <= gap
    return Figure(path.stem, tessera_on(device), [run["seconds"]["search"] for run in runs],
                  f"gap {runs[0]['gap']:.2g}")


def figures(devices):
    with multiprocessing.Pool(max(CORES // 2, 1)) as pool:
        runs = pool.starmap(run_codac, [(path, method) for path in FILES for method in METHODS], 1)
    for number, path in enumerate(FILES):
        gap, took, method = min(runs[number * len(METHODS):][:len(METHODS)])
        for device in devices:
            yield time_tessera(path, gap, device)
        yield Figure(path.stem, peer("codac", f", {method}"), [took], f"gap {gap:.2g}")
