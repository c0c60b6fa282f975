"""Monotone constraints and the quantile and Poisson losses, against other libraries. Proofs through
the log link give what trying all cells gives."""

import itertools
import re

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import tessera
import xgboost
from sklearn import ensemble, metrics, tree

pytestmark = pytest.mark.filterwarnings("ignore::tessera.Notice")
ROWS = 6000
LIGHT = {"verbose": -1, "n_jobs": 1}


def friedman(seed=0):
    """The first half of the rows is for training. The noise grows with the fifth column."""
    draw = np.random.default_rng(seed)
    X = draw.random((2 * ROWS, 6))
    signal = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
    return X, signal, draw.normal(size=2 * ROWS) * (0.5 + 3 * X[:, 4]), draw


def held_out(model, X, y):
    return model.fit(X[:ROWS], y[:ROWS]).predict(X[ROWS:])


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("labels", ["plain", "tiny", "offset", "outliers", "skewed"])
def test_quantiles_are_as_good_as_scikit_learns(labels, quantile):
    X, signal, noise, _ = friedman()
    y = signal + noise
    y = {
        "plain": y,
        "tiny": y * 1e-9,
        "offset": y + 1e10,
        "outliers": np.where(np.arange(2 * ROWS) < 10, 1e9, y),
        "skewed": np.exp(y / 4),
    }[labels]
    options = {"loss": "quantile", "quantile": quantile}
    ours = held_out(tessera.BoostRegressor(**options), X, y)
    theirs = held_out(ensemble.HistGradientBoostingRegressor(**options), X, y)
    losses = [metrics.mean_pinball_loss(y[ROWS:], one, alpha=quantile) for one in (ours, theirs)]
    assert losses[0] < 1.03 * losses[1]
    misses = [abs(np.mean(y[ROWS:] <= one) - quantile) for one in (ours, theirs)]
    assert misses[0] < misses[1] + 0.015


@pytest.mark.parametrize(("rate", "unit"), [(1, 1), (0.02, 1), (1e5, 1), (1, 1e-8)])
def test_poisson_deviance_is_as_low_as_the_better_peers(rate, unit):
    X, signal, _, draw = friedman()
    y = draw.poisson(rate * np.exp(signal / 5 - 2))
    ours = held_out(tessera.BoostRegressor(loss="poisson"), X, y * unit) / unit
    peers = [
        held_out(lightgbm.LGBMRegressor(objective="poisson", **LIGHT), X, y),
        held_out(ensemble.HistGradientBoostingRegressor(loss="poisson"), X, y),
    ]
    best = min(metrics.mean_poisson_deviance(y[ROWS:], one) for one in peers)
    assert metrics.mean_poisson_deviance(y[ROWS:], ours) < 1.05 * best


OURS = {"increasing": [0, 3], "decreasing": 4}
WAYS = [1, 0, 0, 1, -1, 0]
THEIRS = {"monotonic_cst": WAYS, "random_state": 0}


@pytest.mark.parametrize(
    "pair",
    [
        (
            tessera.BoostRegressor(**OURS),
            lightgbm.LGBMRegressor(monotone_constraints=WAYS, **LIGHT),
        ),
        (tessera.ForestRegressor(trees=20, **OURS), ensemble.RandomForestRegressor(20, **THEIRS)),
        (
            tessera.TreeRegressor(max_depth=7, **OURS),
            tree.DecisionTreeRegressor(max_depth=7, **THEIRS),
        ),
    ],
)
def test_constrained_regressions_are_as_accurate_as_the_peers(pair):
    """A single tree's error varies by several percent from table to table, so there are four."""
    errors = np.zeros(2)
    for X, signal, noise, _ in map(friedman, range(4)):
        y = signal + noise
        errors += [metrics.mean_squared_error(y[ROWS:], held_out(one, X, y)) for one in pair]
    assert errors[0] < 1.05 * errors[1]


@pytest.mark.parametrize(
    "pair",
    [
        (tessera.BoostClassifier(**OURS), ensemble.HistGradientBoostingClassifier(**THEIRS)),
        (tessera.ForestClassifier(trees=40, **OURS), ensemble.RandomForestClassifier(40, **THEIRS)),
    ],
)
def test_constrained_probabilities_are_as_accurate_as_the_peers(pair):
    X, signal, noise, _ = friedman()
    y = signal + noise > 12
    found = [one.fit(X[:ROWS], y[:ROWS]).predict_proba(X[ROWS:])[:, 1] for one in pair]
    errors = [metrics.brier_score_loss(y[ROWS:], one) for one in found]
    assert errors[0] < 1.05 * errors[1]


def test_printed_rules_select_their_own_training_rows():
    X, signal, noise, _ = friedman()
    X = pd.DataFrame(np.float32(X * [1, 1e-6, 1e7, 1e3, 1, 1]), columns=list("abcdef"))
    for rule in tessera.TreeRegressor(max_leaves=300).fit(X, signal + noise).rules_:
        text = " and ".join(rule["conditions"])
        assert len(X.astype(float).query(text, engine="python")) == rule["rows"]
        assert all(len(one.strip("0")) <= 8 for one in re.findall(r"\d+", text.replace(".", "")))


@pytest.fixture(scope="module")
def counts():
    """Rows of integers with their counts, and all the cells of their ranges."""
    draw = np.random.default_rng(1)
    X = pd.DataFrame(draw.integers(0, 6, (1500, 3)), columns=list("abc"))
    cells = pd.DataFrame(itertools.product(range(6), repeat=3), columns=list("abc"))
    return X, draw.poisson(np.exp(np.sin(X.a) + X.b / 4 - X.c * X.a / 20)), cells


def poisson_model(counts, trees=20):
    return tessera.BoostRegressor(loss="poisson", trees=trees, max_depth=3).fit(*counts[:2])


@pytest.mark.parametrize(
    "theirs",
    [
        xgboost.XGBRegressor(objective="count:poisson", n_estimators=9, n_jobs=1),
        xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.8, n_jobs=1),
        lightgbm.LGBMRegressor(objective="poisson", n_estimators=9, **LIGHT),
        lightgbm.LGBMRegressor(objective="quantile", alpha=0.8, n_estimators=9, **LIGHT),
    ],
)
def test_other_libraries_models_are_imported(counts, theirs):
    X, y, cells = counts
    found = tessera.run("predict", theirs.fit(X, y), cells)["predictions"]
    np.testing.assert_allclose(found, theirs.predict(cells), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("loss", ["quantile", "poisson"])
def test_exports_predict_alike_and_are_read_back(counts, loss, tmp_path):
    X, y, cells = counts
    model, path = tessera.BoostRegressor(loss=loss).fit(X, y), str(tmp_path / "m.onnx")
    tessera.run("export", model, output=path)
    found = onnxruntime.InferenceSession(path).run(["y"], {"x": np.float32(cells)})[0][:, 0]
    np.testing.assert_allclose(found, model.predict(cells), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(
        tessera.run("predict", path, cells)["predictions"], found, rtol=1e-5, atol=1e-5
    )


def test_contributions_add_up_to_the_logarithm(counts):
    model, cells = poisson_model(counts), counts[2]
    found = tessera.run("explain", model, cells, row=8)
    assert "logarithm" in found["explained"]
    assert np.exp(found["total"]) == pytest.approx(model.predict(cells)[7], rel=1e-12)


def assert_volume(found, cells):
    volume = found["volume"]
    assert volume["lower"] <= cells <= volume["upper"] < volume["lower"] + 1e-6


def test_sets_and_optima_through_the_log_link(counts):
    model, cells = poisson_model(counts), counts[2]
    y, domain = model.predict(cells), {"range_of": cells, "integer": "a,b,c"}
    for where, holds in {
        "y0 >= 2.5": y >= 2.5,
        "y0 < 1": y < 1,
        "y0 > -1": y > -1,
        "y0 <= 0": y <= 0,
        "log(y0) >= 0.5": np.log(y) >= 0.5,
        "y0 * y0 - y0 <= 3": y * y - y <= 3,
    }.items():
        assert_volume(tessera.run("invert", model, where=where, gap=1e-9, **domain), holds.sum())
    for goal, best in ("maximize", y.max()), ("minimize", y.min()):
        found = tessera.run("optimize", model, **{goal: "y0"}, **domain)["optimum"]
        assert found["lower"] - 1e-12 <= best <= found["upper"] + 1e-12 < found["lower"] + 1e-2
    for level, verdict in (y.max() - 1e-9, "sat"), (y.max() + 1e-9, "unsat"):
        assert tessera.run("verify", model, where=f"y0 >= {level}", **domain)["verdict"] == verdict


def test_comparisons_through_the_log_link(counts):
    X, labels, cells = counts
    model, domain = poisson_model(counts), {"range_of": cells, "integer": "a,b,c"}
    for other in poisson_model(counts, 12), tessera.BoostRegressor(trees=20).fit(X, labels):
        for tolerance in 0, 0.2:
            found = tessera.run("compare", model, other, tolerance=tolerance, gap=1e-9, **domain)
            differences = abs(model.predict(cells) - other.predict(cells))
            assert_volume(found, np.sum(differences > tolerance))


def test_a_robust_margin_is_in_the_predictions_unit(counts):
    model, cells = poisson_model(counts), counts[2]
    y, domain = model.predict(cells), {"range_of": cells, "integer": "a,b,c"}
    found = tessera.run("verify", model, robust=cells[::5], radius=1, margin=1.5, **domain)
    for row, result in zip(cells.index[::5], found["rows"], strict=True):
        near = (cells - cells.loc[row]).abs().max(axis=1) <= 1
        assert result["verdict"] == ("sat" if abs(y[near] - y[row]).max() > 1.5 else "unsat")
    with pytest.raises(tessera.InputError, match="logarithm"):
        tessera.run("verify", model, ignores="a", margin=1, **domain)
