"""A proof is of the problem that the text means, and a text with two meanings is refused."""

import math
import shlex
from pathlib import Path

import pytest


def problem(constraints, constants="c = 0;", variables="x in [0, 10];"):
    Path("problem.mbx").write_text(
        f"constants {constants}\nvariables {variables}\nconstraints\n{constraints}\nend\n")
    return "invert problem.mbx --gap 1e-4"


def assert_volume(result, volume):
    assert result["reached"]
    assert result["volume"]["lower"] <= volume <= result["volume"]["upper"]


@pytest.mark.parametrize(("constants", "constraints", "volume"), [
    ("A[2][2] = ((1; 2), (3; 4));", "x <= A(1, 2);", 3),
    ("A[2][3] = ((1; 2), (3; 4), (5; 6));", "x <= A(2, 1);", 2),
    ("A[3][2] = (((1; 2), (3; 4)); (5, 6));", "x in [A(1, 2), A(3, 1)];", 2),
    ("v[2] = (1 + 2) * 3;", "x <= v(2);", 9),
    ("v[2] = (max(1, 2), (3));", "x <= v(1) + v(2);", 5),
    ("INF = 2;", "x in [1, INF];", 1),
    ("Infinity = -2;", "x in [-Infinity, inf];", 8),
    ("c = 0;", "x^2 = [1, 4];", 1),
    ("c in [1, 4];", "c = x^2;", 1),
    ("c in [1, 2];", "x - c = 3 + [-1, 1] / 2;", 2),
    ("c in [1, 2];", "x = 9 - 2 * c;", 2),
    ("c = 0;", "/*****/ /* a banner **/ /* and a note */ x <= 1;", 1),
    ("c = 0;", "x <= 8 * -1 / -2;", 4),
    ("c = 0;", "1 <= x\n+ x <= 2;", 0.5),
])
def test_a_file_means_what_it_does_in_ibex(command, constants, constraints, volume):
    assert_volume(command(problem(constraints, constants)), volume)


@pytest.mark.parametrize(("constants", "constraints", "cause"), [
    ("c = 0;", "x^-1*x <= 1;", "add parentheses"),
    ("c = 0;", "x^+2/3 <= 1;", "add parentheses"),
    ("c = 0;", "8/-x*2 <= 1;", "add parentheses"),
    ("c = 0;", "8/-x^2/2 <= 1;", "add parentheses"),
    ("A[2][2] = ((1, 2), (3, 4));", "x <= A(1, 2);", "these are 1 x 4"),
    ("A[2][2] = ((1; 2); (3; 4));", "x <= A(1, 2);", "these are 4 x 1"),
    ("v[3] = (1, 2; 3);", "x <= v(1);", "either ',' or ';'"),
    ("c = 0;", "x >= 1; /** a note **/ x <= 2; /* another */", "**/"),
    ("c = 0;", "x <= 3\n-x <= 2;", "end that one with ';'"),
    ("c = 0;", "0 <= x\n-x <= 2;", "end that one with ';'"),
    ("log = 2;", "x <= log(1);", "give that another name"),
    ("c in [1, 2];", "x + c = c;", "stands twice"),
    ("c in [1, 2];", "x = c; x = c + 0.5;", "stands twice"),
    ("c = 0;", "x >= (-8)^(1/3);", "negative number"),
    ("c = 0;", "x in [0.10000000000000000001, 0.1];", "reversed"),
])
def test_a_text_with_two_readings_is_refused(command, constants, constraints, cause):
    assert cause in command(problem(constraints, constants), status=2)


@pytest.mark.parametrize("ends", [
    "100000000000000001:100000000000000009", "1.00000000000000001:1.00000000000000009"])
def test_a_range_between_two_doubles_is_not_taken_as_one_value(command, ends):
    assert "too narrow" in command(f"invert --where 'y >= 0.5' --domain=x={ends},y=0:1", status=2)


def test_two_slashes_in_an_option_are_refused(command):
    assert "to divide" in command("invert --where 'x <= 3 // 2' --domain=0:4", status=2)


@pytest.mark.parametrize(("where", "n"), [
    ("x^n >= 0.5", 2), ("pow(x, n + 1) >= 0.5", 1), ("x^(n / 3) >= 0.5", 6), ("x^-n <= 2", 2)])
def test_a_fixed_whole_exponent_takes_a_negative_base(command, where, n):
    result = command(f"invert --where {shlex.quote(where)} --domain x=-1:0,n={n} --gap 1e-4")
    assert_volume(result, 1 - math.sqrt(0.5))


def test_an_exponent_may_be_fixed_in_a_file_or_as_a_models_input(command, source):
    assert_volume(command(problem("x^n >= 0.25;", variables="x in [-1, 0]; n in [2, 2];")), 0.5)
    network = source / "datasets/vertebral-6-30-2.onnx"
    job = f"invert {network} --domain=0:0,x0=-1:0,x1=2 --where 'x0^x1 >= 0.25'"
    assert_volume(command(job), 0.5)
    command(f"train tree {source}/datasets/iris.csv -o tree.h5")
    assert_volume(command("invert tree.h5 --fix 2 --domain sepal_length=-1:0 --gap 1e-3 "
                          "--where 'sepal_length^sepal_width >= 0.25'"), 0.5)
