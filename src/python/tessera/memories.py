"""Associative memories, which store rows and complete or correct others from them."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._calls import make, on_all_ranks, run
from ._kinds import Communicator, Progress, Table
from ._rows import add_labels, is_frame, labels_from, rows_of
from ._stored import Trained
from .options import CliqueOptions, HopfieldOptions, RecallOptions


@dataclass(frozen=True, eq=False)
class Recalled:
    """A memory's answers, with a row for each row that it was asked."""

    values: NDArray[Any]
    columns: list[str]
    outcome: NDArray[np.str_]
    facts: dict[str, NDArray[Any]]
    """The command's further columns, such as `steps`, `nearest` (from 1) and `energy`."""
    digest: str


class _Memory(Trained):
    def _store(
        self,
        X: Table,
        y: ArrayLike | None,
        comm: Communicator | None,
        progress: Progress | None,
        **more: Any,
    ) -> Self:
        with on_all_ranks(comm):
            rows = self._rows(X)
            if y is not None:
                add_labels(rows, y, getattr(y, "name", None))
        options = {**self.get_params(), "data": rows, **more}
        self._adopt(*make(self._command, options, comm, progress))
        return self

    def _rows(self, X: Table) -> _core.Rows:
        return rows_of(X, like=[None] * X.shape[1] if is_frame(X) else ())

    def _values(self, rows: list[list[Any]]) -> NDArray[Any]:
        return np.array(rows, dtype=float)

    def recall(
        self, X: Table, *, comm: Communicator | None = None, **options: Unpack[RecallOptions]
    ) -> Recalled:
        """Completes or corrects each row of X, in which a missing cell is NaN or None."""
        with on_all_ranks(comm):
            asked = self._rows(X)
        result = run("recall", self, asked, comm=comm, **{**self._resources(), **options})
        rows = result["recalled"]
        facts = {name: np.array([row[name] for row in rows]) for name in list(rows[0])[1:]}
        if "nearest_label" in facts:
            facts["nearest_label"] = labels_from(facts["nearest_label"].tolist())
        values = self._values([row["values"] for row in rows])
        return Recalled(values, result["columns"], facts.pop("outcome"), facts, result["digest"])


class CliqueMemory(_Memory, CliqueOptions):
    """A clustered clique network, for rows of symbols.

    What it recalls is an array of objects. A cell is a symbol, a list of those that are possible,
    or None.
    """

    _command = "train clique"

    def _rows(self, X: Table) -> _core.Rows:
        return rows_of(X, holds_text=True)

    def fit(
        self, X: Table, *, comm: Communicator | None = None, progress: Progress | None = None
    ) -> Self:
        """Stores these rows, and no others."""
        return self._store(X, None, comm, progress)

    def partial_fit(
        self, X: Table, *, comm: Communicator | None = None, progress: Progress | None = None
    ) -> Self:
        """Stores these rows too."""
        return self._store(X, None, comm, progress, add_to=getattr(self, "_file", None))

    def _values(self, rows: list[list[Any]]) -> NDArray[Any]:
        columns = self._record("schema")["features"]
        values = np.empty((len(rows), len(columns)), dtype=object)
        for place, column in enumerate(columns):
            symbols = column["categories"]
            own = dict(zip(symbols, labels_from(symbols).tolist(), strict=True))
            for number, row in enumerate(rows):
                cell = row[place]
                is_open = isinstance(cell, list)
                values[number, place] = (
                    [own[one] for one in cell] if is_open else own.get(cell, cell)
                )
        return values


class HopfieldMemory(_Memory, HopfieldOptions):
    """A Hopfield network, for patterns of two values, or with the modern rule of real ones."""

    _command = "train hopfield"

    def fit(
        self,
        X: Table,
        y: ArrayLike | None = None,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Stores these patterns. With labels, recall gives the `nearest_label` too."""
        return self._store(X, y, comm, progress)
