"""What models, memories and pavings share: each is one of the command's files."""

import dataclasses
import json
from typing import Any, ClassVar, Self, Unpack

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._calls import Result, parameter_name, run
from ._kinds import Input, Path
from .options import ExplainOptions, PlotOptions, ReportOptions


class Stored:
    def _stored(self) -> _core.File:
        raise NotImplementedError

    def _record(self, name: str) -> Any:
        return json.loads(self._stored().record(name))

    def save(self, path: Path) -> None:
        """Writes the file that the command would have. It appears only when it is whole."""
        self._stored().save(path)

    def plot(self, path: Path, **options: Unpack[PlotOptions]) -> None:
        """Draws it as a .svg or .png file."""
        run("plot", self, output=path, **options)

    def report(self, path: Path, **options: Unpack[ReportOptions]) -> None:
        """Writes an HTML page about it."""
        run("report", self, output=path, **options)

    def export(self, path: Path, *, double: bool = False) -> None:
        """Writes trees or a network as .onnx, a tree as .dot, or a paving's boxes as .csv.

        With `double`, trees in ONNX take doubles and not floats.
        """
        run("export", self, output=path, double=double)


class Trained(Stored, BaseEstimator):
    """A model or a memory. Its parameters are the options of its command."""

    _command: ClassVar[str]
    _file: _core.File

    result_: Result
    """What the command prints at the end of training."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for base in cls.__bases__:
            if dataclasses.is_dataclass(base) and base.__module__.endswith(".options"):
                cls.__doc__ = f"{cls.__doc__}\n\n    {base.__doc__}"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_file")

    def _stored(self) -> _core.File:
        check_is_fitted(self)
        return self._file

    def _adopt(self, result: Result, file: _core.File) -> None:
        self._file = file
        self.result_ = result

    @staticmethod
    def _columns_of(file: _core.File, name: str) -> Any:
        """The `schema` or the `target`."""
        return json.loads(file.record(name))

    def _columns(self, name: str) -> Any:
        return self._columns_of(self._stored(), name)

    def _resources(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("device", "threads", "memory")}

    @classmethod
    def _opened(cls, result: Result, file: _core.File) -> Self:
        options = {parameter_name(name): one for name, one in result["job"]["options"].items()}
        own = cls()
        own.set_params(**{name: options[name] for name in own.get_params() if name in options})
        own._adopt(result, file)
        return own

    @property
    def digest_(self) -> str:
        """A hash of what was learnt, which the command gives too."""
        check_is_fitted(self)
        return str(self.result_["digest"])

    def explain(self, X: Input = None, **options: Unpack[ExplainOptions]) -> Result:
        """Its rules; or those behind the answer for one row of X, which `row` counts from 1."""
        return run("explain", self, X, **options)
