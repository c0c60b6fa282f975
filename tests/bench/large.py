"""Jobs with more than 2^31 cells, boxes or bytes in one place. Each is checked against another way
to its result, or a known one. They need 20 GB of memory, and as much in the temporary folder.
"""

import math
import tempfile
import time
from pathlib import Path

from figures import Figure, Skipped
from programs import tessera

PAST = 2**31


def agreeing(name, result, *ways):
    """Each way is its name, its command and its ranks."""
    digests = set()
    for way, job, ranks in ways:
        start = time.perf_counter()
        run = tessera(*job, ranks=ranks)
        digests.add(run["digest"])
        assert len(digests) == 1, f"{name}, {way}"
        yield Figure(name, way, [time.perf_counter() - start], result(run))


def table(folder, devices):
    rows, path = 2**21 + 1000, f"{folder}/bits.csv"
    tessera("generate", "xor", "--rows", rows, "--features", 1024, "--noise", 0, "-o", path)
    assert Path(path).stat().st_size > 2 * PAST
    tessera("convert", path, "-o", f"{folder}/bits.h5")

    def learnt(run):
        assert run["rows"]["training"] == rows
        return f"{run['accuracy']:.1%} right"

    for name, job in ("tree", ["--max-depth", 3]), ("boost", ["--trees", 2, "--max-depth", 2]):
        ways = [
            (f"{device}, HDF5", ["train", name, f"{folder}/bits.h5", *job, "--device", device], 0)
            for device in devices
        ]
        if name == "tree":
            ways.append(("2 ranks, CSV", ["train", name, path, *job, "--device", "cpu"], 2))
        yield from agreeing(f"{name}, {rows * 1024:,} cells", learnt, *ways)
    job = ["train", "mlp", f"{folder}/bits.h5", "--hidden", 8, "--epochs", 1, "--batch", 4096]
    yield from agreeing(
        f"mlp, {rows * 1024:,} cells", learnt, (devices[-1], [*job, "--device", devices[-1]], 0)
    )


def columns(folder, devices):
    """Pairs of columns pass 2^31 too."""
    path = f"{folder}/wide.h5"
    tessera("generate", "classification", "--rows", 300, "--features", 190000, "-o", path)
    job = ["train", "boost", path, "--trees", 1, "--max-depth", 1, "--threads", 1]
    yield from agreeing(
        "boost, 190,000 columns",
        lambda run: f"{run['accuracy']:.1%} right",
        *((device, [*job, "--device", device], 0) for device in devices),
    )


def memory(folder, devices):
    path, model = f"{folder}/messages.csv", f"{folder}/clique.h5"
    tessera(
        "generate", "messages", "--rows", 100000, "--features", 16, "--symbols", 8400, "-o", path
    )

    def stored(run):
        assert run["fanals"] ** 2 / 8 > PAST
        return f"{run['fanals'] ** 2 // 8:,} bytes"

    job = ["train", "clique", path, "--device", devices[-1]]
    yield from agreeing(
        "clique network", stored, ("1 rank", [*job, "-o", model], 0), ("2 ranks", job, 2)
    )
    Path(path).write_text("".join(Path(path).read_text().splitlines(True)[:50]))
    yield from agreeing(
        "recall from it",
        lambda _: "",
        *((device, ["recall", model, path, "--device", device], 0) for device in devices),
    )


def paving(folder, devices):
    path = f"{folder}/ring.h5"
    job = "invert datasets/ring.mbx --eps 3e-8 --enclosure natural --store all --device".split()

    def counted(run):
        boxes = sum(run["boxes"].values())
        assert run["stored"]["boxes"] == boxes > PAST
        assert run["volume"]["lower"] < math.pi < run["volume"]["upper"]
        return f"{boxes:,} boxes"

    yield from agreeing("invert", counted, (devices[-1], [*job, devices[-1], "-o", path], 0))

    # The hull needs every inner and boundary box.
    def spanned(run):
        ends = [abs(end) for hull in run["hull"].values() for side in hull for end in side]
        assert all(abs(end - math.sqrt(2)) < 1e-7 for end in ends)
        return "the ring's hull"

    start = time.perf_counter()
    run = tessera("query", path)
    yield Figure("query of those", "cpu", [time.perf_counter() - start], spanned(run))


def figures(devices):
    if tessera("doctor", "--device", "cpu")["binding"][0]["memory"] < 16 << 30:
        raise Skipped("there is too little memory")
    for part in table, columns, memory, paving:
        with tempfile.TemporaryDirectory() as folder:
            yield from part(folder, devices)
