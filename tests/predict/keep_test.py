"""`predict --keep` copies cells as the file has them, and a pipe gives what its file gives."""

import csv
import datetime
import decimal
import gzip
import io
import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

ODD = ["007", "12345678901234567890", "1.50", 'say "hi"', "a,b", "two\nlines", "cr\r\nlf", "", "NA",
       "Évora 東京", " padded ", "#1", "1e5", "-3", "nan"]


def write(path, rows, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def read(path):
    return list(csv.reader(io.StringIO(Path(path).read_bytes().decode(), newline="")))


@pytest.fixture
def model(command):
    """It says "high" exactly if a is above 5."""
    write("train.csv", [["a", "b", "y"]] +
          [[row % 11, row % 3, "high" if row % 11 > 5 else "low"] for row in range(200)])
    command("train tree train.csv -o model.h5")


@pytest.fixture
def piped(shell, build):
    """Gives the JSON of `predict model.h5 -` on a file's bytes."""

    def run(path, flags, ranks=1, status=0):
        launcher = f"mpirun -n {ranks}" if ranks > 1 else ""
        line = f"cat {path} | {launcher} {build}/tessera predict model.h5 - {flags} --json"
        printed = shell("sh", "-c", line, status=status)
        return json.loads(printed) if status == 0 else printed

    return run


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    "dialect",
    [{}, {"delimiter": ";", "lineterminator": "\n"}, {"quoting": csv.QUOTE_ALL}],
    ids=["crlf", "semicolons", "quoted"],
)
def test_cells_are_copied_exactly(model, command, piped, dialect, ranks):
    rows = [[f"{row % 11}.0", one, "01", "low"] for row, one in enumerate(ODD * 11)]
    write("new.csv", [["a", "id", "b", "y"], *rows], **dialect)
    expected = [[id_, a, b, y, "high" if float(a) > 5 else "low"] for a, id_, b, y in rows]
    flags = "--keep id,a --keep 3 --keep y"
    digest = command(f"predict model.h5 new.csv {flags} -o out.csv", ranks=ranks)["digest"]
    assert read("out.csv") == [["id", "a", "b", "y", "prediction"], *expected]
    assert piped("new.csv", f"{flags} --batch-rows 7 -o piped.csv", ranks)["digest"] == digest
    assert Path("piped.csv").read_bytes() == Path("out.csv").read_bytes()
    for result in (command(f"predict model.h5 new.csv {flags}", ranks=ranks),
                   piped("new.csv", f"{flags} --batch-rows 7", ranks)):
        columns = [*result["kept"].values(), result["predictions"]]
        assert [list(row) for row in zip(*columns, strict=True)] == expected
        assert result["rows"] == len(rows)


def test_formulas_stay_text_and_missing_marks_stay_marks(model, command):
    Path("new.csv").write_text('=id,a,b\n=1+1,1,1\n@x,1,1\nNA,1,1\n"NA",1,1\n-5,1,1\n')
    command("predict model.h5 new.csv --keep =id -o out.csv")
    assert Path("out.csv").read_text() == (
        "'=id,prediction\n'=1+1,low\n'@x,low\nNA,low\n\"NA\",low\n-5,low\n")
    assert command("predict model.h5 new.csv --keep =id")["kept"]["=id"][0] == "=1+1"


@pytest.mark.parametrize("ranks", [1, 2])
def test_many_identifiers_stay_in_step_with_skipped_lines(model, command, piped, ranks):
    lines = [f"k{row:019},{row % 11},0\n" + "\n" * (row % 97 == 0) + "# note\n" * (row % 89 == 0)
             for row in range(250000)]
    with gzip.open("new.csv.gz", "wt", compresslevel=1) as file:
        file.write("id,a,b\n" + "".join(lines))
    expected = [[f"k{row:019}", "high" if row % 11 > 5 else "low"] for row in range(len(lines))]
    digest = command("predict model.h5 new.csv.gz --keep id -o out.csv", ranks=ranks)["digest"]
    assert read("out.csv")[1:] == expected
    assert piped("new.csv.gz", "--keep id -o piped.csv", ranks)["digest"] == digest
    assert read("piped.csv")[1:] == expected
    assert command("predict model.h5 new.csv.gz -o plain.csv")["digest"] == digest


@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather], ids=["pq", "ipc"])
def test_arrows_types_keep_every_digit(model, command, save):
    columns = {
        "long": (pa.array([2**63 - 1, None, -(2**53) - 1]),
                 ["9223372036854775807", None, "-9007199254740993"]),
        "unsigned": (pa.array([2**64 - 1, 0, 7], pa.uint64()), ["18446744073709551615", "0", "7"]),
        "text": (pa.array(["007", None, "NA"]), ["007", None, "NA"]),
        "coded": (pa.array(["b", "", "b"]).dictionary_encode(), ["b", "", "b"]),
        "single": (pa.array([0.1, 123456792.0, None], pa.float32()), ["0.1", "123456792", None]),
        "truth": (pa.array([True, None, False]), ["True", None, "False"]),
        "money": (pa.array(map(decimal.Decimal, ["1.50", "-0.05", "12345678901234567890.10"])),
                  ["1.50", "-0.05", "12345678901234567890.10"]),
        "day": (pa.array([datetime.date(2024, 2, 29), None, datetime.date(1969, 12, 31)]),
                ["2024-02-29", None, "1969-12-31"]),
        "moment": (pa.array([1700000000123456789, -1, 0], pa.timestamp("ns")),
                   ["2023-11-14 22:13:20.123456789", "1969-12-31 23:59:59.999999999",
                    "1970-01-01 00:00:00"]),
        "zoned": (pa.array([1000, None, 1], pa.timestamp("ms", "UTC")),
                  ["1970-01-01 00:00:01+00:00", None, "1970-01-01 00:00:00.001+00:00"]),
        "a": (pa.array([1, 9, 2], pa.int8()), ["1", "9", "2"]),
    }
    arrays = {name: array for name, (array, _) in columns.items()}
    save(pa.table({**arrays, "b": [0, 0, 0], "nested": [[1], [], [2]]}), "new.bin")
    for ranks in 1, 2:
        result = command(f"predict model.h5 new.bin --keep {','.join(columns)}", ranks=ranks)
        assert result["kept"] == {name: texts for name, (_, texts) in columns.items()}
        assert result["predictions"] == ["low", "high", "low"]
    assert "nested lists" in command("predict model.h5 new.bin --keep nested", status=2)


def test_arrays_keep_long_integers_and_labels(model, command):
    X = np.array([[2**62 + 1, 1, 0], [2**53 + 1, 9, 0]])
    np.save("new.npy", X)
    with h5py.File("new.h5", "w") as file:
        file["X"], file["y"] = X, ["NA", "high"]
    for name in "new.npy --label none", "new.h5":
        result = command(f"predict model.h5 {name} --keep 1")
        assert result["kept"] == {"x1": [str(2**62 + 1), str(2**53 + 1)]}
        assert result["predictions"] == ["low", "high"]
    assert command("predict model.h5 new.h5 --keep 1,y")["kept"]["y"] == ["NA", "high"]


def test_sparse_rows_keep_their_labels_and_values(command, piped):
    Path("rows.txt").write_text("+1 1:1.50 3:2\n# note\n-1 2:7\n" * 40)
    command("train tree rows.txt -o model.h5")
    expected = {"label": ["+1", "-1"] * 40, "x1": ["1.50", "0"] * 40, "x3": ["2", "0"] * 40}
    assert command("predict model.h5 rows.txt --keep label,1,3")["kept"] == expected
    assert piped("rows.txt", "--keep label,1,3 --batch-rows 1")["kept"] == expected


def test_an_identifier_among_unnamed_columns_is_never_taken_for_a_feature(model, command):
    write("new.csv", [[900, 1, 0], [901, 9, 0]])
    assert "--label none" in command("predict model.h5 new.csv --keep 1", status=2)
    write("labelled.csv", [[900, 1, 0, "low"], [901, 9, 0, "low"]])
    for line in "new.csv --label none", "labelled.csv":
        result = command(f"predict model.h5 {line} --keep 1")
        assert (result["kept"], result["predictions"]) == ({"x1": ["900", "901"]}, ["low", "high"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--keep key", "no column 'key'"), ("--keep a,a", "'a' twice"),
     ("--keep prediction", "'prediction' of its own"),
     ("--keep shap_low_a --shap", "'shap_low_a'")],
)
def test_unknown_and_clashing_names_are_refused(model, command, flags, cause):
    write("new.csv", [["prediction", "shap_low_a", "a", "b"], [1, 2, 3, 4]])
    assert cause in command(f"predict model.h5 new.csv {flags} -o out.csv", status=2)
    assert not Path("out.csv").exists()


def test_a_named_pipe_is_answered_while_it_is_open(model, build):
    os.mkfifo("rows")
    words = ["timeout", "60", build / "tessera", *"predict model.h5 rows --batch-rows 100".split()]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        with open("rows", "w") as pipe:
            print("a,b\n" + "9,0\n" * 20000, end="", file=pipe, flush=True)
            assert [process.stdout.readline() for _ in range(2)] == ["prediction\n", "high\n"]
        assert process.stdout.read() == "high\n" * 19999
    assert process.returncode == 0


def test_a_quote_within_a_cell_does_not_move_the_ends_of_batches(model, piped):
    Path("new.csv").write_text('id,a,b\n5" disk,1,0\n' + '"two\nlines",9,0\n' * 90)
    kept = piped("new.csv", "--keep id --batch-rows 2")["kept"]
    assert kept == {"id": ['5" disk'] + ["two\nlines"] * 90}


def test_batches_of_one_line_keep_identifiers_that_look_like_comments(model, command, piped):
    names = [f"#{1000 + row}" for row in range(120)]
    write("new.csv", [["id", "a", "b"], *([name, 1, 0] for name in names)])
    assert command("predict model.h5 new.csv --keep id")["kept"] == {"id": names}
    assert piped("new.csv", "--keep id --batch-rows 1")["kept"] == {"id": names}


def test_a_bad_pipe_is_named_and_leaves_no_output(model, piped):
    Path("new.csv").write_text("a,b\n" + "1,0\n" * 150 + "1,0,0,7\n")
    assert "standard input:152" in piped("new.csv", "--batch-rows 9 -o out.csv", status=2)
    assert not Path("out.csv").exists()
    assert "standard input" in piped("/dev/null", "", status=2)
    parquet.write_table(pa.table({"a": [1], "b": [2]}), "new.parquet")
    assert "only text" in piped("new.parquet", "", status=2)
