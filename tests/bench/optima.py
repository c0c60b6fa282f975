"""Runs `tessera optimize` on Ibex's problems, and counts those whose gap meets the default goal.

Usage: optima.py SECONDS [FLAG...], with TESSERA_TEST_DATA set, and TESSERA if the command is not on
the path. The time of each includes the start of its process.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def main() -> None:
    limit, flags = float(sys.argv[1]), sys.argv[2:]
    groups: dict[str, list[float | None]] = {}
    for path in sorted(Path(os.environ["TESSERA_TEST_DATA"], "minibex").glob("*constrained/*.bch")):
        began = time.monotonic()
        done = subprocess.run(
            [os.environ.get("TESSERA", "tessera"), "optimize", path, "--max-time", str(limit),
             "--json", "--quiet", "--no-autosave", *flags],
            capture_output=True, text=True, check=False)
        seconds, found = time.monotonic() - began, json.loads(done.stdout)
        is_solved = found["reached"] and seconds <= limit
        group = path.parent.name + (", with equalities" if "tolerance" in found else "")
        groups.setdefault(group, []).append(seconds if is_solved else None)
        if not is_solved or seconds > limit / 10:
            print(
                path.stem,
                found["optimum"],
                f"{found['boxes_evaluated']:.2g} boxes, {seconds:.1f} s",
            )
    for group, times in groups.items():
        solved = sorted(seconds for seconds in times if seconds is not None)
        print(f"{group}: {len(solved)} of {len(times)}, in {sum(solved):.1f} s in all")


if __name__ == "__main__":
    main()
