"""With no options, each learner gives the model that its table calls for."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def draw():
    return np.random.default_rng(1)


def write(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


@pytest.mark.parametrize("job", ["tree", "tree --bins streaming", "forest", "boost", "tsetlin"])
def test_a_threshold_lies_midway(command, job):
    write("rows.csv", x=[1, 2, 3, 100, 101] * 40, y=list("aaabb") * 40)
    write("new.csv", x=[4, 51, 52, 99])
    command(f"train {job} rows.csv -o m.h5")
    assert command("predict m.h5 new.csv")["predictions"] == list("aabb")


@pytest.mark.parametrize("job", ["tree", "boost", "tsetlin", "tsetlin --image 1x1 --patch 1x1"])
def test_a_model_of_decimals_judges_their_floats_alike(command, job):
    write("rows.csv", x=[0.1, 0.2] * 100, y=list("ab") * 100)
    np.save("new.npy", np.array([[0.1], [0.2]], dtype=np.float32))
    command(f"train {job} rows.csv -o m.h5")
    assert command("predict m.h5 new.npy")["predictions"] == list("ab")


def test_a_rare_and_distant_tail_gets_its_own_bin(command, draw):
    amounts = np.r_[draw.lognormal(3, 0.5, 30000), draw.uniform(5e3, 9e3, 20)]
    write("rows.csv", amount=amounts, y=np.where(amounts > 1e3, "fraud", "ok"))
    assert command("train tree rows.csv")["accuracy"] == 1


@pytest.mark.parametrize("learner", ["tree", "boost"])
def test_thousands_of_categories_are_used(command, draw, learner):
    shops = draw.integers(2000, size=40000)
    write("rows.csv", shop=[f"s{one}" for one in shops], y=draw.integers(2, size=2000)[shops])
    assert command(f"train {learner} rows.csv --holdout 0.2")["accuracy"] > 0.99


def test_many_small_categories_of_noise_do_not_beat_a_signal(command, draw):
    x = draw.normal(size=600)
    write("rows.csv", name=[f"n{one}" for one in draw.integers(200, size=600)], x=x,
          y=x + draw.normal(scale=0.6, size=600) > 0)
    command("train tree rows.csv --max-depth 1 -o m.h5")
    assert command("explain m.h5")["importance"][0]["column"] == "x"


@pytest.mark.parametrize("job", ["tree", "tree --criterion chi-square --min-gain 4", "boost"])
def test_the_scale_of_the_weights_changes_nothing(command, draw, job):
    x, weights = draw.normal(size=(2, 900)), draw.integers(1, 4, size=900)
    answers = []
    for scale in 1, 1e-5, 7e4:
        write("rows.csv", a=x[0], b=x[1], w=weights * scale, y=x[0] * x[1] > 0.1)
        command(f"train {job} rows.csv --weights w -o m.h5")
        answers.append(command("predict m.h5 rows.csv --votes")["probability"])
    np.testing.assert_allclose(answers[1:], [answers[0]] * 2, atol=1e-6)


def test_weights_that_round_to_nothing_are_refused(command):
    write("rows.csv", x=range(100), w=[1e12] + [1] * 99, y=np.arange(100) / 7)
    assert "weights" in command("train tree rows.csv --weights w", status=2)


def test_a_tree_is_small_on_noise_and_deep_on_detail(command, draw):
    x = draw.uniform(size=(2, 5000))
    write("noisy.csv", a=x[0], b=x[1], y=(x[0] > 0.5) ^ (draw.uniform(size=5000) < 0.2))
    assert command("train tree noisy.csv")["leaves"] <= 6
    write("stripes.csv", a=np.arange(5000) % 50, y=np.arange(5000) % 2)
    assert command("train tree stripes.csv")["accuracy"] == 1
    write("even.csv", a=np.arange(2000) % 100, y=np.arange(2000) % 100)
    assert command("train tree even.csv")["accuracy"] == 1


def test_a_tsetlin_machine_learns_no_rule_against_the_data(command, draw):
    x, rare = draw.uniform(size=2000), np.arange(2000) < 8
    write("rows.csv", x=x.round(3), rare=rare * 1,
          y=np.where(~rare & (draw.uniform(size=2000) < 0.1 + 0.3 * x), "yes", "no"))
    command("train tsetlin rows.csv -o m.h5")
    assert command("predict m.h5 rows.csv")["predictions"][:8] == ["no"] * 8


def test_a_clause_shows_its_rows_and_its_precision(command, draw):
    bits = draw.integers(2, size=(3, 1000))
    y = bits[0] & bits[1] ^ (draw.uniform(size=1000) < 0.1)
    frame = pd.DataFrame({"a": bits[0], "b": bits[1], "c": bits[2], "y": y})
    frame.to_csv("rows.csv", index=False)
    command("train tsetlin rows.csv -o m.h5")
    clauses = command("explain m.h5 --class 1 --top 0")["classes"][0]["clauses"]
    assert clauses[0]["conditions"][:2] == ["a = 1", "b = 1"]
    for clause in clauses:
        covered = frame.query(" and ".join(clause["conditions"]).replace("=", "=="))
        assert clause["rows"] == len(covered)
        assert clause["precision"] == pytest.approx((covered.y == (clause["votes"] > 0)).mean())


@pytest.mark.parametrize("strength", [1, 4, 5])
def test_a_fuzzy_clause_covers_the_rows_where_it_votes(command, draw, strength):
    frame = pd.DataFrame(draw.integers(2, size=(5000, 20))).add_prefix("x")
    frame["y"] = (frame.iloc[:, :12].sum(axis=1) > 6).astype(int)
    frame.to_csv("rows.csv", index=False)
    command(f"train tsetlin rows.csv --fuzzy {strength} --clauses 6 --epochs 3 -o m.h5")
    clauses = command("explain m.h5 --class 1 --top 0")["classes"][0]["clauses"]
    assert clauses
    for clause in clauses:
        tests = clause["conditions"]
        failed = sum(frame.eval(test.replace("=", "!=")).astype(int) for test in tests)
        covered = frame[failed < min(strength, len(tests))]
        assert clause["rows"] == len(covered)
        assert clause["precision"] == pytest.approx((covered.y == (clause["votes"] > 0)).mean())


def test_a_clique_network_gives_its_rows_back(command, draw):
    cells = draw.choice(["1", "1.0", "b", "B", ""], size=(300, 6))
    cells[:, :2] = draw.choice(["p", "q"], size=(300, 2))
    write("rows.csv", **dict(zip("abcdef", cells.T, strict=True)))
    command("train clique rows.csv -o m.h5")
    recalled = command("recall m.h5 rows.csv")["recalled"]
    assert [[cell or "" for cell in row["values"]] for row in recalled] == cells.tolist()


def test_artmap_beats_the_majority_where_classes_overlap(command, shell, build, draw):
    x = draw.uniform(size=(3, 6000))
    write("rows.csv", a=x[0], b=x[1], c=x[2], y=draw.uniform(size=6000) < 0.8 * x[0] ** 2)
    result = command("train artmap rows.csv --holdout 0.3")
    assert result["accuracy"] > result["baseline"] + 0.01
    assert command("train artmap rows.csv --holdout 0.3", ranks=3)["digest"] == result["digest"]
    job = "train artmap - --domain 0:1 --batch-rows 500 -o m.h5"
    shell("sh", "-c", f"cat rows.csv | {build}/tessera {job}")
    assert command("info m.h5")["digest"] == command("train artmap rows.csv --domain 0:1")["digest"]


def test_a_network_trains_until_it_stops_gaining(command, draw):
    x = draw.normal(size=(2, 3000))
    write("rows.csv", a=1e3 * x[0], b=x[1], y=(np.hypot(*x) * 2).astype(int).clip(0, 3))
    result = command("train mlp rows.csv --holdout 0.2")
    assert result["accuracy"] > 0.95 and "validation" in result["rows"]
    assert "validation" not in command("train mlp rows.csv --epochs 2")["rows"]


@pytest.mark.parametrize("classes", [26, 100, 1000])
def test_evenly_filled_codes_are_classes(command, draw, classes):
    y = draw.integers(classes, size=20 * classes)
    write("rows.csv", x=y + draw.uniform(size=len(y)), y=y)
    assert len(command("train tree rows.csv --max-depth 2")["classes"]) == classes


def test_whole_amounts_need_their_task(command, draw):
    x = draw.normal(50, 12, size=2000)
    write("rows.csv", x=x, age=x.round().astype(int))
    assert "--task" in command("train tree rows.csv", status=2)
    assert command("train tree rows.csv --task regression")["rmse"] < 1
    days = pd.date_range("2024-01-01", periods=50).repeat(40)
    codes = draw.choice(draw.integers(1e5, size=400), 2000)
    for y in draw.integers(18, 80, size=2000), days, codes:
        write("rows.csv", x=x, y=y)
        assert "--task" in command("train tree rows.csv", status=2)
    write("rows.csv", x=x, y=[f"{row % 100}%" for row in range(2000)])
    assert command("train tree rows.csv")["classes"] is None


@pytest.mark.parametrize("learner", ["tree", "forest", "boost", "mlp", "tsetlin", "artmap"])
def test_an_accuracy_has_its_baseline_and_the_rows_left_out(command, learner):
    write("rows.csv", x=np.arange(50) % 10, y=["a"] * 30 + ["b"] * 10 + [None] * 10)
    write("test.csv", x=range(10), y=["a"] * 4 + ["b"] * 6)
    result = command(f"train {learner} rows.csv --test test.csv -o m.h5")
    assert (result["baseline"], result["left_out"]["unlabelled"]) == (0.6, 10)
    assert command("evaluate m.h5 rows.csv")["baseline"] == 0.75
