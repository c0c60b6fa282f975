"""Probabilities hold their closed forms, and what sampling gives for models."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tessera
from scipy import stats

NORMAL = stats.norm


def assert_holds(found, truth, key="probability", slack=1e-13):
    """The slack is for the reference's own rounding."""
    assert found[key]["lower"] <= truth * (1 + slack), (found, truth)
    assert found[key]["upper"] >= truth * (1 - slack), (found, truth)


def assert_near(found, hits):
    spread = 4.5 * np.sqrt(max(hits.var(), 1e-4) / len(hits))
    assert found["lower"] - spread <= hits.mean() <= found["upper"] + spread


@pytest.mark.parametrize(("where", "options", "truth"), [
    ("x >= 1.5", "--distribution 'x=normal(0.5, 2)'", NORMAL.sf(0.5)),
    ("x <= 1", "--distribution 'normal(0, 1)' --domain x=0:2", stats.truncnorm(0, 2).cdf(1)),
    ("x >= 9", "--distribution 'x=normal(0, 1) in [8, oo]'", NORMAL.sf(9) / NORMAL.sf(8)),
    ("x * y >= 3", "--distribution 'lognormal(0, 0.5)'", NORMAL.sf(np.log(3) / np.sqrt(0.5))),
    ("x >= 1e4", "--distribution 'lognormal(0, 3)'", NORMAL.sf(np.log(1e4) / 3)),
    ("x + y <= 1", "--distribution 'exponential(2)'", stats.gamma(2, scale=0.5).cdf(1)),
    ("x^2 + y^2 >= 30", "--distribution 'normal(0, 1)'", np.exp(-15)),
    ("x >= 60", "--distribution 'exponential(1)'", np.exp(-60)),
    ("x + y <= 1", "--distribution 'x=uniform(0, 2)' --domain y=0:1", 0.25),
    ("x <= 2", "--distribution 'x=histogram(0:1=2, 1:5=4, 6:7=2)'", 0.375),
    ("n >= 2 and x <= n", "--distribution 'n=categorical(1=1, 2=1, 5=2),x=uniform(0, 10)'", 0.3),
    ("x >= 2", "--distribution 'normal(0, 1)' --given 'x >= 1'", NORMAL.sf(2) / NORMAL.sf(1)),
    ("x >= y", "--domain=0:1 --given 'x^2 + y^2 <= 1'", 0.5),
    ("x >= 8", "--distribution 'normal(0, 1)' --given 'x >= 7'", NORMAL.sf(8) / NORMAL.sf(7)),
    ("x >= p", "--distribution 'normal(0, 1)' --domain p=1:2 --forall p", NORMAL.sf(2)),
])
def test_closed_forms(command, where, options, truth):
    found = command(f"invert --where '{where}' {options} --relative-gap 1e-3")
    assert_holds(found, truth)
    assert found["reached"] and found["relative_gap"] <= 1e-3


def test_a_probability_near_1e_12_reaches_a_relative_gap(command):
    found = command("invert --where 'x + y + z >= 12.18' --distribution 'normal(0, 1)' "
                    "--relative-gap 0.01")
    assert_holds(found, NORMAL.sf(12.18 / np.sqrt(3)))
    assert found["relative_gap"] <= 0.01 and found["boxes_evaluated"] < 300000


def test_tails_beyond_the_search_are_in_the_upper_bound(command):
    found = command("invert --where 'x >= 14' --distribution 'normal(0, 1)'")
    assert_holds(found, NORMAL.sf(14))
    assert found["probability"]["upper"] < 1e-37


@pytest.mark.parametrize("seed", range(8))
def test_half_spaces_under_mixtures_of_correlated_normals(command, seed):
    draw = np.random.default_rng(seed)
    slopes, level = draw.normal(size=3).round(2), round(draw.normal(), 2)
    components, truth = [], 0
    for weight in [0.25, 0.75]:
        factor, mean = draw.normal(size=(3, 3)), draw.normal(size=3)
        covariance = factor @ factor.T + 0.01 * np.eye(3)
        components.append({"weight": weight, "normal": {
            "names": list("xyz"), "mean": mean.tolist(), "covariance": covariance.tolist()}})
        truth += weight * NORMAL.cdf(level, slopes @ mean, np.sqrt(slopes @ covariance @ slopes))
    Path("d.json").write_text(json.dumps({"components": components}))
    total = " + ".join(f"({slope}) * {name}" for slope, name in zip(slopes, "xyz", strict=True))
    found = command(f"invert --where '{total} <= {level}' --distribution-file d.json --gap 2e-3")
    assert_holds(found, truth)
    assert found["gap"] <= 2e-3


def test_a_domain_conditions_a_mixture(command):
    Path("d.json").write_text(json.dumps({"components": [
        {"weight": 1, "normal": {"names": ["x", "y"], "mean": [0, 0],
                                 "covariance": [[1, 0.5], [0.5, 1]]}},
        {"weight": 1, "marginals": {"x": "uniform(-3, 1)", "y": "uniform(1, 2)"}},
        {"weight": 5, "marginals": {"x": "uniform(-9, -8)", "y": "uniform(0, 1)"}}]}))
    found = command("invert --where 'y >= 0' --distribution-file d.json --domain x=0:oo --gap 1e-3")
    assert_holds(found, (1 / 3 + 1 / 4) / (1 / 2 + 1 / 4))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("precision", ["single", "double"])
def test_second_order_bounds_of_a_network_under_normal_inputs(command, seed, precision):
    """The network is a rising function of one sum, so its set is a half-space."""
    onnx = pytest.importorskip("onnx")
    draw = np.random.default_rng(seed)
    slopes, mean = np.float32(draw.integers(1, 9, 3) / 8), round(draw.normal() / 2, 2)
    scales, shifts = np.float32([0.5, 1, 2]), np.float32(draw.normal(size=3))
    stored = {"w": np.outer(slopes, scales), "b": shifts, "v": np.ones((3, 1), "f")}
    make = onnx.helper
    nodes = [make.make_node("Gemm", ["x", "w", "b"], ["s"]), make.make_node("Tanh", ["s"], ["a"]),
             make.make_node("MatMul", ["a", "v"], ["y"])]
    ends = [
        [make.make_tensor_value_info(name, 1, [1, size])] for name, size in (("x", 3), ("y", 1))
    ]
    weights = [onnx.numpy_helper.from_array(value, name) for name, value in stored.items()]
    onnx.save(make.make_model(make.make_graph(nodes, "net", *ends, weights)), "net.onnx")
    level = float(np.tanh(0.7 * np.float64(scales) + shifts).sum())
    truth = NORMAL.sf(0.7, mean * float(slopes.sum()), 0.6 * np.linalg.norm(np.float64(slopes)))
    for gap in [0.1, 0.01, 1e-3]:
        found = command(f"invert net.onnx --where 'y0 >= {level}' --gap {gap} --precision "
                        f"{precision} --distribution 'normal({mean}, 0.6)'")
        assert_holds(found, truth, slack=1e-9)


def test_normal_inputs_cost_the_bundled_network_few_boxes(command, source):
    job = f"invert {source}/datasets/vertebral-6-30-2.onnx --where 'y0 >= 0.8' --gap 0.01"
    uniform = command(f"{job} --domain=-1:1")["boxes_evaluated"]
    for options in ["'normal(0, 1)' --domain=-1:1", "'normal(0, 0.5)'"]:
        assert command(f"{job} --distribution {options}")["boxes_evaluated"] <= 5 * uniform


def sample_of(mixture, count):
    """Draws from the JSON of a fitted mixture."""
    draw, parts = np.random.default_rng(0), []
    weights = np.array([one["weight"] for one in mixture["components"]])
    for one, size in zip(mixture["components"], draw.multinomial(count, weights / weights.sum()),
                         strict=True):
        columns = {}
        for name, text in one["marginals"].items():
            if text.startswith("normal"):
                mean, sd, lo, hi = map(float, re.findall(r"-?\d[\d.e+-]*", text))
                columns[name] = stats.truncnorm.rvs(
                    (lo - mean) / sd, (hi - mean) / sd, mean, sd, size, random_state=draw)
            else:
                values, shares = zip(*(i.split("=") for i in text[12:-1].split(", ")), strict=True)
                shares = np.float64(shares)
                columns[name] = draw.choice(values, size, p=shares / shares.sum())
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("model", ["tree.h5", "boost.h5", "net.h5"])
def test_demographic_parity_under_a_fitted_mixture(people, command, predict, model):
    found = command(f"invert {model} --class y --distribution-of people.csv "
                    "--given 'sex = female' --versus 'sex != female'")
    rows = sample_of(found["fitted"], 200000)
    assert abs(rows.age.corr(rows.income) - people.age.corr(people.income)) < 0.05
    hits, is_female = predict(model, rows) == "y", (rows.sex == "female").to_numpy()
    assert_near(found["probability"], hits[is_female])
    assert_near(found["versus"]["probability"], hits[~is_female])
    assert_near(found["condition"], is_female)
    ratio = found["versus"]["ratio"]
    assert (
        ratio["lower"] - 0.02
        < hits[is_female].mean() / hits[~is_female].mean()
        < ratio["upper"] + 0.02
    )
    assert found["reached"] and ratio["upper"] < 0.8
    Path("fit.json").write_text(json.dumps(found["fitted"]))
    again = command(f"invert {model} --class y --distribution-file fit.json --range-of people.csv "
                    "--given 'sex = female'")
    assert_near(again["probability"], hits[is_female])


@pytest.mark.parametrize("other", ["boost.h5", "net.h5"])
def test_comparing_under_a_distribution(people, command, predict, other):
    found = command(f"compare tree.h5 {other} --distribution-of people.csv --given 'age >= 35'")
    rows = sample_of(found["fitted"], 200000).query("age >= 35")
    assert_near(found["probability"], predict("tree.h5", rows) != predict(other, rows))


@pytest.mark.parametrize("model", ["boost.h5", "net.h5"])
def test_a_model_under_correlated_and_discrete_inputs(people, command, predict, model):
    normal = {"names": ["age", "income"], "mean": [40, 43], "covariance": [[100, 80], [80, 120]]}
    Path("d.json").write_text(json.dumps({"normal": normal, "marginals": {
        "sex": "categorical(male=3, female=1)", "children": "normal(1, 1) in [0, 5]"}}))
    draw = np.random.default_rng(1)
    rows = pd.DataFrame(draw.multivariate_normal(normal["mean"], normal["covariance"], 200000),
                        columns=normal["names"])
    rows["sex"] = draw.choice(["male", "female"], len(rows), p=[0.75, 0.25])
    rows["children"] = stats.truncnorm.rvs(-1.5, 4.5, 1, 1, len(rows), random_state=draw).round()
    found = command(f"invert {model} --class y --distribution-file d.json --range-of people.csv")
    assert_near(found["probability"], predict(model, rows) == "y")


def test_the_search_for_trees_and_the_paving_agree(people, command):
    job = ("invert boost.h5 --class y --range-of people.csv --distribution 'age=normal(30, 5)' "
           "--distribution 'income=lognormal(3.7, 0.2)'")
    exact, paved = command(job), command(f"{job} --max-depth 51")
    assert exact["gap"] < 1e-9 and paved["gap"] < 1e-9
    assert_holds(exact, paved["probability"]["lower"], slack=1e-9)


def test_validity_under_a_distribution(command, source):
    iris = source / "datasets/iris.csv"
    command(f"train tree {iris} --max-depth 2 -o tree.h5")
    found = command(
        f"validity tree.h5 {iris} --distribution 'petal_length=normal(3, 0.5)' --gap 1e-3"
    )
    setosa = found["models"][0]["classes"][0]
    assert_holds(setosa, NORMAL.cdf(2.45, 3, 0.5), "share", 1e-6)


def test_a_paving_under_a_distribution_can_be_queried_and_drawn(command):
    command("invert --where 'x^2 + y^2 <= 1' --distribution 'normal(0, 1)' -o p.h5 --list 2")
    Path("points.csv").write_text("x,y\n0.1,0.2\n2,2\n")
    assert command("query p.h5 points.csv")["places"] == ["inner", "outer"]
    command("report p.h5")
    assert_holds(command("info p.h5"), 1 - np.exp(-0.5))


def test_from_python():
    found = tessera.invert(
        where="x >= 1", distribution={"x": "normal(0, 1)"}, given="x >= 0", gap=1e-6
    )
    assert found.probability[0] <= 2 * NORMAL.sf(1) <= found.probability[1]
    assert not hasattr(found, "volume")


@pytest.mark.parametrize(("options", "cause"), [
    ("--distribution 'x=gamma(1, 1)'", "expected"),
    ("--distribution 'x=normal(0, -1)'", "positive"),
    ("--distribution 'z=normal(0, 1)'", "no variable"),
    ("--distribution 'x=normal(0, 1)'", "neither a distribution nor"),
    ("--distribution 'exponential(1)' --domain=-2:-1", "no mass"),
    ("--distribution 'categorical(0.5=1)'", "integers"),
    ("--distribution 'normal(0, 1)' --verdict", "tails"),
    ("--distribution 'normal(0, 1)' --given 'x^2 <= -1'", "probability of 0"),
    ("--domain=0:1 --versus 'x >= 0'", "--given"),
    ("--distribution-file singular.json", "positive definite"),
    ("--distribution-file typo.json", "marginal"),
])
def test_what_is_refused(command, options, cause):
    Path("singular.json").write_text(
        '{"normal": {"names": ["x", "y"], "mean": [0, 0], "covariance": [[1, 2], [2, 1]]}}')
    Path("typo.json").write_text('{"marginal": {"x": "uniform(0, 1)"}}')
    assert cause in command(f"invert --where 'x <= y' {options}", status=2)


def test_a_formula_keeps_a_column_of_many_integers_to_integers(command):
    ages = np.random.default_rng(3).integers(18, 70, 600)
    Path("ages.csv").write_text("age\n" + "".join(f"{age}\n" for age in ages))
    youngest = command("invert --where 'age <= 18' --distribution-of ages.csv --gap 1e-4")[
        "probability"
    ]
    assert 0.3 < youngest["lower"] / np.mean(ages == 18) < 3
    between = command("invert --where '30.1 <= age <= 30.9' --distribution-of ages.csv --gap 1e-6")
    assert between["probability"]["upper"] <= 1e-6


@pytest.mark.parametrize(("hidden", "precision"), [("4", "single"), ("4,4,4,4", "double")])
def test_a_deep_network_takes_double_precision_sooner(command, hidden, precision):
    command("generate classification --rows 200 --features 2 -o rows.h5")
    command(f"train mlp rows.h5 --hidden {hidden} --epochs 3 -o net.h5")
    command("export net.h5 -o net.onnx")
    found = command("invert net.onnx --domain=-1:1 --where 'y0 >= y1' --gap 2e-4")
    assert found["precision"] == precision
