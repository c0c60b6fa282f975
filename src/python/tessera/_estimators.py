"""scikit-learn's protocol over `tessera train` and a predictor."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from . import _core
from ._calls import Result, make, on_all_ranks, predictor_of
from ._foreign import on_host
from ._kinds import Communicator, Progress, Table
from ._messages import Wording, declared
from ._parameters import RENAMED, checked_weights, split_class_weight
from ._rows import (
    add_labels,
    counted_from_one,
    few_values,
    labels_from,
    names_of,
    places_in,
    rows_of,
    rows_of_names,
    word_of,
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
            kept = self._kept = resources, predictor_of(file, resources)
        return kept[1]


def _inputs_of(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """A model's features, with the identifiers that it left out in their places among them."""
    columns = list(schema["features"])
    for place, name in zip(schema["ignored"], schema["ignored_names"], strict=True):
        columns.insert(place, {"name": name} if name in schema.get("identifiers", []) else None)
    return [one for one in columns if one is not None]


@dataclass
class _Training:
    """What a call of `fit` has been given, and what it makes of that."""

    X: Table
    y: ArrayLike | None
    classes: ArrayLike | None
    goes_on: bool
    rows: _core.Rows
    weights: NDArray[np.float64] | None
    options: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)  # for the trained estimator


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

    def _as_table(self, X: Table) -> Table:
        return X

    def _holds_text(self) -> bool:
        return False

    def _rows(self, X: Table, *, reset: bool) -> _core.Rows:
        """Later tables may lack the identifiers that training left out."""
        X = self._as_table(X)
        columns = [] if reset else self._inputs
        lacks_identifiers = (
            not reset
            and len(self._features) < len(columns)
            and (
                names_of(X) == [one["name"] for one in self._features]
                or (self._holds_text() and np.shape(X)[1] == len(self._features) == 1)
            )
        )
        columns = self._features if lacks_identifiers else columns
        rows = rows_of(
            X, holds_text=self._holds_text(), like=[one.get("categories") for one in columns]
        )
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

    def _add_labels(self, training: _Training) -> None:
        """A clustering has none."""

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        options.pop("class_weight", None)  # which needs the labels
        for name in options.keys() & {"categorical", "include", "increasing", "decreasing", "text"}:
            options[name] = counted_from_one(options[name])
        if not isinstance(names := options.get("feature_names"), str | PathLike | None):
            options["feature_names"] = rows_of_names(names)
        if options.get("positive") is not None:
            options["positive"] = word_of(options["positive"])
        return options

    def _validation_rows(self, pair: tuple[Table, ArrayLike]) -> _core.Rows:
        if "validation-file" not in declared(self._command):
            raise InputError(f"{type(self).__name__} takes no validation_data")
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError("validation_data must be a tuple (X, y)")
        X, y = pair
        rows = rows_of(self._as_table(X), holds_text=self._holds_text())
        labels = self._labels(X, y, np.float64 if self._task == "regression" else None)
        add_labels(rows, labels, getattr(y, "name", None))
        return rows

    def _train(
        self,
        X: Table,
        y: ArrayLike | None,
        comm: Communicator | None,
        progress: Progress | None,
        *,
        sample_weight: ArrayLike | None = None,
        validation_data: tuple[Table, ArrayLike] | None = None,
        classes: ArrayLike | None = None,
        in_parts: bool = False,
    ) -> Self:
        goes_on = in_parts and self.__sklearn_is_fitted__()
        before = dict(self.__dict__)
        try:
            with on_all_ranks(comm):
                rows = self._rows(X, reset=not goes_on)
                weights = checked_weights(sample_weight, rows.count)
                training = _Training(X, y, classes, goes_on, rows, weights)
                self._add_labels(training)
                if training.weights is not None:
                    rows.set_weights(training.weights)
                if validation_data is not None:
                    training.options["validation_file"] = self._validation_rows(validation_data)
            options = {**self._options(), **training.options, "data": rows}
            if goes_on:
                options["from"] = self._file
                if options.get("checkpoint") is not None:  # each call is a job of its own
                    options["checkpoint"] = Path(options["checkpoint"]) / f"after-{self.digest_}"
            elif "task" in declared(self._command):
                options["task"] = self._task
            if in_parts:
                options["epochs"] = 1
            made = make(self._command, options, comm, progress, RENAMED)
        except BaseException:
            # A fit that fails or is stopped leaves the model that there was.
            self.__dict__ = before
            raise
        self.__dict__.update(training.attributes)
        self._adopt(*made)
        return self

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        validation_data: tuple[Table, ArrayLike] | None = None,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Trains anew. With `comm`, each of its ranks calls this with all the rows.

        Only the ratios of the weights matter. A weight of 2 does not repeat its row: bins, random
        draws and counts of rows still take it once. Early stopping and a decision threshold use
        `validation_data`, if it is given, and set no rows aside.
        """
        return self._train(
            X, y, comm, progress, sample_weight=sample_weight, validation_data=validation_data
        )

    def _predictor(self) -> _core.Predictor:
        file = self._stored()
        return self._ready.predictor(file, self._resources())

    def _answers(self, X: Table, *, with_scores: bool = False) -> NDArray[np.float64]:
        predictor = self._predictor()
        rows = self._rows(X, reset=False)
        with Wording("predict") as wording:
            values, scores = predictor.predict(rows, with_scores, wording.notify)
        return scores if with_scores else values[:, 0]


class Regressor(RegressorMixin, Estimator):
    _task = "regression"

    def _add_labels(self, training: _Training) -> None:
        labels = self._labels(training.X, training.y, np.float64)
        add_labels(training.rows, labels, getattr(training.y, "name", None))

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

    def _add_labels(self, training: _Training) -> None:
        labels = self._labels(training.X, training.y, None)
        few = few_values(labels)
        check_classification_targets(labels if few is None else few)
        given = None if training.classes is None else np.unique(training.classes)
        if training.goes_on:
            if given is not None and not np.array_equal(given, self.classes_):
                raise InputError(f"the classes are {self.classes_}, and cannot become {given}")
            given = self.classes_
        known = given if given is not None else np.unique(labels) if few is None else few
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            training.options["class_weights"], training.weights = split_class_weight(
                class_weight, known, labels, training.weights
            )
        # A class stays one of the model's if all its rows weigh nothing, as in a bootstrap sample.
        if training.weights is not None and not training.weights.all():
            if len(np.unique(labels[training.weights > 0])) < len(known):
                given = known
        add_labels(training.rows, labels, getattr(training.y, "name", None), given)
        training.attributes["classes_"] = known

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
        sample_weight: ArrayLike | None = None,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """One more epoch, on these rows.

        The first call fixes the columns' encoding and the classes; give `classes` if its rows
        may lack some.
        """
        if getattr(self, "class_weight", None) == "balanced":
            raise InputError(
                "class_weight='balanced' would differ from one call of partial_fit to the next; "
                "give a dict, as from sklearn.utils.compute_class_weight"
            )
        return self._train(
            X, y, comm, progress, sample_weight=sample_weight, classes=classes, in_parts=True
        )


class StepwiseRegressor(Regressor):
    def partial_fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        comm: Communicator | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """One more epoch, on these rows. The first call fixes the columns' and labels' encoding."""
        return self._train(X, y, comm, progress, sample_weight=sample_weight, in_parts=True)
