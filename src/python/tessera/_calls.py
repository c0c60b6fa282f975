"""From Python's values to a command's arguments, and from its report to a result."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, Literal

import numpy as np

from . import _core
from ._imported import imported, is_importable
from ._kinds import Communicator, Input, Progress
from ._messages import Wording, declared, option_name, parameter_name
from ._rows import is_frame, rows_of
from .errors import InputError, Stopped

Argument = tuple[str, bytes | _core.Rows | _core.File | bool | int | float]

# These take a number or a truth value as it is. Any other option has a syntax of its own.
_SCALARS = (_core.OptionType.flag, _core.OptionType.integer, _core.OptionType.real)


class Result(Mapping[str, Any]):
    """What the command prints: by key with `--json`, and as this object's text without."""

    def __init__(self, values: Mapping[str, Any], text: str) -> None:
        self._values = dict(values)
        self.text = text

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return self.text.rstrip() or repr(self._values)


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes)


def _typed(value: Any, form: str) -> str:
    """The value as it would be typed for an option whose help shows that form."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if is_frame(value):
        value = dict(zip(value.index, value.to_numpy(), strict=True))
    if hasattr(value, "items"):
        return ",".join(f"{name}={_typed(one, form)}" for name, one in value.items())
    if _is_list(value):
        is_range = ":" in form and len(value) == 2 and not any(map(_is_list, value))
        separator = ":" if is_range else "x" if "WxH" in form else ","
        return separator.join(_typed(one, form) for one in value) or "none"
    return repr(float(value)) if isinstance(value, np.floating) else str(value)


def _input(value: Input, name: str) -> bytes | _core.Rows | _core.File:
    if isinstance(value, _core.Rows | _core.File):
        return value
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    if hasattr(type(value), "_stored"):
        file: _core.File = value._stored()
        return file
    if is_importable(value):
        return imported(value)
    if type(value).__name__ == "ModelProto":
        return _core.File.of(value.SerializeToString(), f"{name}.onnx")
    if hasattr(value, "fit"):
        raise TypeError(
            f"{name} is a {type(value).__name__}, and not one of Tessera's models nor trees of "
            "XGBoost, LightGBM or scikit-learn; give a pipeline's last step, or a search's "
            "best_estimator_"
        )
    return rows_of(value)


def file_of(model: Input) -> _core.File:
    """A model's file, from its path or from an estimator of any library."""
    given = _input(model, "model")
    if isinstance(given, _core.Rows):
        raise TypeError(f"model is a {type(model).__name__}; give an estimator or a model's path")
    return _core.File(os.fsdecode(given)) if isinstance(given, bytes) else given


def _is_exact(value: object) -> bool:
    """Whether C++ can hold the number as it is. Any other goes by its digits."""
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)


def arguments_of(command: str, options: Mapping[str, Any]) -> list[Argument]:
    found: list[Argument] = []
    for parameter, value in options.items():
        name = option_name(parameter)
        option = declared(command).get(name)
        if option is None:
            names = map(parameter_name, declared(command))
            nearest = get_close_matches(parameter, list(names), 1, 0)
            hint = f"; is it {nearest[0]!r}?" if nearest else ""
            raise InputError(f"{command} has no option {parameter!r}{hint}")
        if value is None:
            continue
        if option.type == _core.OptionType.input:
            found.append((name, _input(value, parameter)))
        elif option.type == _core.OptionType.inputs:
            found += [(name, _input(one, parameter)) for one in _several(value)]
        elif option.type in _SCALARS and _is_exact(value):
            found.append((name, value))
        else:
            parts = [str(value).lower() if isinstance(value, bool | np.bool_) else value]
            if name == "vary" and hasattr(value, "items"):
                parts = [_varied(key, values) for key, values in value.items()]
            elif option.type == _core.OptionType.texts and hasattr(value, "items"):
                parts = [{key: one} for key, all_ in value.items() for one in _each(all_)]
            elif option.type == _core.OptionType.texts and _is_list(value):
                parts = list(value)
            found += [(name, os.fsencode(_typed(one, option.value_name))) for one in parts]
    return found


def predictor_of(file: _core.File, resources: Mapping[str, Any]) -> _core.Predictor:
    arguments = arguments_of("predict", resources)
    with Wording("predict"):
        return _core.Predictor(file, arguments)


def _varied(name: str, values: object) -> str:
    """A text is typed as it is. In a list, None leaves the option out."""
    if isinstance(values, str):
        return f"{name}={values}"
    words = [
        "default" if one is None else str(one).lower() if isinstance(one, bool) else _typed(one, "")
        for one in _each(values)
    ]
    return f"{name}={';'.join(words)};"


def _each(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | np.ndarray) else [value]


def _several(value: Input) -> Sequence[Input]:
    """A list is several inputs, unless it is a table's rows."""
    if not isinstance(value, list | tuple):
        return [value]
    return [value] if any(_is_list(one) and np.ndim(one) < 2 for one in value) else value


@contextmanager
def on_all_ranks(comm: Communicator | None) -> Iterator[None]:
    """An error in here is raised on every rank, so that none waits in a call that one has left."""
    try:
        yield
    except Exception as error:
        if comm:
            comm.allgather(str(error))
        raise
    for rank, message in enumerate(comm.allgather(None) if comm else []):
        if message is not None:
            raise InputError(f"rank {rank}: {message}")


def call(
    command: str,
    options: Mapping[str, Any],
    wanted: Literal["report", "file", "recalled"],
    comm: Communicator | None,
    progress: Progress | None,
    renamed: Mapping[str, str] | None = None,
) -> tuple[Result, _core.Result]:
    """`renamed` has the options that the caller knows by another name, for the messages."""

    def show(share: float, line: bytes) -> None:
        if progress:
            progress(share, line.decode(errors="replace"))

    ranks = None if comm is None else comm.py2f()
    with on_all_ranks(comm):
        arguments = arguments_of(command, options)
    with Wording(command, renamed, [value for _, value in arguments]) as wording:
        ended = _core.call(
            command, arguments, wanted, ranks, wording.notify, show if progress else None
        )
    result = Result(json.loads(ended.json) or {}, ended.text.decode(errors="replace"))
    if not ended.finished:
        stop = Stopped(wording(f"{command} stopped before its end:\n{result}"))
        stop.result = result
        raise stop
    return result, ended


def make(
    command: str,
    options: Mapping[str, Any],
    comm: Communicator | None,
    progress: Progress | None,
    renamed: Mapping[str, str] | None = None,
) -> tuple[Result, _core.File]:
    result, ended = call(command, options, "file", comm, progress, renamed)
    assert ended.file is not None
    return result, ended.file


def run(
    command: str,
    /,
    *inputs: Input,
    comm: Communicator | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Runs any command, as in `run("evaluate", model, "test.csv", label="income")`.

    An input is a path, a table, a model or a paving. An option is spelt with underscores.
    """
    places = [option for option in declared(command).values() if option.positional]
    given = list(inputs)
    if places and places[-1].type == _core.OptionType.inputs:
        given[len(places) - 1 :] = [given[len(places) - 1 :]]
    if len(given) > len(places):
        raise TypeError(f"{command} takes {len(places)} inputs, not {len(given)}")
    named = {option.name: value for option, value in zip(places, given, strict=False)}
    return call(command, {**named, **options}, "report", comm, progress)[0]
