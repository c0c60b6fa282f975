"""Parquet, Feather, NumPy's files and Arrow's tables give the model of the same rows in CSV."""

import datetime
import decimal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import tessera

BOOST = "train boost --trees 4 --min-leaf 2 "


@pytest.fixture
def digest(command):
    return lambda words, **more: command(BOOST + words, **more)["digest"]


def digest_in_memory(X, y):
    return tessera.BoostClassifier(trees=4, min_leaf=2).fit(X, y).digest_


@pytest.fixture
def numbers(shell):
    """Floats with gaps, which are also in rows.csv. They take several blocks and row groups."""
    random = np.random.default_rng(4)
    X = (random.integers(-4000, 4000, (70_000, 30)) / 64).astype(np.float32)
    X[::19, 2] = np.nan
    y = (X[:, 0] + X[:, 7] > 3).astype(np.int64) + (X[:, 29] > 40)
    frame = pd.DataFrame(X.astype(float)).add_prefix("x").assign(y=y)
    frame.to_csv("rows.csv", index=False)
    return X, y, frame.astype(dict.fromkeys(frame.columns[:-1], np.float32))


@pytest.fixture
def mixed(shell):
    """A column of each type, all of which bear on the label. The same rows are in rows.csv."""
    random = np.random.default_rng(5)
    count = 900
    draw = random.integers(0, 40, (10, count))
    start = datetime.datetime(2024, 2, 1)
    columns = {
        "count": pa.array(draw[0], pa.int16(), mask=draw[0] == 7),
        "large": pa.array(draw[1] * 2**33, pa.uint64()),
        "town": pa.array([None if one == 0 else f"Évora, quarter {one % 5}" for one in draw[2]]),
        "kind": pa.array([f"kind {one % 3}" for one in draw[3]]).dictionary_encode(),
        "owns": pa.array(draw[4] % 2 == 0),
        "day": pa.array([start.date() + datetime.timedelta(int(one)) for one in draw[5]]),
        "seen": pa.array([start + datetime.timedelta(minutes=97 * int(one)) for one in draw[6]],
                         pa.timestamp("ns")),
        "clock": pa.array([datetime.time(one // 2, 30, 5) for one in draw[7]]),
        "price": pa.array([decimal.Decimal(int(one) * 7) / 100 for one in draw[8]],
                          pa.decimal128(9, 2)),
        "half": pa.array((draw[9] / 8).astype(np.float16)),
    }
    lean = (draw[[0, 1, 5, 6, 7, 8, 9]] > 20).sum(0) + draw[2] % 5 // 3 + draw[3] % 3 + draw[4] % 2
    table = pa.table(columns | {"band": np.where(lean > 5, "high", "low")})
    table.to_pandas().astype({"half": float}).to_csv("rows.csv", index=False)
    return table


def test_numbers_give_one_digest_from_every_format(numbers, digest):
    X, y, frame = numbers
    frame.to_parquet("rows.parquet", row_group_size=9000)
    frame.to_parquet("whole.parquet", compression="zstd")
    frame.to_feather("rows.feather")
    np.save("last.npy", np.column_stack([X, y]))
    np.save("X.npy", np.asfortranarray(X))
    np.save("y.npy", y)
    np.savez("rows.npz", X=X, y=y)
    np.savez_compressed("packed.npz", y=y, x=np.asfortranarray(X))
    with h5py.File("plain.h5", "w", userblock_size=512) as file:
        file["X"], file["y"] = X, y
    with h5py.File("packed.h5", "w") as file:
        file.create_dataset("X", data=X.astype(">f4"), compression="gzip")
        file["y"] = y.astype(np.uint8)
    expected = digest("rows.csv")
    for words in ("rows.parquet", "whole.parquet", "rows.feather", "last.npy", "rows.npz",
                  "X.npy --labels y.npy", "packed.npz", "plain.h5", "packed.h5"):
        assert digest(words) == expected, words
    for words in "rows.parquet", "whole.parquet", "rows.feather", "plain.h5":
        assert digest(words, ranks=3) == expected, words
    assert digest("rows.parquet --memory 24M") == expected
    assert digest_in_memory(X, y) == digest_in_memory(pl.from_pandas(frame[frame.columns[:-1]]), y)
    assert digest_in_memory(X, y) == expected


def test_bytes_stay_bytes_and_give_the_digest_of_doubles(shell, command):
    X = np.random.default_rng(6).integers(0, [2] * 20 + [256] * 20, (3000, 40), np.uint8)
    y = X[:, 0] ^ (X[:, 30] > 99)
    np.savez("bytes.npz", X=X, y=y)
    np.savez("doubles.npz", X=X.astype(float), y=y)
    for job in BOOST, "train tsetlin --epochs 1 --clauses 20 ", "train mlp --epochs 1 ":
        assert command(job + "bytes.npz")["digest"] == command(job + "doubles.npz")["digest"]


def test_each_type_of_column_is_read_as_its_text_is(mixed, digest, command):
    pq.write_table(mixed, "rows.parquet", row_group_size=200)
    pyarrow.feather.write_feather(mixed, "rows.feather", chunksize=250)
    pl.from_arrow(mixed).write_ipc("polars.arrow")
    expected = digest("rows.csv -o model.h5")
    for name in "rows.parquet", "rows.feather", "polars.arrow":
        assert digest(name) == expected, name
    used = {one["column"] for one in command("explain model.h5")["importance"] if one["share"] > 0}
    assert used == set(mixed.column_names[:-1])
    pq.write_table(mixed.select(mixed.column_names[::-1]), "turned.parquet")
    accuracy = command("evaluate model.h5 rows.csv")["accuracy"]
    assert command("evaluate model.h5 turned.parquet")["accuracy"] == accuracy


def test_arrows_tables_are_read_as_their_file_is(mixed, digest):
    X, y = mixed.drop_columns("band"), mixed["band"]
    expected = digest("rows.csv")
    pieces = pa.concat_tables([X.slice(0, 301), X.slice(301)])
    for table in X, pieces, pl.from_arrow(X):
        assert digest_in_memory(table, y) == expected
    model = tessera.BoostClassifier(trees=4).fit(pl.from_arrow(X), pl.from_arrow(y))
    assert list(model.feature_names_in_) == X.column_names
    assert np.array_equal(model.predict(pl.from_arrow(X)[5:50]), model.predict(X.to_pandas())[5:50])


def test_a_folder_of_parts_is_one_table(numbers, digest, command):
    frame = numbers[2]
    Path("parts").mkdir()
    for number, first in enumerate(range(0, len(frame), 6000)):
        frame[first : first + 6000].to_parquet(f"parts/part-{number}.parquet")
    frame[:0].to_parquet("parts/part-99.parquet")
    Path("parts/_SUCCESS").touch()
    Path("parts/.part-0.parquet.crc").write_bytes(b"\0")
    assert digest("parts --checkpoint run") == digest("parts/", ranks=3) == digest("rows.csv")
    assert "would replace an input" in command(BOOST + "parts -o parts/part-3.parquet", status=2)
    frame[:10].to_parquet("parts/part-3.parquet")
    assert "changed since" in command(BOOST + "parts --checkpoint run", status=2)


def test_the_folders_of_a_partitioned_table_give_their_column(shell, digest):
    random = np.random.default_rng(7)
    frame = pd.DataFrame({"town": np.repeat(["Accra", "Oslo/Bergen"], 200),
                          "year": np.tile(np.repeat([999, 2024], 100), 2), "x": random.random(400)})
    frame["y"] = (frame.x + (frame.year > 1000) - 0.4 * (frame.town == "Accra") > 0.7).astype(int)
    frame.to_csv("rows.csv", index=False)
    frame.to_parquet("parts", partition_cols=["town", "year"], index=False)
    assert digest("parts") == digest("rows.csv")


def test_pandas_index_is_neither_the_label_nor_a_feature(numbers, digest):
    frame = numbers[2][:3000].sample(frac=0.7, random_state=1)
    pd.concat([frame, frame]).to_parquet("repeated.parquet")
    pd.concat([frame, frame]).to_parquet("bare.parquet", index=False)
    assert digest("repeated.parquet") == digest("bare.parquet")
    frame.rename_axis("customer_id").to_parquet("named.parquet")
    frame.to_parquet("bare.parquet", index=False)
    assert digest("named.parquet") == digest("bare.parquet")


def test_a_named_index_is_a_feature_only_on_request(shell, command):
    frame = pd.DataFrame({"x": np.arange(200) % 7, "y": np.arange(200) // 100})
    frame.rename_axis("position").sample(frac=1, random_state=1).to_parquet("rows.parquet")
    frame.set_index(pd.date_range("2024-01-01", periods=200, name="day")).to_parquet("days.parquet")
    assert command(BOOST + "rows.parquet")["identifiers"] == ["position"]
    assert command(BOOST + "days.parquet")["identifiers"] == ["day"]
    assert command(BOOST + "rows.parquet --include position")["training_accuracy"] > 0.99


@pytest.mark.parametrize("has_gaps", [False, True])
def test_long_integers_stay_apart_as_categories(shell, digest, command, has_gaps):
    small = np.arange(600) % 6
    cell = pd.Series(2**60 + small, dtype="Int64").mask(has_gaps & (small == 5))
    frame = pd.DataFrame({"cell": cell, "x": np.arange(600) % 7, "y": small % 2})
    frame.to_csv("rows.csv", index=False)
    frame.to_parquet("rows.parquet", row_group_size=250)
    expected = digest("rows.csv --categorical cell -o model.h5")
    assert digest("rows.parquet --categorical cell", ranks=2) == expected
    assert command("evaluate model.h5 rows.parquet")["accuracy"] == 1
    as_label = " --label cell --categorical cell"
    assert digest("rows.parquet" + as_label) == digest("rows.csv" + as_label)
    X = frame[["cell", "x"]]
    for table in X, pl.from_pandas(X):
        model = tessera.BoostClassifier(trees=4, min_leaf=2, categorical=["cell"])
        assert model.fit(table, frame.y).digest_ == expected


def test_parts_that_differ_are_refused_by_their_column(shell, command):
    days = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=40), "y": np.arange(40) // 20})
    Path("parts").mkdir()
    days.to_parquet("parts/a.parquet")
    days.sample(frac=1, random_state=1).to_parquet("parts/b.parquet")
    assert command("info parts")["rows"] == 80
    days.assign(when=np.arange(40)).to_parquet("parts/b.parquet")
    first, second = "parts/a.parquet", "parts/b.parquet"
    for words in "parts", f"{second} {first}", f"{first} --test {second}":
        assert "b.parquet: the column 'when' holds numbers" in command(BOOST + words, status=2)
    days.assign(more=1).to_parquet("parts/b.parquet")
    assert "it also has 'more'" in command(BOOST + "parts", status=2)


def test_a_table_without_its_rows_is_refused(mixed):
    X = mixed.drop_columns("band")
    for table in X.to_reader(), pl.from_arrow(X).lazy():
        with pytest.raises(tessera.InputError, match="does not hold its rows"):
            digest_in_memory(table, mixed["band"])


def test_marks_of_missing_cells_apply(numbers, digest):
    numbers[2].fillna(-999).to_parquet("rows.parquet")
    assert digest("rows.parquet --missing -999") == digest("rows.csv")


def test_a_nested_column_is_refused_unless_it_is_left_out(mixed, digest, command):
    nested = mixed.add_column(0, "tags", pa.array([[1, 2]] * len(mixed)))
    nested = nested.add_column(3, "place", pa.array([{"north": 1.0, "east": 2.0}] * len(mixed)))
    pq.write_table(nested, "rows.parquet")
    assert "'tags' holds nested lists" in command(BOOST + "rows.parquet", status=2)
    assert "'place' holds nested structs" in command(BOOST + "rows.parquet --ignore tags", status=2)
    assert digest("rows.parquet --ignore tags,place") == digest("rows.csv")
    with pytest.raises(tessera.InputError, match="'tags' holds nested lists"):
        digest_in_memory(nested.drop_columns("band"), mixed["band"])


@pytest.mark.parametrize("name", ["rows.parquet", "rows.feather", "rows.npy", "rows.npz"])
def test_a_truncated_file_is_refused(mixed, command, name):
    pq.write_table(mixed, "rows.parquet")
    pyarrow.feather.write_feather(mixed, "rows.feather")
    np.save("rows.npy", np.eye(40))
    np.savez("rows.npz", X=np.eye(40), y=np.arange(40) % 2)
    whole = Path(name).read_bytes()
    for size in len(whole) - 1, len(whole) // 2, 100:
        Path(name).write_bytes(whole[:size])
        assert f"{name} is truncated" in command(BOOST + name, status=2)


def test_a_page_that_fails_its_checksum_is_refused(numbers, command):
    numbers[2].to_parquet("rows.parquet", write_page_checksum=True, compression=None)
    content = bytearray(Path("rows.parquet").read_bytes())
    content[len(content) // 2] ^= 1
    Path("rows.parquet").write_bytes(content)
    assert "damaged" in command(BOOST + "rows.parquet", status=2)


def test_numpys_labels_may_be_text_and_its_other_arrays_are_explained(shell, command):
    X = np.arange(80.0).reshape(40, 2)
    np.savez("text.npz", X=X, y=np.where(X[:, 0] > 30, "été", "hiver"))
    assert command(BOOST + "text.npz")["classes"] == ["hiver", "été"]
    np.savez("unnamed.npz", X, X[:, 0])
    np.save("objects.npy", X.astype(object))
    np.save("fields.npy", np.zeros(3, [("a", float), ("b", int)]))
    np.save("complex.npy", X.astype(complex))
    for name, cause in {"unnamed.npz": "no array X", "objects.npy": "pickled",
                        "fields.npy": "named fields", "complex.npy": "'<c16'"}.items():
        assert cause in command(BOOST + name, status=2)
