"""The drill's second part: each job must finish in short, equal allocations.

An allocation is a twentieth of the unbroken run's time, or what the job needs to load its input if
that is more. It is ended by --max-time, which lets the step under way finish.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

from workloads import JOBS, MORE_JOBS

SHARES = 20
MOST_IDLE = 10  # allocations in a row; a busy machine may take the time of a few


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


def run_all(program, device):
    """Returns the allocations that each job took. Their inputs must be there."""
    more = ["--threads", "1", "--device", device]
    return {name: finish_in_allocations([program, *line.split(), *more])
            for name, line in (JOBS | MORE_JOBS).items()}
