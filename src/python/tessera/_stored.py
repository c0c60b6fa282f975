"""What models, memories and pavings share: each is one of the command's files."""

import dataclasses
import html
import json
import pathlib
import re
from numbers import Integral
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self, Unpack

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._calls import Result, call, run
from ._kinds import Input, Path
from ._messages import parameter_name
from ._parameters import RENAMED, class_weight_from, seed_of
from .errors import InputError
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

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """A notebook shows the report, in a frame that keeps its styles to itself."""
        with TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "report.html")
            self.report(path)
            page = html.escape(path.read_text(encoding="utf-8"))
        style = "width: 100%; height: 36em; border: 0; background: white"
        frame = f'<iframe sandbox srcdoc="{page}" style="{style}"></iframe>'
        return {"text/plain": repr(self), "text/html": frame}

    def export(self, path: Path, *, double: bool = False) -> None:
        """Writes a model as .onnx or .c, a tree as .dot, or a paving's boxes as .csv.

        With `double`, trees and Tsetlin machines in ONNX take doubles and not floats.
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

    def _repr_mimebundle_(self, **keywords: Any) -> dict[str, str]:
        if self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_()
        return dict(BaseEstimator._repr_mimebundle_(self, **keywords))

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
        own = cls()
        own._adopt(result, file)
        own._take_options(result["job"]["options"])
        return own

    def _take_options(self, options: dict[str, Any]) -> None:
        """Sets the parameters that these options of the command stand for."""
        given = {RENAMED.get(name) or parameter_name(name): one for name, one in options.items()}
        if "class_weight" in given:
            classes = getattr(self, "classes_", None)
            given["class_weight"] = class_weight_from(given["class_weight"], classes)
        for name in given.keys() & self._get_param_names():
            setattr(self, name, given[name])

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of Tessera 0.1.0 has some parameters under the names of their options."""
        earlier = [option for option in RENAMED if parameter_name(option) in state]
        options = {option: state.pop(parameter_name(option)) for option in earlier}
        super().__setstate__(state)
        self._take_options(options)

    def _options(self) -> dict[str, Any]:
        """The parameters, as the command takes them."""
        options = dict(self.get_params())
        if "random_state" in options:
            options["seed"] = seed_of(options.pop("random_state"))
        return options

    @property
    def digest_(self) -> str:
        """A hash of what was learnt, which the command gives too."""
        check_is_fitted(self)
        return str(self.result_["digest"])

    def _explained(self, X: Input) -> Input:
        return X

    def explain(
        self, X: Input = None, *, index: int | None = None, **options: Unpack[ExplainOptions]
    ) -> Result:
        """Its rules; or those behind the prediction for the row of X at `index`, counted from 0."""
        if "row" in options:
            raise TypeError("explain() has no argument 'row'; give index, which counts from 0")
        if index is not None and not (isinstance(index, Integral) and index >= 0):
            raise InputError(f"index must be an integer from 0 up, not {index!r}")
        row = None if index is None else index + 1
        given = {"model": self, "data": self._explained(X), "row": row, **options}
        try:
            return call("explain", given, "report", None, None, {"row": "index"})[0]
        except InputError as error:
            error.args = (re.sub(r"`index`, from 1 to (\d+)", _counted_from_zero, str(error)),)
            raise


def _counted_from_zero(rows: re.Match[str]) -> str:
    return f"`index`, from 0 to {int(rows[1]) - 1}"
