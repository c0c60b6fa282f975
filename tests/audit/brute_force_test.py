"""On small models, every verdict and volume is that of trying all cells, and every counterexample
is confirmed by the model's own library."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import tessera
from libraries import fitted, grid, like, raw_score, table

pytestmark = pytest.mark.filterwarnings("ignore::tessera.Notice")
# Thresholds on the pay lie at its six values or midway between them.
FACES = np.linspace(0.1, 1.6, 11)
MIDDLES = (FACES[1:] + FACES[:-1]) / 2
PAYS = np.sort(np.r_[FACES[[0, -1]], MIDDLES])
OURS = {"own tree": "Tree", "own forest": "Forest", "own boost": "Boost", "tsetlin": "Tsetlin",
        "fuzzy tsetlin": "Tsetlin"}
SIZES = {"own tree": {"max_depth": 5}, "tsetlin": {"clauses": 12, "epochs": 5},
         "fuzzy tsetlin": {"clauses": 8, "epochs": 5, "fuzzy": 4}}
MODELS = [
    (name, task)
    for name in ("xgboost", "lightgbm", "histogram", "forest", "tree", *OURS)
    for task in ("number", "binary", "three")
]
each_model = pytest.mark.parametrize(("name", "task"), MODELS)


@cache
def model_of(name, task):
    if name not in OURS:
        return fitted(name, task)
    X, labels = table()
    kind = getattr(tessera, OURS[name] + ("Regressor" if task == "number" else "Classifier"))
    return kind(**SIZES.get(name, {"trees": 6, "max_depth": 3})).fit(X, labels[task]), X


def score(name, model, X):
    """That of the last class. Our boosting's log-odds follow from its probabilities."""
    if name not in OURS or not hasattr(model, "classes_"):
        return raw_score(model, X)
    found = tessera.run("predict", model, X, votes=True)
    scores = np.array(found["votes" if "tsetlin" in name else "probability"])
    if name == "own boost":
        return np.log(scores[:, 1] / scores[:, 0]) if scores.shape[1] == 2 else None
    return scores[:, -1] - (scores[:, 0] if "tsetlin" in name and scores.shape[1] == 2 else 0)


def last_class(task):
    return {"class_": 2} if task == "three" else {}


@each_model
def test_monotonicity(name, task):
    model, X = model_of(name, task)
    cells, shape = grid(X, PAYS)
    if (scores := score(name, model, cells)) is None:
        pytest.skip("predict does not give these raw scores")
    scores = scores.reshape(shape)
    for axis, column in enumerate(["age", "kids", "net pay"]):
        for way, sign in ("increasing", 1), ("decreasing", -1):
            for ages in (0, 7), (0, 1), (2, 4), (5, 7):
                steps = sign * np.diff(scores[ages[0] : ages[1] + 1], axis=axis)
                found = tessera.verify(
                    model, **{way: column}, range_of=X, domain={"age": ages}, **last_class(task)
                )
                assert found.verdict == ("sat" if steps.min() < -1e-12 else "unsat")
                if found.verdict == "sat":
                    pair = like(X, found.counterexamples)
                    assert pair[column][0] < pair[column][1] and (pair.nunique() > 1).sum() == 1
                    change = np.diff(score(name, model, pair))[0]
                    assert sign * change < 0 and found["effect"] == pytest.approx(change, abs=1e-5)


@each_model
@pytest.mark.parametrize("missing", [(), ("age", "net pay")])
def test_the_influence_of_a_column(name, task, missing):
    model, X = model_of(name, task)
    cells, shape = grid(X, PAYS, missing)
    scores, classes = score(name, model, cells), model.predict(cells).reshape(shape)
    options = {"range_of": X, "allow_missing": list(missing)}
    for axis, column in enumerate(X):
        if scores is not None:
            largest = np.ptp(scores.reshape(shape), axis=axis).max()
            ask = {"ignores": column, **options, **last_class(task)}
            assert tessera.verify(model, margin=largest + 1e-4, **ask).verdict == "unsat"
            found = tessera.verify(model, margin=max(largest - 1e-4, 0), **ask)
            assert found.verdict == ("sat" if largest > 0 else "unsat")
            if largest > 0:
                pair = like(X, found.counterexamples)
                assert np.diff(score(name, model, pair))[0] == pytest.approx(largest, abs=2e-4)
        for age in range(0 if task == "number" or axis == 0 else 8):
            found = tessera.verify(model, ignores=column, fix={"age": age}, **options)
            changes = np.ptp(classes[age : age + 1], axis=axis).any()
            assert found.verdict == ("sat" if changes else "unsat")
            assert not changes or np.ptp(model.predict(like(X, found.counterexamples))) > 0


@each_model
def test_robustness_and_the_nearest_point(name, task):
    model, X = model_of(name, task)
    rows = X[:40].copy()
    rows["net pay"] = np.clip(rows["net pay"] + 0.04, 0, 1.6)
    pays = np.sort(np.r_[FACES[[0, -1]], FACES[1:] - 1e-6, FACES[:-1] + 1e-6])
    cells, _ = grid(X, pays, ["net pay"])
    predicted, radii = model.predict(cells), {"age": 1.5, "kids": 1, "net pay": 0.4}
    margin = 0.61 if task == "number" else None
    found = tessera.verify(model, robust=rows, radius=radii, range_of=X, margin=margin)
    witnesses = iter(found.counterexamples)
    for (_, row), own, result in zip(
        rows.iterrows(), model.predict(rows), found["rows"], strict=True
    ):
        apart = pd.concat(
            [(cells[column] - row[column]).abs() / radius for column, radius in radii.items()],
            axis=1,
        ).max(axis=1)
        is_alike = cells["net pay"].isna() == np.isnan(row["net pay"])
        is_alike &= (cells.plan == row.plan) if "plan" in X else True
        changes = is_alike & (np.abs(predicted - own) > (margin or 0))
        nearest = apart[changes].min()
        assert result["verdict"] == ("sat" if nearest <= 1 else "unsat")
        if nearest <= 1:
            assert result["distance"]["lower"] == pytest.approx(nearest, abs=1e-4)
            assert result["distance"]["upper"] == pytest.approx(nearest, abs=1e-4)
            assert abs(model.predict(like(X, [next(witnesses)]))[0] - own) > (margin or 0)


def sets_of(model, task, cells):
    """Options that define sets, each with its cells."""
    predicted = model.predict(cells)
    if task == "number":
        yield {"where": "y0 >= 0.123"}, predicted >= 0.123
        yield {"where": "y0 > 50"}, predicted > 50
        yield (
            {"where": "-0.51 < y0 < 0.31 or age >= 6"},
            (predicted > -0.51) & (predicted < 0.31) | (cells.age >= 6),
        )
        return
    for one in model.classes_:
        yield {"class_": one}, predicted == one
    yield {"class_": 0, "where": "kids < 2"}, (predicted == 0) & (cells.kids < 2)
    if task == "binary" and not hasattr(model, "votes") and hasattr(model, "predict_proba"):
        yield {"where": "y1 >= 0.777"}, model.predict_proba(cells)[:, 1] >= 0.777


@each_model
def test_volumes_and_their_verdicts(name, task):
    model, X = model_of(name, task)
    cells, _ = grid(X, MIDDLES)
    for options, inside in sets_of(model, task, cells):
        share = pytest.approx(inside.mean(), abs=1e-6)
        exact = tessera.invert(model, range_of=X, **options)
        assert exact.share == (share, share) and exact["ending"] == "exact"
        inner, boundary = (
            np.ptp(boxes, axis=2).prod(axis=1).sum() / exact["volume"]["domain"]
            for boxes in (exact.inner, exact.boundary)
        )
        assert inner - 1e-6 <= inside.mean() <= inner + boundary + 1e-6 and boundary <= 0.01
        assert list(exact.locate(cells) == "inner") == list(inside)
        rough = tessera.run("invert", model, range_of=X, gap=0.2, **options)["share"]
        assert rough["lower"] - 1e-6 <= inside.mean() <= rough["upper"] + 1e-6
        found = tessera.verify(model, range_of=X, **options)
        assert found.verdict == ("sat" if inside.any() else "unsat")
        if inside.any():
            witness = like(X, found.counterexamples)
            assert next(own for same, own in sets_of(model, task, witness) if same == options).all()


@each_model
def test_comparisons_match_columns_by_name(name, task):
    model, X = model_of(name, task)
    whole, labels = table(seed=1)
    whole["plan"] = whole.plan.cat.reorder_categories(whole.plan.cat.categories[::-1])
    columns = ["plan", "net pay", "age"]
    other = type(fitted("lightgbm", task)[0])(n_estimators=5, verbose=-1, min_data_per_group=5)
    other.fit(whole[columns], labels[task])
    cells, _ = grid(table()[0], MIDDLES)
    tolerance = 0.41 if task == "number" else None
    differs = np.abs(model.predict(cells[X.columns]) - other.predict(cells[columns])) > (
        tolerance or 0
    )
    share = pytest.approx(differs.mean(), abs=1e-6)
    for pair in (model, other), (other, model):
        found = tessera.compare(*pair, range_of=whole, tolerance=tolerance, verdict=True)
        assert found.share == (share, share) and found["verdict"] == "somewhere"


def test_a_constrained_model_is_proved_monotone_without_any_ranges():
    model, _ = fitted("xgboost", "binary", trees=60, depth=6, monotone_constraints={"age": -1})
    assert tessera.verify(model, decreasing="age", allow_missing="all").verdict == "unsat"
    assert tessera.verify(model, increasing="age").verdict == "sat"


def test_conditions_on_integers_close():
    model, X = model_of("own boost", "number")
    cells, _ = grid(X, [0.7])
    inside = (model.predict(cells) >= 0) & (cells.age + cells.kids == 4)
    found = tessera.invert(
        model,
        where=["y0 >= 0", "age + kids = 4"],
        range_of=X,
        gap=1e-6,
        fix={"net pay": 0.7},
        verdict=True,
    )
    assert found.share == pytest.approx([inside.mean()] * 2) and found["verdict"] == "somewhere"


def test_a_name_that_lightgbm_writes_with_an_underscore():
    model, X = model_of("lightgbm", "binary")
    for option in {"domain": {"age": (0, 7), "net pay": (0.7, 0.7)}}, {"fix": {"net pay": 0.7}}:
        found = tessera.verify(model, class_=1, range_of=X, **option)
        assert found.frame_like(X)["net pay"][0] == 0.7


def test_a_date_in_a_condition():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=366)})
    model = tessera.TreeClassifier().fit(X, X.day >= "2024-10-01")
    for limit, verdict in ("2024-09-30", "unsat"), ("2024-10-01", "sat"):
        found = tessera.verify(model, class_="True", where=f"day <= {limit}", range_of=X)
        assert found.verdict == verdict
    assert found.counterexamples == [{"day": "2024-10-01"}]


def test_robustness_against_one_other_category():
    model, X = model_of("xgboost", "binary")
    rows = X[:60]
    found = tessera.verify(model, robust=rows, radius={"plan": 1}, allow={"plan": "gold"})
    changes = model.predict(rows) != model.predict(rows.assign(plan="gold").astype(X.dtypes))
    assert changes.any() and [row["verdict"] == "sat" for row in found["rows"]] == list(changes)


def test_allowed_categories_and_real_columns():
    model, X = model_of("xgboost", "binary")
    cells, _ = grid(X, MIDDLES)
    cells = cells[cells.plan.isin(["gold", "trial"])]
    options = {"class_": 1, "range_of": X, "allow": {"plan": ["gold", "trial"]}}
    assert tessera.invert(model, **options).share[0] == pytest.approx(model.predict(cells).mean())
    # XGBoost's thresholds are the integers themselves, so the last one has no width.
    within = model.predict(cells[(cells.age < 7) & (cells.kids < 3)]).mean()
    assert tessera.invert(model, real="all", **options).share[0] == pytest.approx(within, abs=1e-6)


def test_thousands_of_columns_and_hundreds_of_categories():
    draw = np.random.default_rng(2)
    X = pd.DataFrame(draw.integers(0, 2, (400, 2000))).add_prefix("c")
    X["town"] = pd.Categorical([f"t{number % 150}" for number in range(400)])
    y = X.c7 + X.c1999 + 2 * (X.town.cat.codes % 3 == 0)
    model = (
        fitted("xgboost", "number")[0].set_params(n_estimators=40, max_cat_threshold=150).fit(X, y)
    )
    assert tessera.verify(model, increasing="c7", range_of=X).verdict == "unsat"
    row = tessera.verify(model, where="y0 > 3.5", range_of=X).counterexamples
    assert model.predict(pd.DataFrame(row).astype(X.dtypes)) > 3.5
    found = tessera.invert(model, where="y0 > 3.5", range_of=X, gap=1e-6)
    sample = X.sample(20000, replace=True, random_state=0, ignore_index=True)
    sample[X.columns[:-1]] = draw.integers(0, 2, (20000, 2000), np.int8)
    sample["town"] = draw.choice(X.town.cat.categories, 20000)
    share = np.mean(model.predict(sample.astype({"town": X.town.dtype})) > 3.5)
    assert found["gap"] <= 1e-6 and found.share[0] == pytest.approx(share, abs=0.006)
