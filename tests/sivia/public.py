"""The public problems of set inversion, and a reading of their files that shares nothing with
Tessera's. TESSERA_TEST_DATA names the folder that holds them."""

import json
import os
import re
import subprocess
from pathlib import Path

DATA = Path(os.environ.get("TESSERA_TEST_DATA", ""))

# Each network's domain, and the pairs of outputs of which the first must be the larger.
PREIMAGES = {
    "VertCAS_1": ("-0.5:0.5,-0.5:0.5,0.149:0.151,-0.5:0.5", [(0, j) for j in range(1, 9)]),
    "cartpole": ("-1:1,0:2,-0.2:0,-2:0", [(0, 1)]),
    "dubinsrejoin": ("-0.2:0,0:0.5,-1:0,0:0.2,0.4:0.6,-0.3:0.3,0.2:0.5,-0.5:0.5",
                     [(i, i + j) for i in (0, 4) for j in (1, 2, 3)]),
}


def formulas():
    """Each Minibex file's path, and the arguments that invert it."""
    for path in sorted((DATA / "minibex").glob("*.[bm][cb][hx]")):
        yield path, [path] + (["--domain=-2:2"] if path.stem == "issue245_3" else [])


def preimage(name):
    domain, pairs = PREIMAGES[name]
    where = " and ".join(f"y{i} >= y{j}" for i, j in pairs)
    return [DATA / f"networks/{name}.onnx", f"--domain={domain}", "--where", where]


def acas(network, number):
    return [DATA / f"networks/ACASXU_run2a_{network}_batch_2000.onnx",
            "--property", DATA / f"networks/prop_{number}.vnnlib"]


def invert(tessera, arguments):
    done = subprocess.run([tessera, "invert", *map(str, arguments), "--json", "--quiet"],
                          check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def read_minibex(path, functions):
    """The variables' ranges, and a function from their values to each constraint's value with its
    least and greatest allowed. `functions` has exp, cos and sqrt for those values."""
    text = re.sub(r"//.*", "", path.read_text()).replace("^", "**")
    text = " ".join(re.sub(r"\bx\((\d)\)", r"x_\1", text).split())
    head, body = re.split(r"(?i)\bconstraints\b", text)
    head = re.split(r"(?i)\bminimize\b", head)[0]
    names = dict(functions)
    names.update((name, float(value)) for name, value in re.findall(r"(\w+) ?= ?([\d.]+);", head))
    for name, arguments, value in re.findall(r"function (\w+)\((.*?)\) return (.*?);", head):
        names[name] = eval(f"lambda {arguments}: {value}", names)
    ranges = {}
    for name, size, ends in re.findall(r"(\w+)(?:\[(\d)\])? in ?(\[.*?\])", head):
        for one in [f"{name}_{i + 1}" for i in range(int(size))] if size else [name]:
            ranges[one] = eval(ends)

    def constraints(values):
        for statement in body.split(";")[:-1]:
            left, sign, right = re.split(r"(<=|>=| in )", statement)
            value, limit = eval(left, names, values), eval(right, names)
            far = float("inf")
            yield value, *{"<=": (-far, limit), ">=": (limit, far), " in ": limit}[sign]

    return ranges, constraints
