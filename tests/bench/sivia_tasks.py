#!/usr/bin/env python3
"""Times set inversion on the public problems, once each.

    TESSERA_TEST_DATA=... tests/bench/sivia_tasks.py networks formulas precisions -- --device cuda

What follows `--` goes to each command. TESSERA names the program.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "sivia"))
import public  # noqa: E402


def networks():
    for name in public.PREIMAGES:
        yield name, public.preimage(name) + ["--relative-gap", 0.03 if "dubins" in name else 0.01]
    yield "ACAS 2_7, 2", public.acas("2_7", 2) + ["--gap", 0.005]


def formulas():
    for path, arguments in public.formulas():
        yield path.stem, arguments + ["--relative-gap", 0.1 if path.stem == "ex8_4_6bis" else 1e-4]


def precisions():
    """The same width of box in each precision."""
    network = ["datasets/vertebral-6-30-2.onnx", "--domain=-1:1", "--where", "y0 >= 0.8"]
    for name, arguments in (("griewank", ["datasets/griewank.mbx", "--eps", 2e-3]),
                            ("vertebral", network + ["--eps", 0.125]),
                            ("cartpole", public.preimage("cartpole") + ["--max-depth", 7,
                                                                        "--eps", 1e-9])):
        for precision in ("half", "single", "double"):
            yield f"{name}, {precision}", arguments + ["--precision", precision]


def main():
    words = sys.argv[1:] + ["--"]
    groups = {"networks": networks, "formulas": formulas, "precisions": precisions}
    for group in words[:words.index("--")]:
        for name, arguments in groups[group]():
            result = public.invert(os.environ.get("TESSERA", "build/tessera"),
                                   arguments + words[words.index("--") + 1:-1])
            volume, seconds = result["volume"], result["seconds"]
            lower, upper = volume["lower"] / volume["domain"], volume["upper"] / volume["domain"]
            print(f"{name:18} [{lower:.6g}, {upper:.6g}] gap {result['gap']:.2g}, relative "
                  f"{result['relative_gap']:.2g}; {result['boxes_evaluated']:.2g} boxes in "
                  f"{seconds['search']:.3g} s, {seconds['total']:.3g} s in all",
                  result.get("verdict", ""), flush=True)


if __name__ == "__main__":
    main()
