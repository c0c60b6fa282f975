"""Generated Minibex texts mean to Tessera what they mean to Ibex, or are refused as ambiguous.

The oracle is Ibex's own parser, which Codac 1 has within it.
"""

import ctypes
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

UNARY = ["abs", "sign", "sqr", "sqrt", "exp", "ln", "sin", "cos", "tan", "asin", "acos", "atan",
         "sinh", "cosh", "tanh"]
BINARY = ["max", "min", "atan2", "pow"]
NUMBERS = ["1", "2", "3", "0.5", ".25", "1.5e-1", "2.", "007", "pi"]


def matrix(draw, rows, columns, entry):
    """One of the ways to write it: by rows, by columns, or in blocks of those."""
    if rows == columns == 1:
        return entry()
    if columns == 1 or (rows > 1 and draw.random() < 0.5):
        first = draw.randint(1, rows - 1)
        sizes = [1] * rows if draw.random() < 0.7 else [first, rows - first]
        return "(" + "; ".join(matrix(draw, size, columns, entry) for size in sizes) + ")"
    return "(" + ", ".join(matrix(draw, rows, 1, entry) for _ in range(columns)) + ")"


def expression(draw, names, depth):
    """Parentheses are rare, so that the rules of precedence decide."""
    def factor():
        sign = draw.choice(["", "", "", "", "-", "-", "+"])
        kind = draw.random() if depth > 0 else 0
        if kind < 0.7:
            return sign + draw.choice(names if draw.random() < 0.7 else NUMBERS)
        inner = expression(draw, names, depth - 1)
        if kind < 0.8:
            return f"{sign}({inner})"
        if kind < 0.95:
            return f"{sign}{draw.choice(UNARY)}({inner})"
        return f"{sign}{draw.choice(BINARY)}({inner}, {factor()})"

    text = factor()
    for _ in range(draw.randint(0, 3)):
        text += draw.choice([" + ", " - ", "*", "*", "/", "/", "^"]) + factor()
    return text


@pytest.fixture(scope="module")
def codac():
    """Importing it makes the whole process round upward, which other tests must not inherit."""
    yield pytest.importorskip("codac")
    ctypes.CDLL("libm.so.6").fesetround(0)


@pytest.fixture
def answer(shell, build):
    """Gives the result for a text, or None if it is refused as one that has two readings."""

    def ask(text, *flags):
        Path("problem.mbx").write_text(text)
        done = subprocess.run([build / "tessera", "invert", "problem.mbx", "--threads=1", "--json",
                               *flags], capture_output=True, text=True, timeout=600)
        if done.returncode == 2 and re.search("read both ways|Ibex|an integer", done.stderr):
            return None
        assert done.returncode == 0, text + done.stderr
        return json.loads(done.stdout)

    return ask


def test_an_expression_has_the_value_that_ibex_gives_it(codac, answer):
    draw = random.Random(1)
    names = ["x", "y", "x", "y", "INF", "Pi", "A(1, 2)", "A(2)(1)", "A[1][2]", "v(2)", "v[0]"]
    compared = undefined = 0
    for _ in range(700):
        def entry():
            return f"{draw.uniform(0.1, 3):.2f}"

        head = (f"constants INF = 1.75; Pi = 1.25; A[2][3] = {matrix(draw, 2, 3, entry)};\n"
                f"v[3] = {matrix(draw, 3, 1, entry)};\n"
                f"function g(a, b) c = {expression(draw, ['a', 'b'], 0)}; return c + a + b; end\n")
        text = "x + y + " + expression(draw, [*names, "g(x, y)"], 2)
        x, y = (draw.randrange(-255, 256, 2) / 128 for _ in range(2))
        # Codac takes a file's first function, so for it g is written out.
        constants, body = re.fullmatch(r"(.*)function g\(a, b\) c = (.*?);.*", head, re.S).groups()
        own = re.sub(r"\bb\b", "y", re.sub(r"\ba\b", "x", body))
        Path("oracle.mbx").write_text(
            f"{constants} function f(x, y) return {text.replace('g(x, y)', f'(({own}) + x + y)')};"
            " end")
        value = codac.Function("oracle.mbx").eval(codac.IntervalVector([[x, x], [y, y]]))
        if not value.is_empty() and not value.diam() < 1e-9 * (1 + value.mig()) < 1e3:
            continue  # at a pole, a jump or an overflow, which the two bound differently
        margin = 0 if value.is_empty() else 1e-7 * (1 + value.mag())
        allowed = "-oo, oo" if value.is_empty() else f"{value.lb() - margin}, {value.ub() + margin}"
        found = answer(f"{head}variables x in [{x}, {x}]; y in [{y}, {y}]; t in [0, 1];\n"
                       f"constraints {text} in [{allowed}]; end", "--verdict", "--eps=1")
        if found is None or found["verdict"] == "undecided":
            continue
        assert found["verdict"] == ("nowhere" if value.is_empty() else "somewhere"), (head, text)
        compared += 1
        undefined += value.is_empty()
    assert compared > 300 and undefined > 20


def system_as_ibex_reads_it(codac, path):
    """Codac does not bind Ibex's System, so this calls its constructor and `minibex` by name."""
    library = ctypes.CDLL(codac.core.__file__)
    system, text = ctypes.create_string_buffer(1 << 16), (ctypes.c_char_p * 4)()
    library._ZN4ibex6SystemC1EPKci(system, path.encode(), 0)
    library._ZNK4ibex6System7minibexB5cxx11Eb(text, system, 1)
    variables, function, constraints = re.fullmatch(
        r"(.*)(function.*end)\s*constraints(.*)", text[0].decode(), re.S).groups()
    Path("oracle.mbx").write_text(function)
    ranges = [tuple(map(float, ends)) for ends in re.findall(r"\[(\S+?), ?(\S+?)\]", variables)]
    return ranges, codac.Function("oracle.mbx"), re.findall(r"([<>]?=|[<>])0", constraints)


def test_a_system_has_the_set_that_ibex_gives_it(codac, answer, command):
    draw = random.Random(2)
    names = ["x(1, 1)", "x(1, 2)", "x(2, 1)", "x(2)(2)", "INF"]
    decided = {"inner": 0, "outer": 0}
    for _ in range(60):
        def interval():
            lower = draw.randint(-8, 4) / 4
            return f"[{lower}, {lower + draw.randint(2, 8) / 4}]"

        def side():
            first, second, third = (draw.choice(names[:4]), *draw.sample(names, 2))
            return f"{first} {draw.choice('+-*')} {second} {draw.choice('+-*')} {third}"

        constraints = "; ".join(draw.choice([
            f"{side()} {draw.choice(['<=', '>=', '<', '>'])} {side()}",
            f"{side()} in {interval()}",
            f"{side()} in [-INF, INF]",
            f"{side()} = {interval()}",
            f"{band} = {side()}",
            f"{side()} - {interval()} = 0.5",
            f"{side()} = {side()} - {band} * 2 + -{interval()} / 4",
            "for i = 1:2; for j = i:2; x(i, j) <= i + j - 1.5; end; x(i, i) >= -i; end",
        ]) for band in ["band", "strip"][:draw.randint(1, 2)])
        text = (f"constants INF = 1.5; band in {interval()}; strip in {interval()};\n"
                f"variables x[2][2] in {matrix(draw, 2, 2, interval)};\n"
                f"constraints {constraints}; end\n")
        assert answer(text, "--max-depth=4", "--eps=1e-3", "-o", "set.h5"), text
        ranges, function, signs = system_as_ibex_reads_it(codac, "problem.mbx")
        assert [(side["lower"][0], side["upper"][0])
                for side in command("info set.h5")["domain"]] == ranges, text
        points = [[draw.uniform(*ends) for ends in ranges] for _ in range(40)]
        places = command("query set.h5 " + " ".join(
            "--point=" + ",".join(map(repr, point)) for point in points))["places"]
        for point, place in zip(points, places, strict=True):
            values = function.eval_vector(codac.IntervalVector([[one, one] for one in point]))
            holds = all((">" in sign or values[k].lb() <= 0)
                        and ("<" in sign or values[k].ub() >= 0)
                        for k, sign in enumerate(signs))
            if place in decided:
                assert place == ("inner" if holds else "outer"), (text, point)
                decided[place] += 1
    assert min(decided.values()) > 400
