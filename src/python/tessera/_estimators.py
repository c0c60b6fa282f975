"""scikit-learn's protocol over `tessera train` and a predictor."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from . import _core
from ._calls import Result, arguments_of, declared, make, notify, on_all_ranks
from ._foreign import on_host
from ._kinds import Communicator, Progress, Table
from ._rows import (
    add_labels,
    counted_from_one,
    few_values,
    labels_from,
    names_of,
    places_in,
    readable,
    rows_of,
)
from ._stored import Trained
from .errors import InputError


class _Ready:
    """A model's predictor and columns, kept between calls. A copy or a pickle starts without."""

    def __init__(self) -> None:
        self._kept: tuple[dict[str, Any], _core.Predictor] | None = None
        self._columns: tuple[list[dict[str, Any]], list[dict[str, Any]]] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Ready, ()

    def columns(self, model: Trained) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Its features and its inputs, which take a while to read if they are very many."""
        if self._columns is None:
            schema = model._columns("schema")
            self._columns = schema["features"], _inputs_of(schema)
        return self._columns

    def predictor(self, file: _core.File, resources: dict[str, Any]) -> _core.Predictor:
        kept = self._kept
        if kept is None or kept[0] != resources:
            kept = self._kept = resources, _core.Predictor(file, arguments_of("predict", resources))
        return kept[1]


def _inputs_of(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """A model's features, with the identifiers that it left out in their places among them."""
    columns = list(schema["features"])
    for place, name in zip(schema["ignored"], schema["ignored_names"], strict=True):
        columns.insert(place, {"name": name} if name in schema.get("identifiers", []) else None)
    return [one for one in columns if one is not None]


class Estimator(Trained):
    _task: str | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _adopt(self, result: Result, file: _core.File) -> None:
        super()._adopt(result, file)
        self._ready = _Ready()

    @property
    def _features(self) -> list[dict[str, Any]]:
        return self._ready.columns(self)[0]

    @property
    def _inputs(self) -> list[dict[str, Any]]:
        return self._ready.columns(self)[1]

    @classmethod
    def _opened(cls, result: Result, file: _core.File) -> Self:
        own = super()._opened(result, file)
        own.n_features_in_ = len(own._inputs)
        if own._columns("schema")["named"]:
            own.feature_names_in_ = np.array([one["name"] for one in own._inputs], object)
        return own

    def _rows(self, X: Table, *, reset: bool) -> _core.Rows:
        """Later tables may lack the identifiers that training left out."""
        columns = [] if reset else self._inputs
        lacks_identifiers = (
            not reset
            and len(self._features) < len(columns)
            and names_of(X) == [one["name"] for one in self._features]
        )
        columns = self._features if lacks_identifiers else columns
        rows = rows_of(X, like=[one.get("categories") for one in columns])
        if not lacks_identifiers:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return rows

    def _labels(self, X: Table, y: ArrayLike | None, dtype: type | None) -> NDArray[Any]:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = on_host(y)
        if np.ma.is_masked(y):
            raise InputError("y has masked labels; leave those rows out")
        if hasattr(y, "isna") and not y.isna().any(axis=None):
            y = np.asarray(y)  # which keeps the type of pandas' nullable ones
        labels = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
        labels = column_or_1d(labels, warn=True)
        check_consistent_length(X, labels)
        return np.asarray(labels)

    def _begin(
        self, X: Table, y: ArrayLike | None, classes: ArrayLike | None, goes_on: bool
    ) -> tuple[_core.Rows, dict[str, Any]]:
        """The rows to train on, and the attributes that they give the trained estimator."""
        return self._rows(X, reset=not goes_on), {}

    def _options(self) -> dict[str, Any]:
        """The parameters, as the command takes them."""
        options = dict(self.get_params())
        for name in "categorical", "include":
            options[name] = counted_from_one(options.get(name))
        return options

    def _train(
        self,
        X: Table,
        y: ArrayLike | None,
        comm: Communicator | None,
        progress: Progress | None,
        *,
        weights: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        in_parts: bool = False,
    ) -> Self:
        goes_on = in_parts and self.__sklearn_is_fitted__()
        before = dict(self.__dict__)
        try:
            with on_all_ranks(comm):
                rows, attributes = self._begin(X, y, classes, goes_on)
                if weights is not None:
                    rows.set_weights(readable(column_or_1d(on_host(weights), dtype=np.float64)))
            options = {**self._options(), "data": rows}
            if goes_on:
                options["from"] = self._file
                if options.get("checkpoint") is not None:  # each call is a job of its own
                    options["checkpoint"] = Path(options["checkpoint"]) / f"after-{self.digest_}"
            elif "task" in declared(self._command):
                options["task"] = self._task
            if in_parts:
                options["epochs"] = 1
            made = make(self._command, options, comm, progress)
        except BaseException:
            # A fit that fails or is stopped leaves the model that there was.
            self.__dict__ = before
            raise
        self.__dict__.update(attributes)
        self._adopt(*made)
        return self

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Trains anew. With `comm`, each of its ranks calls this with all the rows."""
        return self._train(X, y, comm, progress)

    def _answers(self, X: Table, *, with_scores: bool = False) -> NDArray[np.float64]:
        file = self._stored()
        rows = self._rows(X, reset=False)
        predictor = self._ready.predictor(file, self._resources())
        values, scores = predictor.predict(rows, with_scores, notify)
        return scores if with_scores else values[:, 0]


class Regressor(RegressorMixin, Estimator):
    _task = "regression"

    def _begin(
        self, X: Table, y: ArrayLike | None, classes: ArrayLike | None, goes_on: bool
    ) -> tuple[_core.Rows, dict[str, Any]]:
        rows = self._rows(X, reset=not goes_on)
        add_labels(rows, self._labels(X, y, np.float64), getattr(y, "name", None))
        return rows, {}

    def predict(self, X: Table) -> NDArray[np.float64]:
        return self._answers(X)


class Classifier(ClassifierMixin, Estimator):
    _task = "classification"

    classes_: NDArray[Any]

    def _class_names(self) -> list[str]:
        return list(self._columns("target")["classes"])

    def _adopt(self, result: Result, file: _core.File) -> None:
        super()._adopt(result, file)
        names = self._class_names()
        if not hasattr(self, "classes_"):
            self.classes_ = np.sort(labels_from(names))
        # The model lacks a class whose rows were all held out.
        self._places = places_in(self.classes_, names)

    def _begin(
        self, X: Table, y: ArrayLike | None, classes: ArrayLike | None, goes_on: bool
    ) -> tuple[_core.Rows, dict[str, Any]]:
        rows = self._rows(X, reset=not goes_on)
        labels = self._labels(X, y, None)
        few = few_values(labels)
        check_classification_targets(labels if few is None else few)
        known = None if classes is None else np.unique(classes)
        if goes_on:
            if known is not None and not np.array_equal(known, self.classes_):
                raise InputError(f"the classes are {self.classes_}, and cannot become {known}")
            known = self.classes_
        add_labels(rows, labels, getattr(y, "name", None), known)
        if known is None:
            known = np.unique(labels) if few is None else few
        return rows, {"classes_": known}

    def predict(self, X: Table) -> NDArray[Any]:
        numbers = self._answers(X).astype(np.intp)
        return self.classes_[self._places[numbers]]

    def _scores(self, X: Table, absent: float) -> NDArray[np.float64]:
        """With a column for each of `classes_`."""
        scores = self._answers(X, with_scores=True)
        if len(scores) == 0:
            return np.empty((0, len(self.classes_)))
        if np.array_equal(self._places, np.arange(len(self.classes_))):
            return scores
        every = np.full((len(scores), len(self.classes_)), absent)
        every[:, self._places] = scores
        return every


class Probabilistic(Classifier):
    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        return self._scores(X, 0)


class StepwiseClassifier(Classifier):
    def partial_fit(
        self,
        X: Table,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """One more epoch, on these rows.

        The first call fixes the columns' encoding and the classes; give `classes` if its rows
        may lack some.
        """
        return self._train(X, y, comm, progress, classes=classes, in_parts=True)


class StepwiseRegressor(Regressor):
    def partial_fit(
        self,
        X: Table,
        y: ArrayLike,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """One more epoch, on these rows. The first call fixes the columns' and labels' encoding."""
        return self._train(X, y, comm, progress, in_parts=True)
