"""A set that is proved not empty has a witness, and boxes in doubles are never reversed."""

import csv
import json
import re
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest


@pytest.mark.parametrize(("where", "flags", "holds"), [
    ("x + y + z >= 2.9", "--domain=0:1 --eps 0.5", lambda x, y, z: x + y + z >= Fraction("2.9")),
    ("x + y + z >= 2.9", "--domain=0:1 --max-depth 1", lambda x, y, z: x + y + z >= 2.9),
    ("x - y in [0.3, 0.30001]", "--domain=0:1 --eps 1", lambda x, y: 0.3 <= x - y <= 0.30001),
    ("x + y >= 1.99 or x + y <= -5", "--domain=0:1 --eps 1", lambda x, y: x + y >= 1.99),
    ("x >= 1000000000000000.75", "--domain x=1e15:1000000000000001", lambda x: x >= 1e15 + 0.75),
])
def test_a_positive_volume_has_a_witness(command, shell, build, where, flags, holds):
    result = command(f"invert --where '{where}' {flags} --verdict")
    assert result["volume"]["lower"] > 0 and result["verdict"] == "somewhere"
    assert holds(*map(Fraction, result["witness"]["point"]))
    on_three = shell("mpirun", "-n", "3", build / "tessera", "invert", "--where", where,
                     *flags.split(), "--verdict", "--json")
    assert json.loads(on_three)["witness"] == result["witness"]


def test_a_job_has_its_witness_wherever_it_is_stopped(command, build):
    job = "invert --where x^2+y^2+z^2<=0.01 --domain=-1:1 --gap 1e-5 --verdict --list 1"
    verdicts, witnesses = [], []
    for _ in range(2000):  # a step at a time
        done = subprocess.run([build / "tessera", *job.split(), "--json", "--threads=1",
                               "--checkpoint=run", "--max-time=1e-9"], capture_output=True)
        result = json.loads(done.stdout)
        verdicts.append(result["verdict"])
        assert (result["verdict"] == "somewhere") == (result["volume"]["lower"] > 0)
        if result["verdict"] == "somewhere":
            witnesses.append(result["witness"])
        if result["finished"]:
            break
    assert result["finished"] and "undecided" in verdicts and len(witnesses) > 1
    assert all(witness == command(job)["witness"] for witness in witnesses[::10])
    assert sum(one**2 for one in witnesses[0]["point"]) <= 0.01


def write_property(bounds):
    Path("p.vnnlib").write_text("".join(
        f"(declare-const X_{i} Real)(assert (>= X_{i} {lower}))(assert (<= X_{i} {upper}))\n"
        for i, (lower, upper) in enumerate(bounds)))


def test_a_fixed_input_is_reported_as_the_nearest_double(command, source):
    decimals = ["0.22745098173618317", "-0.22745098173618317", "0.5372549295425415",
                "0.30000000000000002", "1.1e-7"]
    write_property([*((one, one) for one in decimals), (0, 1)])
    network = source / "datasets/vertebral-6-30-2.onnx"
    fixed = ",".join(f"x{i}={one}" for i, one in enumerate(decimals))
    for flags in "--property p.vnnlib", f"--domain=0:1,{fixed} --where 'y0 >= 0' --verdict":
        result = command(f"invert {network} {flags}")
        assert result["witness"]["point"][:5] == [float(one) for one in decimals]
        assert list(result["parameters"].values()) == [float(one) for one in decimals]


def test_bounds_that_leave_no_input_give_no_witness(command, source):
    write_property([("0.10000000000000000001", "0.1"), *[(0, 1)] * 5])
    assert "reversed" in command(
        f"invert {source}/datasets/vertebral-6-30-2.onnx --property p.vnnlib", status=2)


def test_a_tree_takes_a_fixed_decimal_as_a_table_would(command):
    edge = 0.22745098173618317
    Path("rows.csv").write_text(f"a,b,kind\n{edge!r},0,low\n1,0,high\n{edge!r},1,low\n1,1,high\n")
    command("train tree rows.csv --min-leaf 1 -o tree.h5")
    result = command(f"invert tree.h5 --class low --domain a={edge!r},b=0:1 --verdict")
    assert result["witness"]["point"][0] == edge


@pytest.mark.parametrize(("where", "holds"), [
    ("x >= 0.1 and x <= 0.1000000000000001",
     lambda x: Fraction("0.1") <= x <= Fraction("0.1000000000000001")),
    ("x + y >= 1.9999999999999996", lambda x, y: x + y >= Fraction("1.9999999999999996")),
])
def test_a_set_that_is_a_few_doubles_wide_has_a_witness(command, where, holds):
    result = command(f"invert --where '{where}' --domain=0:1 --verdict")
    assert result["verdict"] == "somewhere"
    assert holds(*map(Fraction, result["witness"]["point"]))


def test_boxes_narrower_than_an_ulp_are_exported_as_true_rows(command, shell, build):
    result = command("invert --where 'x + y <= 1000000.9' --domain x=1000000.1:1000000.7,y=0.1:0.7 "
                     "--eps x=1e-11,y=1 --max-depth 40 --enclosure natural --list 50 --store all "
                     "--where 'x <= 1000000.15' --where 'x >= 1000000.14999999' -o set.h5")
    command("export set.h5")
    with open("set.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == sum(result["boxes"].values())
    ends = [(Fraction(float(row["x_lower"])), Fraction(float(row["x_upper"]))) for row in rows]
    assert all(lower <= upper for lower, upper in ends)
    assert all(Fraction("1000000.14999999") <= lower and upper <= Fraction("1000000.15")
               for row, (lower, upper) in zip(rows, ends, strict=True) if row["fate"] == "inner")
    assert all(side["lower"] <= side["upper"] for box in result["largest"] for side in box["sides"])
    hulls = re.findall(r"\[(\S+), (\S+)\]", shell(build / "tessera", "query", "set.h5"))
    assert hulls and all(float(lower) <= float(upper) for lower, upper in hulls)
