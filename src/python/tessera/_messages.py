"""The engines' errors and notices, with Python's parameters in place of the command's flags."""

import keyword
import os
import re
import sys
import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from types import TracebackType

from . import _core
from .errors import Error, Notice

# These parts of a message stay as they are: a user's text in quotes, and a shell command, which
# runs to the end of its clause.
_QUOTED = r"(?<!\w)'(?:[^'\n]|'(?=\w))*'"
_SHELL = r"(?<![\w/.-])(?:tessera|mpirun|srun|sbatch) (?:(?![;,] )[^\n])*"
_FLAG = r"(?<![^\s(])(?:--(?P<name>[a-z][a-z0-9]*(?:-[a-z0-9]+)*)|-o)(?![\w/-]|\.\w)"
_VALUE = r"(?:[ =](?P<value>[\w-]+(?:\.\d+(?:e[-+]?\d+)?)?)(?![\w:=/]|[.,]\w))?"


def option_name(parameter: str) -> str:
    return parameter.removesuffix("_").replace("_", "-")


def parameter_name(option: str) -> str:
    return option.replace("-", "_") + ("_" if keyword.iskeyword(option) else "")


@cache
def declared(command: str) -> dict[str, _core.Option]:
    return {option.name: option for option in _core.options(command)}


class Wording:
    """Rewords the messages of one call: its notices, and as a context manager its errors.

    `renamed` has the options that go by another name in this call. `given` has the caller's
    values, since a message may repeat a path without quotes.
    """

    def __init__(
        self, command: str, renamed: Mapping[str, str] | None = None, given: Iterable[object] = ()
    ) -> None:
        self._command = command
        self._renamed = renamed or {}
        self._given = given

    def name_of(self, option: str) -> str:
        return self._renamed.get(option) or parameter_name(option)

    def _parameter(self, found: re.Match[str]) -> str:
        if found["flag"] is None:
            return found[0]
        option, value = found["name"] or "output", found["value"]
        name, own = self.name_of(option), declared(self._command).get(option)
        if value and re.fullmatch(r"-?\d[\d.e+-]*", value):
            return f"{name}={value}"
        if value and own and value.islower() and value in own.value_name.split("|"):
            return f"{name}={value!r}"
        return f"`{name}`{found[0][len(found['flag']) :]}"

    def __call__(self, message: str) -> str:
        paths = [os.fsdecode(one) for one in self._given if isinstance(one, bytes)]
        kept = [re.escape(one) for one in paths if re.search(r"(^|[\s(])(--\w|-o\b)", one)]
        pattern = "|".join([*kept, _QUOTED, _SHELL, f"(?P<flag>{_FLAG}){_VALUE}"])
        return re.sub(pattern, self._parameter, message)

    def notify(self, text: bytes) -> None:
        """Warns, from the line that called into this package."""
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        warnings.warn(self(text.decode(errors="replace")), Notice, stacklevel=level)

    def __enter__(self) -> "Wording":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, Error):
            error.args = (self(str(error)),)
