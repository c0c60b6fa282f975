#!/usr/bin/env python3
"""Runs the benchmarks beside their peers, and prints a table for each section.

TESSERA and TESSERA_BENCH name the programs, FASHION_MNIST the folder of its IDX files, and
TESSERA_TEST_DATA that of the public problems and tables. What lacks its data is skipped.
"""

import argparse
import importlib
import logging
import os
import sys
import traceback

from figures import Skipped, print_table
from programs import tessera

# Each module has `figures(devices)`.
SECTIONS = {
    "ceilings": "floors",
    "inversion": "sivia_goals",
    "audits": "tree_proofs",
    "codac": "sivia_peers",
    "tsetlin": "tsetlin_peers",
    "trees": "tree_peers",
    "boosting": "boost_peers",
    "networks": "mlp_peers",
    "memories": "memory_peers",
    "art": "art_peers",
    "process": "whole_process",
    "shapes": "shapes",
    "ranks": "ranks",
    "sweeps": "sweeps",
    "papers": "papers",
    "growth": "growth",
    "large": "large",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: all that there are")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    present = dict.fromkeys(["cpu", tessera("doctor")["device"]])
    devices = [options.device] if options.device else list(present)
    print(f"{len(os.sched_getaffinity(0))} cores; on {' and '.join(devices)}")
    logging.disable(logging.ERROR)  # tmu makes every package log its debugging
    status = 0
    for name in options.sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        try:
            print_table(importlib.import_module(SECTIONS[name]).figures(devices))
        except (ModuleNotFoundError, Skipped) as reason:
            print(f"The rest is skipped: {reason}")
        except Exception:
            print(f"The rest has failed:\n{traceback.format_exc()}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
