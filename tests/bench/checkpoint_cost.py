#!/usr/bin/env python3
"""Measures a long job's checkpoints: what one costs, and how soon saving begins after SIGUSR1.

    tests/bench/checkpoint_cost.py mpirun -n 2 build/tessera invert datasets/ring.mbx --eps 1e-9

The job runs for a few intervals of --every seconds. It is then resumed and stopped again and again.
"""

import argparse
import json
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path


def numbers(folder):
    return [int(path.name[-6:]) for path in Path(folder).glob("checkpoint-*")]


def seconds_to_begin_saving(job, folder):
    """None if the job has ended."""
    with subprocess.Popen(job, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not Path(folder, "news.json").exists():
            time.sleep(0.01)
        time.sleep(random.uniform(0, 3))
        before = max(numbers(folder))
        start = time.monotonic()
        process.send_signal(signal.SIGUSR1)
        while process.poll() is None and max(numbers(folder)) == before:
            time.sleep(0.001)
        waited = time.monotonic() - start
    return waited if process.returncode == 75 else None


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--every", type=float, default=60)
    parser.add_argument("--seconds", default="130", help="of the first run")
    parser.add_argument("--stops", type=int, default=5)
    parser.add_argument("job", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as folder:
        job = [*arguments.job, "--checkpoint", folder, "--json", "--quiet"]
        first = [*job, "--checkpoint-every", str(arguments.every), "--max-time", arguments.seconds]
        seconds = json.loads(subprocess.run(first, capture_output=True).stdout)["seconds"]
        count = max(numbers(folder))
        size = sum(path.stat().st_size for path in Path(folder).glob(f"checkpoint-{count:06}/*"))
        # The first is of the job's start, and may be all but empty.
        each = seconds["checkpoint"] / (count - 1)
        print(f"{count} checkpoints in {seconds['total']:.0f} s, the last of {size / 1e6:.2f} MB: "
              f"{each:.3f} s each, or {each / 60:.2%} of a minute")
        job += ["--checkpoint-every", "3600"]
        waits = [seconds_to_begin_saving(job, folder) for _ in range(arguments.stops)]
        print("seconds until saving began:", *(f"{wait:.2f}" for wait in waits if wait is not None))


if __name__ == "__main__":
    main()
