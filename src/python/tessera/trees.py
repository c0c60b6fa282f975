"""Decision trees, forests and boosted trees."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._estimators import Estimator, Probabilistic, Regressor
from ._kinds import Communicator, Progress, Table
from ._rows import counted_from_one
from .options import BoostOptions, ForestOptions, TreeOptions

DEEPEST = 1000  # the engine's limit


class _Trees(Estimator):
    def _options(self) -> dict[str, Any]:
        options = super()._options()
        for name in "increasing", "decreasing":
            options[name] = counted_from_one(options[name])
        depth = options["max_depth"]
        return options | {"max_depth": {None: DEEPEST, "auto": None}.get(depth, depth)}

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Trains anew. With `comm`, each of its ranks calls this with all the rows.

        A row's weight scales its part in gains and leaves. Unlike scikit-learn's `sample_weight`
        it does not repeat the row: bins, draws and `min_leaf` still count it once.
        """
        return self._train(X, y, comm, progress, weights=weights)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the gain of all splits."""
        shares = {one["column"]: one["share"] for one in self.explain(top=1)["importance"]}
        return np.array([shares.get(one["name"], 0.0) for one in self._inputs])


class _Tree(_Trees):
    _command = "train tree"

    @property
    def rules_(self) -> list[dict[str, Any]]:
        """For each leaf: its `conditions`, `prediction` and `rows`, and a class's `probability`."""
        return list(self.explain(top=0)["rules"])


class TreeClassifier(_Tree, Probabilistic, TreeOptions):
    """A decision tree."""


class TreeRegressor(_Tree, Regressor, TreeOptions):
    """A decision tree whose leaves hold means."""


class ForestClassifier(_Trees, Probabilistic, ForestOptions):
    """A random forest."""

    _command = "train forest"


class ForestRegressor(_Trees, Regressor, ForestOptions):
    """A random forest whose leaves hold means."""

    _command = "train forest"


class BoostClassifier(_Trees, Probabilistic, BoostOptions):
    """Gradient-boosted trees, with a logistic or softmax loss."""

    _command = "train boost"


class BoostRegressor(_Trees, Regressor, BoostOptions):
    """Gradient-boosted trees, with a squared, quantile or Poisson loss."""

    _command = "train boost"
