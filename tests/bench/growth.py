"""Each engine's time and peak memory on the CPU, at a usual size and at ten times that."""

import os
import subprocess
import tempfile
import time

from figures import Figure
from programs import command, tessera


def measured(words):
    start = time.perf_counter()
    with subprocess.Popen(command("tessera", *words, "--quiet"), stdout=subprocess.DEVNULL) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status != 0:
        raise AssertionError(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def cases(folder, times):
    """Each one's name, which says what grows, and its command."""

    def table(rows, features, *more, kind="classification"):
        path = f"{folder}/{'-'.join(map(str, [kind, rows, features, *more]))}.csv"
        if not os.path.exists(path):
            tessera("generate", kind, "--rows", rows, "--features", features, *more, "-o", path)
        return path

    def cpu(*words):
        return [*words, "--device", "cpu"]

    long, short = table(50000 * times, 20, "--noise", 0.1), table(10000 * times, 20, "--noise", 0.1)
    model = f"{folder}/model.h5"
    yield "convert, rows", ["convert", long, "-o", f"{folder}/rows.h5"]
    yield "tree, rows", cpu("train", "tree", long, "--max-depth", 10, "-o", model)
    yield "predict, rows", cpu("predict", model, long)
    yield "tree, columns", cpu("train", "tree", table(300, 1000 * times), "--max-depth", 4)
    classes = table(50000, 5, "--classes", 30 * times)
    yield "tree, classes", cpu("train", "tree", classes, "--max-depth", 10)
    yield "forest, rows", cpu("train", "forest", short, "--trees", 10, "--max-depth", 10)
    yield (
        "boost, rounds",
        cpu("train", "boost", table(10000, 20, "--noise", 0.1), "--trees", 50 * times),
    )
    yield "tsetlin, rows", cpu("train", "tsetlin", short, "--epochs", 2)
    yield (
        "tsetlin, clauses",
        cpu("train", "tsetlin", table(5000, 20), "--epochs", 2, "--clauses", 500 * times),
    )
    yield "mlp, rows", cpu("train", "mlp", long, "--epochs", 2)
    yield "art, rows", cpu("train", "art", long, "--vigilance", 0.2)
    yield "clique, rows", cpu("train", "clique", table(50000 * times, 16, kind="messages"))
    yield "hopfield, patterns", cpu("train", "hopfield", table(20 * times, 4096, kind="patterns"))
    yield (
        "invert, boxes stored",
        cpu(
            "invert",
            "datasets/ring.mbx",
            "--eps",
            2e-5 / times,
            "--store",
            "all",
            "-o",
            f"{folder}/ring.h5",
        ),
    )
    terms = " + ".join(f"(x - y / {i + 1})^2" for i in range(2000 * times))
    with open(f"{folder}/long.mbx", "w") as file:
        file.write(f"variables x in [0, 1]; y in [0, 1]; constraints {terms} <= {500 * times}; end")
    yield "invert, terms", cpu("invert", f"{folder}/long.mbx", "--eps", 0.01)


def figures(_devices):
    with tempfile.TemporaryDirectory() as folder:
        found = {}
        for times in 1, 10:
            for name, job in cases(folder, times):
                found.setdefault(name, []).append((times, *measured(job)))
        for name, runs in found.items():
            for times, seconds, peak in runs:
                yield Figure(name, f"{times} times", [seconds], f"{peak:.0f} MiB")
