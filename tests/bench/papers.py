"""The experiments of docs/papers.md that no other section runs, by the commands given there."""

import tempfile

from figures import Figure, repeated
from programs import CORES, public_data, tessera


def measure(work, program, words, result, phases=("total",), ranks=0):
    runs = repeated(lambda: tessera(*words, ranks=ranks), 3, 1)
    seconds = [sum(run["seconds"][phase] for phase in phases) for run in runs]
    return Figure(work, program, seconds, result(runs[0]))


def accuracy(run):
    return f"{run['accuracy']:.2%}"


def inversion(folder, devices):
    for eps in 1e-3, 1e-4, 1e-5, 1e-6:
        for device in devices:
            job = ["invert", "datasets/griewank.mbx", "--eps", eps, "--device", device]
            yield measure(
                f"Griewank to {eps:g}",
                device,
                job,
                lambda run: f"{run['boxes_evaluated']:.2g} boxes",
                ["search"],
            )
    rows, model = public_data("tables/column_2C.dat"), f"{folder}/vertebral.h5"
    tessera(
        "run", "jobs/examples/vertebral-train.toml", "--data", rows, "--device", "cpu", "-o", model
    )
    for beta in 0.05, 0.1, 0.2, 0.4:
        yield measure(
            f"G_net at beta {beta}",
            devices[-1],
            ["validity", model, rows, "--beta", beta, "--device", devices[-1]],
            lambda run: "{lower:.3f} to {upper:.3f}".format(**run["models"][0]["g_net"]),
        )


def tsetlin(_folder, devices):
    for device in devices:
        job = [
            "run",
            "jobs/examples/binary-iris.toml",
            "--data",
            public_data("tsetlin/BinaryIrisData.txt"),
            "--seeds",
            "1:1",
            "--device",
            device,
        ]
        yield measure("Binary Iris, 100 passes", device, job, lambda _: "", ["train"])


def trees(folder, devices):
    def public(name):
        return [public_data(f"tables/{name}.gz"), "--test", public_data(f"tables/{name}.t.gz")]

    def phases(run):
        return ", ".join(
            f"{name} {run['seconds'][name] * 1e3:.3g} ms" for name in ("compress", "split")
        )

    for name in "ijcnn1", "a1a":
        for device in devices:
            yield measure(
                f"{name}, growing",
                device,
                ["train", "tree", *public(name), "--max-depth", 10, "--device", device],
                accuracy,
                ["grow"],
            )
        for criterion in "entropy", "chi-square":
            yield measure(
                f"{name}, growing",
                criterion,
                ["train", "tree", *public(name), "--max-depth", 10, "--criterion", criterion,
                 "--device", "cpu"],
                accuracy,
                ["grow"],
            )
    ways = {"1 thread": (["--threads", 1, "--device", "cpu"], 0)}
    if CORES >= 4:
        ways |= {
            "4 threads": (["--threads", 4, "--device", "cpu"], 0),
            "4 ranks": (["--threads", 1, "--device", "cpu"], 4),
        }
    if "cuda" in devices:
        ways["cuda"] = (["--device", "cuda"], 0)
    for rows in 100000, 1000000:
        path = f"{folder}/rows.csv"
        tessera("run", "jobs/examples/tree-rows.toml", "--rows", rows, "-o", path)
        for way, (flags, ranks) in ways.items():
            yield measure(
                f"{rows:,} x 50, growing",
                way,
                ["train", "tree", path, "--max-depth", 10, *flags],
                phases,
                ["grow"],
                ranks,
            )


def cliques(folder, devices):
    whole, damaged, model = (f"{folder}/{name}" for name in ("m.csv", "q.csv", "m.h5"))
    for clusters, fanals, order, erasures in (16, 32, 12, (1, 6, 9)), (64, 724, 56, (2, 28, 54)):
        messages = [
            "generate",
            "messages",
            "--rows",
            500,
            "--features",
            clusters,
            "--symbols",
            fanals,
            "--order",
            order,
        ]
        tessera(*messages, "-o", whole)
        tessera("train", "clique", whole, "-o", model)
        for erased in erasures:
            tessera(*messages, "--noise", erased / order, "-o", damaged)
            for select in "gwsta", "glsko":
                job = [
                    "recall",
                    model,
                    damaged,
                    "--select",
                    select,
                    "--device",
                    devices[-1],
                    "-o",
                    f"{folder}/out.csv",
                ]
                yield measure(
                    f"{clusters} x {fanals}, {erased} erased",
                    select,
                    job,
                    lambda run: f"{run['outcomes'].get('unique', 0)} unique",
                    ["recall"],
                )


def networks(folder, devices):
    rows, model = f"{folder}/few.h5", f"{folder}/net.h5"
    tessera(
        "generate", "classification", "--rows", 1000, "--features", 64, "--classes", 4, "-o", rows
    )
    for units in 25, 100, 400, 1600:
        tessera(
            "train", "mlp", rows, "--hidden", f"{units},{units},{units}", "--epochs", 1, "-o", model
        )
        for device in devices:
            yield measure(
                f"1,000 rows through N = {units}",
                device,
                ["evaluate", model, rows, "--device", device],
                lambda _: "",
                ["predict"],
            )


def figures(devices):
    with tempfile.TemporaryDirectory() as folder:
        for part in inversion, tsetlin, trees, cliques, networks:
            yield from part(folder, devices)
