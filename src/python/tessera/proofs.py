"""Set inversion: proofs of where a formula or a model takes given values."""

import copy
import json
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._calls import Result, make, on_all_ranks, run
from ._imported import imported, is_importable
from ._kinds import Communicator, Input, Progress, Table
from ._messages import Wording, declared
from ._rows import add_labels, rows_of
from ._stored import Stored
from .errors import InputError
from .options import CompareOptions, InvertOptions, ValidityOptions


class Paving(Result, Stored):
    """A set's proved bounds, and the boxes that show them.

    Boxes are arrays by box, variable and end (lower, upper). Those that are proved are rounded
    inward, so the proof holds for the doubles given here.
    """

    def __init__(self, result: Result, file: _core.File) -> None:
        super().__init__(result, result.text)
        self._file = file
        self._boxes: dict[str, NDArray[np.float64]] = {}

    def _stored(self) -> _core.File:
        if not self._file.is_held:
            if json.loads(self._file.record("result"))["digest"] != self.digest:
                raise InputError("this paving's file has been replaced by another; load it again")
        return self._file

    def _of(self, fate: str) -> NDArray[np.float64]:
        if fate not in self._boxes:
            with Wording("invert"):
                ends = self._stored().boxes(fate)
            self._boxes[fate] = ends.reshape(len(ends), ends.shape[1] // 2, 2)
        return self._boxes[fate]

    @property
    def inner(self) -> NDArray[np.float64]:
        """The boxes that are proved to lie in the set."""
        return self._of("inner")

    @property
    def outer(self) -> NDArray[np.float64]:
        """The boxes that are proved to lie outside it."""
        return self._of("outer")

    @property
    def boundary(self) -> NDArray[np.float64]:
        """The boxes that are undecided."""
        return self._of("boundary")

    @property
    def names(self) -> list[str]:
        """The variables that are not fixed."""
        return [variable["name"] for variable in self._record("domain")]

    @property
    def volume(self) -> tuple[float, float]:
        """The set's volume lies between these."""
        return self._ends("volume")

    @property
    def share(self) -> tuple[float, float]:
        """The same, as shares of the domain."""
        return self._ends("share")

    @property
    def probability(self) -> tuple[float, float]:
        """Under a distribution, the set's probability lies between these."""
        return self._ends("probability")

    def _ends(self, key: str) -> tuple[float, float]:
        if key not in self:
            other = "volume" if key == "probability" else "probability"
            raise AttributeError(f"this result has a {other}, and no {key}")
        return self[key]["lower"], self[key]["upper"]

    @property
    def digest(self) -> str:
        return str(self["digest"])

    def locate(self, points: Table) -> NDArray[np.str_]:
        """Where each point lies, as `tessera query` says it."""
        return np.array(run("query", self, points=points)["places"])


def invert(
    problem: Input = None,
    *,
    comm: Communicator | None = None,
    progress: Progress | None = None,
    **options: Unpack[InvertOptions],
) -> Paving:
    """Proves where a model, an ONNX network or a Minibex file meets a condition.

    Without a problem, `where` is the formula. `tessera.options.InvertOptions` lists the options.
    """
    return Paving(*make("invert", {"problem": problem, **options}, comm, progress))


def compare(
    first: Input,
    second: Input,
    *,
    comm: Communicator | None = None,
    progress: Progress | None = None,
    **options: Unpack[CompareOptions],
) -> Paving:
    """Proves where two models disagree. `tessera.options.CompareOptions` lists the options."""
    return Paving(*make("compare", {"first": first, "second": second, **options}, comm, progress))


class Validity(Result):
    """The measures of one or more classifiers, the best first under the key `models`."""

    def __init__(
        self, result: Result, models: list[Input], table: Input, options: ValidityOptions
    ) -> None:
        super().__init__(result, result.text)
        self._models = models
        self._table = table
        self._options = options

    def paving(self, class_: object, /, model: int = 0, **options: Unpack[InvertOptions]) -> Paving:
        """Where that class is valid, with its boxes. `model` is a place among those given."""
        measured = {one["position"] - 1: one for one in self["models"]}.get(model)
        if measured is None:
            raise InputError(f"model must be from 0 to {len(self._models) - 1}, not {model}")
        names = [one["class"] for one in measured["classes"]]
        name = str(class_) if str(class_) in names else str(class_).removesuffix(".0")
        if name not in names:
            raise InputError(f"there is no class {class_!r}; they are {', '.join(names)}")
        own: dict[str, Any] = dict(self._options)
        beta = own.get("beta") or declared("validity")["beta"].default_text
        shared = {key: own.get(key) for key in ("domain", "fix", "device", "threads", "memory")}
        given = {"problem": self._models[model], "range_of": self._table, "real": "all"}
        given |= shared
        given["where"] = f"y{names.index(name)} >= 1 - {beta}"
        return Paving(*make("invert", {**given, **options}, None, None))


def validity(
    models: Input | Sequence[Input],
    X: Input,
    y: ArrayLike | None = None,
    *,
    comm: Communicator | None = None,
    progress: Progress | None = None,
    **options: Unpack[ValidityOptions],
) -> Validity:
    """Proves on how much of the table's range classifiers are confident, and ranks them.

    X and y are the labelled rows; or X is the path of a table that has its labels.
    """
    given = list(models) if isinstance(models, list | tuple) else [models]
    table = X
    with on_all_ranks(comm):
        # Estimators may be trained again, and X changed, before any boxes are asked for.
        given = [model._stored() if isinstance(model, Stored) else model for model in given]
        given = [imported(model) if is_importable(model) else model for model in given]
        if y is not None:
            table = rows_of(X)
            add_labels(table, y, getattr(y, "name", None))
    result = run("validity", *given, table, comm=comm, progress=progress, **options)
    return Validity(result, given, copy.deepcopy(X), options)
