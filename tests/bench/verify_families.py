#!/usr/bin/env python3
"""Runs VNN-COMP's families, and prints each one's count and time beside the published ones.

    TESSERA_TEST_DATA=... tests/bench/verify_families.py acasxu lsnc -- --device cuda

Without a family, it runs those in which few inputs vary, and `many` stands for the others. What
follows `--` goes to each command.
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
MANY_INPUTS = "safenlp collins_rul mnistfc cora eran verivital oval21 cifar10_resnet".split()
DECIDED = ("sat", "unsat")


def verify(path, flags):
    program = os.environ.get("TESSERA", "build/tessera")
    words = [program, "verify", path, "--json", "--quiet", "--no-autosave", *flags]
    return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def report(family, rows, results, seconds):
    """Prints a family's line. Returns how many proofs contradict a published counterexample."""
    own = [one for one in results if one["verdict"] in DECIDED]
    times = [one["seconds"] for one in own]
    peer = [float(row["abcrown_seconds"]) for row in rows if row["abcrown"] in DECIDED]
    print(
        f"{family:15} {len(own)} of {len(rows)} in {sum(times):.3g} s ({seconds:.3g} s with the "
        f"rest), the slowest in {max(times, default=0):.3g} s, with "
        f"{sum(one['boxes_evaluated'] for one in own):.2g} boxes; α,β-CROWN: {len(peer)} in "
        f"{sum(peer):.4g} s, {sum(one <= 16 for one in peer)} of them within 16 s each",
        flush=True,
    )
    contradictions = 0
    for one, row in zip(results, rows, strict=True):
        if one["verdict"] != row["verdict"] and {one["verdict"], row["verdict"]} & set(DECIDED):
            contradictions += (one["verdict"], row["verdict"]) == ("unsat", "sat")
            print(f"  {row['network']} {row['property']}: {one['verdict']}, not {row['verdict']}")
    return contradictions


def main():
    words = sys.argv[1:] + ["--"]
    flags = words[words.index("--") + 1 : -1]
    families = words[: words.index("--")] or FEW_INPUTS
    contradictions = 0
    for family in MANY_INPUTS if families == ["many"] else families:
        path = Path(os.environ["TESSERA_TEST_DATA"]).resolve() / "vnncomp" / family
        rows = list(csv.DictReader((path / "instances.csv").open()))
        start = time.monotonic()
        result = verify(path / "instances.csv", flags)
        contradictions += report(family, rows, result["instances"], time.monotonic() - start)
        print(f"  digest {result['digest']}")
    sys.exit(1 if contradictions else 0)


if __name__ == "__main__":
    main()
