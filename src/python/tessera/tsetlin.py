"""Tsetlin machines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._estimators import Estimator, StepwiseClassifier, StepwiseRegressor
from ._kinds import Table
from .options import TsetlinClassifierOptions, TsetlinOptions


class _Machine(Estimator):
    _command = "train tsetlin"

    @property
    def bits_(self) -> list[tuple[str, str, Any]]:
        """The test behind each bit: a column; "set", "above", "equals" or "missing"; a value.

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
        return bits

    @property
    def clauses_(self) -> NDArray[np.bool_]:
        """By class, clause, sign and bit: whether the clause needs it set (0) or clear (1)."""
        words = self._stored().words("actions")
        literals = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").view(np.bool_)
        shape = (-1, self._record("settings")["clauses"], 2, literals.shape[1] // 2)
        return literals.reshape(shape)[..., : self.result_["bits"]]

    @property
    def weights_(self) -> NDArray[np.int64]:
        """By class and clause: its votes, which are negative if they count against the class."""
        weights = self._stored().words("weights").astype(np.int64)
        weights = weights.reshape(-1, self._record("settings")["clauses"])
        if self._task == "classification":
            weights[:, 1::2] *= -1
        return weights


class TsetlinClassifier(StepwiseClassifier, _Machine, TsetlinClassifierOptions):
    """A Tsetlin machine: for each class, clauses that vote for and against it."""

    def votes(self, X: Table) -> NDArray[np.float64]:
        """Each row's votes for each class."""
        return self._scores(X, -np.inf)

    def decision_function(self, X: Table) -> NDArray[np.float64]:
        """The votes; or with two classes, by how many the second leads past any threshold."""
        votes = self.votes(X)
        if votes.shape[1] != 2:
            return votes
        lead: NDArray[np.float64] = votes[:, 1] - votes[:, 0]
        if decision := self._columns("target").get("decision"):
            sign = 1 if self._places[decision["positive"]] == 1 else -1
            lead -= sign * (np.ceil(decision["threshold"]) - 0.5)
        return lead


class TsetlinRegressor(StepwiseRegressor, _Machine, TsetlinOptions):
    """A Tsetlin machine whose votes span the labels' range."""
