"""Fuzzy ART, ART1 and Fuzzy ARTMAP."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClusterMixin

from ._estimators import Classifier, Estimator
from ._kinds import Communicator, Progress, Table
from .options import ArtmapOptions, ArtOptions


class _Network(Estimator):
    @property
    def categories_(self) -> list[dict[str, Any]]:
        """In the order of their founding, each with its `rows` and its `box`."""
        return sorted(self.explain(top=0)["categories"], key=lambda one: one["category"])

    @property
    def boxes_(self) -> NDArray[np.float64]:
        """By category and column: the lower and upper end, or NaN for a column of text."""
        return np.array(
            [
                [[side.get("lower", np.nan), side.get("upper", np.nan)] for side in one["box"]]
                for one in self.categories_
            ]
        )


class FuzzyART(ClusterMixin, _Network, ArtOptions):
    """Clusters rows into boxes as they come. Categories count from 0, and the command's from 1."""

    _command = "train art"

    labels_: NDArray[np.intp]
    """The category of each row of the last call, once all of them were learnt."""

    def fit(  # type: ignore[override]
        self,
        X: Table,
        y: object = None,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        self.labels_ = self._train(X, None, comm, progress).predict(X)
        return self

    def partial_fit(
        self,
        X: Table,
        y: object = None,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Goes on with these rows. The first call fixes the ranges, unless `domain` does."""
        self.labels_ = self._train(X, None, comm, progress, in_parts=True).predict(X)
        return self

    def predict(self, X: Table) -> NDArray[np.intp]:
        return self._answers(X).astype(np.intp)


class FuzzyARTMAP(Classifier, _Network, ArtmapOptions):
    """Learns boxes for each class, as the rows come."""

    _command = "train artmap"

    # scikit-learn tells from the signatures that it takes no sample weights.
    def fit(  # type: ignore[override]
        self,
        X: Table,
        y: ArrayLike,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Trains anew. With `comm`, each of its ranks calls this with all the rows."""
        return self._train(X, y, comm, progress)

    def partial_fit(
        self,
        X: Table,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Goes on with these rows. Give `classes` if those of the first call may lack some."""
        return self._train(X, y, comm, progress, classes=classes, in_parts=True)

    def _class_names(self) -> list[str]:
        return list(self._record("network")["classes"])
