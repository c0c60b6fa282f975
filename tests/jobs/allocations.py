"""The drill's second part: each job must finish in short, equal allocations.

An allocation is a twentieth of the unbroken run's time, or what the job needs to load its input if
that is more. It is ended by --max-time, which lets the step under way finish.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

SHARES = 20
MOST_IDLE = 10  # allocations in a row; a busy machine may take the time of a few
NETWORK = str(Path(__file__).resolve().parents[2] / "datasets/vertebral-6-30-2.onnx")

# With the engines' jobs, these reach each pass that can outlast an allocation.
TABLES = {"wide.csv": "classification --rows 60000 --features 60 --classes 2 --noise 0.3"}
MODELS = {
    "net.h5": "train mlp rows.csv --hidden 8 --epochs 2",
    "tree.h5": "train tree rows.csv --max-depth 4",
}
MORE_JOBS = {
    "verdict": f"invert {NETWORK} --domain=-1:1 --where y0>=0.8 --gap 0.003 --verdict --list 1",
    "compare": "compare net.h5 tree.h5 --gap 0.4 --store none",
    "validity": "validity net.h5 rows.csv --gap 0.6",
    "one epoch": "train tsetlin rows.csv --clauses 4000 --epochs 1",
    "sparse": "train tsetlin rows.csv --sparse on --coalesced --epochs 2 -o result.h5",
    "edges": "train tsetlin wide.csv --image 5x4x3 --edges --shift 1 --fuzzy 20 --epochs 1",
    "seeds": "train tsetlin rows.csv --clauses 100 --epochs 3 --seeds 1:3",
    "streaming": "train tree wide.csv --bins streaming --max-depth 3",
    "long boost": "train boost rows.csv --trees 400",
    "lm": "train mlp rows.csv --hidden 20 --optimizer lm --epochs 2",
    "artmap": "train artmap rows.csv --vigilance 0.6,0.7,0.8 --holdout 0.5",
    "capacity": "capacity --clusters 64 --fanals 256 --order 12 --erasures 3 --queries 100 "
                "--messages 3000000",
}


def saved_progress():
    """A manifest's attributes are plain text."""
    newest = max(Path("run").glob("checkpoint-*/manifest.h5"))
    return float(re.search(rb'"progress":([^,}]+)', newest.read_bytes())[1])


def loading(result):
    return sum(result["seconds"].get(phase, 0) for phase in ("start", "setup", "load"))


def finish_in_allocations(command):
    """Returns how many it took. Raises SystemExit if the job stalls or ends with another digest."""
    def run(*more):
        done = subprocess.run([*command, "--json", *more], capture_output=True, text=True)
        if done.returncode not in (0, 75):
            raise SystemExit(f"drill: {command} failed:\n{done.stderr}")
        return json.loads(done.stdout)

    shutil.rmtree("run", ignore_errors=True)
    unbroken = run()
    allocation = max(unbroken["seconds"]["total"] / SHARES, 1.5 * loading(unbroken))
    count, idle, furthest = 1, 0, 0.0
    while not (result := run("--checkpoint", "run", "--max-time", str(allocation)))["finished"]:
        count += 1
        idle = 0 if saved_progress() > furthest else idle + 1
        furthest = max(furthest, saved_progress())
        if idle > 0:
            allocation = max(allocation, 1.5 * loading(result))
        if idle == MOST_IDLE:
            raise SystemExit(f"drill: {command} stalls in allocations of {allocation:.3f} s, "
                             f"after {count - idle} of them")
    if result["digest"] != unbroken["digest"]:
        raise SystemExit(f"drill: {command} ended with another digest in short allocations")
    return count


def run_all(program, engines, device):
    """Returns the allocations that each job took. The tables of `engines` must be there."""
    for name, options in TABLES.items():
        subprocess.run([program, "generate", *options.split(), "-o", name], check=True,
                       stdout=subprocess.DEVNULL)
    for name, line in MODELS.items():
        subprocess.run([program, *line.split(), "-o", name, "--quiet"], check=True,
                       stdout=subprocess.DEVNULL)
    jobs = {name: [*words, "-o", "result.h5"] for name, words in engines.items()}
    jobs |= {name: line.split() for name, line in MORE_JOBS.items()}
    return {name: finish_in_allocations([program, *words, "--threads", "1", "--device", device])
            for name, words in jobs.items()}
