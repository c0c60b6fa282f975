"""Tsetlin machines."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.utils import check_array, check_consistent_length

from . import _core
from ._calls import Result
from ._estimators import Estimator, StepwiseClassifier, StepwiseRegressor, _Training
from ._kinds import Input, Table
from ._rows import add_labels, is_frame, names_of, rows_of
from .errors import InputError
from .options import TsetlinClassifierOptions, TsetlinOptions


def _label_count(y: Any) -> int:
    """The columns of an indicator matrix, or 0 if `y` is none."""
    if isinstance(y, list | tuple) and len({np.shape(row) for row in y}) > 1:
        raise InputError(
            "the rows of y differ in length; for several labels give a matrix of 0 and 1, as "
            "scikit-learn's MultiLabelBinarizer makes it"
        )
    shape = list(np.shape(y) if isinstance(y, list | tuple) else getattr(y, "shape", ()))
    return int(shape[1]) if len(shape) == 2 and shape[1] > 1 else 0


def _list_of(labels: Iterable[int]) -> str:
    return f"[{';'.join(map(str, sorted(labels)))}]"


def _label_lists(y: ArrayLike | None) -> NDArray[Any]:
    """Each row of an indicator matrix as the numbers of its labels."""
    matrix = check_array(y, accept_sparse="csr", input_name="y")
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise InputError("y has several columns, so each must hold 0 or 1 for one label")
    rows = np.split(matrix.indices, matrix.indptr[1:-1])
    return np.array([_list_of(row) for row in rows], object)


class _Machine(Estimator):
    _command = "train tsetlin"

    def _as_table(self, X: Table) -> Table:
        """With `text`, a plain sequence of strings is one column."""
        if getattr(self, "text", None) is None or is_frame(X) or names_of(X):
            return X
        if hasattr(X, "to_frame"):
            return X.to_frame()
        cells = np.array(X, object)
        return cells.reshape(-1, 1) if cells.ndim == 1 else cells

    def _holds_text(self) -> bool:
        return getattr(self, "text", None) is not None

    @classmethod
    def _opened(cls, result: Result, file: _core.File) -> Self:
        own = super()._opened(result, file)
        texts = [place for place, one in enumerate(own._inputs) if one.get("type") == "text"]
        if texts:
            own.set_params(text=texts)
        return own

    def _explained(self, X: Input) -> Input:
        if X is None or not self._holds_text() or isinstance(X, str | PathLike):
            return X
        return rows_of(self._as_table(X), holds_text=True)

    @property
    def bits_(self) -> list[tuple[str, str, Any]]:
        """The test behind each bit: a column; "set", "above", "equals" or "missing"; a value.

        The test of a column of text is "contains", and its value is a term.
        It is empty with `image`, where the bits are a patch's pixels and its place.
        """
        columns = self._columns("schema")["features"]
        bits = []
        for place, test, value in self._record("bits"):
            column = columns[place]
            is_text = test == "equals" and "categories" in column
            bits.append(
                (column["name"], test, column["categories"][int(value)] if is_text else value)
            )
        for text in (self._record("vocabulary") or {}).get("columns", []):
            name = columns[text["column"]]["name"]
            bits += [(name, "contains", normalize("NFC", term)) for term in text["terms"]]
        return bits

    @property
    def clauses_(self) -> NDArray[np.bool_]:
        """By class, clause, sign and bit: whether the clause needs it set (0) or clear (1).

        A coalesced machine has one set of clauses for all classes.
        """
        if self._record("settings").get("sparse"):
            return self._sparse_clauses()
        words = self._stored().words("actions")
        literals = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").view(np.bool_)
        shape = (-1, self._record("settings")["clauses"], 2, literals.shape[1] // 2)
        return literals.reshape(shape)[..., : self.result_["bits"]]

    def _sparse_clauses(self) -> NDArray[np.bool_]:
        counts = self._stored().words("automata_counts")[:, 0].astype(np.intp)
        words = self._stored().words("automata")[:, 0].astype(np.uint64)
        is_included = (words & 0x8000) > 0
        banks = np.repeat(np.arange(len(counts)), counts)[is_included]
        words = words[is_included]
        bits = (words >> 17 & 0x3FFFFFF).astype(np.intp)
        # An automaton is about whether its bit differs from that of a row of zeros.
        of_zeros = np.zeros(self.result_["bits"], np.intp)
        for place, (_, test, value) in enumerate(self._record("bits")):
            of_zeros[place] = test == "equals" if value == 0 else test == "above" and value < 0
        shape = (len(counts), self._record("settings")["clauses"], 2, len(of_zeros))
        clauses = np.zeros(shape, np.bool_)
        signs = (words >> 16 & 1).astype(np.intp) ^ of_zeros[bits]
        clauses[banks, (words >> 43).astype(np.intp), signs, bits] = True
        return clauses

    @property
    def weights_(self) -> NDArray[np.int64]:
        """By class and clause: its votes, which are negative if they count against the class."""
        settings = self._record("settings")
        weights = self._stored().words("weights").astype(np.int32).astype(np.int64)
        weights = weights.reshape(-1, settings["clauses"])
        if self._task == "classification" and not settings.get("coalesced"):
            weights[:, 1::2] *= -1
        return weights


class TsetlinClassifier(StepwiseClassifier, _Machine, TsetlinClassifierOptions):
    """A Tsetlin machine: for each class, clauses that vote for and against it.

    If `y` is a matrix of 0 and 1 with a column for each label, so are the predictions.
    """

    @property
    def _is_multi_label(self) -> bool:
        return "separator" in self._columns("target")

    def _labels(self, X: Table, y: ArrayLike | None, dtype: type | None) -> NDArray[Any]:
        if _label_count(y) == 0:
            return super()._labels(X, y, dtype)
        check_consistent_length(X, y)
        return _label_lists(y)

    def _add_labels(self, training: _Training) -> None:
        if (count := _label_count(training.y)) == 0:
            super()._add_labels(training)
            return
        if self.class_weight is not None:
            raise InputError("class_weight is not for several labels; give sample_weight")
        # A label that no row has stays one of the model's.
        lists = self._labels(training.X, training.y, None)
        declared = np.unique(np.append(lists, _list_of(range(count))))
        add_labels(training.rows, lists, None, declared)
        training.attributes["classes_"] = np.arange(count)
        if not training.goes_on:
            training.options["multi_label"] = True

    def predict(self, X: Table) -> NDArray[Any]:
        if self.__sklearn_is_fitted__() and self._is_multi_label:
            return (self.votes(X) > 0).astype(np.int64)
        return super().predict(X)

    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        """Calibrated probabilities, which rank a row's classes as its votes do."""
        votes = self.votes(X)
        temperature = self._columns("target").get("temperature")
        if temperature is None:
            raise InputError(
                "the machine has no probabilities, as Tessera 0.1.0 began its training; call "
                "partial_fit once, or ask for its votes"
            )
        scaled = votes / temperature
        return np.asarray(expit(scaled) if self._is_multi_label else softmax(scaled, axis=1))

    def votes(self, X: Table) -> NDArray[np.float64]:
        """Each row's votes for each class."""
        return self._scores(X, -np.inf)

    def decision_function(self, X: Table) -> NDArray[np.float64]:
        """The votes; or with two classes, by how many the second leads past any threshold."""
        votes = self.votes(X)
        if votes.shape[1] != 2 or self._is_multi_label:
            return votes
        lead: NDArray[np.float64] = votes[:, 1] - votes[:, 0]
        if decision := self._columns("target").get("decision"):
            sign = 1 if self._places[decision["positive"]] == 1 else -1
            lead -= sign * (np.ceil(decision["threshold"]) - 0.5)
        return lead


class TsetlinRegressor(StepwiseRegressor, _Machine, TsetlinOptions):
    """A Tsetlin machine whose votes span the labels' range."""
