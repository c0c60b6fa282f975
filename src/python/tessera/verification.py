"""Verification: proofs that a model or a network has no counterexample to a property."""

import io
import os
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._calls import Result, on_all_ranks, run
from ._foreign import on_host
from ._kinds import Communicator, Input, Path, Progress, Table
from ._rows import add_labels, rows_of
from .errors import InputError
from .options import VerifyOptions


def _typed_like(column: Any, cells: Any) -> Any:
    """A number stays a float if the column's type cannot hold it."""
    if column.dtype.name == "category" or column.dtype.kind == "b":
        values = column.cat.categories if column.dtype.kind != "b" else [False, True]
        spelt = {str(one).removesuffix(".0"): one for one in values}
        spelt |= {str(int(one)): one for one in values if isinstance(one, bool)}
        typed = cells.map(lambda cell: spelt.get(str(cell).removesuffix(".0"), cell))
        return typed.astype(column.dtype)
    if column.dtype.kind not in "iuf":
        return cells.astype(column.dtype)
    numbers = cells.astype(float)
    is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**63)).all()
    return numbers.astype("int64") if column.dtype.kind != "f" and is_whole else numbers


class Verification(Result):
    """The answer to one query. For a list, the answers are under the key `instances`."""

    @property
    def verdict(self) -> str:
        """It is `unsat` if no counterexample exists, or else `sat`, `unknown` or `timed-out`."""
        return str(self["verdict"])

    @property
    def witness(self) -> NDArray[np.float64] | None:
        """A VNN-LIB counterexample's inputs in the order of their declaration, if there is one."""
        return np.array(self["witness"]["point"]) if "point" in self.get("witness", {}) else None

    @property
    def counterexamples(self) -> list[dict[str, Any]]:
        """A model's counterexamples as rows by column, with None for a missing cell.

        They are one row for `where`, a pair for a column, and with `robust` a row for each of
        those whose verdict is `sat`.
        """
        witnesses = [one["witness"] for one in [self, *self.get("rows", [])] if "witness" in one]
        rows = [row for witness in witnesses for row in witness.get("rows", [])]
        return [dict(zip(self["names"], row, strict=True)) for row in rows]

    def frame_like(self, X: Table) -> Table:
        """The counterexamples as a pandas frame, with the names and the types of X's columns."""
        rows = [list(row.values()) for row in self.counterexamples]
        frame = type(X)(rows, columns=self["names"], dtype=object)
        # A text file loses the blanks at a name's ends, and LightGBM writes blanks as underscores.
        own = {
            spelt.replace(" ", "_"): name
            for name in X.columns
            for spelt in (str(name).strip(), str(name))
        }
        exact = {str(name): name for name in X.columns}
        names = [exact.get(name, own.get(name.replace(" ", "_"))) for name in self["names"]]
        frame.columns = X.columns if None in names else names
        return frame.apply(lambda cells: _typed_like(X[cells.name], cells))

    @property
    def digest(self) -> str:
        return str(self["digest"])


def _file_of(array: NDArray[Any], name: str) -> _core.File:
    saved = io.BytesIO()
    np.save(saved, array)
    return _core.File.of(saved.getvalue(), name)


def _labelled(table: Input, labels: ArrayLike | Path | None) -> dict[str, Any]:
    """The options `robust` and `labels`. Images go as a file, which keeps their shape."""
    if getattr(table, "ndim", 2) > 2:
        table = _file_of(np.ascontiguousarray(on_host(table)), "robust")
    if labels is None or isinstance(labels, str | os.PathLike):
        return {"robust": table, "labels": labels}
    values = np.ravel(np.asarray(labels).tolist())
    if table is None or isinstance(table, str | os.PathLike | _core.File):
        return {"robust": table, "labels": _file_of(values, "labels")}
    if values.shape != np.shape(table)[:1]:
        raise InputError("labels needs one value for each row of robust")
    rows = rows_of(table)
    add_labels(rows, values, None)
    return {"robust": rows}


def verify(
    query: Input,
    network: Path | Mapping[str, Path] | None = None,
    *,
    labels: ArrayLike | Path | None = None,
    comm: Communicator | None = None,
    progress: Progress | None = None,
    **options: Unpack[VerifyOptions],
) -> Verification:
    """Decides a question about a model, as in `verify(model, increasing="income")`.

    The model is a file, or a fitted estimator of Tessera, XGBoost, LightGBM or scikit-learn. The
    query may also be a VNN-LIB file, on an ONNX network or on several that a mapping names, or
    VNN-COMP's instances.csv. `tessera.options.VerifyOptions` lists the options. With `labels` for
    the rows of `robust`, the result has the certified accuracy.
    """
    files: list[Path] | Path | None
    if isinstance(network, Mapping):
        files = [f"{name}={os.fsdecode(path)}" for name, path in network.items()]
    else:
        files = network
    with on_all_ranks(comm):
        given = {**options, **_labelled(options.get("robust"), labels)}
    result = run("verify", query, comm=comm, progress=progress, network=files, **given)
    return Verification(result, result.text)
