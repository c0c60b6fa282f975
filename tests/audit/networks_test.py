"""The same questions about networks, with integers and categories."""

import numpy as np
import onnx
import pytest
import tessera
from libraries import grid, like, table

pytestmark = pytest.mark.filterwarnings("ignore::tessera.Notice")


@pytest.fixture(scope="module", params=["relu", "tanh"])
def networks(request):
    X, labels = table(missing=False)
    options = {"hidden": 6, "epochs": 60, "activation": request.param}
    return X, {
        task: (tessera.MLPRegressor if task == "number" else tessera.MLPClassifier)(**options).fit(
            X, y
        )
        for task, y in labels.items()
    }


def test_verdicts_on_a_finite_domain_are_those_of_brute_force(networks):
    X, models = networks
    cells, shape = grid(X, [0.7])
    options = {"range_of": X, "fix": {"net pay": 0.7}}
    values = models["number"].predict(cells).reshape(shape)
    for axis, column in (0, "age"), (1, "kids"), (3, "plan"):
        for more, verdict in (1e-6, "unsat"), (-1e-6, "sat"):
            margin = np.ptp(values, axis=axis).max() + more
            assert (
                tessera.verify(models["number"], ignores=column, margin=margin, **options).verdict
                == verdict
            )
        for way, sign in [] if column == "plan" else [("increasing", 1), ("decreasing", -1)]:
            found = tessera.verify(models["number"], **{way: column}, **options)
            assert found.verdict == (
                "sat" if (sign * np.diff(values, axis=axis)).min() < 0 else "unsat"
            )
    for more, verdict in (1e-6, "unsat"), (-1e-6, "sat"):
        assert (
            tessera.verify(
                models["number"], where=f"y0 >= {values.max() + more}", **options
            ).verdict
            == verdict
        )
    for task in "binary", "three":
        classes = models[task].predict(cells).reshape(shape)
        for age in range(8):
            found = tessera.verify(
                models[task], ignores="plan", range_of=X, fix={"net pay": 0.7, "age": age}
            )
            assert found.verdict == ("sat" if np.ptp(classes[age], axis=2).any() else "unsat")
            if found.verdict == "sat":
                assert np.ptp(models[task].predict(like(X, found.counterexamples))) > 0


def test_volumes_count_integers_and_categories(networks):
    X, models = networks
    model = models["three"]
    cells, _ = grid(X, [0.7])
    found = tessera.invert(
        model, class_=1, range_of=X, fix={"net pay": 0.7}, gap=1e-6, verdict=True
    )
    assert found.share == pytest.approx([np.mean(model.predict(cells) == 1)] * 2, abs=1e-6)
    assert model.predict(like(X, [dict(enumerate(found["witness"]["point"]))])) == 1
    cells, _ = grid(X, np.linspace(0.1, 1.6, 801)[1::2])
    lower, upper = tessera.invert(model, class_=1, range_of=X, gap=1e-3).share
    assert (
        upper - lower <= 1e-3 and lower - 5e-4 <= np.mean(model.predict(cells) == 1) <= upper + 5e-4
    )
    # So many integers do not get a cell each.
    cells = like(X, [{0: age, 1: 1, 2: 0.7, 3: "gold"} for age in range(-5000, 5001)])
    lower, upper = tessera.invert(
        model,
        class_=0,
        integer="age",
        domain="age=-5000:5000",
        gap=1e-7,
        fix={"kids": 1, "net pay": 0.7, "plan": "gold"},
    ).share
    assert lower <= np.mean(model.predict(cells) == 0) + 1e-15 <= upper + 2e-15 < lower + 1e-6


def test_the_order_of_a_real_column(networks):
    X, models = networks
    cells, shape = grid(X, np.linspace(0.1, 1.6, 300))
    slopes = np.diff(models["number"].predict(cells).reshape(shape), axis=2)
    for place, plan in enumerate(X.plan.cat.categories):
        for way, sign in ("increasing", 1), ("decreasing", -1):
            found = tessera.verify(
                models["number"], **{way: "net pay"}, range_of=X, fix={"plan": plan}
            )
            assert found.verdict == ("sat" if (sign * slopes[..., place]).min() < 0 else "unsat")
            if found.verdict == "sat":
                pair = like(X, found.counterexamples)
                assert np.diff(pair["net pay"]) > 0 > sign * np.diff(models["number"].predict(pair))


def test_robustness_with_a_missing_cell(networks):
    X, models = networks
    model, rows = models["three"], X[:30].astype({"kids": float})
    rows.loc[::4, "kids"] = np.nan
    found = tessera.verify(model, robust=rows, radius={"net pay": 0.6})
    witnesses = iter(found.counterexamples)
    for number, result in enumerate(found["rows"]):
        line = rows.iloc[[number] * 1501].assign(**{"net pay": np.linspace(0.1, 1.6, 1501)})
        own = model.predict(rows.iloc[[number]])[0]
        nearest = (
            (line["net pay"] - rows["net pay"][number]).abs()[model.predict(line) != own].min()
        )
        assert result["verdict"] == ("sat" if nearest <= 0.6 else "unsat")
        if nearest <= 0.6:
            assert result["distance"]["lower"] <= nearest <= result["distance"]["upper"] + 1e-3
            assert result["distance"]["upper"] - result["distance"]["lower"] <= 0.0061
            assert model.predict(like(X, [next(witnesses)]))[0] != own
    assert 0 < found["counts"]["sat"] < 30


def test_an_onnx_network_that_is_monotone_by_its_weights(shell):
    weights = {"a": np.array([[1, 2, 0.5], [0, 0, 0], [-1, 3, -2]], "f"), "b": np.ones((3, 1), "f")}
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 13]>
        g (float[1, 3] x) => (float[1, 1] y) { s = MatMul(x, a)  h = Relu(s)  y = MatMul(h, b) }""")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(w, name) for name, w in weights.items()
    )
    onnx.save(model, "net.onnx")
    for question, verdict in (
        ({"increasing": "x0"}, "unsat"),
        ({"ignores": "x1"}, "unsat"),
        ({"increasing": "x2"}, "sat"),
        ({"ignores": "x0"}, "sat"),
    ):
        assert tessera.verify("net.onnx", domain="-1:1", **question).verdict == verdict
