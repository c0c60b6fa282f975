#!/usr/bin/env python3
"""Runs VNN-COMP's families, and prints each one's count and time beside the published ones.

    TESSERA_TEST_DATA=... tests/bench/verify_families.py acasxu lsnc -- --device cuda

Without a family, it runs those in which few inputs vary. What follows `--` goes to each command.
TESSERA names the program.
"""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

FEW_INPUTS = "acasxu tllverifybench linearizenn dist_shift cgan lsnc ml4acopf nn4sys".split()
DECIDED = ("sat", "unsat")


def main():
    words = sys.argv[1:] + ["--"]
    flags = words[words.index("--") + 1 : -1]
    contradictions = 0
    for family in words[: words.index("--")] or FEW_INPUTS:
        path = Path(os.environ["TESSERA_TEST_DATA"]) / "vnncomp" / family / "instances.csv"
        start = time.monotonic()
        done = subprocess.run(
            [
                os.environ.get("TESSERA", "build/tessera"),
                "verify",
                path,
                "--json",
                "--quiet",
                "--no-autosave",
                *flags,
            ],
            check=True,
            stdout=subprocess.PIPE,
        )
        seconds = time.monotonic() - start
        result = json.loads(done.stdout)
        pairs = list(zip(result["instances"], csv.DictReader(path.open()), strict=True))
        own = [one for one, _ in pairs if one["verdict"] in DECIDED]
        peer = [float(row["abcrown_seconds"]) for _, row in pairs if row["abcrown"] in DECIDED]
        print(
            f"{family:15} {len(own)} of {len(pairs)} in {seconds:.3g} s, the slowest in "
            f"{max((one['seconds'] for one in own), default=0):.3g} s, with "
            f"{sum(one['boxes_evaluated'] for one in own):.2g} boxes; α,β-CROWN: {len(peer)} in "
            f"{sum(peer):.4g} s; digest {result['digest']}",
            flush=True,
        )
        for one, row in pairs:
            if {one["verdict"], row["verdict"]} == set(DECIDED):
                contradictions += one["verdict"] == "unsat"
                print(
                    f"  {row['network']} {row['property']}: {one['verdict']}, not {row['verdict']}"
                )
    sys.exit(1 if contradictions else 0)


if __name__ == "__main__":
    main()
