"""Optima hold their closed forms, no local optimiser beats them, and their points attain them."""

import itertools
from decimal import Decimal, getcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tessera
from scipy import optimize, special

FUNCTIONS = {
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "exp": np.exp, "abs": np.abs, "sqrt": np.sqrt,
    "ln": np.log, "tanh": np.tanh, "atan": np.arctan, "asin": np.arcsin, "acos": np.arccos,
    "sinh": np.sinh, "cosh": np.cosh, "asinh": np.arcsinh, "acosh": np.arccosh, "sqr": np.square,
    "atanh": np.arctanh, "erf": special.erf, "floor": np.floor, "ceil": np.ceil, "sign": np.sign,
    "logistic": special.expit,
}
OTHERS = {"min": np.minimum, "max": np.maximum, "atan2": np.arctan2,
          "chi": lambda a, b, c: np.where(a <= 0, b, c) + 0 * (a + b + c)}


def bounds_of(found):
    return found["optimum"]["lower"], found["optimum"]["upper"]


@pytest.mark.parametrize(("options", "truth"), [
    ("--maximize 'x * exp(-x)' --domain x=0:1e6", np.exp(-1)),
    ("--minimize '(x - 1e7)^2 + cosh(y - 3)'", 1),
    ("--minimize 'x * ln(x)' --domain=0:1", -np.exp(-1)),
    ("--maximize '-p*ln(p) - 2*ln(q)*q' --where 'p + q <= 1' --domain=0:1", 3 * np.exp(-1)),
    ("--maximize '-p*ln(p) - (1 - p)*ln(1 - p)' --domain=0:1", np.log(2)),
    ("--minimize 'x + y' --where 'x^2 + y^2 <= 1'", -np.sqrt(2)),
    ("--maximize 'x * y * z' --where 'x + 2*y + 3*z <= 18' --domain=0:20", 36),
    ("--minimize 'x + sqrt(x - 0.3)' --domain=-1:1", 0.3),
    ("--minimize 'chi(x, 5 - x, 6 + x)' --domain=-1:1", 5),
    ("--maximize 'floor(x) - x^2 / 10' --domain=0:3.5", 2.1),
    ("--minimize x --domain=0.1:0.7", 0.1),
    ("--minimize x --where 'x > 0.25' --domain=0:1", 0.25),
    ("--minimize 'a * x^2 - x' --domain a=2,x=-5:5", -0.125),
])
def test_closed_forms(command, options, truth):
    found = command(f"optimize {options}")
    lower, upper = bounds_of(found)
    assert lower - 1e-15 <= truth <= upper + 1e-15
    assert found["reached"] and upper - lower <= 1e-6 * max(1, abs(truth))


def formula_of(draw, depth):
    if depth == 0:
        return str(draw.choice(["x", "y", "x", "y", "0.3", "2"]))
    a, b, c = (formula_of(draw, depth - 1) for _ in range(3))
    return str(draw.choice([
        f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"({a} * {b})", f"({a} / (1.5 + sqr({b})))",
        *(f"{draw.choice(list(FUNCTIONS))}({a})" for _ in range(5)), f"({a})^3", f"min({a}, {b})",
        f"max({a}, {b})", f"chi({a}, {b}, {c})", f"atan2({a}, {b} + 0.01)", f"abs({a})^1.3"]))


def value_of(text, x, y):
    with np.errstate(all="ignore"):
        names = {**FUNCTIONS, **OTHERS, "x": np.float64(x), "y": np.float64(y)}
        return eval(text.replace("^", "**"), names) + 0 * names["x"]


@pytest.mark.parametrize("seed", range(60))
def test_no_point_of_a_grid_beats_the_bound_of_a_random_formula(command, seed):
    draw = np.random.default_rng(seed)
    objective = f"{formula_of(draw, 3)} + 0.2 * x * y"
    constraint = f"{formula_of(draw, 2)} - x" if seed % 2 else "0 * x"
    found = command(f"optimize --minimize '{objective}' --where '{constraint} <= 0.5' "
                    "--domain x=-2:1.5,y=-1:3 --patience 20000 --threads 1")
    x, y = np.meshgrid(np.linspace(-2, 1.5, 301)[1:] - 1e-7, np.linspace(-1, 3, 301)[1:] - 2e-7)
    values = value_of(objective, x, y)[value_of(constraint, x, y) < 0.5 - 1e-9]
    values = values[np.isfinite(values)]
    lower, upper = bounds_of(found)
    if found["ending"] == "infeasible":
        assert len(values) == 0
    elif lower is not None and len(values) > 0:
        assert lower <= values.min() + 1e-9 * (1 + abs(lower))
    if found["point"] is not None and upper > -1e9:
        assert value_of(objective, *found["point"]) <= upper + 1e-7 * (1 + abs(upper))
        assert value_of(constraint, *found["point"]) <= 0.5 + 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_no_local_optimiser_beats_an_indefinite_quadratic_program(command, seed):
    draw = np.random.default_rng(seed)
    square, rows = draw.integers(-5, 6, (6, 6)), draw.integers(-5, 6, (4, 6))
    written = [
        "(" + "; ".join(str(tuple(row)) for row in one.tolist()) + ")" for one in (square, rows)
    ]
    Path("p.bch").write_text(
        f"constants Q[6][6] = {written[0]}; A[4][6] = {written[1]}; variables x[6] in [-2, 3];"
        "minimize x' * Q * x + sum(x); constraints A * x <= 2; x' * x <= 14; end")
    found = command("optimize p.bch")
    limits = [{"type": "ineq", "fun": lambda x: np.append(2 - rows @ x, 14 - x @ x) - 1e-7}]
    local = [optimize.minimize(lambda x: x @ square @ x + x.sum(), draw.uniform(-2, 3, 6),
                               bounds=[(-2, 3)] * 6, constraints=limits) for _ in range(20)]
    best = min(one.fun for one in local if limits[0]["fun"](one.x).min() >= -1e-7)
    point = np.array(found["point"])
    assert found["reached"] and bounds_of(found)[0] <= best
    assert point @ square @ point + point.sum() <= bounds_of(found)[1] + 1e-12
    assert limits[0]["fun"](point).min() >= -1.0001e-7


def test_128_variables_without_ranges(command):
    Path("p.bch").write_text("variables x[128]; minimize sum(i = 1:127, (x(i + 1) - x(i) - 1)^2) + "
                             "(x(1) - 3)^2 + 7;")
    found = command("optimize p.bch")
    assert found["reached"] and bounds_of(found)[0] <= 7 <= bounds_of(found)[1]
    assert np.allclose(found["point"], 3 + np.arange(128), atol=0.1)


def test_an_equality_has_a_stated_tolerance(command):
    job = "optimize --maximize 'x + y' --where 'x^2 + y^2 = 2' --gap 1e-9"
    found = command(f"{job} --tolerance 1e-3")
    assert found["tolerance"] == 1e-3 and command(job)["tolerance"] == 1e-8
    assert bounds_of(found)[0] <= 2 * np.sqrt(1.0005) <= bounds_of(found)[1]
    getcontext().prec = 200
    assert abs(sum(Decimal(one) ** 2 for one in found["point"]) - 2) <= Decimal("0.001")


def test_infeasible_and_unbounded_problems(command):
    found = command("optimize --minimize 'x + z^2' --where 'x^2 + y^2 <= 1 and x + y >= 2'")
    assert found["ending"] == "infeasible" and found["point"] is None
    found = command("optimize --minimize 'x^3'")
    assert not found["reached"] and bounds_of(found)[0] is None


def test_least_squares_from_a_table(command):
    t = np.arange(1, 13)
    y = (2 * np.exp(-0.3 * t) + 0.05 * np.sin(7 * t)).round(4)
    pd.DataFrame({"t": t, "note": "a", "y": y}).to_csv("decay.csv", index=False)
    found = command("optimize --constants decay.csv --minimize 'sum((y - a * exp(-b * t))^2)' "
                    "--domain a=0:5,b=0:2 --gap 1e-9")
    fit = optimize.least_squares(lambda p: y - p[0] * np.exp(-p[1] * t), [1, 1], xtol=1e-14)
    assert bounds_of(found)[0] <= 2 * fit.cost <= bounds_of(found)[1] + 1e-10


@pytest.mark.parametrize("model", ["tree", "boost", "mlp"])
@pytest.mark.parametrize("sense", ["minimize", "maximize"])
def test_a_models_output_over_integers_and_categories(people, command, predict, model, sense):
    more = {"tree": "--max-depth 5", "boost": "--trees 20", "mlp": "--hidden 8 --epochs 20"}[model]
    command(f"train {model} people.csv --label income {more} -o m.h5")
    found = command(f"optimize m.h5 --{sense} y0 --range-of people.csv --domain age=20:60 "
                    "--where 'children >= 1' --where 'loan = n'")
    grid = pd.DataFrame(
        itertools.product(["female", "male"], [1, 2, 3], np.linspace(20, 60, 4001), "n"),
        columns=["sex", "children", "age", "loan"],
    )
    values, (lower, upper) = predict("m.h5", grid), bounds_of(found)
    point = dict(zip(found["names"], found["point"], strict=True))
    attained = predict("m.h5", pd.DataFrame([point]))[0]
    assert found["reached"] and point["children"] in (1, 2, 3) and point["loan"] == "n"
    assert lower - 1e-9 <= attained <= upper + 1e-9
    assert values.min() >= lower - 1e-9 if sense == "minimize" else values.max() <= upper + 1e-9


def test_a_networks_maximum_agrees_with_its_verdicts(command, source):
    network = f"{source}/datasets/vertebral-6-30-2.onnx --domain=-0.3:0.3 --where 'x0 <= x1'"
    lower, upper = bounds_of(command(f"optimize {network} --maximize y1 --gap 1e-5"))
    for level, verdict in (lower - 1e-4, "somewhere"), (upper + 1e-4, "nowhere"):
        assert command(f"invert {network} --where 'y1 >= {level}' --verdict")["verdict"] == verdict


def test_from_python():
    best = tessera.optimize(minimize="(x - 2)^2 + y", domain={"x": (0, 5), "y": (1, 2)})
    assert best.bounds[0] <= 1 <= best.bounds[1] and best.point["y"] == 1


def test_ibexs_problems(command, data):
    """These optima are the published ones of GLOBALLib and of Vanaret's thesis."""
    for name, truth in {"constrained/ex3_1_1": 7049.2480, "constrained/ex2_1_10": 49318.018,
                        "constrained/hs071": 17.014017, "unconstrained/egg-holder-5": -3719.7248,
                        "unconstrained/michalewicz-20": -19.637014}.items():
        found = command(f"optimize {data}/minibex/{name}.bch")
        assert found["reached"] and bounds_of(found) == pytest.approx((truth, truth), rel=2e-6)


@pytest.mark.parametrize(("options", "cause"), [
    ("--minimize x --maximize x", "not both"),
    ("--minimize x --where 'x <= 0 or x >= 1'", "'or'"),
    ("--minimize x --domain x=1", "a point"),
    ("--minimize 'x <= 1'", "--where"),
    ("SOURCE/datasets/ring.mbx", "no objective"),
    ("SOURCE/datasets/vertebral-6-30-2.onnx --maximize y0", "finite range"),
])
def test_what_is_refused(command, source, options, cause):
    assert cause in command(f"optimize {options.replace('SOURCE', str(source))}", status=2)
