"""Files that h5py wrote or changed are read rightly, or refused with the cause."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

STORED = Path(__file__).parents[1] / "stored"
X = np.arange(40.0).reshape(20, 2)
Y = np.arange(20) % 2


def write(name, rows=X, options=None, **of_file):
    with h5py.File(name, "w", **of_file) as file:
        file.create_dataset("X", data=rows, **options or {})
        file["y"] = Y


@pytest.mark.parametrize(("rows", "labels", "cells", "names"), [
    ([[[True, False]], [[False, True]]], ["cat", "dog"], [[1, 0], [0, 1]], ["cat", "dog"]),
    (np.array([[0.5, np.nan]], ">f4"), np.array([[b"ab"]]), [[0.5, np.nan]], ["ab"]),
])
def test_numpys_types_are_read(command, rows, labels, cells, names):
    with h5py.File("rows.h5", "w") as file:
        file.update(X=rows, y=labels)
    command("convert rows.h5 -o read.h5")
    with h5py.File("read.h5") as file:
        np.testing.assert_array_equal(file["X"], cells)
        categories = json.loads(file.attrs["schema"])["label"]["categories"]
        assert [categories[int(code)] for code in file["y"][...].flat] == names


@pytest.mark.parametrize(("arrays", "cause"), [
    ({"X": np.eye(2), "y": np.eye(2)}, "one label for each"),
    ({"data": np.eye(2)}, "no dataset 'X'"),
])
def test_other_layouts_are_named(command, arrays, cause):
    with h5py.File("rows.h5", "w") as file:
        file.update(arrays)
    assert cause in command("train tree rows.h5", status=2)


def test_a_table_may_follow_a_block_of_its_writer(command):
    write("plain.h5")
    write("matlab.h5", userblock_size=512)
    assert command("train tree matlab.h5")["digest"] == command("train tree plain.h5")["digest"]


def test_a_mark_of_missing_cells_holds_in_hdf5_too(command):
    write("marked.h5", np.where(X == 4, -999, X))
    write("plain.h5", np.where(X == 4, np.nan, X))
    assert (command("train tree marked.h5 --missing=-999")["digest"]
            == command("train tree plain.h5")["digest"])


def test_a_filter_that_is_lacking_is_named(command):
    write("packed.h5", options={"compression": "lzf"})
    assert "the filter 'lzf'" in command("train tree packed.h5", status=2)


def test_rows_in_a_missing_file_are_not_read_as_zeros(command):
    write("part.h5")
    layout = h5py.VirtualLayout(X.shape, X.dtype)
    layout[:] = h5py.VirtualSource("part.h5", "X", X.shape)
    with h5py.File("all.h5", "w") as file:
        file.create_virtual_dataset("X", layout)
        file["y"] = Y
    assert command("train tree all.h5")["digest"] == command("train tree part.h5")["digest"]
    Path("part.h5").unlink()
    assert "part.h5, which is missing" in command("train tree all.h5", status=2)


def one_of_each_kind():
    kinds = {}
    for path in sorted(STORED.rglob("*.h5")):
        with h5py.File(path) as file:
            kinds.setdefault(file.attrs["kind"].decode(), path)
    return kinds


@pytest.mark.parametrize(("kind", "path"), one_of_each_kind().items())
def test_a_newer_version_is_refused_by_name(command, kind, path):
    shutil.copy(path, "newer.h5")
    with h5py.File("newer.h5", "r+") as file:
        file.attrs.modify("format_version", 9)
    assert f"{kind} of format version 9" in command("info newer.h5", status=2)


def set_cell(table, place, value):
    def edit(file):
        file[table][place] = value

    return edit


def set_key(record, key, value):
    def edit(file):
        file.attrs[record] = np.bytes_(json.dumps({**json.loads(file.attrs[record]), key: value}))

    return edit


def replace_text(record, old, new):
    def edit(file):
        assert old in file.attrs[record]
        file.attrs[record] = np.bytes_(file.attrs[record].replace(old, new, 1))

    return edit


EDITS = [
    ("forest-v1.h5", set_cell("nodes", (1, 0), -1)),
    ("boost-regression-v1.h5", set_key("sum", "loss", "logistic")),
    ("mlp-v1.h5", set_cell("weights-0", (0, 0), np.nan)),
    ("mlp-v1.h5", replace_text("columns", b'"column":0', b'"column":1e300')),
    ("art-v1.h5", set_cell("rows", (0, 0), 10**8)),
    ("art-v1.h5", set_key("network", "vigilance", "high")),
    ("artmap-v1.h5", set_cell("categories", (0, 1), 99)),
    ("clique-v1.h5", set_key("schema", "features", [])),
]


@pytest.mark.parametrize(("name", "edit"), EDITS)
def test_a_model_whose_parts_do_not_fit_is_refused(command, name, edit):
    shutil.copy(STORED / name, "edited.h5")
    with h5py.File("edited.h5", "r+") as file:
        edit(file)
    assert "edited.h5 is damaged" in command("info edited.h5", status=2)


def test_boxes_of_one_domain_never_go_on_in_another(command):
    job = "invert --where 'x^2 + y^2 <= 1' --domain=0:2"
    command(f"{job} --eps 0.1 -o coarse.h5 --checkpoint run")
    with h5py.File("coarse.h5", "r+") as file:
        file.attrs["domain"] = np.bytes_(file.attrs["domain"].replace(b"2.0", b"1.0"))
    assert "another domain" in command(f"{job} --eps 0.01 --from coarse.h5", status=2)
    with h5py.File(max(Path("run").glob("*/manifest.h5")), "r+") as file:
        set_key("result", "volume", {"lower": 0, "upper": 1, "domain": 1})(file)
    assert "another domain" in command("resume run", status=2)


def test_a_models_names_match_without_their_unseen_blanks(command):
    Path("rows.csv").write_text("town,y\n" + "Oslo,p\nRome,q\n" * 3)
    command("train tree rows.csv -o tree.h5")
    with h5py.File("tree.h5", "r+") as file:
        schema = file.attrs["schema"].replace(b"town", rb"town\u200b")
        file.attrs["schema"] = np.bytes_(schema.replace(b"Oslo", rb"\ufeffOslo"))
    assert command("evaluate tree.h5 rows.csv")["accuracy"] == 1
