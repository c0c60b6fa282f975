"""Associative memories, which store rows and complete or correct others from them."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._calls import call, make, on_all_ranks
from ._kinds import Communicator, Progress, Table
from ._parameters import RENAMED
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


def _column_of(fact: _core.Fact) -> NDArray[Any]:
    """An empty row has None for all but its outcome. Numbers that are all integers are given so."""
    if fact.name == "outcome":
        return np.array(fact.texts)
    if texts := fact.texts:
        is_known = np.array(texts) != ""
        known = labels_from([text for text in texts if text])
    else:
        numbers = np.asarray(fact.numbers).ravel()
        is_known = ~np.isnan(numbers)
        known = numbers[is_known]
        known = known.astype(np.int64) if (known == known.round()).all() else known
    if is_known.all():
        return known
    cells = np.full(len(is_known), None)
    cells[is_known] = known
    return cells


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
        options = {**self._options(), "data": rows, **more}
        self._adopt(*make(self._command, options, comm, progress, RENAMED))
        return self

    def _rows(self, X: Table) -> _core.Rows:
        return rows_of(X, like=[None] * X.shape[1] if is_frame(X) else ())

    def _values(self, rows: _core.Recalled) -> NDArray[Any]:
        return np.asarray(rows.numbers).reshape(-1, len(rows.columns))

    def recall(
        self, X: Table, *, comm: Communicator | None = None, **options: Unpack[RecallOptions]
    ) -> Recalled:
        """Completes or corrects each row of X, in which a missing cell is NaN or None."""
        with on_all_ranks(comm):
            asked = self._rows(X)
        given = {"model": self, "data": asked, **self._resources(), **options}
        result, ended = call("recall", given, "recalled", comm, None)
        rows = ended.recalled
        facts = {fact.name: _column_of(fact) for fact in rows.facts}
        outcome = facts.pop("outcome")
        return Recalled(self._values(rows), rows.columns, outcome, facts, result["digest"])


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

    def _values(self, rows: _core.Recalled) -> NDArray[Any]:
        meanings = [
            dict(zip(column["categories"], labels_from(column["categories"]).tolist(), strict=True))
            for column in self._record("schema")["features"]
        ]
        symbols, counts = iter(rows.symbols), rows.symbol_counts
        values = np.empty(len(counts), dtype=object)
        for place, count in enumerate(counts):
            own = meanings[place % len(meanings)]
            cell = [own.get(symbol, symbol) for symbol in islice(symbols, count)]
            values[place] = cell if count > 1 else cell[0] if count else None
        return values.reshape(-1, len(meanings))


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
