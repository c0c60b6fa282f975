"""Each engine's whole command on a usual shape, one ten times larger, and an awkward one.

The devices must give one digest.
"""

import tempfile
from pathlib import Path

from figures import Figure, repeated
from programs import tessera

BALL = "variables x[11] in [0, 1]; constraints {} <= 4; end".format(
    " + ".join(f"x({i})^2" for i in range(1, 12)))

DEPTH = ["--max-depth", 10]


def cases(folder):
    """Each one's name and its command."""
    def table(rows, features, *more, kind="classification"):
        path = f"{folder}/{'-'.join(map(str, [kind, rows, features, *more]))}.h5"
        if not Path(path).exists():
            tessera("generate", kind, "--rows", rows, "--features", features, *more, "-o", path)
        return path

    def noisy(rows, features, classes=4):
        return table(rows, features, "--classes", classes, "--noise", 0.1)

    for eps in 1e-4, 1e-5:
        yield f"invert, Griewank to {eps:g}", ["invert", "datasets/griewank.mbx", "--eps", eps]
    Path(folder, "ball.mbx").write_text(BALL)
    yield "invert, a ball in 11 dimensions", ["invert", f"{folder}/ball.mbx", "--gap", 0.3]

    def tsetlin(rows, clauses):
        return ["train", "tsetlin", rows, "--clauses", clauses, "--epochs", 2, "--unweighted"]

    for clauses in 500, 5000:
        yield f"tsetlin, {clauses} clauses", tsetlin(noisy(20000, 50), clauses)
    yield "tsetlin, 300 classes of 6 clauses", tsetlin(noisy(200000, 3, 300), 6)

    for rows in 200000, 2000000:
        yield f"tree, {rows:,} x 50", ["train", "tree", noisy(rows, 50), *DEPTH]
    yield "tree, 1,000 x 3,000, 30 classes", ["train", "tree", noisy(1000, 3000, 30), *DEPTH]

    for kind in "forest", "boost":
        for rows in 20000, 200000:
            yield f"{kind}, {rows:,} x 50", ["train", kind, noisy(rows, 50), "--trees", 20]
        yield f"{kind}, 200,000 x 2", ["train", kind, noisy(200000, 2, 2), "--trees", 20]

    def mlp(rows, hidden, *more):
        return ["train", "mlp", noisy(rows, 50), "--hidden", hidden, "--epochs", 3, *more]

    for rows in 20000, 200000:
        yield f"mlp, 200-200, {rows:,} rows", mlp(rows, "200,200")
    yield "mlp, 20 layers of 3, batches of 8", mlp(20000, ",".join("3" * 20), "--batch", 8)

    for rows in 10000, 100000:
        yield f"art, {rows:,} x 50", ["train", "art", noisy(rows, 50), "--vigilance", 0.55]
    yield "art, 200,000 x 2", ["train", "art", noisy(200000, 2, 2), "--vigilance", 0.98]

    for queries in 3000, 30000:
        yield f"clique, {queries:,} queries", ["capacity", "--queries", queries]
    yield "clique, 2,000 clusters of 2", ["capacity", "--clusters", 2000, "--fanals", 2, "--order",
                                          5, "--erasures", 1, "--messages", "100,1000"]

    def hopfield(patterns, bits, probes):
        model = f"{folder}/hopfield.h5"
        tessera("train", "hopfield", table(patterns, bits, kind="patterns"), "-o", model)
        return ["recall", model, table(probes, bits, "--noise", 0.1, kind="patterns"), "-o",
                f"{folder}/recalled.csv"]

    for probes in 1000, 10000:
        yield f"hopfield, {probes:,} probes of 1,024", hopfield(100, 1024, probes)
    yield "hopfield, 20 probes of 30,000", hopfield(500, 30000, 20)


def figures(devices):
    with tempfile.TemporaryDirectory() as folder:
        for name, job in cases(folder):
            digests = set()
            for device in ["auto", *devices] if len(devices) > 1 else devices:
                runs = repeated(lambda: tessera(*job, "--device", device), 3, 0.5)  # noqa: B023
                digests |= {run["digest"] for run in runs}
                if len(digests) > 1:
                    raise AssertionError(f"{name} has the digests {digests}")
                yield Figure(name, f"--device {device}", [run["seconds"]["total"] for run in runs],
                             f"on {runs[0]['device']}")
