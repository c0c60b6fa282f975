"""Each engine's time and peak memory on the CPU, at a usual size and at ten times that."""

import os
import random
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

    few, boosted = table(2000 * times, 20, "--noise", 0.1), f"{folder}/boosted.h5"
    tessera(*cpu("train", "boost", table(2000, 20, "--noise", 0.1), "-o", boosted))
    yield "predict --shap, rows", cpu("predict", boosted, few, "--shap")
    yield "verify --robust, rows", cpu("verify", boosted, "--robust", few, "--radius", 0.05)
    yield "sweep, settings", cpu("sweep", "train", "tree", table(2000, 20, "--noise", 0.1),
                                 "--vary", f"max-leaves=2:{1 + 20 * times}")
    network = f"{folder}/network.h5"
    tessera(*cpu("train", "mlp", table(50, 1000 * times), "--hidden", "100,100", "--epochs", 1,
                 "-o", network))
    tessera("export", network, "-o", f"{folder}/{times}.onnx")
    yield "verify, inputs", cpu("verify", f"{folder}/{times}.onnx", "--domain=-1e-4:1e-4",
                                "--where", "y0 >= 0.99")
    with open(f"{folder}/sum.mbx", "w") as file:
        file.write(f"variables x[{50 * times}] in [-1, 2]; "
                   f"minimize sum(i = 1:{50 * times}, (x(i) - 1 / i)^2); end")
    yield "optimize, variables", cpu("optimize", f"{folder}/sum.mbx")
    draw = random.Random(1)
    with open(f"{folder}/texts.csv", "w") as file:
        file.write("note,y\n")
        for _ in range(5000 * times):
            words = [int(20000 ** draw.random()) for _ in range(30)]
            file.write(" ".join(f"w{word}" for word in words) + f",{int(5 in words)}\n")
    yield "tsetlin, texts", cpu("train", "tsetlin", f"{folder}/texts.csv", "--text", "note",
                                "--epochs", 2)


def figures(_devices):
    with tempfile.TemporaryDirectory() as folder:
        found = {}
        for times in 1, 10:
            for name, job in cases(folder, times):
                found.setdefault(name, []).append((times, *measured(job)))
        for name, runs in found.items():
            for times, seconds, peak in runs:
                yield Figure(name, f"{times} times", [seconds], f"{peak:.0f} MiB")
