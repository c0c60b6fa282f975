#!/usr/bin/env python3
"""Writes the files of this folder with a released binary, and leaves those that are there.

    tests/stored/make.py /path/to/the/release/tessera

Stored files hold the paths that they were made with, so the work is done in /tmp/stored.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import h5py

HERE = Path(__file__).resolve().parent
WORK = Path("/tmp/stored")
TABLE = "table-v1.h5"
DISC = "invert disc.mbx --eps 0.004 --store all -o paving-v1.h5"
NETWORK = "invert vertebral-6-30-2.onnx --domain=-1:1 --where y0>=0.8 --gap 0.0184"
TSETLIN = f"train tsetlin {TABLE} --clauses 20 --epochs 300"
MLP = f"train mlp {TABLE} --hidden 8 --epochs 3000 --batch 8"
NUMBERS = "iris.csv --label petal_width --task regression"
COLUMNS = "invert columns.mbx --eps 0.01 -o columns-paving-v1.h5"

FILES = {
    TABLE: "convert rows.csv",
    "images-v1.h5": "generate classification --features 24 --rows 100",
    "paving-v1.h5": DISC.removesuffix(" -o paving-v1.h5"),
    "columns-paving-v1.h5": COLUMNS.removesuffix(" -o columns-paving-v1.h5"),
    "tsetlin-v1.h5": TSETLIN,
    "tsetlin-convolution-v2.h5": "train tsetlin images-v1.h5 --image 4x3x2 --patch 2x2 --local 3 "
                                 "--weighted --clauses 20 --epochs 300",
    "tsetlin-fuzzy-v2.h5": f"train tsetlin {TABLE} --fuzzy 6 --max-literals 18 --epochs 30",
    "tsetlin-regression-v1.h5": f"train tsetlin {NUMBERS} --clauses 10 --epochs 5 --quantiles 4",
    "tree-v1.h5": f"train tree {TABLE} --prune",
    "tree-regression-v1.h5": f"train tree {NUMBERS} --max-depth 3",
    "iris-tree-v1.h5": "train tree iris.csv --max-depth 3",
    "paving-v2.h5": "invert tree-v1.h5 --class k1 --domain=-3:3 --fix side=down",
    "forest-v1.h5": f"train forest {TABLE} --trees 5",
    "forest-regression-v1.h5": f"train forest {NUMBERS} --trees 3 --max-depth 2",
    "boost-v1.h5": f"train boost {TABLE} --trees 5",
    "boost-logistic-v1.h5": "train boost images-v1.h5 --trees 3 --max-depth 2",
    "boost-regression-v1.h5": f"train boost {NUMBERS} --trees 3 --max-depth 2",
    "mlp-v1.h5": MLP,
    "mlp-v1.onnx": "export mlp-v1.h5",
    "mlp-regression-v1.h5": f"train mlp {NUMBERS} --hidden 3 --epochs 20",
    "iris-mlp-v1.h5": "train mlp iris.csv --hidden 3 --optimizer lm --epochs 30",
    "art-v1.h5": f"train art {TABLE} --vigilance 0.6",
    "art1-v1.h5": "train art patterns.csv --label none --variant art1 --vigilance 0.4",
    "artmap-v1.h5": f"train artmap {TABLE} --vigilance 0.5",
    "clique-v1.h5": "train clique iris.csv",
    "hopfield-v1.h5": "train hopfield patterns.csv --rule storkey",
    "hopfield-hebb-v1.h5": "train hopfield patterns.csv",
    "hopfield-modern-v1.h5": "train hopfield iris.csv --label species --rule modern",
}


def in_phase(name):
    return lambda state: state["phase"] == name and any(state["settled"])


def has_rounds(state):
    return len(state["history"]) > 20


def has_sums(state):
    return state["sums"] is not None


def has_trees(state):
    return bool(state["segments"])


# Each job, and what its state must be when it is stopped; None lets it finish.
CHECKPOINTS = {
    "": (DISC, lambda state: state["keeps_boxes"] and any(state["settled"])),
    "written-": (DISC, lambda state: state["phase"] == "write"),
    "columns-": (COLUMNS, None),
    "network-": (NETWORK, lambda state: state["rounds"] and any(state["settled"])),
    "witness-": (f"{NETWORK} --verdict --list 1", in_phase("witness")),
    "compare-": ("compare iris-mlp-v1.h5 iris-tree-v1.h5 --gap 0.02", lambda s: s["rounds"]),
    "validity-": ("validity iris-mlp-v1.h5 iris.csv", lambda state: state["done"]),
    "tsetlin-": (TSETLIN, has_rounds),
    "seeds-": (f"{TSETLIN} --seeds 1:3", lambda state: state["runs"]),
    "tree-": (f"train tree {TABLE} --prune", has_sums),
    "dated-": ("train boost dated.csv --trees 400", has_trees),
    "streaming-": (f"train tree {TABLE} --bins streaming", has_sums),
    "tree-pipe-": ("train tree - --batch-rows 20", has_sums),
    "forest-": (f"train forest {TABLE} --trees 400 --max-depth 3", has_trees),
    "boost-": (f"train boost {TABLE} --trees 400 --max-depth 3", has_trees),
    "finished-boost-": (f"train boost {TABLE} --trees 30 --max-depth 2 --patience 3", None),
    "mlp-": (MLP, has_rounds),
    "lm-": ("train mlp iris.csv --hidden 8 --optimizer lm --epochs 60", lambda s: s["history"]),
    "art-": (f"train art {TABLE} --vigilance 0.6,0.7 --epochs 400 --learning-rate 0.01",
             lambda state: state["epoch"] > 1),
    "art-pipe-": ("train art - --batch-rows 20", lambda state: state["input"]["row"]),
    "unlabelled-": ("train art unlabelled.csv --epochs 3 --learning-rate 0.5",
                    lambda state: state["epoch"]),
    "artmap-": (f"train artmap {TABLE} --epochs 400 --learning-rate 0.01",
                lambda state: state["epoch"] > 1),
    "clique-": ("train clique iris.csv", lambda state: state["rows"]),
    "hopfield-": ("train hopfield patterns.csv --rule storkey", lambda state: state["learnt"]),
    "capacity-": ("capacity --clusters 8 --fanals 16 --order 5 --erasures 2",
                  lambda state: state["loads"]),
}
ON_TWO_RANKS = {"tsetlin-", "seeds-", "boost-"}


def run(program, line, *more, ranks=1):
    launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks > 1 else []
    piped = Path("piped.csv").read_bytes() if " - " in line else b""
    done = subprocess.run([*launcher, program, *shlex.split(line), *more], input=piped,
                          capture_output=True)
    if done.returncode not in (0, 75):
        raise SystemExit(f"{line}: {done.stderr.decode()}")
    return done.returncode


def make_checkpoint(program, folder, job, is_wanted, ranks):
    """Stops the job after longer and longer times, and starts over whenever that is too long."""
    seconds = 1e-3 if ranks == 1 else 0.24  # MPI takes about that to start
    for _ in range(3000):
        shutil.rmtree(folder, ignore_errors=True)
        limit = ["--max-time", str(seconds)] if is_wanted else []
        status = run(program, job, "--checkpoint", folder, "--device", "cpu", *limit, ranks=ranks)
        *older, newest = sorted(Path(folder).glob("checkpoint-*"))
        with h5py.File(newest / "manifest.h5") as manifest:
            state = json.loads(manifest.attrs["state"])
            state["segments"] = json.loads(manifest.attrs["segments"])
        if not is_wanted or (status == 75 and is_wanted(state)):
            for path in older:
                shutil.rmtree(path)
            return
        seconds *= 1.03 if status == 75 else 0.7
    raise SystemExit(f"{job} never stopped where it should")


def main():
    program = os.path.abspath(sys.argv[1])
    shutil.copytree(HERE, WORK)
    for name in ("iris.csv", "vertebral-6-30-2.onnx"):
        shutil.copy(HERE.parents[1] / "datasets" / name, WORK)
    os.chdir(WORK)
    for name, line in FILES.items():
        if not (HERE / name).exists():
            run(program, line, "-o", name)
            shutil.copy(name, HERE)
    for prefix, (job, is_wanted) in CHECKPOINTS.items():
        folder = f"{prefix}checkpoint-v1"
        if not (HERE / folder).exists():
            make_checkpoint(program, folder, job, is_wanted, 2 if prefix in ON_TWO_RANKS else 1)
            shutil.copytree(folder, HERE / folder)
    shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
