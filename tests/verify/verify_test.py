"""`tessera verify`: its verdicts, its interface, and its promises as a job."""

import csv
import gzip
import json
import re
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import tessera

SQUARE = [("-0.9", "0.9")] * 2


@pytest.mark.parametrize(
    ("assertion", "holds"),
    [
        ("(<= Y_0 -1e-9)", None),
        ("(>= Y_0 1.8001)", None),
        ("(>= Y_0 1.7999)", lambda a, b: abs(a) + abs(b) >= Fraction("1.7999")),
        (
            "(<= 0.3 Y_0 0.30001)",
            lambda a, b: Fraction("0.3") <= abs(a) + abs(b) <= Fraction("0.30001"),
        ),
        ("(> Y_1 (+ Y_0 0.001))", None),
        ("(not (<= Y_0 1.9))", None),
        (
            "(not (or (< Y_0 1) (< X_0 0.5) (> X_1 -0.7)))",
            lambda a, b: a >= 0.5 and b <= Fraction("-0.7"),
        ),
        ("(not (=> (>= X_0 0.5) (<= X_1 0) (>= Y_1 0.49)))", None),
        (
            "(not (=> (>= X_0 0.5) (>= Y_1 0.49)))",
            lambda a, b: a >= 0.5 and a - b < Fraction("0.49"),
        ),
        ("(and (= X_0 0.25) (!= Y_0 0.25))", lambda a, b: a == 0.25 and b != 0),
        ("(and (< X_0 0.5) (>= X_0 0.5))", None),
        ("(and (> X_0 0.5) (< X_0 0.5000001))", lambda a, b: 0.5 < a < Fraction("0.5000001")),
        ("(and (= X_0 X_1) (>= Y_1 0.001))", None),
        ("(>= (* X_0 X_1 Y_0) 1.46)", None),
        ("(>= (/ 1 (+ Y_0 0.1)) 9.9)", lambda a, b: 1 / (abs(a) + abs(b) + Fraction("0.1")) >= 9.9),
        (
            "(or (and (<= X_0 -0.8) (<= Y_0 0.7)) (and (>= X_0 0.8) (<= Y_0 0.81)))",
            lambda a, b: a >= Fraction("0.8") and a + abs(b) <= Fraction("0.81"),
        ),
        ("true", lambda a, b: True),
        ("false", None),
    ],
)
def test_a_verdict_is_right_and_its_witness_holds_exactly(
    command, diamond, write_property, assertion, holds
):
    write_property("p.vnnlib", SQUARE, 2, assertion)
    result = command("verify p.vnnlib --network diamond.onnx")
    assert result["verdict"] == ("sat" if holds else "unsat")
    if holds:
        a, b = map(Fraction, result["witness"]["point"])
        assert holds(a, b) and max(abs(a), abs(b)) <= Fraction("0.9")
        low, high = result["witness"]["outputs"][0]
        assert low <= abs(a) + abs(b) <= high


def test_a_limit_that_an_output_reaches_is_proved(command, write_graph, write_property):
    write_graph(
        "net.onnx",
        [1, 2],
        [
            ("MatMul", ["x", [[3.0], [-2.0]]], "sum"),
            ("Clip", ["sum", np.float32(-1), np.float32(1)], "y"),
        ],
    )
    for assertion, verdict in (("(or (> Y_0 1) (< Y_0 -1))", "unsat"), ("(>= Y_0 1)", "sat")):
        write_property("p.vnnlib", SQUARE, 1, assertion)
        assert command("verify p.vnnlib --network net.onnx")["verdict"] == verdict


def test_a_counterexample_that_no_double_is_stays_unknown(command, diamond, write_property):
    write_property("p.vnnlib", [(0, 1), (0, 0)], 2, "(= (* Y_0 Y_0) 0.5)")
    assert command("verify p.vnnlib --network diamond.onnx")["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("assertion", "verdict"),
    [
        ("(and (> Y_0 0.6) (> Y_1 0.6))", "unsat"),
        ("(< Y_0 0.1)", "sat"),
        ("(< 0.4 Y_0 0.6)", "sat"),
    ],
)
def test_a_softmax_of_large_numbers_is_decided(
    command, write_graph, write_property, assertion, verdict
):
    write_graph(
        "net.onnx",
        [1, 1],
        [("MatMul", ["x", [[1000.0, -1000.0]]], "sums"), ("Softmax", ["sums"], "y")],
    )
    write_property("p.vnnlib", [(-1, 1.3)], 2, assertion)
    assert command("verify p.vnnlib --network net.onnx --timeout 60")["verdict"] == verdict


def test_a_witness_needs_only_the_outputs_that_decide_it(command, write_graph, write_property):
    write_graph("net.onnx", [1, 2], [("Sqrt", ["x"], "y")])
    write_property("p.vnnlib", [(0, 4), (-2, -1)], 2, "(or (>= Y_0 2) (>= Y_1 0))")
    outputs = command("verify p.vnnlib --network net.onnx --checkpoint run")["witness"]["outputs"]
    assert outputs == [[2, 2], [None, None]]
    command("report run -o run.html")
    assert "(Y_0 2)" in Path("run.html").read_text()


def test_a_needle_that_no_gradient_shows_is_found(command, write_graph, write_property):
    centre = [0.3123, -0.7071, 0.1234]
    write_graph(
        "net.onnx",
        [1, 3],
        [
            ("Sub", ["x", centre], "apart"),
            ("Abs", ["apart"], "sizes"),
            ("Gemm", ["sizes", [[-1e5]] * 3, [1.0]], "peak"),
            ("Relu", ["peak"], "spike"),
            ("Mul", ["spike", [2.0]], "y"),
        ],
    )
    write_property("p.vnnlib", [(-1, 1)] * 3, 1, "(>= Y_0 1)")
    result = command("verify p.vnnlib --network net.onnx")
    assert result["verdict"] == "sat"
    assert np.abs(result["witness"]["point"] - np.float32(centre)).sum() <= 5e-6


def test_the_text_is_that_of_the_solver_interface(shell, build, diamond, write_property):
    program = build / "tessera"
    write_property("p.vnnlib", [("0.1", "0.1"), (-1, -0.5)], 2, "(>= Y_0 1.09999999)")
    text = shell(program, "verify", "--network", "diamond.onnx", "p.vnnlib", "-o", "result.txt")
    assert (
        text
        == "sat\n((X_0 0.1)\n (X_1 -1)\n (Y_0 1.1)\n (Y_1 1.1))\n"
        == Path("result.txt").read_text()
    )
    Path("q.vnnlib.gz").write_bytes(
        gzip.compress(b"""(vnnlib-version <2.0>)
        (declare-network N (declare-input X real [1, 2]) (declare-output Y real [1,2]))
        (assert (and (>= X[0, 0] 0.5) (<= X[0,0] 1) (== X[0,1] -2))) (assert (>= Y[0,0] 3))""")
    )
    assert shell(program, "verify", "q.vnnlib.gz", "--network", "N=diamond.onnx").split("\n") == [
        "sat",
        "X real [1,2]",
        "1",
        "-2",
        "Y real [1,2]",
        "3",
        "3",
        "",
    ]
    assert shell(program, "--name") == "Tessera\n"
    assert shell(program, "supports", "--vnnlib-versions") == "1.0\n2.0\n"
    assert {"Conv", "Relu"} < set(shell(program, "supports", "--onnx-operators").split("\n"))


def two_networks(relation, second, difference):
    lines = ["(vnnlib-version <2.0>)"]
    for name, extra in (("f", ""), ("g", f"({relation} f)")):
        lines.append(
            f"(declare-network {name} {extra} (declare-input X_{name} real [1,3])"
            f" (declare-output Y_{name} real [1,1]))"
        )
    for i in range(3):
        lines.append(f"(assert (<= -1 X_f[0,{i}] 1)) (assert {second.replace('#', str(i))})")
    lines.append(f"(assert (not (<= -{difference} (- Y_f[0,0] Y_g[0,0]) {difference})))")
    Path("pair.vnnlib").write_text("\n".join(lines))


@pytest.fixture
def twins(write_graph):
    """Writes f.onnx and a slightly perturbed g.onnx, and gives each one's function."""
    random = np.random.default_rng(1)
    first = [random.normal(size=shape) / 2 for shape in ((3, 10), (10, 10), (10, 1))]
    second = [weights + random.normal(size=weights.shape) * 0.003 for weights in first]
    for name, (a, b, c) in (("f", first), ("g", second)):
        write_graph(
            f"{name}.onnx",
            [1, 3],
            [
                ("MatMul", ["x", a], "s"),
                ("Relu", ["s"], "t"),
                ("MatMul", ["t", b], "u"),
                ("Tanh", ["u"], "v"),
                ("MatMul", ["v", c], "y"),
            ],
        )
    return [lambda x, w=w: np.tanh(np.maximum(x @ w[0], 0) @ w[1]) @ w[2] for w in (first, second)]


def test_a_perturbed_copy_is_proved_close_and_refuted_for_a_tighter_margin(command, twins):
    f, g = twins
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 61)] * 3), -1).reshape(-1, 3)
    largest = np.abs(f(grid) - g(grid)).max()
    job = "verify pair.vnnlib --network f=f.onnx --network g=g.onnx"
    two_networks("isomorphic-to", "(== X_f[0,#] X_g[0,#])", 1.1 * largest)
    assert command(job)["verdict"] == "unsat"
    two_networks("isomorphic-to", "(== X_f[0,#] X_g[0,#])", 0.9 * largest)
    witness = tessera.verify("pair.vnnlib", {"f": "f.onnx", "g": "g.onnx"}).witness
    assert list(witness[:3]) == list(witness[3:])
    assert abs(f(witness[:3]) - g(witness[3:])) > 0.9 * largest


def test_an_input_may_be_bounded_only_by_its_distance_from_another(command, twins):
    f = twins[0]
    for difference, verdict in ((1.5, "unsat"), (0.01, "sat")):
        two_networks("equal-to", "(<= -0.01 (- X_g[0,#] X_f[0,#]) 0.01)", difference)
        result = command("verify pair.vnnlib --network f=f.onnx")
        assert result["verdict"] == verdict
    near, far = np.reshape(result["witness"]["point"], (2, 3))
    assert np.abs(near - far).max() <= 0.01 < abs(f(near) - f(far))


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (
            "(declare-const X_0 Real)(declare-const X_1 Real)(assert (<= 0 X_0 X_1))",
            "",
            "X_0 has no finite upper",
        ),
        (
            "(declare-network N (declare-input X real [3]) (declare-output Y real [2]))",
            "",
            "the shape [3]",
        ),
        (
            "(declare-network N (declare-input X real [2]) (declare-output Y real [2]))"
            "(assert (<= X[2] 1))",
            "",
            "no element [2]",
        ),
        ("(declare-network N (declare-input X int32 [2]))", "", "the type real"),
        ("(declare-network N (declare-hidden H real [2] h))", "", "hidden nodes"),
        ("(vnnlib-version <3.0>)", "", "1.0 or 2.0"),
        ("(declare-network N) (declare-network M)", "", "NAME=FILE"),
        ("(declare-const X_0 Real)", "--network diamond.onnx", "takes one --network"),
        ("(declare-const X_0 Real)(assert (<= X_0", "", "truncated"),
    ],
)
def test_a_mistake_is_named(command, diamond, text, flags, cause):
    Path("p.vnnlib").write_text(text)
    assert cause in command(f"verify p.vnnlib --network diamond.onnx {flags}", status=2)


@pytest.fixture
def hard(write_graph, write_property):
    """Writes a network whose output is a needle on a sum that cancels, and two properties of it."""
    random = np.random.default_rng(2)
    a, b = random.normal(size=(4, 12)) / 2, random.normal(size=(12, 1))
    write_graph(
        "hard.onnx",
        [1, 4],
        [
            ("MatMul", ["x", np.c_[a, a]], "s"),
            ("Tanh", ["s"], "t"),
            ("MatMul", ["t", np.r_[b, -b]], "zero"),
            ("Sub", ["x", [0.31, -0.7, 0.12, 0.5]], "apart"),
            ("Abs", ["apart"], "sizes"),
            ("Gemm", ["sizes", [[-1e3]] * 4, [0.2]], "peak"),
            ("Relu", ["peak"], "spike"),
            ("Add", ["zero", "spike"], "y"),
        ],
    )
    write_property("unsat.vnnlib", [(-1, 1)] * 4, 1, "(<= Y_0 -0.05)")
    write_property("sat.vnnlib", [(-1, 1)] * 4, 1, "(>= Y_0 0.1)")
    write_property("endless.vnnlib", [(-1, 1)] * 4, 1, "(<= Y_0 -1e-7)")


def essence(result):
    return [result.get(key) for key in ("verdict", "digest", "witness", "boxes_evaluated")]


def in_steps(shell, build, job):
    """Runs the job a few steps at a time, on one and two ranks in turn."""
    set_ups = []
    for run in range(1, 500):
        # On a busy machine, the set-up alone may take all of the shortest allocation.
        seconds = max(0.03, 3 * np.median(set_ups)) if run > 3 else 0.03
        launcher = ["mpirun", "-n", "2"] if run % 8 == 0 else []
        words = [build / "tessera", *job.split(), "--json", "--checkpoint=run",
                 f"--max-time={seconds}"]
        shell("sh", "-c", '"$@" > out.json || [ $? = 75 ]', "sh", *launcher, *words)
        result = json.loads(Path("out.json").read_text())
        if result["finished"]:
            assert run > 2
            return result
        set_ups.append(result["seconds"]["start"] + result["seconds"]["setup"])
    raise AssertionError("it does not advance")


@pytest.mark.parametrize("verdict", ["unsat", "sat"])
def test_a_result_is_the_same_on_any_ranks_and_through_stops(
    command, shell, build, hard, verdict, monkeypatch
):
    job = f"verify {verdict}.vnnlib --network hard.onnx"
    alone = command(f"{job} --threads 1")
    assert alone["verdict"] == verdict and alone["boxes_evaluated"] > 1000
    assert essence(command(job, ranks=3)) == essence(alone)
    assert essence(command(f"{job} --memory 2M")) == essence(alone)
    monkeypatch.setenv("TESSERA_ISA", "baseline")
    assert essence(in_steps(shell, build, job)) == essence(alone)


def test_a_killed_job_goes_on_to_the_same_proof(command, after_a_kill, hard):
    job = "verify unsat.vnnlib --network hard.onnx"
    assert essence(after_a_kill(job)) == essence(command(job))


def test_a_timeout_is_a_verdict_and_can_be_extended(command, hard):
    first = command(
        "verify endless.vnnlib --network hard.onnx --timeout 0.2 --checkpoint run -o out.txt"
    )
    assert first["verdict"] == "timed-out" and Path("out.txt").read_text() == "timeout\n"
    assert command("resume run --timeout 1.5")["boxes_evaluated"] > first["boxes_evaluated"]
    command("verify unsat.vnnlib --network hard.onnx --timeout 1e-9 --checkpoint short")
    assert essence(command("resume short --timeout 500")) == essence(
        command("verify unsat.vnnlib --network hard.onnx")
    )


def test_a_list_gives_each_querys_own_answer(command, shell, build, hard, write_graph, monkeypatch):
    Path("hard.onnx.gz").write_bytes(gzip.compress(Path("hard.onnx").read_bytes()))
    alone = [
        essence(command(f"verify {name}.vnnlib --network hard.onnx")) for name in ("unsat", "sat")
    ]
    Path("hard.onnx").unlink()
    Path("list.csv").write_text(
        "hard.onnx,unsat.vnnlib,500\r\n./hard.onnx,sat.vnnlib,500\r\n"
        "hard.onnx,endless.vnnlib,0.1\r\n"
    )
    result = command("verify list.csv -o results.csv", ranks=2)
    assert [essence(one) for one in result["instances"][:2]] == alone
    assert [row[1:5] for row in csv.reader(Path("results.csv").open())] == [
        ["hard.onnx", "unsat.vnnlib", "0", "unsat"],
        ["./hard.onnx", "sat.vnnlib", "0", "sat"],
        ["hard.onnx", "endless.vnnlib", "0", "timeout"],
    ]
    assert in_steps(shell, build, "verify list.csv")["digest"] == result["digest"]
    assert "would replace an input" in command("verify list.csv -o sat.vnnlib", status=2)

    write_graph("odd.onnx", [1, 4], [("Hardmax", ["x"], "y")])
    Path("list.csv").write_text("odd.onnx,sat.vnnlib,9\nhard.onnx,sat.vnnlib,500\n")
    done = subprocess.run([build / "tessera", "verify", "list.csv", "--json"], capture_output=True)
    refused, answered = json.loads(done.stdout)["instances"]
    assert done.returncode == 2 and "Hardmax" in refused["error"] and answered["verdict"] == "sat"
    Path("list.csv").write_text("hard.onnx,sat.vnnlib,9\nnone.onnx,sat.vnnlib,9\n")
    assert "list.csv:2: there is no file" in command("verify list.csv", status=2)


def test_invert_takes_its_verdict_from_the_same_search(command, shell, build, hard):
    job = "invert hard.onnx --gap 0.9 --property"
    found = command(f"{job} sat.vnnlib")
    assert (
        found["witness"]["point"]
        == command("verify sat.vnnlib --network hard.onnx")["witness"]["point"]
    )
    empty = command(f"{job} unsat.vnnlib -o empty.h5")
    assert empty["verdict"] == "nowhere" and empty["volume"]["upper"] == 0
    assert in_steps(shell, build, f"{job} unsat.vnnlib")["digest"] == empty["digest"]


def published(data, family, keep=lambda row: True):
    folder = data / "vnncomp" / family
    return [
        (folder / row["network"], folder / row["property"], row["verdict"])
        for row in csv.DictReader((folder / "instances.csv").open())
        if keep(row)
    ]


def verdicts_of(command, instances):
    Path("list.csv").write_text(
        "".join(f"{network},{query},500\n" for network, query, _ in instances)
    )
    return [one["verdict"] for one in command("verify list.csv")["instances"]]


def test_published_verdicts_are_reached(command, data):
    instances = [
        one
        for family, chosen in (
            ("linearizenn", slice(4)),
            ("ml4acopf", slice(None)),
            ("dist_shift", slice(10)),
            ("tllverifybench", slice(3)),
            ("nn4sys", slice(8, 12)),
            ("lsnc", slice(10, 14)),
            ("cgan", slice(1)),
        )
        for one in published(data, family)[chosen]
    ]
    assert verdicts_of(command, instances) == [verdict for *_, verdict in instances]


def test_acas_xu_has_its_verdicts_in_both_versions(command, data):
    first = published(
        data,
        "acasxu",
        lambda row: "_2_" in row["network"] or not re.search("_[1-47]\\.", row["property"]),
    )
    second = []
    for network, query, verdict in first:
        text = re.sub(r"\(declare-const.*", "", gzip.decompress(query.read_bytes()).decode())
        text = re.sub(r"Y_(\d)", r"Y[0,\1]", re.sub(r"X_(\d)", r"X[0,0,0,\1]", text))
        Path(query.stem).write_text(
            "(vnnlib-version <2.0>)\n(declare-network N (declare-input X float32 "
            "[1,1,1,5]) (declare-output Y float32 [1,5]))\n" + text
        )
        second.append((network, query.stem, verdict))
    assert (
        verdicts_of(command, first)
        == verdicts_of(command, second)
        == [verdict for *_, verdict in first]
    )
