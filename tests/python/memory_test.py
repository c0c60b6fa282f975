"""Clique and Hopfield networks."""

import pickle

import numpy as np
import pandas as pd
import pytest

import tessera


def test_a_clique_network_completes_numbers_and_is_the_commands(command):
    rows = np.random.default_rng(1).integers(0, 40, (60, 6))
    np.savetxt("rows.csv", rows, fmt="%d", delimiter=",")
    memory = tessera.CliqueMemory().fit(rows[:20]).partial_fit(rows[20:])
    assert memory.digest_ == command("train clique rows.csv -o clique.h5")["digest"]
    damaged = rows.astype(float)
    damaged[:, 1:3] = np.nan
    for one in (memory, tessera.load("clique.h5"), pickle.loads(pickle.dumps(memory))):
        recalled = one.recall(damaged)
        assert recalled.values.tolist() == rows.tolist()
        assert set(recalled.outcome) == {"unique"}


@pytest.mark.parametrize("form", [pd.DataFrame, lambda rows, columns: np.array(rows, object)])
def test_a_clique_network_says_what_is_ambiguous_or_not_found(form):
    names = ["part", "metal", "size"]
    stored = [["bolt", "steel", "M4"], ["bolt", "brass", "M4"], ["nut", "zinc", "M6"]]
    memory = tessera.CliqueMemory().fit(form(stored, columns=names))
    asked = [["nut", None, None], ["bolt", None, "M4"], [None, None, None]]
    recalled = memory.recall(form(asked, columns=names))
    assert recalled.outcome.tolist() == ["unique", "ambiguous", "not found"]
    assert recalled.values.tolist() == [stored[2], ["bolt", ["brass", "steel"], "M4"], asked[2]]


@pytest.mark.parametrize("rule", ["hebb", "storkey", "pseudo-inverse", "modern"])
def test_a_hopfield_network_restores_patterns_and_is_the_commands(rule, command):
    random = np.random.default_rng(2)
    patterns = random.choice([-1, 1], (8, 256))
    np.savetxt("rows.csv", patterns, fmt="%d", delimiter=",")
    memory = tessera.HopfieldMemory(rule=rule).fit(patterns)
    assert memory.digest_ == command(f"train hopfield rows.csv --rule {rule}")["digest"]
    recalled = memory.recall(patterns * random.choice([-1, 1], patterns.shape, p=[0.1, 0.9]))
    np.testing.assert_allclose(recalled.values, patterns, atol=1e-6)
    assert recalled.facts["nearest"].tolist() == list(range(1, 9))


def test_a_hopfield_network_names_the_nearest_and_refuses_another_length():
    patterns = np.random.default_rng(3).random((3, 100)) < 0.5
    memory = tessera.HopfieldMemory().fit(patterns, ["a", "b", "c"])
    recalled = memory.recall(patterns[::-1], update="async")
    assert recalled.facts["nearest_label"].tolist() == ["c", "b", "a"]
    with pytest.raises(tessera.InputError, match="100"):
        memory.recall(patterns[:, :50])


def test_an_empty_row_has_no_facts_and_leaves_the_others_their_types():
    patterns = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
    memory = tessera.HopfieldMemory().fit(patterns, ["a", "b"])
    facts = memory.recall(np.array([[np.nan] * 4, patterns[1]])).facts
    assert list(facts["nearest_label"]) == [None, "b"]
    assert list(facts["nearest"]) == [None, 2] and isinstance(facts["nearest"][1], int)
