#!/usr/bin/env python3
"""Measures what matters to a long set inversion, once each.

    tests/bench/sivia_runs.py work tighten anytime storing files steep -- --device cpu

What follows `--` goes to each search. TESSERA names the program.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = os.path.abspath(os.environ.get("TESSERA", "build/tessera"))
DATASETS = Path(__file__).resolve().parents[2] / "datasets"
NETWORK = [DATASETS / "vertebral-6-30-2.onnx", "--domain=-1:1", "--where", "y0 >= 0.8"]
FLAGS = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []


def run(*words, launcher=()):
    done = subprocess.run(
        [*launcher, PROGRAM, *map(str, words), "--json", "--quiet"],
        stdout=subprocess.PIPE,
        check=False,
    )
    if done.returncode not in (0, 75):
        raise SystemExit(f"{words} failed")
    return json.loads(done.stdout)


def invert(*words, **how):
    return run("invert", *words, *FLAGS, **how)


def tree_of(result):
    return 2 * sum(result["boxes"].values()) - 1


def work():
    """The boxes evaluated, over those of the result."""
    ball = ["--where", "a^2 + b^2 + c^2 + sin(3 * d) * a <= 1", "--domain=-1.5:1.5"]
    for name, problem, coarse, fine in (
        ("network", NETWORK, 3e-2, 5e-4),
        ("network, linear", [*NETWORK, "--enclosure", "linear"], 5e-2, 2e-3),
        ("griewank", [DATASETS / "griewank.mbx"], 1e-4, 1e-12),
        ("four variables", ball, 1e-2, 1e-4),
        ("ring, natural", [DATASETS / "ring.mbx", "--enclosure", "natural"], 1e-2, 2e-6),
    ):
        own = []
        for step in range(12):
            gap = coarse * (fine / coarse) ** (step / 11)
            result = invert(*problem, "--gap", gap)
            own.append(result["boxes_evaluated"] / tree_of(result))
        print(f"{name}, {coarse} to {fine}: at most {max(own):.2f} of its own paving")


def tighten():
    for coarse, fine in (2e-3, 1e-3), (2e-4, 1e-4):
        fresh = invert(*NETWORK, "--gap", fine)
        invert(*NETWORK, "--gap", coarse, "--checkpoint", f"run{fine}")
        both = run("resume", f"run{fine}", "--gap", fine, *FLAGS)
        print(
            f"{coarse} to {fine}: "
            f"{both['boxes_evaluated'] / fresh['boxes_evaluated']:.2f} times a fresh "
            f"run's boxes; the same digest: {both['digest'] == fresh['digest']}"
        )


def gap_for(seconds):
    """A gap that takes the network about so long."""
    gap = 1e-3
    while (took := invert(*NETWORK, "--gap", gap)["seconds"]["search"]) < seconds / 20:
        gap /= 2
    return float(f"{gap * (took / seconds) ** 0.52:.3g}")


def anytime():
    """Stops a run of a minute after each tenth."""
    gap = gap_for(60)
    estimate = invert(*NETWORK, "--gap", gap, "--estimate")["estimate"]
    gaps, seconds, late, result = [], 0, 0, {"finished": False}
    while not result["finished"]:
        result = invert(*NETWORK, "--gap", gap, "--checkpoint", "anytime", "--max-time", 6)
        gaps.append(f"{result['gap']:.3g}")
        seconds += result["seconds"]["search"]
        late = max(late, result["seconds"]["total"] - 6)
    print(
        f"--gap {gap}: {', '.join(gaps)}; "
        f"{seconds:.0f} s of search for {result['boxes_evaluated']:.2g} boxes, "
        f"estimated as {estimate['seconds']:.0f} s for {estimate['boxes_evaluated']:.2g}; "
        f"a stop took at most {late:.2f} s"
    )


def storing():
    gap = gap_for(20)
    for output in [], ["-o", "paving.h5"]:
        result = invert(*NETWORK, "--gap", gap, *output)
        print(
            f"--gap {gap}",
            *output,
            {name: round(took, 2) for name, took in result["seconds"].items()},
            result.get("stored", ""),
        )


def files():
    """Watches the folder of 64 ranks that store all boxes, and save as often as they can."""
    job = subprocess.Popen(
        [
            "mpirun",
            "--oversubscribe",
            "-n",
            "64",
            PROGRAM,
            "invert",
            DATASETS / "griewank.mbx",
            "--eps",
            "3e-7",
            "--store",
            "all",
            "-o",
            "all.h5",
            "--checkpoint",
            "files",
            "--checkpoint-every",
            "1e-3",
            "--threads",
            "1",
            "--device",
            "cpu",
            "--quiet",
        ],
        stdout=subprocess.DEVNULL,
    )
    most, largest, last = 0, 0, 0
    while job.poll() is None and last < 250:
        time.sleep(0.01)
        found = [Path(folder, name) for folder, _, names in os.walk("files") for name in names]
        most = max(most, len(found))
        for manifest in (path for path in found if path.name == "manifest.h5"):
            last = max(last, int(manifest.parent.name[-6:]))
            largest = max(largest, manifest.stat().st_size if manifest.exists() else 0)
    job.terminate()
    job.wait()
    print(
        f"{last} checkpoints: at most {most} files, and a manifest of at most {largest} bytes; "
        f"{sum(log.stat().st_size for log in Path('files').glob('segments/*')):.2g} bytes of boxes"
    )


def steep():
    """6-20-2 tanh networks that Levenberg-Marquardt has trained without decay, for so many epochs
    that their first weights have a root mean square of 3 to 5."""
    for seed, rows, epochs in (1, 300, 28), (2, 500, 22), (3, 700, 25), (4, 300, 25), (5, 400, 25):
        run(
            "generate",
            "classification",
            "--features",
            6,
            "--rows",
            rows,
            "--noise",
            0.1,
            "--seed",
            seed,
            "-o",
            "rows.csv",
        )
        run(
            "train",
            "mlp",
            "rows.csv",
            "--hidden",
            20,
            "--activation",
            "tanh",
            "--outputs",
            "logistic",
            "--scale",
            "range",
            "--optimizer",
            "lm",
            "--epochs",
            epochs,
            "--seed",
            seed,
            "--device",
            "cpu",
            "--threads",
            1,
            "-o",
            "steep.h5",
        )
        for gap in 5e-2, 1e-2:
            job = ["steep.h5", "--where", "y0 >= 0.8", "--gap", gap]
            found = invert(*job)
            print(f"seed {seed}, --gap {gap}: {found['boxes_evaluated']:.2g} boxes "
                  f"in {found['seconds']['search']:.2f} s")


def main():
    parts = {part.__name__: part for part in (work, tighten, anytime, storing, files, steep)}
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        home = Path.cwd()
        os.chdir(folder)
        try:
            for name in sys.argv[1 : len(sys.argv) - len(FLAGS)]:
                if name != "--":
                    parts[name]()
        finally:
            os.chdir(home)


if __name__ == "__main__":
    main()
