"""Decision trees, forests and boosted trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._estimators import Classifier, Estimator, Probabilistic, Regressor
from ._kinds import Table
from .options import (
    BoostClassifierOptions,
    BoostOptions,
    ForestClassifierOptions,
    ForestOptions,
    TreeClassifierOptions,
    TreeOptions,
)
from .shapley import explained

DEEPEST = 1000  # the engine's limit


class _Trees(Estimator):
    def _options(self) -> dict[str, Any]:
        options = super()._options()
        depth = options["max_depth"]
        return options | {"max_depth": {None: DEEPEST, "auto": None}.get(depth, depth)}

    def shap_values(self, X: Table) -> NDArray[np.float64]:
        """For each row, the exact SHAP value of each column of X and then the base value.

        These add up to the raw output: a margin in boosting, and else a probability or the
        predicted value. With several outputs, the shape is (rows, classes, columns + 1).
        """
        values = explained(self._predictor(), self._rows(X, reset=False))
        if values.ndim == 2 or not isinstance(self, Classifier):
            return values
        every = np.zeros((len(values), len(self.classes_), values.shape[2]))
        every[:, self._places] = values
        return every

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


class TreeClassifier(_Tree, Probabilistic, TreeClassifierOptions):
    """A decision tree."""


class TreeRegressor(_Tree, Regressor, TreeOptions):
    """A decision tree whose leaves hold means."""


class ForestClassifier(_Trees, Probabilistic, ForestClassifierOptions):
    """A random forest."""

    _command = "train forest"


class ForestRegressor(_Trees, Regressor, ForestOptions):
    """A random forest whose leaves hold means."""

    _command = "train forest"


class BoostClassifier(_Trees, Probabilistic, BoostClassifierOptions):
    """Gradient-boosted trees, with a logistic or softmax loss."""

    _command = "train boost"


class BoostRegressor(_Trees, Regressor, BoostOptions):
    """Gradient-boosted trees, with a squared, quantile or Poisson loss."""

    _command = "train boost"
