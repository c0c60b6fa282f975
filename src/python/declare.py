"""Writes tessera/options.py from the parameters' declarations, so that Python repeats none of them.

Usage: declare.py OUTPUT, with the compiled module on the path.
"""

import keyword
import re
import sys
import textwrap
from pathlib import Path

import _core

# A trainer's options are the fields of a class, and a call's the keys of a TypedDict.
TRAINERS = [command.removeprefix("train ") for command in _core.learners()]
CALLS = ["invert", "verify", "optimize", "compare", "validity", "recall", "explain", "plot",
         "report"]

# Python's own arguments stand for these, or they are about files of rows.
NOT_FOR_TRAINERS = {
    *("output", "test", "test-labels", "task", "from", "add-to", "seeds", "weights"),
    *("ignore", "bad-lines", "batch-rows", "no-autosave", "validation-file", "validation-labels"),
    "multi-label",
}
ONLY_FOR_CLASSIFIERS = {"class-weights", "coalesced", "decision-threshold", "positive"}
NOT_FOR_CALLS = {"estimate", "network", "no-autosave", "row"}
# scikit-learn has its own names and types for these, which _parameters.py converts.
AS_IN_SCIKIT_LEARN = {
    "seed": ("random_state", "int | RandomState | None", "int, RandomState or None"),
    "class-weights": (
        "class_weight", "Literal['balanced'] | Mapping[Any, float] | None", "'balanced' or dict"
    ),
}
# Of the options for reading files, a frame's columns of text need these too.
FOR_FRAMES = {"dates", "decimal"}
READING = {
    option.name
    for option in _core.options("predict")
    if option.group in ("Columns", "Reading tables")
} - FOR_FRAMES

ANNOTATIONS = {
    "flag": "bool",
    "integer": "int",
    "real": "float",
    "size": "int | str",
    "widths": "Setting",
    "text": "Setting",
    "texts": "Setting",
    "input": "Input",
    "inputs": "Input",
    "path": "Path",
}

HEAD = '''\
"""The commands' options as Python types. The build writes this file from their declarations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from numpy.random import RandomState

from ._kinds import Input, Path, Setting

'''


def name_of(option: _core.Option) -> str:
    return option.name.replace("-", "_") + ("_" if keyword.iskeyword(option.name) else "")


def annotation_of(option: _core.Option) -> str:
    if option.type == _core.OptionType.choice:
        return f"Literal{option.value_name.split('|')}"
    return ANNOTATIONS[option.type.name]


def default_of(option: _core.Option) -> str:
    if option.type == _core.OptionType.flag:
        return "False"
    if re.fullmatch(r"[\d.]+", option.default_text) and option.type != _core.OptionType.choice:
        return option.default_text
    return repr(option.default_text or None)


def docstring(command: str, options: list[_core.Option]) -> str:
    lines = [f"The options of `tessera {command}`.", "", "Parameters", "----------"]
    for option in options:
        default = f", default={default_of(option)}" if option.default_text else ""
        name, form = name_of(option), option.value_name or "bool"
        if command.startswith("train ") and option.name in AS_IN_SCIKIT_LEARN:
            name, _, form = AS_IN_SCIKIT_LEARN[option.name]
        lines.append(f"{name} : {form}{default}")
        lines += textwrap.wrap(option.help, 96, initial_indent="    ", subsequent_indent="    ")
    return textwrap.indent('r"""' + "\n".join(lines) + '\n"""', "    ")


def options_of(command: str, left_out: set[str]) -> list[_core.Option]:
    return [
        option
        for option in _core.options(command)
        if not option.positional and option.name not in left_out | READING
    ]


def trainer(kind: str, role: str) -> str:
    """The role is Classifier, which has options for its classes, or else empty."""
    options = options_of(
        f"train {kind}", NOT_FOR_TRAINERS | (set() if role else ONLY_FOR_CLASSIFIERS)
    )
    lines = ["@dataclass(kw_only=True, eq=False, repr=False)"]
    lines += [f"class {kind.title()}{role}Options:"]
    lines += [docstring(f"train {kind}", options), ""]
    for option in options:
        name, default = name_of(option), default_of(option)
        annotation = annotation_of(option) + (" | None" if default == "None" else "")
        if option.name == "max-depth":  # None means unlimited, as in scikit-learn
            annotation = "int | Literal['auto'] | None"
            default = default if option.default_text else "'auto'"
        if option.name in AS_IN_SCIKIT_LEARN:
            name, annotation, _ = AS_IN_SCIKIT_LEARN[option.name]
        lines.append(f"    {name}: {annotation} = {default}")
    return "\n".join(lines)


def call(command: str) -> str:
    makes = command in ("invert", "verify", "compare")
    options = options_of(command, NOT_FOR_CALLS | (set() if makes else {"output"}))
    lines = [f"class {command.title()}Options(TypedDict, total=False):"]
    lines += [docstring(command, options), ""]
    lines += [f"    {name_of(option)}: {annotation_of(option)} | None" for option in options]
    return "\n".join(lines)


if __name__ == "__main__":
    classes = [trainer(kind, role) for kind in TRAINERS for role in ("", "Classifier")]
    classes += map(call, CALLS)
    Path(sys.argv[1]).write_text(HEAD + "\n" + "\n\n\n".join(classes) + "\n", encoding="utf-8")
