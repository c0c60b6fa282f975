"""Multilayer perceptrons."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._estimators import Estimator, Probabilistic, StepwiseClassifier, StepwiseRegressor
from ._kinds import Table
from .options import MlpClassifierOptions, MlpOptions


class _Perceptron(Estimator):
    _command = "train mlp"

    @staticmethod
    def _columns_of(file: _core.File, name: str) -> Any:
        return json.loads(file.record("columns"))[name]

    def _layers(self, table: str) -> list[NDArray[np.float64]]:
        layers = range(len(self._record("activations")))
        return [self._stored().reals(f"{table}-{layer}") for layer in layers]

    @property
    def coefs_(self) -> list[NDArray[np.float64]]:
        """Each layer's weights, by input and unit. The first layer takes `inputs_`."""
        return [weights.T for weights in self._layers("weights")]

    @property
    def intercepts_(self) -> list[NDArray[np.float64]]:
        """Each layer's biases."""
        return [biases.ravel() for biases in self._layers("biases")]

    @property
    def inputs_(self) -> list[dict[str, Any]]:
        """Each is (value - `centre`) * `scale` of a `column`, or of one `category` of it."""
        return list(self._columns("inputs"))


class MLPClassifier(_Perceptron, Probabilistic, StepwiseClassifier, MlpClassifierOptions):
    """A multilayer perceptron with an output for each class."""

    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        """The outputs over their sum, which for logistic ones is not 1."""
        outputs = super().predict_proba(X)
        outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs


class MLPRegressor(_Perceptron, StepwiseRegressor, MlpOptions):
    """A multilayer perceptron with one output."""
